"""Reads a robot's motion from an `.npz`, as mjlab, BeyondMimic and Isaac Lab write it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from maskmime.body import Body, Robot
from maskmime.errors import InputError, located
from maskmime.files import read_arrays
from maskmime.geometry.rotations import Array
from maskmime.motion.hints import Hints
from maskmime.motion.readers.numbers import MAX_VALUE, check_timing
from maskmime.motion.robot_motion import RobotFrames, as_robot, hinge_columns, robot_qpos

MAX_NAMES = 1024
_ANGLES = ("joint_pos", "dof_pos", "dof_positions", "qpos")
_POSITIONS = ("base_pos_w", "root_pos_w", "base_pos", "root_pos", "body_pos_w", "body_positions")
_QUATS = ("base_quat_w", "root_quat_w", "base_quat", "root_quat", "root_rot", "body_quat_w", "body_rotations")
_RATES = ("fps", "framerate", "frame_rate")
_HINGE_NAMES = ("joint_names", "dof_names")
_ROOT_NAMES = ("pelvis", "base", "base_link")


def holds_robot_motion(path: Path, body: Body) -> bool:
    """Under the same keys, a person's joint positions would have three dimensions. Our own clips have a `qpos` too."""
    arrays = read_arrays(path, (*_ANGLES, "format_version"))
    if "format_version" in arrays or not body.is_robot:
        arrays.pop("qpos", None)
    return any(array.ndim == 2 for array in arrays.values())


def _numbers(arrays: Mapping[str, Array], keys: Sequence[str]) -> tuple[str, Array]:
    """The first of these keys that the file has, and its array."""
    if not (key := next((key for key in keys if key in arrays), None)):
        raise InputError(f"a robot's motion needs one of {', '.join(keys)}")
    if arrays[key].dtype.kind not in "fiu" or not (np.abs(arrays[key].astype(float)) < MAX_VALUE).all():
        raise InputError(f"{key} must be finite numbers under {MAX_VALUE:g}")
    return key, arrays[key].astype(float)


def _names(path: Path, keys: Sequence[str]) -> list[str] | InputError:
    """Scripts often save names as a pickled list, which matters only if they are needed."""
    try:
        array = next(iter(read_arrays(path, keys).values()), np.zeros(0, str))
    except InputError:
        return InputError(f"{keys[0]} is pickled or damaged; save it as np.array(names), or give --joint-order")
    if array.dtype.kind not in "US" or array.size > MAX_NAMES:
        return InputError(f"{keys[0]} must be a list of at most {MAX_NAMES} names")
    return [name.decode(errors="replace") if isinstance(name, bytes) else name for name in array.ravel().tolist()]


def _root(arrays: Mapping[str, Array], keys: Sequence[str], shape: tuple[int, int], link: int) -> Array:
    key, values = _numbers(arrays, keys)
    root = values[:, min(link, values.shape[1] - 1)] if values.ndim == 3 and values.size else values
    if root.shape != shape:
        raise InputError(f"{key} has the shape {values.shape}; it needs {shape[0]} frames of {shape[1]} numbers")
    return root


def _root_link(path: Path, arrays: Mapping[str, Array]) -> int:
    """Among all the links: by name, or else the first that is not MuJoCo's world."""
    names = _names(path, ["body_names"])
    if isinstance(names, list) and (named := [name for name in _ROOT_NAMES if name in names]):
        return names.index(named[0])
    positions = _numbers(arrays, _POSITIONS)[1]
    return int(positions.ndim == 3 and not positions[:, :1].any())


def _rate(arrays: Mapping[str, Array], hints: Hints) -> float:
    if rate := hints.source_fps or (None if arrays.keys() & _RATES else hints.fallback_fps):
        return rate
    if not arrays.keys() & _RATES:
        raise InputError("it has no fps; give the rate with --source-fps")
    key, values = _numbers(arrays, _RATES)
    if values.size != 1:
        raise InputError(f"{key} must be one number; give the rate with --source-fps")
    return float(values.item())


def _frames(path: Path, arrays: Mapping[str, Array], robot: Robot, fps: float, hints: Hints) -> RobotFrames:
    key, angles = _numbers(arrays, _ANGLES)
    if angles.ndim != 2:
        raise InputError(f"{key} must have a row of angles for each frame")
    check_timing(len(angles), fps)
    names = [] if hints.joint_order else _names(path, _HINGE_NAMES)
    if isinstance(names, InputError):
        raise names
    count = len(names) or len(robot.hinges.names)
    if angles.shape[1] == count + 7:
        # A whole qpos, with the root's pose first.
        positions, quats, angles = np.split(angles, [3, 7], axis=1)
    elif angles.shape[1] == count:
        link = _root_link(path, arrays)
        positions = _root(arrays, _POSITIONS, (len(angles), 3), link)
        quats = _root(arrays, _QUATS, (len(angles), 4), link)
    else:
        whose = "it names" if names else f"the {robot.name} has"
        raise InputError(f"{key} has {angles.shape[1]} angles a frame, but {whose} {count} hinges; check --body")
    columns = hinge_columns(names, robot)
    if names and not columns:
        raise InputError(f"its joints, such as {names[0][:40]!r}, are not the {robot.name}'s; give --joint-order")
    seconds = np.arange(len(angles)) / fps
    return RobotFrames(seconds, positions, quats, angles[:, columns or slice(None)], False, bool(columns))


def read_robot_npz(path: Path, body: Body, hints: Hints) -> tuple[Array, str]:
    """`qpos` at the control rate, and what was assumed."""
    arrays = read_arrays(path, (*_ANGLES, *_POSITIONS, *_QUATS, *_RATES))
    with located(path):
        robot, fps = as_robot(body), _rate(arrays, hints)
        return robot_qpos(robot, _frames(path, arrays, robot, fps, hints), hints, [f"{fps:g} fps"])
