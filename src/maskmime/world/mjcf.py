"""A self-contained model of a scene: its ground, its seats, a body, and any further entities."""

import math
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from maskmime.body import PHYSICS_HZ, Body
from maskmime.body.specs import SOLID_CONTACT, rounded, to_mjcf
from maskmime.world.entities import SEPARATOR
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


def scene_mjcf(
    body: Body, terrain: Terrain = FLAT, seats: Sequence[Seat] = (), entities: Mapping[str, mujoco.MjSpec] | None = None
) -> str:
    """The body is the first entity. Each of `entities` is one tree of bodies with a named root, placed in the world."""
    spec = body.spec()
    spec.modelname = "maskmime"
    _set_options(spec.option)
    _add_plane(spec)
    _add_terrain(spec, terrain)
    for number, seat in enumerate(seats):
        _add_seat(spec, f"{seat.kind}{number}", seat)
    for name, entity in (entities or {}).items():
        spec.attach(entity.copy(), prefix=name + SEPARATOR, frame=spec.worldbody.add_frame())
    return to_mjcf(spec)
