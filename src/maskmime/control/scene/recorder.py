"""A scene's goals and pushes as plain data that is added to as the scene plays, and written out at any length."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maskmime.body import CONTROL_HZ
from maskmime.control.commands import SPANS
from maskmime.control.scene.loader import FORMAT_VERSION, GOAL_KEYS, MAX_GOALS
from maskmime.control.scene.world import MAX_PUSHES, read_push
from maskmime.document import MAX_VALUES, Node
from maskmime.geometry.rotations import Array

Data = dict[str, Any]
Push = tuple[range, Array]
_TIMES = 8
"""At least the keys and values that an item has besides its goal or force."""
FILE_KEYS = ("clip", "height_map", "mapping", "skeleton", "file")
_NUMBER = re.compile(r"[-+]?(\d{1,30}([.,]\d*)?|\.\d+)([eE][-+]?\d\d?)?", re.ASCII)
_WORDS = {"name", "sit", "lie", "mapping", "text", "animation", "object", "look_at", "character"}


def plain(node: Node, folder: Path) -> Any:
    """Its values, with numbers as numbers, and paths whole."""
    value = node.value
    keys = node.path.split(".")
    if isinstance(value, dict):
        return {name: plain(child, folder) for name, child in value.items() if child.value is not None}
    if isinstance(value, list):
        return [plain(child, folder) for child in value if child.value is not None]
    if not isinstance(value, str):
        return value
    if keys[-1] in FILE_KEYS or (keys == ["terrain"] and "." in value):
        return str((folder / value).absolute())
    if not (_WORDS.isdisjoint(keys) and _NUMBER.fullmatch(value)):
        return value
    return int(value) if value.lstrip("+-").isdigit() else float(value.replace(",", "."))


def _size(data: Any) -> int:
    """As a document's reader counts it: keys and values."""
    if isinstance(data, dict):
        return 1 + len(data) + sum(map(_size, data.values()))
    return 1 + sum(map(_size, data)) if isinstance(data, list) else 1


def frame_of(node: Node | None, default: int) -> int:
    return round(node.number(0, float("inf")) * CONTROL_HZ) if node else default


def seconds_of(frames: int) -> float:
    return round(frames / CONTROL_HZ, 3)


@dataclass(eq=False)
class TimedGoal:
    """A live goal as plain data, with its frames."""

    start: int
    end: int
    goal: Data


class SceneRecorder:
    """Writes down what a live scene is told, after the scene of `frames` frames that it was opened with."""

    def __init__(self, root: Node, folder: Path, frames: int) -> None:
        assert isinstance(root.value, dict)
        given = {key: node for key, node in root.value.items() if node.value is not None}
        self.world: Data = {
            key: plain(given[key], folder) for key in ("seed", "terrain", "start", "objects") if key in given
        }
        self.pushes: list[Push] = [
            read_push(item, frames) for item in (given["pushes"].items() if "pushes" in given else ())
        ]
        self.frames = frames if given.keys() & {"seconds", "goals", "pushes"} else 0
        self.planned: list[Data] = []
        self.live: list[TimedGoal] = []
        self.planned_frames = 0
        """The character has been told of the planned goals, so no shorter scene would give the same take."""
        for goal in given["goals"].items() if "goals" in given else ():
            if goal.value is None:
                continue
            fields = goal.fields(GOAL_KEYS)
            data = plain(goal, folder)
            end = frame_of(fields.get("to") or fields.get("at"), frames)
            if "live" in fields and fields["live"].flag():
                self.live.append(
                    TimedGoal(
                        frame_of(fields.get("from"), 0), end, {kind: data[kind] for kind in SPANS if kind in data}
                    )
                )
            else:
                self.planned.append(data if "at" in data or "to" in data else {"to": seconds_of(end)} | data)
                self.planned_frames = max(self.planned_frames, end)
        self._size = _size(self.written(frames))

    def add(self, item: TimedGoal | Push) -> bool:
        """Unless the scene would then be past its limits."""
        size = self._size + _TIMES + _size(item.goal if isinstance(item, TimedGoal) else [0] * 3)
        if size > MAX_VALUES or len(self.planned) + len(self.live) >= MAX_GOALS or len(self.pushes) >= MAX_PUSHES:
            return False
        self._size = size
        if isinstance(item, TimedGoal):
            self.live.append(item)
        else:
            self.pushes.append(item)
        return True

    def written(self, frames: int) -> Data:
        """The scene, with its live goals and pushes cut off at this frame."""
        goals = self.planned + [
            {"from": seconds_of(timed.start), "to": seconds_of(end), "live": True} | timed.goal
            for timed in self.live
            if timed.start < (end := min(timed.end, frames))
        ]
        pushes = [
            {
                "at": seconds_of(span.start),
                "seconds": seconds_of(min(span.stop, frames) - span.start),
                "force": force.tolist(),
            }
            for span, force in self.pushes
            if span.start < frames
        ]
        lengths = {"format_version": FORMAT_VERSION, "seconds": seconds_of(max(1, frames, self.planned_frames))}
        return lengths | self.world | {key: rows for key, rows in (("pushes", pushes), ("goals", goals)) if rows}
