"""`reach` for another character's joint. Two who reach for each other's meet half way, as in a handshake."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.command import Command, Snapshot, Status
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.pose import REACH_FRAMES, PoseCommand
from maskmime.control.commands.reading import MAX_SECONDS, ReadContext, read_rotation
from maskmime.control.commands.surroundings import Reaching
from maskmime.control.commands.targets import JointOf, names_joint, read_joint_of, trace
from maskmime.document import Node
from maskmime.geometry.rotations import Array, norm, unit

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_HANDSHAKE = 1.1
"""Its height, in metres at the humanoid's size."""
_FINGERS = 0.045
"""How far a hand's middle is beyond its joint."""
_MOVED = 0.02


@dataclass(eq=False)
class ReachCommand(Command):
    """Put a joint against another character's at `arrival`, and keep it there."""

    start: int
    arrival: int
    end: int
    link: int
    other: JointOf
    quat: Array | None = None
    height: float | None = None
    """At which the two meet, if each reaches for the other."""
    _meeting: Array | None = field(default=None, init=False)
    _pose: PoseCommand | None = field(default=None, init=False)

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Command:
        """A reach for a point is a plain pose."""
        fields = node.fields(("joint", "position", "rotation", "within", "height"), ["joint"])
        if "position" not in fields or not names_joint(fields["position"]):
            return PoseCommand.read(node, start, end, context)
        frames = round(fields["within"].number(0.03, MAX_SECONDS) * CONTROL_HZ) if "within" in fields else REACH_FRAMES
        return cls(
            start,
            min(start + frames, end),
            end,
            context.body.index(fields["joint"].choice("joint", context.body.names)),
            read_joint_of(fields["position"], context),
            read_rotation(fields["rotation"]) if "rotation" in fields else None,
            fields["height"].number(0.2, 2.2) if "height" in fields else None,
        )

    @property
    def due(self) -> int:
        return self.arrival

    def plan(self, intent: "Intent") -> None:
        surroundings = intent.surroundings
        if not self.is_active(intent.time) or not (walkers := surroundings.walkers):
            return
        body, terrain = surroundings.body, intent.world.terrain
        own = Reaching(intent.time, (surroundings.who, self.link), self.height)
        walkers.reaching[self.other] = own
        back = walkers.reaching.get(own.joint)
        here, there = (walkers.positions[who] for who in (surroundings.who, self.other.character))
        if back and back.joint == self.other and back.time >= intent.time - 1:
            if self._meeting is None:
                heights = [height for height in (self.height, back.height) if height] or [_HANDSHAKE * body.scale]
                middle = (here + there) / 2
                self._meeting = np.array([middle.real, middle.imag, np.mean(heights)])
            point, gap = self._meeting.copy(), _FINGERS * 0.8
        else:
            self._meeting = None
            point = surroundings.joints(self.other.character)[self.other.link]
            point[2] -= terrain.under(point)
            gap = body.radii[self.other.link] + _FINGERS
        point += gap * unit(np.array([here.real - point[0], here.imag - point[1], 1e-9]))
        if not self._pose or norm(self._pose.positions[self.link] - point) > _MOVED:
            self._pose = PoseCommand.empty(body, self.start, self.arrival, self.end)
            self._pose.set_joint(self.link, point, self.quat)
        intent.poses.append(self._pose)

    def measure(self, motion: SimulatedMotion) -> Outcome:
        body = motion.body
        frames = np.arange(self.arrival, self.end + 1)
        if not len(frames := frames[motion.free[frames, self.link]]):
            return Outcome(self.label("reach"), note="gave way to adapt")
        gaps = norm(motion.positions[frames, self.link] - trace(self.other, motion, frames))
        gaps = (gaps - body.radii[[self.link, self.other.link]].sum()).clip(min=0)
        name = body.names[self.link]
        return Outcome(
            self.label("reach"), [Measure(name, gaps.mean(), "m")], [Measure(f"{name} at the end", gaps[-1], "m")]
        )

    def status(self, now: Snapshot) -> Status | None:
        return self._pose.status(now) if self._pose else None
