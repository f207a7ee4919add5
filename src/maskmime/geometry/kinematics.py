"""Inverse kinematics of a two-bone limb."""

import numpy as np

from maskmime.geometry.rotations import Array, dot, norm, unit


def middle_joint(start: Array, end: Array, upper: float, lower: float, pole: Array) -> Array:
    """Where the knee or elbow lies, on the side of `pole`, for bones of the given lengths that reach towards `end`."""
    axis = unit(end - start)
    span = np.clip(norm(end - start), abs(upper - lower) + 1e-6, upper + lower)
    along = (upper**2 - lower**2 + span**2) / (2 * span)
    across = np.sqrt(np.maximum(upper**2 - along**2, 0))
    side = unit(pole - dot(pole, axis)[..., None] * axis)
    return np.asarray(start + along[..., None] * axis + across[..., None] * side)
