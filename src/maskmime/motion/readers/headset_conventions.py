"""What a headset's recording leaves unsaid: its axes, which point of the head it gives, and how its hands are turned.

Positions are [T, 3, 3], in metres at the control rate, of the head, the left hand and the right hand.
"""

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.geometry.rotations import Array, about_axis, cross, dot, frame_from, heading, inverse, norm, rotate, unit
from maskmime.motion.hints import AXES, Hints
from maskmime.motion.retargeting.conventions import axes_matrix, nearest_axis
from maskmime.motion.signals import smooth

EYES = np.array([0.10, 0, 0.08])
"""The point between an adult's eyes, from the joint at the base of the skull, in the head's frame."""
HEIGHT_TOLERANCE = 0.04

_FACING_WEIGHTS = 20, 5, 200
"""Log odds for a metre of reach, a metre a second of advance, and a metre of stoop with the eyes on the floor."""
_MOST_STOOP_EVIDENCE, _SOME_EVIDENCE, _CLEAR_EVIDENCE = 3, 0.3, 1.5
_HANDS_APART, _HANDS_TOGETHER = 0.3, 0.08
"""Metres between the hands on average, from which they plainly show the wearer's left, and below which not at all."""
_TURN_FRAMES = 3
"""The head's turns are told from the body's travel by what a blur of this width takes out."""
_LEVER_ERROR = 0.12
"""The standard error, as a share of the eyes' offset, within which a measured offset is believed."""

_X, _Y, _Z = np.eye(3)
_LEFTWARD = np.array([[1], [-1]]) * _Y
_HAND_POSES = {
    "skeleton": (_LEFTWARD, _X),
    "grip": (-_Z, _X),
    "aim": (_X, _Z),
    "palm": (_X, -_LEFTWARD),
}
"""The way that the fingers and the thumb of each hand point at zero rotation, in our axes."""
_SHOULDERS = np.array([-0.02, 0, -0.145]) + 0.18 * _LEFTWARD
_ELBOWS_POINT = np.array([-0.5, 0, -1]) + 0.3 * _LEFTWARD
_HALF_ARM = 0.3
_MOST_WRIST_BEND, _CLEAR_WRIST_MARGIN = np.radians([60, 10])


def _up_axis(positions: Array, head: Array, hands: Array) -> str:
    """A head is mostly level, so the up axis is the one that its rotations leave in place and that it is high on.

    The hands lie to either side, which is along X wherever Y is up.
    """
    arm = max(norm(hands).mean(), 1e-6)
    level = np.diagonal(head, axis1=1, axis2=2).mean(0)
    heights = np.median(positions[:, 0], 0) / arm
    scores = level - hands.mean(0) / arm + 0.5 * ((heights > 1) & (heights < 6))
    across = np.abs(hands[0] - hands[1]) / max(norm(hands[0] - hands[1]), _HANDS_APART)
    return "+y" if scores[1] + 0.75 * across[0] - 1.5 * across[1] > scores[2] else "+z"


def _facing_evidence(positions: Array, head: Array) -> float:
    """Log odds that the head looks along +X, and not -X. Mirroring the recording front to back negates them.

    People hold their hands in front, walk forwards, and look down when they stoop. Where they look otherwise
    tells nothing, and nor do hanging hands, or hands behind a bowed head.
    """
    ahead, bowed = about_axis(2, heading(head))[..., 0], -head[:, 2, 0]
    hands = positions[:, 1:] - positions[:, :1]
    reach = dot(hands, ahead[:, None])
    bent_over = -bowed[:, None] * np.sign(reach)
    raised = np.interp(hands[..., 2], [-0.75, -0.6], [0, 1]) * np.interp(bent_over, [0.3, 0.6], [1, 0.1])
    advance = dot(np.gradient(positions[:, 0], axis=0) * CONTROL_HZ, ahead)
    sunk = np.percentile(positions[:, 0, 2], 90) - positions[:, 0, 2]
    signs = (reach - reach.clip(-0.08, 0.08)) * raised, advance.clip(-0.5, 0.5), bowed * sunk.clip(0, 0.3)
    reaching, walking, stooping = (weight * sign.mean() for weight, sign in zip(_FACING_WEIGHTS, signs, strict=True))
    return float(reaching + walking + np.clip(stooping, -_MOST_STOOP_EVIDENCE, _MOST_STOOP_EVIDENCE))


def find_axes(positions: Array, head: Array, hints: Hints) -> tuple[str, str, Array, list[str]]:
    """Up, the way that the head looks at zero rotation, the matrix to our axes, which may mirror, and any doubt."""
    hands = rotate(inverse(head)[:, None], positions[:, 1:] - positions[:, :1]).mean(0)
    up = hints.up or _up_axis(positions, head, hands)
    left, doubts = hands[0] - hands[1], []
    if hints.facing:
        facing = hints.facing
    elif up[1] == "z":
        along_x = abs(left[0]) > max(_HANDS_APART, 3 * abs(left[1]))
        facing = nearest_axis(cross(left, AXES[up])) if along_x else "+x"
    elif up == "+y" and left[0] > _HANDS_APART:
        # OpenXR and Unity both have +X on the right, and glTF on the left.
        facing = "+z"
    else:
        unity = axes_matrix(up, "+z")
        evidence = _facing_evidence(positions @ unity.T, unity @ head @ unity.T)
        facing, other = ("+z", "-z") if evidence > _SOME_EVIDENCE else ("-z", "+z")
        if abs(evidence) < _CLEAR_EVIDENCE:
            engine = "Unity" if other == "+z" else "OpenXR or WebXR"
            doubts = [f"ambiguous: little tells front from back; if it is from {engine}, give --facing={other}"]
    axes = axes_matrix(up, facing)
    leftward, is_unity = left @ axes[1], (up, facing) == ("+y", "+z")
    if leftward < (_HANDS_TOGETHER if is_unity else -_HANDS_TOGETHER):
        axes[1] *= -1
    return up, facing, axes, doubts


def find_head_point(positions: Array, head: Array, *, in_our_axes: bool) -> str:
    """Headsets give the eyes, which swing sideways as the head turns. Motion capture gives the joint, which does not.

    If the head turns too little to tell, it is the eyes; unless the recording could be of our own character.
    """
    sideways = about_axis(2, heading(head))[..., 1]
    lever, moved = (dot(path - smooth(path, _TURN_FRAMES), sideways) for path in (head[..., 0], positions[:, 0]))
    if (turning := lever @ lever) > 1e-4:
        offset = lever @ moved / turning
        error = np.sqrt(np.mean((moved - offset * lever) ** 2) * 2 * _TURN_FRAMES / turning)
        if error < _LEVER_ERROR * EYES[0]:
            return "eyes" if offset > EYES[0] / 2 else "joint"
    body = humanoid()
    joint_height = body.kinematics(body.standing)[0][body.index("head"), 2]
    is_low = np.percentile(positions[:, 0, 2], 90) < joint_height + HEIGHT_TOLERANCE
    return "joint" if in_our_axes and is_low else "eyes"


def _hand_frames(pose: str) -> Array:
    """[2, 3, 3], with the fingers' direction and the thumb's as the first two columns."""
    return frame_from(*(np.broadcast_to(direction, (2, 3)) for direction in _HAND_POSES[pose]))


def _straight_wrists(positions: Array, head: Array) -> Array:
    """The hands' frames [T, 2, 3, 3] if each continued a forearm whose elbow hangs at ease."""
    turn = about_axis(2, heading(head))[:, None]
    arm = positions[:, 1:] - positions[:, :1] - rotate(turn, _SHOULDERS)
    outward = frame_from(arm, rotate(turn, _ELBOWS_POINT))[..., 1]
    elbow = arm / 2 + outward * np.sqrt((_HALF_ARM**2 - dot(arm, arm) / 4).clip(min=0))[..., None]
    return frame_from(unit(arm - elbow), -outward)


def find_hand_pose(positions: Array, head: Array, hands: Array) -> tuple[str, list[str]]:
    """The meaning of the hands' rotations [T, 2, 3, 3] that strains the wrists least, or "none"; and any doubt."""
    straight, bends, strains = _straight_wrists(positions, head), {}, {}
    for pose in _HAND_POSES:
        cosines = (hands @ _hand_frames(pose) * straight).sum(-2)
        bends[pose], twist, _ = np.arccos(cosines.clip(-1, 1)).mean((0, 1))
        # A forearm twists more freely than a wrist bends.
        strains[pose] = bends[pose] + twist / 2
    best, second = sorted(strains, key=strains.__getitem__)[:2]
    if bends[best] > _MOST_WRIST_BEND:
        return "none", ["the hands' rotations fit no known convention, and are ignored; see --hand-pose"]
    if strains[second] - strains[best] < _CLEAR_WRIST_MARGIN:
        return best, [f"ambiguous: the hands' rotations also fit --hand-pose {second}"]
    return best, []


def skeleton_hands(hands: Array, pose: str) -> Array:
    """The rotations of the character's own hands, which are zero in its T-pose."""
    return np.asarray(hands @ _hand_frames(pose) @ inverse(_hand_frames("skeleton")))
