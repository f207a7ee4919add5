"""Protocols on getting up."""

import math

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import UP_HEAD
from maskmime.control.commands import SteerCommand
from maskmime.evaluation.episodes import VELOCITY_TOLERANCE, Episode, Rng, Rollout
from maskmime.evaluation.results import Score
from maskmime.geometry.rotations import about_axis
from maskmime.world.terrain import FLAT

_UP_BY = 8 * CONTROL_HZ
_WALKING_BY = 14 * CONTROL_HZ


def get_up(body: Body, rng: Rng) -> Episode:
    """From lying rolled to any side, to standing by 8 s, and staying so until 10 s."""
    pose = body.clear_of(body.placed(body.lying, about_axis(0, rng.uniform(0, math.tau)), np.zeros(3)), FLAT.under)

    def score(rollout: Rollout) -> Score:
        last_low = np.flatnonzero(rollout.positions[:, body.index("head"), 2] < UP_HEAD * body.scale)[-1]
        return Score(last_low < _UP_BY, {"time_s": (last_low + 1) / CONTROL_HZ})

    return Episode(10, [], score, pose, may_fall=True)


def knock_down(body: Body, rng: Rng) -> Episode:
    """Walking at 1 m/s, it is pushed at 2 s by 1,000 to 1,600 N for 0.3 s; from 14 to 16 s it must be walking on."""
    walk = SteerCommand(0, 16 * CONTROL_HZ, 0, 1)
    direction = rng.uniform(0, math.tau)
    pushes = np.zeros((walk.end, 3))
    pushes[2 * CONTROL_HZ :][:9, :2] = rng.uniform(1000, 1600) * np.array([math.cos(direction), math.sin(direction)])

    def score(rollout: Rollout) -> Score:
        slow = rollout.velocity_errors(walk, _WALKING_BY, walk.end).real.mean() < -VELOCITY_TOLERANCE
        return Score(not (slow or rollout.down[_WALKING_BY:].any()), {"fell_%": 100 * rollout.down.any()})

    return Episode(16, [walk], score, pushes=pushes, may_fall=True)
