"""A document as it is simulated, a frame at a time, into the very take that `animate` makes of its scene."""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command
from maskmime.control.commands.adapt import check_overlaps
from maskmime.control.commands.reading import MAX_SECONDS
from maskmime.control.planning.online import LiveGoal
from maskmime.control.scene.loader import GoalReader, Scene, load_scene
from maskmime.control.scene.playing import start_scene
from maskmime.control.scene.world import read_pushes
from maskmime.document import from_data
from maskmime.geometry.rotations import Array
from maskmime.studio.document import PUSH, Document, Goal
from maskmime.studio.replay import Frame, ReplayRunner

_LAST_FRAME = MAX_SECONDS * CONTROL_HZ
"""A goal that is still being given is read as ending here."""


class Model(TypedDict):
    """The weights and the body, as the public functions take them."""

    weights: str | None
    body: str


class Reading(NamedTuple):
    """What a goal was read as."""

    goal: Goal
    planned: list[Command]
    live: list[LiveGoal]

    @property
    def commands(self) -> list[Command]:
        return [*self.planned, *(live.command for live in self.live)]


def _end(goal: Goal) -> int:
    return _LAST_FRAME if goal.end is None else goal.end


def _is_same_but_for_end(old: Goal, new: Goal) -> bool:
    return (old.value, old.live) == (new.value, new.live)


def _first_change(old: Goal | None, new: Goal | None) -> int:
    """The first frame that a goal's replacement may affect."""
    both = [goal for goal in (old, new) if goal]
    if old and new and _is_same_but_for_end(old, new) and (old.end == new.end or new.live):
        return _LAST_FRAME if old.end == new.end else min(map(_end, both))
    return both[0].start if all(goal.live for goal in both) else -1


def read_goal(reader: GoalReader, goal: Goal) -> Reading:
    planned, live = len(reader.commands), len(reader.live)
    reader.add(from_data(goal.written(_LAST_FRAME), "scene"))
    return Reading(goal, reader.commands[planned:], reader.live[live:])


class Simulation:
    """Reads a document, which may be refused, and steps it. What `earlier` has worked out is not worked out again."""

    def __init__(self, document: Document, body: Body, weights: str | None, earlier: "Simulation | None" = None):
        self.document = document
        self.body = body
        same_stage = earlier and earlier._has_stage_of(document)
        self.stage: Scene = (
            earlier.stage if earlier and same_stage else load_scene(replace(document, goals=()).scene(), body, weights)
        )
        """The scene without its goals."""
        self.world = self.stage.world
        self._readers = {name: self.reader(name) for name in document.names}
        self.readings = {(goal.bar, goal.start): self._read(goal) for goal in document.goals if goal.kind != PUSH}
        self._pushes = self._read_pushes(document)
        characters = []
        for character, reader in zip(self.stage.characters, self._readers.values(), strict=True):
            check_overlaps([*reader.commands, *(live.command for live in reader.live)])
            characters.append(replace(character, commands=list(reader.commands), live=list(reader.live)))
        scene = replace(self.stage, characters=characters)
        self._runner, self._planners = start_scene(body, scene, weights, ReplayRunner)
        self._runner.resume(list(earlier.frames) if earlier and same_stage else [])
        self.diverged = False

    def reader(self, who: str) -> GoalReader:
        """One that has read nothing yet."""
        context = copy.copy(self.stage.characters[self.document.names.index(who)].reader.context)
        return GoalReader(context, None)

    def _has_stage_of(self, document: Document) -> bool:
        return (document.world, document.characters) == (self.document.world, self.document.characters)

    def _read(self, goal: Goal) -> Reading:
        return read_goal(self._readers[goal.who], goal)

    def _read_pushes(self, document: Document) -> Array:
        """[frames, C, 3], until the last has ended."""
        pushes = [goal for goal in document.goals if goal.kind == PUSH]
        forces = np.zeros((max(map(_end, pushes), default=0), len(document.names), 3))
        for who, name in enumerate(document.names):
            if own := [push.written(0) for push in pushes if push.who == name]:
                forces[:, who] = read_pushes(from_data(own, "scene"), len(forces))
        return forces

    @property
    def frames(self) -> list[Frame]:
        """Those up to `time` are this document's."""
        return self._runner.frames

    @property
    def time(self) -> int:
        return self._runner.time - self.diverged

    @property
    def simulated(self) -> int:
        """How many of its steps needed the physics."""
        return self._runner.simulated

    def qpos(self, first: int, last: int) -> Array:
        """The whole world's, in these frames and those between."""
        return np.array([frame.qpos for frame in self.frames[first : last + 1]])

    def readings_of(self, who: str) -> Iterator[Reading]:
        return (reading for reading in self.readings.values() if reading.goal.who == who)

    def step(self) -> None:
        time = self._runner.time
        pushes = self._pushes
        self._runner.set_pushes(pushes[time] if time < len(pushes) else np.zeros(pushes.shape[1:]))
        self.diverged = bool(self._runner.step()[1][0])

    def revise(self, document: Document) -> bool:
        """Go on with another document, if it differs only in live goals and pushes that are still to be simulated."""
        if document.goals is not self.document.goals or not self._has_stage_of(document):
            old, new = ({(goal.bar, goal.start): goal for goal in one.goals} for one in (self.document, document))
            changes = (_first_change(old.get(key), new.get(key)) for key in old | new)
            if self.diverged or not self._has_stage_of(document) or min(changes, default=_LAST_FRAME) < self.time:
                return False
            self._adopt(document)
        self.document = document
        return True

    def _adopt(self, document: Document) -> None:
        """If it is refused, nothing changes."""
        readings = {}
        for goal in (goal for goal in document.goals if goal.kind != PUSH):
            known = self.readings.get(key := (goal.bar, goal.start))
            same = known and _is_same_but_for_end(known.goal, goal)
            readings[key] = known._replace(goal=goal) if known and same else self._read(goal)
        pushes = self._read_pushes(document)
        owns = [[reading for reading in readings.values() if reading.goal.who == name] for name in document.names]
        for own in owns:
            check_overlaps(command for reading in own for command in _with_true_ends(reading))
        self._runner.prepare_for([command for reading in readings.values() for command in reading.commands])
        self.readings, self._pushes = readings, pushes
        for planner, own in zip(self._planners, owns, strict=True):
            for reading in own:
                for live in reading.live:
                    live.end = _end(reading.goal)
                    if live.command.knows_end_when_live:
                        live.command.end = live.end
            coming = (live for reading in own for live in reading.live if live.command.start >= self.time)
            planner.coming = deque(sorted(coming, key=lambda live: live.command.start))


def _with_true_ends(reading: Reading) -> Iterator[Command]:
    yield from reading.planned
    for live in reading.live:
        if live.command.knows_end_when_live:
            command = copy.copy(live.command)
            command.end = _end(reading.goal)
            yield command
