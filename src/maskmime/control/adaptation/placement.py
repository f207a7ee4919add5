"""Where in the world a source is, while it has both legs and so decides where the character goes."""

import cmath

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.adaptation.splice import WINDOW, Window, travelled
from maskmime.control.trajectory import ACCELERATION, RootState, VelocityCommand, limited, turn_between
from maskmime.geometry.rotations import Array

_MAX_LAG = 0.2
_MAX_FACING_LAG = 0.5
_TURN_RATE = 1.2
"""rad/s at which a source is turned towards where another goal wants to go."""
_TRAVELLING = 0.25
"""A source that gets this many metres within a window is aimed by its travel, and any other by its facing."""
_SECONDS = np.arange(WINDOW) / CONTROL_HZ


class Placement:
    """Keeps a source that leads near the character, and turns it where other goals want to go."""

    def __init__(self, actual: RootState, window: Window) -> None:
        self.position, self.facing = actual.position, actual.facing
        self.drift = actual.velocity - complex(window.steps[0]) * cmath.rect(CONTROL_HZ, actual.facing)
        """The character's velocity beyond the source's when they met, which dies away as a walker's would."""

    def advance(self, actual: RootState, window: Window, command: VelocityCommand | None) -> tuple[Array, Array, Array]:
        """The root's places, facings and added velocities in this frame's window."""
        position = actual.position + limited(self.position - actual.position, _MAX_LAG)
        facing = actual.facing + max(-_MAX_FACING_LAG, min(_MAX_FACING_LAG, turn_between(actual.facing, self.facing)))
        facings = facing + window.facings - window.facings[0]
        if command:
            way = complex(travelled(window.steps, facings)[-1])
            (velocity, wanted, _) = command
            if velocity and abs(way) > _TRAVELLING:
                turn = turn_between(cmath.phase(way), cmath.phase(velocity))
            else:
                turn = turn_between(float(facings.mean()), wanted)
            facings += np.clip(turn * _SECONDS / _SECONDS[-1], -_TURN_RATE * _SECONDS, _TURN_RATE * _SECONDS)
        drifts = self.drift * (1 - ACCELERATION * _SECONDS / max(abs(self.drift), 1e-9)).clip(min=0)
        places = position + travelled(window.steps, facings) + (drifts.cumsum() - drifts) / CONTROL_HZ
        self.position = complex(places[1])
        self.facing = float(facings[1])
        self.drift = complex(drifts[1])
        return places, facings, drifts
