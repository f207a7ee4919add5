"""Goals as points and arrows, for a take to carry and a video to draw."""

from collections.abc import Sequence

import numpy as np

from maskmime.control.commands import Command
from maskmime.geometry.rotations import Array
from maskmime.world.terrain import Terrain


def goal_marks(commands: Sequence[Command], terrain: Terrain) -> Array:
    return np.concatenate([np.zeros((0, 6)), *(np.reshape(one.markers(terrain), (-1, 6)) for one in commands)])
