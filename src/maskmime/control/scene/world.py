"""Reads what a scene has besides its goals: the terrain, the objects, the start and the pushes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.reading import MAX_METRES, read_angle
from maskmime.control.scene.objects import crowded_pair, object_at, read_objects
from maskmime.document import Node
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, norm
from maskmime.world import EMPTY, World, height_maps
from maskmime.world.landscapes import DEFAULT_DIFFICULTY, KINDS, landscape
from maskmime.world.placement import start_in
from maskmime.world.seats import Seat
from maskmime.world.terrain import FLAT, Terrain

MAX_PUSHES = 10_000
MAX_NEWTONS = 10_000
_PUSH_SECONDS = 0.2


def _point(fields: Mapping[str, Node]) -> complex:
    return complex(*fields["position"].numbers(MAX_METRES, 2)) if "position" in fields else 0j


def read_terrain(node: Node, folder: Path, around: complex) -> Terrain:
    if isinstance(node.value, dict):
        fields = node.fields(("kind", "difficulty", "height_map", "size", "height", "position"))
    else:
        is_file = isinstance(node.value, str) and "." in node.value
        fields = {"height_map" if is_file else "kind": node}
    if "height_map" not in fields:
        if "kind" not in fields or set(fields) - {"kind", "difficulty"}:
            node.fail("takes either 'kind' and 'difficulty', or 'height_map', 'size', 'height' and 'position'")
        difficulty = fields["difficulty"].number(0, 1) if "difficulty" in fields else DEFAULT_DIFFICULTY
        return landscape(fields["kind"].choice("terrain", KINDS), difficulty, around)
    if fields.keys() & {"kind", "difficulty"}:
        node.fail("a height map has no 'kind' or 'difficulty'; give it a 'size' and a 'height'")
    size = fields["size"].number(1, MAX_METRES) if "size" in fields else None
    height = fields["height"].number(0, height_maps.MAX_RISE) if "height" in fields else None
    path = folder / fields["height_map"].text()
    centre = _point(fields)
    try:
        return height_maps.read_height_map(path, size, height, centre)
    except InputError as error:
        fields["height_map"].fail(str(error))


def read_world(fields: Mapping[str, Node], folder: Path, around: complex) -> tuple[World, dict[str, Seat]]:
    """From a scene's "terrain" and "objects": the world, and its seats by name."""
    terrain = read_terrain(fields["terrain"], folder, around) if "terrain" in fields else FLAT
    if "objects" in fields and fields["objects"].items():
        return read_objects(fields["objects"], terrain, folder)
    # The empty world's MJCF is written once.
    return EMPTY if terrain is FLAT else World(terrain), {}


def _start_fields(fields: Mapping[str, Node]) -> dict[str, Node]:
    start = fields["start"].fields(("position", "facing", "pose", "qpos")) if "start" in fields else {}
    if "qpos" in start and len(start) > 1:
        start["qpos"].fail("gives the whole pose; remove the start's other keys")
    return start


def _read_qpos(node: Node, body: Body, terrain: Terrain) -> Array:
    qpos = np.array(node.numbers(MAX_METRES, len(body.standing)))
    if (np.abs((lengths := norm(qpos[body.quat_address])) - 1) > 0.01).any():
        node.fail("has a quaternion that is not unit; copy a row of a take's qpos")
    qpos[body.quat_address] /= lengths[:, None]
    return body.clear_of(qpos, terrain.under)


def read_start(fields: Mapping[str, Node]) -> tuple[complex, float, bool]:
    """From a scene's "start": the position, the facing, and whether the character is lying."""
    start = _start_fields(fields)
    if "qpos" in start:
        return complex(*(item.number(-MAX_METRES, MAX_METRES) for item in start["qpos"].items()[:2])), 0, False
    facing = read_angle(start["facing"]) if "facing" in start else 0
    return _point(start), facing, "pose" in start and start["pose"].choice("pose", ("standing", "lying")) == "lying"


def read_world_and_starts(
    fields: Mapping[str, Node], characters: Mapping[str, Mapping[str, Node]], body: Body, folder: Path
) -> tuple[World, dict[str, Seat], Array]:
    """What `read_world` gives, and each character's first `qpos`. With no `characters`, the scene's "start" is used."""
    places = [read_start(own) for own in characters.values() or [fields]]
    world, seats = read_world(fields, folder, middle_of([position for position, _, _ in places]))
    names = tuple(characters)
    if both := set(names) & {*seats, *(thing.name for thing in world.objects)}:
        fields["characters"].fail(f"a character and an object are both named {min(both)!r}; rename one")
    starts = np.array([start_in(world, body, position, facing, lying=lying) for position, facing, lying in places])
    given = [_start_fields(own).get("qpos") for own in characters.values() or [fields]]
    for start, node in zip(starts, given, strict=True):
        start[:] = _read_qpos(node, body, world.terrain) if node else start
    joints = body.kinematics(starts)[0]
    # One that is given its whole pose may be sitting.
    placed = [who for who, node in enumerate(given) if not node]
    if found := object_at(joints[placed], world, seats):
        who = repr(names[placed[found[0]]]) if names else "the character"
        fields["objects"].fail(f"{found[1]!r} is where {who} starts; move it, or the 'start'")
    if pair := crowded_pair(body, joints):
        fields["characters"].fail(
            f"{names[pair[0]]!r} and {names[pair[1]]!r} start inside each other; set their starts 0.6 m apart"
        )
    return replace(world, characters=names) if names else world, seats, starts


def middle_of(points: Sequence[complex]) -> complex:
    xs, ys = np.real(points), np.imag(points)
    return complex(xs.min() + xs.max(), ys.min() + ys.max()) / 2


def read_force(node: Node) -> Array:
    """x and y, and perhaps z."""
    return np.array([*node.numbers(MAX_NEWTONS, 2, 3), 0][:3], float)


def read_push(node: Node, frames: int) -> tuple[range, Array]:
    """Its frames, within a scene of so many, and its force."""
    fields = node.fields(("at", "seconds", "from", "to", "force"), ["force"])
    length = frames / CONTROL_HZ
    if set(fields) - {"force", "seconds"} != {"at"} and set(fields) != {"force", "from", "to"}:
        node.fail("a push takes 'at' and perhaps 'seconds', or else 'from' and 'to'")
    start = fields["at" if "at" in fields else "from"].number(0, max(0, length - 0.5 / CONTROL_HZ))
    seconds = fields["seconds"].number(0.01, math.inf) if "seconds" in fields else _PUSH_SECONDS
    end = fields["to"].number(start, length) if "to" in fields else min(start + seconds, length)
    first = min(round(start * CONTROL_HZ), frames - 1)
    return range(first, max(first + 1, round(end * CONTROL_HZ))), read_force(fields["force"])


def read_pushes(node: Node, frames: int) -> Array | None:
    """The force on the pelvis in each frame [frames, 3], if there are pushes."""
    if len(node.items()) > MAX_PUSHES:
        node.fail(f"past the limit of {MAX_PUSHES} pushes")
    forces = np.zeros((frames, 3))
    for item in node.items():
        span, force = read_push(item, frames)
        forces[span] += force
    if norm(forces).max() > 2 * MAX_NEWTONS:
        node.fail(f"together they pass the limit of {2 * MAX_NEWTONS} N")
    return forces if node.items() else None
