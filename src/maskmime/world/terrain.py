"""The ground: a plane at height zero, with reliefs and blocks on a square grid. Planar points are complex numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from maskmime.geometry.rotations import Array

LEVEL_STENCIL = 0.2 * np.array([0, 1, -1, 1j, -1j, 0.5 + 0.5j, -0.5 - 0.5j, 0.5 - 0.5j, -0.5 + 0.5j])
"""The points about a place whose mean height is the ground's level there."""


class Relief(NamedTuple):
    """A height field. Its first corner is at the grid's point (i, j)."""

    i: int
    j: int
    heights: Array
    """[along x, along y], in metres, none below zero."""


class Block(NamedTuple):
    """A box that stands on the plane and covers the cells from (i, j) up to, but not including, (end_i, end_j)."""

    i: int
    j: int
    end_i: int
    end_j: int
    height: float


@dataclass(frozen=True, eq=False)
class Terrain:
    """Reliefs may not overlap each other or blocks; blocks may be stacked, lowest first."""

    cell: float = 1.0
    origin: complex = 0j
    """Where the grid's point (0, 0) is."""
    reliefs: Sequence[Relief] = ()
    blocks: Sequence[Block] = ()

    @property
    def is_flat(self) -> bool:
        return not self.reliefs and not self.blocks

    @cached_property
    def table(self) -> Array:
        """[I + 2, J + 2, 4], with a flat border. At (u, v) in a cell, the height is a + b u + c v + d min(u, v)."""
        ends = [(r.i + r.heights.shape[0] - 1, r.j + r.heights.shape[1] - 1) for r in self.reliefs]
        ends += [(block.end_i, block.end_j) for block in self.blocks]
        table = np.zeros((*np.max([(0, 0), *ends], 0) + 2, 4), np.float32)
        inner = table[1:, 1:]
        for i, j, h in self.reliefs:
            a, along_x, along_y, across = h[:-1, :-1], h[1:, :-1], h[:-1, 1:], h[1:, 1:]
            planes = np.stack([a, along_x - a, along_y - a, across + a - along_x - along_y], -1)
            inner[i : i + a.shape[0], j : j + a.shape[1]] = planes
        for i, j, end_i, end_j, height in self.blocks:
            inner[i:end_i, j:end_j, 0] = height
        return table

    def height(self, points: ArrayLike) -> Array:
        """The height of the surface that MuJoCo collides with."""
        if self.is_flat:
            return np.zeros(np.shape(points))
        rows, columns, _ = self.table.shape
        scaled = (np.asarray(points) - (self.origin - self.cell * (1 + 1j))) / self.cell
        x, y = np.minimum(np.maximum(scaled.real, 0), rows - 1), np.minimum(np.maximum(scaled.imag, 0), columns - 1)
        i, j = x.astype(np.intp), y.astype(np.intp)
        u = x - i
        v = y - j
        planes = self.table.reshape(-1, 4).take(i * columns + j, 0)
        return np.asarray(planes[..., 0] + planes[..., 1] * u + planes[..., 2] * v + planes[..., 3] * np.minimum(u, v))

    def under(self, positions: Array) -> Array:
        """The height beneath positions [..., 2 or 3]."""
        return self.height(positions[..., 0] + 1j * positions[..., 1])

    def level(self, points: ArrayLike) -> Array:
        """The mean height within a stride's width, which a walker's head follows rather than each stair."""
        return np.asarray(self.height(np.asarray(points)[..., None] + LEVEL_STENCIL).mean(-1))


FLAT = Terrain()
