"""Drives the bones that a rig's own constraints would: its root, twist bones, IK targets and control bones."""

import numpy as np

from maskmime.geometry.rotations import (
    Array,
    about_axis,
    heading,
    inverse,
    matrix_to_quat,
    norm,
    rotvec_to_matrix,
    unit,
)
from maskmime.motion.rigs.anatomy import SIDES, words
from maskmime.motion.rigs.calibration import OUTWARDS
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.take import Links
from maskmime.motion.signals import smooth

_ROOT_BLUR = 8
"""In frames: the root follows the body's course, and not the sway of each step."""
_SAME_PLACE = 0.01
"""In legs' lengths."""
_ON_AXIS = 0.03
_ROLL_SHARE = 0.5
"""For a twist bone at the elbow, whose place does not say how much of the twist it takes."""


def root_path(puppet: Puppet, take: Links) -> tuple[Array, Array]:
    """The ground under the character [T, 3], and its heading as rotations [T, 3, 3]."""
    yaw = smooth(np.unwrap(heading(take.frame("pelvis"))), _ROOT_BLUR)
    return np.column_stack([smooth(puppet.hips[:, :2], _ROOT_BLUR), take.ground]), about_axis(2, yaw)


def twist_forearms(puppet: Puppet) -> None:
    """Spread each hand's twist along the bones that lie within its forearm."""
    rig = puppet.rig
    for side in SIDES:
        elbow, wrist = rig.joints(side, "elbow", "wrist")
        bend = matrix_to_quat(inverse(puppet.frame(elbow)) @ puppet.frame(wrist))
        twist = 2 * np.arctan2(bend[:, 1:] @ OUTWARDS[side], bend[:, 0])
        bone = rig.rest[wrist] - rig.rest[elbow]
        chain = rig.bones.between(elbow, wrist)
        for joint in set(rig.bones.below(elbow)) & rig.armature.bones - {wrist, *rig.bones.below(wrist)}:
            offset = rig.rest[joint] - rig.rest[elbow]
            share = offset @ bone / (bone @ bone)
            is_named = bool({"twist", "roll"} & set(words(rig.armature.names[joint])))
            if (is_named or joint in chain) and norm(offset - share * bone) < _ON_AXIS * norm(bone) and share < 1.01:
                angles = twist * (share if share > _ON_AXIS else _ROLL_SHARE)
                puppet.turns[joint] = puppet.turns[elbow] @ rotvec_to_matrix(angles[:, None] * unit(bone))


def followers(puppet: Puppet) -> dict[int, int]:
    """For each bone outside the posed body that should go with it, the bone that carries it.

    Those are IK targets and Rigify's twins, which lie at a posed bone, and the raised bones above the pelvis.
    """
    rig, armature = puppet.rig, puppet.rig.armature
    pelvis, root = rig.bones.roles["pelvis"], rig.bones.roles.get("root", 0)
    above = armature.tree.lineage(pelvis)[:-1]
    knees = rig.rest[rig.pair("knee"), 2].mean()
    raised = [joint for joint in above if joint > root and (rig.rest[joint, 2] > knees or pelvis in armature.fixed)]
    carriers = dict.fromkeys(set(raised) & armature.bones, pelvis)
    leaders, inside = list(rig.calibration), set(puppet.turns)
    for joint, parent in enumerate(armature.parents):
        if parent in inside:
            inside.add(joint)
        elif joint in armature.bones and joint not in inside and joint not in above:
            distances = norm(rig.rest[leaders] - rig.rest[joint])
            if distances.min() < _SAME_PLACE * rig.leg_length:
                carriers[joint] = leaders[distances.argmin()]
    return carriers
