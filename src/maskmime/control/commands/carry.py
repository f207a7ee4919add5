"""`carry`: walk to an object, take it, bring it somewhere and set it down. The arms bear it through their grasps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.command import Command, Markers, Need, Snapshot, Status
from maskmime.control.commands.grip import WIDEST, narrowest
from maskmime.control.commands.handling import Handling
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import MAX_METRES, ReadContext
from maskmime.control.commands.targets import trace
from maskmime.document import Node
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.writers.bundle import PATH_MARK
from maskmime.world.objects import RigidObject
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

HEAVIEST = 15
"""In kilograms."""
TALLEST = 1.0
PLACED_WITHIN = 0.2


@dataclass(eq=False)
class CarryCommand(Command):
    """Bring a movable object to a point, or onto another object. With neither, take it and hold it."""

    start: int
    end: int
    thing: RigidObject
    destination: complex | RigidObject | None
    _handling: Handling | None = field(default=None, init=False)
    _steps: Iterator[None] | None = field(default=None, init=False)

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        fields = node.fields(("object", "position"), ["object"]) if isinstance(node.value, dict) else {"object": node}
        if len(context.body.hinge_links):
            node.fail("only the humanoid carries things; leave that out")
        objects = {thing.name: thing for thing in context.world.objects}
        if not objects:
            node.fail("there is nothing to carry; add a box, a ball or a mesh with a 'mass' to 'objects'")
        thing = objects[fields["object"].choice("object", list(objects))]
        if thing.mass is None:
            fields["object"].fail(f"{thing.name!r} is fixed; give it a 'mass'")
        if "position" not in fields:
            return cls(start, end, thing, None)
        if isinstance(fields["position"].value, list):
            return cls(start, end, thing, complex(*fields["position"].numbers(MAX_METRES, 2)))
        name = fields["position"].choice("object", [name for name in (*objects, *context.seats) if name != thing.name])
        return cls(start, end, thing, objects.get(name) or context.seats[name].position)

    @property
    def refusal(self) -> str:
        """Why it is not attempted, if it is not."""
        thing = self.thing
        if (thing.mass or 0) > HEAVIEST:
            return f"too heavy: {thing.mass:g} kg, and the most is {HEAVIEST}"
        if narrowest(thing.parts(), thing.start.position) > WIDEST or thing.shape.size.max() > 2 * WIDEST:
            return f"too large: the most is {WIDEST} m between the hands, and {2 * WIDEST} m long"
        return f"too large: the most is {TALLEST:g} m high" * bool(thing.shape.size[2] > TALLEST)

    def needs(self, body: Body) -> Sequence[Need]:
        return ("parts",)

    def plan(self, intent: "Intent") -> None:
        if not self.is_active(intent.time):
            return
        if not self._handling:
            self._handling = Handling(self.thing, self.destination, self.end)
            self._handling.doing = self.refusal
        self._handling.intent = intent
        self._steps = self._steps or (iter(()) if self._handling.doing else self._handling.run())
        next(self._steps, None)

    def measure(self, motion: SimulatedMotion) -> Outcome:
        handling = self._handling
        frames = np.array([self.end])
        (place,) = trace(self.thing, motion, frames)
        why = handling.doing if handling else ""
        if self.destination is None:
            hands = motion.positions[self.end, motion.body.indices(*motion.body.joint_sets["hands"])]
            is_held = handling is not None and handling.is_lifted
            error = 0 if is_held else norm(hands - place).min()
            return Outcome(self.label("carry"), [Measure(self.thing.name, error, "m", 0, why)])
        if handling and handling.landing is not None:
            target = complex(*handling.landing[:2])
        else:
            there = self.destination
            target = there if isinstance(there, complex) else complex(*trace(there, motion, frames)[0, :2])
        measure = Measure(self.thing.name, abs(complex(*place[:2]) - target), "m", PLACED_WITHIN, why)
        unfinished = 0 if handling and handling.is_set_down else (self.end - self.start) / CONTROL_HZ
        return Outcome(self.label("carry"), [measure], [Measure("set down", unfinished, "s", 0, why)] * measure.met)

    def markers(self, terrain: Terrain) -> Markers:
        at: Array | None = self._handling.landing if self._handling else None
        return () if at is None else [(PATH_MARK, self.start, self.end, *at)]

    def status(self, now: Snapshot) -> Status:
        return Status(f"carry the {self.thing.name}", (self._handling and self._handling.doing) or "done")
