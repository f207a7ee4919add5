"""A self-contained model of a scene: its ground, its seats and objects, its characters, and their grasps."""

import math
import re
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from maskmime.body import PHYSICS_HZ, Body
from maskmime.body.specs import SOLID_CONTACT, rounded, to_mjcf
from maskmime.world.entities import SEPARATOR, character_prefix, object_body
from maskmime.world.grasps import Grasp
from maskmime.world.objects import RigidObject
from maskmime.world.seats import Seat
from maskmime.world.terrain import FLAT, Terrain

RELIEF_LEVELS = 8400
"""A relief's heights are written as whole numbers up to this, which the named terrains' steps divide."""
_SEAT_COLOURS = {"sofa": (0.27, 0.42, 0.52, 1)}
_WOOD = 0.52, 0.34, 0.2, 1
_STONE = 0.74, 0.76, 0.8, 1
_DEPTH = 0.5
"""Solids go this far below the plane, so that nothing pushed into one comes out underneath."""
_BOX = mujoco.mjtGeom.mjGEOM_BOX
_FIXED_COLOUR = 0.6, 0.5, 0.42, 1
_MOVABLE_COLOURS = (0.85, 0.6, 0.22, 1), (0.78, 0.3, 0.25, 1), (0.3, 0.58, 0.42, 1), (0.35, 0.45, 0.75, 1)
_MOVABLE_CONTACT = {"contype": 1, "conaffinity": 1, "priority": 1}
_SLIDING, _SPINNING, _ROLLING = 0.6, 0.01, 0.04
"""A movable object's friction. A ball's against spinning and rolling are in its radii."""
_FIRST_CHARACTER_BIT = 2
_HIDDEN_GROUP = 3


def _set_options(option: mujoco.MjOption) -> None:
    option.timestep = 1 / PHYSICS_HZ
    option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    option.solver = mujoco.mjtSolver.mjSOL_NEWTON
    option.iterations = 20
    option.tolerance = 1e-6
    # With no warm start, a step depends on qpos, qvel and ctrl alone, so any frame of a take replays exactly.
    off = mujoco.mjtDisableBit
    option.disableflags = int(off.mjDSBL_EULERDAMP) | int(off.mjDSBL_WARMSTART) | int(off.mjDSBL_ISLAND)


def _add_plane(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        name="ground",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        width=64,
        height=64,
        rgb1=(0.8, 0.82, 0.85),
        rgb2=(0.7, 0.73, 0.77),
    )
    spec.add_material(name="ground", texuniform=True).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "ground"
    world = spec.worldbody
    world.add_light(pos=(0, 0, 6), dir=(0.3, 0.2, -1), type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
    world.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), material="ground", **SOLID_CONTACT)


def _add_terrain(spec: mujoco.MjSpec, terrain: Terrain) -> None:
    """Reliefs that share their heights share an asset."""
    assets: dict[int, str] = {}
    for i, j, heights in terrain.reliefs:
        columns, rows = heights.shape
        low = float(heights.min())
        half = complex(columns - 1, rows - 1) * terrain.cell / 2
        if id(heights) not in assets:
            assets[id(heights)] = f"relief{len(assets)}"
            span = float(np.ptp(heights))
            spec.add_hfield(
                name=assets[id(heights)],
                nrow=rows,
                ncol=columns,
                size=rounded([half.real, half.imag, span or 1e-6, low + _DEPTH]),
                # MuJoCo scales these to a range of one.
                userdata=np.rint((heights.T - low) / (span or 1) * RELIEF_LEVELS).ravel().tolist(),
            )
        at = terrain.origin + complex(i, j) * terrain.cell + half
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_HFIELD,
            hfieldname=assets[id(heights)],
            pos=rounded([at.real, at.imag, low]),
            material="ground",
            **SOLID_CONTACT,
        )
    for i, j, end_i, end_j, height in terrain.blocks:
        half = complex(end_i - i, end_j - j) * terrain.cell / 2
        at = terrain.origin + complex(i, j) * terrain.cell + half
        place = rounded([at.real, at.imag, (height - _DEPTH) / 2])
        size = rounded([half.real, half.imag, (height + _DEPTH) / 2])
        spec.worldbody.add_geom(type=_BOX, pos=place, size=size, rgba=_STONE, **SOLID_CONTACT)


def _add_seat(spec: mujoco.MjSpec, name: str, seat: Seat) -> None:
    for part, box in enumerate(seat.boxes):
        x, y, z = box.centre
        at = seat.to_world(complex(x, y))
        spec.worldbody.add_geom(
            name=f"{name}_{part}",
            type=_BOX,
            pos=rounded([at.real, at.imag, seat.ground + z]),
            quat=rounded([math.cos(seat.facing / 2), 0, 0, math.sin(seat.facing / 2)]),
            size=rounded(box.half),
            rgba=_SEAT_COLOURS.get(seat.kind, _WOOD),
            **SOLID_CONTACT,
        )


def _add_shape(spec: mujoco.MjSpec, body: mujoco.MjsBody, prefix: str, thing: RigidObject, **shared: object) -> None:
    """The geom that is seen has the letters and digits of the object's name. A mesh's hulls are hidden."""
    shape = thing.shape
    name = prefix + re.sub(r"\W", "", thing.name)[:60]
    solid = SOLID_CONTACT if thing.mass is None else _MOVABLE_CONTACT | {"friction": (_SLIDING, 0, 0)}
    if shape.vertices is None or shape.faces is None:
        geom = body.add_geom(name=name, size=rounded(shape.size / 2), mass=thing.mass or 0, **solid, **shared)
        geom.type = _BOX if shape.kind == "box" else mujoco.mjtGeom.mjGEOM_SPHERE
        if shape.kind == "ball" and thing.mass:
            geom.condim = 6
            geom.friction[1:] = rounded(np.multiply((_SPINNING, _ROLLING), shape.size[0] / 2))
        return
    shared["type"] = mujoco.mjtGeom.mjGEOM_MESH
    shell = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    # MuJoCo wants four vertices.
    seen = np.resize(shape.vertices, (max(4, len(shape.vertices)), 3)).round(5).ravel().tolist()
    spec.add_mesh(name=name, inertia=shell, uservert=seen, userface=shape.faces.ravel().tolist())
    body.add_geom(name=name, meshname=name, mass=0, contype=0, conaffinity=0, **shared)
    bulks = np.array([np.ptp(hull.vertices, axis=0).prod() for hull in shape.hulls])
    for part, (hull, mass) in enumerate(
        zip(shape.hulls, rounded((thing.mass or 0) * bulks / bulks.sum()), strict=True)
    ):
        own = f"{prefix}hull-{part}"
        spec.add_mesh(name=own, maxhullvert=64, uservert=hull.vertices.round(5).ravel().tolist())
        body.add_geom(name=own, meshname=own, mass=mass, group=_HIDDEN_GROUP, **solid, **shared)


def _add_objects(spec: mujoco.MjSpec, objects: Sequence[RigidObject]) -> None:
    moving = 0
    for number, thing in enumerate(objects):
        quat = rounded([math.cos(thing.facing / 2), 0, 0, math.sin(thing.facing / 2)])
        place = {"pos": rounded(thing.start.position), "quat": quat}
        prefix = f"shape{number}{SEPARATOR}"
        if thing.mass is None:
            _add_shape(spec, spec.worldbody, prefix, thing, rgba=_FIXED_COLOUR, **place)
            continue
        body = spec.worldbody.add_body(name=object_body(moving), **place)
        body.add_freejoint()
        _add_shape(spec, body, prefix, thing, rgba=_MOVABLE_COLOURS[moving % len(_MOVABLE_COLOURS)])
        moving += 1


def _character(body: Body, index: int, count: int) -> mujoco.MjSpec:
    """Each of several has a contact bit of its own, and touches those of the others."""
    spec = body.spec()
    own = 1 << (_FIRST_CHARACTER_BIT + index)
    for geom in spec.geoms if count > 1 else ():
        if geom.contype or geom.conaffinity:
            geom.contype |= own
            geom.conaffinity |= (((1 << count) - 1) << _FIRST_CHARACTER_BIT) - own
    return spec


def _add_grasp(spec: mujoco.MjSpec, grasp: Grasp) -> None:
    spec.add_equality(
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=character_prefix(grasp.character) + grasp.hand,
        name2=object_body(grasp.held),
        data=np.pad(grasp.data, (0, mujoco.mjNEQDATA - len(grasp.data))),
        solimp=(0.98, 0.99, 0.001, 0.5, 2),
        active=False,
    )


def scene_mjcf(
    body: Body,
    terrain: Terrain = FLAT,
    seats: Sequence[Seat] = (),
    entities: Mapping[str, mujoco.MjSpec] | None = None,
    *,
    objects: Sequence[RigidObject] = (),
    characters: int = 1,
    grasps: Sequence[Grasp] = (),
) -> str:
    """The state holds the characters, then the movable objects, then `entities`, each a tree with a named root."""
    spec = _character(body, 0, characters)
    spec.modelname = "maskmime"
    _set_options(spec.option)
    if characters > 1 or any(thing.mass for thing in objects):
        # Whatever does not touch is then solved apart, which is quicker.
        spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
    _add_plane(spec)
    _add_terrain(spec, terrain)
    for number, seat in enumerate(seats):
        _add_seat(spec, f"{seat.kind}{number}", seat)
    for index in range(1, characters):
        other = _character(body, index, characters)
        spec.attach(other, prefix=character_prefix(index), frame=spec.worldbody.add_frame())
    _add_objects(spec, objects)
    for name, entity in (entities or {}).items():
        spec.attach(entity.copy(), prefix=name + SEPARATOR, frame=spec.worldbody.add_frame())
    for grasp in grasps:
        _add_grasp(spec, grasp)
    return to_mjcf(spec)
