"""Simulates a body that goes through key poses."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.offline import animate, track
from maskmime.control.results.report import GoalResult, Report
from maskmime.files import write_arrays
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, heading, interpolate_quats, inverse, matrix_to_quat, norm, quat_to_matrix
from maskmime.motion.clip import pose_arrays
from maskmime.motion.timing import interpolate

_LEAD_IN = 2 * CONTROL_HZ
"""Frames in which the character gets from standing into the first pose. They are cut off."""
_TOLERANCE = 0.15
_WORTHWHILE = 0.75
"""The share of the draft's error that the second run must come under. One that gains less has often stumbled."""


class Keys(NamedTuple):
    """Poses [K, nq], and the frames at which they are due."""

    body: Body
    qpos: Array
    times: Array

    def errors(self, qpos: Array) -> Array:
        """[K, B]: how far each joint of a motion is from its keys."""
        return norm(self.body.kinematics(qpos[self.times])[0] - self.body.kinematics(self.qpos)[0])


def _draft(keys: Keys, seed: int) -> tuple[Array, float | None]:
    """The controller's own way from pose to pose, and when it fell."""
    positions, rotations = keys.body.kinematics(keys.qpos)
    goals = []
    for time, *pose in zip(keys.times.tolist(), positions.tolist(), matrix_to_quat(rotations).tolist(), strict=True):
        joints = zip(keys.body.names, *pose, strict=True)
        keyframe = {name: {"position": place, "rotation": quat} for name, place, quat in joints}
        goals.append({"at": (_LEAD_IN + time) / CONTROL_HZ, "keyframe": keyframe})
    start = {"position": keys.qpos[0, :2].tolist(), "facing": float(np.degrees(heading(rotations[0, 0])))}
    take = animate({"start": start, "goals": goals}, seed=seed)
    return take.qpos[_LEAD_IN:], take.report.fell_at and max(0, take.report.fell_at - _LEAD_IN / CONTROL_HZ)


def _through_keys(keys: Keys, draft: Array) -> Array:
    """The draft, with its error at each key taken out and eased between them."""
    body, _, times = keys
    before, share = np.divmod(np.interp(np.arange(len(draft)), times, np.arange(len(times))), 1)
    eased = before + smoothstep(share)
    rotations = body.kinematics(draft)[1]
    turns = matrix_to_quat(body.kinematics(keys.qpos)[1] @ inverse(rotations[times]))
    root = draft[:, :3] + interpolate(keys.qpos[:, :3] - draft[times, :3], eased)
    return body.qpos_from(root, quat_to_matrix(interpolate_quats(turns, eased)) @ rotations)


def fill_in(keys: Keys, labels: Sequence[str], seed: int, folder: Path) -> tuple[Array, Report]:
    """The nearer of two simulations: the draft, and the tracker's following of that draft bent through the keys."""
    qpos, fell_at = _draft(keys, seed)
    write_arrays(folder / "draft.npz", pose_arrays(keys.body, _through_keys(keys, qpos)))
    second = track(folder / "draft.npz", model="tracker")
    # The second run starts in the first pose, so that one does not count.
    if (
        second.report.fell_at is None
        and keys.errors(second.qpos)[1:].mean() < _WORTHWHILE * keys.errors(qpos)[1:].mean()
    ):
        qpos, fell_at = second.qpos, None
    rows = (
        GoalResult(label, "all joints", off.mean(), "m", off.mean() < _TOLERANCE, keys.body.names[off.argmax()])
        for label, off in zip(labels, keys.errors(qpos), strict=True)
    )
    return qpos, Report(tuple(rows), fell_at)
