"""Runs episodes of a task. Episode i draws its task, and samples the prior, with seed i."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import Command
from maskmime.control.planning.planner import Planner
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import ControllerRunner, Recording, seeded_noise
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array, heading
from maskmime.world import EMPTY, World

Rng = np.random.Generator


class Episode(NamedTuple):
    seconds: int
    cues: Sequence[Command]
    score: Callable[[Array, Array], Score]
    """Of the joints' positions [T, B, 3] and the root's heading [T]."""
    qpos: Array | None = None
    """The start, if not standing at the origin."""
    qvel: Array | None = None
    world: World = EMPTY
    pushes: Array | None = None
    may_fall: bool = False
    name: str = ""
    hidden: Array | None = None
    """[P]: parts that are hidden from the controller throughout, with no adapter."""


def walking_speed(body: Body, rng: Rng) -> float:
    return rng.uniform(*((0.3, 1.0) if body.is_robot else (0.6, 1.6)))


def record_episodes(
    body: Body,
    episodes: Sequence[Episode],
    weights: str | Path | None,
    alter: Callable[[ControllerRunner], None] | None = None,
) -> Iterator[Recording]:
    """Neighbours that share a world run as one batch."""
    at_rest = np.zeros(body.nv)
    for world, group in groupby(enumerate(episodes), lambda pair: pair[1].world):
        seeds, batch = zip(*group, strict=True)
        qpos = np.array([body.standing if one.qpos is None else one.qpos for one in batch])
        qvel = np.array([at_rest if one.qvel is None else one.qvel for one in batch])
        directors, noise = [Planner(body, one.cues, world) for one in batch], np.array([*map(seeded_noise, seeds)])
        pushes = None if batch[0].pushes is None else np.stack([one.pushes for one in batch], 1)
        cast = ControllerRunner(body, qpos, qvel, directors, noise, weights)
        if batch[0].hidden is not None:
            cast.hide(np.array([one.hidden for one in batch]))
        if alter:
            alter(cast)
        yield from cast.run([one.seconds * CONTROL_HZ + 1 for one in batch], pushes)


def score_episodes(body: Body, episodes: Sequence[Episode], recordings: Iterable[Recording]) -> dict[str, Score]:
    scores: dict[str, Score] = {}
    for seed, (episode, recording) in enumerate(zip(episodes, recordings, strict=True)):
        positions, rotations = body.kinematics(recording.qpos)
        failed = recording.diverged or (not episode.may_fall and fallen(body, positions, episode.world.terrain).any())
        scores[f"{episode.name} {seed}".strip()] = (
            None if failed else episode.score(positions, heading(rotations[:, 0]))
        )
    return scores


def run_episodes(body: Body, episodes: Sequence[Episode], weights: str | Path | None) -> Result:
    return summarise(score_episodes(body, episodes, record_episodes(body, episodes, weights)))


def stays_up(positions: Array, facings: Array) -> Score:
    """The score of an episode that only a fall can fail."""
    return {}


def seeded(count: int) -> list[Rng]:
    return [np.random.default_rng([1, seed]) for seed in range(count)]


def run_task(body: Body, draw: Callable[[Body, Rng], Episode], count: int, weights: str | Path | None) -> Result:
    return run_episodes(body, [draw(body, rng) for rng in seeded(count)], weights)
