"""Forward kinematics of a tree, and inverse kinematics of a two-bone limb."""

from collections.abc import Sequence

import numpy as np

from maskmime.geometry.rotations import Array, dot, norm, rotate, unit


def forward_kinematics(parents: Sequence[int], offsets: Array, local: Array) -> tuple[Array, Array]:
    """World positions [..., J, 3] and rotations [..., J, 3, 3] from each joint's offset and rotation in its parent.

    Parents precede their children, and a root's parent is -1.
    """
    positions = np.broadcast_to(offsets, local.shape[:-1]).astype(float)
    rotations = local.astype(float)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            above = rotations[..., parent, :, :]
            positions[..., joint, :] = positions[..., parent, :] + rotate(above, positions[..., joint, :])
            rotations[..., joint, :, :] = above @ rotations[..., joint, :, :]
    return positions, rotations


def middle_joint(start: Array, end: Array, upper: float, lower: float, pole: Array) -> Array:
    """Where the knee or elbow lies, on the side of `pole`, for bones of the given lengths that reach towards `end`."""
    axis = unit(end - start)
    span = np.clip(norm(end - start), abs(upper - lower) + 1e-6, upper + lower)
    along = (upper**2 - lower**2 + span**2) / (2 * span)
    across = np.sqrt(np.maximum(upper**2 - along**2, 0))
    side = unit(pole - dot(pole, axis)[..., None] * axis)
    return np.asarray(start + along[..., None] * axis + across[..., None] * side)
