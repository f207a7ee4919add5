"""Edits of what a take begins with: its objects, its characters and where they start, its terrain and its seed."""

import cmath
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, product
from typing import Any

import numpy as np

from maskmime.control.scene.recorder import Data
from maskmime.document import plain
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, about_axis, heading, quat_to_matrix
from maskmime.studio import edits
from maskmime.studio.director import Director
from maskmime.studio.document import Document
from maskmime.studio.session import Notice, Session
from maskmime.studio.simulation import Simulation
from maskmime.world.objects import Pose, seat_parts
from maskmime.world.seats import SEAT_KINDS, SIZES, USUAL_HEIGHT, Seat, SeatKind
from maskmime.world.shapes import Convex

OBJECTS: dict[str, Data] = {
    **{kind: {"kind": kind} for kind in SEAT_KINDS},
    "table": {"kind": "box", "size": [0.7, 1.4, 0.75]},
    "box": {"kind": "box", "size": [0.5, 0.5, 0.45]},
    "crate": {"kind": "box", "size": [0.3, 0.36, 0.25], "mass": 5},
    "ball": {"kind": "ball", "radius": 0.11, "mass": 0.4},
}
"""What can be placed."""
_NEARBY = [cmath.rect(metres, math.radians(turn)) for metres in (2.5, 4, 6) for turn in (0, 45, -45, 90, -90, 180)]
"""Where a seat is tried, from a character that faces +X."""
_CLEARANCE = 0.5
_OVERLAP = 0.02
_UPRIGHT = 0.8
"""A pelvis is so many metres high, at the humanoid's size."""


def solids(simulation: Simulation, qpos: Array | None = None) -> dict[str, list[Convex]]:
    """Each object's parts, by default as they start. A seat is one box, so that nothing is put between its legs."""
    world = simulation.world
    found = {}
    for name, seat in simulation.stage.reader.context.seats.items():
        turn = about_axis(2, seat.facing)
        corners = np.concatenate([part.vertices for part in seat_parts(seat)]) @ turn
        low, high = corners.min(0), corners.max(0)
        found[name] = [Convex.box((high - low) / 2).moved(turn @ (low + high) / 2, turn)]
    rows = () if qpos is None else world.object_qpos(simulation.body, qpos)
    poses = {thing: Pose(row[:3], quat_to_matrix(row[3:])) for thing, row in zip(world.movable, rows, strict=False)}
    return found | {thing.name: thing.parts(poses.get(thing)) for thing in world.objects}


def _reaches_into(one: Convex, other: Convex) -> bool:
    corners = one.vertices[:: max(1, len(one.vertices) // 16)]
    points = corners + np.linspace(0, 0.5, 7)[:, None, None, None] * (corners[:, None] - corners)
    return bool(other.distance(points).min() < -_OVERLAP)


def _check_clear(simulation: Simulation, name: str) -> None:
    others = solids(simulation)
    own = others.pop(name)
    for other, parts in others.items():
        if any(_reaches_into(a, b) or _reaches_into(b, a) for a, b in product(own, parts)):
            raise InputError(f"the {name} would stand in the {other}; choose a clear spot")


def _free_name(document: Document, stem: str, first: int = 1) -> str:
    taken = {*document.objects, *document.names}
    return next(name for number in count(first) if (name := f"{stem}{number if number > 1 else ''}") not in taken)


def _with_objects(document: Document, objects: Iterable[Data]) -> Document:
    world = {key: value for key, value in document.world.items() if key != "objects"}
    return replace(document, world=world | ({"objects": listed} if (listed := list(objects)) else {}))


def _towards(start: complex, target: complex) -> int:
    return round(math.degrees(cmath.phase(target - start)))


class Staging:
    """Sets the stage. Each of these edits simulates the take again from its start."""

    def __init__(self, session: Session, director: Director) -> None:
        self.session = session
        self.director = director

    def _with_object(self, stem: str, keys: Data, position: complex) -> tuple[Document, str]:
        document = self.session.document
        name = _free_name(document, plain(stem))
        place = {"position": edits.rounded(position), "facing": _towards(position, self.session.place[0])}
        return _with_objects(document, [*document.objects.values(), {"name": name} | keys | place]), name

    def add_object(self, stem: str, keys: Data, position: complex, elevation: float = 0) -> str:
        """Facing the character. Returns its name."""
        raised = {"elevation": round(elevation, 3)} if elevation and keys["kind"] not in SEAT_KINDS else {}
        document, name = self._with_object(stem, keys | raised, position)
        self.session.edit(document, f"place {name}", check=lambda simulation: _check_clear(simulation, name))
        return name

    def set_object(self, name: str, keys: Data) -> None:
        document = self.session.document
        changed = _with_objects(document, (document.objects | {name: keys}).values())
        self.session.edit(changed, f"change {name}", check=lambda simulation: _check_clear(simulation, name))

    def remove(self, name: str) -> None:
        """An object or a character, with the goals that are of it or about it."""
        session = self.session
        document = edits.without(session.document, lambda goal: goal.who == name or edits.refers_to(goal, name))
        document = _with_objects(document, (item for key, item in document.objects.items() if key != name))
        if not (characters := tuple(one for one in document.characters if one["name"] != name)):
            raise InputError("a scene needs a character; add another before this one is removed")
        rigs = {who: rig for who, rig in document.rigs.items() if who != name}
        lost = len(document.goals) < len(session.document.goals)
        session.edit(replace(document, characters=characters, rigs=rigs), f"remove {name}")
        if lost:
            session.notify(Notice(f"The goals that needed {name} went with it.", undo=True))

    def free_spots(self, kind: SeatKind = "sofa") -> Iterator[complex]:
        """Near the character, with room for a seat of this kind, and off the way that anyone has gone."""
        session = self.session
        here, facing = session.place
        simulation = session.simulation
        poses = simulation.world.character_qpos(session.body, simulation.qpos(0, simulation.time)[::-1][::5])
        taken = (poses[..., :2] @ [1, 1j]).ravel().tolist()
        for parts in solids(simulation).values():
            corners = np.concatenate([part.vertices for part in parts])[:, :2] @ [1, 1j]
            taken += [*corners.tolist(), *((corners + corners.mean()) / 2).tolist()]
        for offset in _NEARBY:
            position = here + offset * cmath.rect(1, facing)
            seat = Seat(kind, position, cmath.phase(here - position), USUAL_HEIGHT, 0, *SIZES[kind])
            if not any(seat.covers(point, _CLEARANCE) for point in taken):
                yield position

    def sit(self, kind: SeatKind, lie: bool) -> None:
        """On the nearest seat of this kind, or on a new one."""
        session = self.session
        here = session.place[0]
        verb = "lie" if lie else "sit"
        seats = session.simulation.stage.reader.context.seats
        if own := [name for name in seats if seats[name].kind == kind]:
            self.director.use(verb, min(own, key=lambda name: abs(seats[name].position - here)))
            return
        if (position := next(self.free_spots(kind), None)) is None:
            raise InputError(f"there is no {kind}, and no room for one nearby; place one under World")
        document, name = self._with_object(kind, OBJECTS[kind], position)
        self.director.use(verb, name, document)

    def add_character(self, position: complex) -> str:
        """Facing the chosen one. Returns its name."""
        session = self.session
        document = session.document
        name = _free_name(document, "character", 2)
        start = {"position": edits.rounded(position), "facing": _towards(position, session.place[0])}
        session.edit(
            replace(document, characters=(*document.characters, {"name": name, "start": start})), f"add {name}"
        )
        return name

    def set_start(self, name: str, start: Data) -> None:
        document = self.session.document
        characters = tuple(one | {"start": start} if one["name"] == name else one for one in document.characters)
        self.session.edit(replace(document, characters=characters), f"move the start of {name}")

    def set_rig(self, rig: str | None) -> None:
        session = self.session
        rigs = {who: path for who, path in {**session.document.rigs, session.who: rig}.items() if path}
        session.edit(replace(session.document, rigs=rigs), "change the character's look")

    def set_world(self, **keys: Any) -> None:
        document = self.session.document
        self.session.edit(replace(document, world=document.world | keys), f"change the {' and '.join(keys)}")

    def _start_as(self, pose: Array, others: Iterable[Array]) -> Data:
        """On its feet and in the clear, a character begins standing. Otherwise it begins in the very pose."""
        body, simulation = self.session.body, self.session.simulation
        here = complex(*pose[:2].tolist())
        joints, rotations = body.kinematics(pose)
        objects = solids(simulation, simulation.frames[self.session.playhead].qpos)
        gaps = [part.distance(joints).min() for parts in objects.values() for part in parts]
        gaps += [abs(complex(*other[:2]) - here) / 2 for other in others]
        low = pose[2] - simulation.world.terrain.height(here) < _UPRIGHT * body.scale
        if low or min(gaps, default=_CLEARANCE) < _CLEARANCE:
            return {"qpos": pose.round(4).tolist()}
        return {"position": edits.rounded(here), "facing": round(math.degrees(float(heading(rotations[0]))))}

    def new_take(self) -> None:
        """With all as it is at the playhead, and the goals that are still being given."""
        session = self.session
        document, simulation = session.document, session.simulation
        if not session.playhead and not document.frames:
            return
        poses = session.poses()
        starts = [{"start": self._start_as(pose, np.delete(poses, who, 0))} for who, pose in enumerate(poses)]
        objects = document.objects
        rows = simulation.world.object_qpos(session.body, simulation.frames[session.playhead].qpos)
        for thing, row in zip(simulation.world.movable, rows, strict=True):
            at = complex(*row[:2])
            elevation = max(0, row[2] - thing.shape.size[2] / 2 - float(simulation.world.terrain.height(at)))
            facing = round(math.degrees(float(heading(quat_to_matrix(row[3:])))))
            place = {"position": edits.rounded(at), "facing": facing, "elevation": round(float(elevation), 3)}
            objects[thing.name] = objects[thing.name] | place
        following = replace(
            _with_objects(document, objects.values()),
            frames=0,
            characters=tuple(one | start for one, start in zip(document.characters, starts, strict=True)),
            goals=tuple(replace(goal, start=0) for goal in document.goals if goal.end is None),
            trim=(None, None),
        )
        session.begin(following, "New take")
        session.notify(Notice("A new take begins here. The last one is kept, under Open.", undo=True))

    def reset(self) -> None:
        """Back to the scene that was opened, with the terrain, the seed and the rigs that are chosen."""
        session = self.session
        document, opened = session.document, session.opened
        kept = {key: document.world[key] for key in ("seed", "terrain") if key in document.world}
        rigs = {who: rig for who, rig in document.rigs.items() if who in opened.names}
        session.begin(replace(opened, world=opened.world | kept, rigs=rigs), "Reset")
        if document.goals:
            session.notify(Notice("Back at the start. The last take is kept, under Open.", undo=True))
