"""A way round for a limb that catches on the body or the floor.

The beam does not find one, since it drops a copy that swings wide before that pays. Here no copy is dropped until the
place is passed.
"""

import numpy as np

from maskmime.body import Body
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.rollout.search.beam import Beam, Reference, Segment
from maskmime.geometry.rotations import Array, norm
from maskmime.world import World

FRAMES_BEFORE, FRAMES_AFTER = 14, 10
"""A detour spans at least these, round the frame in which the limb is found to be caught."""
_CAUGHT_AT = 0.25
_CAUGHT_RATIO = 3.0
"""A limb is taken to be caught when a joint is so many metres off, and that is so many times the mean error."""
_ROUNDS = 3
_SPREAD = 0.4
"""That of a beam whose costs it uses."""
_SWING = 0.4
"""Radians on the limb's PD targets."""
_SHIFT = 0.04
"""Metres by which the clip is moved in a copy's view."""
_LEAST_RISE, _MOST_RISE = 4, 10
"""The frames over which a swing grows."""
_GOOD, _USABLE = 0.2, 0.36
"""The worst joint's error, in metres, under which no more rounds are run, and under which a detour is taken."""


def is_caught(segment: Segment) -> bool:
    return segment.worst > max(_CAUGHT_AT, _CAUGHT_RATIO * segment.error)


class Detour(Beam):
    """Random shooting: each copy has a smooth swing on one limb's targets, on top of the best of the round before."""

    def __init__(
        self, body: Body, reference: Reference, policy: OnnxPolicy, world: World, copies: int, rng: np.random.Generator
    ) -> None:
        super().__init__(body, reference, policy, world, copies, _SPREAD, rng)
        self.swings = np.zeros((copies, 0, len(self.sizes)))
        self.first = 0

    def find(self, start: Segment, caught: Segment) -> Segment | None:
        """From the end of `start` to past that of `caught`, if there is a way."""
        frames = min(caught.end + FRAMES_AFTER, len(self.reference.qpos) - 1) - start.end
        sizes = np.append(_SWING * self._limb(caught), np.full(3, _SHIFT * self.body.scale))
        swing = np.zeros((frames, len(sizes)))
        self.first = start.end
        for _ in range(_ROUNDS):
            self.swings = swing + sizes * self._draw_swings(frames)
            copies = self.roll_out([start], frames)
            worst = np.where(copies.diverged, np.inf, copies.distances.max((1, 2)))
            best = int(np.nan_to_num(worst + copies.costs.mean(1) + copies.costs[:, -1], nan=np.inf).argmin())
            swing = self.swings[best]
            if worst[best] < _GOOD:
                break
        return copies.segment(best) if worst[best] < _USABLE else None

    def _limb(self, caught: Segment) -> Array:
        """The actuators [U] of the smallest part that has the joint which is furthest off."""
        body = self.body
        link = body.names[norm(caught.offsets[-1]).argmax()]
        limb = min((part for part in body.parts.values() if link in part), key=len, default=())
        return np.isin(body.drive_links, body.indices(*limb))

    def _draw_swings(self, frames: int) -> Array:
        """[N, T, U + 3], each beginning in the first half. The first copy has none."""
        rng = self.rng
        rises = rng.uniform(_LEAST_RISE, _MOST_RISE, (self.copies, 1))
        peaks = rises + rng.random((self.copies, 1)) * max(0, frames / 2 - _LEAST_RISE)
        shapes = np.cos(np.pi / 2 * ((np.arange(frames) - peaks) / rises).clip(-1, 1)) ** 2
        shapes *= np.sqrt(np.linspace(0, 1, self.copies))[:, None]
        return np.asarray(shapes[..., None] * rng.standard_normal((self.copies, 1, len(self.sizes))))

    def _perturbations(self) -> Array:
        return np.asarray(super()._perturbations() + self.swings[:, self.time - self.first])
