"""Changes of frame rate that keep a motion's duration."""

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, interpolate_quats


def frame_times(frames: int, rate: float, new_rate: float) -> Array:
    """When each new frame falls, counted in old ones."""
    return np.arange(max(2, round((frames - 1) / rate * new_rate) + 1)) * (rate / new_rate)


def interpolate(values: Array, times: Array) -> Array:
    """Values [T, ...] at fractional frames, along straight lines."""
    before = times.astype(int).clip(0, len(values) - 2)
    share = (times - before).clip(0, 1).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray(values[before] * (1 - share) + values[before + 1] * share)


def poses_at(body: Body, qpos: Array, times: Array) -> Array:
    poses = interpolate(qpos, times)
    poses[:, body.quat_address] = interpolate_quats(qpos[:, body.quat_address], times)
    return poses
