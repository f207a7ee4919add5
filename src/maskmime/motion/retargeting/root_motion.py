"""Gives a clip that was animated in place, or captured on a treadmill, the path that its feet imply."""

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d

from maskmime.body import CONTROL_HZ
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, dot, norm, unit
from maskmime.motion.retargeting.support import Supports
from maskmime.motion.signals import bridge

_Z = np.eye(3)[2]
_LEAST_TRAVEL = 0.3
"""Metres; under this, someone is only shifting their feet."""
_PINNED = 0.02
"""Metres; no performer on their feet keeps their hips this still while stepping."""
_LEAST_SPEED = 0.3
"""Metres a second. A root that is not pinned is believed unless its feet imply at least this."""
_IN_PLACE_SHARE = 0.3
"""Of the implied travel, the most that the root of an in-place clip covers."""


def _implied_path(supports: Supports) -> Array:
    """The root's path across the floor [T, 2], from where it starts, that holds still whatever bears the body."""
    heights = supports.heights(_Z)
    lowest = heights.min(1)
    grounded = smoothstep(lowest - minimum_filter1d(lowest, 21), 0.06, 0.02)
    heights, grounded = (heights[1:] + heights[:-1]) / 2, (grounded[1:] + grounded[:-1]) / 2
    above = heights - heights.min(1, keepdims=True)
    # The root's velocity if each point were the one at rest.
    options = -np.diff(supports.points[..., :2] - supports.root[:, None, :2], axis=0) * CONTROL_HZ
    # A swinging foot can skim the floor, but only for a moment.
    velocity = median_filter(options[np.arange(len(options)), above.argmin(1)], (11, 1), mode="reflect")
    if len(velocity) > 1:
        tolerance = 0.3 + 0.5 * norm(velocity)[:, None]
        weights = smoothstep(above, 0.05, 0) * smoothstep(norm(options - velocity[:, None]) / tolerance, 2, 0.5)
        # A point that is landing or leaving moves forwards, and so understates the speed.
        ahead = dot(options - velocity[:, None], unit(velocity)[:, None]) / tolerance
        weights *= np.exp(6 * ahead.clip(-1, 0.1))
        velocity += (weights[..., None] * (options - velocity[:, None])).sum(1) / (weights.sum(1)[:, None] + 1e-6)
        # In flight, the body carries on as it was going.
        velocity = np.stack([bridge(axis, grounded * weights.max(1) + 1e-3, 5) for axis in velocity.T], 1)
    return np.asarray(supports.root[0, :2] + np.pad(np.cumsum(velocity, 0), ((1, 0), (0, 0))) / CONTROL_HZ)


def _reach(path: Array) -> float:
    return float(norm(path - path[0]).max())


def rebuild_path(supports: Supports, *, forced: bool) -> tuple[Array | None, tuple[str, ...]]:
    """The root's new path across the floor [T, 2], if the feet travel and the root does not; and a note."""
    path = _implied_path(supports)
    moved, implied = _reach(supports.root[:, :2]), _reach(path)
    least = _LEAST_TRAVEL if moved < _PINNED else max(_LEAST_TRAVEL, _LEAST_SPEED * len(path) / CONTROL_HZ)
    if forced or (implied > least and moved < _IN_PLACE_SHARE * implied):
        return path, (f"rebuilt the path from the feet, {implied:.1f} m (--root-motion keep leaves it in place)",)
    return None, ()
