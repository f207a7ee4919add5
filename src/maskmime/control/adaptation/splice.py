"""Puts the sources of the adapted parts together as one motion, and fades from one source to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.control.commands import AdaptCommand
from maskmime.control.parts import LEGS, TORSO, part_links
from maskmime.control.spec import BLEND_FRAMES, GOALS_AHEAD
from maskmime.control.streams import MotionStream, Poses
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array

WINDOW = GOALS_AHEAD[-1] + 1
_REUSES = 45
"""One splicing serves for this many frames, unless a source changes."""


@dataclass(frozen=True, eq=False)
class ActiveStream:
    """A command's source, as it has been playing since some frame."""

    command: AdaptCommand
    stream: MotionStream
    began: int

    def poses(self, time: int, count: int) -> Poses:
        """Before it began, it holds its first pose."""
        frames = (time - self.began + np.arange(count)).clip(min=0)
        poses = self.stream(int(frames[0]), count)
        return Poses(*(values[frames] for values in poses)) if time < self.began else poses


class Window(NamedTuple):
    """The present frame and those after it, on flat ground somewhere near the origin."""

    qpos: Array
    qvel: Array
    facings: Array
    steps: Array
    """The root's way to the next frame, as a complex number in its heading frame."""


class Splice:
    """Joins the parts' sources into one motion of the whole body."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.groups = [*part_links(body), [0]]
        self.layers: list[list[tuple[ActiveStream, int]]] = [[] for _ in self.groups]
        """For each part and then the root, its sources and when each took over."""
        self._made: tuple[int, Window] | None = None

    def window(self, time: int, owners: Sequence[ActiveStream | None]) -> Window:
        """From each part's source. The rest of the body comes from the source that began first."""
        first = min((owner for owner in owners if owner), key=lambda owner: owner.began)
        root = next((owner for part in (*LEGS, TORSO) if (owner := owners[part])), first)
        for layers, owner in zip(self.layers, [*(owner or first for owner in owners), root], strict=True):
            if not layers or layers[-1][0] is not owner:
                layers.append((owner, time))
                self._made = None
        made, row = self._at(time)
        return Window(*(values[row : row + WINDOW] for values in made))

    def frames(self, time: int, ahead: Array) -> tuple[Array, Array]:
        """The `qpos` and `qvel` at so many frames ahead, if the sources are those of the last `window`."""
        made, row = self._at(time)
        return made.qpos[row:].take(ahead, 0), made.qvel[row:].take(ahead, 0)

    def _at(self, time: int) -> tuple[Window, int]:
        """A splicing, and its row for this frame."""
        if not self._made or time - self._made[0] >= _REUSES:
            self._made = time, self._spliced(time)
        return self._made[1], time - self._made[0]

    def _spliced(self, time: int) -> Window:
        # A frame more at each end serves for the central differences.
        times = np.arange(time - 1, time + _REUSES + WINDOW)
        for layers in self.layers:
            while len(layers) > 1 and layers[1][1] + BLEND_FRAMES < time:
                del layers[0]
        sources = {active for layers in self.layers for active, _ in layers}
        played = {active: active.poses(time - 1, len(times)) for active in sources}
        base = self.layers[-1][0][0]
        poses = Poses(*(values.copy() for values in played[base]))
        for links, layers in zip(self.groups, self.layers, strict=True):
            if layers[0][0] is not base:
                poses.take_from(self.body, played[layers[0][0]], links, np.ones(len(times)))
            for active, since in layers[1:]:
                poses.take_from(self.body, played[active], links, smoothstep((times - since) / BLEND_FRAMES))
        qpos = poses.qpos(self.body)
        steps = poses.roots[:, 1:3] @ [1, 1j]
        turns = poses.roots[:, 3]
        facings = turns.cumsum() - turns
        qpos = placed(qpos, travelled(steps, facings), facings)
        return Window(qpos[1:], self.body.velocities(qpos)[1:], facings[1:], steps[1:])


def travelled(steps: Array, facings: Array) -> Array:
    """Where, from the first, each frame is."""
    moves = steps * np.exp(1j * facings)
    return np.asarray(moves.cumsum() - moves)


def placed(qpos: Array, places: Array, turns: Array) -> Array:
    """Poses [T, nq], each put at its own place and turned by its own angle."""
    qpos = qpos.copy()
    half = np.exp(0.5j * turns)
    # A turn about Z multiplies both w + iz and x + iy by the same complex number.
    twist, tilt = half * (qpos[:, 3] + 1j * qpos[:, 6]), half * (qpos[:, 4] + 1j * qpos[:, 5])
    qpos[:, 0], qpos[:, 1] = places.real, places.imag
    qpos[:, 3], qpos[:, 4], qpos[:, 5], qpos[:, 6] = twist.real, tilt.real, tilt.imag, twist.imag
    return qpos
