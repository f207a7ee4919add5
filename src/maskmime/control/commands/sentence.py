"""`text` with several steps: a sentence's plan, played as the goals that it is made of."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.carry import CarryCommand
from maskmime.control.commands.command import FOREVER, Command, Markers, Need, Snapshot, Status
from maskmime.control.commands.look import LookCommand
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.path import PathCommand
from maskmime.control.commands.reading import ReadContext
from maskmime.control.commands.sit import LieCommand, SitCommand
from maskmime.control.commands.steer import SteerCommand
from maskmime.control.commands.text import TextCommand
from maskmime.control.spec import KEYFRAME_HORIZON
from maskmime.control.text.meaning import load_lexicon
from maskmime.control.text.places import Place
from maskmime.control.text.plan import Plan, make_plan
from maskmime.control.trajectory import RootState
from maskmime.document import Node, from_data
from maskmime.errors import InputError, PromptWarning
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_KINDS: dict[str, type[Command]] = {
    "text": TextCommand,
    "steer": SteerCommand,
    "path": PathCommand,
    "sit": SitCommand,
    "lie": LieCommand,
    "carry": CarryCommand,
    "look_at": LookCommand,
}
_ORIGIN = RootState(0j, 0j, 0)


def plan_sentence(sentence: str, context: ReadContext, root: RootState = _ORIGIN, seconds: float | None = None) -> Plan:
    """For a character at `root`, among the context's objects."""
    places = [
        Place(name, seat.kind, "seat", seat.position, complex(seat.depth, seat.width), seat.facing)
        for name, seat in context.seats.items()
    ]
    for thing in context.world.objects:
        size = complex(*thing.shape.size[:2])
        places.append(
            Place(
                thing.name, thing.shape.kind, "movable" if thing.mass else "fixed", thing.position, size, thing.facing
            )
        )
    places += [
        Place(name, name, "character") for who, name in enumerate(context.world.characters) if who != context.who
    ]
    return make_plan(
        sentence, load_lexicon(context.weights), places, root, seconds, context.body.capabilities.top_speed
    )


class SentenceCommand(Command):
    """The goals of a sentence's plan. If it names objects, it is planned again from where the character begins it."""

    def __init__(self, node: Node, start: int, end: int, context: ReadContext) -> None:
        self.start, self.end = start, end
        self._node = node
        self._context = context
        self.steps: list[Command] = []
        self._names_places = False
        self._arrange(_ORIGIN)

    def _arrange(self, root: RootState) -> None:
        node, start, end = self._node, self.start, self.end
        try:
            plan = plan_sentence(
                node.text(), self._context, root, None if end == FOREVER else (end - start) / CONTROL_HZ
            )
        except InputError as error:
            node.fail(str(error))
        self.steps = []
        self._names_places = any("text" not in goal for goal in plan.goals)
        for goal in plan.goals:
            first, last = (start + round(goal[key] * CONTROL_HZ) for key in ("from", "to"))
            key = next(key for key in _KINDS if key in goal)
            # What needs more time than was planned, such as getting up first, has all that no later step does.
            last = end if key == "text" and goal["to"] == plan.goals[-1]["to"] else min(last, end)
            step = replace(from_data(goal[key], node.origin), path=node.path)
            self.steps.append(_KINDS[key].read(step, first, last, self._context))

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Command:
        """A sentence of one step gives that step."""
        sentence = cls(node, start, end, context)
        if len(sentence.steps) == 1 and isinstance(step := sentence.steps[0], TextCommand):
            step.prompt = node.text()
            return step
        return sentence

    def needs(self, body: Body) -> Sequence[Need]:
        return [need for step in self.steps for need in step.needs(body)]

    def prompts(self) -> Sequence[tuple[str, str]]:
        return [prompt for step in self.steps for prompt in step.prompts()]

    def plan(self, intent: "Intent") -> None:
        if self._names_places and intent.time < self.start:
            return
        if self._names_places:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", PromptWarning)
                self._arrange(intent.state.root)
            self._names_places = False
        for step in self.steps:
            if step.due - KEYFRAME_HORIZON <= intent.time < step.end:
                step.plan(intent)

    def withdrawn_at(self, end: int) -> Self | None:
        if played := super().withdrawn_at(end):
            played = copy.copy(played)
            played.steps = list(
                filter(None, (step if step.end <= end else step.withdrawn_at(end) for step in self.steps))
            )
        return played

    def measure(self, motion: SimulatedMotion) -> Outcome:
        outcomes = [step.measure(motion) for step in self.steps]

        def named(outcome: Outcome, rows: Sequence[Measure]) -> list[Measure]:
            return [row._replace(name=f"{row.name} ({outcome.label.removeprefix('text ')})") for row in rows]

        low = [outcome.as_low_as_asked for outcome in outcomes if outcome.as_low_as_asked is not None]
        return Outcome(
            self.label("text"),
            [row for outcome in outcomes for row in named(outcome, outcome.measures)],
            [row for outcome in outcomes for row in named(outcome, outcome.checks)],
            "; ".join(outcome.note for outcome in outcomes if outcome.note),
            as_low_as_asked=np.concatenate(low) if low else None,
        )

    def markers(self, terrain: Terrain) -> Markers:
        return [tuple(row) for step in self.steps for row in step.markers(terrain)]

    def status(self, now: Snapshot) -> Status | None:
        return next((step.status(now) for step in reversed(self.steps) if step.is_active(now.time)), None)
