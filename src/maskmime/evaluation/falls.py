"""Protocols on getting up."""

import math

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import SteerCommand
from maskmime.control.results.report import fallen, speed_along
from maskmime.evaluation.episodes import Episode, Rng
from maskmime.evaluation.results import Score
from maskmime.geometry.rotations import Array, about_axis
from maskmime.world.terrain import FLAT

_ALLOWED = 8 * CONTROL_HZ
_STANDING = {"pelvis": 0.8, "head": 1.3}


def get_up(body: Body, rng: Rng) -> Episode:
    """From lying rolled to any side, to standing by 8 s, and staying so until 10 s."""
    pose = body.clear_of(body.placed(body.lying, about_axis(0, rng.uniform(0, math.tau)), np.zeros(3)), FLAT.under)

    def score(positions: Array, facings: Array) -> Score:
        up = np.asarray((positions[:, body.indices(*_STANDING), 2] > list(_STANDING.values())).all(1))
        return {"time_s": (np.flatnonzero(~up)[-1] + 1) / CONTROL_HZ} if up[_ALLOWED:].all() else None

    return Episode(10, [], score, pose, may_fall=True)


def knock_down(body: Body, rng: Rng) -> Episode:
    """Walking at 1 m/s, it is pushed at 2 s by 1,000 to 1,600 N for 0.3 s; from 14 to 16 s it must be walking on."""
    pushes, direction = np.zeros((16 * CONTROL_HZ, 3)), rng.uniform(0, math.tau)
    pushes[2 * CONTROL_HZ :][:9, :2] = rng.uniform(1000, 1600) * np.array([math.cos(direction), math.sin(direction)])

    def score(positions: Array, facings: Array) -> Score:
        down, last = fallen(body, positions), slice(14 * CONTROL_HZ, None)
        return None if down[last].any() or speed_along(positions[last], 0) < 0.8 else {"fell_%": 100.0 * down.any()}

    return Episode(16, [SteerCommand(0, len(pushes), 0, 1)], score, pushes=pushes, may_fall=True)
