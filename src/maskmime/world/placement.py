"""Puts a body on the ground."""

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, about_axis
from maskmime.world.terrain import Terrain
from maskmime.world.world import STEP_HEIGHT, World


def standing_on(body: Body, terrain: Terrain, position: complex, facing: float, *, lying: bool = False) -> Array:
    """The `qpos` of a body at rest there, standing or on its back."""
    pose = body.lying if lying else body.standing
    pose = body.placed(pose, about_axis(2, facing), np.array([position.real, position.imag, 0]))
    return pose if terrain.is_flat else body.clear_of(pose, terrain.under)


def start_in(world: World, body: Body, position: complex, facing: float, *, lying: bool = False) -> Array:
    """As `standing_on`, and on top of any fixed object there that is low enough to be stepped on."""
    pose = standing_on(body, world.terrain, position, facing, lying=lying)
    for part in sorted(world.fixed_parts, key=lambda part: part.vertices[:, 2].max()):
        rise = float(part.top(np.array(position))) - body.sole_points(pose)[:, 2].min()
        pose[2] += rise if 0 < rise <= STEP_HEIGHT + 0.01 else 0
    return pose
