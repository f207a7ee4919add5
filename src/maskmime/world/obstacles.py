"""Seats and objects as a walker meets them: outlines on the floor, each with a height."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array
from maskmime.world.shapes import Convex
from maskmime.world.terrain import Terrain

HEADROOM = 1.85
"""What is higher than this above the ground is walked under."""
_SIDES = np.exp(2j * np.pi * np.arange(32) / 32)


class Footprint(NamedTuple):
    """A convex outline, as the lines that bound it. Planar points are complex numbers."""

    normals: Array
    offsets: Array
    low: complex
    high: complex
    """Corners of its bounding box."""
    height: float
    """Of its top above the ground; infinite for what is never stepped on."""
    owner: object

    def distance(self, points: Array) -> Array:
        """Negative inside."""
        return np.asarray(((points[..., None] * self.normals.conj()).real - self.offsets).max(-1))


def footprints(
    parts: Iterable[Convex], facing: float, terrain: Terrain, owner: object, *, fixed: bool
) -> list[Footprint]:
    """Only what is `fixed` may be stepped on."""
    normals = _SIDES * np.exp(1j * facing)
    found = []
    for part in parts:
        x, y, z = part.vertices.T
        ground = float(terrain.height(complex(x.mean(), y.mean())))
        if z.min() - ground < HEADROOM:
            offsets = ((x + 1j * y)[:, None] * normals.conj()).real.max(0)
            box = complex(x.min(), y.min()), complex(x.max(), y.max())
            found.append(Footprint(normals, offsets, *box, z.max() - ground if fixed else np.inf, owner))
    return found


def overlapping(prints: Iterable[Footprint], points: Array, margin: float) -> list[Footprint]:
    """Those whose bounding boxes come within a margin of the points'."""
    x0, x1 = points.real.min() - margin, points.real.max() + margin
    y0, y1 = points.imag.min() - margin, points.imag.max() + margin
    return [
        one for one in prints if one.high.real > x0 and one.low.real < x1 and one.high.imag > y0 and one.low.imag < y1
    ]


def clearance(prints: Sequence[Footprint], points: Array, most: float) -> Array:
    """Each point's distance from the nearest outline, up to `most`."""
    result = np.full(points.shape, most, float)
    for one in overlapping(prints, points, most):
        np.minimum(result, one.distance(points), out=result)
    return result
