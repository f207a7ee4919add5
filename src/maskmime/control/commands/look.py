"""`look_at`: the head turns to an object, a character or a point, whatever the rest is doing."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.command import Command, Snapshot, Status
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import ReadContext
from maskmime.control.commands.targets import Referent, locate, read_referent, trace
from maskmime.document import Node
from maskmime.geometry.rotations import Array, dot, unit

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_TURNING = 3 * CONTROL_HZ // 2
"""So much, or else the first half, is left unmeasured."""


def _angles(heads: Array, rotations: Array, points: Array) -> Array:
    return np.asarray(np.degrees(np.arccos(dot(unit(points - heads), rotations[..., 0]).clip(-1, 1))))


@dataclass(eq=False)
class LookCommand(Command):
    """Point the face at something."""

    start: int
    end: int
    referent: Referent
    _point: Array | None = field(default=None, init=False)

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        if len(context.body.hinge_links):
            node.fail("only the humanoid has a neck to turn; leave that out")
        return cls(start, end, read_referent(node, context))

    def plan(self, intent: "Intent") -> None:
        if self.is_active(intent.time):
            intent.gaze = self._point = locate(self.referent, intent.surroundings)

    def measure(self, motion: SimulatedMotion) -> Outcome:
        head = motion.body.index("head")
        frames = np.arange(self.start + min(_TURNING, (self.end - self.start) // 2), self.end + 1)
        if not len(frames := frames[motion.free[frames, head]]):
            return Outcome(self.label("look_at"), note="gave way to adapt")
        points = trace(self.referent, motion, frames)
        angles = _angles(motion.positions[frames, head], motion.rotations[frames, head], points)
        bearings = np.angle((points[:, :2] @ [1, 1j] - motion.places[frames]) * np.exp(-1j * motion.facings[frames]))
        why = "it was behind the character" * bool((np.abs(bearings) > np.radians(100)).mean() > 0.2)
        return Outcome(self.label("look_at"), [Measure("head", angles.mean(), "degrees", None, why)])

    def status(self, now: Snapshot) -> Status | None:
        if self._point is None:
            return None
        head = now.body.index("head")
        angle = _angles(now.positions[head], now.rotations[head], self._point)
        return Status("look", f"{angle:.0f}° off", self._point[None], now.positions[[head]])
