"""Moves forearms and hands out of the trunk, the head, the thighs and each other."""

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.motion.retargeting.ik import joint_freedom, least_step, point_jacobian, stepped
from maskmime.motion.signals import smooth

_FIRMNESS = 150.0
"""Per metre of overlap."""
_TOLERATED = 0.004
_DEEPEST = 6
"""In each frame, only so many pairs are parted at once."""
_ROUNDS = 5
_SMOOTHING_FRAMES = 2.0
_FRAMES_AT_ONCE = 1024


def clear_arms(body: Body, qpos: Array) -> Array:
    """Only the arms' joints turn, and the correction eases in and out."""
    if len(qpos) < 4:
        return qpos
    arms = np.array(body.indices(*body.parts["arms"]))
    columns = (3 + 3 * arms[:, None] + np.arange(3)).ravel()
    for _ in range(_ROUNDS):
        steps = np.zeros((len(qpos), 3 + 3 * len(body.names)))
        for first in range(0, len(qpos), _FRAMES_AT_ONCE):
            rows = slice(first, first + _FRAMES_AT_ONCE)
            steps[rows, columns] = _parting_step(body, qpos[rows], columns)
        if not steps.any():
            break
        qpos = stepped(body, qpos, smooth(steps, _SMOOTHING_FRAMES, level_ends=True))
    return qpos


def _parting_step(body: Body, qpos: Array, columns: Array) -> Array:
    steps = np.zeros((len(qpos), len(columns)))
    positions, rotations = body.kinematics(qpos)
    overlap = body.arm_contacts.overlap(positions, rotations)
    frames = np.flatnonzero(overlap.depth.max(1) > _TOLERATED)
    if len(frames):
        pairs = np.argsort(-overlap.depth[frames])[:, :_DEEPEST]
        depths, points, normals = (values[frames[:, None], pairs] for values in overlap)
        first, second = body.ancestry[body.arm_contacts.links[:, pairs]]
        moving = point_jacobian(positions[frames], rotations[frames], points, first - second)[..., columns]
        firmness = _FIRMNESS * (depths > 0)
        parting = np.einsum("tki,tkij,tk->tkj", normals, moving, firmness)
        steps[frames] = least_step(parting, depths * firmness, joint_freedom(body)[columns])
    return steps
