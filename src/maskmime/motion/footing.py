"""Fits a motion made on flat ground to uneven ground, one footfall at a time.

Each footfall moves a little to the nearest spot where the whole sole lies on one stair or slope, and takes that
spot's height and tilt. In between, the foot rises over whatever it passes, and the body rides on the two feet.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, heading, norm, rotate, rotvec_to_matrix
from maskmime.motion.legs import leg_links, move_feet
from maskmime.motion.signals import smooth

Ground = Callable[[Array], Array]
"""The height at planar points, which are complex numbers."""

_SHIFTS = (np.linspace(-0.15, 0.15, 13)[:, None] + [0, 0.05j, -0.05j]).ravel()
"""Along the foot and across it."""
_PRINT = np.array([-0.06, 0.0, 0.07, 0.14, 0.21, 0.05 + 0.05j, 0.05 - 0.05j, 0.13 + 0.05j, 0.13 - 0.05j])
"""Points of a footprint, from the ankle."""
_PLANE = np.column_stack([np.ones(len(_PRINT)), _PRINT.real, _PRINT.imag])
_STEEPEST = 0.35
_LONGEST_SWING = 14


def _stances(points: Array) -> list[tuple[int, int]]:
    """The first and last frame of each footfall, from the sole's points [T, P, 3]."""
    speed = norm(np.gradient(points, axis=0)).min(1) * CONTROL_HZ
    height = points[..., 2].min(1)
    down = (height < 0.02) & (speed < 0.45 + 0.25 * np.median(speed))
    edges = np.flatnonzero(np.diff(down, prepend=False, append=False)).reshape(-1, 2)
    # A foot that slides, or that is never put down, is placed anew every so often.
    spans: list[tuple[int, int]] = []
    for start, end in edges.tolist():
        places = np.floor(norm(points[start:end, 0, :2] - points[start, 0, :2]) / 0.25)
        cuts = [start, *(start + 1 + np.flatnonzero(np.diff(np.maximum.accumulate(places)))).tolist(), end]
        spans += [(a, max(a, b - (1 if b == end else 4))) for a, b in pairwise(cuts)]
    return spans


def _footfalls(ground: Ground, ankles: Array, facings: Array) -> Array:
    """For each: a shift in x, y and z, and the rotation vector that tilts the foot [N, 6]."""
    ahead = np.exp(1j * facings)[:, None]
    heights = ground(ankles[:, None, None] + ahead[..., None] * (_SHIFTS[:, None] + _PRINT))
    planes = heights @ np.linalg.pinv(_PLANE).T
    gaps = heights - planes @ _PLANE.T
    best = (8 * np.abs(gaps).max(2) + np.abs(_SHIFTS) * (0.3 + 3 * np.abs(_SHIFTS))).argmin(1)
    rows = np.arange(len(best))
    heights, slope = heights[rows, best], planes[rows, best, 1:].clip(-_STEEPEST, _STEEPEST)
    slope *= smoothstep(np.abs(gaps[rows, best]).max(1), 0.03, 0.015)[:, None]
    rise = (heights - slope @ _PLANE[:, 1:].T)[:, 1:4].max(1)
    tilt = ahead[:, 0] * (np.arctan(slope[:, 1]) - 1j * np.arctan(slope[:, 0]))
    shift = ahead[:, 0] * _SHIFTS[best] + 0.075 * -1j * tilt
    return np.column_stack([shift.real, shift.imag, rise, tilt.real, tilt.imag, np.zeros(len(best))])


def _fit_foot(body: Body, links: list[int], positions: Array, rotations: Array, ground: Ground) -> tuple[Array, Array]:
    """The ankle's shift and the foot's tilt [T, 6], and the height that the body should take from this foot [T]."""
    ankle, rotation, frames = positions[:, links[2]], rotations[:, links[2]], np.arange(len(positions))
    sole = np.concatenate([body.soles[body.names[links[2]]], body.offsets[links[3]] + body.soles[body.names[links[3]]]])
    levers = np.stack([rotate(rotation, point) for point in sole], 1)
    spans, planar = _stances(ankle[:, None] + levers), ankle[:, 0] + 1j * ankle[:, 1]
    planted = np.zeros(len(frames), bool)
    for start, end in spans:
        planted[start : end + 1] = True
    aloft = ~maximum_filter1d(planted, 2 * _LONGEST_SWING + 1)
    aloft[[0, -1]] |= ~maximum_filter1d(planted, 5)[[0, -1]]
    spans = sorted(spans + [(frame, frame) for frame in np.flatnonzero(aloft).tolist() if frame % 8 == 0])
    knots = np.array(spans or [(0, 0)])
    middle = knots.sum(1) // 2
    falls = _footfalls(ground, planar[middle], heading(rotation[middle])).repeat(2, 0)
    move = np.column_stack([np.interp(frames, knots.ravel(), column) for column in falls.T])
    ride = move[:, 2].copy()

    # A swinging foot keeps clear of the ground, with more room the more uneven that is.
    points = (ankle + move[:, :3])[:, None] + (rotvec_to_matrix(move[:, 3:])[:, None] @ levers[..., None])[..., 0]
    at = points[..., 0] + 1j * points[..., 1]
    travel = np.gradient(at, axis=0) if len(at) > 1 else 0 * at
    passing = ground(at[..., None] + travel[..., None] * np.array([-0.7, 0, 0.7, 1.4])).max(2)
    swing = smoothstep(np.abs(travel).min(1) * CONTROL_HZ, 0.2, 0.9) * ~planted
    uneven = maximum_filter1d(np.ptp(passing, axis=1) + np.abs(np.diff(ride, prepend=ride[0])), 9)
    lift = (passing - points[..., 2]).max(1) + np.minimum(uneven, 0.04) * swing
    lift = np.maximum(lift, 0) * ~planted
    move[:, 2] += np.maximum(smooth(maximum_filter1d(lift, 3), 1.2, level_ends=True) * ~planted, 0.7 * lift)
    return smooth(move, 0.7, level_ends=True), ride


def fit_to_ground(body: Body, qpos: Array, ground: Ground) -> Array:
    positions, rotations = body.kinematics(qpos)
    fits = [_fit_foot(body, links, positions, rotations, ground) for links in leg_links(body)]
    moves, rides = (np.array(part) for part in zip(*fits, strict=True))
    root = np.column_stack([moves[..., :2].mean(0), 0.6 * rides.mean(0) + 0.4 * rides.min(0)])
    return move_feet(body, qpos, smooth(root, 3), moves[..., :3], rotvec_to_matrix(moves[..., 3:]))
