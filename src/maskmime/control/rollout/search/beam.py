"""One step of a beam search: noisy copies of the tracker go on for a few frames, and the closest are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.rollout.runner import Recording, Runner
from maskmime.control.spec import TRACKER_AHEAD
from maskmime.geometry.rotations import Array, norm
from maskmime.world import World

SEGMENT_FRAMES = 4
_KEPT_SHARE = 0.4
_JOINT_NOISE = 0.4
"""Radians on a PD target, times the root of its joint's authority."""
_LEAST_AUTHORITY = 0.3
_SHIFT_NOISE = 0.4
"""Metres by which the clip is moved in a copy's view. The tracker answers that with its whole body."""
_NOISE_MEMORY = 0.85
_NOISE_GAIN = 0.35
_NOISE_SMOOTHING = 0.55
"""The noise passes through two filters, so that neither it nor its rate of change jumps."""
_DISCOUNT = 0.55
"""Of the cost so far, in each frame."""
_JOINT_AHEAD = 0.12
_MASS_AHEAD = 0.35
"""Seconds for which the velocities' errors are carried forward, of the joints and of the centre of mass."""
_ATTITUDE_COST = 0.15
_LEAST_CAUTION = 0.25
"""A narrow search is for accuracy and not against a fall, so it uses only this share of the last three."""
_WORST_COST = 0.1
_JERK_COST = 1.0
_LAPSE_COST = 1.0
"""Beside a weight of one for the joints' mean error."""
_LAPSE_FROM = 0.15
_LAPSE_DISCOUNT = 0.9
"""Of the lapses so far, in each segment: a joint that was so many metres off is long held against a copy."""


class Reference(NamedTuple):
    """A clip, as the search needs it in each frame."""

    qpos: Array
    qvel: Array
    """These two are shown to the tracker, and the others are what a copy is measured against."""
    positions: Array
    attitudes: Array

    @classmethod
    def of(cls, body: Body, clip: Array, shown: Array) -> Self:
        positions, rotations = body.kinematics(clip)
        return cls(shown.astype(np.float32), body.velocities(shown).astype(np.float32), positions, rotations[:, 0])


@dataclass(frozen=True, eq=False)
class Segment:
    """A few frames of one simulation, which go on from the end of its parent's."""

    parent: "Segment | None" = field(repr=False)
    end: int
    """Its last frame."""
    qpos: Array
    qvel: Array
    ctrl: Array
    """What led to each of the frames."""
    offsets: Array
    """[3, B, 3]: the joints less the clip's, in the last three frames."""
    noise: Array | float = 0.0
    """[2, U + 3]: the state of the noise's filters."""
    cost: float = 0.0
    lapse: float = 0.0
    error: float = 0.0
    """The joints' mean error in the worst of its last frames, in metres at the humanoid's size."""
    worst: float = 0.0
    """The largest error of any joint in those."""

    def recording(self) -> Recording:
        """The whole simulation that ends with it."""
        segments = [self]
        while segments[-1].parent:
            segments.append(segments[-1].parent)
        parts = zip(*((one.qpos, one.qvel, one.ctrl) for one in reversed(segments)), strict=True)
        qpos, qvel, ctrl = map(np.concatenate, parts)
        return Recording(qpos, qvel, ctrl, diverged=False)


@dataclass(frozen=True)
class Rollouts:
    """The frames [N, T] of a batch of copies, with fields like a `Segment`'s."""

    parents: Sequence[Segment]
    qpos: Array
    qvel: Array
    ctrl: Array
    diverged: Array
    offsets: Array
    """These begin three frames earlier."""
    costs: Array
    noise: Array

    @cached_property
    def distances(self) -> Array:
        return norm(self.offsets[:, 3:])

    @cached_property
    def discounted(self) -> Array:
        """Each copy's cost so far."""
        costs = np.column_stack([[parent.cost for parent in self.parents], self.costs])
        return np.asarray(costs @ _DISCOUNT ** np.arange(costs.shape[1])[::-1])

    @cached_property
    def lapses(self) -> Array:
        beyond = np.maximum(self.distances.max(2) - _LAPSE_FROM, 0).mean(1)
        return np.asarray(_LAPSE_DISCOUNT * np.array([parent.lapse for parent in self.parents]) + beyond)

    def segment(self, index: int) -> Segment:
        parent = self.parents[index]
        qpos, qvel, ctrl, noise = (rows[index].copy() for rows in (self.qpos, self.qvel, self.ctrl, self.noise))
        offsets = self.offsets[index, -3:].copy()
        distances = self.distances[index, -SEGMENT_FRAMES:]
        figures = self.discounted[index], self.lapses[index], distances.mean(1).max(), distances.max()
        return Segment(parent, parent.end + len(qpos), qpos, qvel, ctrl, offsets, noise, *figures)


class Beam(Runner):
    """A batch of copies of the tracker on one clip. `spread` scales their noise."""

    def __init__(
        self,
        body: Body,
        reference: Reference,
        policy: OnnxPolicy,
        world: World,
        copies: int,
        spread: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(body, np.tile(body.standing, (copies, 1)), np.zeros(1), policy, world)
        self.reference = reference
        self.copies = copies
        self.rng = rng
        self.simulated = 0
        """Frames so far, of all copies."""
        self.caution = min(1, _LEAST_CAUTION + (1 - _LEAST_CAUTION) * spread)
        # Close to the clip, noise on single joints adds jitter and gains little.
        joints = spread**1.5 * _JOINT_NOISE * np.sqrt(np.maximum(body.authority, _LEAST_AUTHORITY))
        self.sizes = np.concatenate([joints, np.full(3, spread * _SHIFT_NOISE * body.scale)])
        self.noise = np.zeros((copies, 2, len(self.sizes)))
        self.drive = np.zeros((copies, len(self.sizes)))

    def advance(self, kept: Sequence[Segment]) -> list[Segment]:
        """The best segments that go on from these, best first. Each of `kept` has one copy with no new noise."""
        most = max(1, round(self.copies * _KEPT_SHARE))
        kept = kept[:most]
        shares = np.linspace(0, 1, self.copies) * (np.arange(self.copies) >= len(kept))
        self.drive = shares[:, None] * self.sizes * self.rng.standard_normal(self.drive.shape)
        copies = self.roll_out(kept, min(SEGMENT_FRAMES, len(self.reference.qpos) - 1 - kept[0].end))
        order = (copies.discounted + _LAPSE_COST * copies.lapses).argsort()
        return [copies.segment(index) for index in order[~copies.diverged[order]][:most]]

    def roll_out(self, kept: Sequence[Segment], frames: int) -> Rollouts:
        """The copies go on from each of `kept` in turn."""
        simulator = self.simulator
        for index, segment in enumerate(kept):
            rows = slice(index, None, len(kept))
            simulator.qpos[rows] = segment.qpos[-1]
            simulator.qvel[rows] = segment.qvel[-1]
            self.noise[rows] = segment.noise
        parents = [kept[index % len(kept)] for index in range(self.copies)]
        self.time = kept[0].end
        self.simulated += self.copies * frames
        steps = []
        for _ in range(frames):
            ctrl, diverged = self.step()
            steps.append((simulator.qpos.copy(), simulator.qvel.copy(), ctrl, diverged, self.qpos.copy()))
        qpos, qvel, ctrl, diverged, own = (np.stack(part, 1) for part in zip(*steps, strict=True))
        offsets, costs = self._costs(own, parents)
        return Rollouts(parents, qpos, qvel, ctrl, np.asarray(diverged.any(1)), offsets, costs, self.noise.copy())

    def _perturbations(self) -> Array:
        """[N, U + 3]: what this frame adds to each copy's PD targets, and to where it sees the clip."""
        noise = self.noise
        noise[:, 0] = _NOISE_MEMORY * noise[:, 0] + _NOISE_GAIN * self.drive
        noise[:, 1] += _NOISE_SMOOTHING * (noise[:, 0] - noise[:, 1])
        return noise[:, 1]

    def _targets(self, ids: Array | None) -> Array:
        noise = self._perturbations()
        frames = np.minimum(np.add(self.time, TRACKER_AHEAD), len(self.reference.qpos) - 1)
        inputs = {
            "qpos": self.qpos.astype(np.float32),
            "qvel": self.qvel.astype(np.float32),
            "ref_qpos": np.tile(self.reference.qpos[frames], (self.copies, 1, 1)),
            "ref_qvel": np.tile(self.reference.qvel[frames], (self.copies, 1, 1)),
        }
        inputs["ref_qpos"][..., :3] += noise[:, None, -3:]
        if not self.terrain.is_flat:
            inputs["ground"] = self._height_maps().astype(np.float32)
        return np.asarray(self.policy(inputs)[0] + noise[:, :-3])

    def _costs(self, qpos: Array, parents: Sequence[Segment]) -> tuple[Array, Array]:
        """Of the copies' frames [N, T]: their offsets from the clip, after the three before; and their costs."""
        body = self.body
        frames = slice(parents[0].end + 1, self.time + 1)
        positions, rotations = body.kinematics(qpos)
        offsets = (positions - self.reference.positions[frames]) / body.scale
        history = np.concatenate([np.array([one.offsets for one in parents]), offsets], 1)
        drift = self.caution * np.diff(history[:, 2:], axis=1) * CONTROL_HZ
        joints = norm(offsets + _JOINT_AHEAD * drift)
        mass = norm(body.masses @ (offsets + _MASS_AHEAD * drift)) / body.masses.sum()
        attitude = self.caution * np.linalg.norm(rotations[:, :, 0] - self.reference.attitudes[frames], axis=(2, 3))
        jerk = norm(np.diff(history, 3, axis=1)).mean(2)
        costs = joints.mean(2) + _WORST_COST * joints.max(2) + mass + _ATTITUDE_COST * attitude + _JERK_COST * jerk
        return history, costs
