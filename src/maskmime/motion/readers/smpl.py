"""Reads SMPL-family parameters. SMPL's joints have our names, and its rest pose is a T-pose like ours, so our own bones
stand in for the model file that its licence keeps from us."""

from collections.abc import Mapping

import numpy as np

from maskmime.body import humanoid
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, inverse, matrix_to_rotvec, rotvec_to_matrix
from maskmime.motion.hints import Hints
from maskmime.motion.readers.choices import choose_index
from maskmime.motion.readers.numbers import check_timing, finite_frames, stated_rate
from maskmime.motion.skeleton import Skeleton, SourceMotion

JOINTS = (
    "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle",
    "spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head", "left_shoulder",
    "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hand", "right_hand",
)  # fmt: skip
BODY_JOINTS = 22
"""SMPL-H and SMPL-X go on from here with other joints."""
TO_SMPL = np.eye(3)[[1, 2, 0]]
"""Its rest pose has X to the left, Y up and Z forward."""
REST_PELVIS = np.array([-0.002, -0.241, 0.029])
"""The pelvis is at the translation plus this, which is not rotated. It varies by a few centimetres with the shape."""
_SMPLX_REST_PELVIS = np.array([0.003, -0.351, 0.012])
_SMPLX_JOINTS = 55

_WHOLE = ("poses", "pose", "pred_rotmat", "rotmat", "pose_aa", "full_pose", "fullpose", "thetas")
_ROOT, _BODY = ("root_orient", "global_orient"), ("pose_body", "body_pose")
_CAMERA_TRANSLATION = ("pred_trans", "pred_cam_t_full", "pred_cam_t", "cam_trans", "cam_t", "camera")
_TRANSLATION = ("trans", "transl", "translation", "trans_orig", "root_trans", *_CAMERA_TRANSLATION)
POSE_KEYS = (*_WHOLE, *_BODY)
KEYS = (*POSE_KEYS, *_ROOT, *_TRANSLATION, "betas", "scaling", "poses_smpl")


def _first(arrays: Mapping[str, Array], keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if key in arrays), None)


def _rows(key: str, values: Array, widths: tuple[int, ...], hints: Hints) -> Array:
    """[T, one of the widths], from an array whose first axis may be of performers."""
    if values.dtype.kind in "fiu" and values.ndim >= 2 and values.size:
        batched = values.ndim > 2 and values[0, 0].size in widths
        if batched and (len(values) == 1 or values[0].size not in widths):
            values = values[choose_index(len(values), hints, "performers")]
        if values[0].size in widths:
            return finite_frames(key, values.reshape(len(values), -1))
    raise InputError(
        f"{key} must be rows of {' or '.join(map(str, widths))} numbers, not {values.dtype} {values.shape}"
    )


def _rotations(key: str, values: Array, counts: tuple[int, ...], hints: Hints) -> Array:
    """Rotation vectors [T, one of the counts, 3], from those or from matrices."""
    rows = _rows(key, values, tuple(size * count for size in (3, 9) for count in counts), hints)
    if rows.shape[1] // 3 in counts:
        return rows.reshape(len(rows), -1, 3)
    matrices = rows.reshape(len(rows), -1, 3, 3)
    sound = (np.abs(matrices @ inverse(matrices) - np.eye(3)) < 0.1).all((1, 2, 3)) & (np.linalg.det(matrices) > 0).all(
        1
    )
    if not sound.all():
        raise InputError(f"frame {sound.argmin()} of {key} does not hold rotation matrices")
    return matrix_to_rotvec(matrices)


def _check_frames(key: str, values: Array, poses: Array) -> None:
    if len(values) != len(poses):
        raise InputError(f"{key} has {len(values)} frames, but the poses have {len(poses)}")


def _poses(arrays: Mapping[str, Array], hints: Hints) -> Array:
    if key := _first(arrays, _WHOLE):
        return _rotations(key, arrays[key], (22, 24, 52, _SMPLX_JOINTS), hints)
    key, root_key = _first(arrays, _BODY), _first(arrays, _ROOT)
    if not key or not root_key:
        raise InputError(f"it has SMPL poses, but no {' or '.join(_ROOT)}")
    poses, root = _rotations(key, arrays[key], (21, 23), hints), _rotations(root_key, arrays[root_key], (1,), hints)
    _check_frames(root_key, root, poses)
    return np.concatenate([root, poses], 1)


def _holds_pelvis_path(arrays: Mapping[str, Array]) -> bool:
    """maskmime 0.1 wrote the pelvis's own position as `trans`. Its files are known by their arrays."""
    return (
        set(arrays) == {"poses", "trans", "root_orient", "pose_body", "betas", "mocap_framerate"}
        and arrays["poses"].shape[1:] == (72,)
        and arrays["betas"].dtype == arrays["poses"].dtype == np.float64
        and np.array_equal(arrays["betas"], np.zeros(10))
    )


def _pelvis_path(arrays: Mapping[str, Array], poses: Array, hints: Hints) -> Array:
    if not (key := _first(arrays, _TRANSLATION)):
        if hints.root_motion:
            return np.zeros((len(poses), 3))
        raise InputError("it has SMPL poses, but no trans or transl; --root-motion rebuild finds a path from the feet")
    path = _rows(key, arrays[key], (3,), hints)
    _check_frames(key, path, poses)
    # AIST++ has its path in a unit of its own.
    if (scaling := arrays.get("scaling")) is not None:
        if scaling.size != 1 or scaling.dtype.kind not in "fiu" or not 1e-6 < scaling.item() < 1e6:
            raise InputError("scaling must be one positive number")
        path = path / scaling.item()
    if _holds_pelvis_path(arrays):
        return path
    return np.asarray(path + (_SMPLX_REST_PELVIS if poses.shape[1] == _SMPLX_JOINTS else REST_PELVIS))


def parse_smpl(arrays: Mapping[str, Array], hints: Hints, usual_up: str) -> SourceMotion:
    poses = _poses(arrays, hints)
    if not (fps := hints.source_fps or stated_rate(arrays) or hints.fallback_fps):
        raise InputError("it has no number in mocap_framerate, mocap_frame_rate or fps; give its rate with --fps")
    check_timing(len(poses), fps)
    rows = np.zeros((len(poses), 1 + len(JOINTS), 3))
    rows[:, 0] = _pelvis_path(arrays, poses, hints)
    rows[:, 1 : 1 + BODY_JOINTS] = poses[:, :BODY_JOINTS]
    if poses.shape[1] == len(JOINTS):
        rows[:, 1 + BODY_JOINTS :] = poses[:, BODY_JOINTS:]
    elif "poses_smpl" in arrays and arrays["poses_smpl"].shape == (len(poses), 3 * len(JOINTS)):
        rows[:, 1 + BODY_JOINTS :] = _rotations("poses_smpl", arrays["poses_smpl"], (24,), hints)[:, BODY_JOINTS:]

    body = humanoid()
    links = body.indices(*JOINTS)
    offsets = body.offsets[links] @ TO_SMPL.T

    def local(joint: int, rows: Array) -> tuple[Array, Array]:
        return offsets[joint] if joint else rows[:, 0], rotvec_to_matrix(rows[:, 1 + joint])

    parents = (-1, *(links.index(body.parents[link]) for link in links[1:]))
    up = "-y" if _first(arrays, _TRANSLATION) in _CAMERA_TRANSLATION else usual_up
    return SourceMotion(Skeleton(JOINTS, parents, offsets), rows, fps, local, (up, "+x" if up == "+z" else "+z"))
