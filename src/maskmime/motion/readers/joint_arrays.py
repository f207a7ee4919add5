"""Reads arrays of joint positions, as text-to-motion models write them, and HumanML3D's features."""

from collections.abc import Collection, Mapping

import numpy as np

from maskmime.errors import InputError, NoMotionError
from maskmime.geometry.rotations import Array, about_axis, rotate
from maskmime.motion.hints import Hints
from maskmime.motion.readers.choices import choose_index
from maskmime.motion.readers.joint_layouts import JointLayout, joint_layouts
from maskmime.motion.readers.numbers import check_timing, finite_frames, stated_rate
from maskmime.motion.readers.point_labels import joint_centres, split_label
from maskmime.motion.skeleton import MAX_JOINTS, SourceMotion

KEYS = (
    "joints", "joints3d", "joints_3d", "posed_joints", "pred_joints", "joint_positions", "joint_pos", "positions",
    "keypoints3d", "keypoints_3d", "xyz", "motion", "motions", "features", "new_joints", "new_joint_vecs", "arr_0",
)  # fmt: skip
DETAIL_KEYS = ("joint_names", "lengths")
MAX_FRAMES = 500_000
_NAMED_FPS = 20
"""HumanML3D's, and so that of the models trained on it."""
_JOINTS_BY_FEATURES = {263: 22, 251: 21}
"""HumanML3D's and KIT-ML's."""


def _samples(array: Array, counts: Collection[int]) -> Array:
    """The array as [samples, T, J, 3] or [samples, T, features]."""
    shape = array.shape
    if array.dtype.kind in "fiu" and array.size and 2 <= array.ndim <= 4:
        if array.ndim > 2:
            batch = array.reshape(-1, *shape[-3:])
            # From [T, J, 3], [J, 3, T], [T, 3, J] and [J, T, 3].
            for axes in ((1, 2, 3), (3, 1, 2), (1, 3, 2), (2, 1, 3)):
                if (turned := batch.transpose(0, *axes)).shape[3] == 3 and turned.shape[2] in counts:
                    return turned
        if array.ndim == 4 and shape[1] in _JOINTS_BY_FEATURES and shape[2] == 1:
            return array[:, :, 0].swapaxes(1, 2)
        if array.ndim < 4 and shape[-1] in _JOINTS_BY_FEATURES:
            return array.reshape(-1, *shape[-2:])
        if array.ndim < 4 and shape[-1] / 3 in counts:
            return array.reshape(-1, shape[-2], shape[-1] // 3, 3)
    raise NoMotionError(
        f"holds {array.dtype} {shape}, which is no motion: joint positions are [T, J, 3] or [1, J, 3, T], where J is "
        f"{', '.join(map(str, sorted(counts)))}, or any number in an .npz with that many joint_names; HumanML3D's "
        "features are [T, 263]"
    )


def _positions_from_features(features: Array) -> Array:
    """HumanML3D's row begins with the root's half-angle of turn and its step to the next frame, its height, and then
    the other joints, all in a frame that turns with the body about Y."""
    count = _JOINTS_BY_FEATURES[features.shape[1]]
    turns = about_axis(1, -2 * (np.cumsum(features[:, 0]) - features[:, 0]))
    steps = np.zeros((len(features), 3))
    steps[1:, [0, 2]] = features[:-1, 1:3]
    joints = np.zeros((len(features), count, 3))
    joints[:, 0, 1] = features[:, 3]
    joints[:, 1:] = features[:, 4 : 4 + 3 * (count - 1)].reshape(len(features), -1, 3)
    return np.asarray(rotate(turns[:, None], joints) + np.cumsum(rotate(turns, steps), 0)[:, None])


def _names(arrays: Mapping[str, Array]) -> list[str]:
    names = arrays.get("joint_names", np.zeros(0, str))
    if names.dtype.kind not in "US" or names.ndim != 1 or len(names) > MAX_JOINTS:
        raise InputError(f"joint_names must be a list of at most {MAX_JOINTS} names")
    return [name.decode(errors="replace") if isinstance(name, bytes) else name for name in names.tolist()]


def _points(layout: JointLayout, positions: Array) -> dict[str, Array]:
    return {name: positions[:, joint] for joint, name in enumerate(layout.joints) if not name.endswith("-")}


def _chosen_sample(arrays: Mapping[str, Array], counts: Collection[int], hints: Hints) -> Array:
    key = next(key for key in KEYS if key in arrays)
    samples = _samples(arrays[key], counts)
    sample = choose_index(len(samples), hints, "samples")
    values = samples[sample]
    # A batch is padded to its longest sample.
    lengths = arrays.get("lengths", np.zeros(0))
    if lengths.shape == (len(samples),) and lengths.dtype.kind in "iu":
        values = values[: max(0, int(lengths[sample]))]
    if not 2 <= len(values) <= MAX_FRAMES:
        raise InputError(f"it has {len(values)} frames, and the limits are 2 to {MAX_FRAMES:,}")
    return finite_frames(key, values)


def parse_joint_arrays(arrays: Mapping[str, Array], hints: Hints) -> SourceMotion:
    # This needs SciPy, which takes a while to import.
    from maskmime.motion.readers.positions import misfit, motion_from_positions

    names, layouts = _names(arrays), list(joint_layouts())
    values = _chosen_sample(arrays, {len(names)} if names else {n for layout in layouts for n in layout.counts}, hints)
    are_features = values.ndim == 2
    positions = _positions_from_features(values) if are_features else values
    notes = []
    if names and not are_features:
        points = joint_centres({split_label(name)[1]: positions[:, joint] for joint, name in enumerate(names)})
        usual_fps: float = _NAMED_FPS
        remedy = "check that joint_names is in the array's order"
    else:
        layouts = [layout for layout in layouts if positions.shape[1] in layout.counts]
        layout = min(layouts, key=lambda layout: misfit(_points(layout, positions)))
        points = _points(layout, positions)
        usual_fps = layout.usual_fps
        notes.append(f"joints in {layout.name}'s order")
        remedy = (
            "if the features are normalised, multiply them by Std.npy and add Mean.npy"
            if are_features
            else f"put them in the order of {' or '.join(own.name for own in layouts)}, or in an .npz with joint_names"
        )
    if not (fps := hints.source_fps or stated_rate(arrays)):
        fps = usual_fps
        notes.append("the rate is a guess, since the file states none (give another with --source-fps)")
    check_timing(len(positions), fps)
    return motion_from_positions(points, fps, ("+y", "+z"), tuple(notes), remedy)
