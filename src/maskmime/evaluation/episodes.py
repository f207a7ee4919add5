"""An episode of a task, and the motion that it is scored on."""

import cmath
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import is_down
from maskmime.control.commands import Command, SteerCommand
from maskmime.control.rollout.runner import Recording
from maskmime.evaluation.results import Score
from maskmime.geometry.rotations import Array, heading
from maskmime.world import EMPTY, World
from maskmime.world.terrain import Terrain

Rng = np.random.Generator
TURNING = 2 * CONTROL_HZ
"""The frames that a steered character is given to turn and to get up to speed."""
VELOCITY_TOLERANCE = 0.2
"""How far its mean velocity may then be from the command for a strict success, in m/s."""


class Rollout(NamedTuple):
    """One run's motion, a row for each frame."""

    qpos: Array
    positions: Array
    """[T, B, 3]: the joints, in the world."""
    facings: Array
    down: Array
    diverged: bool

    @classmethod
    def of(cls, body: Body, recording: Recording, frames: int, terrain: Terrain) -> "Rollout":
        """A simulation that went unstable holds its last sound pose, so that it too has errors."""
        qpos = np.pad(recording.qpos, ((0, frames - len(recording.qpos)), (0, 0)), "edge")
        positions, rotations = body.kinematics(qpos)
        trunk = positions[:, body.indices("pelvis", "head")]
        heights = (trunk[..., 2] - terrain.under(trunk)) / body.scale
        return cls(qpos, positions, heading(rotations[:, 0]), is_down(*heights.T), recording.diverged)

    def velocity_errors(self, steer: SteerCommand, start: int, end: int) -> Array:
        """The pelvis's in each step between two frames, in m/s: real along the command, and imaginary across it."""
        steps = np.diff(self.positions[start : end + 1, 0, :2] @ [1, 1j])
        return np.asarray(steps * CONTROL_HZ * cmath.rect(1, -steer.direction) - steer.speed)


class Episode(NamedTuple):
    """What a character is told, where it starts, and how its motion is scored."""

    seconds: float
    commands: Sequence[Command]
    score: Callable[[Rollout], Score]
    qpos: Array | None = None
    """The start, if not standing at the origin."""
    qvel: Array | None = None
    world: World = EMPTY
    pushes: Array | None = None
    may_fall: bool = False
    name: str = ""
    hidden: Array | None = None
    """[P]: parts that are hidden from the controller throughout, with no adapter."""
    physics: tuple[float, float] | None = None
    """A factor for every mass, and the friction, if they differ from the body's. Targets then act one step late."""

    @property
    def frames(self) -> int:
        return round(self.seconds * CONTROL_HZ) + 1


def walking_speed(body: Body, rng: Rng) -> float:
    return rng.uniform(*body.capabilities.walking_speeds)


def seeded(count: int) -> list[Rng]:
    """Episode i draws its task with seed i."""
    return [np.random.default_rng([1, seed]) for seed in range(count)]


def score_episodes(episodes: Sequence[Episode], rollouts: Iterable[Rollout]) -> dict[str, Score]:
    """By name and seed. A fall or an unstable simulation fails an episode, whatever it scores."""
    scores = {}
    for seed, (episode, rollout) in enumerate(zip(episodes, rollouts, strict=True)):
        score = episode.score(rollout)
        if rollout.diverged or (rollout.down.any() and not episode.may_fall):
            score = score._replace(success=False)
        scores[f"{episode.name} {seed}".strip()] = score
    return scores
