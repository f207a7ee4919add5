"""The normalised entropy of frame visitation: how evenly simulated motion spreads over reference motion."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import Command, SteerCommand, TextCommand
from maskmime.control.parts import about_root
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import Recording
from maskmime.control.spec import PARTS
from maskmime.control.text.classifier import PromptLabels
from maskmime.evaluation.episodes import Episode, Rng, record_episodes, score_episodes, seeded, stays_up
from maskmime.evaluation.results import Result, summarise
from maskmime.geometry.rotations import Array, heading
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS
from maskmime.motion.clip import Clip

MOST_REFERENCES = 2000
"""Reference frames are thinned evenly to this many, so that there are several simulated frames for each."""
_LOOK_AHEAD = 0.1
"""Seconds: a velocity counts as much as the distance that it covers in this time."""
_SPANS, _SPAN = 4, 3 * CONTROL_HZ
_BATCH = 4096


def frame_features(body: Body, qpos: Array, links: Array) -> Array:
    """[T - 1, F]: these joints' [B] places about the pelvis and their velocities, in the heading frame.

    If the pelvis is among them, its place is its height, and its velocity is over the ground.
    """
    positions, rotations = body.kinematics(qpos)
    facings = heading(rotations[:, 0])
    places = about_root(positions, facings)
    moves = np.diff(places, axis=0)
    moves[:, 0] = about_root(np.stack([positions[:-1, 0], positions[1:, 0]], 1), facings[:-1])[:, 1]
    places[:, 0, 2] = positions[:, 0, 2]
    features = np.concatenate([places[:-1], moves * CONTROL_HZ * _LOOK_AHEAD], -1)[:, links]
    return features.reshape(len(moves), 6 * links.sum()).astype(np.float32)


def normalised_entropy(simulated: Array, references: Array) -> float:
    """H / log N, of the counts of simulated frames [T, F] that are nearest to each of N reference frames [N, F]."""
    if not len(simulated) or len(references) < 2:
        return 0.0
    halves = np.square(references).sum(1) / 2
    batches = np.split(simulated, range(_BATCH, len(simulated), _BATCH))
    nearest = np.concatenate([(halves - rows @ references.T).argmin(1) for rows in batches])
    shares = np.unique(nearest, return_counts=True)[1] / len(nearest)
    return float((shares * np.log(1 / shares)).sum() / math.log(len(references)))


def visitation(
    body: Body, recordings: Sequence[Recording], clips: Sequence[Clip], links: Array, first: int = 0
) -> float:
    """From frame `first` of each recording until any fall, so that flailing on the floor does not count as variety."""
    simulated = []
    for recording in recordings:
        standing = ~np.maximum.accumulate(fallen(body, body.kinematics(recording.qpos)[0]))
        simulated.append(frame_features(body, recording.qpos, links)[standing[1:]][first:])
    references = np.concatenate([frame_features(body, clip.qpos, links) for clip in clips])
    kept = np.linspace(0, len(references) - 1, min(len(references), MOST_REFERENCES)).astype(int)
    return normalised_entropy(np.concatenate(simulated), references[kept])


def _varied(start: int, rng: Rng) -> list[Command]:
    """Plain steering, steering with another facing, a manner of walking, or a gesture on the spot."""
    end, direction, kind = start + _SPAN, rng.uniform(-math.pi, math.pi), rng.integers(4)
    if kind == 0:
        return [SteerCommand(start, end, direction, rng.uniform(0.4, 2.8))]
    if kind == 1:
        return [SteerCommand(start, end, direction, rng.uniform(0, 1.2), rng.uniform(-math.pi, math.pi))]
    if kind == 2:
        manner = int(rng.integers(len(MANNERS)))
        saying = TextCommand(start, end, MANNERS[manner].name, PromptLabels(manner=manner))
        return [SteerCommand(start, end, direction, MANNERS[manner].speed), saying]
    gesture = int(rng.integers(len(GESTURES)))
    return [TextCommand(start, end, GESTURES[gesture].name, PromptLabels(gesture=gesture))]


def visit(body: Body, clips: Sequence[Clip], count: int, weights: str | Path | None, *, masked: bool) -> Result:
    """Masked or not, episode i has the same goals. If masked, one or two parts are hidden throughout each."""

    def episode(rng: Rng) -> Episode:
        cues = [cue for span in range(_SPANS) for cue in _varied(span * _SPAN, rng)]
        hidden = rng.permutation(len(PARTS)) < rng.integers(1, 3)
        return Episode(_SPANS * _SPAN // CONTROL_HZ, cues, stays_up, hidden=hidden if masked else None)

    episodes = [episode(rng) for rng in seeded(count)]
    recordings = list(record_episodes(body, episodes, weights))
    entropy = visitation(body, recordings, clips, np.ones(len(body.names), bool))
    return replace(summarise(score_episodes(body, episodes, recordings)), figures={"entropy": entropy})


def compared(masked: Result, unmasked: Result) -> Result:
    whole = unmasked.figures["entropy"]
    share = {"of_unmasked_%": 100 * masked.figures["entropy"] / whole} if whole else {}
    return replace(masked, figures=masked.figures | share)
