"""Finds where a box or a mesh can be sat on: its largest level patch at a seat's height, from each open side."""

import cmath
import math

import numpy as np

from maskmime.geometry.rotations import Array, heading
from maskmime.world.objects import Pose, RigidObject
from maskmime.world.seats import SIZES, Seat, SeatKind
from maskmime.world.terrain import Terrain

HEIGHTS = 0.25, 0.8
"""Above the ground."""
_FINEST, _MOST_CELLS = 0.02, 150
_LEVEL = 0.035
"""Metres by which a seat may depart from its own mean height."""
_NARROWEST, _SHALLOWEST = 0.25, 0.15
_RIM = 0.08
"""What stands so far above the seat is a back or an arm rest."""
_ELBOW_ROOM = 0.35
_PLACES_APART = 0.3


def _tops(thing: RigidObject, pose: Pose, facing: float) -> tuple[Array, Array]:
    """A grid of points over it, whose first axis runs along the facing, and its height at each."""
    parts = thing.parts(pose)
    turn = cmath.rect(1, facing)
    local = np.concatenate([part.vertices[:, :2] for part in parts]) @ [1, 1j] / turn
    x, y = (
        np.linspace(own.min() + 1e-3, own.max() - 1e-3, min(_MOST_CELLS, 2 + int(np.ptp(own) / _FINEST)))
        for own in (local.real, local.imag)
    )
    points = (x[:, None] + 1j * y) * turn
    return points, np.max([part.top(points) for part in parts], 0)


def _patch(tops: Array, ground: float) -> Array | None:
    # This takes a while to import.
    from scipy import ndimage

    heights = np.sort(tops[(tops > ground + HEIGHTS[0]) & (tops < ground + HEIGHTS[1])])
    if not len(heights):
        return None
    counts = np.searchsorted(heights, heights + _LEVEL) - np.searchsorted(heights, heights - _LEVEL)
    labels, _ = ndimage.label(np.abs(tops - np.median(heights[counts == counts.max()])) <= _LEVEL)
    return np.asarray(labels == 1 + np.bincount(labels.ravel())[1:].argmax()) if labels.any() else None


def find_seats(thing: RigidObject, pose: Pose, terrain: Terrain) -> list[Seat]:
    """Each is a seat of the kind and the size that the controller knows, with its front edge at the object's."""
    lying = pose.rotation if abs(pose.rotation[2, 0]) < 0.7 else pose.rotation[:, [1, 2, 0]]
    facing = float(heading(lying))
    ground = float(terrain.under(pose.position))
    points, tops = _tops(thing, pose, facing)
    if thing.shape.kind == "ball" or (patch := _patch(tops, ground)) is None:
        return []
    top = float(np.median(tops[patch]))
    seats = []
    for quarter in range(4):
        own, heights, inside = (np.rot90(grid, -quarter) for grid in (points, tops, patch))
        way = facing + quarter * math.pi / 2
        local = own * cmath.rect(1, -way)
        x, y = local[:, 0].real, local[0].imag
        rows, columns = np.flatnonzero(inside.any(1)), np.flatnonzero(inside.any(0))
        width = np.ptp(y[columns])
        if width < _NARROWEST or np.ptp(x[rows]) < _SHALLOWEST:
            continue
        spare = max(0, width / 2 - _ELBOW_ROOM)
        steps = np.arange(-int(spare / _PLACES_APART), int(spare / _PLACES_APART) + 1)
        for middle in y[columns[[0, -1]]].mean() + _PLACES_APART * steps:
            lane = np.abs(y - middle) <= max(0.1, y[1] - y[0])
            if not len(under := np.flatnonzero(inside[:, lane].any(1))):
                continue
            highest = heights[:, lane].max(1)
            if (highest[under[len(under) // 2] :] > top + _RIM).any():
                continue
            front = x[np.flatnonzero(highest > top - 0.15)[-1]]
            has_back = (highest[: under[0]] > top + _RIM).any()
            kind: SeatKind = "chair" if has_back else "stool"
            depth = SIZES[kind][0]
            centre = complex(front - depth / 2, middle) * cmath.rect(1, way)
            seats.append(Seat(kind, centre, math.remainder(way, math.tau), top - ground, ground, *SIZES[kind], thing))
    return [seat for seat in seats if seat.kind == "chair"] or seats
