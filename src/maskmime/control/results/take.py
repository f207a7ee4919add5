"""A simulated motion, and its files."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.results.report import Report
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.motion.writers import write_motion
from maskmime.motion.writers.bundle import MotionBundle


@dataclass(frozen=True, eq=False, kw_only=True)
class Take:
    """T frames of motion, of which the first is the start. Takes are made by the package, not by calling this class."""

    _footage: MotionBundle = field(repr=False)
    report: Report
    assumed: str = ""
    """What was guessed about the motion files that were read, such as their unit and up axis."""

    @property
    def qpos(self) -> Array:
        """[T, nq], MuJoCo's."""
        return self._footage.qpos

    @property
    def qvel(self) -> Array:
        """[T, nv]."""
        return np.asarray(self._footage.arrays["qvel"])

    @property
    def ctrl(self) -> Array:
        """[T - 1, nu]: the PD targets held from each frame to the next."""
        return np.asarray(self._footage.arrays["ctrl"])

    @property
    def push(self) -> Array | None:
        """[T - 1, 3]: the force on the pelvis, held likewise, if there were pushes."""
        return self._footage.arrays.get("push")

    @property
    def mjcf(self) -> str:
        """The whole scene, in which any frame replays."""
        return str(self._footage.arrays["mjcf"])

    @property
    def ref_body_pos(self) -> Array | None:
        """[T, B, 3]: the clip, if this take tracked one."""
        return self._footage.arrays.get("ref_body_pos")

    @property
    def fps(self) -> int:
        return CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._footage.body.names

    @cached_property
    def body_pos(self) -> Array:
        """[T, B, 3]: the joints in the world, in metres, Z up."""
        return self._footage.body.kinematics(self.qpos)[0]

    @cached_property
    def body_quat(self) -> Array:
        """[T, B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._footage.body.kinematics(self.qpos)[1])

    def save(self, path: str | Path, *, fps: float | None = None, keep_skeleton: bool = False) -> None:
        """Write a file. An old one is replaced only once the new one is whole.

        Args:
            path: Its suffix picks the format: `.npz`, `.bvh`, `.glb`, `.smpl.npz`, `.mp4` or `.gif`.
            fps: Resample to this rate.
            keep_skeleton: For a take that tracked a BVH file, write `.bvh` on that file's skeleton and at its rate.
        """
        write_motion(Path(path), self._footage, fps, keep_skeleton=keep_skeleton)
