"""Guesses a file's unit, axes and rest pose, and whether it begins with an added T-pose."""

import math
from dataclasses import dataclass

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

    @property
    def axes(self) -> Array:
        """Takes the file's directions to ours."""
        return axes_matrix(self.up, self.facing)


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


def _up_axis(positions: Array, roles: Roles, usual: str) -> str:
    """The usual axis, unless the performer stands along another. Positions are in metres."""
    stature = positions[:, roles.head] - positions[:, [leg.end for leg in roles.legs.values()]].mean(1)
    standing = {name: float((unit(stature) @ axis > 0.85).mean()) for name, axis in AXES.items()}
    other = max(standing, key=standing.__getitem__)
    if standing[other] < 0.35 or standing[usual] > 0.08 or (other[1] == usual[1] and standing[other] < 0.9):
        return usual
    body = [roles.pelvis, roles.head, *(joint for limb in roles.limbs for joint in (limb.middle, limb.end))]

    def ungrounded(name: str) -> float:
        """How badly the lowest joint keeps just above a level floor at zero, if this axis is up."""
        lowest = (positions[:, body] @ AXES[name]).min(1)
        low, middle, high = np.percentile(lowest, [15, 50, 85])
        return float(2 * (high - low) + min(0.3, abs(middle - 0.06)))

    # Someone lying down is stretched along another axis too, but rests on the usual floor.
    heights = positions[:, body] @ AXES[usual]
    lying = np.median(heights[:, 0] - heights.min(1)) < 0.5 and ungrounded(usual) < ungrounded(other) + 0.02 + 0.25 * (
        standing[other] < 0.9
    )
    return usual if lying else other


def find_conventions(
    body: Body, sample: Posed, roles: Roles, usual_axes: tuple[str, str] | None, hints: Hints
) -> Conventions:
    legs = [[leg.upper, leg.middle, leg.end] for leg in roles.legs.values()]
    length = norm(np.diff(sample.positions[:, legs], axis=2)).sum(2).mean()
    scale = float(norm(body.offsets[body.indices("left_knee", "left_ankle")]).sum() / length)
    nearest = min(UNITS.values(), key=lambda size: abs(math.log(size / scale)))
    rest_name, rest = _rest_pose(sample.skeleton, roles, hints.rest)
    usual = usual_axes or (("+y", "+z") if rest is None else (nearest_axis(rest[:, 2]), nearest_axis(rest[:, 0])))
    up = hints.up or _up_axis(sample.positions * scale, roles, usual[0])
    facing = hints.facing or (usual[1] if up == usual[0] else _USUAL_FACING[up[1]])
    return Conventions(
        up, facing, hints.unit or (nearest if abs(math.log(nearest / scale)) < 0.35 else scale), scale, rest_name, rest
    )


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
