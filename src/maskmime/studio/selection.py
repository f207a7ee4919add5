"""What is selected: a bar, an object or a character; and the form in which it is edited."""

import copy
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from maskmime.body import CONTROL_HZ
from maskmime.control.scene.recorder import FILE_KEYS, Data, plain
from maskmime.document import from_data
from maskmime.errors import InputError
from maskmime.studio import edits
from maskmime.studio.document import PUSH, Goal
from maskmime.studio.review import shown_end
from maskmime.studio.session import Session
from maskmime.studio.staging import Staging
from maskmime.studio.wording import spaced, title
from maskmime.world.seats import SEAT_KINDS

_OPTIONAL: dict[str, tuple[str, ...]] = {
    "steer": ("direction", "speed", "facing"),
    "path": ("head_height",),
    "reach": ("position", "rotation", "within"),
    "carry": ("position",),
    "follow": ("joints", "trim", "speed"),
    "box": ("facing", "elevation", "mass"),
    "ball": ("elevation", "mass"),
    "mesh": ("facing", "scale", "elevation", "mass"),
    "character": ("position", "facing"),
    **dict.fromkeys(SEAT_KINDS, ("facing", "seat_height")),
}
"""Keys that get a field even when they are not given."""
_UNITS = {
    **dict.fromkeys(("position", "points", "head_height", "seat_height", "elevation", "size", "radius"), "m"),
    **dict.fromkeys(("direction", "facing", "rotation"), "°"),
    **dict.fromkeys(("within", "trim", "from", "to", "at"), "s"),
    "mass": "kg",
    "force": "N",
}
_LISTS = ("size", "trim", "force", "parts", "point")
_LISTS_OR_WORDS = ("position", "rotation", "joints", "look_at")
_HIDDEN = ("name", "kind", "qpos", "mapping")


class Selected(NamedTuple):
    """A bar by its number, or an object or a character by its name."""

    kind: Literal["bar", "object", "character"]
    id: Any


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict):
        yield path, value
        return
    for key, child in value.items():
        if key not in _HIDDEN:
            yield from _leaves(child, (*path, key))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ("; " if value and isinstance(value[0], list) else ", ").join(map(_text, value))
    return "" if value is None else str(value)


def _parsed(key: str, text: str) -> Any:
    """The scene's reader has the last word on it."""
    if key == "points":
        return [_parsed("point", point) for point in text.split(";") if point.strip()]
    words = re.split(r"\s*,\s*" if key == "parts" else r"[\s,]+", text.strip(" ,"))
    is_list = key in _LISTS or (key in _LISTS_OR_WORDS and len(words) > 1)
    return plain(from_data({key: words if is_list else text.strip()}, ""), Path())[key]


def with_field(value: Any, path: list[str], new: Any) -> Any:
    """A copy with the value at this path replaced, or with None removed."""
    if not path:
        return new
    value = copy.copy(value)
    value[path[0]] = with_field(value.get(path[0], {}), path[1:], new)
    return {key: child for key, child in value.items() if child is not None and child != {}}


def frame_at(text: str, name: str, last: int) -> int:
    return round(from_data({name: text}, "scene").fields([name])[name].number(0, last / CONTROL_HZ) * CONTROL_HZ)


class Selection:
    """The one thing that is selected, in every page alike."""

    def __init__(self, session: Session, staging: Staging) -> None:
        self.session = session
        self.staging = staging
        self._selected: Selected | None = None
        self.posing = False
        """Every joint has a handle, which keys it at the playhead."""

    @property
    def selected(self) -> Selected | None:
        """None too once it has been removed."""
        document = self.session.document
        known: dict[str, Container[Any]] = {
            "bar": document.bars,
            "object": document.objects,
            "character": document.names,
        }
        return self._selected if self._selected and self._selected.id in known[self._selected.kind] else None

    @property
    def goal(self) -> Goal | None:
        """A selected bar's, or its first."""
        selected = self.selected
        return self.session.document.bars[selected.id][0] if selected and selected.kind == "bar" else None

    def select(self, selected: Selected | None) -> None:
        self._selected = selected
        self.posing = False
        if goal := self.goal:
            self.session.choose(goal.who)
            if goal.instant:
                self.session.scrub(goal.start)
                self.posing = True
        elif selected and selected.kind == "character":
            self.session.choose(selected.id)

    def delete(self) -> None:
        if goal := self.goal:
            self.session.edit(edits.with_bar(self.session.document, goal.bar, ()), f"delete {title(goal)}")
        elif selected := self.selected:
            self.staging.remove(selected.id)
        self.select(None)

    def retime(self, bar: int, start: int, end: int) -> None:
        session = self.session
        if not (steps := session.document.bars.get(bar)):
            return
        if end <= start and not steps[0].instant:
            raise InputError("a goal must end after it begins")
        was = shown_end(session.simulation, bar)
        document = edits.retimed(session.document, bar, start, end, session.document.frames if was is None else was)
        session.edit(document, f"retime {title(steps[0])}")
        if (goal := self.goal) and goal.bar == bar:
            self.select(self.selected)

    def value(self, selected: Selected) -> tuple[str, Any]:
        """Its kind, and the keys that are edited."""
        document = self.session.document
        if goal := self.goal:
            is_bare = goal.kind == "carry" and isinstance(goal.value, str)
            return goal.kind, {"object": goal.value} if is_bare else goal.value
        if selected.kind == "object":
            return document.objects[selected.id]["kind"], document.objects[selected.id]
        return "character", document.characters[document.names.index(selected.id)].get("start", {})

    def changed_goal(self, key: str, text: str) -> Goal | None:
        """The selected bar as one goal with this field changed, unless the field is one of its times."""
        if not (goal := self.goal) or key in ("from", "to", "at"):
            return None
        return replace(goal, value=self._changed(key, text), end=self.session.document.bars[goal.bar][-1].end)

    def _changed(self, key: str, text: str) -> Any:
        assert self.selected
        kind, value = self.value(self.selected)
        path = key.split(".")[1:]
        if not any(field["key"] == key and not field["fixed"] for field in self._fields(self.selected)):
            raise InputError("that field is gone; select it again")
        if not path and not text.strip():
            raise InputError("that cannot be empty; to be rid of the goal, delete it")
        return with_field(value, path, _parsed(path[-1] if path else kind, text) if text.strip() else None)

    def set_goal(self, goal: Goal) -> None:
        if goal.bar in self.session.document.bars:
            self.session.edit(edits.with_bar(self.session.document, goal.bar, [goal]), f"change {title(goal)}")

    def set_field(self, key: str, text: str) -> None:
        """Any but those that `changed_goal` takes."""
        session = self.session
        if goal := self.goal:
            frame = frame_at(text, key, session.last_frame)
            end = shown_end(session.simulation, goal.bar)
            end = max(session.document.frames, goal.start + 1) if end is None else end
            spans = {"from": (frame, end), "to": (goal.start, frame), "at": (frame, frame + end - goal.start)}
            self.retime(goal.bar, *spans[key])
        elif selected := self.selected:
            self.set_value(selected, self._changed(key, text))

    def set_value(self, selected: Selected, value: Data) -> None:
        if selected.kind == "object":
            self.staging.set_object(selected.id, value)
        else:
            self.staging.set_start(selected.id, {key: own for key, own in value.items() if key != "qpos"})

    def _fields(self, selected: Selected) -> Iterator[Data]:
        session = self.session
        kind, value = self.value(selected)
        choices = {
            "sit": list(session.document.objects),
            "lie": list(session.document.objects),
            "joint": session.body.names,
            "joints": list(session.body.joint_sets),
        }
        leaves = dict(_leaves(value))
        leaves |= {(key,): None for key in _OPTIONAL.get(kind, ()) if (key,) not in leaves}
        for path, leaf in leaves.items():
            name = path[-1] if path else kind
            unit = "m/s" if name == "speed" and kind in ("steer", "path") else _UNITS.get(name)
            yield {
                "key": ".".join(("value", *path)),
                "label": spaced(" ".join(path or [kind])).capitalize().removesuffix(" position")
                + (f", {unit}" if unit else ""),
                "text": Path(leaf).name if name in FILE_KEYS else _text(leaf),
                "choices": choices.get(name),
                "fixed": name in FILE_KEYS,
                "long": name == "text",
            }

    def _times(self, goal: Goal) -> Iterator[Data]:
        end = shown_end(self.session.simulation, goal.bar)
        times = {"at": goal.start} if goal.instant else {"from": goal.start, "to": end}
        for key, frame in times.items():
            text = "" if frame is None else f"{frame / CONTROL_HZ:.2f}"
            yield {"key": key, "label": f"{key.capitalize()}, s", "text": text, "fixed": False}

    def form(self) -> Data | None:
        """For the page."""
        if not (selected := self.selected):
            return None
        document = self.session.document
        fields = list(self._fields(selected))
        form = {"id": selected, "title": spaced(selected.id), "note": "", "fields": fields}
        if goal := self.goal:
            steps = len(document.bars[goal.bar])
            note = f"This bar has {steps} steps, of which this is the first. A change makes them one." * (steps > 1)
            heading = "Push" if goal.kind == PUSH else spaced(goal.kind).capitalize()
            times = list(self._times(goal))
            return form | {"title": heading, "note": note, "fields": times + fields, "actions": [("Delete", "delete")]}
        if selected.kind == "object":
            use = ("Carry it", "carry_it") if "mass" in document.objects[selected.id] else ("Sit on it", "sit_it")
            return form | {"actions": [use, ("Look at it", "look_at_it"), ("Remove", "delete")]}
        rig = document.rigs.get(selected.id)
        note = "Where it starts." + (f" It is shown as {Path(rig).name}." if rig else "")
        return form | {
            "note": note,
            "actions": [*[("Show the mannequin", "clear_rig")] * bool(rig), ("Remove", "delete")],
        }
