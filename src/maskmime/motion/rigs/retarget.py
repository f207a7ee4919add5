"""Puts a take on a character."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    heading,
    interpolate_quats,
    inverse,
    matrix_to_quat,
    matrix_to_rotvec,
    norm,
    quat_to_matrix,
    rotvec_to_matrix,
    slerp,
)
from maskmime.motion.rigs import fingers
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.arms import Hold, find_hold, fit_arms, joint_goals, lean_to_reach
from maskmime.motion.rigs.calibration import Z
from maskmime.motion.rigs.clearance import clear_elbows, clear_hands
from maskmime.motion.rigs.helpers import followers, root_path, twist_forearms
from maskmime.motion.rigs.legs import fit_legs, place_hips
from maskmime.motion.rigs.pose import Puppet, RigPose
from maskmime.motion.rigs.rig import OUR_LEG_LENGTH, Rig
from maskmime.motion.rigs.take import Links
from maskmime.motion.timing import interpolate
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.scenery import scenery

_LIFE_SIZE = 1.18
"""A character whose legs are within this ratio of ours can use the take's own seats, stairs and goals."""
_LOOP_MARGIN = 2 * CONTROL_HZ
"""A cycle is repeated for so many frames on either side, so that no filter meets an end."""
_TRUNK = "pelvis", "spine1", "spine2", "spine3"
_STILL_FINGERS = 0.02
_UNMOVED = 1e-5
"""In legs' lengths."""


class Track(NamedTuple):
    """One joint's motion in its parent."""

    translations: Array | None
    """[T, 3], unless it stays as it is at rest."""
    quats: Array


def world_scale(rig: Rig, motion: MotionBundle) -> float:
    """How many of the character's units a metre of the take becomes."""
    if rig.mapping.scale:
        return rig.mapping.scale
    scale, unit = rig.leg_length / OUR_LEG_LENGTH, rig.world.unit
    is_life_size = unit and abs(math.log(scale * unit)) < math.log(_LIFE_SIZE)
    if unit and is_life_size and (len(joint_goals(motion.arrays)) or "object_pos" in motion.arrays or scenery(motion)):
        return 1 / unit
    return scale


def _follow_links(puppet: Puppet, take: Links) -> None:
    bones = puppet.rig.bones
    for role, joint in bones.roles.items():
        if role != "root":
            puppet.set_frame(joint, take.frame(role))
    for count, joint in enumerate(bones.spine, 1):
        place = 3 * count / len(bones.spine)
        below = min(int(place), 2)
        puppet.set_frame(joint, slerp(take.frame(_TRUNK[below]), take.frame(_TRUNK[below + 1]), place - below))
    for count, joint in enumerate(bones.neck):
        puppet.set_frame(joint, slerp(take.frame("neck"), take.frame("head"), count / len(bones.neck)))


def _source_fingers(rig: Rig, side: str, motion: MotionBundle, frames: Array) -> dict[int, Array] | None:
    """The turns that copy the fingers of the file that the take came from, if it has any that move from rest."""
    if not motion.origin or rig.hands[side].axes is None:
        return None
    source, skeleton = motion.origin.source, motion.origin.source.skeleton
    wrist = motion.origin.roles.arms[side].end
    hand = fingers.find_hand(skeleton.names, dict(enumerate(skeleton.parents)), skeleton.rest, wrist)
    if hand.axes is None or not hand.thumb:
        return None
    joints = {wrist, *(joint for finger in (hand.thumb, *hand.fingers) for joint in finger.joints)}
    times = (frames + motion.first_frame) * (source.fps / CONTROL_HZ)
    turns = {
        joint: quat_to_matrix(interpolate_quats(matrix_to_quat(rotations), times))
        for joint, _, rotations in source.trace(joints)
        if joint in joints
    }
    if all(np.abs(turn - turns[wrist]).max() < _STILL_FINGERS for turn in turns.values()):
        return None
    return fingers.copied(rig.hands[side], hand, turns)


def _pose_fingers(puppet: Puppet, motion: MotionBundle, frames: Array, holds: Mapping[str, Hold]) -> None:
    rig = puppet.rig
    for side, hand in rig.hands.items():
        palm = rig.calibration[hand.wrist].T @ -Z
        turns = _source_fingers(rig, side, motion, frames) or fingers.relaxed(hand, palm, 1 - holds[side].on_floor)
        puppet.turns |= {joint: puppet.turns[hand.wrist] @ turn for joint, turn in turns.items()}


def _repeated(motion: MotionBundle) -> tuple[Array, Array, slice]:
    """The poses to fit, which of the motion's frames each is, and where among them the motion itself lies."""
    qpos, period = motion.qpos, len(motion.qpos) - 1
    if not motion.loop:
        frames = np.arange(max(2, len(qpos))).clip(max=period)
        return qpos[frames], frames, slice(None)
    first, last = heading(quat_to_matrix(qpos[[0, -1], 3:7]))
    cycle = np.eye(4)
    cycle[:3, :3] = about_axis(2, last - first)
    cycle[:3, 3] = qpos[-1, :3] - cycle[:3, :3] @ qpos[0, :3]
    laps, frames = np.divmod(np.arange(-_LOOP_MARGIN, len(qpos) + _LOOP_MARGIN), period)
    moves = {lap: np.linalg.matrix_power(cycle, lap) for lap in np.unique(laps)}
    poses = [motion.body.placed(qpos[frames[laps == lap]], move[:3, :3], move[:3, 3]) for lap, move in moves.items()]
    return np.concatenate(poses), frames, slice(_LOOP_MARGIN, -_LOOP_MARGIN)


def retarget_to(rig: Rig, motion: MotionBundle, scale: float) -> RigPose:
    """The motion on a character, at the control rate, in a world of that `scale`."""
    qpos, frames, kept = _repeated(motion)
    take = Links(motion.body, *motion.body.kinematics(qpos))
    once = Links(motion.body, take.positions[kept], take.rotations[kept])
    holds = {side: Hold(*(part[frames] for part in find_hold(once, side, motion.arrays))) for side in SIDES}
    puppet = Puppet(rig, scale, (take.at("left_hip") + take.at("right_hip")) / 2)
    _follow_links(puppet, take)
    place_hips(puppet, take)
    lean_to_reach(puppet, take, holds, take.standing)
    fit_legs(puppet, take)
    fit_arms(puppet, take, holds)
    clear_hands(puppet, holds)
    clear_elbows(puppet, take)
    _pose_fingers(puppet, motion, frames, holds)
    twist_forearms(puppet)

    turns = dict(puppet.turns)
    positions = {joint: puppet.position(joint) for joint in turns}
    for joint, carrier in followers(puppet).items():
        turns[joint] = turns[carrier]
        positions[joint] = positions[carrier] + turns[carrier] @ puppet.offset(joint, carrier)
    rotations = {joint: rig.axes @ turn[kept] @ rig.figure.T for joint, turn in turns.items()}
    if root := rig.bones.roles.get("root"):
        path, facing = root_path(puppet, take)
        positions[root] = np.zeros_like(path) if motion.in_place else path
        rotations[root] = (
            rig.axes @ (about_axis(2, np.zeros(len(path))) if motion.in_place else facing)[kept] @ rig.axes.T
        )
    return RigPose(
        rotations, {joint: (scale * at[kept] + rig.world.floor * Z) @ rig.axes.T for joint, at in positions.items()}
    )


def local_tracks(rig: Rig, pose: RigPose, motion: MotionBundle, fps: float) -> dict[int, Track]:
    """Each driven joint's keys at that rate."""
    armature, tracks, times = rig.armature, {}, motion.times(fps)
    for joint in sorted(pose.rotations):
        translations, rotations = pose.local(armature, joint)
        travels = not any(above in pose.rotations for above in armature.tree.lineage(joint)[:-1])
        if motion.loop and not travels:
            # Whatever is not periodic in itself, such as a source's fingers, is closed here.
            shares = np.linspace(0, 1, len(rotations))[:, None]
            translations = translations + shares * (translations[0] - translations[-1])
            rotations = rotations @ rotvec_to_matrix(shares * matrix_to_rotvec(inverse(rotations[-1]) @ rotations[0]))
        shifts = (translations - armature.translations[joint]) @ armature.matrices[armature.parents[joint], :3, :3].T
        moves = travels or norm(shifts).max() > _UNMOVED * rig.leg_length
        quats = interpolate_quats(matrix_to_quat(rotations), times)
        tracks[joint] = Track(interpolate(translations, times) if moves else None, quats)
    return tracks
