"""The heading frame: Z up, and X the way that a body faces."""

import numpy as np
from numpy.typing import ArrayLike

from maskmime.geometry.rotations import Array


def quat_heading(quats: Array) -> Array:
    """The yaw of quaternions [..., 4], from -pi to pi: what `rotations.heading` gives for their matrices."""
    w, z = quats[..., 0], quats[..., 3]
    return np.asarray(np.arctan2(2 * w * z, w * w - z * z))


def to_heading_frame(points: Array, origins: Array, headings: ArrayLike) -> Array:
    """Points [..., N, 3] as ahead of, left of and above origins [..., 3] that have these headings [...].

    With origins on the floor's plan [..., 2], the points keep their heights.
    """
    offsets = np.array(points, float)
    offsets[..., : origins.shape[-1]] -= origins[..., None, :]
    planar = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * np.asarray(headings))[..., None]
    return np.stack([planar.real, planar.imag, offsets[..., 2]], -1)
