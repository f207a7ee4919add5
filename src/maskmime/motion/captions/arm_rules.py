"""A rule for each behaviour of the arms. Joints are measured from the trunk, so the body may walk meanwhile."""

from collections.abc import Callable, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, heading, inverse, norm, rotate

SETTLING_FRAMES = 30
"""The frames at the start that are not judged."""
WINDOW = 60
"""A behaviour must show in every stretch of this many frames."""


class Arm:
    """One arm's joints [T, 3] about the pelvis: ahead, outwards and up, at the humanoid's size."""

    def __init__(self, body: Body, qpos: Array, side: str) -> None:
        positions, rotations = body.kinematics(qpos)
        positions = positions / body.scale
        local = to_heading_frame(positions, positions[:, 0], heading(rotations[:, 0]))
        local[..., 1] *= 1 if side == "left" else -1
        joints = body.indices(f"{side}_shoulder", f"{side}_elbow", f"{side}_hand", "spine3", "head")
        self.shoulder, self.elbow, self.hand, self.chest, self.head = local[:, joints].swapaxes(0, 1)
        self.reach = self.hand - self.shoulder
        arm = positions[:, joints[2]] - positions[:, joints[0]]
        self.against_chest = rotate(inverse(rotations[:, joints[3]]), arm)
        """The reach in the chest's frame."""


def _mostly(*conditions: Array) -> bool:
    return bool(np.all(conditions, 0).mean() > 0.9)


def _swings(values: Array, least: float) -> int:
    """How many times the values travel at least so far, each time the other way."""
    count, direction, low, high = 0, 0, values[0], values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
        now = 1 if value - low > least else -1 if high - value > least else 0
        if now:
            count, direction, low, high = count + (now != direction), now, value, value
    return count


def _wave(arm: Arm) -> bool:
    # In a walk the chest turns against the pelvis, so an arm that is still against one sways against the other.
    swings = min(max(_swings(reach[:, axis], 0.1) for axis in (0, 1)) for reach in (arm.reach, arm.against_chest))
    return _mostly(arm.reach[:, 2] > 0, arm.hand[:, 2] > arm.elbow[:, 2]) and swings >= 3


def _punch(arm: Arm) -> bool:
    ahead, _, height = arm.reach.T
    lands = ahead.max() > 0.45 and abs(height[ahead.argmax()]) < 0.25
    return bool(lands and _swings(ahead, 0.2) >= 2 and np.diff(ahead).max() * CONTROL_HZ > 1.3)


def _level(arm: Arm, along: int) -> bool:
    return _mostly(arm.reach[:, along] > 0.45, np.abs(arm.reach[:, 1 - along]) < 0.3, np.abs(arm.reach[:, 2]) < 0.22)


RULES: dict[str, Callable[[Arm], bool]] = {
    "wave": _wave,
    "punch": _punch,
    "raise": lambda arm: _mostly(arm.reach[:, 2] > 0.45),
    "hold out": lambda arm: _level(arm, 1),
    "point": lambda arm: _level(arm, 0),
    "drink": lambda arm: _mostly(norm(arm.hand - arm.head) < 0.27, arm.hand[:, 0] > arm.head[:, 0] + 0.05),
    "hand on hip": lambda arm: _mostly(
        norm(arm.hand - [0.04, 0.17, 0.06]) < 0.15, arm.elbow[:, 1] > arm.hand[:, 1] + 0.1
    ),
    "cross arms": lambda arm: _mostly(
        norm(arm.hand - arm.chest - [0.17, -0.1, -0.03]) < 0.2, arm.hand[:, 1] < arm.chest[:, 1] + 0.02
    ),
}
"""By the generator's names, each of which is also a prompt for it."""


def shows(body: Body, behaviour: str, qpos: Array, parts: Sequence[str], *, settling: int = SETTLING_FRAMES) -> bool:
    """Whether each arm among the parts keeps up the behaviour throughout a motion [T, nq], after `settling` frames."""
    if behaviour not in RULES:
        raise InputError(f"no rule judges {behaviour!r}; there are rules for {', '.join(RULES)}")
    sides = [side for side in ("left", "right") if {f"{side}_arm", "arms"} & set(parts)]
    if not sides or len(qpos) < settling + WINDOW:
        raise InputError(f"judging {behaviour!r} needs an arm among the parts, and {settling + WINDOW} frames")
    starts = [*range(settling, len(qpos) - WINDOW, WINDOW), len(qpos) - WINDOW]
    return all(RULES[behaviour](Arm(body, qpos[start : start + WINDOW], side)) for side in sides for start in starts)
