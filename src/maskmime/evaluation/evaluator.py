"""Every simulation that the protocols ask for."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.character import Character
from maskmime.control.commands import Command
from maskmime.control.goals import Target
from maskmime.control.inference.student import ARMS, ROUTES
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, Recording, clip_starts, seeded_noise
from maskmime.control.rollout.tracking import track_clips
from maskmime.control.scene.loader import Scene
from maskmime.control.scene.playing import start_scene
from maskmime.control.spec import NOISE
from maskmime.errors import UnstableSimulationError
from maskmime.evaluation.episodes import Episode, Rollout, score_episodes
from maskmime.evaluation.results import Result, summarise
from maskmime.geometry.rotations import Array, heading, matrix_to_quat
from maskmime.world import Simulator, World

_SETTLING = 45
"""The frames for which a headset's first pose is held, while a character that began by standing takes it up."""


@dataclass(frozen=True)
class Evaluator:
    """The body and the weights under test, and how they are run."""

    body: Body
    weights: str | Path | None = None
    alone: bool = False
    """Run each character by itself, and so on the 8-bit graphs, in place of a batch in float32."""
    aids: bool = True
    """Whether the planner helps the controller."""
    crowd: bool = False
    """Use the arm student too, as a large `Crowd` does."""

    def _runner(self, qpos: Array, qvel: Array, planners: Sequence[Planner], noise: Array) -> ControllerRunner:
        students = (ROUTES, ARMS) if self.crowd else (ROUTES,)
        return ControllerRunner(self.body, qpos, qvel, planners, noise, self.weights, students=students)

    def _batches(self, start: int, end: int) -> list[slice]:
        return [slice(index, index + 1) for index in range(start, end)] if self.alone else [slice(start, end)]

    def track(self, clips: Sequence[Array], joints: str, model: str, world: World) -> Iterator[Recording]:
        for batch in self._batches(0, len(clips)):
            yield from track_clips(self.body, clips[batch], joints, model, self.weights, world, aids=self.aids)

    def follow(self, clips: Sequence[Array], commands: Sequence[Sequence[Command]]) -> Iterator[Recording]:
        """From each clip's start and for as long as it lasts, shown only its commands."""
        for batch in self._batches(0, len(clips)):
            planners = [Planner(self.body, own, aids=self.aids) for own in commands[batch]]
            starts = clip_starts(self.body, clips[batch])
            runner = self._runner(*starts, planners, np.zeros(NOISE))
            yield from runner.run([len(clip) for clip in clips[batch]])

    def follow_live(self, clip: Array) -> Recording:
        """A `Character` is given the clip's head and hands a frame at a time, as a headset would give them."""
        positions, rotations = self.body.kinematics(clip)
        head, *hands = self.body.indices("head", *self.body.joint_sets["hands"])
        quats = matrix_to_quat(rotations[:, head])
        facing = math.degrees(heading(rotations[0, head]))
        character = Character(position=positions[0, head, :2], facing=facing, weights=self.weights)
        steps = 0
        with suppress(UnstableSimulationError):
            for frame in [0] * _SETTLING + list(range(len(clip))):
                targets = [Target(self.body.names[hand], positions[frame, hand]) for hand in hands]
                character.step(Target("head", positions[frame, head], rotation=quats[frame]), *targets)
                steps += 1
        if steps < _SETTLING + len(clip):
            # An unstable character gives no take, so it is scored as one that never set off.
            return Recording(clip[:1], np.zeros(0), np.zeros(0), diverged=True)
        take = character.take()
        played = slice(_SETTLING + 1, None)
        return Recording(take.qpos[played], take.qvel[played], take.ctrl[played], diverged=False)

    def record(self, episodes: Sequence[Episode], first_seed: int) -> list[Recording]:
        """One batch, in one world. Each episode samples the prior with the next seed."""
        body = self.body
        first = episodes[0]
        qpos = np.array([body.standing if one.qpos is None else one.qpos for one in episodes])
        qvel = np.array([np.zeros(body.nv) if one.qvel is None else one.qvel for one in episodes])
        planners = [Planner(body, one.commands, first.world, aids=self.aids) for one in episodes]
        noise = np.array([seeded_noise(first_seed + index) for index in range(len(episodes))])
        runner = self._runner(qpos, qvel, planners, noise)
        if first.hidden is not None:
            runner.hide(np.array([one.hidden for one in episodes]))
        if first.physics:
            assert isinstance(runner.simulator, Simulator)
            masses, frictions = np.array([one.physics for one in episodes]).T
            runner.simulator.vary(masses[:, None], frictions)
            runner.late = True
        pushes = None if first.pushes is None else np.array([one.pushes for one in episodes]).swapaxes(0, 1)
        return runner.run([one.frames for one in episodes], pushes)

    def play(self, scene: Scene) -> Recording:
        return start_scene(self.body, scene, self.weights, ControllerRunner)[0].run([scene.frames + 1], scene.pushes)[0]

    def rollouts(self, episodes: Sequence[Episode]) -> Iterator[Rollout]:
        """Episode i samples the prior with seed i. Neighbours that share a world run as one batch."""
        for world, group in groupby(range(len(episodes)), lambda index: episodes[index].world):
            indices = list(group)
            for batch in self._batches(indices[0], indices[-1] + 1):
                for episode, recording in zip(episodes[batch], self.record(episodes[batch], batch.start), strict=True):
                    yield Rollout.of(self.body, recording, episode.frames, world.terrain)

    def run(self, episodes: Sequence[Episode]) -> Result:
        return summarise(score_episodes(episodes, self.rollouts(episodes)))
