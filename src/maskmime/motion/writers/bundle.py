"""A motion with all that a writer may show of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array
from maskmime.motion.timing import frame_times, poses_at

if TYPE_CHECKING:
    from maskmime.motion.retargeting import Retargeted

JOINT_MARK, PATH_MARK, STEER_MARK = range(3)
"""The kinds of row in "goal_marks": kind, first frame, last frame, and a point or, for steering, a velocity."""


@dataclass(frozen=True)
class MotionBundle:
    """Poses, with the scene and the source that they belong to."""

    body: Body
    qpos: Array
    """At the control rate."""
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """What an `.npz` holds besides the poses. Videos draw "ref_qpos" as a ghost, and "goal_marks"."""
    origin: "Retargeted | None" = None
    first_frame: int = 0
    """Which of the origin's frames, at the control rate, is the first here."""
    loop: bool = False
    """The last frame is the first pose again, wherever the root has got to."""
    in_place: bool = False
    """The root's travel has been taken out."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """JSON for a glTF animation's "extras"."""

    def times(self, fps: float) -> Array:
        """When each frame at that rate falls, counted in frames here. A loop stretches to a whole number of them."""
        times = frame_times(len(self.qpos), CONTROL_HZ, fps)
        return np.linspace(0, len(self.qpos) - 1, len(times)) if self.loop else times

    def at_rate(self, fps: float) -> Array:
        return self.qpos if fps == CONTROL_HZ else poses_at(self.body, self.qpos, self.times(fps))
