"""The points that are dragged in the picture: a key's joints, held joints, a path's points, an object and a start."""

import cmath
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.reading import read_rotation
from maskmime.control.scene.recorder import Data
from maskmime.document import from_data
from maskmime.geometry.rotations import Array, quat_to_matrix, unit
from maskmime.studio import edits
from maskmime.studio.director import Director
from maskmime.studio.document import Goal
from maskmime.studio.selection import Selected, Selection, with_field
from maskmime.studio.session import Session
from maskmime.studio.wording import title

HELD_JOINTS = {
    "head": "Head",
    "pelvis": "Pelvis",
    "left_hand": "Left hand",
    "right_hand": "Right hand",
    "left_ankle": "Left foot",
    "right_ankle": "Right foot",
}
_KEYED_JOINTS = HELD_JOINTS | {
    f"{side}_{joint}": f"{side.capitalize()} {joint}" for side in ("left", "right") for joint in ("elbow", "knee")
}
_TURNING = ("head", "pelvis")
_LEVER = 0.4
"""Metres from a joint to the handle that turns it. An object's is twice as far."""


class Handle(NamedTuple):
    """A point, and what dragging it to another does."""

    label: str
    at: Array
    move: Callable[[Array, bool], None]
    """Given where it is, and whether it has been let go."""
    flat: bool = False
    """It slides along the ground."""
    set: bool = False
    """A goal names it."""
    pivot: str | None = None
    """The label of the handle that it turns."""


class Handles:
    """Those that the selection and the playhead call for."""

    def __init__(self, session: Session, director: Director, selection: Selection) -> None:
        self.session = session
        self.director = director
        self.selection = selection
        self.dragging = False
        self.preview: tuple[str, complex, float] | None = None
        """An object that is being dragged, with its position and its facing in radians."""
        self._shown: dict[str, Handle] = {}

    def pose(self) -> None:
        """Pause, and give every joint a handle."""
        session = self.session
        # Nothing can be asked of the first frame.
        session.scrub(session.playhead or CONTROL_HZ)
        key = self._key()
        self.selection.select(Selected("bar", key.bar) if key else None)
        self.selection.posing = True

    def drag(self, handle: str, at: list[float], done: bool) -> None:
        self.dragging = not done
        # A drag waits for the take to catch up with its last move.
        if handle in self._shown and (done or self.session.caught_up):
            try:
                self._shown[handle].move(np.array(at, float), done)
            finally:
                self.preview = None if done else self.preview
        if done:
            self.session.history.end_gesture()

    def listed(self) -> Data:
        """For the page."""
        session = self.session
        self.selection.posing &= not session.playing
        if session.caught_up:
            self._shown = {handle.label: handle for handle in self._find()}
        points = [
            {"id": label, "label": label, "at": at.round(3).tolist(), "flat": flat, "set": is_set, "pivot": pivot}
            for label, at, _, flat, is_set, pivot in self._shown.values()
        ]
        posing = self.selection.posing
        return {"points": points, "help": "Drag a joint to key it at the playhead. Escape ends posing." * posing}

    def _find(self) -> Iterator[Handle]:
        selected, goal = self.selection.selected, self.selection.goal
        if self.selection.posing:
            yield from self._key_handles()
            return
        if goal and goal.kind == "path":
            for index, point in enumerate(goal.value["points"]):
                move = partial(self._move_point, goal, index)
                yield Handle(f"Point {index + 1}", self._lifted([*point, 0]), move, flat=True, set=True)
        elif selected and not goal:
            yield from self._stage_handles(selected)
        holds = [goal] if goal and goal.kind == "reach" and not self.session.playing else self.director.active("reach")
        for hold in holds:
            if isinstance(hold.value.get("position"), list):
                yield from self._joint_handles(hold.value["joint"], hold.value, partial(self._move_hold, hold))

    def _lifted(self, position: list[Any]) -> Array:
        """In the world, from a height above the ground."""
        x, y, z = map(float, position)
        return np.array([x, y, z + float(self.session.simulation.world.terrain.height(complex(x, y)))])

    def _grounded(self, at: Array) -> list[float]:
        x, y, z = at.tolist()
        height = z - float(self.session.simulation.world.terrain.height(complex(x, y)))
        return [round(x, 2), round(y, 2), round(max(0.03, height), 2)]

    def _joint_handles(self, joint: str, keys: Data, change: Callable[[Data], None]) -> Iterator[Handle]:
        """At the place and with the rotation that its keys give, or else that it has."""
        body = self.session.body
        if joint not in body.names:
            return
        position, rotation = (rows[body.index(joint)] for rows in body.kinematics(self.session.pose))
        at = self._lifted(keys["position"]) if "position" in keys else position
        label = _KEYED_JOINTS.get(joint, joint)
        yield Handle(label, at, lambda to, _: change({"position": self._grounded(to)}), set="position" in keys)
        if joint not in _TURNING:
            return

        def turn(to: Array, done: bool) -> None:
            x, y, z = unit(to - at).tolist()
            change({"rotation": [0, round(-math.degrees(math.asin(z))), round(math.degrees(math.atan2(y, x)))]})

        if "rotation" in keys:
            rotation = quat_to_matrix(read_rotation(from_data(keys["rotation"], "")))
        lever = at + _LEVER * body.scale * rotation[:, 0]
        yield Handle(f"Turn the {joint}", lever, turn, set="rotation" in keys, pivot=label)

    def _key(self) -> Goal | None:
        session = self.session
        own = (goal for goal in session.document.goals if goal.who == session.who and goal.instant)
        return next((goal for goal in own if goal.start == session.playhead and "pose" not in goal.value), None)

    def _key_handles(self) -> Iterator[Handle]:
        value = key.value if (key := self._key()) else {}
        for joint in _KEYED_JOINTS | value if self.session.playhead else ():
            yield from self._joint_handles(joint, value.get(joint, {}), partial(self._move_key, joint))

    def _move_key(self, joint: str, keys: Data) -> None:
        session = self.session
        if key := self._key():
            key = replace(key, value=key.value | {joint: key.value.get(joint, {}) | keys})
            document = edits.with_bar(session.document, key.bar, [key])
        else:
            key = Goal(session.who, "keyframe", {joint: keys}, session.playhead, session.playhead, live=False)
            document = edits.added(session.document, key)
        session.edit(document, "pose a key", gesture=key.bar)
        self.selection.select(Selected("bar", key.bar))

    def _replace(self, goal: Goal, value: Data) -> None:
        session = self.session
        steps = session.document.bars.get(goal.bar, [])
        if changed := [replace(step, value=value) if step.start == goal.start else step for step in steps]:
            session.edit(edits.with_bar(session.document, goal.bar, changed), f"change {title(goal)}", goal.bar)

    def _move_hold(self, goal: Goal, keys: Data) -> None:
        """While the take plays, the movement is recorded."""
        if self.session.playing:
            self.director.give(replace(self.director.goal("reach", goal.value | keys), bar=goal.bar), held=True)
        else:
            self._replace(goal, goal.value | keys)

    def _move_point(self, goal: Goal, index: int, to: Array, done: bool) -> None:
        """The path keeps its times."""
        if not done:
            return
        points = list(goal.value["points"])
        points[index] = edits.rounded(complex(*to[:2].tolist()))
        value = goal.value | {"points": points}
        if goal.live and goal.end and len(points) > 1:
            length = np.abs(np.diff(np.array(points, float) @ [1, 1j])).sum()
            value["speed"] = max(0.01, round(float(length) * CONTROL_HZ / (goal.end - goal.start), 4))
        self._replace(goal, value)

    def _stage_handles(self, selected: Selected) -> Iterator[Handle]:
        keys = self.selection.value(selected)[1]
        if "qpos" in keys:
            return
        position = complex(*map(float, keys.get("position", (0, 0))))
        facing = math.radians(float(keys.get("facing", 0)))

        def move(key: str, to: Array, done: bool) -> None:
            point = complex(*to[:2].tolist())
            degrees = 5 * round(math.degrees(cmath.phase(point - position)) / 5)
            value = edits.rounded(point) if key == "position" else degrees
            if done:
                self.selection.set_value(selected, with_field(keys, [key], value))
            else:
                self.preview = (
                    selected.id,
                    *((point, facing) if key == "position" else (position, math.radians(degrees))),
                )

        shown, way = self.preview[1:] if self.preview else (position, facing)
        centre = self._lifted([shown.real, shown.imag, keys.get("elevation", 0)])
        lever = centre + 2 * _LEVER * np.array([math.cos(way), math.sin(way), 0])
        yield Handle("Move it", centre, partial(move, "position"), flat=True, set=True)
        yield Handle("Turn it", lever, partial(move, "facing"), flat=True, set=True, pivot="Move it")
