"""Protocols for a robot alone: walking clips, and punching on the move with the physics as trained or altered."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands import AdaptCommand, SteerCommand
from maskmime.control.generator import Generator
from maskmime.evaluation.clips import summarise_clips
from maskmime.evaluation.episodes import Episode, Rng, Rollout, seeded, walking_speed
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.part_adaptation import score_walking
from maskmime.evaluation.results import Result, Score
from maskmime.motion.captions.arm_rules import shows
from maskmime.motion.clip import Clip

_CLOSE_MM = 60
_MASS_ERROR = 0.1
_FRICTION = 0.6
_SECONDS = 12
_ARMS = ("arms", "right_arm", "left_arm")


def walking_clips(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for clip in clips if "walk" in clip.caption.lower()]


def tracked_closely(scores: Mapping[str, Score]) -> Result:
    """A clip whose mean error passes `_CLOSE_MM` fails too."""
    far = {name for name, score in scores.items() if np.greater(score.figures["error_mm"], _CLOSE_MM)}
    return summarise_clips({name: one._replace(success=False) if name in far else one for name, one in scores.items()})


def walk_punch(evaluator: Evaluator, count: int, *, altered: bool) -> Result:
    """Only a fall fails an episode, but a strict success walks as steered and keeps punching.

    If `altered`, every other robot is too heavy, and the rest too light.
    """
    body = evaluator.body
    generator = Generator(evaluator.weights)

    def episode(seed: int, rng: Rng) -> Episode:
        walk = SteerCommand(0, _SECONDS * CONTROL_HZ, rng.uniform(-math.pi, math.pi), walking_speed(body, rng))
        adapt = AdaptCommand.of_text(body, 0, walk.end, [_ARMS[seed % len(_ARMS)]], "punch", generator, seed)

        def score(rollout: Rollout) -> Score:
            walked = score_walking(adapt.errors(rollout.positions, rollout.facings), walk, rollout)
            punching = shows(body, "punch", rollout.qpos, adapt.parts)
            figures = {**walked.figures, "always_punching_%": 100 * punching}
            return Score(walked.success, figures, walked.strict and punching)

        physics = (1 + _MASS_ERROR * (-1) ** seed, _FRICTION) if altered else None
        return Episode(_SECONDS, [walk, adapt], score, physics=physics)

    return evaluator.run([episode(*pair) for pair in enumerate(seeded(count))])
