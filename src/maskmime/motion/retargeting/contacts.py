"""Rests hands, elbows, knees and trunk on the floor, and keeps them out of it, by inverse kinematics."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, norm, rotate
from maskmime.motion.retargeting.flight import gravity_shift
from maskmime.motion.retargeting.ik import joint_freedom, least_step, point_jacobian, stepped
from maskmime.motion.retargeting.surface import Surface, surface_of
from maskmime.motion.signals import fit_curve, smooth

_GRIP = 3000.0
"""Of a sphere that rests on the floor, per square metre."""
_NEAR, _WRIST_NEAR = 0.07, 0.16
"""Metres within which a slow sphere is taken to rest on the floor. A wrist is captured on top of a hand."""
_NEGLIGIBLE = 0.004
_TOLERATED = 0.015
"""Metres by which a sole may dip into the floor before anything is done about it."""
_MOST_SLIP = 0.1
_ROUNDS = 4
_FRAMES_AT_ONCE = 512


def rest_on_floor(body: Body, qpos: Array, *, ballistic: bool = True) -> Array:
    """A motion whose feet are planted, with the rest of the body on the floor too. An ordinary walk is unchanged."""
    if len(qpos) < 4:
        return qpos
    surface = surface_of(body)
    positions, rotations = body.kinematics(qpos)
    captured = surface.centres(positions, rotations)
    shift = np.zeros((len(qpos), 3))
    if ballistic:
        mass_centre = np.average(positions + rotate(rotations, body.mass_centres), 1, body.masses)
        shift = gravity_shift(surface, captured, mass_centre)
    goals, grips = _goals(surface, captured, shift)

    depths = surface.radii - captured[..., 2] - shift[:, None, 2] - _TOLERATED * surface.is_sole
    moves = np.where(surface.is_sole, norm(shift)[:, None], norm(goals - captured - shift[:, None]))
    misses = np.maximum(grips[..., 2] * moves, depths).max(1)
    active = maximum_filter1d(misses > _NEGLIGIBLE, 9)
    result = qpos.copy()
    result[:, :3] += shift
    if not active.any():
        return result
    fade = smooth(maximum_filter1d(misses > _NEGLIGIBLE, 5).astype(float), 0.8, level_ends=True)[:, None]
    frames = np.flatnonzero(active)
    for _ in range(_ROUNDS):
        steps = np.zeros((len(qpos), 3 + 3 * len(body.names)))
        for rows in np.array_split(frames, 1 + len(frames) // _FRAMES_AT_ONCE):
            steps[rows] = _floor_step(body, surface, result[rows], goals[rows], grips[rows])
        result = stepped(body, result, smooth(steps * fade, 1.1, level_ends=True))
    return result


def _goals(surface: Surface, captured: Array, shift: Array) -> tuple[Array, Array]:
    """Where each sphere is to be [T, K, 3], and how firmly along each axis, from 0 to 1."""
    shifted = captured + shift[:, None]
    speeds = norm(np.gradient(captured, axis=0)) * CONTROL_HZ
    gaps = shifted[..., 2] - surface.radii
    near = np.where(surface.is_wrist, _WRIST_NEAR, _NEAR)
    contact = smoothstep(gaps, near, near / 2) * smoothstep(speeds, 1.2, 0.5) * surface.bears
    planted = smoothstep(captured[..., 2], 0.02, 0.008) * smoothstep(speeds, 0.9, 0.4)
    contact = smooth(np.where(surface.is_sole, planted, contact), 1.2, level_ends=True)

    goals = np.where(surface.is_sole[:, None], captured, shifted)
    goals[..., 2] = np.where(surface.is_sole, captured[..., 2].clip(min=0), shifted[..., 2] - contact * gaps)
    for wrist in np.flatnonzero(surface.is_wrist & (contact > 0.01).any(0)):
        grip = 100 * np.minimum(contact[1:, wrist], contact[:-1, wrist]) ** 3
        slip = np.diff(goals[:, wrist, :2], axis=0) * (grip / (grip + 1))[:, None]
        move = fit_curve(np.zeros((len(goals), 2)), np.full(len(goals), 0.1), -slip, grip + 1)
        goals[:, wrist, :2] += move * np.minimum(1, _MOST_SLIP / (norm(move) + 1e-9))[:, None]
    # Knees, elbows and the trunk roll and slide, so only their heights are held.
    sideways = contact * (surface.is_sole | surface.is_wrist)
    return goals, np.stack([sideways, sideways, contact], -1)


def _floor_step(body: Body, surface: Surface, qpos: Array, goals: Array, grips: Array) -> Array:
    """Towards the goals, and out of the floor."""
    positions, rotations = body.kinematics(qpos)
    centres = surface.centres(positions, rotations)
    errors, grips = goals - centres, grips.copy()
    depths = surface.radii - centres[..., 2]
    sunk = depths > np.maximum(errors[..., 2] * grips[..., 2], 0)
    errors[..., 2] = np.where(sunk, depths, errors[..., 2])
    grips[..., 2] = np.where(sunk, 1, grips[..., 2])

    moving = point_jacobian(positions, rotations, centres, body.ancestry[surface.links])
    firmness = np.sqrt(_GRIP) * grips.reshape(len(qpos), -1)
    rows = moving.reshape(*firmness.shape, -1) * firmness[..., None]
    return least_step(rows, errors.reshape(len(qpos), -1) * firmness, joint_freedom(body))
