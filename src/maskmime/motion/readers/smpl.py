"""SMPL-family parameters, in and out. SMPL's joints have our names, and its rest pose is a T-pose like ours, so our own
bones stand in for the model file that its licence keeps from us."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from maskmime.body import Body, humanoid
from maskmime.errors import InputError, NoMotionError, located
from maskmime.files import read_arrays
from maskmime.geometry.rotations import Array, rotvec_to_matrix
from maskmime.motion.hints import Hints
from maskmime.motion.readers.numbers import MAX_VALUE, check_timing
from maskmime.motion.skeleton import Skeleton, SourceMotion

JOINTS = (
    "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle",
    "spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head", "left_shoulder",
    "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hand", "right_hand",
)  # fmt: skip
_SHARED = 22
"""SMPL-H and SMPL-X go on from here with other joints."""
_TO_SMPL = np.eye(3)[[1, 2, 0]]
"""Its rest pose has X to the left, Y up and Z forward."""

_ROOT, _BODY = ("root_orient", "global_orient"), ("pose_body", "body_pose")
_TRANSLATION, _RATE = ("trans", "transl"), ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate")
KEYS = ("poses", "betas", *_ROOT, *_BODY, *_TRANSLATION, *_RATE)


def _table(
    arrays: Mapping[str, Array], keys: tuple[str, ...], widths: tuple[int, ...], frames: int | None = None
) -> Array:
    if not (key := next((key for key in keys if key in arrays), None)):
        raise InputError(f"it has SMPL poses, but no {' or '.join(keys)}")
    values = arrays[key]
    if values.dtype.kind not in "fiu" or values.ndim < 2 or not len(values) or values[0].size not in widths:
        raise InputError(
            f"{key} must be rows of {' or '.join(map(str, widths))} numbers, not {values.dtype} {values.shape}"
        )
    if frames is not None and len(values) != frames:
        raise InputError(f"{key} has {len(values)} frames, but the poses have {frames}")
    values = values.reshape(len(values), -1)[:, : 3 * len(JOINTS) if values[0].size <= 72 else 3 * _SHARED].astype(
        float
    )
    if not (sound := (np.abs(values) < MAX_VALUE).all(1)).all():
        raise InputError(f"frame {sound.argmin()} of {key} is not finite")
    return values


def _rate(arrays: Mapping[str, Array], hints: Hints) -> float:
    stated = next((arrays[key] for key in _RATE if key in arrays), None)
    if hints.source_fps or (stated is None and hints.fallback_fps):
        return hints.source_fps or hints.fallback_fps or 0
    if stated is None or stated.size != 1 or stated.dtype.kind not in "fiu":
        raise InputError("it has no number in mocap_framerate or mocap_frame_rate; give its rate with --fps")
    return float(stated.item())


def parse_smpl(arrays: Mapping[str, Array], body: Body, hints: Hints) -> SourceMotion:
    if "poses" in arrays:
        poses = _table(arrays, ("poses",), (66, 72, 156, 165))
    elif set(_BODY) & set(arrays):
        poses = _table(arrays, _BODY, (63, 69))
        poses = np.hstack([_table(arrays, _ROOT, (3,), len(poses)), poses])
    elif "betas" in arrays and not set(_TRANSLATION) & set(arrays):
        raise NoMotionError("holds a body shape, but no motion")
    else:
        raise InputError("holds no motion: neither a maskmime clip or take, nor SMPL's poses or pose_body")
    rows = np.hstack(
        [_table(arrays, _TRANSLATION, (3,), len(poses)), np.pad(poses, ((0, 0), (0, 72 - poses.shape[1])))]
    )
    check_timing(len(rows), fps := _rate(arrays, hints))
    links = body.indices(*JOINTS)
    offsets = body.offsets[links] @ _TO_SMPL.T

    def local(joint: int, rows: Array) -> tuple[Array, Array]:
        return offsets[joint] if joint else rows[:, :3], rotvec_to_matrix(rows[:, 3 + 3 * joint : 6 + 3 * joint])

    parents = (-1, *(links.index(body.parents[link]) for link in links[1:]))
    return SourceMotion(Skeleton(JOINTS, parents, offsets), rows, fps, local, usual_axes=("+z", "+x"))


def read_smpl(path: Path, hints: Hints) -> SourceMotion:
    arrays = read_arrays(path, KEYS)
    with located(path):
        return parse_smpl(arrays, humanoid(), hints)
