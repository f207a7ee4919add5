"""Boxes, balls and meshes, placed in the world."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, about_axis
from maskmime.world.seats import Seat
from maskmime.world.shapes import Convex, Shape


class Pose(NamedTuple):
    """Where an object's centre is, and its rotation as a matrix."""

    position: Array
    rotation: Array


@dataclass(frozen=True, eq=False)
class RigidObject:
    """An object as it starts. With a mass it moves, and without one it is fixed."""

    name: str
    shape: Shape
    position: complex
    facing: float = 0
    """Radians."""
    base: float = 0
    """The height of its lowest point, from zero."""
    mass: float | None = None

    @cached_property
    def start(self) -> Pose:
        centre = np.array([self.position.real, self.position.imag, self.base + self.shape.size[2] / 2])
        return Pose(centre, about_axis(2, self.facing))

    def parts(self, pose: Pose | None = None) -> list[Convex]:
        """In the world, by default as it starts."""
        return [part.moved(*(pose or self.start)) for part in self.shape.parts]


def seat_parts(seat: Seat) -> list[Convex]:
    """In the world."""
    turn = about_axis(2, seat.facing)
    origin = np.array([seat.position.real, seat.position.imag, seat.ground])
    return [Convex.box(box.half).moved(origin + turn @ box.centre, turn) for box in seat.boxes]
