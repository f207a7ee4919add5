"""Cuts a mesh into the few convex parts that MuJoCo can collide. It needs no closed surface, and no normals.

A piece whose surface lies deep inside its own convex hull is cut there, along whichever axis leaves the least volume.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from maskmime.geometry.rotations import Array, cross, norm
from maskmime.world.shapes import Convex

MAX_PARTS = 48
TOLERANCE = 0.015
"""Metres by which a part may stand proud of the surface, as long as there are parts to spare."""
_THINNEST = 0.004
_MOST_PROBES = 1500
_PLANES_TRIED = 3
"""For each axis."""
_ON_PLANE = 1e-5


class _Piece(NamedTuple):
    triangles: Array
    hull: Convex
    volume: float
    depth: float
    """Of the surface below the hull, at most."""
    hollows: Array
    """Points of the surface that lie deep, the deepest first."""

    @classmethod
    def of(cls, triangles: Array) -> "_Piece":
        points = triangles.reshape(-1, 3)
        centred = points - points.mean(0)
        axes = np.linalg.eigh(centred.T @ centred)[1].T
        for axis in axes[np.ptp(centred @ axes.T, axis=0) < _THINNEST]:
            points = np.vstack([points - axis * _THINNEST / 2, points + axis * _THINNEST / 2])
        found = ConvexHull(points, qhull_options="QJ")
        hull = Convex(points[found.vertices], np.unique(found.equations.round(6), axis=0))
        probes = triangles[:: 1 + len(triangles) // _MOST_PROBES].mean(1)
        depths = -hull.distance(probes)
        deep = np.argsort(-depths)[: max(1, (depths > depths.max() / 3).sum())]
        return cls(triangles, hull, found.volume, depths.max(), probes[deep])


def _below(triangles: Array, heights: Array) -> Array:
    """What of the triangles [F, 3, 3] lies under a plane, given their corners' heights above it."""
    heights = np.where(np.abs(heights) < _ON_PLANE, 0, heights)
    under = (heights < 0).sum(1)
    kept = [triangles[under == 3]]
    for count in (1, 2):
        own, levels = triangles[under == count], heights[under == count]
        rows = np.arange(len(own))[:, None]
        order = (((levels < 0) == (count == 1)).argmax(1)[:, None] + np.arange(3)) % 3
        own, levels = own[rows, order], levels[rows, order]
        lone, second, third = own.swapaxes(0, 1)
        a, b = (lone + (own[:, i] - lone) * (levels[:, :1] / (levels[:, :1] - levels[:, [i]])) for i in (1, 2))
        corners = [(lone, a, b)] if count == 1 else [(a, second, third), (a, third, b)]
        kept += [np.stack(three, 1) for three in corners]
    result = np.concatenate(kept)
    return result[norm(cross(result[:, 1] - result[:, 0], result[:, 2] - result[:, 0])) > 1e-10]


def _cut(piece: _Piece) -> list[_Piece]:
    cuts = []
    for axis in range(3):
        levels = piece.hollows[:, axis]
        # A level that many of the hollows share is a flat face, along which a cut is clean.
        values, first, counts = np.unique(levels.round(4), return_index=True, return_counts=True)
        for level in levels[first[np.lexsort((first, -counts))[: min(_PLANES_TRIED, len(values))]]]:
            heights = piece.triangles[..., axis] - level
            halves = [_below(piece.triangles, side * heights) for side in (1, -1)]
            if all(map(len, halves)):
                cuts.append([_Piece.of(half) for half in halves])
    return min(cuts, key=lambda cut: sum(half.volume * (1 + half.depth) for half in cut), default=[])


def convex_parts(components: list[Array]) -> tuple[tuple[Convex, ...], float]:
    """From a mesh's connected pieces, each as triangles: the parts, and how far they may be from its surface."""
    if len(components) > MAX_PARTS // 2:
        components = [np.concatenate(components)]
    pieces = [_Piece.of(triangles) for triangles in components]
    whole: list[_Piece] = []
    while pieces and len(pieces) + len(whole) < MAX_PARTS:
        pieces.sort(key=lambda piece: (piece.depth > TOLERANCE) * piece.depth * np.cbrt(piece.volume))
        if pieces[-1].depth <= TOLERANCE:
            break
        worst = pieces.pop()
        halves = _cut(worst)
        pieces += halves
        whole += [] if halves else [worst]
    pieces += whole
    return tuple(piece.hull for piece in pieces), max(piece.depth for piece in pieces)
