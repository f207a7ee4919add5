"""Conversions between quaternions (wxyz), rotation matrices and rotation vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def norm(vectors: Array) -> Array:
    return np.asarray(np.sqrt(dot(vectors, vectors)))


def dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def cross(a: Array, b: Array) -> Array:
    """As `np.cross`, without its cost for each call."""
    ax, ay, az, bx, by, bz = a[..., 0], a[..., 1], a[..., 2], b[..., 0], b[..., 1], b[..., 2]
    x = ay * bz - az * by
    result = np.empty((*x.shape, 3))
    result[..., 0], result[..., 1], result[..., 2] = x, az * bx - ax * bz, ax * by - ay * bx
    return result


def unit(vectors: Array) -> Array:
    """Vectors scaled to length one; zero stays zero."""
    return np.asarray(vectors / np.maximum(norm(vectors), 1e-12)[..., None])


def rotate(matrices: Array, vectors: ArrayLike) -> Array:
    return np.asarray(np.einsum("...ij,...j->...i", matrices, np.asarray(vectors)))


def inverse(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def wrap_angle(radians: ArrayLike) -> Array:
    return np.asarray((np.asarray(radians) + np.pi) % (2 * np.pi) - np.pi)


def _quat_products() -> Array:
    table = np.zeros((4, 4, 3, 3))
    table[0, 0] = np.eye(3)
    for i in range(3):
        table[0, i + 1] = table[i + 1, 0] = CROSS_MATRICES[i]
        table[i + 1, i + 1] -= np.eye(3)
        for j in range(3):
            table[i + 1, j + 1] += np.outer(*np.eye(3)[[i, j]]) + np.outer(*np.eye(3)[[j, i]])
    return table.reshape(16, 9)


CROSS_MATRICES = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2)
"""[3, 3, 3]: entry i is the matrix of the cross product with axis i."""
QUAT_PRODUCTS = _quat_products()
"""[16, 9]: takes a unit quaternion's outer product with itself to its rotation matrix."""
_ROWS_AT_ONCE = 1536


def _product(rows: Array, table: Array) -> Array:
    """In blocks. BLAS gives a larger one to threads, which then spin for 0.1 s on cores that a crowd needs."""
    if len(rows) <= _ROWS_AT_ONCE:
        return np.asarray(rows @ table)
    return np.concatenate([rows[at : at + _ROWS_AT_ONCE] @ table for at in range(0, len(rows), _ROWS_AT_ONCE)])


def quat_to_matrix(quats: Array) -> Array:
    columns = np.ascontiguousarray(quats.reshape(-1, 4).T, float)
    outer = (columns[:, None] * columns).reshape(16, -1)
    return np.asarray((_product(outer.T, QUAT_PRODUCTS) / outer[::5].sum(0)[:, None]).reshape(*quats.shape[:-1], 3, 3))


def matrix_to_quat(matrices: Array) -> Array:
    """Unit quaternions with w >= 0."""
    # Each row is the quaternion times four times one of its components; the largest is the best conditioned.
    rows = _product(matrices.reshape(-1, 9), QUAT_PRODUCTS.T)
    rows[:, ::5] += 1
    quats = rows.reshape(-1, 4).take(4 * np.arange(len(rows)) + rows[:, ::5].argmax(1), 0)
    quats /= np.copysign(norm(quats), quats[:, 0])[:, None]
    return np.asarray(quats.reshape(*matrices.shape[:-2], 4))


def rotvec_to_matrix(rotvecs: Array) -> Array:
    half = norm(rotvecs)[..., None] / 2
    return quat_to_matrix(np.concatenate([np.cos(half), rotvecs * np.sinc(half / np.pi) / 2], -1))


def matrix_to_rotvec(matrices: Array) -> Array:
    quats = matrix_to_quat(matrices)
    return np.asarray(unit(quats[..., 1:]) * 2 * np.arctan2(norm(quats[..., 1:]), quats[..., 0])[..., None])


def quat_turns(start: Array, end: Array) -> Array:
    """The shortest rotation vectors from these quaternions to those, in the frames of the first."""
    # As pairs of complex numbers, w + ix and y + iz.
    first, second = (np.ascontiguousarray(quats, float).view(complex) for quats in (start, end))
    a, b, c, d = first[..., 0].conj(), first[..., 1], second[..., 0], second[..., 1]
    near, far = a * c + b * d.conj(), a * d - b * c.conj()
    sines = np.maximum(np.sqrt(near.imag**2 + far.real**2 + far.imag**2), 1e-300)
    scale = np.copysign(2, near.real) * np.arctan2(sines, abs(near.real)) / sines
    return np.stack([near.imag * scale, far.real * scale, far.imag * scale], -1)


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


def euler_to_matrix(axes: Sequence[int], radians: Array) -> Array:
    """The product, left to right, of rotations about these axes by the angles [T, len(axes)]."""
    columns = list(np.eye(3)[:, :, None])
    for axis, cos, sin in zip(axes, np.cos(radians.T), np.sin(radians.T), strict=True):
        first, second = columns[(axis + 1) % 3], columns[(axis + 2) % 3]
        columns[(axis + 1) % 3], columns[(axis + 2) % 3] = cos * first + sin * second, cos * second - sin * first
    matrices = np.empty((len(radians), 3, 3))
    for index, column in enumerate(columns):
        matrices[:, :, index] = column.T
    return matrices


def matrix_to_euler(axes: Sequence[int], matrices: Array) -> Array:
    """Angles [T, ..., 3] about three different axes. They change smoothly along T, so tools can interpolate them."""
    # Relabel the axes as Z, X and Y; an odd relabelling reverses every angle.
    order = [axes[1], axes[2], axes[0]]
    m = matrices[..., order, :][..., order]
    x = np.arctan2(m[..., 2, 1], np.hypot(m[..., 2, 0], m[..., 2, 2]))
    y = np.arctan2(-m[..., 2, 0], m[..., 2, 2])
    # Z is found from what Y leaves, which stays exact where the two turn about one axis.
    cos, sin = np.cos(y), np.sin(y)
    z = np.arctan2(m[..., 1, 0] * cos + m[..., 1, 2] * sin, m[..., 0, 0] * cos + m[..., 0, 2] * sin)
    angles, twins = np.stack([z, x, y], -1), np.stack([z + np.pi, np.pi - x, y + np.pi], -1)
    stay, switch = (np.abs(wrap_angle(later[1:] - angles[:-1])).sum(-1) for later in (angles, twins))
    switched = np.insert(np.cumsum(switch < stay, 0) % 2, 0, 0, 0)
    return np.unwrap(np.where(switched[..., None], twins, angles), axis=0) * (1 if (axes[1] - axes[0]) % 3 == 1 else -1)


def heading(matrices: Array) -> Array:
    """The twist about Z in radians, which stays well defined when a body lies face down or on its back."""
    return np.asarray(np.arctan2(matrices[..., 1, 0] - matrices[..., 0, 1], matrices[..., 0, 0] + matrices[..., 1, 1]))


def frame_from(primary: Array, secondary: Array) -> Array:
    """Right-handed frames whose first column is along `primary` and whose second is nearest to `secondary`."""
    first = unit(primary)
    second = unit(secondary - dot(secondary, first)[..., None] * first)
    frames = np.empty((*second.shape, 3))
    frames[..., 0], frames[..., 1], frames[..., 2] = first, second, cross(first, second)
    return frames


def orthonormalise(matrices: Array) -> Array:
    return frame_from(matrices[..., 0], matrices[..., 1])


def interpolate_quats(quats: Array, times: Array) -> Array:
    """Unit quaternions [T, ..., 4] at fractional frames."""
    before = times.astype(int).clip(0, len(quats) - 2)
    start, end = quats[before], quats[before + 1]
    share = (times - before).clip(0, 1).reshape(-1, *[1] * (quats.ndim - 1))
    return unit(start * (1 - share) + end * np.copysign(share, dot(start, end)[..., None]))


def slerp(start: Array, end: Array, fraction: ArrayLike) -> Array:
    """Rotation matrices part of the way along the shortest arc."""
    arc = matrix_to_rotvec(inverse(start) @ end)
    return np.asarray(start @ rotvec_to_matrix(arc * np.asarray(fraction)[..., None]))
