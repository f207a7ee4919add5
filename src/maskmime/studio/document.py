"""The scene as the studio edits it. A document never changes: each edit makes another, and undo keeps them."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from maskmime.control.commands import COMMANDS
from maskmime.control.scene.loader import FORMAT_VERSION, GOAL_KEYS, Scene, read_characters
from maskmime.control.scene.recorder import FILE_KEYS, Data, frame_of, plain, seconds_of
from maskmime.control.scene.world import read_push
from maskmime.document import Node
from maskmime.world.seats import SEAT_KINDS

PUSH = "push"
FIRST_NAME = "character1"
"""A scene whose only character has this name is written without `characters`."""
_STEPPED = ("steer", "reach")
"""A stick or a handle gives one of these after another."""
_bars = itertools.count(1)


@dataclass(frozen=True, eq=False)
class Goal:
    """One goal or push of one character, timed in frames."""

    who: str
    kind: str
    """Its key in a scene, or `PUSH`."""
    value: Any
    start: int
    end: int | None
    """None while it is still being given. A keyframe ends as it starts."""
    live: bool = True
    bar: int = field(default_factory=lambda: next(_bars))
    """The goals that one movement of a stick or a handle gave share this, and are edited as one."""

    @property
    def instant(self) -> bool:
        return self.kind != PUSH and COMMANDS[self.kind].instant

    def is_active(self, frame: int) -> bool:
        return self.start <= frame and (self.end is None or frame < self.end)

    def written(self, frames: int) -> Data:
        """As an item of a scene of so many frames."""
        if self.instant:
            return {"at": seconds_of(self.start), self.kind: self.value}
        end = frames if self.end is None else self.end
        if self.kind == PUSH:
            return {"at": seconds_of(self.start), "seconds": seconds_of(end - self.start), **self.value}
        times: Data = {"from": seconds_of(self.start), "to": seconds_of(end)}
        return times | ({"live": True} if self.live else {}) | {self.kind: self.value}


@dataclass(frozen=True, eq=False)
class Document:
    """A scene, with what the studio adds to it: the in and out points, and the characters' rigs."""

    frames: int = 0
    world: Data = field(default_factory=dict)
    """The seed, the terrain and the objects, each of which has a name."""
    characters: tuple[Data, ...] = ({"name": FIRST_NAME},)
    """Each one's keys but for its goals and pushes."""
    goals: tuple[Goal, ...] = ()
    trim: tuple[int | None, int | None] = (None, None)
    rigs: Mapping[str, str] = field(default_factory=dict)
    """Files, by their characters' names."""
    take: object = field(default_factory=object)
    """The same in all the documents that are edits of one another."""

    @property
    def names(self) -> list[str]:
        return [character["name"] for character in self.characters]

    @property
    def objects(self) -> dict[str, Data]:
        return {item["name"]: item for item in self.world.get("objects", ())}

    @cached_property
    def bars(self) -> dict[int, list[Goal]]:
        bars: dict[int, list[Goal]] = {}
        for goal in self.goals:
            bars.setdefault(goal.bar, []).append(goal)
        return bars

    def active(self, who: str, frame: int) -> list[Goal]:
        return [goal for goal in self.goals if goal.who == who and goal.is_active(frame)]

    def scene(self) -> Data:
        """As `animate` takes it, with whole paths."""
        frames = max(1, self.frames)
        scene = {"format_version": FORMAT_VERSION, "seconds": seconds_of(frames)} | self.world
        characters = []
        for character in self.characters:
            own = [goal for goal in self.goals if goal.who == character["name"] and (goal.end or goal.start < frames)]
            lists = {
                key: [goal.written(frames) for goal in own if (goal.kind == PUSH) == (key == "pushes")]
                for key in ("pushes", "goals")
            }
            characters.append(character | {key: rows for key, rows in lists.items() if rows})
        if self.names != [FIRST_NAME] or "seed" in characters[0]:
            return scene | {"characters": characters}
        return scene | {key: value for key, value in characters[0].items() if key != "name"}

    @classmethod
    def read(cls, root: Node, folder: Path, scene: Scene) -> "Document":
        """From a document that has been read as `scene`, and so is sound."""
        assert isinstance(root.value, dict)
        fields = {key: node for key, node in root.value.items() if node.value is not None}
        world: Data = {key: plain(fields[key], folder) for key in ("seed", "terrain", "objects") if key in fields}
        seats, shapes = iter(scene.reader.context.seats), (thing.name for thing in scene.world.objects)
        for item in world.get("objects", ()):
            item["kind"] = item["kind"].strip().lower()
            item["name"] = next(seats if item["kind"] in SEAT_KINDS else shapes)
        own_keys: dict[str, Node] = {key: fields[key] for key in ("start", "goals", "pushes") if key in fields}
        characters = []
        goals: list[Goal] = []
        for name, own in (read_characters(fields) or {FIRST_NAME: own_keys}).items():
            kept = {key: plain(node, folder) for key, node in own.items() if key not in ("name", "goals", "pushes")}
            characters.append({"name": name} | kept)
            goals += _joined(_read_goals(name, own, folder, scene.frames))
        frames = scene.frames if goals or "seconds" in fields else 0
        return cls(frames, world, tuple(characters), tuple(goals))


def _read_goals(who: str, own: Mapping[str, Node], folder: Path, frames: int) -> Iterator[Goal]:
    for item in own["pushes"].items() if "pushes" in own else ():
        span, force = read_push(item, frames)
        yield Goal(who, PUSH, {"force": force.tolist()}, span.start, span.stop)
    for item in own["goals"].items() if "goals" in own else ():
        fields = {} if item.value is None else item.fields(GOAL_KEYS)
        start = frame_of(fields.get("from") or fields.get("at"), 0)
        end = frame_of(fields.get("to") or fields.get("at"), frames)
        live = "live" in fields and fields["live"].flag()
        for kind in filter(fields.__contains__, COMMANDS):
            yield Goal(who, kind, plain(fields[kind], folder), start, end, live)


def _joined(goals: Iterator[Goal]) -> Iterator[Goal]:
    """With the steps of each movement of a stick or a handle in one bar again."""
    ending: dict[tuple[str, str | None, int | None], int] = {}
    for goal in goals:
        if goal.live and goal.kind in _STEPPED:
            channel = goal.kind, goal.value.get("joint")
            goal = replace(goal, bar=ending.pop((*channel, goal.start), goal.bar))
            ending[(*channel, goal.end)] = goal.bar
        yield goal


def map_files(data: Any, change: Callable[[str], str], key: str = "") -> Any:
    """A copy of a scene, with the path of each file that it names passed through a function."""
    if isinstance(data, dict):
        return {name: map_files(value, change, name) for name, value in data.items()}
    if isinstance(data, list):
        return [map_files(value, change) for value in data]
    is_file = isinstance(data, str) and (key in FILE_KEYS or (key == "terrain" and "." in data))
    return change(data) if is_file else data


def files_of(data: Any) -> set[str]:
    files: dict[str, str] = {}
    map_files(data, lambda path: files.setdefault(path, path))
    return set(files)
