"""Keeps a clip's ball joints away from half a turn, while moving the joints' places as little as it can.

A PD target is a rotation vector, which holds a joint ever more weakly as it nears half a turn, and then changes sign.
Captures get there in a deep squat, and wherever they have a nearly straight limb twisted the wrong way round.
"""

import numpy as np

from maskmime.body.model import Body
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    inverse,
    matrix_to_quat,
    matrix_to_rotvec,
    norm,
    rotate,
    rotvec_to_matrix,
    unit,
    wrap_angle,
)

_IN_RANGE = 2.0
"""Radians. A pose in which no joint has turned further is left as it is."""
_MOST_TWIST = {"shoulder": 2.5, "elbow": 1.5, "wrist": 1.5}
"""Radians about the bone's own length. What one joint gives up goes to the next."""
_UNWINDING = 8
"""The frames in which a bone that has twisted right round turns back the other way."""
_FLEXIONS, _PELVIS_TILTS = (2.6, 3.5, 4.3), (0, 0.6, 0)
"""How far the pelvis tilts back, by a thigh's flexion. More would tip a squat over backwards."""
_SPINE_SHARE = 0.7
"""Of that tilt, by which the spine bends forward to keep the weight where it was."""


def within_range(body: Body, qpos: Array) -> Array:
    """A robot's hinges need nothing."""
    if body.is_robot:
        return qpos
    far = (np.abs(qpos[:, body.quat_address[1:, 0]]) < np.cos(_IN_RANGE / 2)).any(1)
    if not far.any():
        return qpos
    positions, rotations = body.kinematics(qpos[far])
    root = positions[:, 0] + _round_back(body, rotations)
    for side in ("left", "right"):
        _untwist_arm(body, side, rotations)
    head = body.index("head")
    turn = matrix_to_rotvec(_local(body, rotations, head))
    # What is left of the head's turn falls to nothing at half a turn, and so does not jump there.
    excess = np.interp(norm(turn), (_IN_RANGE, np.pi), (0, np.pi))
    rotations[:, head] @= rotvec_to_matrix(-excess[:, None] * unit(turn))
    eased = qpos.copy()
    eased[far] = body.qpos_from(root, rotations)
    return eased


def _local(body: Body, rotations: Array, link: int) -> Array:
    return np.asarray(inverse(rotations[:, body.parents[link]]) @ rotations[:, link])


def _held_back(twists: Array, most: float) -> Array:
    """Each stretch past the limit stays at it, on the side by which it came."""
    held = twists.copy()
    edges = np.flatnonzero(np.diff(np.abs(twists) > most, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2):
        first, last = np.sign(twists[[start, end - 1]])
        ends = first if start else last, last if end < len(twists) or not start else first
        held[start:end] = most * np.interp(np.arange(start, end), (max(start - 1, end - _UNWINDING), end), ends)
    return held


def _untwist_arm(body: Body, side: str, rotations: Array) -> None:
    """In place. Each bone turns about its own length, so no joint moves."""
    hand = body.index(f"{side}_hand")
    fingers = _local(body, rotations, hand)
    for name, most in _MOST_TWIST.items():
        link = body.index(f"{side}_{name}")
        bone = unit(body.offsets[link + 1])
        quats = matrix_to_quat(_local(body, rotations, link))
        twist = wrap_angle(2 * np.arctan2(quats[:, 1:] @ bone, quats[:, 0]))
        rotations[:, link] @= rotvec_to_matrix((_held_back(twist, most) - twist)[:, None] * bone)
    rotations[:, hand] = rotations[:, body.parents[hand]] @ fingers


def _round_back(body: Body, rotations: Array) -> Array:
    """Tilt the pelvis about the line of the hips, in place, and bend the spine. Gives how far that moves the root."""
    hips = body.indices("left_hip", "right_hip")
    pelvis = rotations[:, 0].copy()
    forward, _, up = rotate(inverse(pelvis)[:, None] @ rotations[:, hips], [0, 0, -1]).T
    flexion = np.arctan2(forward, -up) % (2 * np.pi)
    tilt = (np.interp(flexion, _FLEXIONS, _PELVIS_TILTS) * np.hypot(forward, up)).max(0)
    rotations[:, 0] = pelvis @ about_axis(1, -tilt)
    spine = body.indices("spine1", "spine2", "spine3")
    rotations[:, spine] = (pelvis @ about_axis(1, _SPINE_SHARE * tilt) @ inverse(pelvis))[:, None] @ rotations[:, spine]
    return rotate(pelvis - rotations[:, 0], body.offsets[hips].mean(0))
