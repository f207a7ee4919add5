"""A point on the floor that speeds up and turns no faster than a walker can. Planar vectors are complex numbers."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from maskmime.body import CONTROL_HZ

ACCELERATION = 2.5
"""m/s²."""
TURN_RATE = 3.3
"""rad/s."""
TOP_SPEED = 5.3
"""The fastest that any character is asked to go, in m/s."""
RUNNING_SPEED = 3.5
"""The same, for a controller from before sprints were taught. Its graph has no input `past_ctrl`."""

VelocityCommand = tuple[complex, float, float]
"""A velocity, a facing, and the acceleration allowed."""


def turn_between(start: float, end: float) -> float:
    return math.remainder(end - start, math.tau)


def limited(vector: complex, length: float) -> complex:
    return vector if abs(vector) <= length else vector * (length / abs(vector))


class RootState(NamedTuple):
    """The root's place on the floor, its velocity and its facing."""

    position: complex
    velocity: complex
    facing: float
    """Radians."""

    def after(self, frames: int, velocity: complex, facing: float, acceleration: float = ACCELERATION) -> "RootState":
        """Where it gets to when asked for this velocity and facing."""
        seconds = frames / CONTROL_HZ
        change = limited(velocity - self.velocity, acceleration * seconds)
        ramp = abs(change) / acceleration
        turn = max(-TURN_RATE * seconds, min(TURN_RATE * seconds, turn_between(self.facing, facing)))
        position = self.position + self.velocity * seconds + change * (seconds - ramp / 2)
        return RootState(position, self.velocity + change, self.facing + turn)


RootTrajectory = Mapping[int, RootState]
"""A route, by frames ahead, which include `GOALS_AHEAD`."""


class CharacterState(NamedTuple):
    """What the planner knows of its character. Heights are above the ground, as if it had the humanoid's size."""

    root: RootState
    head: complex
    head_height: float
    pelvis_height: float
