"""Fits a character's arms, so that its hands meet what the take's meet: a goal, an object, the floor or each other.

Elsewhere the arms keep the take's angles, which is what carries a gesture.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, cross, dot, norm, rotvec_to_matrix, unit
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.calibration import OUTWARDS, X
from maskmime.motion.rigs.limbs import bend_limb
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.take import Links
from maskmime.motion.signals import smooth
from maskmime.motion.writers.bundle import JOINT_MARK

# The distances in metres between which a hand comes to be held to each thing.
_TO_GOAL = 0.45, 0.2
_TO_OBJECT = 0.7, 0.45
_TO_FLOOR = 0.3, 0.1
_TO_HAND = 0.35, 0.15
_LONGEST_REACH = 0.99
_PALM = 0.16
"""From the wrist to the knuckles, in arms' lengths, for a hand without fingers."""
_MOST_LEAN = 0.6
_MOST_SHIFT = 0.2
_LEANS = 3
_MOST_MARKED_FRAMES = 1_000_000


class Hold(NamedTuple):
    """How firmly [T] a hand is to be where the take's is, and how much of that is due to the floor."""

    weight: Array
    on_floor: Array


def _eased(weights: Array) -> Array:
    return smooth(maximum_filter1d(weights, 7), 2.5, level_ends=True)


def joint_goals(arrays: Mapping[str, Any]) -> Array:
    """Rows of a first frame, a last frame and a point that some joint was sent to."""
    marks = np.asarray(arrays.get("goal_marks", np.zeros((0, 6))))
    return np.asarray(marks[marks[:, 0] == JOINT_MARK, 1:])


def find_hold(take: Links, side: str, arrays: Mapping[str, Any]) -> Hold:
    hand, goals = take.at(f"{side}_hand"), joint_goals(arrays)
    first, end = goals[:, 0].clip(0, len(hand)).astype(int), (goals[:, 1] + 1).clip(0, len(hand)).astype(int)
    counts = (end - first).clip(0)
    counts *= np.cumsum(counts) < _MOST_MARKED_FRAMES
    rows = np.arange(len(goals)).repeat(counts)
    frames = first[rows] + np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    points = goals[rows, 2:]
    # A goal for the head or a knee may be near a hand too.
    own = take.body.indices(f"{side}_wrist", f"{side}_hand")
    distances = np.array([norm(link[frames] - points) for link in take.positions.swapaxes(0, 1)])
    near = smoothstep(distances[own[1]], *_TO_GOAL) * np.isin(distances.argmin(0), own)
    on_floor = smoothstep(np.abs(hand[:, 2]), *_TO_FLOOR)
    weight = on_floor.copy()
    np.maximum.at(weight, frames, near)
    if len(objects := arrays.get("object_pos", ())) == len(hand) and np.size(objects):
        weight = np.maximum(weight, smoothstep(norm(objects - hand[:, None]).min(1), *_TO_OBJECT))
    return Hold(_eased(weight), _eased(on_floor))


def palm_offset(puppet: Puppet, side: str) -> Array:
    """[T, 3]: from the wrist to where our `hand` joint is, at the knuckles."""
    shoulder, elbow, wrist = puppet.rig.joints(side, "shoulder", "elbow", "wrist")
    hand = puppet.rig.hands[side]
    if hand.fingers:
        return np.asarray(puppet.turns[wrist] @ hand.knuckles.mean(0) / puppet.scale)
    length = norm(puppet.offset(elbow, shoulder)) + norm(puppet.offset(wrist, elbow))
    return np.asarray(puppet.frame(wrist) @ OUTWARDS[side] * _PALM * length)


def _shortfall(puppet: Puppet, take: Links, holds: Mapping[str, Hold]) -> tuple[Array, Array]:
    """How far the shoulders are from bringing the held hands within reach [T, 3], and where those shoulders are."""
    gaps, shoulders = [], []
    for side in SIDES:
        shoulder, elbow, wrist = puppet.rig.joints(side, "shoulder", "elbow", "wrist")
        reach = _LONGEST_REACH * (norm(puppet.offset(elbow, shoulder)) + norm(puppet.offset(wrist, elbow)))
        shoulders.append(puppet.position(shoulder))
        span = take.at(f"{side}_hand") - palm_offset(puppet, side) - shoulders[-1]
        gaps.append(unit(span) * ((norm(span) - reach).clip(0) * holds[side].weight)[:, None])
    shares = norm(np.array(gaps))[..., None] + 1e-9
    shares /= shares.sum(0)
    return (shares * gaps).sum(0), (shares * shoulders).sum(0)


def capped(vectors: Array, most: float) -> Array:
    """Vectors [T, 3], cut to a length and smoothed."""
    return smooth(vectors * (most / np.maximum(norm(vectors), most))[:, None], 1.5, level_ends=True)


def lean_to_reach(puppet: Puppet, take: Links, holds: Mapping[str, Hold], free: Array) -> None:
    """Bend the back, and then shift the hips where they are `free` [T], for arms that are too short."""
    bones = puppet.rig.bones
    collars = [bones.roles[role] for role in ("left_collar", "right_collar") if role in bones.roles]
    shares = dict(zip(bones.spine, np.linspace(1, 0.6, len(bones.spine))[::-1], strict=True))
    shares |= dict.fromkeys(collars, 1.0) | dict.fromkeys((*bones.neck, bones.roles["head"]), 0.5)
    for _ in range(_LEANS if bones.spine else 0):
        gap, shoulder = _shortfall(puppet, take, holds)
        if not gap.any():
            return
        lever = shoulder - puppet.position(bones.spine[0])
        lean = capped(cross(lever, gap) / dot(lever, lever)[:, None], _MOST_LEAN / _LEANS)
        for joint, share in shares.items():
            puppet.turn(joint, rotvec_to_matrix(share * lean))
    puppet.hips += capped(_shortfall(puppet, take, holds)[0], _MOST_SHIFT) * free[:, None]


def fit_arms(puppet: Puppet, take: Links, holds: Mapping[str, Hold]) -> None:
    ours = np.array([take.at(f"{side}_hand") for side in SIDES])
    palms = np.array([palm_offset(puppet, side) for side in SIDES])
    free = np.array([puppet.position(wrist) for wrist in puppet.rig.pair("wrist")]) + palms
    # Hands that meet, as in a clap, stay as far apart as ours, wherever the character's arms have taken them.
    together = _eased(smoothstep(norm(ours[0] - ours[1]), *_TO_HAND))[:, None]
    free += together * (ours - ours.mean(0) + free.mean(0) - free)
    for side, own, goal, palm in zip(SIDES, ours, free, palms, strict=True):
        shoulder, elbow, _ = joints = puppet.rig.joints(side, "shoulder", "elbow", "wrist")
        upper, middle, end = map(puppet.position, joints)
        wrist = goal + holds[side].weight[:, None] * (own - goal) - palm
        arm, forearm = bend_limb(upper, middle, end, wrist, puppet.frame(shoulder) @ cross(OUTWARDS[side], X))
        puppet.turn(shoulder, arm)
        puppet.turn(elbow, forearm)
