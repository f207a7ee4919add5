"""The terms in which commands ask things of the planner."""

from dataclasses import dataclass, field

from maskmime.control.commands.adapt import AdaptCommand
from maskmime.control.commands.path import PathCommand
from maskmime.control.commands.pose import PoseCommand
from maskmime.control.commands.sit import SitCommand
from maskmime.control.commands.steer import SteerCommand
from maskmime.control.commands.text import TextCommand
from maskmime.control.commands.track import TrackCommand
from maskmime.control.trajectory import CharacterState
from maskmime.world import World


@dataclass
class Intent:
    """What a character's commands want of one frame. Within a list, the later wins.

    These are all that the controller can be asked. Any other goal is put in their terms: its `plan` looks at `state`
    and `world`, and adds the paths or poses that it wants now.
    """

    time: int
    state: CharacterState
    world: World
    steers: list[SteerCommand] = field(default_factory=list)
    """With `paths`, these include the ones about to begin, which a route looks ahead to. The rest are active."""
    paths: list[PathCommand] = field(default_factory=list)
    poses: list[PoseCommand] = field(default_factory=list)
    tracks: list[TrackCommand] = field(default_factory=list)
    texts: list[TextCommand] = field(default_factory=list)
    adapts: list[AdaptCommand] = field(default_factory=list)
    sit: SitCommand | None = None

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
