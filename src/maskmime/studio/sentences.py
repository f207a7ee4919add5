"""A typed sentence, as live goals."""

from typing import NamedTuple

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import COMMANDS
from maskmime.control.commands.sentence import plan_sentence
from maskmime.control.generator import ARM_BEHAVIOURS, done_by_arms
from maskmime.control.scene.loader import GoalReader
from maskmime.control.sentences import known_acts
from maskmime.control.text.classifier import HEADS
from maskmime.control.trajectory import RootState
from maskmime.motion.captions.vocabulary import GESTURES
from maskmime.studio.document import Goal
from maskmime.studio.simulation import read_goal
from maskmime.studio.wording import title

_STOPPING_SECONDS = 0.8
_SLOWEST = 0.5


class Understood(NamedTuple):
    """What a sentence was understood as."""

    goals: list[Goal]
    """Timed from frame 0."""
    steps: list[str]
    """Each in words."""


def suggestions(body: Body, weights: str | None) -> dict[str, list[str]]:
    """For the whole body and for its parts. These need no download."""
    by_arms = [gesture.name for gesture in GESTURES if done_by_arms(gesture)]
    whole = known_acts(weights) if body.capabilities.text else [*by_arms, *HEADS[0]]
    return {"suggestions": whole, "actions": list(ARM_BEHAVIOURS)}


def understand(text: str, reader: GoalReader, who: str, here: complex, facing: float) -> Understood:
    """For a character that stands there. This may download the encoder, and may be called from any thread."""
    plan = plan_sentence(text, reader.context, RootState(here, 0j, facing))
    understood = Understood([], [])
    for item in plan.goals:
        kind = next(key for key in COMMANDS if key in item)
        value = item[kind]
        if kind == "path":
            # A live path is not told when it ends, so it needs its speed.
            target = complex(*value["points"][-1])
            speed = abs(target - here) / max(0.5, item["to"] - item["from"] - _STOPPING_SECONDS)
            value, here = value | {"speed": round(max(_SLOWEST, speed), 2)}, target
        goes_on = plan.open_ended and item["to"] == plan.goals[-1]["to"] and not item["from"]
        goal = Goal(
            who, kind, value, round(item["from"] * CONTROL_HZ), None if goes_on else round(item["to"] * CONTROL_HZ)
        )
        prompts = [read_as for command in read_goal(reader, goal).commands for _, read_as in command.prompts()]
        length = "" if goes_on else f" ({item['to'] - item['from']:.1f} s)"
        understood.goals.append(goal)
        understood.steps.append((", ".join(prompts) or title(goal)) + length)
    return understood
