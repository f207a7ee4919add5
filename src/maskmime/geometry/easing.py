"""Blending with no jump in speed."""

import numpy as np

from maskmime.geometry.rotations import Array


def smoothstep(values: float | Array, zero: float | Array = 0, one: float | Array = 1) -> Array:
    """0 at `zero`, 1 at `one`, and level at and beyond both."""
    x = np.clip((values - zero) / (one - zero), 0, 1)
    return np.asarray(x * x * (3 - 2 * x))
