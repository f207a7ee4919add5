"""Turns the head to a point by the PD targets of the neck and the head, which replace the controller's."""

import math

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.surroundings import Surroundings
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis, matrix_to_rotvec

_BLEND_FRAMES = 12
_MOST_YAW = math.radians(85)
_PITCHES = math.radians(-50), math.radians(60)
"""Up and down, from the chest."""
_EASING, _FASTEST = 0.35, math.radians(9)
"""In a frame, the head turns by this share of what is left, and at most by this angle."""
_BEHIND = math.radians(150)
"""Beyond this the head stays on the side that it is on."""


class Gaze:
    """One character's look, from when it begins to blend in until it has blended out."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.point: Array | None = None
        self._blended = 0
        self._angles = np.zeros(2)
        """The head's yaw and pitch on the chest."""

    @property
    def is_active(self) -> bool:
        return self.point is not None or self._blended > 0

    def apply(self, surroundings: Surroundings, ctrl: Array) -> None:
        """Change this frame's PD targets."""
        if not self.is_active:
            return
        body = self.body
        neck, head = body.indices("neck", "head")
        positions, rotations = surroundings.kinematics()
        chest = rotations[body.parents[neck]]
        if not self._blended:
            self._angles = self._towards(rotations[head, :, 0] @ chest)
        self._blended = min(_BLEND_FRAMES, self._blended + (-1 if self.point is None else 1))
        if self.point is not None:
            change = _EASING * (self._towards((self.point - positions[head]) @ chest) - self._angles)
            self._angles += change.clip(-_FASTEST, _FASTEST)
        half = matrix_to_rotvec(about_axis(2, self._angles[0]) @ about_axis(1, self._angles[1])) / 2
        drives = np.isin(body.drive_links, (neck, head))
        ctrl[drives] += smoothstep(self._blended / _BLEND_FRAMES) * (np.tile(half, 2) - ctrl[drives])

    def _towards(self, direction: Array) -> Array:
        x, y, z = direction.tolist()
        yaw = math.atan2(y, x)
        yaw = math.copysign(yaw, self._angles[0]) if abs(yaw) > _BEHIND else yaw
        return np.array([np.clip(yaw, -_MOST_YAW, _MOST_YAW), np.clip(math.atan2(-z, math.hypot(x, y)), *_PITCHES)])
