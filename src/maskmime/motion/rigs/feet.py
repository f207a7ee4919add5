"""Places a character's feet, so that its own soles stand and roll where the take's do."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.body import CONTROL_HZ
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis, heading, norm, slerp, unit
from maskmime.motion.rigs.calibration import Z
from maskmime.motion.rigs.limbs import shortest_arc
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.soles import Sole, measure_sole
from maskmime.motion.rigs.take import Links
from maskmime.motion.signals import fit_curve, smooth

_PLANTED_SPEEDS = 0.6, 0.25
"""In m/s: between these, a foot comes to count as planted."""
_PLANTED_HEIGHTS = 0.03, 0.01
_PIVOT_SPEED = 0.02
_OUR_PLACES = np.array([0, 0.76, 0.76, 1])
"""Of our soles' points, from the heel to the tip."""
_TOUCHING = 0.008
_NEAR = 0.15
_SWING_STIFFNESS = 4.0
_STANCE_STIFFNESS = 1e6
_LEAST_ROLL = 0.15
_MOST_LAG = np.radians(25)
_USUAL_FEET = 0.5, 0.8
"""Ratios of our foot's levers to the character's, between which it comes to roll just as ours does."""


class Footing(NamedTuple):
    """Where an ankle goes [T, 3], and how firmly its foot is planted [T]."""

    ankle: Array
    planted: Array


def _along(lengths: Array) -> Array:
    """From 0 at the heel to 1 at the tip."""
    return np.asarray((lengths - lengths.min()) / (np.ptp(lengths) + 1e-12))


def _mean(weights: Array, values: Array) -> Array:
    return np.asarray(np.einsum("tp,tp...->t...", weights / weights.sum(1, keepdims=True), values))


def _stiffness(planted: Array) -> Array:
    return np.asarray(_SWING_STIFFNESS * (_STANCE_STIFFNESS / _SWING_STIFFNESS) ** planted)


def _levers(heel: Array, ball: Array, tip: Array) -> Array:
    """How far the ankle is from the heel, and the toes' joint from the tip. All three are given from the ankle."""
    return norm(np.array([heel, tip - ball]))


def _roll_share(puppet: Puppet, take: Links, side: str, sole: Sole) -> float:
    """How much of our foot's roll a large foot takes. With all of it, it would throw the leg about like a ski."""
    body, ankle, toes = take.body, f"{side}_ankle", f"{side}_foot"
    ball = body.offsets[body.index(toes)]
    ours = _levers(body.soles[ankle][0], ball * (toes in puppet.rig.bones.roles), ball + body.soles[toes][-1])
    heel, tip = (np.array([end(sole.points[:, 0]), 0, sole.bottom]) for end in (np.min, np.max))
    theirs = _levers(heel, sole.ball * [1, 0, 1], tip) / puppet.scale
    ratio = np.clip((ours / (theirs + 1e-9)).min(), _LEAST_ROLL, 1)
    return float(ratio + (1 - ratio) * smoothstep(ratio, *_USUAL_FEET))


def _frames(take: Links, side: str, share: float, planted: Array, speeds: Array) -> list[Array]:
    """The foot's and the toes' rotations, which about a footfall tilt and swivel by only a share of what ours do."""
    foot, count = take.frame(f"{side}_ankle"), len(take.positions)
    normal = np.tile(Z, (count, 1))
    if take.ground.any():
        still = np.append(0, smoothstep(speeds.max(1), *_PLANTED_SPEEDS))
        normal = unit(fit_curve(foot[..., 2], still + 1e-6, np.zeros((count - 1, 3)), np.full(count - 1, 10.0)))
    near = smooth(maximum_filter1d(np.append(planted, planted[-1]), 7), 1.5, level_ends=True) * take.standing
    swivels = np.diff(np.unwrap(heading(shortest_arc(foot[..., 2], Z) @ foot))) * planted * near[1:] * (share - 1)
    lag = fit_curve(np.zeros((count, 1)), np.ones(count), swivels[:, None], _stiffness(planted))[:, 0]
    back = about_axis(2, _MOST_LAG * np.tanh(lag / _MOST_LAG))
    frames = foot, take.frame(f"{side}_foot")
    return [back @ slerp(own, shortest_arc(own[..., 2], normal) @ own, (1 - share) * near) for own in frames]


def place_foot(puppet: Puppet, take: Links, side: str) -> Footing:
    """Turn the foot and its toes, and find where the leg must bring the ankle."""
    rig = puppet.rig
    ankle, ours, sole = take.at(f"{side}_ankle"), take.sole(side), measure_sole(rig, side)
    height, our_steps = ours[..., 2].min(1), np.diff(ours, axis=0)
    speeds = norm(our_steps) * CONTROL_HZ
    # A clip that is played in place has no still feet, so being on the floor counts too.
    planted = np.maximum(smoothstep(speeds.min(1), *_PLANTED_SPEEDS), smoothstep(np.abs(height[1:]), *_PLANTED_HEIGHTS))
    frames = _frames(take, side, _roll_share(puppet, take, side, sole), planted, speeds)
    for role, frame in zip((f"{side}_ankle", f"{side}_foot"), frames, strict=True):
        if role in rig.bones.roles:
            puppet.set_frame(rig.bones.roles[role], frame)
    theirs = sole.posed(*frames) / puppet.scale
    lowest = theirs[..., 2].min(1)
    # Our foot turns about its slowest point, and the character's about the like point of those that it has down.
    # While it is planted, it is shifted by just what makes that point move as ours does.
    pivots = 1 / (speeds + _PIVOT_SPEED) ** 4
    place = _mean(pivots, np.broadcast_to(_OUR_PLACES, pivots.shape))
    clearances = theirs[..., 2] - lowest[:, None]
    remoteness = (clearances[1:] + clearances[:-1]) / _TOUCHING
    remoteness += np.abs(_along(sole.points[:, 0]) - place[:, None]) / _NEAR
    their_steps = _mean(np.exp(remoteness.min(1, keepdims=True) - remoteness), np.diff(ankle[:, None] + theirs, axis=0))
    steps = (_mean(pivots, our_steps) - their_steps) * planted[:, None]
    # In the air it finds the stance that the character's hips are wide enough for.
    wider = max(norm(puppet.offset(*rig.pair("hip"))) - norm(take.at("left_hip") - take.at("right_hip"))[0], 0) / 2
    stance = take.frame("pelvis")[:, :, 1] * (wider if side == "left" else -wider)
    shift = fit_curve(stance[:, :2], np.ones(len(ankle)), steps[:, :2], _stiffness(planted))
    return Footing(np.column_stack([ankle[:, :2] + shift, height - lowest]), np.append(planted, planted[-1]))
