"""A motion with all that a writer may show of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array
from maskmime.motion.timing import frame_times, poses_at

if TYPE_CHECKING:
    from maskmime.motion.retargeting import Retargeted

JOINT_MARK, PATH_MARK, STEER_MARK = range(3)
"""The kinds of row in "goal_marks": kind, first frame, last frame, and a point or, for steering, a velocity."""


@dataclass(frozen=True)
class MotionBundle:
    body: Body
    qpos: Array
    """At the control rate."""
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """What an `.npz` holds besides the poses. Videos draw "ref_qpos" as a ghost, and "goal_marks"."""
    origin: "Retargeted | None" = None

    def at_rate(self, fps: float) -> Array:
        return (
            self.qpos
            if fps == CONTROL_HZ
            else poses_at(self.body, self.qpos, frame_times(len(self.qpos), CONTROL_HZ, fps))
        )
