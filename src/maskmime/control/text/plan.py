"""A sentence as ordinary timed goals."""

import cmath
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from maskmime.control.text.classifier import check_prompt
from maskmime.control.text.grammar import Clause, Link, clauses_of
from maskmime.control.text.meaning import Lexicon
from maskmime.control.text.places import Errand, Errands, Place
from maskmime.control.text.reading import Reading, read_clause, read_description
from maskmime.control.text.words import plain, without_subject
from maskmime.control.trajectory import RootState
from maskmime.files import write_bytes

USUAL_SECONDS = 5
"""Of a sentence with no order or number."""
_STEP_SECONDS = 3.0
_PAUSE_SECONDS = 1.5
_LEAST_SECONDS = 1.0
_RISING_SECONDS = 2.0
_STANDING_UP = r"(?:stand|get|rise)(?: back)?(?: up)?(?: again)?(?: (?:from|off|out of) .*)?"


class Plan(NamedTuple):
    """What a sentence was turned into."""

    goals: list[dict[str, Any]]
    """As in a scene, with times in seconds from 0."""
    seconds: float
    open_ended: bool
    """The last goals have no end of their own, and may go on for longer."""

    def __str__(self) -> str:
        def row(goal: Mapping[str, Any]) -> str:
            (key, value), times = list(goal.items())[-1], f"{goal['from']:g}-{goal['to']:g} s"
            return f"{times:<14} {key}: {value}"

        return "\n".join(map(row, self.goals))

    def scene(self) -> dict[str, Any]:
        """What `animate` takes. Any objects that the sentence named must be added."""
        return {"seconds": self.seconds, "goals": self.goals}

    def save(self, path: str | Path, seed: int | None = None) -> None:
        """As a scene file, with a line for each goal."""
        rows = (
            yaml.safe_dump(goal, default_flow_style=True, sort_keys=False, allow_unicode=True, width=1 << 30)
            for goal in self.goals
        )
        head = f"seconds: {self.seconds:g}\n" + f"seed: {seed}\n" * (seed is not None)
        write_bytes(Path(path), f"{head}goals:\n{''.join(f'  - {row}' for row in rows)}".encode())


@dataclass
class _Stage:
    """Goals that run together."""

    goals: list[dict[str, Any]] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    seconds: float = 0
    fixed: bool = False


def _goes_on(reading: Reading) -> bool:
    """Whether it only travels, with no end."""
    moves = reading.act.form == "gait" if reading.act else bool(reading.travel and not reading.gesture)
    return moves and reading.seconds is None


def _overlap(first: Reading, second: Reading) -> bool:
    """Whether 'and' between two clauses means that they are done at once."""
    pairs = (first, second), (second, first)
    return any(_goes_on(one) and other.leaves_legs and other.seconds is None for one, other in pairs)


class _Planning:
    """Goes through the clauses, keeping track of about where the character then is."""

    def __init__(self, lexicon: Lexicon, places: Sequence[Place], root: RootState, top_speed: float) -> None:
        self.lexicon = lexicon
        self.errands = Errands(places, lexicon, top_speed)
        self.root = root
        self.top_speed = top_speed
        self.stages: list[_Stage] = []
        self._seated = False
        self._outward: Reading | None = None
        """The last straight travel, if the character has since turned about."""

    def _in_sequence(self, words: str) -> str:
        """Alone, 'turn left' goes on for as long as its goal does. Among other steps it needs an end."""
        if self._seated and re.fullmatch(_STANDING_UP, plain(words)):
            return "stand still"
        if self._outward and (back := re.fullmatch(r"(\w+) back(?: again| to .*)?|(?:come|return)s?\b.*", words)):
            travel = self._outward.travel
            verb = back[1] if back[1] and not back[1].startswith(("come", "go")) else "walk"
            return f"{verb} forward" + (f" {travel.metres:.3g} m" if travel and travel.metres else "")
        reading = read_clause(words, self.lexicon)
        if reading.doubt:
            return words
        if reading.seconds is None and reading.travel and reading.travel.turn:
            whole = reading.travel.velocity or re.search(r"\b(?:spin|spun)", words)
            return f"{words} {360 if whole and not re.search('turn|veer|curv|arc', words) else 90} degrees"
        return f"{words} once" if reading.seconds is None and reading.is_single and not reading.travel else words

    def add(self, clause: Clause, *, alone: bool) -> None:
        words = without_subject(clause.words)
        near, held = self.errands.last, self.errands.held
        if errand := self.errands.read(words, self.root):
            self._run(errand, joins=clause.link == "while", same_place=near is self.errands.last)
        else:
            self._do(words, clause.link, alone=alone)
        stage = self.stages[-1]
        # The hands let go when a goal to carry ends.
        if held and held is self.errands.held and not any("carry" in goal for goal in stage.goals):
            stage.goals.insert(0, {"carry": {"object": held.name}})

    def _run(self, errand: Errand, *, joins: bool, same_place: bool) -> None:
        last = self.stages[-1] if self.stages else None
        stays = self._seated and "look_at" in errand.goals[0]
        stage = _Stage(errand.goals, [], errand.seconds + _RISING_SECONDS * (self._seated and not stays), errand.fixed)
        if last and joins:
            last.goals += stage.goals
            last.seconds = (
                max(last.seconds, stage.seconds)
                if last.fixed == stage.fixed
                else stage.seconds
                if stage.fixed
                else last.seconds
            )
            last.fixed |= stage.fixed
        else:
            # A seat's goal walks there by itself.
            if last and same_place and errand.seated and [*map(list, last.goals)] == [["path"]]:
                stage.seconds += self.stages.pop().seconds - 1.5
            elif last and same_place and "carry" in errand.goals[0] and [*map(list, last.goals)] == [["carry"]]:
                # One goal both picks a thing up and sets it down.
                stage.seconds += self.stages.pop().seconds if "position" not in last.goals[0]["carry"] else 0
            self.stages.append(stage)
        self.root, self._seated = errand.root, errand.seated or stays

    def _do(self, words: str, link: Link, *, alone: bool) -> None:
        last = self.stages[-1] if self.stages else None
        reading = read_clause(words, self.lexicon)
        joins = link == "while" or (link == "and" and last and last.readings and _overlap(last.readings[-1], reading))
        if not last or not joins:
            self.stages.append(last := _Stage())
        if not alone and not joins:
            words = self._in_sequence(words)
            reading = read_clause(words, self.lexicon)
        last.goals.append({"text": words})
        last.readings.append(reading)
        self._time(last, reading)

    def _time(self, stage: _Stage, reading: Reading) -> None:
        travel, seconds = reading.travel, reading.seconds
        if travel and travel.seconds and not reading.numbers.seconds:
            seconds = max(seconds or 0, travel.within(math.inf, self.top_speed).seconds or 0)
        pauses = travel and not (travel.velocity or travel.turn) and not reading.gesture
        rising = _RISING_SECONDS * (self._seated and not reading.leaves_legs)
        if seconds:
            stage.seconds, stage.fixed = max(stage.seconds * stage.fixed, seconds + rising), True
        elif not stage.fixed:
            stage.seconds = max(stage.seconds, (_PAUSE_SECONDS if pauses else _STEP_SECONDS) + rising)
        self._seated &= reading.leaves_legs
        if travel:
            earlier = self.stages[-2].readings[:1] if len(self.stages) > 1 else []
            about = abs((travel.radians or 0) - math.pi) < 0.1 and not travel.velocity
            self._outward = (earlier or [reading])[0] if about else self._outward if pauses else None
            self.root = travel.after(self.root, stage.seconds)
        elif reading.score:
            way = cmath.rect(reading.score.speed * stage.seconds, self.root.facing)
            self.root = self.root._replace(position=self.root.position + way)


def _fitted(stages: Sequence[_Stage], seconds: float) -> list[float]:
    """Steps with no length of their own share what is left. If nothing is, every step is shortened alike."""
    fixed = sum(stage.seconds for stage in stages if stage.fixed)
    share = (seconds - fixed) / max(1e-9, sum(stage.seconds for stage in stages if not stage.fixed))
    lengths = [stage.seconds if stage.fixed else max(_LEAST_SECONDS, stage.seconds * share) for stage in stages]
    return [length * min(1, seconds / sum(lengths)) for length in lengths]


def make_plan(
    sentence: str, lexicon: Lexicon, places: Sequence[Place], root: RootState, seconds: float | None, top_speed: float
) -> Plan:
    """For a character at `root`. With `seconds`, the plan is fitted to so long."""
    sentence = check_prompt(sentence)
    may_be_whole = not places or lexicon.own_caption(sentence)
    if may_be_whole and (described := read_description(sentence, lexicon)) and described.score:
        ordered = len(clauses_of(sentence, lexicon.unsplit)) > 1
        length = seconds or max(USUAL_SECONDS, ordered * round(described.score.seconds, 1))
        return Plan([{"from": 0.0, "to": length, "text": sentence}], length, open_ended=True)
    whole = not places and lexicon.exact(without_subject(sentence))
    clauses = [Clause(sentence)] if whole else clauses_of(sentence, lexicon.unsplit) or [Clause("stand still")]
    readings = [] if len(clauses) < 2 or places else [read_clause(one.words, lexicon) for one in clauses[:2]]
    alone = all(clause.link == "while" for clause in clauses[1:]) or (
        len(clauses) == 2 and clauses[1].link == "and" and bool(readings) and _overlap(*readings)
    )
    planning = _Planning(lexicon, places, root, top_speed)
    for clause in clauses:
        planning.add(clause, alone=alone)
    stages = planning.stages
    numbered = any(reading.numbers.given for reading in stages[0].readings) or not stages[0].readings
    if len(stages) == 1 and not numbered:
        stages[0].seconds, stages[0].fixed = max(USUAL_SECONDS, stages[0].seconds * stages[0].fixed), False
    elif len(stages) == 1 and not stages[0].fixed:
        stages[0].seconds = USUAL_SECONDS
    lengths = _fitted(stages, seconds) if seconds else [stage.seconds for stage in stages]
    goals, start = [], 0.0
    for stage, length in zip(stages, lengths, strict=True):
        end = min(round(start + max(0.1, length), 1), seconds or math.inf)
        end = seconds if seconds and stage is stages[-1] and (not stage.fixed or end > seconds - 0.3) else end
        goals += [{"from": start, "to": end} | goal for goal in stage.goals] * (end - start > 0.02)
        start = end
    return Plan(goals, seconds or start, not stages[-1].fixed)
