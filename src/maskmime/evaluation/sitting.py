"""Protocols with seats: each episode has a seat of its own, of a size and height that training never saw."""

import cmath
import math
from pathlib import Path
from typing import Literal

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import Command, SitCommand, SteerCommand
from maskmime.control.results.report import SEATED_WITHIN, seat_distance
from maskmime.control.scene.world import standing_on
from maskmime.evaluation.episodes import Episode, Rng, run_episodes
from maskmime.evaluation.results import Result, Score
from maskmime.geometry.rotations import Array, norm
from maskmime.world import World
from maskmime.world.landscapes import Kind, landscape
from maskmime.world.seats import HIGHEST, LOWEST, SEAT_KINDS, SIZES, Seat
from maskmime.world.terrain import Terrain

Use = Literal["sit", "lie"]
_PLACES = [18 * complex(i, j) for i in range(-2, 3) for j in range(-2, 3)]
"""Where the seats of one batch stand, too far apart to matter to each other."""
_SECONDS, _STAY, _LEAVING = 18, 2 * CONTROL_HZ, 8


def _seat(terrain: Terrain, place: complex, use: Use, rng: Rng) -> Seat:
    kind = "sofa" if use == "lie" else SEAT_KINDS[rng.integers(len(SEAT_KINDS))]
    depth, width = np.multiply(SIZES[kind], rng.uniform(0.9, 1.1, 2)).tolist()
    place += complex(*rng.uniform(-1, 1, 2).tolist())
    facing, height = rng.uniform(0, math.tau), rng.uniform(LOWEST, HIGHEST)
    return Seat(kind, place, facing, height, float(terrain.height(place)), depth, width)


def _episode(body: Body, world: World, seat: Seat, use: Use, rng: Rng, *, leaves: bool) -> Episode:
    start = seat.position + cmath.rect(rng.uniform(2, 10), rng.uniform(0, math.tau))
    end, joints = _SECONDS * CONTROL_HZ, body.indices("pelvis", "head")[: 1 + (use == "lie")]
    seconds = _SECONDS + _LEAVING * leaves
    cues: list[Command] = [SitCommand(0, end, seat, use == "lie")]
    if leaves:
        cues.append(SteerCommand(end, seconds * CONTROL_HZ, rng.uniform(0, math.tau), 1.0))

    def score(positions: Array, facings: Array) -> Score:
        distances = seat_distance(seat, positions[: end + 1, joints]).max(1)
        gone = norm(positions[-1, 0, :2] - positions[end, 0, :2])
        if distances[-_STAY:].max() > SEATED_WITHIN or (leaves and gone < 2):
            return None
        return {"least_distance_cm": 100 * distances.min(), "final_distance_cm": 100 * distances[-1]}

    return Episode(seconds, cues, score, standing_on(body, world.terrain, start, rng.uniform(0, math.tau)), world=world)


def use_seats(body: Body, use: Use, ground: Kind, count: int, weights: str | Path | None, *, leaves: bool) -> Result:
    terrain, episodes = landscape(ground), list[Episode]()
    for first in range(0, count, len(_PLACES)):
        rngs = [np.random.default_rng([1, seed]) for seed in range(first, min(count, first + len(_PLACES)))]
        world = World(
            terrain, tuple(_seat(terrain, place, use, rng) for place, rng in zip(_PLACES, rngs, strict=False))
        )
        episodes += [
            _episode(body, world, seat, use, rng, leaves=leaves) for seat, rng in zip(world.seats, rngs, strict=True)
        ]
    return run_episodes(body, episodes, weights)
