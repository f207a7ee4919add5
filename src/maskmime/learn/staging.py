"""Reference motions that are made for a run: clips fitted to the playground, the use of its seats, and gestures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.graph import LEAVE, LIE, SIT
from maskmime.geometry.rotations import Array, norm
from maskmime.learn.playground import Playground
from maskmime.motion.captions.gestures import gesture_loops
from maskmime.motion.clip import Clip
from maskmime.motion.editing import ankles_of, carried, with_ankles
from maskmime.motion.footing import fit_to_ground
from maskmime.motion.postures import reclining, risings
from maskmime.motion.sitting import find_descents, fit_descent
from maskmime.world.seats import STANCE, Seat

_WINDOW = 7 * CONTROL_HZ
_MOST_FITTED, _FITTED_SHARE = 130_000, 0.25
_DESCENTS = 4
_SETTLING = 12
"""Frames at the end of a descent in which the sitter only straightens up."""
_LANDED = 35
"""The frame of a descent at which the seat takes the weight."""


class Drill(NamedTuple):
    """A way to get from one posture to another. With no seat, it is a way up from the floor, anywhere."""

    qpos: Array
    seat: int | None = None
    aim: int = 0


@dataclass(frozen=True)
class Staging:
    fitted: list[Array] = field(default_factory=list)
    drills: list[Drill] = field(default_factory=list)
    gestures: dict[int, Array] = field(default_factory=dict)


def fitted_clips(body: Body, clips: Sequence[Clip], playground: Playground, rng: np.random.Generator) -> list[Array]:
    """Stretches of the upright clips, mostly ones that travel, each somewhere on the playground's terrain."""
    windows = [
        clip.qpos[start : start + _WINDOW]
        for clip in clips
        for start in range(0, len(clip.qpos) - CONTROL_HZ, _WINDOW - CONTROL_HZ)
        if clip.kind == "upright"
    ]
    if not windows:
        return []
    pace = np.array([norm(np.diff(qpos[::10, :2], axis=0)).mean() * CONTROL_HZ / 10 for qpos in windows])
    chance = 0.04 + pace.clip(max=1.2) ** 2
    count = min(_MOST_FITTED, _FITTED_SHARE * sum(map(len, windows))) / np.average([*map(len, windows)], weights=chance)
    fitted = []
    for index in rng.choice(len(windows), math.ceil(count), p=chance / chance.sum()):
        qpos = body.mirrored(windows[index]) if rng.random() < 0.5 else windows[index]
        qpos = carried(body, qpos, complex(*qpos[:, :2].mean(0)), rng.uniform(0, math.tau), playground.spot(rng))
        fitted.append(fit_to_ground(body, qpos, playground.terrain.height))
    return fitted


def _seat_drills(body: Body, playground: Playground, number: int, down: Array, up: Array) -> list[Drill]:
    seat: Seat = playground.seats[number]

    def placed(qpos: Array) -> Array:
        return carried(body, qpos, 0j, seat.facing, seat.perch, seat.ground)

    def grounded(qpos: Array) -> Array:
        ankles = ankles_of(body, placed(qpos))
        ankles[..., 2] += playground.terrain.under(ankles) - seat.ground
        return with_ankles(body, placed(qpos), ankles)

    descent = fit_descent(body, down, seat.height, STANCE)
    sitting, leaving = grounded(descent), grounded(fit_descent(body, up, seat.height, STANCE))[-_SETTLING::-1]
    drills = [Drill(sitting, number, SIT), Drill(leaving, number, LEAVE)]
    if seat.kind == "sofa":
        tipping = placed(reclining(body, descent[-1], seat.height))
        # A drill that paused on the seat would hold a seated character there for good.
        straight_on = np.concatenate([sitting[:_LANDED], placed(reclining(body, descent[_LANDED], seat.height))])
        drills += [Drill(tipping[-4::-1], number, SIT), Drill(tipping, number, LIE), Drill(straight_on, number, LIE)]
    return drills


def stage_terrain(body: Body, clips: Sequence[Clip], playground: Playground, rng: np.random.Generator) -> Staging:
    return Staging(fitted_clips(body, clips, playground, rng))


def stage_everything(body: Body, clips: Sequence[Clip], playground: Playground, rng: np.random.Generator) -> Staging:
    drills = [Drill(qpos) for qpos in risings(body)]
    descents = [descent for clip in clips if clip.kind == "seat" for descent in find_descents(body, clip.qpos)]
    if plainest := sorted(descents, key=lambda descent: descent.flaws)[: 2 * _DESCENTS]:
        downs, ups = ([d.qpos for d in plainest if d.reversed == way] or [plainest[0].qpos] for way in (False, True))
        for number in range(len(playground.seats)):
            down, up = (ways[rng.integers(min(len(ways), _DESCENTS // 2))] for ways in (downs, ups))
            drills += _seat_drills(body, playground, number, body.mirrored(down) if number % 2 else down, up)
    return Staging(fitted_clips(body, clips, playground, rng), drills, gesture_loops(body, clips))
