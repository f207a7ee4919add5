"""When a body is down, and when it is up. Heights are above the ground, in metres at the humanoid's size."""

from functools import cache
from typing import Any

import numpy as np

from maskmime.body.model import Body
from maskmime.geometry.rotations import Array

DOWN_PELVIS = 0.3
DOWN_HEAD = 0.4
UP_HEAD = 1.4
LOW_PELVIS = 0.55
LOW_TRUNK = 0.95


def is_down(pelvis_height: Any, head_height: Any) -> Any:
    """Whether it is on the floor. Takes numbers, arrays or tensors."""
    return (pelvis_height < DOWN_PELVIS) | (head_height < DOWN_HEAD)


@cache
def floor_heights(body: Body) -> Array:
    """[B], at the body's own size: a goal that puts a joint below its height here wants the body near the floor."""
    heights = np.full(len(body.names), -np.inf)
    heights[body.indices(*body.parts["torso"][2:])] = LOW_TRUNK
    heights[0] = LOW_PELVIS
    heights *= body.scale
    return heights
