"""Keeps walkers apart. Each picks, of a fan of velocities, the one nearest its wish that brings nobody too close."""

from collections.abc import Sequence

import numpy as np

from maskmime.control.commands.surroundings import Walkers
from maskmime.world.obstacles import Footprint, clearance

ROOM = 0.95
"""Metres between two pelvises at which swinging arms are well apart."""
_CLOSEST = 0.5
_SIGHT = 5.0
_HORIZON = 3.0
"""Seconds."""
_MOST_SEEN = 10
_TURNS = np.radians([0, *(side * angle for angle in (6, 13, 22, 33, 47, 65, 90) for side in (-1, 1))])
_FAN = np.append(np.outer([1, 1.2, 0.7, 0.4], np.exp(1j * _TURNS)).ravel(), 0)
_CROWDING, _WALLS, _STEADINESS, _KEEPING_RIGHT = 14.0, 30.0, 0.5, 0.12
_WALL_ROOM = 0.45
_PROBES = np.array([0.4, 0.8])
"""Seconds ahead at which a velocity must not have led into an obstacle."""


def give_way(walkers: Walkers, who: int, wish: complex, goal: complex | None, prints: Sequence[Footprint]) -> complex:
    """The factor, a turn and a change of speed, by which a walker is to depart from the velocity that it wishes."""
    here = walkers.positions[who]
    offsets = walkers.positions - here
    offsets[who] = _SIGHT
    seen = np.flatnonzero(abs(offsets) < _SIGHT)
    if not len(seen) or abs(wish) < 0.05:
        return 1
    seen = seen[np.argsort(abs(offsets[seen]))[:_MOST_SEEN]]
    offsets, others = offsets[seen], walkers.velocities[seen]
    options = wish * _FAN
    room = np.full(len(seen), ROOM)
    horizon = _HORIZON
    if goal is not None:
        # It may come as near to someone who stands by its goal as the goal is, and it stops there.
        room = np.where(abs(others) < 0.3, (abs(goal - here - offsets) - 0.05).clip(_CLOSEST, ROOM), room)
        horizon = min(_HORIZON, abs(goal - here) / abs(wish))
    closing = options[:, None] - others
    times = ((offsets * closing.conj()).real / (abs(closing) ** 2 + 1e-6)).clip(min(0.3, horizon), horizon)
    shortfalls = (room - abs(offsets - closing * times)).clip(min=0)
    if not shortfalls[0].any():
        return 1
    costs = abs(options - wish) ** 2 / abs(wish) + _STEADINESS * abs(options - walkers.velocities[who]) ** 2
    costs += _CROWDING * (shortfalls * (0.3 + shortfalls) / (0.3 + times)).sum(1) + _KEEPING_RIGHT * _FAN.imag
    if prints:
        walls = clearance(prints, here + options[:, None] * _PROBES, _WALL_ROOM)
        costs += _WALLS * ((_WALL_ROOM - walls) ** 2).sum(1)
    return complex(_FAN[costs.argmin()])
