"""The forms that objects have: what is seen of them, and the convex parts that collide."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple, get_args

import numpy as np

from maskmime.geometry.rotations import Array, unit

ShapeKind = Literal["box", "ball", "mesh"]
SHAPE_KINDS: tuple[ShapeKind, ...] = get_args(ShapeKind)
_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_DIRECTIONS = unit(np.array([way for way in product((-1.0, 0.0, 1.0), repeat=3) if any(way)]))


class Convex(NamedTuple):
    """A convex solid."""

    vertices: Array
    planes: Array
    """[P, 4]: outward normals and offsets. A point is inside where every `normal · point + offset` is negative."""

    @classmethod
    def box(cls, half: Array) -> "Convex":
        return cls(_CORNERS * half, np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), -np.tile(half, 2)]))

    def moved(self, position: Array, rotation: Array) -> "Convex":
        normals = self.planes[:, :3] @ rotation.T
        planes = np.column_stack([normals, self.planes[:, 3] - normals @ position])
        return Convex(self.vertices @ rotation.T + position, planes)

    def distance(self, points: Array) -> Array:
        """From points [..., 3] to its furthest face's plane: negative inside, and a little short near an edge."""
        return np.asarray((points @ self.planes[:, :3].T + self.planes[:, 3]).max(-1))

    def top(self, points: Array) -> Array:
        """Its height over points on the floor, which are complex numbers; -inf beside it."""
        x, y, z, offset = self.planes.T
        z = np.where(np.abs(z) < 1e-9, 1e-9, z)
        heights = -(points.real[..., None] * x + points.imag[..., None] * y + offset) / z
        top = heights[..., z > 0].min(-1)
        return np.where(top >= heights[..., z < 0].max(-1), top, -np.inf)


@dataclass(frozen=True, eq=False)
class Shape:
    """A form, about the centre of its bounding box."""

    kind: ShapeKind
    size: Array
    """Whole lengths."""
    vertices: Array | None = None
    """With `faces`, a mesh as it is seen."""
    faces: Array | None = None
    hulls: tuple[Convex, ...] = ()
    """A mesh as it collides."""

    @cached_property
    def parts(self) -> tuple[Convex, ...]:
        """For planning, to which a ball is a polyhedron."""
        if self.kind == "ball":
            radius = self.size[0] / 2
            return (Convex(_DIRECTIONS * radius, np.column_stack([_DIRECTIONS, np.full(len(_DIRECTIONS), -radius)])),)
        return self.hulls or (Convex.box(self.size / 2),)
