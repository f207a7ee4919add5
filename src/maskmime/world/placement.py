"""Puts a body on the ground."""

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, about_axis
from maskmime.world.terrain import Terrain


def standing_on(body: Body, terrain: Terrain, position: complex, facing: float, *, lying: bool = False) -> Array:
    """The `qpos` of a body at rest there, standing or on its back."""
    pose = body.lying if lying else body.standing
    pose = body.placed(pose, about_axis(2, facing), np.array([position.real, position.imag, 0]))
    return pose if terrain.is_flat else body.clear_of(pose, terrain.under)
