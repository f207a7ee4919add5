"""Measures of how motion looks. Positions are the joints' in the world, [T, B, 3]."""

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array, norm


def foot_slide(body: Body, positions: Array) -> float:
    """The mean speed, in m/s, of whichever ankle or toe joint is slowest in each frame."""
    return float(norm(np.diff(positions[:, body.indices(*body.soles)], axis=0)).min(1).mean() * CONTROL_HZ)


def jerk(positions: Array) -> float:
    """The mean over joints and frames, in m/s³."""
    return float(norm(np.diff(positions, 3, axis=0)).mean() * CONTROL_HZ**3)


def swing(body: Body, positions: Array, direction: float, pair: str) -> float:
    """How far, in metres, the stiller of the "hands" or "feet" travels to and fro beside the pelvis."""
    along = (positions[:, body.indices(*body.joint_sets[pair]), :2] - positions[:, :1, :2]) @ [
        np.cos(direction),
        np.sin(direction),
    ]
    return float(np.ptp(np.percentile(along, [5, 95], axis=0), axis=0).min())
