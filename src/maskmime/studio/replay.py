"""Skips the work of the frames that an edit leaves as they were.

Planning is run again from the start, since it is cheap and its state is not worth copying. A frame in which it shows
the controller just what it did before gets the answer that was recorded, and one with the same targets, pushes and
grasps gets the same state. So the controller and the physics run only from the first frame that an edit affects, and
nothing has to know how far ahead each kind of goal is seen.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from maskmime.control.rollout.runner import ControllerRunner
from maskmime.control.spec import REFERENCE_INPUTS
from maskmime.geometry.rotations import Array


class Frame(NamedTuple):
    """A world's state, and the step that led to it."""

    qpos: Array
    qvel: Array
    shown: int = 0
    """A hash of the networks' inputs."""
    answer: tuple[Array, ...] = ()
    applied: int = 0
    """A hash of all that acted on the world."""


class ReplayRunner(ControllerRunner):
    """Runs one world, and keeps its frames. Those after `time` are of an earlier run, and go once this one differs."""

    frames: list[Frame]
    simulated = 0
    """How many steps were not skipped."""
    _pushed = b""

    def resume(self, frames: list[Frame]) -> None:
        """Call this first, with any frames of a run in the same world."""
        self.frames = frames or [Frame(self.simulator.qpos[0].copy(), self.simulator.qvel[0].copy())]

    def set_pushes(self, forces: Array) -> None:
        super().set_pushes(forces)
        self._pushed = forces.tobytes()

    def _infer(self, inputs: Mapping[str, Array]) -> list[Array]:
        # An input that is left out stands for zeros, so the first goal of a kind does not change the frames before it.
        unread = () if np.any(inputs.get("adapted", False)) else REFERENCE_INPUTS
        shown = ((name, rows.tobytes()) for name, rows in sorted(inputs.items()) if rows.any() and name not in unread)
        self._shown = hash(tuple(shown))
        known = self.frames[self.time + 1 : self.time + 2]
        if known and known[0].shown == self._shown:
            self._answer = known[0].answer
        else:
            self._answer = tuple(rows.copy() for rows in super()._infer(inputs))
        return [rows.copy() for rows in self._answer]

    def _simulate(self, ctrl: Array, ids: Array | None) -> Array:
        simulator = self.simulator
        held = tuple((grasp.character, grasp.hand, grasp.held) for grasp in self.grasps[0] if grasp.end is None)
        applied = hash((ctrl.tobytes(), self._pushed, held))
        if self.time < len(self.frames) and (known := self.frames[self.time]).applied == applied:
            simulator.qpos[0], simulator.qvel[0] = known.qpos, known.qvel
            return np.zeros(1, bool)
        del self.frames[self.time :]
        self.simulated += 1
        if not (diverged := super()._simulate(ctrl, ids)).any():
            qpos, qvel = simulator.qpos[0].copy(), simulator.qvel[0].copy()
            self.frames.append(Frame(qpos, qvel, self._shown, self._answer, applied))
        return diverged
