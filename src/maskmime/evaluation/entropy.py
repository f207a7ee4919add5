"""The normalised entropy of frame visitation: how evenly simulated motion spreads over reference motion."""

import math
from collections.abc import Sequence
from itertools import combinations, cycle

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command, SteerCommand, TextCommand
from maskmime.control.spec import PARTS
from maskmime.control.text.classifier import PromptLabels
from maskmime.evaluation.episodes import VELOCITY_TOLERANCE, Episode, Rng, Rollout, score_episodes, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.evaluation.tasks import steering
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, heading
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS
from maskmime.motion.clip import Clip

MOST_REFERENCES = 2000
"""Reference frames are thinned evenly to this many, so that there are several simulated frames for each."""
_LOOK_AHEAD = 0.1
"""Seconds: a velocity counts as much as the distance that it covers in this time."""
_SPANS = 4
_SPAN = 3 * CONTROL_HZ
_SETTLED = 20
"""The velocity is judged in the last so many frames of a span: to reverse a run takes the rest."""
_BATCH = 4096


def frame_features(body: Body, qpos: Array, links: Array) -> Array:
    """[T - 1, F]: these joints' [B] places about the pelvis and their velocities, in the heading frame.

    If the pelvis is among them, its place is its height, and its velocity is over the ground.
    """
    positions, rotations = body.kinematics(qpos)
    facings = heading(rotations[:, 0])
    places = to_heading_frame(positions, positions[:, 0], facings)
    moves = np.diff(places, axis=0)
    moves[:, :1] = to_heading_frame(positions[1:, :1], positions[:-1, 0], facings[:-1])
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


def visitation(body: Body, rollouts: Sequence[Rollout], clips: Sequence[Clip], links: Array, first: int = 0) -> float:
    """From frame `first` of each rollout until any fall, so that flailing on the floor does not count as variety."""
    simulated = [
        frame_features(body, rollout.qpos, links)[~np.maximum.accumulate(rollout.down)[1:]][first:]
        for rollout in rollouts
    ]
    references = np.concatenate([frame_features(body, clip.qpos, links) for clip in clips])
    kept = np.linspace(0, len(references) - 1, min(len(references), MOST_REFERENCES)).astype(int)
    return normalised_entropy(np.concatenate(simulated), references[kept])


def _varied(start: int, rng: Rng) -> list[Command]:
    """Plain steering, steering with another facing, a manner of walking, or a gesture on the spot."""
    end = start + _SPAN
    direction = rng.uniform(-math.pi, math.pi)
    kind = rng.integers(4)
    if kind == 0:
        return [SteerCommand(start, end, direction, rng.uniform(0.4, 2.8))]
    if kind == 1:
        return [SteerCommand(start, end, direction, rng.uniform(0, 1.2), rng.uniform(-math.pi, math.pi))]
    if kind == 2:
        manner = int(rng.integers(len(MANNERS)))
        text = TextCommand(start, end, MANNERS[manner].name, PromptLabels(manner=manner))
        return [SteerCommand(start, end, direction, MANNERS[manner].speed), text]
    gesture = int(rng.integers(len(GESTURES)))
    return [TextCommand(start, end, GESTURES[gesture].name, PromptLabels(gesture=gesture))]


def visit(evaluator: Evaluator, clips: Sequence[Clip], count: int, *, masked: bool) -> Result:
    """Masked or not, episode i has the same goals. If masked, one or two parts are hidden throughout each."""

    def episode(rng: Rng) -> Episode:
        commands = [command for span in range(_SPANS) for command in _varied(span * _SPAN, rng)]
        hidden = rng.permutation(len(PARTS)) < rng.integers(1, 3)

        def score(rollout: Rollout) -> Score:
            steers = [command for command in commands if isinstance(command, SteerCommand)]
            errors = np.abs([rollout.velocity_errors(one, one.end - _SETTLED, one.end).mean() for one in steers])
            return Score(True, {"velocity_error_cm/s": 100 * errors}, bool((errors <= VELOCITY_TOLERANCE).all()))

        return Episode(_SPANS * _SPAN // CONTROL_HZ, commands, score, hidden=hidden if masked else None)

    episodes = [episode(rng) for rng in seeded(count)]
    rollouts = list(evaluator.rollouts(episodes))
    entropy = visitation(evaluator.body, rollouts, clips, np.ones(len(evaluator.body.names), bool))
    return summarise(score_episodes(episodes, rollouts)).adding({"entropy": entropy})


def steer_masked(evaluator: Evaluator, count: int) -> Result:
    """The steering protocol, with each part and each pair of parts hidden in turn, and no adapter."""
    masks = [*combinations(range(len(PARTS)), 1), *combinations(range(len(PARTS)), 2)]
    episodes = []
    for parts, rng in zip(cycle(masks), seeded(count)):
        episode = steering(evaluator.body, rng)
        name = "+".join(PARTS[part] for part in parts)
        episodes.append(episode._replace(hidden=np.isin(range(len(PARTS)), parts), name=name))
    return evaluator.run(episodes)


def compared(masked: Result, unmasked: Result) -> Result:
    whole = unmasked.figures["entropy"]
    return masked.adding({"of_unmasked_%": 100 * masked.figures["entropy"] / whole} if whole else {})
