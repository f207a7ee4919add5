"""Writes SMPL-H parameters as AMASS has them, in a Z-up world."""

from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.files import write_arrays
from maskmime.geometry.rotations import Array, matrix_to_rotvec
from maskmime.motion.readers.smpl import BODY_JOINTS, JOINTS, REST_PELVIS, TO_SMPL

_FINGER_VALUES, _SHAPE_VALUES, _SOFT_TISSUE_VALUES = 90, 16, 8


def write_smpl(path: Path, body: Body, qpos: Array, fps: float) -> None:
    local = body.local_rotations(qpos)[:, body.indices(*JOINTS)] @ TO_SMPL.T
    local[:, 1:] = TO_SMPL @ local[:, 1:]
    poses = matrix_to_rotvec(local).reshape(len(qpos), -1)
    fingers = np.zeros((len(qpos), _FINGER_VALUES))
    arrays = {
        "poses": np.hstack([poses[:, : 3 * BODY_JOINTS], fingers]),
        "trans": qpos[:, :3] - REST_PELVIS,
        "root_orient": poses[:, :3],
        "pose_body": poses[:, 3 : 3 * BODY_JOINTS],
        "pose_hand": fingers,
        "poses_smpl": poses,
        "betas": np.zeros(_SHAPE_VALUES),
        "dmpls": np.zeros((len(qpos), _SOFT_TISSUE_VALUES)),
        "gender": "neutral",
        "mocap_framerate": float(fps),
        "mocap_frame_rate": float(fps),
    }
    write_arrays(path, arrays)
