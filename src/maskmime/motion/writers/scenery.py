"""The terrain, seats and objects near a motion, as meshes, read back from the MJCF that its take carries."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, cross, interpolate_quats, quat_to_matrix, unit
from maskmime.motion.timing import interpolate
from maskmime.motion.writers.bundle import MotionBundle

Colour = tuple[float, float, float]
_MARGIN = 7
_EARTH: tuple[Colour, Colour] = (0.76, 0.8, 0.7), (0.7, 0.75, 0.65)
_LIFT = 0.002
"""So that ground at height zero is drawn over the plane."""
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_SIDES = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)
_BOX = _CORNERS[[[side[i] for i in half] for side in _SIDES for half in ((0, 1, 2), (0, 2, 3))]]
_HIDDEN_GROUP = 3
_MOVABLE = re.compile(r"object\d+/root")
_MOST_METRES = 1e6
_NOT_SELF_CONTAINED = re.compile(
    r"<\s*(?:include|model|attach|extension|replicate|composite|flexcomp)\b|<\s*hfield(?![^<>]*\selevation=)"
)
"""What no take holds, and would have MuJoCo's parser open other files or fill the memory."""


class Prop(NamedTuple):
    """A mesh of one colour."""

    name: str
    colour: Colour
    triangles: Array
    """[F, 3, 3]."""

    @property
    def normals(self) -> Array:
        """[3F, 3], one for each corner."""
        a, b, c = self.triangles.swapaxes(0, 1)
        return np.asarray(unit(cross(b - a, c - a)).repeat(3, 0))


def _sound(values: Array) -> Array:
    if not (np.abs(values) < _MOST_METRES).all():
        raise ValueError("a size or a position is out of range")
    return values


def _relief(asset: mujoco.MjsHField, place: Array, low: Array, high: Array) -> Iterator[Prop]:
    half_x, half_y, span, _ = _sound(asset.size)
    if (np.abs(place[:2] - place[:2].clip(low, high)) > (half_x, half_y)).any():
        return
    heights = _sound(np.fromiter(asset.userdata, float)).reshape(asset.nrow, asset.ncol).T
    x, y = np.linspace(-half_x, half_x, heights.shape[0]), np.linspace(-half_y, half_y, heights.shape[1])
    grid = np.stack([*np.meshgrid(x, y, indexing="ij"), heights * span / (heights.max() or 1) + _LIFT], -1) + place
    i, j = np.nonzero(((grid[1:, 1:, :2] > low) & (grid[:-1, :-1, :2] < high)).all(-1))
    for tone, colour in enumerate(_EARTH):
        a, b = (index[(i + j) % 2 == tone] for index in (i, j))
        corners = np.stack([grid[a, b], grid[a + 1, b], grid[a + 1, b + 1], grid[a, b + 1]], 1)
        yield Prop(f"Terrain{tone}", colour, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3))


def _ball(rings: int = 12) -> Array:
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 2 * rings + 1), np.linspace(0, np.pi, rings + 1))
    grid = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], -1)
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2)
    return np.concatenate([corners[:-1, :, [0, 1, 2]], corners[1:, :, [0, 2, 3]]]).reshape(-1, 3, 3)


def _solid(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> Prop:
    """In its body's frame."""
    if geom.type == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = {asset.name: asset for asset in spec.meshes}[geom.meshname]
        vertices = _sound(np.fromiter(mesh.uservert, float)).reshape(-1, 3)
        triangles = vertices[np.fromiter(mesh.userface, int).reshape(-1, 3)]
        triangles = triangles[cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]).any(1)]
    else:
        triangles = (
            _BOX * _sound(geom.size) if geom.type == mujoco.mjtGeom.mjGEOM_BOX else _ball() * _sound(geom.size[0])
        )
    red, green, blue, _ = _sound(geom.rgba).astype(float).round(6).tolist()
    owner, slash, own = (geom.name or "stairs").partition("/")
    name = (own or owner) if slash else owner.partition("_")[0].capitalize()
    return Prop(name, (red, green, blue), triangles @ quat_to_matrix(_sound(geom.quat)).T + _sound(geom.pos))


def _props(spec: mujoco.MjSpec, low: Array, high: Array) -> Iterator[Prop]:
    assets = {asset.name: asset for asset in spec.hfields}
    for geom in spec.worldbody.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_HFIELD:
            yield from _relief(assets[geom.hfieldname], _sound(geom.pos), low, high)
        elif geom.type != mujoco.mjtGeom.mjGEOM_PLANE and geom.group != _HIDDEN_GROUP:
            prop = _solid(spec, geom)
            prop.triangles[..., 2] = prop.triangles[..., 2].clip(min=-_LIFT)
            if prop.name == "Stairs":
                prop.triangles[..., :2] = prop.triangles[..., :2].clip(low, high)
            if (np.ptp(prop.triangles, axis=(0, 1)) > 0).all():
                yield prop


@contextmanager
def _parsed(mjcf: str) -> Iterator[mujoco.MjSpec]:
    try:
        if _NOT_SELF_CONTAINED.search(mjcf):
            raise ValueError("it is not self-contained")
        yield mujoco.MjSpec.from_string(mjcf)
    except (TypeError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"the take's mjcf cannot be drawn ({error}); simulate it again") from error


def character_motions(bundle: MotionBundle) -> list[Array]:
    """Each character's `qpos`."""
    if (count := len(bundle.arrays.get("character_names", ()))) < 2:
        return [bundle.qpos]
    return list(np.split(bundle.arrays["qpos"][:, : count * bundle.qpos.shape[1]], count, 1))


def visited(bundle: MotionBundle) -> Array:
    """[K, 2]: all the places that its characters were in."""
    return np.concatenate([qpos[:, :2] for qpos in character_motions(bundle)])


def scenery(bundle: MotionBundle) -> list[Prop]:
    """What stands still."""
    if "mjcf" not in bundle.arrays:
        return []
    places = visited(bundle)
    return props_within(str(bundle.arrays["mjcf"]), places.min(0) - _MARGIN, places.max(0) + _MARGIN)


def props_within(mjcf: str, low: Array, high: Array) -> list[Prop]:
    """Every seat and fixed object, and the terrain between two corners on the floor."""
    merged: dict[tuple[str, Colour], list[Array]] = {}
    with _parsed(mjcf) as spec:
        for name, colour, triangles in _props(spec, low, high):
            merged.setdefault((name, colour), []).append(triangles)
    return [Prop(*key, np.concatenate(parts)) for key, parts in merged.items() if sum(map(len, parts)) > 3]


def movable_props(mjcf: str) -> list[Prop]:
    """The objects that move, each about its own centre, in the order of the state."""
    with _parsed(mjcf) as spec:
        return [_solid(spec, body.geoms[0]) for body in spec.worldbody.bodies if _MOVABLE.fullmatch(body.name)]


def moving_scenery(bundle: MotionBundle, times: Array) -> list[tuple[Prop, Array, Array]]:
    """Each object that moves, with its positions and quaternions at these fractional frames."""
    arrays = bundle.arrays
    if "mjcf" not in arrays or "object_pos" not in arrays:
        return []
    positions, quats = interpolate(arrays["object_pos"], times), interpolate_quats(arrays["object_quat"], times)
    named = zip(movable_props(str(arrays["mjcf"])), arrays["object_names"], strict=False)
    return [(prop._replace(name=str(name)), positions[:, i], quats[:, i]) for i, (prop, name) in enumerate(named)]
