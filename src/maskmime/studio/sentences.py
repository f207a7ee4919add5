"""A typed sentence, as goals."""

from typing import NamedTuple

from maskmime.body import Body
from maskmime.control.generator import ARM_BEHAVIOURS, done_by_arms
from maskmime.control.text.classifier import HEADS
from maskmime.motion.captions.vocabulary import GESTURES
from maskmime.studio.document import Goal
from maskmime.studio.simulation import Simulation, read_goal


class Plan(NamedTuple):
    """What a sentence was understood as."""

    goals: list[Goal]
    """Timed from frame 0."""
    steps: list[str]
    """In words."""


def suggestions(body: Body) -> dict[str, list[str]]:
    """For the whole body and for its parts. These need no download."""
    paces, manners, gestures = HEADS
    if not body.capabilities.text:
        manners, gestures = (), tuple(gesture.name for gesture in GESTURES if done_by_arms(gesture))
    return {"suggestions": [*gestures, *manners, *paces], "actions": list(ARM_BEHAVIOURS)}


def plan_sentence(simulation: Simulation, who: str, frame: int, text: str) -> Plan:
    """For a character as it stands in a frame. This may download the encoder, and may be called from any thread."""
    goal = Goal(who, "text", text, 0, None)
    commands = read_goal(simulation.reader(who), goal).commands
    return Plan([goal], [read_as for command in commands for _, read_as in command.prompts()])
