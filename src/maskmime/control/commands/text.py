"""`text`: one clause, which sets a pace, gives the controller a token, or has it follow an act of the motion model."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import is_down
from maskmime.control.commands.acting import Acting
from maskmime.control.commands.adapt import AdaptCommand
from maskmime.control.commands.command import FOREVER, Command, Need, Snapshot, Status
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import ReadContext
from maskmime.control.commands.sit import SitCommand
from maskmime.control.commands.text_measures import count_measure, travel_measures
from maskmime.control.generator import ARM_BEHAVIOURS, done_by_arms
from maskmime.control.parts import gesture_parts
from maskmime.control.text.classifier import PromptLabels, check_prompt
from maskmime.control.text.meaning import load_lexicon
from maskmime.control.text.reading import HELD_FRAMES, Reading, read_clause
from maskmime.control.text.travel import Travel
from maskmime.control.trajectory import RootState, VelocityCommand
from maskmime.document import Node
from maskmime.errors import InputError, PromptWarning
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import LOOP_FRAMES
from maskmime.world.seats import Seat

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_STOPPING = 0.7
"""Seconds before the end of a distance at which a gait leaves the legs to the controller."""


@dataclass(eq=False)
class TextCommand(Command):
    """Do what one clause was read as. Without a `reading`, that is all in its labels."""

    start: int
    end: int
    prompt: str
    labels: PromptLabels
    reading: Reading | None = None
    context: ReadContext | None = None

    def __post_init__(self) -> None:
        self.asks = self.reading or Reading.of(self.labels)
        self.travel = self.asks.travel
        self.acting: Acting | None = None
        self._arms: AdaptCommand | None = None
        self._began = self.start
        """Its clock waits while the character gets to its feet."""
        self._origin: RootState | None = None
        self._withheld = ""
        self._changes: list[tuple[int, bool, str]] = []
        """From each of these frames on: whether its pace led the character, and why it was not done, if it was not."""
        if context := self.context:
            if score := self.asks.score:
                self.acting = Acting(self.prompt, score, context, self.start, self.end)
            if score and score.form == "gait" and not context.body.capabilities.text:
                self.travel = self.travel or Travel(str(self.asks), complex(score.speed))
            hurried = (self.end - self.start) / CONTROL_HZ if not self.asks.numbers.speed else math.inf
            self.travel = self.travel and self.travel.within(hurried, context.body.capabilities.top_speed)

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        prompt = node.text()
        try:
            reading = read_clause(check_prompt(prompt), load_lexicon(context.weights))
        except InputError as error:
            node.fail(str(error))
        if reading.doubt:
            warnings.warn(f"{prompt!r} {reading.doubt}", PromptWarning, stacklevel=2)
        if not context.body.capabilities.text:
            _check_for_robot(node, reading)
        return cls(start, end, prompt, reading.labels, reading, context)

    def needs(self, body: Body) -> Sequence[Need]:
        if self.acting:
            return ("adapter",) if self.acting.has_adapter or not body.capabilities.text else ()
        if self.asks.gesture and (self.asks.both_arms or not body.capabilities.text):
            return ("adapter", "text") if body.capabilities.text else ("adapter",)
        return ("text",) if body.capabilities.text else ()

    def prompts(self) -> Sequence[tuple[str, str]]:
        return [(self.prompt, str(self.asks))]

    def plan(self, intent: "Intent") -> None:
        seconds = self.asks.numbers.seconds
        if self.is_active(intent.time) and not (seconds and intent.time - self._began >= seconds * CONTROL_HZ):
            intent.texts.append(self)

    def resolve(self, intent: "Intent", body: Body, qpos: Array, seat: Seat | None, *, waits: bool) -> None:
        """Put it in the planner's terms, once every other command has had its say.

        `seat` is the one in use, and `waits` says that the character is getting up from that or from the floor.
        """
        called = intent.travels or intent.tracks or intent.poses or intent.sit
        if seat and not (waits or called) and all(text.asks.leaves_legs for text in intent.texts):
            intent.sit = SitCommand(self.start, self.end, seat)
        begun = self.acting and self.acting.track
        down = not (seat or begun) and is_down(intent.state.pelvis_height, intent.state.head_height)
        waits = waits or down or bool(seat and not intent.sit)
        self._began += waits
        self._withheld = ""
        stop = (self.travel and self.travel.seconds) or math.inf
        if self.acting and (waits or (intent.time - self._began) / CONTROL_HZ > stop - _STOPPING):
            self.acting.interrupt()
        elif self.acting:
            # With its arms taken, the controller keeps to a gait only along a route.
            if self.acting.is_gait and not self.travel and (intent.adapts or len(intent.texts) > 1):
                paced = any(text.travel for text in intent.texts)
                self.travel = None if paced else Travel(str(self.asks), complex(self.acting.speed))
            self._withheld = self.acting.show(intent, qpos, seated=bool(seat))
        elif self.token(intent.time)[0].gesture is not None:
            self._adapt_arms(intent, body)

    @property
    def leaves_route(self) -> bool:
        return not (self.acting or self.travel)

    @property
    def only_gestures(self) -> bool:
        """Whether its `token` is one gesture from start to end, of which only the clock changes."""
        asks = self.asks
        return self.leaves_route and self.labels.gesture is not None and not (asks.repeats or asks.numbers.seconds)

    @property
    def rides(self) -> bool:
        """Whether the whole body is following its act along a route."""
        return bool(self.acting and self.acting.rides)

    def _adapt_arms(self, intent: "Intent", body: Body) -> None:
        """Do a gesture with the adapter where a token cannot: on a robot, with both arms, or over an act."""
        gesture, context = self.asks.gesture, self.context
        over_act = any(text.acting and text.acting.has_adapter for text in intent.texts)
        if (
            gesture
            and context
            and done_by_arms(gesture)
            and (over_act or self.asks.both_arms or not body.capabilities.text)
        ):
            part = (
                "arms"
                if self.asks.both_arms or gesture.part == "arms"
                else "left_arm"
                if gesture.mirrored
                else "right_arm"
            )
            words = gesture.action if self.asks.both_arms else gesture.name
            if not self._arms:
                self._arms = AdaptCommand.of_text(
                    body, self.start, self.end, [part], words, context.generator, context.seed
                )
                self._arms.is_text = True
            intent.adapts.insert(sum(adapt.is_text for adapt in intent.adapts), self._arms)

    def token(self, time: int) -> tuple[PromptLabels, float]:
        """What the controller is shown in this frame, and the gesture's clock in seconds."""
        asks = self.asks
        frames = (time - self._began) * asks.tempo
        if asks.repeats and asks.gesture:
            done = time - self._began >= asks.repeats * asks.period
            if done or (not asks.is_single and asks.gesture.part != "whole" and frames % LOOP_FRAMES >= HELD_FRAMES):
                return self.labels._replace(gesture=None), 0
        return self.labels, frames % LOOP_FRAMES / CONTROL_HZ

    def velocity_command(self, time: int, frames: int, root: RootState) -> VelocityCommand | None:
        """For so many frames from this time, if the text asks for a pace."""
        self._origin = self._origin or root
        return self.travel.velocity_command(self._origin, time - self._began, frames, root) if self.travel else None

    def note(self, intent: "Intent", body: Body, *, leads: bool, down: bool, seated: bool) -> None:
        """Keep what the planner made of it in this frame."""
        why = "the character was down" if down else self._withheld or self._why_withheld(intent, body, seated=seated)
        state = leads, why
        if not self._changes or self._changes[-1][1:] != state:
            self._changes.append((intent.time, *state))

    def _why_withheld(self, intent: "Intent", body: Body, *, seated: bool) -> str:
        if not (gesture := self.asks.gesture):
            return "the character was seated" if seated and intent.sit and self.travel and self.travel.seconds else ""
        if seated and intent.sit and gesture.part == "whole":
            return "the character was seated"
        needed = self._arms.chosen if self._arms else gesture_parts(body, gesture)
        for adapt in intent.adapts:
            if not adapt.is_text and (adapt.chosen & needed).any():
                return f"adapt had the {' and '.join(adapt.parts)}"
        if self._arms:
            return ""
        last = next(text for text in reversed(intent.texts) if text.asks.gesture)
        rival = last if last.asks.gesture != gesture else next((text for text in intent.texts if text.acting), None)
        return f"{rival.prompt!r} took its place" if rival else ""

    def measure(self, motion: SimulatedMotion) -> Outcome:
        asks = self.asks
        end = min(self.end, self._began + round((asks.numbers.seconds or FOREVER) * CONTROL_HZ))
        led = np.zeros(end - self.start, bool)
        withheld: Counter[str] = Counter()
        changes = [change for change in self._changes if change[0] < end]
        for (first, leads, why), (last, _, _) in pairwise([*changes, (end, False, "")]):
            led[first - self.start : last - self.start] = leads
            withheld[why] += (last - first) * bool(why)
        measures: list[Measure] = []
        checks = []
        notes = []
        if withheld.total():
            why = withheld.most_common(1)[0][0]
            seconds = withheld.total() / CONTROL_HZ
            checks.append(Measure(str(asks), seconds, "s", len(led) / CONTROL_HZ / 2, why))
            notes += [f"not done for {seconds:.1f} s: {why}"] * checks[0].met
        if asks.numbers.seconds:
            short = asks.numbers.seconds - (end - self._began) / CONTROL_HZ
            checks.append(Measure(str(asks), short, "s", 0.2, "the goal ended first"))
        if self.travel and led.any():
            rows = travel_measures(self.travel, asks.numbers, self.start + np.flatnonzero(led), motion)
            (measures if asks.numbers._replace(seconds=None).given else checks).extend(rows)
        elif self.labels.pace is not None and not withheld.total():
            notes.append("its pace gave way to another goal")
        if asks.repeats:
            measures += count_measure(asks, self.acting, np.arange(min(self._began, self.end), self.end + 1), motion)
        kept, low = self.acting.measure(motion, self.end) if self.acting else ([], None)
        return Outcome(self.label("text"), measures, [*checks, *kept], "; ".join(notes), as_low_as_asked=low)

    def status(self, now: Snapshot) -> Status:
        read_as = "" if self.prompt == str(self.asks) else f"read as {self.asks}"
        return Status(f"“{self.prompt}”", (self._changes and self._changes[-1][2]) or read_as)


def _check_for_robot(node: Node, reading: Reading) -> None:
    if reading.labels.manner is not None or (reading.act and reading.act.form == "gait"):
        message = f"{node.text()!r} asks for a manner of walking, of which a robot keeps only the pace"
        warnings.warn(message, PromptWarning, stacklevel=3)
    if (reading.gesture and not done_by_arms(reading.gesture)) or (
        reading.act and reading.act.form != "gait" and not reading.leaves_legs
    ):
        arms = ", ".join(ARM_BEHAVIOURS)
        node.fail(
            f"was read as {str(reading)!r}; a robot can walk, turn, and {arms}, or do any act that is all in the arms"
        )
