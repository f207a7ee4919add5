"""Writes SMPL parameters."""

from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.files import write_arrays
from maskmime.geometry.rotations import Array, matrix_to_rotvec
from maskmime.motion.readers.smpl import _SHARED, _TO_SMPL, JOINTS


def write_smpl(path: Path, body: Body, qpos: Array, fps: float) -> None:
    """As in AMASS, the world is Z up."""
    local = body.local_rotations(qpos)[:, body.indices(*JOINTS)] @ _TO_SMPL.T
    local[:, 1:] = _TO_SMPL @ local[:, 1:]
    poses = matrix_to_rotvec(local).reshape(len(qpos), -1)
    parts = {"poses": poses, "trans": qpos[:, :3], "root_orient": poses[:, :3], "pose_body": poses[:, 3 : 3 * _SHARED]}
    write_arrays(path, parts | {"betas": np.zeros(10), "gender": "neutral", "mocap_framerate": float(fps)})
