"""Protocols for a robot alone: walking clips, and punching on the move with the physics as trained or altered."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import AdaptCommand, SteerCommand
from maskmime.control.generator import Generator
from maskmime.control.results.part_errors import streamed_gaps
from maskmime.control.results.report import speed_along
from maskmime.control.rollout.runner import ControllerRunner
from maskmime.evaluation.episodes import Episode, record_episodes, score_episodes, seeded, walking_speed
from maskmime.evaluation.gestures import shows
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import Clip
from maskmime.world import Simulator

CLOSE_MM = 60
MASS_ERROR, FRICTION = 0.1, 0.6
_SECONDS, _TURNING = 12, 2 * CONTROL_HZ
_ARMS = ("arms", "right_arm", "left_arm")


def walking_clips(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for clip in clips if "walk" in clip.caption.lower()]


def _alter(cast: ControllerRunner) -> None:
    """Every other robot is too heavy, and the rest too light."""
    assert isinstance(cast.simulator, Simulator)
    count = len(cast.directors)
    cast.simulator.vary(1 + MASS_ERROR * (-1.0) ** np.arange(count)[:, None], np.full(count, FRICTION))
    cast.late = True


def walk_and_punch(body: Body, count: int, weights: str | Path | None, *, altered: bool) -> Result:
    """Only a fall fails an episode. The figures tell whether it did walk, and did punch."""
    generator, frames = Generator(weights), _SECONDS * CONTROL_HZ

    def episode(seed: int, rng: np.random.Generator) -> Episode:
        walk = SteerCommand(0, frames, rng.uniform(-math.pi, math.pi), walking_speed(body, rng))
        cue = AdaptCommand.of_text(body, 0, frames, [_ARMS[seed % len(_ARMS)]], "punch", generator, seed)

        def score(positions: Array, facings: Array) -> Score:
            gaps, speed = (
                streamed_gaps(body, cue, positions, facings),
                speed_along(positions[_TURNING:], walk.direction),
            )
            return gaps and {"tracking_mm": 1000 * gaps.tracking, "speed_error_cm/s": 100 * abs(speed - walk.speed)}

        return Episode(_SECONDS, [walk, cue], score)

    episodes = [episode(*pair) for pair in enumerate(seeded(count))]
    recordings = list(record_episodes(body, episodes, weights, _alter if altered else None))
    scores = score_episodes(body, episodes, recordings)
    for seed, ((name, score), recording) in enumerate(zip(scores.items(), recordings, strict=True)):
        if score is not None:
            punching = shows(body, "punch", recording.qpos, [_ARMS[seed % len(_ARMS)]])
            scores[name] = {**score, "always_punching_%": 100.0 * punching}
    return summarise(scores)
