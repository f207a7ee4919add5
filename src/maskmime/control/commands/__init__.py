"""One class for each kind of goal. To add a kind, subclass `Command` in a new file, and list it in `COMMANDS`."""

from maskmime.control.commands.adapt import AdaptCommand
from maskmime.control.commands.carry import CarryCommand
from maskmime.control.commands.command import FOREVER, Command
from maskmime.control.commands.look import LookCommand
from maskmime.control.commands.path import GoToCommand, PathCommand
from maskmime.control.commands.pose import KeyframeCommand, PoseCommand
from maskmime.control.commands.sentence import SentenceCommand
from maskmime.control.commands.sit import LieCommand, SitCommand
from maskmime.control.commands.steer import SteerCommand
from maskmime.control.commands.text import TextCommand
from maskmime.control.commands.touch import ReachCommand
from maskmime.control.commands.track import TrackCommand

COMMANDS: dict[str, type[Command]] = {
    "steer": SteerCommand,
    "path": PathCommand,
    "reach": ReachCommand,
    "follow": TrackCommand,
    "sit": SitCommand,
    "lie": LieCommand,
    "carry": CarryCommand,
    "look_at": LookCommand,
    "text": SentenceCommand,
    "adapt": AdaptCommand,
    "keyframe": KeyframeCommand,
}
"""By their keys in a scene."""
SPANS = tuple(key for key, kind in COMMANDS.items() if not kind.instant)
"""The keys of the goals that last for a while."""

__all__ = [
    "COMMANDS",
    "FOREVER",
    "SPANS",
    "AdaptCommand",
    "CarryCommand",
    "Command",
    "GoToCommand",
    "LookCommand",
    "PathCommand",
    "PoseCommand",
    "ReachCommand",
    "SitCommand",
    "SteerCommand",
    "TextCommand",
    "TrackCommand",
]
