"""What is kept of live worlds as they are stepped.

Shapes: W worlds.
"""

import numpy as np

from maskmime.control.rollout.runner import Recording
from maskmime.geometry.rotations import Array


class WorldRecords:
    """Each world's last sound pose and, if they are to be kept, all its frames."""

    def __init__(self, qpos: Array, qvel: Array, *, keep: bool) -> None:
        self.keep = keep
        self.qpos = qpos.copy()
        self.diverged = np.zeros(len(qpos), bool)
        self._start = self.qpos, qvel.copy()
        self._sound: dict[int, int] = {}
        """For each world that has diverged, how many of the frames came before that."""
        self._frames: list[tuple[Array, Array, Array]] = []
        self._pushes: list[dict[int, Array]] = [{} for _ in qpos]

    def note_push(self, row: int, push: Array) -> None:
        """During the coming frame."""
        if self.keep:
            self._pushes[row][len(self._frames)] = push

    def note(self, qpos: Array, qvel: Array, ids: Array | None, ctrl: Array, diverged: Array) -> None:
        """The state of all W after a frame. `ctrl` and `diverged` are of those that were stepped: `ids`, or all."""
        qpos = qpos.copy()
        if ids is not None or np.count_nonzero(diverged):
            rows = np.arange(len(qpos)) if ids is None else ids
            self._sound |= dict.fromkeys(rows[diverged].tolist(), len(self._frames))
            self.diverged[rows] = diverged
            qpos[self.diverged] = self.qpos[self.diverged]
            ctrl, stepped = np.zeros((len(qpos), ctrl.shape[1]), ctrl.dtype), ctrl
            ctrl[rows] = stepped
        self.qpos = qpos
        if self.keep:
            self._frames.append((qpos, qvel.copy(), ctrl))

    def recording(self, row: int) -> Recording | None:
        """None if no sound frame has been kept."""
        if not (frames := self._frames[: self._sound.get(row)]):
            return None
        qpos, qvel, ctrl = ([rows[row] for rows in column] for column in zip(*frames, strict=True))
        first_qpos, first_qvel = (rows[row] for rows in self._start)
        states = np.array([first_qpos, *qpos]), np.array([first_qvel, *qvel])
        return Recording(*states, np.array(ctrl, float), bool(self.diverged[row]))

    def pushes(self, row: int) -> Array | None:
        """For each frame of a sound world, if it was ever pushed."""
        if not (given := self._pushes[row]):
            return None
        pushes = np.zeros((len(self._frames), *next(iter(given.values())).shape))
        pushes[list(given)] = list(given.values())
        return pushes
