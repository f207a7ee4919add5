"""Damped least squares on a whole body. A step [T, 3 + 3B] moves the root, and turns each joint in its own frame."""

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, cross, inverse, matrix_to_quat, rotate, rotvec_to_matrix

_FREEDOM = {
    "pelvis": 0.15, "spine1": 0.1, "spine2": 0.1, "spine3": 0.1, "neck": 1, "head": 0.5,
    "hip": 1, "knee": 2, "ankle": 2, "foot": 20, "collar": 0.5, "shoulder": 1.5, "elbow": 2, "wrist": 40, "hand": 10,
}  # fmt: skip
"""How readily each joint turns from the capture."""
_ROOT_FREEDOM = 0.03
_HINGE_AXES = {"knee": (0, 1, 0), "elbow": (0, 0, 1)}
_LARGEST_STEP = 0.4


def joint_freedom(body: Body) -> Array:
    """For each entry of a step."""
    roles = [name.rpartition("_")[2] for name in body.names]
    turns = [_FREEDOM[role] * np.array(_HINGE_AXES.get(role, (1, 1, 1)), float) for role in roles]
    return np.concatenate([np.full(3, _ROOT_FREEDOM), *turns])


def point_jacobian(positions: Array, rotations: Array, points: Array, ancestry: Array) -> Array:
    """How a step moves points [T, K, 3], each carried by the links in its row of `ancestry`: [T, K, 3, 3 + 3B]."""
    levers = (points[:, :, None] - positions[:, None]) * ancestry[..., None]
    turning = cross(inverse(rotations)[:, None], levers[:, :, :, None]).reshape(*points.shape[:2], -1, 3)
    return np.concatenate([np.broadcast_to(np.eye(3), (*points.shape, 3)), turning], 2).swapaxes(2, 3)


def least_step(jacobian: Array, errors: Array, freedom: Array) -> Array:
    """The step that minimises |jacobian @ step - errors|^2 + sum(step^2 / freedom)."""
    scaled = jacobian * np.sqrt(freedom)
    transposed = scaled.swapaxes(1, 2)
    step = np.linalg.solve(transposed @ scaled + np.eye(len(freedom)), transposed @ errors[..., None])
    return np.asarray((step[..., 0] * np.sqrt(freedom)).clip(-_LARGEST_STEP, _LARGEST_STEP))


def stepped(body: Body, qpos: Array, steps: Array) -> Array:
    turns = steps[:, 3:].reshape(len(qpos), -1, 3)
    local = body.local_rotations(qpos)
    # A knee or an elbow straightens, and goes no further.
    for role, axis in _HINGE_AXES.items():
        for side, sign in (("left", -1 if role == "elbow" else 1), ("right", 1)):
            link, bends = body.index(f"{side}_{role}"), sign * np.array(axis)
            bone = body.offsets[body.parents.index(link)]
            bend = np.arccos(np.clip(rotate(local[:, link], bone) @ bone / (bone @ bone), -1, 1))
            turns[:, link] = np.maximum(turns[:, link] @ bends, np.minimum(0, 0.03 - bend))[:, None] * bends
    quats = matrix_to_quat(local @ rotvec_to_matrix(turns))
    return np.concatenate([qpos[:, :3] + steps[:, :3], quats.reshape(len(qpos), -1)], 1)
