"""Small corrections of the legs, for ball joints and hinges alike.

Each frame is solved alone, by damped least squares, so a loop stays closed and a pose that is right stays as it is.
"""

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, inverse, matrix_to_quat, matrix_to_rotvec, rotvec_to_matrix

_ITERATIONS = 4
_PROBE = 1e-5
_DAMPING = 1e-4
_FOOT_LENGTH = 0.2
"""The metres that a radian of a foot's rotation counts as."""
_PELVIS_SHARE = 0.15
"""The metres that the pelvis sinks or rises for the cost of a radian at a joint. A straight leg has no other way."""


def _leg_drives(body: Body) -> Array:
    """The actuators of the hips and ankles, and those that bend the knees."""
    turning = np.isin(body.drive_links, body.indices("left_hip", "right_hip", "left_ankle", "right_ankle"))
    knees = np.isin(body.drive_links, body.indices("left_knee", "right_knee"))
    return np.flatnonzero(turning | (knees & (np.abs(body.drive_axes[:, 1]) > 0.5)))


def _moved(body: Body, qpos: Array, drives: Array, steps: Array) -> Array:
    """Poses [..., nq] after steps [..., D + 1] of these actuators' angles and, last, of the pelvis's height."""
    angles = np.zeros((*steps.shape[:-1], len(body.drive_links)))
    angles[..., drives] = steps[..., :-1]
    moved = np.array(np.broadcast_to(qpos, (*steps.shape[:-1], qpos.shape[-1])))
    moved[..., 2] += _PELVIS_SHARE * steps[..., -1]
    if body.hinge_links.size:
        moved[..., -body.hinge_links.size :] += angles
    else:
        turns = rotvec_to_matrix(angles.reshape(*angles.shape[:-1], -1, 3))
        moved[..., body.quat_address[1:]] = matrix_to_quat(body.local_rotations(moved)[..., 1:, :, :] @ turns)
    return moved


def with_feet_at(body: Body, qpos: Array, places: Array, turns: Array) -> Array:
    """The poses with their ankles at these places [T, 2, 3] and rotations [T, 2, 3, 3] in the world."""
    drives, ankles = _leg_drives(body), body.indices("left_ankle", "right_ankle")
    probes = np.broadcast_to(
        _PROBE * np.eye(len(drives) + 2, len(drives) + 1, -1)[:, None], (len(drives) + 2, len(qpos), len(drives) + 1)
    )
    for _ in range(_ITERATIONS):
        positions, rotations = body.kinematics(_moved(body, qpos, drives, probes))
        twists = _FOOT_LENGTH * matrix_to_rotvec(inverse(turns) @ rotations[:, :, ankles])
        errors = np.concatenate([positions[:, :, ankles] - places, twists], -1).reshape(*probes.shape[:2], -1)
        jacobian = np.moveaxis(errors[1:] - errors[0], 0, -1) / _PROBE
        normal = jacobian @ inverse(jacobian) + _DAMPING * np.eye(errors.shape[-1])
        steps = -inverse(jacobian) @ np.linalg.solve(normal, errors[0][..., None])
        qpos = _moved(body, qpos, drives, steps[..., 0])
    return qpos
