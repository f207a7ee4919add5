"""The terms in which commands ask things of the planner."""

from dataclasses import dataclass, field

from maskmime.control.commands.adapt import AdaptCommand
from maskmime.control.commands.path import PathCommand
from maskmime.control.commands.pose import PoseCommand
from maskmime.control.commands.sit import SitCommand
from maskmime.control.commands.steer import SteerCommand
from maskmime.control.commands.surroundings import Surroundings
from maskmime.control.commands.text import TextCommand
from maskmime.control.commands.track import TrackCommand
from maskmime.control.trajectory import CharacterState
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.objects import Pose


@dataclass
class Intent:
    """What a character's commands want of one frame. Within a list, the later wins.

    These are all that the controller can be asked. Any other goal is put in their terms: its `plan` looks at `state`
    and `surroundings`, and adds the paths or poses that it wants now.
    """

    time: int
    state: CharacterState
    surroundings: Surroundings
    steers: list[SteerCommand] = field(default_factory=list)
    """With `paths`, these include the ones about to begin, which a route looks ahead to. The rest are active."""
    paths: list[PathCommand] = field(default_factory=list)
    poses: list[PoseCommand] = field(default_factory=list)
    tracks: list[TrackCommand] = field(default_factory=list)
    texts: list[TextCommand] = field(default_factory=list)
    adapts: list[AdaptCommand] = field(default_factory=list)
    sit: SitCommand | None = None
    gaze: Array | None = None
    """The point to look at."""
    grasps: dict[str, int] = field(default_factory=dict)
    """For each hand that is to hold on, or to take hold as soon as it touches: which of the movable objects."""
    hands: dict[str, Pose] = field(default_factory=dict)
    """By its name, where in the world a hand is to be put by its arm alone."""

    @property
    def world(self) -> World:
        return self.surroundings.world

    def steer_at(self, time: int) -> SteerCommand | None:
        for steer in reversed(self.steers):
            if steer.is_active(time):
                return steer
        return None

    def path_at(self, time: int) -> PathCommand | None:
        for path in reversed(self.paths):
            if path.is_active(time):
                return path
        return None

    @property
    def travels(self) -> bool:
        """Whether a steer or a path is active."""
        return bool(self.steer_at(self.time) or self.path_at(self.time))
