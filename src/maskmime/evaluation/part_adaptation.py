"""Protocols on adapted parts, all while walking: how closely they track, whether they show, and what the gait pays."""

import math
from collections.abc import Sequence
from itertools import cycle, product
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import AdaptCommand, SteerCommand, TrackCommand
from maskmime.control.generator import ARM_BEHAVIOURS, Generator
from maskmime.control.parts import links_of
from maskmime.control.results.part_errors import PartErrors, part_gaps, streamed_gaps
from maskmime.control.results.report import speed_along
from maskmime.control.spec import BLEND_FRAMES
from maskmime.errors import InputError
from maskmime.evaluation.episodes import (
    Episode,
    Rng,
    record_episodes,
    run_episodes,
    score_episodes,
    seeded,
    stays_up,
    walking_speed,
)
from maskmime.evaluation.gestures import shows
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import Clip

_ARMS = ("left_arm", "right_arm", "arms")
_UPPER = (*_ARMS, "torso")
_TORSO_PROMPTS = ("bow", "dance", "sneak", "walk like an old man")
_SECONDS = 6
_FRAMES = _SECONDS * CONTROL_HZ
_SPAN, _TURNING = 4 * CONTROL_HZ, 2 * CONTROL_HZ
_SPEED_TOLERANCE = 0.15


def _figures(gaps: PartErrors | None) -> Score:
    return gaps and {"tracking_mm": 1000 * gaps.tracking, "pose_mm": 1000 * gaps.pose, "tip_mm": 1000 * gaps.tip}


def _walking(body: Body, rng: Rng) -> SteerCommand:
    return SteerCommand(0, _FRAMES, 0, walking_speed(body, rng))


def _behaviours(body: Body, count: int, weights: str | Path | None) -> list[tuple[str, SteerCommand, AdaptCommand]]:
    """Each behaviour of the arms on the left, the right and both, round and round until there are so many."""
    generator = Generator(weights)
    cases = list(product([name for name in ARM_BEHAVIOURS if name in generator.behaviours], _ARMS))
    if not cases:
        raise InputError(f"{weights}: its generator knows no behaviour of the arms; train it on clips that show some")
    return [
        (
            f"{prompt} {part}",
            _walking(body, rng),
            AdaptCommand.of_text(body, 0, _FRAMES, [part], prompt, generator, seed),
        )
        for seed, ((prompt, part), rng) in enumerate(zip(cycle(cases), seeded(count)))
    ]


def _tracked(body: Body, name: str, walk: SteerCommand, cue: AdaptCommand) -> Episode:
    def score(positions: Array, facings: Array) -> Score:
        figures = _figures(streamed_gaps(body, cue, positions, facings))
        miss = abs(speed_along(positions[_TURNING:], walk.direction) - walk.speed)
        return figures and {**figures, "speed_error_cm/s": 100 * miss}

    return Episode(_SECONDS, [walk, cue], score, name=name)


def track_text(body: Body, count: int, weights: str | Path | None) -> Result:
    return run_episodes(body, [_tracked(body, *case) for case in _behaviours(body, count, weights)], weights)


def follow_hands(body: Body, count: int, weights: str | Path | None) -> Result:
    """The episodes, targets and scores of `track_text`, with the hands' positions as goals and no adapter."""

    def episode(name: str, walk: SteerCommand, cue: AdaptCommand) -> Episode:
        # They run on past the end, so that the controller sees as far ahead in the last frame as in any.
        targets = cue.feed(body.standing)(0, _FRAMES + CONTROL_HZ).qpos(body)
        hands = TrackCommand.of(body, targets, body.mask_of("hands") & links_of(body, cue.chosen), placed=False)
        scored = slice(BLEND_FRAMES - 1, _FRAMES)

        def score(positions: Array, facings: Array) -> Score:
            parts = np.tile(cue.chosen, (len(targets[scored]), 1))
            return _figures(part_gaps(body, positions[scored], facings[scored], targets[scored], parts))

        return Episode(_SECONDS, [walk, hands], score, name=name)

    return run_episodes(body, [episode(*case) for case in _behaviours(body, count, weights)], weights)


def excerpt(qpos: Array, frames: int, rng: Rng) -> Array:
    """From any frame that leaves so many more, or else the whole."""
    return qpos[rng.integers(max(1, len(qpos) - frames)) :]


def track_clips(body: Body, clips: Sequence[Clip], count: int, weights: str | Path | None) -> Result:
    def episode(part: str, rng: Rng) -> Episode:
        clip = clips[int(rng.integers(len(clips)))]
        cue = AdaptCommand.of_clip(body, 0, _FRAMES, [part], excerpt(clip.qpos, _FRAMES, rng))
        return _tracked(body, f"{clip.name} {part}", _walking(body, rng), cue)

    return run_episodes(body, [episode(_UPPER[i % len(_UPPER)], rng) for i, rng in enumerate(seeded(count))], weights)


def show_behaviours(body: Body, count: int, weights: str | Path | None) -> Result:
    cases = _behaviours(body, count, weights)
    episodes = [Episode(_SECONDS, [walk, cue], stays_up, name=name) for name, walk, cue in cases]
    recordings = list(record_episodes(body, episodes, weights))
    scores, broken = score_episodes(body, episodes, recordings), set[str]()
    for name, (_, _, cue), recording in zip(scores, cases, recordings, strict=True):
        if scores[name] is None or not shows(body, cue.prompt, recording.qpos, cue.parts):
            scores[name] = None
            broken.add(cue.prompt)
    result = summarise(scores)
    result.figures["always_shown_behaviours"] = len({cue.prompt for _, _, cue in cases} - broken)
    return result


def switch_parts(body: Body, clips: Sequence[Clip], count: int, weights: str | Path | None) -> Result:
    """Three spans back to back, each on other parts than the last, and each from a text or a clip at even odds."""
    generator = Generator(weights)

    def span(start: int, part: str, rng: Rng) -> AdaptCommand:
        prompts = [
            name for name in (ARM_BEHAVIOURS if part in _ARMS else _TORSO_PROMPTS) if name in generator.behaviours
        ]
        if prompts and rng.random() < 0.5:
            prompt, seed = prompts[rng.integers(len(prompts))], int(rng.integers(2**31))
            return AdaptCommand.of_text(body, start, start + _SPAN, [part], prompt, generator, seed)
        qpos = excerpt(clips[int(rng.integers(len(clips)))].qpos, _SPAN, rng)
        return AdaptCommand.of_clip(body, start, start + _SPAN, [part], qpos)

    def episode(rng: Rng) -> Episode:
        walk = SteerCommand(0, 3 * _SPAN, rng.uniform(-math.pi, math.pi), walking_speed(body, rng))
        parts = [_UPPER[index] for index in rng.integers(1, len(_UPPER), 3).cumsum() % len(_UPPER)]
        spans = [span(index * _SPAN, part, rng) for index, part in enumerate(parts)]

        def score(positions: Array, facings: Array) -> Score:
            speeds = [speed_along(positions[max(_TURNING, cue.start) : cue.end + 1], walk.direction) for cue in spans]
            errors = np.abs(np.array(speeds) / walk.speed - 1)
            return None if errors.max() > _SPEED_TOLERANCE else {"speed_error_%": 100 * errors.mean()}

        return Episode(walk.end // CONTROL_HZ, [walk, *spans], score, name=" ".join(parts))

    return run_episodes(body, [episode(rng) for rng in seeded(count)], weights)
