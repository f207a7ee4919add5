"""Stools, chairs, benches and sofas, built of boxes. In a seat's own frame, a seated person looks along +X."""

import cmath
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from maskmime.geometry.rotations import Array

SeatKind = Literal["stool", "chair", "bench", "sofa"]
SEAT_KINDS: tuple[SeatKind, ...] = get_args(SeatKind)
LOWEST, USUAL_HEIGHT, HIGHEST = 0.35, 0.45, 0.6
SIZES: dict[SeatKind, tuple[float, float]] = {
    "stool": (0.38, 0.38),
    "chair": (0.44, 0.46),
    "bench": (0.4, 1.5),
    "sofa": (0.68, 2.1),
}
"""The usual depth and width of the surface that is sat on, in metres."""
STANCE = 0.42
"""How far in front of where the pelvis will rest a character stands to sit down."""

_BACKS = {"chair": (0.04, 0.42), "sofa": (0.18, 0.4)}
_SLAB = 0.05
_LEG = 0.04
_SUNK = 0.3
_PERCH = 0.19
"""How far behind the front edge the pelvis rests."""


class Box(NamedTuple):
    """In the seat's frame, with heights from the ground under its centre."""

    low: tuple[float, float, float]
    high: tuple[float, float, float]

    @property
    def centre(self) -> Array:
        return np.asarray(np.add(self.low, self.high) / 2)

    @property
    def half(self) -> Array:
        return np.asarray(np.subtract(self.high, self.low) / 2)


@dataclass(frozen=True)
class Seat:
    """A piece of furniture, placed in the world."""

    kind: SeatKind
    position: complex
    """The centre of the surface that is sat on."""
    facing: float
    """Radians."""
    height: float
    ground: float
    """The ground's height under `position`."""
    depth: float
    width: float
    owner: object = None
    """The box or mesh on which it was found, if it is no furniture of its own."""

    @property
    def surface(self) -> Box:
        bottom = -_SUNK if self.kind == "sofa" else self.height - _SLAB
        return Box((-self.depth / 2, -self.width / 2, bottom), (self.depth / 2, self.width / 2, self.height))

    @property
    def back(self) -> Box | None:
        if self.kind not in _BACKS:
            return None
        thickness, rise = _BACKS[self.kind]
        x, y, z = self.surface.low
        return Box((x - thickness, y, z), (x, -y, self.height + rise))

    @property
    def boxes(self) -> list[Box]:
        """Legs go on into the ground, so that they reach it on a slope too."""
        x, y, top = self.depth / 2, self.width / 2, self.height - _SLAB
        if self.kind == "sofa":
            legs = []
        elif self.kind == "bench":
            legs = [Box((-x, at, -_SUNK), (x, at + _LEG, top)) for at in (-y + _LEG, y - 2 * _LEG)]
        else:
            legs = [Box((a, b, -_SUNK), (a + _LEG, b + _LEG, top)) for a in (-x, x - _LEG) for b in (-y, y - _LEG)]
        return [self.surface, *filter(None, [self.back]), *legs]

    def to_world(self, local: complex) -> complex:
        return self.position + local * cmath.rect(1, self.facing)

    def to_local(self, point: complex) -> complex:
        return (point - self.position) * cmath.rect(1, -self.facing)

    def covers(self, point: complex, margin: float = 0) -> bool:
        at = self.to_local(point)
        back = (self.back or self.surface).low[0]
        return back - margin < at.real < self.depth / 2 + margin and abs(at.imag) < self.width / 2 + margin

    @property
    def perch(self) -> complex:
        """Where on the floor's plan a seated pelvis is."""
        return self.to_world(max(0.0, self.depth / 2 - _PERCH))

    def in_front(self, further: float = 0) -> complex:
        """Where to stand to sit down, or so much further out."""
        return self.perch + cmath.rect(STANCE + further, self.facing)
