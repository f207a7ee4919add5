"""Fits a character's hips and legs, so that its own soles stand where the take's do and it sits on the same seat."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.body import CONTROL_HZ
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, dot, norm
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.limbs import bend_limb
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.rig import OUR_LEG_LENGTH, Rig
from maskmime.motion.rigs.take import Links
from maskmime.motion.signals import fit_curve, smooth

_LONGEST_REACH = 0.997
"""Of a straight leg: near full stretch, a millimetre at the ankle is degrees at the knee."""
_PLANTED_SPEEDS = 0.6, 0.25
"""In m/s: between these, a foot comes to count as planted."""
_PLANTED_HEIGHTS = 0.03, 0.01
_PIVOT_SPEED = 0.02
_SWING_STIFFNESS = 4.0
_STANCE_STIFFNESS = 1e6
_UPRIGHT = 0.45, 0.8
"""The cosines from vertical between which a thigh or a shin comes to hold the body up."""
_MOST_SINKING = 0.25
# Where no mesh tells, in legs' lengths.
_ANKLE_HEIGHT, _HEEL, _FOOT_LENGTH, _TOE_HEIGHT = 0.0915, 0.073, 0.24, 0.02
_HIGHEST_TOES = 0.2
_THICKEST = 0.6


class Sole(NamedTuple):
    """A foot's shape in the T-pose, in the file's unit, as offsets from the ankle."""

    heel: Array
    ball: Array
    """What the foot turns about as its heel lifts: the toes' joint, or without one the foot's tip."""
    points: Array
    """[P, 3]: those that may touch the ground."""
    toe_points: Array
    """[P, 3], from the ball."""


def measure_sole(rig: Rig, side: str) -> Sole:
    ankle = rig.bones.roles[f"{side}_ankle"]
    toes, leg, below = rig.bones.roles.get(f"{side}_foot"), rig.leg_length, rig.bones.below(ankle)
    on_toes = [toes, *rig.bones.below(toes)] if toes else []
    joints = rig.in_t_pose(ankle, rig.rest[[ankle, *below]])
    points = rig.outline(ankle, [joint for joint in below if joint not in on_toes])
    toe_points = rig.outline(toes, on_toes) if toes else None
    ball = rig.in_t_pose(ankle, rig.rest[toes or ankle])
    if points is None or points[:, 2].min() >= 0:
        depth = -joints[:, 2].min() + _TOE_HEIGHT * leg / 2 if below else _ANKLE_HEIGHT * leg
        # A character that stands on its file's floor shows where its soles are.
        if 0 <= rig.rest[[ankle, *below], 2].min() < _HIGHEST_TOES * leg / 2 and rig.calibration[ankle][2, 2] > 0.999:
            depth = rig.rest[ankle, 2]
        tip = max(joints[:, 0].max(), _FOOT_LENGTH * leg * (len(below) < 1 + bool(toes)))
        points = np.array([(-_HEEL * leg, 0, -depth), (ball[0] if toes else tip, 0, -depth)])
        toe_points = np.array([(tip, 0, -depth)]) - ball if toes else None
    whole = points if toe_points is None else np.concatenate([points, toe_points + ball])
    depth = -whole[:, 2].min()
    low = whole[whole[:, 2] < 0.25 * depth - depth]
    ball = ball if toes else np.array([low[:, 0].max(), 0, -depth])
    return Sole(
        np.array([low[:, 0].min(), 0, -depth]), ball, points, np.zeros((1, 3)) if toe_points is None else toe_points
    )


def _steps(points: Array) -> Array:
    return np.diff(points, axis=0)


def _ankle_goal(puppet: Puppet, take: Links, side: str, sole: Sole) -> tuple[Array, Array]:
    """Where the ankle goes [T, 3], and how firmly the foot is planted [T]."""
    ankle, foot, toes = take.at(f"{side}_ankle"), take.frame(f"{side}_ankle"), take.frame(f"{side}_foot")
    heel, ball, points, toe_points = (part / puppet.scale for part in sole)
    own_toes = toes if f"{side}_foot" in puppet.rig.bones.roles else foot
    lowest = np.minimum((foot[:, 2] @ points.T).min(1), foot[:, 2] @ ball + (own_toes[:, 2] @ toe_points.T).min(1))

    ours = np.stack([ankle + foot @ take.body.soles[f"{side}_ankle"][0], take.at(f"{side}_foot")], 1)
    theirs = np.stack([ankle + foot @ heel, ankle + foot @ ball], 1)
    speeds, height = norm(_steps(ours)) * CONTROL_HZ, take.sole_height(side)
    # A clip that is played in place has no still feet, so being on the floor counts too.
    planted = np.maximum(smoothstep(speeds.min(1), *_PLANTED_SPEEDS), smoothstep(np.abs(height[1:]), *_PLANTED_HEIGHTS))
    # While a foot is planted, it is shifted by just what keeps its own pivot, heel or ball, moving as ours does.
    pivots = 1 / (speeds + _PIVOT_SPEED) ** 4
    steps = np.einsum("tp,tpi->ti", pivots / pivots.sum(1, keepdims=True), _steps(ours - theirs)) * planted[:, None]
    # In the air it finds the stance that the character's hips are wide enough for.
    left, right = puppet.rig.pair("hip")
    wider = max(norm(puppet.offset(left, right)) - norm(take.at("left_hip") - take.at("right_hip"))[0], 0) / 2
    stance = take.frame("pelvis")[:, :, 1] * (wider if side == "left" else -wider)
    stiffness = _SWING_STIFFNESS * (_STANCE_STIFFNESS / _SWING_STIFFNESS) ** planted
    shift = fit_curve(stance[:, :2], np.ones(len(ankle)), steps[:, :2], stiffness)
    return np.column_stack([ankle[:, :2] + shift, height - lowest]), np.append(planted, planted[-1])


def _drop(take: Links, upper: str, lower: str) -> Array:
    """The cosine from straight down of the more upright of the two legs' bones between these joints."""
    bones = np.array([take.at(f"{side}_{upper}") - take.at(f"{side}_{lower}") for side in SIDES])
    return np.asarray((bones[..., 2] / norm(bones)).max(0))


def _seat_depth(puppet: Puppet, take: Links) -> float:
    """How far below the hip joints a seat is."""
    rig = puppet.rig
    hip, knee = rig.joints("left", "hip", "knee")
    thigh = rig.outline(hip, rig.bones.between(hip, knee))
    if thigh is None:
        return float(take.radius("left_hip") * rig.leg_length / puppet.scale / OUR_LEG_LENGTH)
    return float(np.clip(-thigh[:, 0].min(), 0, _THICKEST * rig.leg_length) / puppet.scale)


def _trunk_lift(puppet: Puppet, take: Links) -> Array:
    """What keeps a large head or back out of the floor when the character is down."""
    bones, lift = puppet.rig.bones, np.zeros(len(puppet.hips))
    floor = np.minimum(take.lowest, 0)
    for joint in (bones.roles["pelvis"], *bones.spine, bones.roles["head"]):
        if (points := puppet.rig.outline(joint)) is not None:
            lowest = puppet.position(joint)[:, 2] + (puppet.frame(joint)[:, 2] @ points.T).min(1) / puppet.scale
            lift = np.maximum(lift, floor - lowest)
    return smooth(lift, 1.5, level_ends=True)


def standing(take: Links) -> Array:
    """[T]: 1 where the legs are under the body, and 0 where it sits, kneels or lies."""
    upright = np.minimum(_drop(take, "hip", "knee"), _drop(take, "knee", "ankle"))
    return smooth(smoothstep(upright, *_UPRIGHT), 2, level_ends=True)


def place_hips(puppet: Puppet, take: Links) -> None:
    """Raise or lower them for the character's legs and soles, or for its seat."""
    rig, on_feet = puppet.rig, standing(take)
    depth = -np.mean([measure_sole(rig, side).heel[2] for side in SIDES]) / puppet.scale
    taller = depth + take.body.soles["left_ankle"][0, 2]
    thicker = _seat_depth(puppet, take) - take.radius("left_hip")
    rise = puppet.hips[:, 2] - np.min([take.at(f"{side}_ankle")[:, 2] for side in SIDES], 0)
    longer = (rig.leg_length / puppet.scale / OUR_LEG_LENGTH - 1) * smooth(rise, 2, level_ends=True)
    on_thighs = smooth(smoothstep(_drop(take, "hip", "knee"), *_UPRIGHT), 2, level_ends=True)
    puppet.hips[:, 2] += on_feet * taller + (1 - on_feet) * thicker + on_thighs * longer
    puppet.hips[:, 2] += _trunk_lift(puppet, take)


def fit_legs(puppet: Puppet, take: Links) -> None:
    rig, goals, sinking = puppet.rig, {}, []
    for side in SIDES:
        goals[side], planted = _ankle_goal(puppet, take, side, measure_sole(rig, side))
        hip, knee, ankle = rig.joints(side, "hip", "knee", "ankle")
        stretch = norm(take.at(f"{side}_hip") - take.at(f"{side}_ankle")) / OUR_LEG_LENGTH
        reach = np.maximum(stretch, _LONGEST_REACH) * (
            norm(puppet.offset(knee, hip)) + norm(puppet.offset(ankle, knee))
        )
        span = puppet.position(hip) - goals[side]
        excess = span[:, 2] - np.sqrt(np.maximum(reach**2 - dot(span[:, :2], span[:, :2]), 0))
        sinking.append(excess.clip(0, _MOST_SINKING) * planted)
    # The hips come down to a foot that is out of reach, unless they are on a seat: then it dangles.
    on_thighs = smoothstep(_drop(take, "hip", "knee"), *_UPRIGHT)
    puppet.hips[:, 2] -= smooth(maximum_filter1d(np.max(sinking, 0) * on_thighs, 7), 1.5, level_ends=True)
    for side in SIDES:
        hip, knee, _ = joints = rig.joints(side, "hip", "knee", "ankle")
        upper, middle, end = map(puppet.position, joints)
        thigh, shin = bend_limb(upper, middle, end, goals[side], puppet.frame(hip)[..., 1])
        puppet.turn(hip, thigh)
        puppet.turn(knee, shin)
