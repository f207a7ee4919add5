"""Guesses a file's unit, axes and rest pose, and whether it begins with an added T-pose."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from maskmime.body import Body
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, cross, dot, frame_from, norm, unit
from maskmime.motion.hints import AXES, UNITS, Hints
from maskmime.motion.retargeting.roles import Roles
from maskmime.motion.skeleton import Posed, Skeleton

_USUAL_FACING = {"x": "+z", "y": "+z", "z": "-y"}


@dataclass(frozen=True)
class Conventions:
    """A source's axes, unit and rest pose, as given or guessed."""

    up: str
    facing: str
    """The file's axis that becomes our +X."""
    unit: float
    """In metres. Motion is scaled to our legs whatever its unit, so this only tells the performer's size."""
    scale: float
    """Our metres for each of the file's units."""
    rest_name: str
    rest: Array | None
    """The rest pose's forward, left and up as columns, if it is an upright figure."""
    levelling: Array = field(default_factory=lambda: np.eye(3))
    """The rotation, in our axes, that takes out a tilt of the file's world."""

    @property
    def axes(self) -> Array:
        """Takes the file's directions to ours."""
        return np.asarray(self.levelling @ axes_matrix(self.up, self.facing))

    def with_up(self, up: str, facing: str | None) -> "Conventions":
        return replace(self, up=up, facing=facing or (self.facing if up == self.up else _USUAL_FACING[up[1]]))


def axes_matrix(up: str, facing: str) -> Array:
    if up[1] == facing[1]:
        raise InputError(f"it cannot face along {facing} with {up} up; correct --facing or --up")
    return np.array([AXES[facing], cross(AXES[up], AXES[facing]), AXES[up]])


def nearest_axis(direction: Array) -> str:
    return max(AXES, key=lambda name: float(AXES[name] @ direction))


def unit_name(metres: float) -> str:
    return next(
        (name for name, size in UNITS.items() if math.isclose(size, metres) and name != "cmu"), f"{100 * metres:.3g} cm"
    )


def _rest_pose(skeleton: Skeleton, roles: Roles, forced: str | None) -> tuple[str, Array | None]:
    rest, (left, right) = skeleton.rest, roles.legs.values()
    hips, ankles = (rest[left.upper] + rest[right.upper]) / 2, (rest[left.end] + rest[right.end]) / 2
    up, across = unit(rest[roles.head] - hips), unit(rest[left.upper] - rest[right.upper])
    shoulders = unit(rest[roles.arms["left"].upper] - rest[roles.arms["right"].upper])
    upright = min(up @ unit(hips - ankles), across @ shoulders, abs(up).max(), abs(across).max()) >= 0.95
    up, across = AXES[nearest_axis(up)], AXES[nearest_axis(across)]
    if forced == "none" or not (upright or forced) or up @ across:
        return "none", None
    arm = unit(rest[roles.arms["left"].end] - rest[roles.arms["left"].upper])
    return (forced or ("t" if arm @ across > 0.9 else "a")).upper(), frame_from(cross(across, up), across)


def find_conventions(
    body: Body, sample: Posed, roles: Roles, usual_axes: tuple[str, str] | None, hints: Hints
) -> Conventions:
    """With the axes that the format or the rest pose suggests; the motion itself may show another to be up."""
    legs = [[leg.upper, leg.middle, leg.end] for leg in roles.legs.values()]
    length = norm(np.diff(sample.positions[:, legs], axis=2)).sum(2).mean()
    scale = float(norm(body.offsets[body.indices("left_knee", "left_ankle")]).sum() / length)
    nearest = min(UNITS.values(), key=lambda size: abs(math.log(size / scale)))
    rest_name, rest = _rest_pose(sample.skeleton, roles, hints.rest)
    up, facing = usual_axes or (("+y", "+z") if rest is None else (nearest_axis(rest[:, 2]), nearest_axis(rest[:, 0])))
    metres = hints.unit or (nearest if abs(math.log(nearest / scale)) < 0.35 else scale)
    return Conventions(up, facing, metres, scale, rest_name, rest)


def added_frames(opening: Posed, roles: Roles, fps: float) -> int:
    """How many of these first frames are a straight-limbed pose, and any blend out of it, that no performer made."""
    if len(opening.positions) < 3:
        return 0
    joints = [[limb.upper, limb.middle, limb.end] for limb in roles.limbs]
    upper, middle, end = np.moveaxis(opening.positions[:, joints], 2, 0)
    straight = dot(unit(middle[0] - upper[0]), unit(end[0] - middle[0])) > 0.9
    moves = (norm(np.diff(middle, axis=0)) + norm(np.diff(end, axis=0))) / (2 * norm(middle - upper).mean())
    # A limb whose markers were not yet seen is left in the rest pose by itself; it must jump further to count.
    whole, brief = straight.all(), max(1, int(0.05 * fps))
    steps = moves.mean(1) if whole else moves[:, (moves[:brief].max(0) * straight).argmax()]
    usual, jump = np.median(steps[len(steps) // 2 :]), int(steps[:brief].argmax())
    if not straight.any() or steps[jump] < max(0.1, 4 / fps, 4 * usual) * (1 if whole else 4):
        return 0
    # A blend lasts a few hundredths of a second at most; anything longer is motion.
    return min(jump + int((steps[jump:] > max(2.5 * usual, 2 / fps)).argmin()), brief)
