"""Protocols with seats: each episode has its own, of one of training's four shapes, and of a random size."""

import cmath
import math
from typing import Literal

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command, SitCommand, SteerCommand
from maskmime.control.commands.sit import SEATED_WITHIN, seat_distance
from maskmime.evaluation.episodes import Episode, Rng, Rollout, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score
from maskmime.geometry.rotations import norm
from maskmime.world import World
from maskmime.world.landscapes import Kind, landscape
from maskmime.world.placement import standing_on
from maskmime.world.seats import HIGHEST, LOWEST, SEAT_KINDS, SIZES, Seat
from maskmime.world.terrain import Terrain

Use = Literal["sit", "lie"]
_PLACES = [18 * complex(i, j) for i in range(-2, 3) for j in range(-2, 3)]
"""Where the seats of one batch stand, too far apart to matter to each other."""
_SECONDS = 18
_STAY = 2 * CONTROL_HZ
"""It must be on the seat for the last so many frames."""
_LEAVING_SECONDS = 8
_LEFT = 2.0
"""Metres from where it sat."""


def _seat(terrain: Terrain, place: complex, use: Use, rng: Rng) -> Seat:
    kind = "sofa" if use == "lie" else SEAT_KINDS[rng.integers(len(SEAT_KINDS))]
    depth, width = np.multiply(SIZES[kind], rng.uniform(0.9, 1.1, 2)).tolist()
    place += complex(*rng.uniform(-1, 1, 2).tolist())
    facing = rng.uniform(0, math.tau)
    height = rng.uniform(LOWEST, HIGHEST)
    return Seat(kind, place, facing, height, float(terrain.height(place)), depth, width)


def _episode(body: Body, world: World, seat: Seat, use: Use, rng: Rng, *, leaves: bool) -> Episode:
    start = seat.position + cmath.rect(rng.uniform(2, 10), rng.uniform(0, math.tau))
    joints = body.indices("pelvis", "head") if use == "lie" else body.indices("pelvis")
    end = _SECONDS * CONTROL_HZ
    seconds = _SECONDS + _LEAVING_SECONDS * leaves
    commands: list[Command] = [SitCommand(0, end, seat, use == "lie")]
    if leaves:
        commands.append(SteerCommand(end, seconds * CONTROL_HZ, rng.uniform(0, math.tau), 1.0))

    def score(rollout: Rollout) -> Score:
        distances = seat_distance(seat, rollout.positions[: end + 1, joints]).max(1)
        gone = float(norm(rollout.positions[-1, 0, :2] - rollout.positions[end, 0, :2]))
        return Score(
            distances[-_STAY:].max() <= SEATED_WITHIN and (not leaves or gone >= _LEFT),
            {"least_distance_cm": 100 * distances.min(), "final_distance_cm": 100 * distances[-1]},
        )

    qpos = standing_on(body, world.terrain, start, rng.uniform(0, math.tau))
    return Episode(seconds, commands, score, qpos, world=world)


def use_seats(evaluator: Evaluator, use: Use, ground: Kind, count: int, *, leaves: bool) -> Result:
    terrain = landscape(ground)
    rngs = seeded(count)
    episodes: list[Episode] = []
    for first in range(0, count, len(_PLACES)):
        batch = rngs[first : first + len(_PLACES)]
        seats = tuple(_seat(terrain, place, use, rng) for place, rng in zip(_PLACES, batch, strict=False))
        world = World(terrain, seats)
        episodes += [
            _episode(evaluator.body, world, seat, use, rng, leaves=leaves)
            for seat, rng in zip(seats, batch, strict=True)
        ]
    return evaluator.run(episodes)
