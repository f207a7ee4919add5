"""`text`: a sentence, read as a pace, a manner of walking and a gesture."""

import cmath
import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.adapt import AdaptCommand
from maskmime.control.commands.command import Command, Need, Snapshot, Status
from maskmime.control.commands.measuring import TOLERANCES, Measure, Outcome, SimulatedMotion, runs
from maskmime.control.commands.reading import ReadContext
from maskmime.control.generator import ARM_BEHAVIOURS, done_by_arms
from maskmime.control.parts import gesture_parts
from maskmime.control.text.classifier import PromptLabels, check_prompt, load_classifier
from maskmime.control.trajectory import ACCELERATION, RootState, VelocityCommand
from maskmime.document import Node
from maskmime.errors import InputError, PromptWarning
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, Pace
from maskmime.world.seats import Seat

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_SETTLING = 3 * CONTROL_HZ // 2
"""Frames that are left unmeasured, for getting up to speed."""
_SHORTEST = CONTROL_HZ // 2
"""The fewest frames in which a pace can be judged."""
_PACE_TOLERANCE = 0.25
"""A sentence gives no number, so its speed and its turn may be off by this share."""


@dataclass(eq=False)
class TextCommand(Command):
    """Do what a prompt was read as."""

    start: int
    end: int
    prompt: str
    labels: PromptLabels
    arms: AdaptCommand | None = None
    """This does its gesture, where the controller has no text token."""

    def __post_init__(self) -> None:
        self.travel = self.labels.travel
        self.rides = False
        """Whether it has added a clip of its own, to be followed along its pace."""
        self._pace_start = self.start
        self._changes: list[tuple[int, bool, str]] = []
        """From each of these frames on: whether its pace led the character, and why it was not done, if it was not."""

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        prompt = node.text()
        try:
            labels, warning = load_classifier(context.weights).read(check_prompt(prompt))
        except InputError as error:
            node.fail(str(error))
        if warning:
            warnings.warn(warning, PromptWarning, stacklevel=2)
        command = cls(start, end, prompt, labels)
        if not context.body.capabilities.text:
            command._adapt_arms(node, context)
        return command

    def _adapt_arms(self, node: Node, context: ReadContext) -> None:
        if self.labels.manner is not None:
            message = f"{self.prompt!r} asks for a manner of walking, of which a robot keeps only the pace"
            warnings.warn(message, PromptWarning, stacklevel=2)
        if self.labels.gesture is None:
            return
        gesture = GESTURES[self.labels.gesture]
        if not done_by_arms(gesture):
            node.fail(f"was read as {gesture.name!r}; a robot can walk, turn, and {', '.join(ARM_BEHAVIOURS)}")
        part = gesture.part if "arm" in gesture.part else "left_arm" if gesture.mirrored else "right_arm"
        self.arms = AdaptCommand.of_text(
            context.body, self.start, self.end, [part], gesture.name, context.generator, context.seed
        )

    def needs(self, body: Body) -> Sequence[Need]:
        return ("text",) if body.capabilities.text else ("adapter",) if self.arms else ()

    def prompts(self) -> Sequence[tuple[str, str]]:
        return [(self.prompt, str(self.labels))]

    def plan(self, intent: "Intent") -> None:
        if self.is_active(intent.time):
            intent.texts.append(self)

    def resolve(self, intent: "Intent", body: Body, qpos: Array, seat: Seat | None, *, waits: bool) -> None:
        """Put it in the planner's terms, once every other command has had its say.

        `seat` is the one in use, and `waits` says that the character is getting up from that or from the floor.
        """
        if self.arms:
            intent.adapts.insert(0, self.arms)

    def token(self, time: int) -> tuple[PromptLabels, float]:
        """What the controller is shown in this frame, and the gesture's clock in seconds."""
        return self.labels, (time - self.start) % LOOP_FRAMES / CONTROL_HZ

    def velocity_command(self, time: int, frames: int, root: RootState) -> VelocityCommand | None:
        """For so many frames from this time, if the text asks for a pace."""
        if not (pace := self.labels.travel) or (time - self._pace_start) / CONTROL_HZ >= pace.seconds:
            return None
        facing = root.facing + pace.turn * frames / CONTROL_HZ
        return complex(pace.forward, pace.leftward) * cmath.rect(1, facing), facing, ACCELERATION

    def note(self, intent: "Intent", body: Body, *, leads: bool, down: bool, seated: bool) -> None:
        """Keep what the planner made of it in this frame. A timed pace waits until the character is on its feet."""
        self._pace_start += down or seated
        state = leads, "the character was down" if down else self._why_withheld(intent, body, seated=seated)
        if not self._changes or self._changes[-1][1:] != state:
            self._changes.append((intent.time, *state))

    def _why_withheld(self, intent: "Intent", body: Body, *, seated: bool) -> str:
        if self.labels.gesture is None:
            return ""
        gesture = GESTURES[self.labels.gesture]
        if seated and gesture.part == "whole":
            return "the character was seated"
        for adapt in intent.adapts:
            needed = self.arms.chosen if self.arms else gesture_parts(body, gesture)
            if adapt is not self.arms and (adapt.chosen & needed).any():
                return f"adapt had the {' and '.join(adapt.parts)}"
        last = next(text for text in reversed(intent.texts) if text.labels.gesture is not None)
        if last.labels.gesture != self.labels.gesture and not self.arms:
            return f"{last.prompt!r} took its place"
        return ""

    def measure(self, motion: SimulatedMotion) -> Outcome:
        led = np.zeros(self.end - self.start, bool)
        withheld: Counter[str] = Counter()
        changes = [change for change in self._changes if change[0] < self.end]
        for (first, leads, why), (last, _, _) in pairwise([*changes, (self.end, False, "")]):
            led[first - self.start : last - self.start] = leads
            withheld[why] += (last - first) * bool(why)
        checks, notes = [], []
        if withheld.total():
            why = withheld.most_common(1)[0][0]
            seconds = withheld.total() / CONTROL_HZ
            checks.append(Measure(str(self.labels), seconds, "s", len(led) / CONTROL_HZ / 2, why))
            notes += [f"not done for {seconds:.1f} s: {why}"] * checks[0].met
        if (pace := self.labels.travel) and led.any():
            frames = max(runs(self.start + np.flatnonzero(led)), key=len)
            checks += [*_speed_checks(pace, frames[_SETTLING:], motion), *_turn_checks(pace, frames, motion)]
        elif self.labels.pace is not None and not withheld.total():
            notes.append("its pace gave way to another goal")
        return Outcome(self.label("text"), checks=checks, note="; ".join(notes))

    def status(self, now: Snapshot) -> Status:
        read_as = "" if self.prompt == str(self.labels) else f"read as {self.labels}"
        return Status(f"“{self.prompt}”", (self._changes and self._changes[-1][2]) or read_as)


def _speed_checks(pace: Pace, frames: Array, motion: SimulatedMotion) -> list[Measure]:
    wanted = complex(pace.forward, pace.leftward)
    if not wanted or len(frames) < _SHORTEST:
        return []
    steps = motion.places[frames + 1] - motion.places[frames]
    speeds = (steps * np.exp(-1j * (motion.facings[frames] + cmath.phase(wanted)))).real * CONTROL_HZ
    speed = min(abs(wanted), motion.body.capabilities.top_speed)
    mean = Measure("speed", abs(speeds.mean() - speed), "m/s", max(TOLERANCES["m/s"], _PACE_TOLERANCE * speed))
    if mean.met:
        return motion.final_speed(frames, speeds, speed)
    why = motion.obstacle(frames) or f"it went at {speeds.mean():.1f} m/s"
    return [mean._replace(detail=f"{pace.name!r} was not done: {why}")]


def _turn_checks(pace: Pace, frames: Array, motion: SimulatedMotion) -> list[Measure]:
    if not pace.turn or len(frames) < _SHORTEST:
        return []
    wanted = math.degrees(pace.turn * (len(frames) / CONTROL_HZ if math.isinf(pace.seconds) else pace.seconds))
    facings = np.unwrap(motion.facings[frames[0] : frames[-1] + 2])
    turned = math.degrees(facings[-1] - facings[0])
    tolerance = max(TOLERANCES["degrees"], _PACE_TOLERANCE * abs(wanted))
    why = f"{pace.name!r} was not done: it turned {turned:.0f} degrees of {wanted:.0f}"
    return [Measure("turn", abs(turned - wanted), "degrees", tolerance, why)]
