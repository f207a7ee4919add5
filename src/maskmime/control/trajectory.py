"""A point on the floor that speeds up and turns no faster than a walker can. Planar vectors are complex numbers."""

import math
from typing import NamedTuple

from maskmime.body import CONTROL_HZ

ACCELERATION = 2.5
"""m/s²."""
TURN_RATE = 3.3
"""rad/s."""


def turn_between(start: float, end: float) -> float:
    return math.remainder(end - start, math.tau)


def limited(vector: complex, length: float) -> complex:
    return vector if abs(vector) <= length else vector * (length / abs(vector))


class RootState(NamedTuple):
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
