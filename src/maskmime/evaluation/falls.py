"""Protocols on getting up."""

import math
from itertools import islice

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import UP_HEAD
from maskmime.control.commands import SteerCommand
from maskmime.errors import InputError
from maskmime.evaluation.episodes import VELOCITY_TOLERANCE, Episode, Rng, Rollout, score_episodes, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array, about_axis
from maskmime.world.terrain import FLAT

_UP_BY = 8 * CONTROL_HZ
_RISING_FRAMES = 5 * CONTROL_HZ
_WALKING_BY = 14 * CONTROL_HZ
_MOST_DRAWS = 4
"""Pushes for each fall that is wanted."""


def get_up(body: Body, rng: Rng) -> Episode:
    """From lying rolled to any side, to standing by 8 s, and staying so until 10 s."""
    pose = body.clear_of(body.placed(body.lying, about_axis(0, rng.uniform(0, math.tau)), np.zeros(3)), FLAT.under)

    def score(rollout: Rollout) -> Score:
        last_low = np.flatnonzero(rollout.positions[:, body.index("head"), 2] < UP_HEAD * body.scale)[-1]
        return Score(last_low < _UP_BY, {"time_s": (last_low + 1) / CONTROL_HZ})

    return Episode(10, [], score, pose, may_fall=True)


def _shove(rng: Rng, frames: int, start: int, newtons: tuple[float, float]) -> Array:
    """For 0.3 s, in any direction."""
    direction = rng.uniform(0, math.tau)
    pushes = np.zeros((frames, 3))
    pushes[start:][:9, :2] = rng.uniform(*newtons) * np.array([math.cos(direction), math.sin(direction)])
    return pushes


def real_falls(evaluator: Evaluator, count: int) -> Result:
    """Standing or walking, it is knocked over. Within 5 s of landing it must be up for good.

    Those that keep their feet are left out, and further ones drawn.
    """
    body = evaluator.body
    head = body.index("head")

    def score(rollout: Rollout) -> Score:
        landed = int(rollout.down.argmax())
        last_low = np.flatnonzero(rollout.positions[:, head, 2] < UP_HEAD * body.scale)[-1:].sum()
        chest = body.kinematics(rollout.qpos[landed : landed + CONTROL_HZ][-1])[1][body.parents[body.parents[head]]]
        figures = {"time_s": (last_low + 1 - landed) / CONTROL_HZ, "face_down_%": 100 * (chest[2, 0] < -0.5)}
        return Score(last_low - landed < _RISING_FRAMES, figures)

    def episode(rng: Rng) -> Episode:
        start = CONTROL_HZ + int(rng.integers(CONTROL_HZ))
        walk = SteerCommand(0, start + CONTROL_HZ // 2, 0, rng.choice([0, 1.2]))
        return Episode(10, [walk], score, pushes=_shove(rng, 10 * CONTROL_HZ, start, (900, 1800)), may_fall=True)

    fallen: list[tuple[Episode, Rollout]] = []
    draws = map(episode, seeded(_MOST_DRAWS * count))
    while len(fallen) < count and (episodes := list(islice(draws, 2 * (count - len(fallen))))):
        fallen += [pair for pair in zip(episodes, evaluator.rollouts(episodes), strict=True) if pair[1].down.any()]
    if not fallen:
        raise InputError("no push knocked the character over, so there is no getting up to measure")
    return summarise(score_episodes(*zip(*fallen[:count], strict=True)))


def knock_down(body: Body, rng: Rng) -> Episode:
    """Walking at 1 m/s, it is pushed at 2 s by 1,000 to 1,600 N for 0.3 s; from 14 to 16 s it must be walking on."""
    walk = SteerCommand(0, 16 * CONTROL_HZ, 0, 1)
    pushes = _shove(rng, walk.end, 2 * CONTROL_HZ, (1000, 1600))

    def score(rollout: Rollout) -> Score:
        slow = rollout.velocity_errors(walk, _WALKING_BY, walk.end).real.mean() < -VELOCITY_TOLERANCE
        return Score(not (slow or rollout.down[_WALKING_BY:].any()), {"fell_%": 100 * rollout.down.any()})

    return Episode(16, [walk], score, pushes=pushes, may_fall=True)
