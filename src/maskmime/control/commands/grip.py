"""Where to stand to pick an object up or to set it down, and where the hands take it."""

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, about_axis
from maskmime.world.obstacles import Footprint, clearance
from maskmime.world.shapes import Convex

WIDEST = 0.8
"""Metres between the hands."""
FURTHEST = 0.8
"""From the body's axis to the middle of what is taken."""
_BEARINGS = np.exp(2j * np.pi * np.arange(48) / 48)
_DISTANCES = np.arange(0.34, FURTHEST + 0.01, 0.02)
_STANDING_ROOM = 0.28
_LEG_ROOM = 0.26
"""Between the body's axis and what is taken."""
_KNEE_ROOM = 0.32
"""The same where it is set down, since a load draws the body forward."""
_GRIP_HEIGHT = 0.75
"""As a share of the object's."""
_BELOW_TOP = 0.06
_TURNED_IN = 0.5
"""Radians by which the fingers point at the object, so that they touch it before the forearm does."""

_ARM, _TO_SHOULDER, _TO_HEAD = 0.45, 0.445, 0.585
"""Metres: a comfortable reach from the shoulders to between the hands, and from the pelvis."""
_LEANS, _SINKS = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 1.3, 66), np.linspace(0, 0.42, 43)))
_TRUNKS = 1j * np.exp(-1j * _LEANS)
_PELVES = -0.15 * np.sin(_LEANS) - 0.2 * _SINKS + 1j * (0.96 - _SINKS)
"""They go back as the trunk goes forward, which keeps the weight over the feet."""
_SHOULDERS = _PELVES + _TO_SHOULDER * _TRUNKS
_EFFORTS = _LEANS**2 + 8 * _SINKS**2


class Stance(NamedTuple):
    """A place on the floor, and the direction faced there as a complex number of length one."""

    spot: complex
    ahead: complex

    @property
    def facing(self) -> float:
        return cmath.phase(self.ahead)


def vertices_of(parts: Sequence[Convex]) -> Array:
    return np.concatenate([part.vertices for part in parts])


def extents(parts: Sequence[Convex], centre: Array, directions: Array) -> Array:
    """How far the object reaches from its centre in each of these directions on the floor."""
    offsets = (vertices_of(parts) - centre)[:, :2] @ [1, 1j]
    return np.asarray((offsets[:, None] * directions.conj()).real.max(0))


def narrowest(parts: Sequence[Convex], centre: Array) -> float:
    return float((extents(parts, centre, _BEARINGS) + extents(parts, centre, -_BEARINGS)).min())


def stances(target: complex, prints: Sequence[Footprint], here: complex, nearest: Array, costs: Array) -> list[Stance]:
    """Those with room to stand, the best first. The least distance and a further cost are given for each bearing."""
    spots = target - _DISTANCES[:, None] * _BEARINGS
    free = (clearance(prints, spots, _STANDING_ROOM) >= _STANDING_ROOM) & (_DISTANCES[:, None] >= nearest)
    rows, columns = free.argmax(0), np.arange(len(_BEARINGS))
    spots = spots[rows, columns]
    totals = np.where(free.any(0), costs + 8 * _DISTANCES[rows] + 0.7 * abs(spots - here), np.inf)
    return [Stance(complex(spots[i]), complex(_BEARINGS[i])) for i in totals.argsort() if np.isfinite(totals[i])]


def pickup_stances(parts: Sequence[Convex], centre: Array, prints: Sequence[Footprint], here: complex) -> list[Stance]:
    widths = extents(parts, centre, 1j * _BEARINGS) + extents(parts, centre, -1j * _BEARINGS)
    depths = extents(parts, centre, -_BEARINGS)
    costs = np.where(widths > WIDEST, np.inf, 3 * widths + 6 * depths)
    return stances(complex(*centre[:2]), prints, here, np.minimum(depths + _LEG_ROOM, FURTHEST - 0.05), costs)


def setting_stances(target: complex, depth: float, prints: Sequence[Footprint], here: complex) -> list[Stance]:
    return stances(target, prints, here, np.full(len(_BEARINGS), min(depth + _KNEE_ROOM, FURTHEST - 0.05)), np.zeros(1))


def grip_point(parts: Sequence[Convex], centre: Array, outward: Array) -> Array:
    """Where the object's surface is in a direction from its middle: at the height of a grip, or on top."""
    vertices = vertices_of(parts)
    low, high = vertices[:, 2].min(), vertices[:, 2].max()
    ray = (
        np.append(centre[:2], max(low + _GRIP_HEIGHT * (high - low), high - _BELOW_TOP))
        + np.arange(0, WIDEST, 0.005)[:, None] * outward
    )
    inside = np.flatnonzero(np.min([part.distance(ray) for part in parts], 0) < 0)
    return np.asarray(ray[inside[-1]] if len(inside) else vertices[(vertices @ outward).argmax()])


def hand_rotation(side: int, height: float, *, both: bool) -> Array:
    """About the root; 1 is the left. The fingers point ahead, and down the more the lower the hand is."""
    pitch = np.interp(height, (0.5, 1.3), (0.75, 0.45))
    ahead = about_axis(2, -side * np.pi / 2)
    if both:
        ahead = about_axis(2, -side * _TURNED_IN) @ about_axis(0, -side * np.pi / 2) @ ahead
    return np.asarray(about_axis(1, pitch) @ ahead)


def stoop(ahead: float, height: float) -> tuple[Array, Array]:
    """The pelvis and the head, each as (ahead, up), for the hands to reach a point so far ahead of the feet."""
    strain = np.maximum(abs(_SHOULDERS - complex(ahead, height)) - _ARM, 0)
    best = (_EFFORTS + 300 * strain**2).argmin()
    pelvis, head = _PELVES[best], _PELVES[best] + _TO_HEAD * _TRUNKS[best]
    return np.array([pelvis.real, pelvis.imag]), np.array([head.real, head.imag])
