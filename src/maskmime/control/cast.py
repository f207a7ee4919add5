"""Characters in one batch of simulations, each moved by nothing but a network's PD targets."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.course import Course
from maskmime.control.director import Director
from maskmime.control.graph import HISTORY_LAGS, NOISE, STYLES, TRACKER_AHEAD, controller_inputs
from maskmime.control.policy import Policy
from maskmime.errors import InputError, UnstableSimulationError
from maskmime.geometry.rotations import Array
from maskmime.world import Simulator, scene_mjcf

MAX_SEED = 2**63 - 1
_MEMORY = max(HISTORY_LAGS)
_RECALLED = (np.arange(_MEMORY)[:, None] - HISTORY_LAGS) % _MEMORY


def seeded_noise(seed: int) -> Array:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}")
    noise = np.random.default_rng(seed).standard_normal(NOISE)
    # Styles are bounded, so this only makes the marked ones more common.
    noise[:STYLES] *= 2
    return noise


class Recording(NamedTuple):
    qpos: Array
    qvel: Array
    ctrl: Array
    diverged: bool
    """If so, the arrays stop at the last sound frame."""

    def sound(self) -> "Recording":
        if self.diverged:
            raise unstable(len(self.qpos))
        return self


def unstable(frame: int) -> UnstableSimulationError:
    return UnstableSimulationError(
        f"the simulation went unstable at {frame / CONTROL_HZ:.2f} s, so there is no take; "
        "look for a jump or an impossible speed in the goals or the clip near that time"
    )


class Cast:
    """Subclasses say how the PD targets are found."""

    def __init__(self, body: Body, qpos: Array, qvel: Array) -> None:
        self.body, self.mjcf = body, scene_mjcf(body)
        self.simulator = Simulator(self.mjcf, len(qpos))
        self.simulator.qpos[:], self.simulator.qvel[:] = qpos, qvel
        self.time = 0

    def _targets(self, ids: Array | None) -> Array:
        raise NotImplementedError

    def step(self, ids: Array | None = None) -> tuple[Array, Array]:
        """Advance the characters `ids`, or all; return their PD targets and which of them diverged."""
        ctrl = self._targets(ids)
        self.time += 1
        return ctrl, self.simulator.step(ctrl, ids)

    def run(self, lengths: Sequence[int]) -> list[Recording]:
        """Record each character for its number of frames, the first included."""
        simulator, ends = self.simulator, np.array(lengths)
        first = ends.cumsum() - ends
        qpos, qvel, ctrl = (np.empty((ends.sum(), size)) for size in simulator.sizes)
        qpos[first], qvel[first] = simulator.qpos, simulator.qvel
        while len(ids := np.flatnonzero(ends > self.time + 1)):
            rows = first[ids] + self.time
            ctrl[rows], diverged = self.step(None if len(ids) == len(ends) else ids)
            qpos[rows + 1], qvel[rows + 1] = simulator.qpos[ids], simulator.qvel[ids]
            ends[ids[diverged]] = self.time
        return [
            Recording(qpos[row : row + end], qvel[row : row + end], ctrl[row : row + end - 1], bool(end < length))
            for row, end, length in zip(first, ends, lengths, strict=True)
        ]


class ControlledCast(Cast):
    """Run by the controller, on the goals that each character's director shows."""

    def __init__(
        self,
        body: Body,
        qpos: Array,
        qvel: Array,
        directors: Sequence[Director],
        noise: Array,
        weights: str | Path | None,
    ) -> None:
        self.policy = Policy(weights, "controller", body)
        super().__init__(body, qpos, qvel)
        self.directors, self.head = directors, body.index("head")
        self.inputs = controller_inputs(body, len(qpos))
        self.inputs["noise"][:] = noise
        self.rows = [{name: values[who] for name, values in self.inputs.items()} for who in range(len(qpos))]
        self.past = np.repeat(body.kinematics(qpos)[0][:, None], _MEMORY, 1).astype(np.float32)

    def _targets(self, ids: Array | None) -> Array:
        qpos, qvel, inputs, now = self.simulator.qpos, self.simulator.qvel, self.inputs, self.time % _MEMORY
        for who in range(len(qpos)) if ids is None else ids.tolist():
            x, y, _, w, _, _, k = qpos[who, :7].tolist()
            actual = Course(complex(x, y), complex(*qvel[who, :2].tolist()), 2 * math.atan2(k, w))
            head = complex(*self.past[who, now - 1, self.head, :2].tolist()) + actual.velocity / CONTROL_HZ
            self.directors[who].direct(self.time, actual, head, self.rows[who])
        inputs["qpos"][:], inputs["qvel"][:] = qpos, qvel
        self.past.take(_RECALLED[now], 1, inputs["past_pos"], "wrap")
        ctrl, positions = self.policy(inputs if ids is None else {name: rows[ids] for name, rows in inputs.items()})
        self.past[slice(None) if ids is None else ids, now] = positions
        return ctrl


class TrackedCast(Cast):
    """Run by the tracker, each on a whole clip."""

    def __init__(self, body: Body, clips: Sequence[Array], weights: str | Path | None) -> None:
        self.policy = Policy(weights, "tracker", body)
        super().__init__(body, *clip_starts(body, clips))
        lengths = np.array([len(clip) for clip in clips])
        self.first, self.last = lengths.cumsum() - lengths, lengths.cumsum() - 1
        self.qpos = np.concatenate(clips, dtype=np.float32)
        self.qvel = np.concatenate([body.velocities(clip) for clip in clips], dtype=np.float32)

    def _targets(self, ids: Array | None) -> Array:
        who = slice(None) if ids is None else ids
        frames = np.minimum(self.first[who, None] + self.time + TRACKER_AHEAD, self.last[who, None])
        state = {
            "qpos": self.simulator.qpos[who].astype(np.float32),
            "qvel": self.simulator.qvel[who].astype(np.float32),
        }
        return self.policy(state | {"ref_qpos": self.qpos[frames], "ref_qvel": self.qvel[frames]})[0]


def clip_starts(body: Body, clips: Sequence[Array]) -> tuple[Array, Array]:
    """The `qpos` and `qvel` with which each clip begins."""
    qpos = np.array([body.clear_of_floor(clip[0]) for clip in clips])
    return qpos, np.array([body.velocities(clip[:2])[0] for clip in clips])
