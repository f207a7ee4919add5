"""A self-contained MJCF of a body, its ground and its seats."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from maskmime.body import PHYSICS_HZ, Body
from maskmime.world.seats import Seat
from maskmime.world.terrain import FLAT, Terrain

RELIEF_LEVELS = 8400
"""A relief's heights are written as whole numbers up to this, which the named terrains' steps divide."""
_SOLID = 'contype="0" conaffinity="1"'
_SEAT_COLOURS = {"sofa": "0.27 0.42 0.52 1"}
_WOOD, _STONE = "0.52 0.34 0.2 1", "0.74 0.76 0.8 1"
_DEPTH = 0.5
"""Solids go this far below the plane, so that nothing pushed into one comes out underneath."""


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value + 0.0:.9g}" for value in values)


def _terrain_xml(terrain: Terrain) -> tuple[str, str]:
    """Assets and geoms. Reliefs that share their heights share an asset."""
    assets: dict[int, str] = {}
    geoms = []
    for i, j, heights in terrain.reliefs:
        (nx, ny), low, span = heights.shape, float(heights.min()), float(np.ptp(heights))
        half = complex(nx - 1, ny - 1) * terrain.cell / 2
        if id(heights) not in assets:
            # MuJoCo scales the elevations to a range of one, and reads the row of greatest y first.
            rows = np.rint((heights.T[::-1] - low) / (span or 1) * RELIEF_LEVELS).astype(int)
            assets[id(heights)] = (
                f'\n<hfield name="relief{len(assets)}" nrow="{ny}" ncol="{nx}" '
                f'size="{_numbers([half.real, half.imag, span or 1e-6, low + _DEPTH])}" '
                f'elevation="{" ".join(map(str, rows.ravel().tolist()))}"/>'
            )
        at, name = terrain.origin + complex(i, j) * terrain.cell + half, f"relief{list(assets).index(id(heights))}"
        place = _numbers([at.real, at.imag, low])
        geoms.append(f'\n<geom type="hfield" hfield="{name}" pos="{place}" material="ground" {_SOLID}/>')
    for i, j, end_i, end_j, height in terrain.blocks:
        half = complex(end_i - i, end_j - j) * terrain.cell / 2
        at = terrain.origin + complex(i, j) * terrain.cell + half
        place = _numbers([at.real, at.imag, (height - _DEPTH) / 2])
        size = _numbers([half.real, half.imag, (height + _DEPTH) / 2])
        geoms.append(f'\n<geom type="box" pos="{place}" size="{size}" rgba="{_STONE}" {_SOLID}/>')
    return "".join(assets.values()), "".join(geoms)


def _seat_geoms(seats: Sequence[Seat]) -> Iterator[str]:
    for number, seat in enumerate(seats):
        quat = _numbers([math.cos(seat.facing / 2), 0, 0, math.sin(seat.facing / 2)])
        for part, box in enumerate(seat.boxes):
            x, y, z = box.centre
            at = seat.to_world(complex(x, y))
            yield (
                f'\n<geom name="{seat.kind}{number}_{part}" type="box" quat="{quat}" size="{_numbers(box.half)}" '
                f'pos="{_numbers([at.real, at.imag, seat.ground + z])}" '
                f'rgba="{_SEAT_COLOURS.get(seat.kind, _WOOD)}" {_SOLID}/>'
            )


def scene_mjcf(body: Body, terrain: Terrain = FLAT, seats: Sequence[Seat] = ()) -> str:
    assets, geoms = _terrain_xml(terrain)
    geoms += "".join(_seat_geoms(seats))
    # With no warm start, a step depends on qpos, qvel and ctrl alone, so any frame of a take replays exactly.
    return f"""<mujoco model="maskmime">
<option timestep="{1 / PHYSICS_HZ!r}" integrator="Euler" solver="Newton" iterations="20" tolerance="1e-6">
<flag eulerdamp="disable" warmstart="disable" island="disable"/>
</option>
<asset>
<texture name="ground" type="2d" builtin="checker" width="64" height="64" rgb1="0.8 0.82 0.85" rgb2="0.7 0.73 0.77"/>
<material name="ground" texture="ground" texuniform="true"/>{assets}
</asset>
<worldbody>
<light pos="0 0 6" dir="0.3 0.2 -1" type="directional"/>
<geom name="ground" type="plane" size="0 0 1" material="ground" {_SOLID}/>{geoms}{body.links_xml}
</worldbody>
{body.drives_xml}
</mujoco>
"""
