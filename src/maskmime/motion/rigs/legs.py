"""Fits a character's hips and legs, so that they reach its feet and it sits on the take's seat."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.geometry.rotations import Array, dot, norm
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.feet import place_foot
from maskmime.motion.rigs.limbs import bend_limb
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.rig import OUR_LEG_LENGTH
from maskmime.motion.rigs.soles import measure_sole
from maskmime.motion.rigs.take import Links
from maskmime.motion.signals import smooth

_LONGEST_REACH = 0.997
"""Of a straight leg: near full stretch, a millimetre at the ankle is degrees at the knee."""
_MOST_SINKING = 0.25
_THICKEST = 0.6


def _seat_depth(puppet: Puppet, take: Links) -> float:
    """How far below the hip joints a seat is."""
    rig = puppet.rig
    hip, knee = rig.joints("left", "hip", "knee")
    thigh = rig.outline(hip, list(set(rig.bones.below(hip)) - {knee, *rig.bones.below(knee)}))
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


def place_hips(puppet: Puppet, take: Links) -> None:
    """Raise or lower them for the character's legs and soles, or for its seat."""
    rig, on_feet = puppet.rig, take.standing
    depth = -np.mean([measure_sole(rig, side).bottom for side in SIDES]) / puppet.scale
    taller = depth + take.body.soles["left_ankle"][0, 2]
    thicker = _seat_depth(puppet, take) - take.radius("left_hip")
    rise = puppet.hips[:, 2] - np.min([take.at(f"{side}_ankle")[:, 2] for side in SIDES], 0)
    longer = (rig.leg_length / puppet.scale / OUR_LEG_LENGTH - 1) * smooth(rise, 2, level_ends=True)
    on_thighs = smooth(take.upright("hip", "knee"), 2, level_ends=True)
    puppet.hips[:, 2] += on_feet * taller + (1 - on_feet) * thicker + on_thighs * longer
    puppet.hips[:, 2] += _trunk_lift(puppet, take)


def fit_legs(puppet: Puppet, take: Links) -> None:
    rig, goals, sinking = puppet.rig, {}, []
    for side in SIDES:
        goals[side], planted = place_foot(puppet, take, side)
        hip, knee, ankle = rig.joints(side, "hip", "knee", "ankle")
        stretch = norm(take.at(f"{side}_hip") - take.at(f"{side}_ankle")) / OUR_LEG_LENGTH
        reach = np.maximum(stretch, _LONGEST_REACH) * (
            norm(puppet.offset(knee, hip)) + norm(puppet.offset(ankle, knee))
        )
        span = puppet.position(hip) - goals[side]
        excess = span[:, 2] - np.sqrt(np.maximum(reach**2 - dot(span[:, :2], span[:, :2]), 0))
        sinking.append(excess.clip(0, _MOST_SINKING) * planted)
    # The hips come down to a foot that is out of reach, unless they are on a seat: then it dangles.
    on_thighs = take.upright("hip", "knee")
    puppet.hips[:, 2] -= smooth(maximum_filter1d(np.max(sinking, 0) * on_thighs, 7), 1.5, level_ends=True)
    for side in SIDES:
        hip, knee, _ = joints = rig.joints(side, "hip", "knee", "ankle")
        upper, middle, end = map(puppet.position, joints)
        thigh, shin = bend_limb(upper, middle, end, goals[side], puppet.frame(hip)[..., 1])
        puppet.turn(hip, thigh)
        puppet.turn(knee, shin)
