"""Protocols on adapted parts, all while walking: how closely they track, whether they show, and what the gait pays."""

import math
from collections.abc import Sequence
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import AdaptCommand, SteerCommand, TrackCommand
from maskmime.control.generator import ARM_BEHAVIOURS, Generator
from maskmime.control.parts import PartErrors, links_of, part_errors
from maskmime.control.spec import BLEND_FRAMES
from maskmime.errors import InputError
from maskmime.evaluation.episodes import TURNING, VELOCITY_TOLERANCE, Episode, Rng, Rollout, seeded, walking_speed
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.arm_rules import shows
from maskmime.motion.clip import Clip

_ARMS = ("left_arm", "right_arm", "arms")
_UPPER = (*_ARMS, "torso")
_TORSO_PROMPTS = ("bow", "dance", "sneak", "walk like an old man")
_SECONDS = 6
_FRAMES = _SECONDS * CONTROL_HZ
_SPAN = 4 * CONTROL_HZ
_SPEED_TOLERANCE = 0.15
"""The share by which the speed may be off while parts are switched."""
_STRICT_TRACKING = 0.05
"""The tracking error, in metres, that a strict success allows."""


class _Case(NamedTuple):
    name: str
    walk: SteerCommand
    adapt: AdaptCommand


def score_parts(errors: PartErrors | None) -> Score:
    """Parts that never blended in have no errors, and fail."""
    if not errors:
        return Score(False, {}, False)
    figures = {"tracking_mm": 1000 * errors.tracking, "pose_mm": 1000 * errors.pose, "tip_mm": 1000 * errors.tip}
    return Score(True, figures, errors.tracking <= _STRICT_TRACKING)


def score_walking(errors: PartErrors | None, walk: SteerCommand, rollout: Rollout) -> Score:
    """A strict success both tracks the parts and walks as steered."""
    parts = score_parts(errors)
    miss = rollout.velocity_errors(walk, TURNING, walk.end).mean()
    figures = {**parts.figures, "speed_error_cm/s": 100 * abs(miss.real)}
    return Score(parts.success, figures, parts.strict and abs(miss) <= VELOCITY_TOLERANCE)


def _walking(body: Body, rng: Rng) -> SteerCommand:
    return SteerCommand(0, _FRAMES, 0, walking_speed(body, rng))


def _behaviours(evaluator: Evaluator, count: int) -> list[_Case]:
    """Each behaviour of the arms on the left, the right and both, round and round until there are so many."""
    body = evaluator.body
    generator = Generator(evaluator.weights)
    pairs = list(product([name for name in ARM_BEHAVIOURS if name in generator.behaviours], _ARMS))
    if not pairs:
        raise InputError(
            f"{evaluator.weights}: its generator knows no behaviour of the arms; train it on clips that show some"
        )
    cases = []
    for seed, ((prompt, part), rng) in enumerate(zip(cycle(pairs), seeded(count))):
        adapt = AdaptCommand.of_text(body, 0, _FRAMES, [part], prompt, generator, seed)
        cases.append(_Case(f"{prompt} {part}", _walking(body, rng), adapt))
    return cases


def _tracked(body: Body, name: str, walk: SteerCommand, adapt: AdaptCommand) -> Episode:
    def score(rollout: Rollout) -> Score:
        return score_walking(adapt.errors(rollout.positions, rollout.facings), walk, rollout)

    return Episode(_SECONDS, [walk, adapt], score, name=name)


def adapt_to_text(evaluator: Evaluator, count: int) -> Result:
    return evaluator.run([_tracked(evaluator.body, *case) for case in _behaviours(evaluator, count)])


def without_adapter(evaluator: Evaluator, count: int, *, given_hands: bool) -> Result:
    """The episodes, targets and scores of `adapt_to_text`, with only the hands' positions as goals, or nothing."""
    body = evaluator.body
    scored = slice(BLEND_FRAMES - 1, _FRAMES)

    def episode(name: str, walk: SteerCommand, adapt: AdaptCommand) -> Episode:
        # They run on past the end, so that the controller sees as far ahead in the last frame as in any.
        targets = adapt.start_stream(body.standing)(0, _FRAMES + CONTROL_HZ).qpos(body)
        hands = TrackCommand.of(body, targets, body.mask_of("hands") & links_of(body, adapt.chosen), placed=False)

        def score(rollout: Rollout) -> Score:
            parts = np.tile(adapt.chosen, (len(targets[scored]), 1))
            errors = part_errors(body, rollout.positions[scored], rollout.facings[scored], targets[scored], parts)
            return score_walking(errors, walk, rollout)

        return Episode(_SECONDS, [walk, hands] if given_hands else [walk], score, name=name)

    return evaluator.run([episode(*case) for case in _behaviours(evaluator, count)])


def excerpt(qpos: Array, frames: int, rng: Rng) -> Array:
    """From any frame that leaves so many more, or else the whole."""
    return qpos[rng.integers(max(1, len(qpos) - frames)) :]


def adapt_to_clips(evaluator: Evaluator, clips: Sequence[Clip], count: int) -> Result:
    body = evaluator.body

    def episode(part: str, rng: Rng) -> Episode:
        clip = clips[int(rng.integers(len(clips)))]
        adapt = AdaptCommand.of_clip(body, 0, _FRAMES, [part], excerpt(clip.qpos, _FRAMES, rng))
        return _tracked(body, f"{clip.name} {part}", _walking(body, rng), adapt)

    return evaluator.run([episode(*pair) for pair in zip(cycle(_UPPER), seeded(count))])


def show_behaviours(evaluator: Evaluator, count: int) -> Result:
    def episode(name: str, walk: SteerCommand, adapt: AdaptCommand) -> Episode:
        def score(rollout: Rollout) -> Score:
            return Score(shows(evaluator.body, adapt.prompt, rollout.qpos, adapt.parts))

        return Episode(_SECONDS, [walk, adapt], score, name=name)

    cases = _behaviours(evaluator, count)
    result = evaluator.run([episode(*case) for case in cases])
    prompts = {case.adapt.prompt for case in cases}
    always = sum(not any(name.startswith(f"{prompt} ") for name in result.failed) for prompt in prompts)
    return result.adding({"always_shown_behaviours": always})


def switch_parts(evaluator: Evaluator, clips: Sequence[Clip], count: int) -> Result:
    """Three spans back to back, each on other parts than the last, and each from a text or a clip at even odds."""
    body = evaluator.body
    generator = Generator(evaluator.weights)

    def span(start: int, part: str, rng: Rng) -> AdaptCommand:
        prompts = [
            name for name in (ARM_BEHAVIOURS if part in _ARMS else _TORSO_PROMPTS) if name in generator.behaviours
        ]
        if prompts and rng.random() < 0.5:
            prompt = prompts[rng.integers(len(prompts))]
            return AdaptCommand.of_text(body, start, start + _SPAN, [part], prompt, generator, int(rng.integers(2**31)))
        qpos = excerpt(clips[int(rng.integers(len(clips)))].qpos, _SPAN, rng)
        return AdaptCommand.of_clip(body, start, start + _SPAN, [part], qpos)

    def episode(rng: Rng) -> Episode:
        walk = SteerCommand(0, 3 * _SPAN, rng.uniform(-math.pi, math.pi), walking_speed(body, rng))
        parts = [_UPPER[index] for index in rng.integers(1, len(_UPPER), 3).cumsum() % len(_UPPER)]
        spans = [span(index * _SPAN, part, rng) for index, part in enumerate(parts)]

        def score(rollout: Rollout) -> Score:
            misses = [rollout.velocity_errors(walk, max(TURNING, one.start), one.end).real.mean() for one in spans]
            shares = np.abs(misses) / walk.speed
            tracked = [score_parts(one.errors(rollout.positions, rollout.facings)) for one in spans]
            figures = {
                "speed_error_%": 100 * shares.mean(),
                "tracking_mm": np.array([one.figures["tracking_mm"] for one in tracked if one.success]),
            }
            return Score(shares.max() <= _SPEED_TOLERANCE, figures, all(one.strict for one in tracked))

        return Episode(walk.end // CONTROL_HZ, [walk, *spans], score, name=" ".join(parts))

    return evaluator.run([episode(rng) for rng in seeded(count)])
