"""Drives the bones that a rig's own constraints would: its root, twist bones, IK targets and control bones."""

from itertools import pairwise

import numpy as np

from maskmime.geometry.rotations import (
    Array,
    about_axis,
    dot,
    heading,
    inverse,
    matrix_to_quat,
    norm,
    rotvec_to_matrix,
    unit,
)
from maskmime.motion.rigs.anatomy import CHAINS, SIDES, words
from maskmime.motion.rigs.calibration import OUTWARDS
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.rig import Rig
from maskmime.motion.rigs.take import Links
from maskmime.motion.signals import smooth

_ROOT_BLUR = 8
"""In frames: the root follows the body's course, and not the sway of each step."""
_SAME_PLACE = 0.01
"""In legs' lengths."""
_END = 0.2
_FARTHEST_STRAY = 0.3
_HEAD_BIAS = 0.5
"""A chin is as near to the neck as to the head."""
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


def _bone_ends(rig: Rig, joints: list[int]) -> Array:
    """[J, 3]: where these bones end at rest. A head or a hand goes on as the bone before it does."""
    bones, ends = rig.bones, {joint: rig.rest[joint] for joint in joints}
    trunk = bones.roles["pelvis"], *bones.spine, *bones.neck, bones.roles["head"]
    for chain in (trunk, *(rig.joints(side, *limb) for side in SIDES for limb in CHAINS)):
        ends |= {upper: rig.rest[lower] for upper, lower in pairwise(chain)}
        ends[chain[-1]] = rig.rest[chain[-1]] + unit(rig.rest[chain[-1]] - rig.rest[chain[-2]]) * _END * rig.leg_length
    ends |= {ankle: rig.rest[ankle] for ankle in rig.pair("ankle")}
    return np.array([ends[joint] for joint in joints])


def _nearest_bone(rig: Rig, joints: list[int], ends: Array, stray: int) -> int | None:
    offsets, spans = rig.rest[stray] - rig.rest[joints], ends - rig.rest[joints]
    distances = norm(offsets - spans * (dot(offsets, spans) / (dot(spans, spans) + 1e-30)).clip(0, 1)[:, None])
    distances[joints.index(rig.bones.roles["head"])] *= _HEAD_BIAS
    return joints[distances.argmin()] if distances.min() < _FARTHEST_STRAY * rig.leg_length else None


def followers(puppet: Puppet) -> dict[int, int]:
    """For each bone outside the posed body that should go with it, the bone that carries it.

    Those are IK targets and Rigify's twins, which lie at a posed bone, the raised bones above the pelvis, and bones
    that shape the mesh but were exported without their parents, as a Rigify face's are.
    """
    rig, armature = puppet.rig, puppet.rig.armature
    pelvis, root = rig.bones.roles["pelvis"], rig.bones.roles.get("root", 0)
    above = armature.tree.lineage(pelvis)[:-1]
    knees = rig.rest[rig.pair("knee"), 2].mean()
    raised = [joint for joint in above if joint > root and (rig.rest[joint, 2] > knees or pelvis in armature.fixed)]
    carriers = dict.fromkeys(set(raised) & armature.bones, pelvis)
    leaders, inside, carried = list(rig.calibration), set(puppet.turns), set[int]()
    weighted, ends = armature.skin.weighted if armature.skin else frozenset(), _bone_ends(rig, leaders)
    for joint, parent in enumerate(armature.parents):
        if parent in inside:
            inside.add(joint)
        elif joint in armature.bones and joint not in inside and joint not in above:
            distances = norm(rig.rest[leaders] - rig.rest[joint])
            if distances.min() < _SAME_PLACE * rig.leg_length:
                carriers[joint] = leaders[distances.argmin()]
            elif joint in weighted and parent not in carried and (nearest := _nearest_bone(rig, leaders, ends, joint)):
                carriers[joint] = nearest
            if joint in carriers or parent in carried:
                carried.add(joint)
    return carriers
