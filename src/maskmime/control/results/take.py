"""A simulated motion, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.results.report import Report
from maskmime.files import protect_inputs
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.motion.hints import HintSource
from maskmime.motion.writers import write_motion
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.options import Layout, OutputOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class Take:
    """T frames of motion, of which the first is the start. Takes are made by the package, not by calling this class."""

    _motion: MotionBundle = field(repr=False)
    _inputs: frozenset[Path] = field(default=frozenset(), repr=False)
    report: Report
    assumed: str = ""
    """What was guessed about the motion files that were read, such as their unit and up axis."""

    @property
    def qpos(self) -> Array:
        """[T, nq], MuJoCo's: of the whole world, with the first character's numbers first."""
        return np.asarray(self._motion.arrays.get("qpos", self._motion.qpos))

    @property
    def qvel(self) -> Array:
        """[T, nv]."""
        return np.asarray(self._motion.arrays["qvel"])

    @property
    def ctrl(self) -> Array:
        """[T - 1, nu]: the PD targets held from each frame to the next."""
        return np.asarray(self._motion.arrays["ctrl"])

    @property
    def push(self) -> Array | None:
        """[T - 1, 3]: the force on the pelvis, held likewise, if there were pushes."""
        return self._motion.arrays.get("push")

    @property
    def mjcf(self) -> str:
        """The whole scene, in which any frame replays."""
        return str(self._motion.arrays["mjcf"])

    @property
    def ref_body_pos(self) -> Array | None:
        """[T, B, 3]: the clip, if this take tracked one."""
        return self._motion.arrays.get("ref_body_pos")

    @property
    def object_names(self) -> tuple[str, ...]:
        """Of the objects that move."""
        return tuple(map(str, self._motion.arrays.get("object_names", ())))

    @property
    def object_pos(self) -> Array | None:
        """[T, O, 3]: their centres, if there are any."""
        return self._motion.arrays.get("object_pos")

    @property
    def object_quat(self) -> Array | None:
        return self._motion.arrays.get("object_quat")

    @property
    def character_names(self) -> tuple[str, ...]:
        """Of a scene's `characters`."""
        return tuple(map(str, self._motion.arrays.get("character_names", ())))

    @property
    def character_pos(self) -> Array | None:
        """[T, C, B, 3]: their joints, if the scene has `characters`."""
        return self._motion.arrays.get("character_pos")

    @property
    def character_quat(self) -> Array | None:
        return self._motion.arrays.get("character_quat")

    @property
    def character_push(self) -> Array | None:
        """[T - 1, C, 3]: as `push`, for each of them."""
        return self._motion.arrays.get("character_push")

    @property
    def eq_active(self) -> Array | None:
        """[T - 1, E]: which of the MJCF's grasps hold from each frame to the next, if there were any."""
        return self._motion.arrays.get("eq_active")

    @property
    def fps(self) -> int:
        return CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._motion.body.names

    @cached_property
    def body_pos(self) -> Array:
        """[T, B, 3]: the joints in the world, in metres, Z up."""
        return self._motion.body.kinematics(self._motion.qpos)[0]

    @cached_property
    def body_quat(self) -> Array:
        """[T, B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._motion.body.kinematics(self._motion.qpos)[1])

    def save(
        self,
        path: str | Path,
        *,
        fps: float | None = None,
        rig: str | Path | Sequence[str | Path] | Mapping[str, str | Path] | None = None,
        rig_mapping: HintSource = None,
        keep_skeleton: bool = False,
        trim: tuple[float, float] | None = None,
        loop: bool = False,
        in_place: bool = False,
        scenery: bool | None = None,
        layout: Layout = "mujoco",
    ) -> str:
        """Write a file, and return any notes on it, such as which of a rig's bones were matched.

        An old file is replaced only once the new one is whole, and never if the take was made from it.

        Args:
            path: Its suffix picks the format: `.npz`, `.bvh`, `.glb`, `.smpl.npz`, `.mp4`, `.gif` or a robot's `.csv`;
                with a rig, `.glb`, `.gltf`, `.vrm`, `.fbx` or `.bvh`.
            fps: Resample to this rate.
            rig: A `.glb`, `.gltf`, `.vrm`, `.fbx` or `.bvh` character to put the motion on. For a scene's
                characters, one serves them all; or give a list in their order, or a mapping from their names.
            rig_mapping: A file, or a mapping with the same keys, that names its bones or sets the scale of its world.
            keep_skeleton: For a take that tracked a BVH file, write `.bvh` on that file's skeleton and at its rate.
            trim: Keep only what lies between these times, in seconds.
            loop: Keep one cycle, whose last frame is its first pose.
            in_place: Take out the root's travel.
            scenery: Whether a `.glb` holds the ground and the props. By default it does, unless there is a rig.
            layout: A robot CSV's quaternions: "mujoco" for wxyz, or "unitree" for xyzw.
        """
        if isinstance(rig, Mapping):
            rig = [f"{name}={file}" for name, file in rig.items()]
        options = OutputOptions(
            fps=fps,
            rig=rig if isinstance(rig, str | Path) else None,
            rigs=() if isinstance(rig, str | Path | None) else tuple(map(str, rig)),
            rig_mapping=rig_mapping,
            keep_skeleton=keep_skeleton,
            trim=trim,
            loop=loop,
            in_place=in_place,
            scenery=scenery,
            layout=layout,
        )
        return save_take(self, Path(path), options)


def save_take(take: Take, path: Path, options: OutputOptions) -> str:
    with protect_inputs(take._inputs, [path]):
        return write_motion(path, take._motion, options)
