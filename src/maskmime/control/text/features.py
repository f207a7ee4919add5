"""The humanoid's motion as rows of numbers that do not depend on where it is or which way it faces.

A row holds the root's height; its step ahead, its step to the left and its turn on the way to the next row; the first
two columns of its rotation; and each joint's rotation vector. The heading is smoothed, which keeps it defined through a
flip, and leaves the hips' swing in the root's rotation.
"""

from functools import cache

import numpy as np

from maskmime.body import Body, humanoid
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    frame_from,
    matrix_to_quat,
    matrix_to_rotvec,
    norm,
    rotvec_to_matrix,
)

HEIGHT, AHEAD, LEFTWARD, TURN = range(4)
TRAVEL = slice(1, 4)
_ROOT, JOINTS = slice(4, 10), slice(10, None)
_HEADING_BLUR = 6


def blurred(values: Array, frames: float) -> Array:
    """A series [T] under a Gaussian of this deviation, with its trend kept at the ends."""
    side = round(3 * frames)
    kernel = np.exp(-0.5 * (np.arange(-side, side + 1) / frames) ** 2)
    return np.convolve(np.pad(values, side, "reflect", reflect_type="odd"), kernel / kernel.sum(), "valid")


def features_of(body: Body, qpos: Array) -> Array:
    """[T, F] from [T, nq]."""
    rotations = body.local_rotations(qpos)
    root = rotations[:, 0]
    # The left hip shows the heading through a somersault, and the twist does so through a cartwheel.
    twist = root[:, 0, 0] + root[:, 1, 1] + 1j * (root[:, 1, 0] - root[:, 0, 1])
    facings = blurred(np.unwrap(np.angle(twist + 0.5 * (root[:, 1, 1] - 1j * root[:, 0, 1]))), _HEADING_BLUR)
    moves = np.diff(np.column_stack([qpos[:, :2], facings]), axis=0)
    moves = np.concatenate([moves, moves[-1:]]) if len(moves) else np.zeros((1, 3))
    steps = (moves[:, :2] @ [1, 1j]) * np.exp(-1j * facings)
    columns = (about_axis(2, -facings) @ root)[..., :2].swapaxes(1, 2).reshape(-1, 6)
    joints = matrix_to_rotvec(rotations[:, 1:]).reshape(len(qpos), -1)
    return np.column_stack([qpos[:, 2], steps.real, steps.imag, moves[:, 2], columns, joints])


def route_of(features: Array, place: complex = 0j, facing: float = 0) -> tuple[Array, Array]:
    """The root's places and facings [T + 1], the last being those after the last row."""
    facings = facing + np.concatenate([[0], features[:, TURN].cumsum()])
    steps = (features[:, AHEAD] + 1j * features[:, LEFTWARD]) * np.exp(1j * facings[:-1])
    return place + np.concatenate([[0], steps.cumsum()]), facings


def qpos_of(features: Array, place: complex = 0j, facing: float = 0) -> Array:
    """[T, nq], beginning there."""
    places, facings = route_of(features, place, facing)
    root = about_axis(2, facings[:-1]) @ frame_from(features[:, 4:7], features[:, 7:10])
    joints = rotvec_to_matrix(features[:, JOINTS].reshape(len(features), -1, 3))
    quats = matrix_to_quat(np.concatenate([root[:, None], joints], 1)).reshape(len(features), -1)
    return np.column_stack([places.real[:-1], places.imag[:-1], features[:, HEIGHT], quats])


def local_joints(features: Array) -> Array:
    """[T, B, 3]: ahead of the root, to its left, and the height."""
    still = features.copy()
    still[:, TRAVEL] = 0
    return humanoid().kinematics(qpos_of(still))[0]


def mirrored(features: Array) -> Array:
    twins = np.array(humanoid().mirror_map[1:]) - 1
    joints = features[:, JOINTS].reshape(len(features), -1, 3)[:, twins] * [-1, 1, -1]
    return np.hstack([features[:, :10] * [1, 1, -1, -1, 1, -1, 1, -1, 1, -1], joints.reshape(len(features), -1)])


@cache
def lever_arms() -> Array:
    """[F]: about how many metres an error of one in each feature moves the body. The legs' count for more."""
    body = humanoid()
    reach = np.sqrt((body.ancestry * norm(body.t_pose[:, None] - body.t_pose) ** 2).sum(0))
    joints = np.maximum(reach, 0.1)
    joints[body.indices(*body.parts["legs"])] += 0.2
    return np.concatenate([[3, 12, 12, 6], np.full(6, 1.2), joints[1:].repeat(3)])
