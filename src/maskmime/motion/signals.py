"""Filters along the first axis, which is time."""

import numpy as np
from scipy.linalg.lapack import dptsv
from scipy.ndimage import gaussian_filter1d, spline_filter1d

from maskmime.geometry.rotations import Array
from maskmime.motion.timing import frame_times

_SPLINE_MARGIN = 6


def _extended(values: Array, margin: int) -> Array:
    """Continued past both ends with the same slope."""
    if margin >= len(values):
        return np.pad(values, [(margin, margin)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    return np.concatenate(
        [2 * values[:1] - values[margin:0:-1], values, 2 * values[-1:] - values[::-1][1 : margin + 1]]
    )


def smooth(values: Array, frames: float, *, level_ends: bool = False) -> Array:
    """A Gaussian blur. By default it keeps the slope at both ends, so that a clip starts at its true speed."""
    if level_ends:
        return np.asarray(gaussian_filter1d(values, frames, 0))
    margin = int(4 * frames) + 1
    return np.asarray(gaussian_filter1d(_extended(values, margin), frames, 0)[margin:-margin])


def resample(values: Array, rate: float, new_rate: float, blur: float = 0) -> Array:
    """Cubic interpolation that keeps the duration, to the nearest frame. `blur` is a Gaussian's width in new frames."""
    if blur and rate > new_rate:
        values = smooth(values, blur * rate / new_rate)
    if rate != new_rate:
        times = frame_times(len(values), rate, new_rate).clip(max=len(values) + 2) + _SPLINE_MARGIN
        knots = spline_filter1d(_extended(values, _SPLINE_MARGIN), 3, 0)
        # `map_coordinates` takes one channel at a time, which is slower, and `BSpline` is slow to import.
        before = times.astype(int)
        t = (times - before).reshape(-1, *[1] * (values.ndim - 1))
        weights = (1 - t) ** 3, 4 + t * t * (3 * t - 6), 4 - (1 - t) ** 2 * (3 * t + 3), t**3
        values = np.asarray(sum(knots[before + step - 1] * (weight / 6) for step, weight in enumerate(weights)))
    return smooth(values, blur) if blur and rate <= new_rate else values


def fit_curve(levels: Array, level_weights: Array, steps: Array, step_weights: Array) -> Array:
    """The x [T, D] that minimises  sum level_weights (x - levels)^2 + sum step_weights (diff(x) - steps)^2."""
    diagonal = level_weights.astype(float)
    right = levels * level_weights[:, None]
    pull = steps * step_weights[:, None]
    diagonal[:-1] += step_weights
    diagonal[1:] += step_weights
    right[:-1] -= pull
    right[1:] += pull
    return np.asarray(dptsv(diagonal, -step_weights.astype(float), right)[2])


def bridge(values: Array, weights: Array, stiffness: float) -> Array:
    """A curve [T] that keeps to `values` where the weights are high, and runs straight across the gaps."""
    gaps = len(values) - 1
    return fit_curve(values[:, None], weights, np.zeros((gaps, 1)), np.full(gaps, stiffness))[:, 0]
