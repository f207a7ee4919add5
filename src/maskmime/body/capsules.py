"""The pairs of a body's own capsules that collide, and how far a pose presses them into each other."""

from typing import NamedTuple, Self

import mujoco
import numpy as np

from maskmime.geometry.rotations import Array, dot, norm, quat_to_matrix, rotate, unit


class Overlap(NamedTuple):
    """Of P pairs of capsules."""

    depth: Array
    """[..., P], in metres. It is negative where they are apart."""
    point: Array
    """[..., P, 3]: midway between their axes."""
    normal: Array
    """[..., P, 3]: from the second towards the first."""


class CapsulePairs(NamedTuple):
    """A model's explicit contact pairs. Each array begins [2, P], and vectors are in the links' frames."""

    links: Array
    starts: Array
    spans: Array
    radii: Array

    @classmethod
    def of(cls, model: mujoco.MjModel) -> Self:
        geoms = np.array([model.pair_geom1, model.pair_geom2], int)
        halves = quat_to_matrix(model.geom_quat[geoms])[..., 2] * model.geom_size[geoms, 1:2]
        return cls(model.geom_bodyid[geoms] - 1, model.geom_pos[geoms] - halves, 2 * halves, model.geom_size[geoms, 0])

    def overlap(self, positions: Array, rotations: Array) -> Overlap:
        """Given the links' world poses [T, B, ...]."""
        turned = rotations[:, self.links]
        a, b = (positions[:, self.links] + rotate(turned, self.starts)).swapaxes(0, 1)
        u, v = rotate(turned, self.spans).swapaxes(0, 1)
        uu, uv, vv, ur, vr = dot(u, u), dot(u, v), dot(v, v), dot(u, a - b), dot(v, a - b)
        # The nearest points of the two lines, and then each in turn kept within its segment.
        s = np.clip((uv * vr - vv * ur) / (uu * vv - uv * uv + 1e-12), 0, 1)
        t = np.clip((uv * s + vr) / vv, 0, 1)
        s = np.clip((uv * t - ur) / uu, 0, 1)
        first = a + s[..., None] * u
        second = b + t[..., None] * v
        return Overlap(self.radii.sum(0) - norm(first - second), (first + second) / 2, unit(first - second))
