"""What the readers of robots' motion share: hinges by name, and the orders and units that a file leaves unsaid."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from maskmime.body import CONTROL_HZ, Body, Robot
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, norm, quat_to_matrix, unit
from maskmime.motion.hints import UNITS, Hints
from maskmime.motion.readers.timestamps import control_rate_rows
from maskmime.motion.timing import poses_at

TO_WXYZ = {"wxyz": [0, 1, 2, 3], "xyzw": [3, 0, 1, 2]}
MAX_DISTANCE = 10_000
_JUDGED_FRAMES = 1800
_CLEAR_MARGIN = 0.05
"""By which a reading must be the more plausible, for the others to be ruled out."""
_SAME_POSE = 0.05
"""Radians within which two orders of the hinges give one motion."""
_HIGHEST_ROOTS = {"m": 6, "cm": 250}
"""In the robot's standing heights: up to this, the root's height is taken to be in that unit."""
_FILLER_WORDS = {"joint", "joints", "dof", "pos", "position", "angle", "q", "qpos", "robot", "deg", "rad"}
_SIDES = {"l": "left", "r": "right"}


@dataclass(frozen=True)
class RobotFrames:
    """A robot's motion as a file has it, with angles in radians."""

    seconds: Array
    positions: Array
    """[T, 3], in any unit."""
    quats: Array
    angles: Array
    named_quats: bool
    """Whether the quaternions are known to be wxyz."""
    named_hinges: bool
    """Whether the angles are known to be in the model's order."""
    lines: Array | None = None
    """In a table, that of each frame."""

    def refuse(self, bad: Array, problem: str) -> None:
        if bad.any():
            place = f"frame {bad.argmax()}" if self.lines is None else f"line {self.lines[bad.argmax()]}"
            raise InputError(f"{place}: {problem}")


def as_robot(body: Body) -> Robot:
    if not isinstance(body, Robot):
        raise InputError("holds a robot's motion; add --body, such as --body g1")
    return body


def _hinge_key(name: str, robot: Robot) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", re.sub(r"[(\[]\w*[)\]]$", "", name[:200]))
    words = [_SIDES.get(word, word) for word in re.findall(r"[^\W_]+", spaced.lower())]
    kept = (word for word in words if word not in _FILLER_WORDS and word != robot.name)
    return "".join(sorted(kept, key=lambda word: word not in _SIDES.values()))


def hinge_columns(names: Sequence[str], robot: Robot) -> list[int] | None:
    """Where each hinge is among these names, however they are decorated; or None if they name none."""
    keys = [_hinge_key(name, robot) for name in names]
    found = {}
    for hinge in robot.hinges.names:
        own = _hinge_key(hinge, robot)
        exact = [column for column, name in enumerate(names) if name == hinge]
        found[hinge] = exact or [column for column, key in enumerate(keys) if key and key == own]
    if not any(found.values()):
        return None
    if missing := [hinge for hinge, columns in found.items() if not columns]:
        raise InputError(f"has no angles for {', '.join(missing)}; add them, or check that it is the {robot.name}'s")
    if repeated := [hinge for hinge, columns in found.items() if len(columns) > 1]:
        raise InputError(f"names {', '.join(repeated)} twice; keep one")
    return [columns[0] for columns in found.values()]


def joint_orders(robot: Robot) -> dict[str, Array]:
    """Where each of the model's hinges lies in a file: MuJoCo lists a tree depth first, and Isaac Lab breadth first."""
    depths = [0]
    for parent in robot.frame.parents[1:]:
        depths.append(depths[parent] + 1)
    return {"mujoco": np.arange(len(depths) - 1), "isaaclab": np.argsort(np.argsort(depths[1:], stable=True))}


def _implausibility(robot: Robot, qpos: Array, seconds: Array) -> float:
    """Misread, a robot is upside down, slides its feet, lifts them off the floor, or is past its hinges' ranges."""
    soles = robot.sole_points(qpos)
    sliding = norm(np.diff(soles, axis=0)).min(1).sum() / max(seconds[-1], 1 / CONTROL_HZ)
    upright = quat_to_matrix(qpos[:, 3:7])[:, 2, 2].mean()
    clearance = np.abs(soles[..., 2].min(1)).mean()
    excess = np.abs(qpos[:, 7:] - qpos[:, 7:].clip(*robot.hinges.ranges.T)).sum(1).mean()
    return float(3 * sliding - upright + clearance + 5 * excess)


def length_unit(robot: Robot, positions: Array) -> str:
    height = np.percentile(positions[:, 2], 90) / robot.standing[2]
    return next((name for name, highest in _HIGHEST_ROOTS.items() if height < highest), "mm")


def robot_qpos(robot: Robot, frames: RobotFrames, hints: Hints, facts: list[str]) -> tuple[Array, str]:
    """`qpos` at the control rate, and what was assumed, after the reader's own `facts`."""
    length = length_unit(robot, frames.positions)
    positions = frames.positions * (hints.unit or UNITS[length])
    frames.refuse(np.abs(norm(frames.quats) - 1) > 0.05, "the root's rotation is not a unit quaternion")
    frames.refuse(np.abs(frames.angles).max(1) > 2 * np.pi, "an angle is past a whole turn; they must be in radians")
    frames.refuse(np.abs(positions).max(1) > MAX_DISTANCE, f"the root is over {MAX_DISTANCE:,} m away; give --unit")
    orders = joint_orders(robot)

    def posed(quaternion: str, joints: str, rows: slice) -> Array:
        quats = unit(frames.quats[rows][:, TO_WXYZ[quaternion]])
        return np.hstack([positions[rows], quats, frames.angles[rows][:, orders[joints]]])

    quaternions = ["wxyz"] if frames.named_quats else [hints.quaternion] if hints.quaternion else [*TO_WXYZ]
    hinges = ["mujoco"] if frames.named_hinges else [hints.joint_order] if hints.joint_order else [*orders]
    if not hints.joint_order and np.abs(frames.angles[:, orders["isaaclab"]] - frames.angles).max() < _SAME_POSE:
        hinges = ["mujoco"]
    judged = slice(_JUDGED_FRAMES)
    costs = {
        reading: _implausibility(robot, posed(*reading, judged), frames.seconds[judged])
        for reading in product(quaternions, hinges)
    }
    likely = [reading for reading, cost in costs.items() if cost <= min(costs.values()) + _CLEAR_MARGIN]
    quaternion, joints = likely[0]
    facts = facts + [f"positions in {length}"] * (length != "m" and not hints.unit)
    facts += [f"quaternions {quaternion}"] * (not frames.named_quats)
    facts += ["hinges by name" if frames.named_hinges else f"hinges in {joints} order"]
    doubts = [
        f"ambiguous: the motion is as plausible with {flag} {other}; give {flag} to settle it"
        for part, flag in enumerate(("--quaternion", "--joint-order"))
        for other in {reading[part] for reading in likely} - {likely[0][part]}
    ]
    qpos = posed(quaternion, joints, slice(None))
    return poses_at(robot, qpos, control_rate_rows(frames.seconds)), "\n".join([", ".join(facts), *doubts])
