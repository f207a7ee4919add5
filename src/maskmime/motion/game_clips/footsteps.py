"""Plans even footsteps along a steady path. Left to itself, the controller shuffles when it sidesteps or turns."""

from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis

_SWING = 0.36
"""The share of a cycle for which each foot is in the air."""
_LIFT = 0.17
"""Metres that each ankle is asked to rise. The controller lifts it by about a third of that."""
_NARROWEST = 0.17
"""Metres between the ankles, at the humanoid's size, when a sidestep has closed them."""


class Footsteps(NamedTuple):
    """A gait: its velocity (forwards and to the left, in m/s), its turn in rad/s, and the frames in its cycle."""

    velocity: complex
    turn: float
    period: int

    def plan(self, body: Body, frames: int) -> tuple[Array, Array]:
        """From standing at the origin: the ankles' places [T, 2, 3] and rotations [T, 2, 3, 3]."""
        positions, rotations = body.kinematics(body.standing)
        ankles = body.indices("left_ankle", "right_ankle")
        # The path gathers speed over its first cycle, and goes on far enough for the last footprints.
        effort = smoothstep(np.arange(frames + 2 * self.period), 0, self.period)
        headings = np.cumsum(effort) * self.turn / CONTROL_HZ
        path = np.cumsum(effort * np.exp(1j * headings)) * self.velocity / CONTROL_HZ
        closing = abs(self.velocity.imag) * self.period / CONTROL_HZ / 2
        half_width = np.maximum(positions[ankles[0], 1], (_NARROWEST * body.scale + closing * effort) / 2)
        leader = int(self.velocity.imag < 0 or self.turn < 0)
        places, turns = [], []
        for side, (ankle, sign) in enumerate(zip(ankles, (1, -1), strict=True)):
            delay = 0.25 + 0.5 * (side != leader)
            steps, phase = np.divmod(np.arange(frames) / self.period + 1 - delay, 1)
            swing = (phase / _SWING).clip(max=1) * (steps > 0)
            # Each footprint is beside where the path is halfway through that stance.
            stances = (np.array([steps - 1, steps]) - 1 + delay + (1 + _SWING) / 2) * self.period
            before, after = np.where([steps > 1, steps > 0], stances.round(), 0).astype(int)
            prints = path + (positions[ankle, 0] + 1j * sign * half_width) * np.exp(1j * headings)
            way = smoothstep(swing)
            place = prints[before] + way * (prints[after] - prints[before])
            height = positions[ankle, 2] + _LIFT * body.scale * np.sin(np.pi * swing) ** 1.5
            places.append(np.column_stack([place.real, place.imag, height]))
            turns.append(
                about_axis(2, headings[before] + way * (headings[after] - headings[before])) @ rotations[ankle]
            )
        return np.stack(places, 1), np.stack(turns, 1)
