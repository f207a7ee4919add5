"""Characters on flat ground that are given ever new routes, as the package's own planner makes them."""

import cmath
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import FOREVER, Command, GoToCommand, PathCommand, PoseCommand, SteerCommand
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, clip_starts, seeded_noise
from maskmime.control.trajectory import TOP_SPEED
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import Clip

Act = Callable[[Mapping[str, Array], Array], Array]
"""Gives the PD targets to apply, from the graph's inputs and the teachers' own."""
_GOAL_FRAMES = 4 * CONTROL_HZ
_PUSH_EVERY, _PUSH_FRAMES, _PUSH_NEWTONS = 20 * CONTROL_HZ, 5, 250
"""On average."""
_LONGEST_IDLE = 200
"""Seconds."""


def _steer(time: int, rng: np.random.Generator, slowest: float, fastest: float, *, sideways: bool) -> SteerCommand:
    direction, facing = rng.uniform(-math.pi, math.pi, 2).tolist()
    return SteerCommand(time, FOREVER, direction, rng.uniform(slowest, fastest), facing if sideways else None)


def _path(time: int, rng: np.random.Generator, here: complex, height: float | None) -> PathCommand:
    directions = rng.uniform(0, math.tau) + rng.normal(0, 0.9, 6).cumsum()
    points = here + rng.uniform(0.2, 2) * np.exp(1j * directions).cumsum()
    heights = None if height is None else [height] * (len(points) + 1)
    return PathCommand(time, time + len(points) * CONTROL_HZ, [here, *points.tolist()], heights)


def _reach(body: Body, time: int, rng: np.random.Generator, here: complex) -> PoseCommand:
    pose = PoseCommand.empty(body, time, time + CONTROL_HZ, time + 2 * CONTROL_HZ)
    hand = body.index(rng.choice(body.joint_sets["hands"]))
    pose.set_joint(hand, np.add([here.real, here.imag, 0], rng.uniform([-0.8, -0.8, 0.2], [0.8, 0.8, 1.9])), None)
    return pose


def draw_route(body: Body, time: int, rng: np.random.Generator, here: complex) -> Command | None:
    """The last two are no routes, but a route may begin from where they leave the body."""
    kinds: list[tuple[float, Callable[[], Command | None]]] = [
        (0.14, lambda: None),
        (0.04, lambda: _steer(time, rng, 0, 0, sideways=False)),
        (0.25, lambda: _steer(time, rng, 0.1, 1.9, sideways=False)),
        (0.25, lambda: _steer(time, rng, 0.1, 1.8, sideways=True)),
        (0.14, lambda: _steer(time, rng, 1.8, TOP_SPEED + 0.5, sideways=False)),
        (0.06, lambda: _path(time, rng, here, None)),
        (0.05, lambda: GoToCommand(time, FOREVER, [here + cmath.rect(*rng.uniform(0, [3, math.tau]))], None, 1.2)),
        (0.03, lambda: _path(time, rng, here, rng.uniform(0.6, 1.5))),
        (0.04, lambda: _reach(body, time, rng, here)),
    ]
    return kinds[rng.choice(len(kinds), p=[share for share, _ in kinds])][1]()


class RouteEnv(ControllerRunner):
    """One batch of episodes. A third begin from standing, and the rest from any moment of a clip."""

    def __init__(
        self, body: Body, clips: Sequence[Clip], count: int, weights: Path, rng: np.random.Generator, act: Act
    ) -> None:
        drawn = [clips[index].qpos for index in rng.integers(len(clips), size=count)]
        qpos, qvel = clip_starts(body, [clip[rng.integers(len(clip) - 1) :] for clip in drawn])
        qpos[::3], qvel[::3] = body.standing, 0
        # `track` runs with no noise.
        noise = np.array([seeded_noise(seed) for seed in rng.integers(1 << 62, size=count)])
        noise *= rng.random((count, 1)) < 0.95
        super().__init__(body, qpos, qvel, [Planner(body) for _ in range(count)], noise, weights, students=())
        self.rng = rng
        self.act = act
        self.turn_rates = np.zeros(count)
        """By which each steer is turned in a frame, as a player's stick would."""
        self.idle_offsets = rng.uniform(0, _LONGEST_IDLE, (count, 1)) * (rng.random((count, 1)) < 0.5)
        """These stand in for idling that is longer than an episode."""

    def _draw(self, last: Sequence[Command], here: complex) -> list[Command]:
        """A character's next goals, with any steer first."""
        goal = draw_route(self.body, self.time, self.rng, here)
        return [goal] if goal else []

    def advance(self) -> None:
        """One frame, with any new goals and pushes."""
        rng, count = self.rng, len(self.planners)
        for who in np.flatnonzero(rng.random(count) < (1 / _GOAL_FRAMES if self.time else 1)).tolist():
            goals = self._draw(self.planners[who].commands, complex(*self.qpos[who, :2]))
            self.planners[who].set_commands(goals)
            turns = bool(goals) and isinstance(goals[0], SteerCommand) and rng.random() < 0.3
            self.turn_rates[who] = turns * rng.normal(0, 0.7) / CONTROL_HZ
        for who in np.flatnonzero(self.turn_rates).tolist():
            steer, *others = self.planners[who].commands
            assert isinstance(steer, SteerCommand)
            turned = replace(steer, direction=steer.direction + self.turn_rates[who].item())
            self.planners[who].set_commands([turned, *others])
        pushes, pushed = self.simulator.push, rng.random(count) < 1 / _PUSH_EVERY
        pushes[rng.random(count) < 1 / _PUSH_FRAMES] = 0
        pushes[pushed, :2] = rng.normal(0, _PUSH_NEWTONS, (pushed.sum(), 2))
        self.step()

    def _infer(self, inputs: Mapping[str, Array]) -> list[Array]:
        idle_time = inputs["idle_time"]
        inputs = {**inputs, "idle_time": (idle_time + np.sign(idle_time) * self.idle_offsets).astype(np.float32)}
        ctrl, positions = self.networks.act(inputs)
        return [self.act(inputs, ctrl), positions]
