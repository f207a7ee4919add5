"""`steer`: a direction, a speed and a facing."""

import cmath
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.command import Command, Markers, Snapshot, Status
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import MAX_SPEED, WALKING_SPEED, ReadContext, read_angle
from maskmime.control.trajectory import ACCELERATION, TOP_SPEED, VelocityCommand
from maskmime.document import Node
from maskmime.geometry.rotations import wrap_angle
from maskmime.motion.writers.bundle import STEER_MARK
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_SETTLING = 2 * CONTROL_HZ
"""So much, or else the first half, is left unmeasured, for turning and getting up to speed."""


@dataclass(eq=False)
class SteerCommand(Command):
    """Go some way at some speed."""

    start: int
    end: int
    direction: float
    speed: float
    facing: float | None = None
    """None looks along the direction."""

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        fields = node.fields(("direction", "speed", "facing"))
        facing = read_angle(fields["facing"]) if "facing" in fields else None
        direction = read_angle(fields["direction"]) if "direction" in fields else facing or 0
        speed = fields["speed"].number(0, MAX_SPEED) if "speed" in fields else WALKING_SPEED
        return cls(start, end, direction, speed, facing)

    def plan(self, intent: "Intent") -> None:
        intent.steers.append(self)

    def velocity_command(self) -> VelocityCommand:
        facing = self.direction if self.facing is None else self.facing
        return cmath.rect(min(self.speed, TOP_SPEED), self.direction), facing, ACCELERATION

    def measure(self, motion: SimulatedMotion) -> Outcome:
        frames = np.arange(self.start + min(_SETTLING, (self.end - self.start) // 2), self.end + 1)
        frames = frames[motion.free[frames, 0]]
        if not len(steps := frames[:-1][np.diff(frames) == 1]):
            return Outcome(self.label("steer"), note="gave way to adapt")
        speeds = ((motion.places[steps + 1] - motion.places[steps]) * cmath.rect(CONTROL_HZ, -self.direction)).real
        speed = Measure("speed", abs(speeds.mean() - self.speed), "m/s")
        turn = np.abs(wrap_angle(motion.facings[frames] - self.velocity_command()[1])).mean()
        facing = Measure("facing", math.degrees(turn), "degrees")
        if not speed.met:
            return Outcome(self.label("steer"), [speed._replace(detail=motion.obstacle(steps)), facing])
        return Outcome(self.label("steer"), [speed, facing], motion.final_speed(steps, speeds, self.speed))

    def markers(self, terrain: Terrain) -> Markers:
        velocity = self.velocity_command()[0]
        return [(STEER_MARK, self.start, self.end - 1, velocity.real, velocity.imag, 0)]

    def status(self, now: Snapshot) -> Status:
        wanted = self.velocity_command()[0]
        goal = f"steer {abs(wanted):.1f} m/s at {math.degrees(self.direction):.0f}°"
        return Status(goal, f"{abs(now.velocity - wanted):.1f} m/s off", velocity=wanted)
