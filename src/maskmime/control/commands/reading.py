"""What commands need in order to read themselves: the scene around them, and the values that several share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from maskmime.body import Body
from maskmime.control.generator import Generator
from maskmime.document import Node
from maskmime.geometry.rotations import Array, about_axis, matrix_to_quat, norm
from maskmime.world import EMPTY, World
from maskmime.world.seats import Seat

if TYPE_CHECKING:
    from maskmime.control.commands.track import TrackCommand

MAX_SECONDS = 3600
MAX_FOLLOWED_SECONDS = 3 * MAX_SECONDS
MAX_METRES = 10_000
MAX_DEGREES = 1e6
MAX_SPEED = 100
WALKING_SPEED = 1.2
CLIP_KEYS = ("clip", "mapping", "animation")
"""These name a motion."""
TIMING_KEYS = ("trim", "speed")
"""These say what of it is played, and how fast."""


@dataclass
class ReadContext:
    """The scene, or the live character, for which goals are read."""

    body: Body
    seats: Mapping[str, Seat]
    read_clip: Callable[[Mapping[str, Node]], "TrackCommand"]
    """Gives all that a file holds, from a goal's `CLIP_KEYS` and `TIMING_KEYS`."""
    weights: str | Path | None
    seed: int
    world: World = EMPTY
    who: int = 0
    """Which of the world's characters it is."""
    followed_frames: int = 0
    shares_with: "ReadContext | None" = None
    """Another character's, whose generator is used."""

    @cached_property
    def generator(self) -> Generator:
        return self.shares_with.generator if self.shares_with else Generator(self.weights)


def in_radians(degrees: float) -> float:
    return math.remainder(math.radians(degrees), math.tau)


def read_angle(node: Node) -> float:
    return in_radians(node.number(-MAX_DEGREES, MAX_DEGREES))


def read_rotation(node: Node) -> Array:
    """A quaternion, from a facing, from roll, pitch and yaw in degrees, or from w, x, y and z."""
    values = node.numbers(MAX_DEGREES, 3, 4) if isinstance(node.value, list) else [0, 0, math.degrees(read_angle(node))]
    if len(values) == 3:
        roll, pitch, yaw = (about_axis(axis, math.radians(angle)) for axis, angle in enumerate(values))
        return matrix_to_quat(yaw @ pitch @ roll)
    if (size := norm(np.array(values))) < 1e-6:
        node.fail("a quaternion cannot be zero; no rotation is [1, 0, 0, 0]")
    return np.asarray(np.array(values) / size)
