"""Protocols on the gaits that a game needs: strafing and backing, sprinting, and jumping on the run."""

import math

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import SteerCommand, TextCommand
from maskmime.control.text.classifier import PromptLabels
from maskmime.evaluation import quality
from maskmime.evaluation.episodes import TURNING, VELOCITY_TOLERANCE, Episode, Rng, Rollout
from maskmime.evaluation.results import Score

_MOST_STEPS, _MOST_SLIDE = 3, 0.04
"""A second, and in m/s."""
_SPRINT = 5.0
_JUMP_RISE = 0.25
_JUMP_FRAMES = 3 * CONTROL_HZ // 2


def strafe(body: Body, rng: Rng) -> Episode:
    """Facing +X, to the left, to the right or backwards, at 0.5 to 1.5 m/s."""
    degrees, speed = int(rng.choice([90, -90, 180])), rng.uniform(0.5, 1.5)
    steer = SteerCommand(0, 8 * CONTROL_HZ, math.radians(degrees), speed, 0)

    def score(rollout: Rollout) -> Score:
        positions = rollout.positions[TURNING:]
        steps, slide = quality.cadence(body, positions), quality.foot_slide(body, positions)
        miss = abs(rollout.velocity_errors(steer, TURNING, steer.end).mean())
        figures = {"steps_1/s": steps, "foot_slide_cm/s": 100 * slide, "speed_error_cm/s": 100 * miss}
        return Score(miss <= VELOCITY_TOLERANCE, figures, steps < _MOST_STEPS and slide < _MOST_SLIDE)

    return Episode(8, [steer], score, name=f"{degrees}° {speed:.1f} m/s")


def sprint(body: Body, rng: Rng) -> Episode:
    """From standing, steered any way at 5 m/s for 8 s, and then left to stop."""
    steer = SteerCommand(0, 8 * CONTROL_HZ, rng.uniform(-math.pi, math.pi), _SPRINT)

    def score(rollout: Rollout) -> Score:
        miss = rollout.velocity_errors(steer, 4 * CONTROL_HZ, 7 * CONTROL_HZ).real.mean()
        steps = quality.cadence(body, rollout.positions[4 * CONTROL_HZ : 7 * CONTROL_HZ])
        return Score(abs(miss) <= VELOCITY_TOLERANCE, {"speed_m/s": _SPRINT + miss, "steps_1/s": steps})

    return Episode(12, [steer], score)


def running_jump(body: Body, rng: Rng) -> Episode:
    """At 2.5 to 4 m/s, a jump is asked for at any point of the stride. The pelvis must rise, and the run go on."""
    steer = SteerCommand(0, 9 * CONTROL_HZ, 0, rng.uniform(2.5, 4))
    start = 3 * CONTROL_HZ + int(rng.integers(CONTROL_HZ))
    jump = TextCommand(start, start + _JUMP_FRAMES, "jump", PromptLabels.of(["jump"]))

    def score(rollout: Rollout) -> Score:
        heights = rollout.positions[:, 0, 2]
        rise = heights[start : jump.end].max() - heights[start - CONTROL_HZ : start].mean()
        miss = abs(rollout.velocity_errors(steer, 6 * CONTROL_HZ, 8 * CONTROL_HZ).mean())
        return Score(rise >= _JUMP_RISE and miss <= VELOCITY_TOLERANCE, {"rise_cm": 100 * rise})

    return Episode(9, [steer, jump], score)
