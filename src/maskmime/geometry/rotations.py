"""Conversions between quaternions (wxyz), rotation matrices and rotation vectors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def norm(vectors: Array) -> Array:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def unit(vectors: Array) -> Array:
    """Vectors scaled to length one; zero stays zero."""
    return np.asarray(vectors / np.maximum(norm(vectors), 1e-12)[..., None])


def rotate(matrices: Array, vectors: ArrayLike) -> Array:
    return np.asarray(np.einsum("...ij,...j->...i", matrices, np.asarray(vectors)))


def inverse(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def wrap_angle(radians: ArrayLike) -> Array:
    return np.asarray((np.asarray(radians) + np.pi) % (2 * np.pi) - np.pi)


def quat_to_matrix(quats: Array) -> Array:
    w, x, y, z = np.moveaxis(quats, -1, 0)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, -1).reshape(*quats.shape[:-1], 3, 3)


def matrix_to_quat(matrices: Array) -> Array:
    """Unit quaternions with w >= 0."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices, (-2, -1), (0, 1))
    # Each row is the quaternion times four times one of its components; the largest is the best conditioned.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    best = np.einsum("ii...->i...", rows).argmax(0)
    quats = unit(np.moveaxis(np.take_along_axis(rows, best[None, None], 0)[0], 0, -1))
    return np.where(quats[..., :1] < 0, -quats, quats)


def rotvec_to_matrix(rotvecs: Array) -> Array:
    half = norm(rotvecs)[..., None] / 2
    return quat_to_matrix(np.concatenate([np.cos(half), rotvecs * np.sinc(half / np.pi) / 2], -1))


def matrix_to_rotvec(matrices: Array) -> Array:
    quats = matrix_to_quat(matrices)
    return np.asarray(unit(quats[..., 1:]) * 2 * np.arctan2(norm(quats[..., 1:]), quats[..., 0])[..., None])


def about_axis(axis: int, radians: ArrayLike) -> Array:
    """Rotation matrices about X (0), Y (1) or Z (2)."""
    angles = np.asarray(radians, float)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*angles.shape, 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., first, first] = matrices[..., second, second] = np.cos(angles)
    matrices[..., second, first] = np.sin(angles)
    matrices[..., first, second] = -matrices[..., second, first]
    return matrices


def heading(matrices: Array) -> Array:
    """The twist about Z in radians, which stays well defined when a body lies face down or on its back."""
    return np.asarray(np.arctan2(matrices[..., 1, 0] - matrices[..., 0, 1], matrices[..., 0, 0] + matrices[..., 1, 1]))


def frame_from(primary: Array, secondary: Array) -> Array:
    """Right-handed frames whose first column is along `primary` and whose second is nearest to `secondary`."""
    first = unit(primary)
    second = unit(secondary - dot(secondary, first)[..., None] * first)
    first, second = np.broadcast_arrays(first, second)
    return np.stack([first, second, np.cross(first, second)], -1)


def orthonormalise(matrices: Array) -> Array:
    return frame_from(matrices[..., 0], matrices[..., 1])


def slerp(start: Array, end: Array, fraction: ArrayLike) -> Array:
    """Rotation matrices part of the way along the shortest arc."""
    arc = matrix_to_rotvec(inverse(start) @ end)
    return np.asarray(start @ rotvec_to_matrix(arc * np.asarray(fraction)[..., None]))
