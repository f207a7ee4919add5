"""Reads a scene's objects, and refuses anything that starts inside something else."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

import mujoco
import numpy as np

from maskmime.body import Body, humanoid
from maskmime.control.commands.reading import MAX_METRES, read_angle
from maskmime.document import Node
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.objects import RigidObject
from maskmime.world.seats import HIGHEST, LOWEST, SEAT_KINDS, SIZES, USUAL_HEIGHT, Seat
from maskmime.world.shapes import SHAPE_KINDS, Shape
from maskmime.world.terrain import Terrain

MAX_OBJECTS = 100
LENGTHS = 0.01, 100
MASSES = 0.01, 10_000
START_CLEARANCE = 0.06
"""Metres between an object and any joint of a character as it starts."""
_OVERLAP = 0.02
"""Metres by which a movable object may start inside another."""
_SHARED_KEYS = ("name", "kind", "position", "facing")
_SHAPE_KEYS = {"box": ("size",), "ball": ("radius",), "mesh": ("file", "scale", "up")}
_ANY_KEYS = (*_SHARED_KEYS, "seat_height", "elevation", "mass", *(key for own in _SHAPE_KEYS.values() for key in own))


def _read_shape(kind: str, fields: Mapping[str, Node], folder: Path) -> tuple[Shape, str]:
    if kind == "ball":
        return Shape("ball", np.full(3, 2 * fields["radius"].number(*LENGTHS))), ""
    if kind == "box":
        fields["size"].numbers(np.inf, 3)
        return Shape("box", np.array([side.number(*LENGTHS) for side in fields["size"].items()])), ""
    # These take a while to import.
    from maskmime.world.meshes import Up, read_mesh

    scale = fields["scale"].number(1e-6, 1e6) if "scale" in fields else 1
    up = fields["up"].choice("axis", get_args(Up)) if "up" in fields else None
    name = fields["file"].text()
    try:
        shape, assumed = read_mesh(folder / name, scale, up)
    except InputError as error:
        fields["file"].fail(str(error))
    return shape, assumed and f"{name}: {assumed}"


def _base(shape: Shape, position: complex, facing: float, terrain: Terrain, *, moves: bool) -> float:
    """What moves starts clear of uneven ground, and what is fixed is set into it."""
    corners = np.array([0, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j] if moves else [0j]) / 2
    offsets = (corners.real * shape.size[0] + 1j * corners.imag * shape.size[1]) * np.exp(1j * facing)
    return float(terrain.height(position + offsets).max())


def read_objects(node: Node, terrain: Terrain, folder: Path) -> tuple[World, dict[str, Seat]]:
    """The world that holds them, and its seats by name."""
    if len(node.items()) > MAX_OBJECTS:
        node.fail(f"past the limit of {MAX_OBJECTS} objects")
    seats: dict[str, Seat] = {}
    objects: dict[str, RigidObject] = {}
    notes = []
    for item in node.items():
        kind = item.fields(_ANY_KEYS, ["kind", "position"])["kind"].choice("kind", (*SEAT_KINDS, *SHAPE_KINDS))
        own = (*_SHAPE_KEYS[kind], "elevation", "mass") if kind in _SHAPE_KEYS else ("seat_height",)
        fields = item.fields((*_SHARED_KEYS, *own), own[:1] if kind in _SHAPE_KEYS else ())
        position = complex(*fields["position"].numbers(MAX_METRES, 2))
        name = fields["name"].label() if "name" in fields else kind
        if "name" not in fields and kind in _SHAPE_KEYS and name in objects:
            name = f"{kind}{len(seats) + len(objects) + 1}"
        if name in seats or name in objects:
            item.fail(f"another object is already named {name!r}; give each a 'name' of its own")
        facing = read_angle(fields["facing"]) if "facing" in fields else 0
        if kind in SEAT_KINDS:
            height = fields["seat_height"].number(LOWEST, HIGHEST) if "seat_height" in fields else USUAL_HEIGHT
            seats[name] = Seat(kind, position, facing, height, float(terrain.height(position)), *SIZES[kind])
            continue
        shape, assumed = _read_shape(kind, fields, folder)
        notes += [assumed] * bool(assumed and assumed not in notes)
        mass = fields["mass"].number(*MASSES) if "mass" in fields else None
        base = _base(shape, position, facing, terrain, moves=mass is not None)
        base += fields["elevation"].number(0, LENGTHS[1]) if "elevation" in fields else 0
        objects[name] = RigidObject(name, shape, position, facing, base, mass)
    world = World(terrain, tuple(seats.values()), objects=tuple(objects.values()), assumed="\n".join(notes))
    if overlap := _overlap(world, list(seats)):
        node.fail(overlap)
    return world, seats


def _overlap(world: World, seat_names: Sequence[str]) -> str:
    """In words, the first movable object that starts inside another object."""
    if not world.movable or len(world.objects) + len(world.seats) < 2:
        return ""
    model = mujoco.MjModel.from_xml_string(World(seats=world.seats, objects=world.objects).mjcf(humanoid()))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    names = {f"{seat.kind}{i}": name for i, (seat, name) in enumerate(zip(world.seats, seat_names, strict=True))}
    names |= {f"shape{i}": thing.name for i, thing in enumerate(world.objects)}
    movable = [thing.name for thing in world.movable]
    for pair in data.contact.geom[data.contact.dist < -_OVERLAP].tolist():
        owners = [names.get(model.geom(geom).name.replace("/", "_").partition("_")[0]) for geom in pair]
        if None not in owners:
            other, own = sorted(owners, key=lambda name: name in movable)
            return f"{own!r} starts inside {other!r}; move one of them, or give it the 'elevation' of the other's top"
    return ""


def object_at(joints: Array, world: World, seats: Mapping[str, Seat]) -> tuple[int, str] | None:
    """The first of the characters, given their joints [N, B, 3], that is where an object is, and that one's name."""
    places = joints[..., 0] + 1j * joints[..., 1]
    for name, seat in seats.items():
        for who, link in np.argwhere(abs(places - seat.position) < seat.width + seat.depth).tolist():
            if seat.covers(complex(places[who, link]), START_CLEARANCE):
                return who, name
    for thing in world.objects:
        for part in thing.parts():
            # A character may stand on a part, and its toes are then just above it.
            if (inside := part.distance(joints) < np.minimum(START_CLEARANCE, _above(joints) / 2)).any():
                return int(inside.any(1).argmax()), thing.name
    return None


def _above(joints: Array) -> Array:
    return np.asarray(joints[..., 2] - joints[..., 2].min(-1, keepdims=True))


def crowded_pair(body: Body, joints: Array) -> tuple[int, int] | None:
    """The first two characters, given their joints [C, B, 3], that overlap."""
    gaps = np.linalg.norm(joints[:, None, :, None] - joints[None, :, None], axis=-1) - body.radii - body.radii[:, None]
    pairs = np.argwhere(np.triu(gaps.min((2, 3)) < 0, 1)).tolist()
    return (pairs[0][0], pairs[0][1]) if pairs else None
