"""`sit` and `lie`: a seat to walk to and use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.command import Command, Need, Snapshot, Status, distance_off
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import ReadContext
from maskmime.document import Node
from maskmime.geometry.rotations import Array, norm
from maskmime.world.seats import Seat

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

SEATED_WITHIN = 0.2
_RESTING = 0.12
"""How far above a seat the pelvis of someone on it is."""
_EDGE = 0.15


def seat_distance(seat: Seat, points: Array, above: float = _RESTING) -> Array:
    """How far points [..., 3] are from the nearest place on the seat: so high above it, and clear of its edges."""
    local = (points[..., 0] + 1j * points[..., 1] - seat.position) * np.exp(-1j * seat.facing)
    beyond = np.stack([np.abs(local.real) - seat.depth / 2 + _EDGE, np.abs(local.imag) - seat.width / 2 + _EDGE], -1)
    return np.asarray(np.hypot(norm(beyond.clip(min=0)), points[..., 2] - seat.ground - seat.height - above))


@dataclass(eq=False)
class SitCommand(Command):
    """Walk to a seat and sit on it."""

    start: int
    end: int
    seat: Seat
    lie: bool = False

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        if not context.seats:
            node.fail("there is nothing to sit or lie on; add a seat to 'objects'")
        command = cls(start, end, context.seats[node.choice("object", list(context.seats))])
        if command.lie and command.seat.kind != "sofa":
            node.fail(f"only a sofa can be lain on, and this is a {command.seat.kind}")
        return command

    @property
    def _verb(self) -> str:
        return "lie" if self.lie else "sit"

    def needs(self, body: Body) -> Sequence[Need]:
        return ("seat",)

    def plan(self, intent: "Intent") -> None:
        if self.is_active(intent.time):
            intent.sit = self

    def measure(self, motion: SimulatedMotion) -> Outcome:
        joints = ("pelvis", "head") if self.lie else ("pelvis",)
        distances = seat_distance(self.seat, motion.positions[self.end, motion.body.indices(*joints)])
        measures = [Measure(joint, off, "m", SEATED_WITHIN) for joint, off in zip(joints, distances, strict=True)]
        return Outcome(self.label(self._verb), measures)

    def status(self, now: Snapshot) -> Status:
        seat = self.seat
        off = distance_off(float(seat_distance(seat, now.positions[0])))
        perch = np.array([[seat.perch.real, seat.perch.imag, seat.ground + seat.height + 0.03]])
        return Status(f"{self._verb} on the {seat.kind}", off, perch, now.positions[:1])


@dataclass(eq=False)
class LieCommand(SitCommand):
    """Walk to a sofa and lie down on it."""

    lie: bool = True
