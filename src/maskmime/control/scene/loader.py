"""Reads a scene, from a file or from the same keys as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import COMMANDS, FOREVER, Command
from maskmime.control.commands.adapt import check_overlaps
from maskmime.control.commands.reading import MAX_SECONDS, ReadContext
from maskmime.control.planning.online import LiveGoal
from maskmime.control.rollout.runner import MAX_SEED
from maskmime.control.scene.sources import ClipCache
from maskmime.control.scene.world import read_pushes, read_start, read_world, read_world_and_starts
from maskmime.document import Node, from_data, read_document
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.world import MAX_CHARACTERS

FORMAT_VERSION = 2
MAX_GOALS = 10_000
MAX_PROMPTS = 500
GOAL_KEYS = ("from", "to", "at", "live", *COMMANDS)
_OWN_KEYS = ("start", "goals", "pushes")
"""A scene has these, or else each of its characters does."""
_DEFAULT_SECONDS = 5
_LAST_FRAME = MAX_SECONDS * CONTROL_HZ

SceneSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class SceneCharacter:
    """One character's part in a scene."""

    seed: int
    start: Array
    """Its first `qpos`."""
    commands: list[Command]
    live: list[LiveGoal]
    pushes: Array | None
    """[frames, 3]."""
    reader: "GoalReader"
    """For further goals."""


@dataclass(frozen=True)
class Scene:
    """A scene as it was read, ready to simulate. Its `seed`, `start`, goals and `reader` are its first character's."""

    frames: int
    """Steps to simulate."""
    world: World
    characters: list[SceneCharacter]
    """In the order of the world's."""
    assumed: str
    """What was assumed of the files that it names."""

    @property
    def seed(self) -> int:
        return self.characters[0].seed

    @property
    def start(self) -> Array:
        return self.characters[0].start

    @property
    def commands(self) -> list[Command]:
        return self.characters[0].commands

    @property
    def live(self) -> list[LiveGoal]:
        return self.characters[0].live

    @property
    def reader(self) -> "GoalReader":
        return self.characters[0].reader

    @cached_property
    def pushes(self) -> Array | None:
        """[frames, 3], or for named characters [frames, C, 3]."""
        own = [one.pushes for one in self.characters]
        if not self.world.characters or all(rows is None for rows in own):
            return own[0]
        return np.stack([np.zeros((self.frames, 3)) if rows is None else rows for rows in own], 1)


class GoalReader:
    """Reads the times of a scene's goals, and leaves the rest of each to its command."""

    def __init__(self, context: ReadContext, frames: int | None) -> None:
        self.context = context
        self.frames = frames
        self.commands: list[Command] = []
        self.live: list[LiveGoal] = []
        self._prompts: set[str] = set()

    def _time(self, node: Node) -> int:
        seconds = node.number(0, MAX_SECONDS)
        if self.frames is not None and round(seconds * CONTROL_HZ) > self.frames:
            node.fail(f"{seconds:g} s is after the scene's end; times run from 0 to {self.frames / CONTROL_HZ:g}")
        return round(seconds * CONTROL_HZ)

    def add(self, node: Node) -> None:
        """Read one item of "goals"."""
        fields = node.fields(GOAL_KEYS)
        if not (keys := [key for key in COMMANDS if key in fields]):
            node.fail(f"needs one of {', '.join(COMMANDS)}")
        if "at" in fields or any(COMMANDS[key].instant for key in keys):
            if set(fields) != {"at", keys[0]} or not COMMANDS[keys[0]].instant:
                node.fail("a keyframe takes 'at' and nothing else; the other goals take 'from' and 'to'")
            if not (time := self._time(fields["at"])):
                fields["at"].fail("a keyframe must come after 0 s; 'start' says where the character begins")
            self.commands.append(self._read(keys[0], fields[keys[0]], 0, time))
            return
        start = self._time(fields["from"]) if "from" in fields else 0
        end = self._time(fields["to"]) if "to" in fields else self.frames
        if (end or _LAST_FRAME) <= start or end == 0:
            node.fail(f"must end at least one frame (1/{CONTROL_HZ} s) after it begins at {start / CONTROL_HZ:g} s")
        live = "live" in fields and fields["live"].flag()
        if end is None and (live or not all(COMMANDS[key].ends_itself for key in keys)):
            node.fail("needs 'to', or the scene needs 'seconds'")
        for key in keys:
            if live:
                self.live.append(self.read_live(key, fields[key], start, end or _LAST_FRAME))
            else:
                self.commands.append(self._read(key, fields[key], start, end or _LAST_FRAME))

    def read_live(self, key: str, node: Node, start: int, end: int) -> LiveGoal:
        return LiveGoal(self._read(key, node, start, end if COMMANDS[key].knows_end_when_live else FOREVER), end)

    def _read(self, key: str, node: Node, start: int, end: int) -> Command:
        command = COMMANDS[key].read(node, start, end, self.context)
        self._prompts.update(prompt for prompt, _ in command.prompts())
        if len(self._prompts) > MAX_PROMPTS and command.prompts():
            node.fail(f"past the limit of {MAX_PROMPTS} different prompts")
        return command


def open_scene(source: SceneSource) -> tuple[Node, Path]:
    """The document, and the folder from which its paths are taken: the file's, or for plain data the working one."""
    if isinstance(source, str | Path):
        return read_document(Path(source)), Path(source).parent
    return from_data(source, "scene"), Path()


def _fields(root: Node) -> dict[str, Node]:
    root.check_version(FORMAT_VERSION)
    return root.fields(("seconds", "seed", *_OWN_KEYS, "terrain", "objects", "characters", "format_version"))


def read_characters(fields: Mapping[str, Node], keys: tuple[str, ...] = _OWN_KEYS) -> dict[str, dict[str, Node]]:
    """The entries of each of a scene's "characters", by its name."""
    if "characters" not in fields:
        return {}
    node = fields["characters"]
    for key in fields.keys() & _OWN_KEYS:
        fields[key].fail("a scene with 'characters' has none of its own; move it into a character")
    if not 0 < len(node.items()) <= MAX_CHARACTERS:
        node.fail(f"expected from 1 to {MAX_CHARACTERS} characters, but found {len(node.items())}")
    characters: dict[str, dict[str, Node]] = {}
    for number, item in enumerate(node.items(), 1):
        own = item.fields(("name", "seed", *keys))
        if (name := own["name"].label() if "name" in own else f"character{number}") in characters:
            item.fail(f"another character is already named {name!r}; give each a 'name' of its own")
        characters[name] = own
    return characters


def read_seeds(characters: Mapping[str, Mapping[str, Node]], seed: int) -> list[int]:
    """Each character's own, or else the scene's plus its place in the list."""
    return [
        own["seed"].whole(0, MAX_SEED) if "seed" in own else (seed + who) % (MAX_SEED + 1)
        for who, own in enumerate(characters.values() or [{}])
    ]


def load_world(source: SceneSource, around: complex | None = None) -> World:
    """Only a scene's terrain and objects. A named terrain is laid around this point, or else the scene's start."""
    root, folder = open_scene(source)
    fields = _fields(root)
    return read_world(fields, folder, read_start(fields)[0] if around is None else around)[0]


def load_scene(source: SceneSource, body: Body, weights: str | Path | None = None, seed: int | None = None) -> Scene:
    return read_scene(*open_scene(source), body, weights, seed)


def read_scene(root: Node, folder: Path, body: Body, weights: str | Path | None, seed: int | None = None) -> Scene:
    fields = _fields(root)
    named = read_characters(fields)
    world, seats, starts = read_world_and_starts(fields, named, body, folder)
    frames = round(fields["seconds"].number(0.03, MAX_SECONDS) * CONTROL_HZ) if "seconds" in fields else None
    own_seed = fields["seed"].whole(0, MAX_SEED) if "seed" in fields else 0
    seeds = read_seeds(named, own_seed if seed is None else seed)
    entries = list(named.values()) or [fields]
    goals = [own["goals"].items() if "goals" in own else [] for own in entries]
    if sum(map(len, goals)) > MAX_GOALS:
        fields["characters" if named else "goals"].fail(f"past the limit of {MAX_GOALS} goals")
    clips = ClipCache(body, folder)
    readers = []
    for who, items in enumerate(goals):
        readers.append(
            reader := GoalReader(ReadContext(body, seats, clips.read, weights, seeds[who], world, who), frames)
        )
        for goal in items:
            if goal.value is not None:
                reader.add(goal)
        check_overlaps([*reader.commands, *(goal.command for goal in reader.live)])
    ends = [timed.end for reader in readers for own in (reader.commands, reader.live) for timed in own]
    frames = frames or max(ends, default=_DEFAULT_SECONDS * CONTROL_HZ)
    pushes = [read_pushes(own["pushes"], frames) if "pushes" in own else None for own in entries]
    characters = [
        SceneCharacter(seeds[who], starts[who], reader.commands, reader.live, pushes[who], reader)
        for who, reader in enumerate(readers)
    ]
    return Scene(frames, world, characters, "\n".join(filter(None, [world.assumed, *clips.assumed])))
