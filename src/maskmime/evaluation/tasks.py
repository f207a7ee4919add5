"""Protocols on steering, paths, reaching and standing. A fall fails an episode."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import REACH_FRAMES, PathCommand, PoseCommand, SteerCommand
from maskmime.control.results.report import path_errors, speed_along
from maskmime.control.rollout.runner import clip_starts
from maskmime.control.scene.world import standing_on
from maskmime.evaluation import quality
from maskmime.evaluation.episodes import Episode, Rng, walking_speed
from maskmime.evaluation.results import Score
from maskmime.geometry.rotations import Array, heading, norm, wrap_angle
from maskmime.motion.clip import Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import anywhere

_TURNING = 2 * CONTROL_HZ
_WALK_SWING, _WALK_STRIDE = 0.1, 0.4
"""The least travel of each hand and of each foot, in metres, that counts as a walk at 1.2 m/s."""


def steering(body: Body, rng: Rng, *, free_facing: bool = False, world: World = EMPTY) -> Episode:
    cues = []
    for start in range(0, 18 * CONTROL_HZ, 6 * CONTROL_HZ):
        direction, facing = rng.uniform(-math.pi, math.pi, 2).tolist()
        cues.append(
            SteerCommand(
                start, start + 6 * CONTROL_HZ, direction, walking_speed(body, rng), facing if free_facing else direction
            )
        )

    def score(positions: Array, facings: Array) -> Score:
        errors, swings = [], []
        for cue in cues:
            settled = slice(cue.start + _TURNING, cue.end + 1)
            if np.abs(wrap_angle(facings[settled] - cue.command()[1])).max() > math.pi / 4:
                return None
            errors.append(abs(speed_along(positions[settled], cue.direction) - cue.speed))
            swings.append(quality.swing(body, positions[settled], cue.direction, "hands"))
        return {
            "error_cm/s": 100 * float(np.mean(errors)),
            "foot_slide_cm/s": 100 * quality.foot_slide(body, positions),
            "jerk_m/s^3": quality.jerk(positions),
            "arm_swing_cm": 100 * float(np.mean(swings)),
        }

    return Episode(18, cues, score, world=world)


def path(body: Body, rng: Rng, *, lowest: float = 1.0, world: World = EMPTY) -> Episode:
    """Arcs of 1 to 3 s, each with its own speed, bend and final head height; one in six begins with a sharp turn."""
    cues: list[PathCommand] = []
    time, point, direction, height = 0, 0j, 0.0, 1.55 * body.scale
    while time < 30 * CONTROL_HZ:
        steps = min(int(rng.integers(5, 16)), (30 * CONTROL_HZ - time) // 6)
        direction += rng.uniform(-math.pi, math.pi) * (rng.random() < 1 / 6)
        speed, bend, points = rng.uniform(0, 1.5) * body.scale, rng.normal(0, 0.6), [point]
        for _ in range(steps):
            direction += bend * 0.2
            points.append(points[-1] + cmath.rect(speed * 0.2, direction))
        heights = np.linspace(height, body.scale * rng.uniform(lowest, 1.55), len(points)).tolist()
        cues.append(PathCommand(time, time + 6 * steps, points, heights))
        time, point, height = cues[-1].end, points[-1], heights[-1]

    def score(positions: Array, facings: Array) -> Score:
        errors = np.concatenate([path_errors(body, cue, positions, world.terrain) for cue in cues])
        return None if errors.max() > 2 else {"error_cm": 100 * errors.mean()}

    return Episode(30, cues, score, world=world)


def reach(body: Body, rng: Rng, *, world: World = EMPTY) -> Episode:
    spot, hand = cmath.rect(math.sqrt(rng.random()), rng.uniform(0, math.tau)), body.index("right_hand")
    target = np.array([spot.real, spot.imag, body.scale * rng.uniform(0.3, 1.6)])
    start = 0j if world.terrain.is_flat else anywhere(rng)
    target[:2] += start.real, start.imag
    cue = PoseCommand.empty(body, 0, REACH_FRAMES, 5 * CONTROL_HZ)
    cue.set_joint(hand, target, None)

    def score(positions: Array, facings: Array) -> Score:
        errors = norm(positions[REACH_FRAMES:, hand] - cue.in_world(world.terrain)[hand])
        return None if errors[0] > 0.5 else {"error_cm": 100 * errors.mean()}

    return Episode(5, [cue], score, standing_on(body, world.terrain, start, 0), world=world)


def idle(body: Body, rng: Rng) -> Episode:
    def score(positions: Array, facings: Array) -> Score:
        drift = norm(positions[:, 0, :2] - positions[0, 0, :2]).max()
        return {
            "drift_cm": 100 * drift,
            "mean_joint_speed_cm/s": 100 * CONTROL_HZ * norm(np.diff(positions, axis=0)).mean(),
        }

    return Episode(60, [], score)


def walk_off(body: Body, rng: Rng, *, clips: Sequence[Clip]) -> Episode:
    """From any moment of any clip, steer straight on at 1.2 m/s; the last 4 s of 8 must be a walk, arms swinging."""
    clip = clips[int(rng.integers(len(clips)))].qpos
    (qpos,), (qvel,) = clip_starts(body, [clip[rng.integers(len(clip) - 1) :]])
    direction = float(heading(body.local_rotations(qpos)[0]))

    def score(positions: Array, facings: Array) -> Score:
        hands, feet = (quality.swing(body, positions[4 * CONTROL_HZ :], direction, pair) for pair in ("hands", "feet"))
        return (
            {"arm_swing_cm": 100 * hands, "stride_cm": 100 * feet}
            if hands > _WALK_SWING and feet > _WALK_STRIDE
            else None
        )

    return Episode(8, [SteerCommand(0, 8 * CONTROL_HZ, direction, 1.2)], score, qpos, qvel)
