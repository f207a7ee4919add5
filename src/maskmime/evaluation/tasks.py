"""Protocols on steering, paths, reaching and standing. A fall fails an episode. Distances are in metres."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import UP_HEAD
from maskmime.control.commands import PathCommand, PoseCommand, SteerCommand
from maskmime.control.commands.pose import REACH_FRAMES
from maskmime.control.rollout.runner import clip_starts
from maskmime.evaluation import quality
from maskmime.evaluation.episodes import TURNING, VELOCITY_TOLERANCE, Episode, Rng, Rollout, walking_speed
from maskmime.evaluation.results import Score
from maskmime.geometry.rotations import heading, norm, wrap_angle
from maskmime.motion.clip import Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import anywhere
from maskmime.world.placement import standing_on

# The paper's limits for a success.
_FACING_LIMIT = math.pi / 4
_PATH_LIMIT = 2.0
_REACH_LIMIT = 0.5
# Those for a strict one.
_STRICT_PATH = 0.5
_STRICT_HEIGHT = 0.2
_STRICT_REACH = 0.1
_STRICT_DRIFT = 0.1

_LOW_HEAD = 1.0
"""The height's error is given apart for the frames in which a path asks for less than this."""
_WALK_SWING, _WALK_STRIDE = 0.1, 0.4
"""The least travel of each hand and of each foot that counts as a walk at 1.2 m/s."""


def steering(body: Body, rng: Rng, *, free_facing: bool = False, world: World = EMPTY) -> Episode:
    steers = []
    span = 6 * CONTROL_HZ
    for start in range(0, 3 * span, span):
        direction, facing = rng.uniform(-math.pi, math.pi, 2).tolist()
        facing = facing if free_facing else direction
        steers.append(SteerCommand(start, start + span, direction, walking_speed(body, rng), facing))

    def score(rollout: Rollout) -> Score:
        settled = [(one, slice(one.start + TURNING, one.end + 1)) for one in steers]
        turned = max(np.abs(wrap_angle(rollout.facings[frames] - one.facing)).max() for one, frames in settled)
        swings = [quality.swing(body, rollout.positions[frames], one.direction, "hands") for one, frames in settled]
        errors = np.array([rollout.velocity_errors(one, one.start + TURNING, one.end) for one in steers])
        figures = {
            "error_cm/s": 100 * np.abs(errors.real.mean(1)).mean(),
            "frame_error_cm/s": 100 * np.abs(errors.real).mean(),
            "foot_slide_cm/s": 100 * quality.foot_slide(body, rollout.positions),
            "jerk_m/s^3": quality.jerk(rollout.positions),
            "arm_swing_cm": 100 * np.mean(swings),
        }
        return Score(turned <= _FACING_LIMIT, figures, np.abs(errors.mean(1)).max() <= VELOCITY_TOLERANCE)

    return Episode(18, steers, score, world=world)


def path(body: Body, rng: Rng, *, lowest: float = 1.0, world: World = EMPTY) -> Episode:
    """Arcs of 1 to 3 s, each with its own speed, bend and final head height; one in six begins with a sharp turn."""
    arcs: list[PathCommand] = []
    time = 0
    point = 0j
    height = 1.55 * body.scale
    direction = 0.0
    while time < 30 * CONTROL_HZ:
        steps = min(int(rng.integers(5, 16)), (30 * CONTROL_HZ - time) // 6)
        direction += rng.uniform(-math.pi, math.pi) * (rng.random() < 1 / 6)
        speed = rng.uniform(0, 1.5) * body.scale
        bend = rng.normal(0, 0.6)
        points = [point]
        for _ in range(steps):
            direction += bend * 0.2
            points.append(points[-1] + cmath.rect(speed * 0.2, direction))
        heights = np.linspace(height, body.scale * rng.uniform(lowest, 1.55), len(points)).tolist()
        arcs.append(PathCommand(time, time + 6 * steps, points, heights))
        time, point, height = arcs[-1].end, points[-1], heights[-1]

    def score(rollout: Rollout) -> Score:
        frames = [(arc, time) for arc in arcs for time in range(arc.start + 1, arc.end + 1)]
        places = np.array([arc.position(time) for arc, time in frames])
        asked = np.array([arc.height(time) for arc, time in frames])
        x, y, z = rollout.positions[1:, body.index("head")].T
        vertical = np.abs(z - world.terrain.height(places) - asked)
        errors = np.hypot(np.abs(x + 1j * y - places), vertical)
        figures = {
            "error_cm": 100 * errors.mean(),
            "height_error_cm": 100 * vertical.mean(),
            "low_height_error_cm": 100 * vertical[asked < _LOW_HEAD * body.scale],
        }
        strict = errors.max() <= _STRICT_PATH and vertical.max() <= _STRICT_HEIGHT
        return Score(errors.max() <= _PATH_LIMIT, figures, strict)

    return Episode(30, arcs, score, world=world)


def reach(body: Body, rng: Rng, *, world: World = EMPTY) -> Episode:
    hand = body.index("right_hand")
    spot = cmath.rect(math.sqrt(rng.random()), rng.uniform(0, math.tau))
    target = np.array([spot.real, spot.imag, body.scale * rng.uniform(0.3, 1.6)])
    start = 0j if world.terrain.is_flat else anywhere(rng)
    target[:2] += start.real, start.imag
    command = PoseCommand.empty(body, 0, REACH_FRAMES, 5 * CONTROL_HZ)
    command.set_joint(hand, target, None)

    def score(rollout: Rollout) -> Score:
        errors = norm(rollout.positions[REACH_FRAMES:, hand] - command.in_world(world.terrain)[hand])
        return Score(errors[0] <= _REACH_LIMIT, {"error_cm": 100 * errors.mean()}, errors.max() <= _STRICT_REACH)

    return Episode(5, [command], score, standing_on(body, world.terrain, start, 0), world=world)


def idle(body: Body, rng: Rng) -> Episode:
    def score(rollout: Rollout) -> Score:
        positions = rollout.positions
        drift = norm(positions[:, 0, :2] - positions[0, 0, :2]).max()
        upright = positions[:, body.index("head"), 2].min() > UP_HEAD * body.scale
        speed = CONTROL_HZ * norm(np.diff(positions, axis=0)).mean()
        settled = positions[TURNING:]
        figures = {
            "drift_cm": 100 * drift,
            "mean_joint_speed_cm/s": 100 * speed,
            "pelvis_sway_cm": 100 * norm(np.ptp(settled[:, 0], axis=0)),
            "foot_travel_cm": 100 * norm(np.ptp(settled[:, body.indices(*body.soles)], axis=0)).max(),
        }
        return Score(True, figures, upright and drift <= _STRICT_DRIFT)

    return Episode(60, [], score)


def walk_off(body: Body, rng: Rng, *, clips: Sequence[Clip]) -> Episode:
    """From any moment of any clip, steer straight on at 1.2 m/s; the last 4 s of 8 must be a walk, arms swinging."""
    clip = clips[int(rng.integers(len(clips)))].qpos
    (qpos,), (qvel,) = clip_starts(body, [clip[rng.integers(len(clip) - 1) :]])
    direction = float(heading(body.local_rotations(qpos)[0]))

    def score(rollout: Rollout) -> Score:
        last = rollout.positions[4 * CONTROL_HZ :]
        hands, feet = (quality.swing(body, last, direction, pair) for pair in ("hands", "feet"))
        return Score(
            hands > _WALK_SWING and feet > _WALK_STRIDE, {"arm_swing_cm": 100 * hands, "stride_cm": 100 * feet}
        )

    return Episode(8, [SteerCommand(0, 8 * CONTROL_HZ, direction, 1.2)], score, qpos, qvel)
