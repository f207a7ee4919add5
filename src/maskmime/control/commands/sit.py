"""`sit` and `lie`: a seat to walk to and use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.command import Command, Need, Snapshot, Status, distance_off
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.path import NO_WAY
from maskmime.control.commands.reading import ReadContext
from maskmime.document import Node
from maskmime.geometry.rotations import Array, norm
from maskmime.world import World
from maskmime.world.objects import RigidObject
from maskmime.world.obstacles import clearance
from maskmime.world.seat_finding import HEIGHTS, find_seats
from maskmime.world.seats import Seat

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

SEATED_WITHIN = 0.2
_RESTING = 0.12
"""How far above a seat the pelvis of someone on it is."""
_EDGE = 0.15
_ROOM = 0.35


@lru_cache(maxsize=32)
def _seats_of(thing: RigidObject, world: World) -> list[Seat]:
    return find_seats(thing, thing.start, world.terrain)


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
    blocked: bool = False
    """The planner found no way to it."""
    _chosen: bool = field(default=False, init=False)
    """Of the places on a box or a mesh, the nearest that has room in front is chosen as the goal begins."""

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        objects = {thing.name: thing for thing in context.world.objects}
        if not context.seats and not objects:
            node.fail("there is nothing to sit or lie on; add a seat to 'objects'")
        name = node.choice("object", [*context.seats, *objects])
        if not (seats := [context.seats[name]] if name in context.seats else _seats_of(objects[name], context.world)):
            low, high = HEIGHTS
            node.fail(f"{name!r} has no level part from {low} to {high} m high that is open at one side, to sit on")
        command = cls(start, end, seats[0])
        if command.lie and command.seat.kind != "sofa":
            kind = objects[name].shape.kind if name in objects else command.seat.kind
            node.fail(f"only a sofa can be lain on, and this is a {kind}")
        return command

    @property
    def _verb(self) -> str:
        return "lie" if self.lie else "sit"

    def needs(self, body: Body) -> Sequence[Need]:
        return ("seat",)

    def plan(self, intent: "Intent") -> None:
        if not self.is_active(intent.time):
            return
        if isinstance(thing := self.seat.owner, RigidObject) and not self._chosen:
            seats = find_seats(thing, intent.surroundings.pose(thing), intent.world.terrain) or [self.seat]
            spots = np.array([[seat.in_front(further) for further in (0, 0.3)] for seat in seats])
            others = [one for one in intent.surroundings.footprints() if one.owner is not thing]
            cramped = (_ROOM - clearance(others, spots, _ROOM)).sum(1)
            self.seat = seats[(20 * cramped + abs(spots[:, 0] - intent.state.root.position)).argmin()]
            self._chosen = True
        intent.sit = self

    def measure(self, motion: SimulatedMotion) -> Outcome:
        joints = ("pelvis", "head") if self.lie else ("pelvis",)
        distances = seat_distance(self.seat, motion.positions[self.end, motion.body.indices(*joints)])
        why = NO_WAY if self.blocked else ""
        measures = [Measure(joint, off, "m", SEATED_WITHIN, why) for joint, off in zip(joints, distances, strict=True)]
        return Outcome(self.label(self._verb), measures)

    def status(self, now: Snapshot) -> Status:
        seat = self.seat
        off = distance_off(float(seat_distance(seat, now.positions[0])))
        perch = np.array([[seat.perch.real, seat.perch.imag, seat.ground + seat.height + 0.03]])
        name = seat.owner.name if isinstance(seat.owner, RigidObject) else seat.kind
        return Status(f"{self._verb} on the {name}", off, perch, now.positions[:1])


@dataclass(eq=False)
class LieCommand(SitCommand):
    """Walk to a sofa and lie down on it."""

    lie: bool = True
