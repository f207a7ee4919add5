"""The flags that override guesses about a motion file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro

from maskmime.document import from_data
from maskmime.motion.hints import Hints, load_hints, parse_hints


@dataclass(frozen=True)
class HintFlags:
    """What you know about a motion file, in place of what would be guessed."""

    mapping: Path | None = None
    """A YAML file with any of the settings below, and the source's joint names under 'joints'."""
    up: str | None = None
    """The source's up axis: x, y or z, or as --up=-y."""
    facing: str | None = None
    """The source's forward axis, which becomes our +X."""
    unit: str | None = None
    """m, cm, mm, in, ft, or a length in metres."""
    floor: float | None = None
    """The floor's height, in the source's unit."""
    rest: str | None = None
    """The source's rest pose: t, a or none."""
    first_frame: str | None = None
    """keep or drop; by default it is dropped if it is an added T-pose."""
    source_fps: float | None = None
    """The source's true rate."""
    skeleton: Path | None = None
    """The .asf file of an .amc."""
    quaternion: str | None = None
    """The order in a robot's file: wxyz or xyzw."""
    animation: str | None = None
    """Which animation of a GLB or FBX that has several; or which performer or sample of a C3D or an array."""
    tilt: str | None = None
    """keep or level; by default a world that is clearly tilted, as a camera's is, is levelled."""
    root_motion: str | None = None
    """keep or rebuild; by default a clip that walks in place gets the path that its feet imply."""
    joint_order: str | None = None
    """The order of a robot's hinges, if its file does not name them: mujoco or isaaclab."""
    head_point: str | None = None
    """What a headset recording's head position is of: eyes or joint."""
    hand_pose: str | None = None
    """What its hand rotations are of: grip, aim, palm or skeleton; none ignores them."""

    def hints(self, fallback_fps: float | None) -> Hints:
        flags = {name: value for name, value in vars(self).items() if name != "mapping"}
        return replace(
            parse_hints(from_data(flags, "flags"), Path(), load_hints(self.mapping)), fallback_fps=fallback_fps
        )


Guesses = Annotated[HintFlags, tyro.conf.arg(name="")]
NO_FLAGS = HintFlags()
