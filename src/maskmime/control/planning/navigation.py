"""Walks a character to a point: round what is in the way, and giving way to others."""

import cmath

import numpy as np

from maskmime.control.commands.surroundings import Surroundings
from maskmime.control.planning.giving_way import give_way
from maskmime.control.planning.wayfinding import SPACING, Way, find_way, is_clear
from maskmime.control.trajectory import ACCELERATION, RootState, VelocityCommand, limited, turn_between
from maskmime.world.obstacles import Footprint
from maskmime.world.seats import Seat

SPEED = 1.1
_AGILE = 4.0
"""The acceleration with which a way is kept, in m/s²."""
_LAST_STEPS = 0.55
_LOOKAHEAD = round(0.45 / SPACING)
_WINDOW = round(2 / SPACING)
_OFF_THE_WAY, _NEW_GOAL = 0.45, 0.15
_REVIEW = 10
"""Frames between looks at what has moved."""
_ARRIVING = 0.5
"""Within so many metres of its goal, a character turns to face as it is to."""
_TURNING_ROOM = 0.2
"""How much further out than where it will stand the character turns about, in front of a seat."""


class Navigator:
    """One character's way to its present goal."""

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self.way = Way(np.zeros(2, complex))
        self._goal: complex | None = None
        self._prints: list[Footprint] = []
        self._reviewed = -_REVIEW, 0
        """When, and the count of changes that the way was planned for."""
        self._passed = 0
        self._dodge = -1, complex(1)

    @property
    def is_straight(self) -> bool:
        return len(self.way.points) == 2 and self.way.arrives

    def head_for(self, time: int, here: complex, goal: complex) -> None:
        """Call this in each frame. The way is planned again if the goal, an object or the character has strayed."""
        self._passed = self._nearest(here)
        is_new = self._goal is None or abs(goal - self._goal) > _NEW_GOAL or time > self._reviewed[0] + 2 * _REVIEW
        if is_new or time >= self._reviewed[0] + _REVIEW:
            # A movable object that lies on the goal is walked into.
            prints = self.surroundings.footprints()
            movable = self.surroundings.world.movable
            under = [one.owner for one in prints if one.owner in movable and one.distance(np.array(goal)) < 0]
            self._prints = [one for one in prints if one.owner not in under]
            changes = self.surroundings.changes
            if self.is_straight:
                is_stale = not is_clear(here, goal, self._prints)
            else:
                is_stale = changes != self._reviewed[1] or abs(self.way.points[self._passed] - here) > _OFF_THE_WAY
            if is_new or is_stale:
                self.way = find_way(here, goal, self._prints)
                self._goal = goal
                self._passed = 0
            self._reviewed = time, changes
        if self.way.arrives:
            self.way.points[-1] = goal

    def _nearest(self, here: complex) -> int:
        if len(self.way.points) == 2:
            return 0
        return self._passed + int(abs(self.way.points[self._passed : self._passed + _WINDOW] - here).argmin())

    def ahead(self, here: complex) -> tuple[complex, float]:
        """From here, the offset to the point to head for, and the metres that are left."""
        last = len(self.way.points) - 1
        index = min(self._nearest(here) + _LOOKAHEAD, last)
        offset = complex(self.way.points[index]) - here
        return offset, abs(offset) + (last - index) * SPACING

    def velocity_command(self, time: int, root: RootState, speed: float, facing: float | None) -> VelocityCommand:
        """Along the way, and to a stop at its end."""
        offset, left = self.ahead(root.position)
        if left < _ARRIVING and (facing is not None or left < 0.2):
            velocity = limited(offset / 0.4, min(speed, _LAST_STEPS))
            return velocity, root.facing if facing is None else facing, ACCELERATION
        velocity = self.dodged(
            time, cmath.rect(min(speed, left / 0.45), cmath.phase(offset)), complex(self.way.points[-1])
        )
        bearing = cmath.phase(velocity if abs(velocity) > 0.3 else offset)
        # It slows for a sharp turn rather than walking sideways into it.
        return velocity * max(0.35, min(1, 1.15 - abs(turn_between(root.facing, bearing)) / 2)), bearing, _AGILE

    def dodged(self, time: int, velocity: complex, goal: complex | None) -> complex:
        """The velocity, turned or slowed for other characters. The first call in a frame decides how, for the rest."""
        if not (walkers := self.surroundings.walkers):
            return velocity
        if self._dodge[0] != time:
            prints = self.surroundings.world.fixed_footprints if goal is None else self._prints
            self._dodge = time, give_way(walkers, self.surroundings.who, velocity, goal, prints)
        return velocity * self._dodge[1]


class SeatApproach:
    """The walk to one seat, which ends with the character's back to it."""

    def __init__(self, seat: Seat) -> None:
        self.seat = seat
        self.stance = seat.in_front()
        self.turning_point = seat.in_front(_TURNING_ROOM)

    def velocity_command(self, time: int, root: RootState, navigator: Navigator) -> VelocityCommand:
        offset, left = navigator.ahead(root.position)
        if left > 0.6 or not navigator.way.arrives:
            return navigator.velocity_command(time, root, SPEED, None)
        if abs(turn_between(root.facing, self.seat.facing)) < 0.9:
            offset = self.stance - root.position
        return limited(offset / 0.4, _LAST_STEPS), self.seat.facing, ACCELERATION

    def is_there(self, root: RootState, slack: float = 1) -> bool:
        facing = abs(turn_between(root.facing, self.seat.facing))
        return max(abs(root.position - self.stance) / 0.08, abs(root.velocity) / 0.25, facing / 0.25) < slack
