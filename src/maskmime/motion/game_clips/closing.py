"""Bends a cycle until its end meets its start, with the feet held to their footprints."""

import cmath
from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    dot,
    inverse,
    matrix_to_quat,
    quat_to_matrix,
    rotate,
    unit,
)
from maskmime.motion.game_clips.contacts import SIDES, foot_points, foot_speeds
from maskmime.motion.game_clips.leg_ik import with_feet_at

_STIFFNESS = 9.0
"""The weight of accelerations against velocities. Its root is the frames over which a change of velocity fades."""
_ANCHOR = 1e-3
"""The weight of the values themselves, which otherwise may all shift together."""
_GRIP = 1000.0
"""The weight of a planted foot's velocity across the floor."""
_FLOOR = 3.0
"""The weight of its height and tilt."""
_GRIP_SPEEDS = 0.9, 0.3
"""m/s of a sole's slowest point: where the grip begins, and where it is full."""


class Stride(NamedTuple):
    """What one cycle does to the body: a turn about the origin in radians, and then a shift and a rise in metres."""

    turn: float = 0
    shift: complex = 0
    rise: float = 0

    def apply(self, body: Body, qpos: Array) -> Array:
        return body.placed(qpos, about_axis(2, self.turn), np.array([self.shift.real, self.shift.imag, self.rise]))


def periodic(
    values: Array, factor: complex = 1, shift: complex = 0, grip: Array | None = None, hold: Array | None = None
) -> Array:
    """The curves y [N, C] with y[t + N] = factor y[t] + shift that are most like x, the values [N + 1, C].

    They minimise  sum stiffness |y'' - x''|^2 + (1 + grip) |y' - x'|^2 + (anchor + hold) |y - x|^2  all the way round,
    so the seam is a frame like any other. `grip` and `hold` are [N].
    """
    count = len(values) - 1
    difference = np.roll(np.eye(count), 1, 1).astype(type(factor * 1.0))
    difference[-1, 0] = factor
    difference -= np.eye(count)
    # The change c = y - x is solved for. These are what c' and c'' would be if c were zero.
    steps = np.zeros(values[1:].shape, np.result_type(values, difference, shift))
    steps[-1] = factor * values[0] + shift - values[-1]
    bends = difference @ steps
    # At the seam the values have no acceleration of their own, so the mean of their neighbours' stands in.
    speeds = np.diff(values, axis=0)
    usual = (speeds[-1] - speeds[-2] + factor * (speeds[1] - speeds[0])) / 2
    bends[-1] += factor * speeds[0] - speeds[-1] - usual
    second = difference @ difference
    weighted = difference.conj().T * (1 + (0 if grip is None else grip))
    levels = np.eye(count) * (_ANCHOR + (0 if hold is None else hold))
    normal = _STIFFNESS * second.conj().T @ second + weighted @ difference + levels
    return np.asarray(values[:-1] - np.linalg.solve(normal, _STIFFNESS * second.conj().T @ bends + weighted @ steps))


def _continuous(quats: Array) -> Array:
    """Each quaternion [T, ..., 4] on the side of the one before."""
    signs = np.cumprod(np.where(dot(quats[1:], quats[:-1]) < 0, -1, 1), 0)
    return np.concatenate([quats[:1], quats[1:] * signs[..., None]])


def _closed_frame(
    places: Array, quats: Array, stride: Stride, grip: Array | None = None, hold: Array | None = None
) -> tuple[Array, Array]:
    """The path [N + 1, 3] and rotations [N + 1, 4] of something in the world, made to repeat with the stride."""
    plan = periodic(places[:, :2] @ [[1], [1j]], cmath.rect(1, stride.turn), stride.shift, grip)
    height = periodic(places[:, 2:], 1, stride.rise, hold=hold)
    # A turn about Z multiplies both w + iz, which holds the heading, and x + iy, the tilt, by half its angle.
    pairs = _continuous(quats) @ [[1, 0], [0, 1], [0, 1j], [1j, 0]]
    half = cmath.rect(1, stride.turn / 2)
    half *= 1 if np.vdot(half * pairs[0], pairs[-1]).real > 0 else -1
    yaw, tilt = periodic(pairs[:, :1], half, grip=grip), periodic(pairs[:, 1:], half, hold=hold)
    return np.hstack([plan.real, plan.imag, height]), unit(np.hstack([yaw.real, tilt.real, tilt.imag, yaw.imag]))


def close_cycle(body: Body, qpos: Array, stride: Stride) -> Array:
    """A cycle [N + 1, nq] whose last frame is exactly its first after one stride."""
    joints = body.quat_address[1:]
    closed = qpos.astype(float)
    closed[:, joints] = _continuous(closed[:, joints])
    closed = periodic(closed)
    closed[:, joints] = unit(closed[:, joints])
    closed[:, :3], closed[:, 3:7] = _closed_frame(qpos[:, :3], qpos[:, 3:7], stride)

    # Each foot makes up its own gap while it swings. It is held by the middle of its sole.
    positions, rotations = body.kinematics(qpos)
    planted = smoothstep(foot_speeds(foot_points(body, qpos)), *_GRIP_SPEEDS)
    places, turns = [], []
    for side, weight in zip(SIDES, planted.T, strict=True):
        ankle = body.index(f"{side}_ankle")
        sole = body.soles[f"{side}_ankle"].mean(0)
        path = positions[:, ankle] + rotate(rotations[:, ankle], sole)
        path, quats = _closed_frame(path, matrix_to_quat(rotations[:, ankle]), stride, _GRIP * weight, _FLOOR * weight)
        turns.append(quat_to_matrix(quats))
        places.append(path - sole @ inverse(turns[-1]))
    closed = with_feet_at(body, closed, np.stack(places, 1), np.stack(turns, 1))
    return np.concatenate([closed, stride.apply(body, closed[:1])])
