"""How a motion is written, besides its format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from maskmime.body import CONTROL_HZ
from maskmime.motion.hints import HintSource

Layout = Literal["mujoco", "unitree"]


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """The flags of `animate`, `track` and `convert` that shape the output, which Python takes as keywords."""

    fps: float | None = None
    """The output's rate, and that of an SMPL source which states none."""
    rig: Annotated[str | Path | None, tyro.conf.arg(metavar="CHARACTER")] = None
    """A .glb, .gltf, .vrm, .fbx or .bvh character to put the motion on."""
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

    @property
    def rate(self) -> float:
        return self.fps or CONTROL_HZ

    @property
    def is_editing(self) -> bool:
        return self.trim is not None or self.loop or self.in_place


DEFAULT_OPTIONS = OutputOptions()
