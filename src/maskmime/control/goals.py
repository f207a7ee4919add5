"""The goals that a live character is given, a step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands import (
    FOREVER,
    AdaptCommand,
    CarryCommand,
    Command,
    LookCommand,
    PathCommand,
    PoseCommand,
    ReachCommand,
    SitCommand,
    SteerCommand,
)
from maskmime.control.commands.reading import MAX_DEGREES, MAX_SECONDS, MAX_SPEED, ReadContext, in_radians
from maskmime.control.commands.sentence import SentenceCommand
from maskmime.control.commands.sit import LieCommand
from maskmime.control.trajectory import TOP_SPEED, limited
from maskmime.document import Node, from_data
from maskmime.geometry.rotations import Array

Vector = Sequence[float] | Array
_Keyed = tuple[Hashable, Command]
_Last = Mapping[Hashable, Command]
_PLAIN = frozenset({int, float, str, type(None)})
_FASTEST_TARGET = 2 * TOP_SPEED
_SMOOTHING = 0.3
"""The share of a moving target's last velocity that is kept."""


def _is_within(value: object, limit: float) -> bool:
    return (isinstance(value, float) or type(value) is int) and -limit <= value <= limit


class Goal(ABC):
    """What a live character can be given for a step."""

    @abstractmethod
    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        """Its command, and the key under which the next step finds that in `last`. A step keeps one for each key."""

    @property
    def _lasts(self) -> bool:
        """Whether its command goes on unchanged for as long as an equal goal is given."""
        return False

    def _identity(self) -> Hashable:
        """What a lasting goal is known by in the next step, so that it need not be read again; otherwise None."""
        if not self._lasts:
            return None
        values = tuple(vars(self).values())
        for value in values:
            if not (_PLAIN.issuperset(map(type, value)) if type(value) is tuple else type(value) in _PLAIN):
                return None
        return type(self), values

    @staticmethod
    def _kept(kind: type[Command], node: Node, time: int, context: ReadContext, last: _Last) -> _Keyed:
        """The last step's command, if that was read from the same values."""
        key = kind, repr(node)
        return key, last.get(key) or kind.read(node, time, FOREVER, context)

    def _node(self) -> Node:
        values = vars(self)
        name = type(self).__name__
        # A goal is read in every frame, and plain numbers and words need no converting.
        if all(type(value) in _PLAIN for value in values.values()):
            return Node({key: Node(value, name, key) for key, value in values.items()}, name, "")
        return from_data(values, name)


@dataclass(frozen=True)
class Steer(Goal):
    """Walk or run. Angles are degrees counter-clockwise from +X."""

    direction: float = 0
    speed: float = 1.2
    """In m/s; zero turns on the spot."""
    facing: float | None = None
    """None looks along the direction."""

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        direction, speed, facing = self.direction, self.speed, self.facing
        # A crowd reads thousands a second, so a sound one is not made into a document.
        plain = _is_within(direction, MAX_DEGREES) and (facing is None or _is_within(facing, MAX_DEGREES))
        if plain and _is_within(speed, MAX_SPEED) and speed >= 0:
            turned = None if facing is None else in_radians(facing)
            return Steer, SteerCommand(time, FOREVER, in_radians(direction), float(speed), turned)
        return Steer, SteerCommand.read(self._node(), time, FOREVER, context)


@dataclass(frozen=True, eq=False)
class Target(Goal):
    """Put a joint somewhere, turn it some way, or both: in the world frame, but with its height above the ground."""

    joint: str
    position: Vector | str | None = None
    """In a `Group`, this may name another character's joint, as "guard.right_hand"."""
    _: KW_ONLY
    rotation: Vector | float | None = None
    """A quaternion (wxyz); roll, pitch and yaw in degrees; or a facing in degrees."""
    within: float = 0
    """Seconds to get there, walking if need be, counted from the first step given an equal target; it is then held.
    Zero is for a target that moves, such as a headset: it is followed at once, and its velocity is carried forward."""

    @property
    def _lasts(self) -> bool:
        return _is_within(self.within, MAX_SECONDS) and self.within >= 1 / CONTROL_HZ

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        if isinstance(self.position, str):
            given = from_data(vars(self) | {"within": self.within or None}, "Target")
            return self._kept(ReachCommand, given, time, context, last)
        node = self._node()
        fields = node.fields(("joint", "position", "rotation", "within"), ["joint", "within"])
        link = context.body.index(fields["joint"].choice("joint", context.body.names))
        frames = round(fields["within"].number(0, MAX_SECONDS) * CONTROL_HZ)
        pose = PoseCommand.empty(context.body, time, time + frames, FOREVER)
        pose.read_joint(node, fields, link)
        if not frames:
            pose.velocities = np.zeros_like(pose.positions)
        before = last.get(key := (Target, link))
        if not isinstance(before, PoseCommand) or before.arrival - before.start != frames:
            return key, pose
        if (pose.mask != before.mask).any():
            return key, pose
        if pose.velocities is None or before.velocities is None:
            same = (pose.positions == before.positions).all() and (pose.quats == before.quats).all()
            return key, before if same else pose
        x, y, z = (pose.positions[link] - before.positions[link]) * CONTROL_HZ
        if abs(z) < _FASTEST_TARGET:
            planar = limited(complex(x, y), _FASTEST_TARGET)
            velocity = np.array([planar.real, planar.imag, z])
            pose.velocities[link] = (1 - _SMOOTHING) * velocity + _SMOOTHING * before.velocities[link]
        return key, pose


@dataclass(frozen=True)
class Text(Goal):
    """Do what a sentence says. A gesture's clock runs for as long as an equal text is given."""

    prompt: str
    _lasts = True

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        node = self._node().fields(["prompt"], ["prompt"])["prompt"]
        key = Text, node.text()
        return key, last.get(key) or SentenceCommand.read(node, time, FOREVER, context)


@dataclass(frozen=True)
class Sit(Goal):
    """Walk to the object of this name and sit on it. The character stays until it is given another goal."""

    name: str
    _: KW_ONLY
    lie: bool = False
    """Lie down on it, if it is a sofa."""
    _lasts = True

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        kind = LieCommand if self.lie else SitCommand
        return self._kept(kind, from_data(self.name, "Sit"), time, context, last)


@dataclass(frozen=True, eq=False)
class GoTo(Goal):
    """Walk to a point, round whatever is in the way and giving way to others, and stop there."""

    position: Vector
    speed: float = 1.2

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        node = from_data({"points": [self.position], "speed": self.speed}, "GoTo")
        return GoTo, PathCommand.read(node, time, FOREVER, context)


@dataclass(frozen=True, eq=False)
class LookAt(Goal):
    """Turn the head to a point, an object, another character, or a joint of one such as "guard.right_hand"."""

    target: str | Vector

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        return LookAt, LookCommand.read(from_data(self.target, "LookAt"), time, FOREVER, context)


@dataclass(frozen=True, eq=False)
class Carry(Goal):
    """Fetch the object of this name, and set it down at a point or on another object. With neither, hold it.

    It goes on for as long as an equal goal is given. Without one, the hands let go.
    """

    name: str
    position: str | Vector | None = None
    _lasts = True

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        node = from_data({"object": self.name, "position": self.position}, "Carry")
        return self._kept(CarryCommand, node, time, context, last)


@dataclass(frozen=True)
class Adapt(Goal):
    """Move some parts as a sentence says or as a clip does, while the rest carries on. Give one of the two.

    The source plays on for as long as an equal goal is given, and the parts blend in and out over half a second.
    """

    parts: str | Sequence[str]
    """Of left_arm, right_arm, arms, left_leg, right_leg, legs and torso."""
    _: KW_ONLY
    text: str | None = None
    clip: str | Path | None = None
    """A motion file, which repeats. A character reads each file once."""
    _lasts = True

    def _command(self, time: int, context: ReadContext, last: _Last) -> _Keyed:
        return self._kept(AdaptCommand, self._node(), time, context, last)
