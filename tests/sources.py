"""Builds motions for the readers' tests, and lays them out as arrays, with none of the package's writers."""

from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from maskmime.motion.clip import load_clip, pose_arrays
from maskmime.motion.hints import load_hints

SMPL_TREE = {
    "pelvis": "", "left_hip": "pelvis", "right_hip": "pelvis", "spine1": "pelvis", "left_knee": "left_hip",
    "right_knee": "right_hip", "spine2": "spine1", "left_ankle": "left_knee", "right_ankle": "right_knee",
    "spine3": "spine2", "left_foot": "left_ankle", "right_foot": "right_ankle", "neck": "spine3",
    "left_collar": "spine3", "right_collar": "spine3", "head": "neck", "left_shoulder": "left_collar",
    "right_shoulder": "right_collar", "left_elbow": "left_shoulder", "right_elbow": "right_shoulder",
    "left_wrist": "left_elbow", "right_wrist": "right_elbow", "left_hand": "left_wrist", "right_hand": "right_wrist",
}  # fmt: skip
SMPL_NAMES = list(SMPL_TREE)
Y_UP = np.eye(3)[[1, 2, 0]]
Y_DOWN = Y_UP * [[-1], [-1], [1]]


def turn(axes, degrees):
    return Rotation.from_euler(axes, np.asarray(degrees, float)[..., None], degrees=True).as_matrix()


def take_of(body, qpos):
    return SimpleNamespace(**pose_arrays(body, qpos))


def world_rotations(take):
    return Rotation.from_quat(take.body_quat, scalar_first=True).as_matrix()


def posed(body, frames, **rotations):
    """A take from some links' rotations in their parents, with its lowest joint 3 cm above the floor."""
    world = np.empty((frames, len(body.names), 3, 3))
    for link, name in enumerate(body.names):
        world[:, link] = (world[:, body.parents[link]] if link else np.eye(3)) @ rotations.get(name, np.eye(3))
    qpos = body.qpos_from(np.zeros((frames, 3)), world)
    joints = body.kinematics(qpos)[0]
    lowest = joints[np.arange(frames), joints[..., 2].argmin(1)]
    # Whichever joint is lowest keeps its place.
    slips = np.diff(joints, axis=0)[np.arange(frames - 1), joints[1:, :, 2].argmin(1)]
    qpos[1:, :2] = -np.cumsum(slips[:, :2], 0)
    qpos[:, 2] = 0.03 - lowest[:, 2]
    return take_of(body, qpos)


def smpl(body, take, axes=None, shift=(0, 0, 0)):
    """Rotations [T, 24, 3, 3] and a translation [T, 3], in a world whose axes are the rows of `axes`."""
    axes = np.eye(3) if axes is None else axes
    world = dict(zip(body.names, (axes @ world_rotations(take) @ Y_UP.T).swapaxes(0, 1), strict=True))
    local = [world[parent].mT @ world[name] if parent else world[name] for name, parent in SMPL_TREE.items()]
    return np.stack(local, 1), take.body_pos[:, 0] @ axes.T + shift


def rotation_vectors(matrices):
    return Rotation.from_matrix(matrices).as_rotvec().reshape(len(matrices), -1)


def smpl_arrays(body, take, axes=None, shift=(0, 0, 0)):
    rotations, translation = smpl(body, take, axes, shift)
    return {"poses": rotation_vectors(rotations), "trans": translation, "fps": 30}


def read_arrays(body, folder, content, **mapping):
    """The joints' positions [T, B, 3], and what was assumed, from an `.npz` of a dict or an `.npy` of an array."""
    path = folder / ("a.npz" if isinstance(content, dict) else "a.npy")
    np.savez(path, **content) if isinstance(content, dict) else np.save(path, content)
    clip = load_clip(path, body, load_hints(mapping))
    return body.kinematics(clip.qpos)[0], clip.assumed


def distance(found, wanted):
    """The mean over joints, after the best turn about the vertical and shift across the floor."""
    assert found.shape == wanted.shape
    first, second = (joints[..., 0] + 1j * joints[..., 1] for joints in (found, wanted))
    first, second = first - first.mean(), second - second.mean()
    first = first * np.exp(1j * np.angle((second * first.conj()).sum()))
    return np.hypot(np.abs(first - second), found[..., 2] - wanted[..., 2]).mean()
