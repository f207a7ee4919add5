"""The goals that a live character is given, a step at a time."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from maskmime.geometry.rotations import Array

Vector = Sequence[float] | Array


@dataclass(frozen=True, kw_only=True)
class Steer:
    """Walk or run. Angles are degrees counter-clockwise from +X."""

    direction: float = 0
    speed: float = 1.2
    """In m/s; zero turns on the spot."""
    facing: float | None = None
    """None looks along the direction."""


@dataclass(frozen=True, eq=False)
class Target:
    """Put a joint somewhere, turn it some way, or both: in the world frame, but with its height above the ground."""

    joint: str
    position: Vector | None = None
    _: KW_ONLY
    rotation: Vector | float | None = None
    """A quaternion (wxyz); roll, pitch and yaw in degrees; or a facing in degrees."""
    within: float = 0
    """Seconds to get there, walking if need be, counted from the first step given an equal target; it is then held.
    Zero is for a target that moves, such as a headset: it is followed at once, and its velocity is carried forward."""


@dataclass(frozen=True)
class Text:
    """Do what a sentence says. A gesture's clock runs for as long as an equal text is given."""

    prompt: str


@dataclass(frozen=True)
class Sit:
    """Walk to the object of this name and sit on it. The character stays until it is given another goal."""

    name: str
    _: KW_ONLY
    lie: bool = False
    """Lie down on it, if it is a sofa."""


@dataclass(frozen=True)
class Adapt:
    """Move some parts as a sentence says or as a clip does, while the rest carries on. Give one of the two.

    The source plays on for as long as an equal goal is given, and the parts blend in and out over half a second.
    """

    parts: str | Sequence[str]
    """Of left_arm, right_arm, arms, left_leg, right_leg, legs and torso."""
    _: KW_ONLY
    text: str | None = None
    clip: str | Path | None = None
    """A motion file, which repeats. A character reads each file once."""


Goal = Steer | Target | Text | Sit | Adapt
