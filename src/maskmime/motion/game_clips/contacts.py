"""When each foot is on the ground, judged from the motion alone."""

import numpy as np
from scipy.ndimage import median_filter

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array, norm

SIDES = ("left", "right")
_PLANTED_SPEED = 0.3
"""m/s, of a sole's slowest point; and as well, this share of the root's speed:"""
_PLANTED_SHARE = 0.15
_PLANTED_HEIGHT = 0.02


def foot_points(body: Body, qpos: Array) -> Array:
    """The points of the left sole and of the right, in the world [T, 2, P, 3]."""
    points = body.sole_points(qpos)
    owners = np.repeat(list(body.soles), [len(sole) for sole in body.soles.values()])
    return np.stack([points[:, np.strings.startswith(owners, side)] for side in SIDES], 1)


def foot_speeds(points: Array) -> Array:
    """From each frame to the next, the speed of each sole's slowest point in m/s [T - 1, 2]."""
    return np.asarray(norm(np.diff(points, axis=0)).min(2) * CONTROL_HZ)


def foot_contacts(body: Body, qpos: Array, *, loop: bool = False) -> Array:
    """Whether each foot is planted from each frame to the next [T - 1, 2], in a motion that has its travel."""
    points = foot_points(body, qpos)
    pace = norm(np.diff(qpos[:, :2], axis=0))[:, None] * CONTROL_HZ
    planted = foot_speeds(points) < _PLANTED_SPEED + _PLANTED_SHARE * pace
    heights = points[..., 2].min(2)
    low = np.minimum(heights[:-1], heights[1:]) < _PLANTED_HEIGHT
    # On a level floor, height tells a foot that is held still in the air. On other ground there is only speed.
    if 2 * (planted & low).sum() > planted.sum() and not _climbs(heights):
        planted &= low
    return np.asarray(median_filter(planted, (3, 1), mode="wrap" if loop else "nearest"))


def _climbs(heights: Array) -> bool:
    """Whether the lower foot stays off the floor for longer than a jump lasts."""
    return bool((median_filter(heights.min(1), 2 * CONTROL_HZ, mode="mirror") > _PLANTED_HEIGHT).any())


def spans(flags: Array) -> Array:
    """Each run of true values: its first index, and the one after its last [N, 2]."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
