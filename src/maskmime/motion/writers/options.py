"""How a motion is written, besides its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from maskmime.body import CONTROL_HZ
from maskmime.document import from_data
from maskmime.errors import InputError
from maskmime.motion.hints import HintSource

Layout = Literal["mujoco", "unitree"]


def _named(rig: str) -> tuple[str, str]:
    """The name of the scene's character that it is for, if it gives one, and its file."""
    name, equals, file = rig.partition("=")
    return (name, file) if equals and not Path(rig).exists() else ("", rig)


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """The flags of `animate`, `track` and `convert` that shape the output, which Python takes as keywords."""

    fps: float | None = None
    """The output's rate, and that of an SMPL source which states none."""
    rig: tyro.conf.Suppress[str | Path | None] = None
    """The character to put the motion on. With `rigs`, it is the first of those."""
    rigs: Annotated[
        tyro.conf.UseAppendAction[tuple[str, ...]],
        tyro.conf.arg(name="rig", metavar="CHARACTER", help_behavior_hint=""),
    ] = ()
    """A .glb, .gltf, .vrm, .fbx or .bvh character to put the motion on. One serves all of a scene's characters; or
    repeat it, in their order or as NAME=FILE."""
    rig_mapping: Annotated[
        HintSource, tyro.conf.arg(metavar="FILE", constructor=Path | None, help_behavior_hint="")
    ] = None
    """A YAML file that names the character's bones, or sets the scale of its world."""
    keep_skeleton: bool = False
    """Write a BVH source's result on its own skeleton, fingers and all."""
    trim: Annotated[tuple[float, float] | None, tyro.conf.arg(metavar="FROM TO")] = None
    """Keep only what lies between these times, in seconds."""
    loop: bool = False
    """Keep one cycle, whose last frame is its first pose."""
    in_place: bool = False
    """Take out the root's travel."""
    scenery: tyro.conf.DisallowNone[bool | None] = None
    """Whether a .glb holds the ground and the props. By default the mannequin's does, and a rig's does not."""
    layout: Layout = "mujoco"
    """A robot CSV's quaternions: MuJoCo's are wxyz, and Unitree's xyzw."""

    def __post_init__(self) -> None:
        if self.rigs:
            name, file = _named(self.rigs[0])
            object.__setattr__(self, "rig", file)
            object.__setattr__(self, "rigs", self.rigs if name or len(self.rigs) > 1 else ())

    @property
    def rig_files(self) -> list[str | Path]:
        return [_named(rig)[1] for rig in self.rigs] or ([self.rig] if self.rig else [])

    def rigs_of(self, names: Sequence[str]) -> list[str | Path | None]:
        """For each of a scene's characters its rig, or None for the mannequin."""
        if not self.rigs:
            return [self.rig] * len(names)
        if len(self.rigs) > len(names):
            raise InputError(f"--rig: {len(self.rigs)} are given for {len(names)} named characters")
        given = [_named(rig) for rig in self.rigs]
        chosen = {from_data(name, "--rig").choice("character", names): file for name, file in given if name}
        rest = iter(file for name, file in given if not name)
        return [chosen.get(name) or next(rest, None) for name in names]

    @property
    def rate(self) -> float:
        return self.fps or CONTROL_HZ

    @property
    def is_editing(self) -> bool:
        return self.trim is not None or self.loop or self.in_place


DEFAULT_OPTIONS = OutputOptions()
