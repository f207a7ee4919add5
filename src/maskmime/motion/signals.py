"""Filters along the first axis, which is time."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from maskmime.geometry.rotations import Array


def smooth(values: Array, frames: float, *, level_ends: bool = False) -> Array:
    """A Gaussian blur. By default it keeps the slope at both ends, so that a clip starts at its true speed."""
    if level_ends:
        return np.asarray(gaussian_filter1d(values, frames, axis=0))
    margin = int(4 * frames) + 1
    padded = np.pad(values, [(margin, margin)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, frames, axis=0)[margin:-margin])


def resample(values: Array, rate: float, new_rate: float) -> Array:
    """Cubic interpolation that keeps the duration, to the nearest frame."""
    if rate > 1.5 * new_rate:
        values = smooth(values, 0.35 * rate / new_rate)
    times = np.arange(len(values)) / rate
    count = max(2, round(times[-1] * new_rate) + 1)
    return np.asarray(CubicSpline(times, values)(np.arange(count) / new_rate))


def ramp(values: Array, zero: float | Array, one: float | Array) -> Array:
    """A smooth step that is 0 at `zero` and 1 at `one`."""
    x = np.clip((values - zero) / (one - zero), 0, 1)
    return np.asarray(x * x * (3 - 2 * x))


def fit_curve(levels: Array, level_weights: Array, steps: Array, step_weights: Array) -> Array:
    """The x [T, D] that minimises  sum level_weights (x - levels)^2 + sum step_weights (diff(x) - steps)^2."""
    bands = np.zeros((2, len(levels)))
    bands[0, 1:] = -step_weights
    bands[1] = level_weights + np.pad(step_weights, (0, 1)) + np.pad(step_weights, (1, 0))
    pull = steps * step_weights[:, None]
    right = levels * level_weights[:, None] + np.pad(pull, ((1, 0), (0, 0))) - np.pad(pull, ((0, 1), (0, 0)))
    return np.asarray(solveh_banded(bands, right))


def bridge(values: Array, weights: Array, stiffness: float) -> Array:
    """A curve [T] that keeps to `values` where the weights are high, and runs straight across the gaps."""
    gaps = len(values) - 1
    return fit_curve(values[:, None], weights, np.zeros((gaps, 1)), np.full(gaps, stiffness))[:, 0]
