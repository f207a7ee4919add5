"""Measures of how motion looks. Positions are the joints' in the world, [T, B, 3]."""

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, norm
from maskmime.world.terrain import Terrain

_HIGH_ANKLE, _PEAK_TOLERANCE = 0.45, 0.12
"""In metres at the humanoid's size."""
_DEEP_INSIDE = 0.03
_LEAST_STEP_SPEED = 0.2
_PEAK_FRAMES = 5
"""A peak is the highest point within this many frames, and may be matched as early or as late."""


def foot_slide(body: Body, positions: Array) -> float:
    """The mean speed, in m/s, of whichever ankle or toe joint is slowest in each frame."""
    return float(norm(np.diff(positions[:, body.indices(*body.soles)], axis=0)).min(1).mean() * CONTROL_HZ)


def cadence(body: Body, positions: Array) -> float:
    """Steps a second: how often an ankle gathers speed after a rest, or after coming well below its usual speed."""
    speeds = norm(np.diff(positions[:, body.indices(*body.joint_sets["feet"])], axis=0)) * CONTROL_HZ
    usual = np.maximum(speeds.mean(0), _LEAST_STEP_SPEED)
    phases = (speeds > 1.1 * usual).astype(int) - (speeds < 0.6 * usual)
    return float(sum((np.diff(own[own != 0]) > 0).sum() for own in phases.T) * CONTROL_HZ / len(speeds))


def jerk(positions: Array) -> float:
    """The mean over joints and frames, in m/s³."""
    return float(norm(np.diff(positions, 3, axis=0)).mean() * CONTROL_HZ**3)


def arm_inside(body: Body, qpos: Array) -> Array:
    """In which frames a forearm or a hand is deep inside the trunk, the head, a thigh or the other arm."""
    return np.asarray(body.arm_contacts.overlap(*body.kinematics(qpos)).depth.max(1) > _DEEP_INSIDE)


def swing(body: Body, positions: Array, direction: float, pair: str) -> float:
    """How far, in metres, the stiller of the "hands" or "feet" travels to and fro beside the pelvis."""
    beside = positions[:, body.indices(*body.joint_sets[pair])]
    along = to_heading_frame(beside, positions[:, 0], direction)[..., 0]
    return float(np.ptp(np.percentile(along, [5, 95], axis=0), axis=0).min())


def ankle_peaks_kept(body: Body, actual: Array, wanted: Array, terrain: Terrain) -> Array:
    """For each kick or high step in `wanted`, whether the actual ankle then rises to about the same height."""
    ankles = np.array([actual, wanted])[:, :, body.indices(*body.joint_sets["feet"])]
    heights = (ankles[..., 2] - terrain.under(ankles)) / body.scale
    padded = np.pad(heights, ((0, 0), (_PEAK_FRAMES, _PEAK_FRAMES), (0, 0)), "edge")
    reached, highest = np.lib.stride_tricks.sliding_window_view(padded, 2 * _PEAK_FRAMES + 1, 1).max(-1)
    rising = np.diff(heights[1], axis=0, prepend=np.inf) > 0
    peaks = rising & (heights[1] == highest) & (highest > _HIGH_ANKLE)
    return np.asarray(np.abs(reached - highest)[peaks] <= _PEAK_TOLERANCE)
