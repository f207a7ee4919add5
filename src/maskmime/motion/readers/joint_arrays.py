"""Reads arrays of joint positions, as text-to-motion models write them, and HumanML3D's features."""

from collections.abc import Mapping

import numpy as np

from maskmime.errors import InputError, NoMotionError
from maskmime.geometry.rotations import Array, about_axis, rotate
from maskmime.motion.hints import Hints
from maskmime.motion.readers.choices import choose_index
from maskmime.motion.readers.numbers import check_timing, finite_frames, stated_rate
from maskmime.motion.readers.point_labels import joint_centres, split_label
from maskmime.motion.readers.smpl import BODY_JOINTS, JOINTS
from maskmime.motion.skeleton import MAX_JOINTS, SourceMotion

KEYS = (
    "joints", "joints3d", "joints_3d", "posed_joints", "pred_joints", "joint_positions", "joint_pos", "positions",
    "keypoints3d", "keypoints_3d", "xyz", "motion", "motions", "features", "new_joints", "new_joint_vecs", "arr_0",
)  # fmt: skip
DETAIL_KEYS = ("joint_names", "lengths")
USUAL_RATE = 20
"""HumanML3D's, and so that of the models trained on it."""
MAX_FRAMES = 500_000
_FEATURES = 263
_JOINT_COUNTS = (22, 24, 45, 52, 55, 73, 127, 144)
"""SMPL, SMPL-H and SMPL-X, alone and with the landmarks that their library adds. All begin with the same 22."""


def _samples(array: Array, counts: tuple[int, ...]) -> Array:
    """The array as [samples, T, J, 3] or [samples, T, 263]."""
    shape = array.shape
    if array.dtype.kind in "fiu" and array.size and 2 <= array.ndim <= 4:
        if array.ndim > 2 and shape[-1] == 3 and shape[-2] in counts:
            return array.reshape(-1, *shape[-3:])
        if array.ndim > 2 and shape[-2] == 3 and shape[-3] in counts:
            return np.moveaxis(array.reshape(-1, *shape[-3:]), -1, 1)
        if array.ndim == 4 and shape[1:3] == (_FEATURES, 1):
            return array[:, :, 0].swapaxes(1, 2)
        if array.ndim < 4 and shape[-1] == _FEATURES:
            return array.reshape(-1, *shape[-2:])
        if array.ndim < 4 and shape[-1] in (3 * count for count in counts[:2]):
            return array.reshape(-1, shape[-2], shape[-1] // 3, 3)
    raise NoMotionError(
        f"holds {array.dtype} {shape}, which is no motion: joint positions are [T, 22, 3], [T, 24, 3] or [1, 22, 3, T] "
        f"in SMPL's order, or any joints in an .npz with joint_names; HumanML3D's features are [T, {_FEATURES}]"
    )


def _positions_from_features(features: Array) -> Array:
    """HumanML3D's row begins with the root's half-angle of turn and its step to the next frame, its height, and then
    the other joints, all in a frame that turns with the body about Y."""
    turns = about_axis(1, -2 * (np.cumsum(features[:, 0]) - features[:, 0]))
    steps = np.zeros((len(features), 3))
    steps[1:, [0, 2]] = features[:-1, 1:3]
    joints = np.zeros((len(features), BODY_JOINTS, 3))
    joints[:, 0, 1] = features[:, 3]
    joints[:, 1:] = features[:, 4 : 4 + 3 * (BODY_JOINTS - 1)].reshape(len(features), -1, 3)
    return np.asarray(rotate(turns[:, None], joints) + np.cumsum(rotate(turns, steps), 0)[:, None])


def _names(arrays: Mapping[str, Array]) -> list[str]:
    names = arrays.get("joint_names", np.zeros(0, str))
    if names.dtype.kind not in "US" or names.ndim != 1 or len(names) > MAX_JOINTS:
        raise InputError(f"joint_names must be a list of at most {MAX_JOINTS} names")
    return [name.decode(errors="replace") if isinstance(name, bytes) else name for name in names.tolist()]


def parse_joint_arrays(arrays: Mapping[str, Array], hints: Hints) -> SourceMotion:
    key, names = next(key for key in KEYS if key in arrays), _names(arrays)
    samples = _samples(arrays[key], (len(names),) if names else _JOINT_COUNTS)
    sample = choose_index(len(samples), hints, "samples")
    values = samples[sample]
    # A batch is padded to its longest sample.
    lengths = arrays.get("lengths", np.zeros(0))
    if lengths.shape == (len(samples),) and lengths.dtype.kind in "iu":
        values = values[: max(0, int(lengths[sample]))]
    fps = hints.source_fps or stated_rate(arrays)
    check_timing(len(values), fps or USUAL_RATE)
    if len(values) > MAX_FRAMES:
        raise InputError(f"past the limit of {MAX_FRAMES} frames; split the take")
    values = finite_frames(key, values)

    if values.ndim == 2:
        points = dict(zip(JOINTS, _positions_from_features(values).swapaxes(0, 1), strict=False))
        remedy = "if the features are normalised, multiply them by Std.npy and add Mean.npy"
    elif names:
        labelled = {split_label(name)[1]: values[:, joint] for joint, name in enumerate(names)}
        points = joint_centres(labelled)
        remedy = "check that joint_names is in the array's order"
    else:
        known = len(JOINTS) if values.shape[1] in (24, 45) else BODY_JOINTS
        points = dict(zip(JOINTS[:known], values.swapaxes(0, 1), strict=False))
        remedy = "they must be positions in SMPL's order, or be saved in an .npz with joint_names"
    # This needs SciPy, which takes a while to import.
    from maskmime.motion.readers.positions import motion_from_positions

    notes = () if fps else ("the rate is a guess, since the file states none (give another with --source-fps)",)
    return motion_from_positions(points, fps or USUAL_RATE, ("+y", "+z"), notes, remedy)
