"""A simulated motion, and its files."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.report import Report
from maskmime.errors import InputError
from maskmime.files import write_arrays
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.motion.bvh_writer import write_bvh
from maskmime.motion.clip import pose_arrays

SUFFIXES = (".npz", ".bvh")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{path}: cannot write {path.suffix or 'a file with no suffix'}; the formats are {' and '.join(SUFFIXES)}"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Take:
    """T frames of motion, of which the first is the start. Takes are made by the package, not by calling this class."""

    _body: Body = field(repr=False)
    qpos: Array = field(repr=False)
    """[T, nq], MuJoCo's."""
    qvel: Array = field(repr=False)
    """[T, nv]."""
    ctrl: Array = field(repr=False)
    """[T - 1, nu]: the PD targets held from each frame to the next."""
    mjcf: str = field(repr=False)
    """The whole scene, in which any frame replays."""
    report: Report
    ref_body_pos: Array | None = field(default=None, repr=False)
    """[T, B, 3]: the clip, if this take tracked one."""

    @property
    def fps(self) -> int:
        return CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._body.names

    @cached_property
    def body_pos(self) -> Array:
        """[T, B, 3]: the joints in the world, in metres, Z up."""
        return self._body.kinematics(self.qpos)[0]

    @cached_property
    def body_quat(self) -> Array:
        """[T, B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._body.kinematics(self.qpos)[1])

    def save(self, path: str | Path) -> None:
        """Write `.npz` or `.bvh`, as the suffix says. An old file is replaced only once the new one is whole."""
        path = Path(path)
        check_suffix(path)
        if path.suffix.lower() == ".bvh":
            write_bvh(path, self._body, self.qpos)
        else:
            reference = {} if self.ref_body_pos is None else {"ref_body_pos": self.ref_body_pos}
            physics = {"qvel": self.qvel, "ctrl": self.ctrl, "mjcf": self.mjcf}
            write_arrays(path, pose_arrays(self._body, self.qpos) | physics | reference)
