"""What every goal can do: read itself, take its part in planning, measure itself and draw itself."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.measuring import Outcome, SimulatedMotion
from maskmime.document import Node
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent
    from maskmime.control.commands.reading import ReadContext

FOREVER = 1 << 40
MOST_MARKED = 6
"""A goal of more joints than this is not drawn as points."""
_BRIEF = CONTROL_HZ
"""A goal that is withdrawn sooner than this had no time to be met."""
_NOWHERE = np.zeros((0, 3))

Need = Literal["seat", "text", "adapter", "parts"]
Markers = Array | Sequence[tuple[float, ...]]
"""Rows of a take's "goal_marks"."""


class Snapshot(NamedTuple):
    """A live character in one frame."""

    body: Body
    world: World
    time: int
    positions: Array
    rotations: Array
    velocity: complex
    """The root's, over the last second."""


class Status(NamedTuple):
    """What the studio draws of an active goal: where it is, and how far off."""

    goal: str
    off: str
    """How far, in words."""
    wanted: Array = _NOWHERE
    """[K, 3]: where some joints are to be."""
    actual: Array = _NOWHERE
    dots: Array = _NOWHERE
    """The rest of a path."""
    velocity: complex | None = None
    ghost: tuple[Array, Array] | None = None
    """A clip's joints and their quaternions."""


def distance_off(metres: float) -> str:
    return f"{100 * metres:.0f} cm off" if metres < 1 else f"{metres:.1f} m off"


class Command(ABC):
    """A goal as the planner has it: timed in frames, with angles in radians and planar vectors as complex numbers."""

    start: int
    end: int
    instant: ClassVar[bool] = False
    """A scene times it by "at", not by "from" and "to"."""
    ends_itself: ClassVar[bool] = False
    """It needs no "to", even in a scene that has no "seconds"."""
    knows_end_when_live: ClassVar[bool] = False
    """Otherwise a live goal is read as lasting `FOREVER`, so that planning cannot foresee its end."""

    @classmethod
    @abstractmethod
    def read(cls, node: Node, start: int, end: int, context: "ReadContext") -> "Command":
        """From the value of its key in a scene."""

    @abstractmethod
    def plan(self, intent: "Intent") -> None:
        """Add what it wants of this frame. This is called from a few seconds before it is `due` until after its end."""

    @abstractmethod
    def measure(self, motion: SimulatedMotion) -> Outcome:
        """How it went, once the take is over."""

    def markers(self, terrain: Terrain) -> Markers:
        """The points and arrows that a video draws for it."""
        return ()

    def status(self, now: Snapshot) -> Status | None:
        return None

    @property
    def due(self) -> int:
        """The first frame in which it is to be met."""
        return self.start

    @property
    def leaves_route(self) -> bool:
        """Whether it asks only for a token or for adapted parts above the legs, and so has no say in where to go."""
        return False

    def is_active(self, time: int) -> bool:
        return self.start <= time < self.end

    def needs(self, body: Body) -> Sequence[Need]:
        """What the weights must have for it."""
        return ()

    def prompts(self) -> Sequence[tuple[str, str]]:
        """Each of its prompts, and what that was read as."""
        return ()

    def claim(self, parts: Array) -> None:
        """Set, in [T, P], the parts that it takes from the other goals, which are then not measured there."""
        return

    def withdrawn_at(self, end: int) -> Self | None:
        """As it was played, if that left anything to hold it to."""
        if end - self.start < _BRIEF or end < self.due:
            return None
        played = copy.copy(self)
        played.end = end
        return played

    def label(self, kind: str) -> str:
        return f"{kind} {self.start / CONTROL_HZ:.4g}-{self.end / CONTROL_HZ:.4g} s"
