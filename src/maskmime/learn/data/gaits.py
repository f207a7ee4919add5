"""Gaits that the captures hardly show, as targets for training: strafes, sprints and running leaps."""

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.trajectory import TOP_SPEED
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis, heading, norm
from maskmime.motion.clip import Clip
from maskmime.motion.editing import ankles_of, looped, with_ankles
from maskmime.motion.legs import bend_leg, leg_links, sinking
from maskmime.motion.timing import poses_at

_DIRECTIONS = np.radians([45, 60, 75, 90, 105, 120, 135, 157, 180])
_SPEEDS = np.arange(0.35, 1.7, 0.13)
_GRAVITY = 9.81
_NARROWEST = 0.2
"""Metres between the ankles as they pass or close."""
_STAGGER = 0.34
"""Metres by which one foot is ahead of the other in a fast strafe."""
_FASTEST_CYCLE = 0.72
"""Seconds for two steps."""
_RUN_PERIODS = range(17, 26)
_MOST_RUNS = 3
_SPRINT_FRAMES = 50
LEAP_RUN_UP = 28
_FLIGHT, _RUN_ON = 18, 42
_DIP = 0.27
"""Seconds."""


class Run(NamedTuple):
    """A captured run's speed, and one cycle of it on the spot."""

    speed: float
    cycle: Array


def _periodic(forcing: Array, stiffness: Array | float) -> Array:
    """The cycle x for which x'' = stiffness x + forcing. With no stiffness, it has a mean of zero."""
    same = np.eye(len(forcing))
    second = (np.roll(same, 1, 0) + np.roll(same, -1, 0) - 2 * same) * CONTROL_HZ**2
    return np.asarray(np.linalg.pinv(second - stiffness * same) @ forcing)


def strafe(body: Body, velocity: complex) -> Array:
    """Three cycles at a steady velocity, facing +X and going to the left or straight back.

    Sideways, one foot steps out and the other closes. Above a slow walk's speed the feet take separate tracks, so that
    one can pass the other and there need be no flight. The pelvis moves as the forces on those feet would move a mass.
    """
    speed = abs(velocity)
    sideways = float(smoothstep(velocity.imag / speed, 0.75, 0.92))
    stagger = _STAGGER * sideways * float(smoothstep(speed, 0.6, 1.45)) * np.sign(velocity.real + 0.1 * speed)
    period = round(CONTROL_HZ * max(_FASTEST_CYCLE, 1.17 - 0.25 * speed - 0.18 * velocity.imag))
    stance = 0.63 - 0.04 * speed
    stride = velocity * period / CONTROL_HZ
    # Each foot lands at a phase of zero.
    phases = (np.arange(period) / period - np.array([[0.5], [0]])) % 1
    swing = ((phases - stance) / (1 - stance)).clip(0, 1)
    feet = stride * (stance / 2 - phases + smoothstep(swing)) + stagger / 2 * np.array([[-1], [1]])
    apart = feet[0] - feet[1]
    positions, rotations = (np.repeat(part[None], period, 0) for part in body.kinematics(body.standing))
    legs = leg_links(body)
    x, y, z = positions[0, legs[0][2]]
    passing = (2.5 * apart.real**2).clip(max=0.9 - 0.6 * sideways)
    width = max(2 * y, (_NARROWEST - apart.imag - passing).max())
    feet += x + 0.5j * width * np.array([[1], [-1]])

    pressing = np.sin(np.pi * (phases / stance).clip(max=1)).clip(min=1e-9) ** 0.6
    forces = _GRAVITY * pressing / pressing.sum(0).mean()
    pendulum = forces / body.standing[2]
    sway = _periodic(-(pendulum * (feet - x)).sum(0), pendulum.sum(0))
    bounce = 0.8 * _periodic(forces.sum(0) - _GRAVITY, 0)
    # The heel of a foot that trails leaves the floor before its toes do.
    heel = smoothstep(phases, stance - 0.2, stance) * (1 - smoothstep(swing, 0, 0.9)) * min(0.5, 0.4 * speed)
    heel *= velocity.real > -0.3 * speed
    toes = body.offsets[legs[0][3]]
    ankles = np.stack([feet.real, feet.imag, z + (0.05 + 0.025 * speed) * np.sin(np.pi * swing)], -1)
    ankles += toes - about_axis(1, heel) @ toes
    positions += np.column_stack([sway.real, sway.imag, bounce])[:, None]
    need = max(sinking(body, links, ankle, positions).max() for links, ankle in zip(legs, ankles, strict=True))
    positions[..., 2] -= need + 0.008
    for links, arm, ankle, pitch, sign in zip(legs, ("left_arm", "right_arm"), ankles, heel, (1, -1), strict=True):
        bend_leg(body, links, ankle, positions, rotations)
        rotations[:, links[2]] = about_axis(1, pitch) @ rotations[:, links[2]]
        hanging = body.indices(*body.parts[arm][1:])
        pendulous = about_axis(1, 0.35 * sign * (apart.real + stagger)) @ about_axis(0, sign * 0.12 * sideways * speed)
        rotations[:, hanging] = pendulous[:, None] @ rotations[:, hanging]
    qpos = np.tile(body.qpos_from(positions[:, 0], rotations), (3, 1))
    qpos[:, :2] += np.arange(len(qpos))[:, None] / CONTROL_HZ * [velocity.real, velocity.imag]
    return qpos


def strafes(body: Body) -> list[Array]:
    """To both sides, at every direction and speed."""
    left = [strafe(body, cmath.rect(speed, direction)) for direction in _DIRECTIONS for speed in _SPEEDS]
    return [*left, *map(body.mirrored, left)]


def _run_cycle(body: Body, qpos: Array) -> Run | None:
    """A clip's fastest cycle, if it is of a straight run with swinging arms."""
    places = qpos[:, :2] @ [1, 1j]
    longest = _RUN_PERIODS[-1]
    start = int(np.abs(places[longest:] - places[:-longest]).argmax())
    if abs(velocity := (places[start + longest] - places[start]) * CONTROL_HZ / longest) < 2.6:
        return None
    positions, rotations = body.kinematics(qpos[start : start + longest + 1])
    about_root = positions - positions[:, :1]
    gaps = norm(about_root[_RUN_PERIODS] - about_root[0]).mean(1)
    hands = about_root[:, body.indices(*body.joint_sets["hands"]), :2] @ [1, 1j]
    swing = np.ptp((np.diff(hands) * abs(velocity) / velocity).real)
    facing = np.exp(1j * heading(rotations[:, 0])).mean()
    if (
        gaps.min() > 0.05
        or swing < 0.5
        or abs(cmath.phase(velocity / facing)) > 0.2
        or np.ptp(positions[:, 0, 2]) > 0.15
    ):
        return None
    return Run(abs(velocity), looped(body, qpos[start : start + _RUN_PERIODS[gaps.argmin()] + 1]))


def fastest_runs(body: Body, clips: Sequence[Clip]) -> list[Run]:
    long = (clip.qpos for clip in dict.fromkeys(clips) if clip.kind == "upright" and len(clip.qpos) > _RUN_PERIODS[-1])
    runs = sorted((run for qpos in long if (run := _run_cycle(body, qpos))), key=lambda run: -run.speed)
    return [run for run in runs[:_MOST_RUNS] if run.speed > 0.85 * runs[0].speed]


def _on_the_spot(body: Body, run: Run, speed: float, times: Array) -> Array:
    """These frames of a run whose strides are as quick and as long as the speed needs."""
    pace = (speed / run.speed) ** (0.45 if speed > run.speed else 0.05)
    qpos = poses_at(body, np.tile(run.cycle, (8, 1)), pace * times)
    return with_ankles(body, qpos, ankles_of(body, qpos) * [(speed / run.speed / pace) ** 0.7, 1, 1])


def _travelling(body: Body, qpos: Array, speed: float) -> list[Array]:
    qpos[:, 0] += speed * np.arange(len(qpos)) / CONTROL_HZ
    return [qpos, body.mirrored(qpos)]


def sprints(body: Body, runs: Sequence[Run]) -> list[Array]:
    """Up to the top speed."""
    return [
        qpos
        for run in runs
        for speed in np.arange(3.3, TOP_SPEED + 0.3, 0.25)
        for qpos in _travelling(body, _on_the_spot(body, run, speed, np.arange(_SPRINT_FRAMES)), speed)
    ]


def _leap(body: Body, run: Run, speed: float) -> Array:
    """One stride's flight is drawn out and raised, with a dip before it and after it."""
    frames = np.arange(-LEAP_RUN_UP, _FLIGHT + _RUN_ON)
    heights = _on_the_spot(body, run, speed, np.arange(LEAP_RUN_UP + 18))[:, 2]
    apex = LEAP_RUN_UP + 4 + int(heights[LEAP_RUN_UP + 4 :].argmax())
    qpos = _on_the_spot(body, run, speed, apex - 2 + frames - (1 - 4 / _FLIGHT) * frames.clip(0, _FLIGHT))
    since, until = frames / CONTROL_HZ, (_FLIGHT - frames) / CONTROL_HZ
    flying = (_GRAVITY / 2 * since * until).clip(min=0)
    grounded = np.minimum(since, until).clip(-_DIP, 0)
    ankles = ankles_of(body, qpos)
    ankles[..., 2] += 1.15 * flying
    qpos[:, 2] += flying + 0.75 * _GRAVITY / 2 * _FLIGHT / CONTROL_HZ * grounded * (1 + grounded / _DIP) ** 2
    return with_ankles(body, qpos, ankles)


def leaps(body: Body, runs: Sequence[Run]) -> list[Array]:
    """At every speed from a walk's, and off either foot. Each takes off after `LEAP_RUN_UP` frames."""
    speeds = np.arange(1, TOP_SPEED, 0.3)
    return [qpos for run in runs[:1] for speed in speeds for qpos in _travelling(body, _leap(body, run, speed), speed)]
