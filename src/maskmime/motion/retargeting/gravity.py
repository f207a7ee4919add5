"""Finds which way gravity points in a motion, from how the body flies and what it rests on."""

from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, cross, dot, norm, rotvec_to_matrix, unit
from maskmime.motion.hints import AXES
from maskmime.motion.retargeting.support import HANDS, HEAD, SOLES, Supports
from maskmime.motion.signals import smooth

_GRAVITY = 9.81
_Z = np.eye(3)[2]
_TOUCHING = 0.08
"""Metres above the body's lowest point."""
_STILL = 0.02
"""Metres a second; slower than this is noise."""
_BALANCE_SPAN = 0.25
"""Footprints tell the floor's slope better than balance does once they spread this far, in metres."""
_WALKABLE_SLOPE = 0.35
"""Footprints that slope more than this against the body's balance are on stairs."""
_ROUNDS = 4
_MOST_REFINEMENT = np.radians(27)
"""An estimate further than this from the line of feet and mass has mistaken which foot is down."""
_LEAST_SECONDS = 1.0
"""A shorter clip is taken to keep its speed."""
_CLEAR_RISE = 0.1
"""A standard deviation of the footprints' heights, in metres, that no fault of calibration explains."""
_LEAST_TILT = np.radians(14)
_LEAST_CLEAR_TILT = np.radians(7)
_LEAST_CAMERA_TILT = np.radians(5)
_LEAST_LIKELY_CAMERA_TILT = np.radians(10)
_MOST_TILT = np.radians(60)
_USUAL_ODDS = 2.4
"""The log-odds in favour of the up axis that a file's format or rest pose suggests."""
_CLOSE_ODDS = 1.5


class Tilt(NamedTuple):
    """How the vertical that a motion implies departs from Z."""

    up: Array
    radians: float
    """The lesser of the tilt of `up` and the tilt that balance alone shows."""
    floor_rise: float
    """How unevenly the footprints lie along Z, in metres, if they lie much flatter across `up`; otherwise zero."""


def _up_evidence(supports: Supports, candidates: Array) -> Array:
    """The log-odds [N], but for a constant, that each of some directions [N, 3] is up.

    The weights are those of a softmax regression on excerpts of the training clips, with tilted and shifted floors.
    """
    centre, speeds = supports.centre_of_mass, norm(supports.velocities)
    acceleration = np.gradient(np.gradient(smooth(centre, 1.5), axis=0), axis=0) * CONTROL_HZ**2
    stature = unit(supports.points[:, HEAD] - supports.points[:, SOLES].mean(1))
    usual_speed = np.median(speeds, axis=1)

    def evidence(up: Array) -> float:
        heights = supports.heights(up)
        lowest = heights.min(1)
        above = heights - lowest[:, None]
        flying = smoothstep(norm(acceleration + _GRAVITY * up), 6, 3)

        slowest = np.where(above < _TOUCHING, speeds, np.inf).min(1)
        stiller_than_the_rest = np.log((usual_speed + _STILL) / (slowest + _STILL)).clip(-1, 2)
        feet_above = above[:, SOLES].reshape(-1, 2, 2).min(2)
        flat_foot = (smoothstep(supports.sole_normals @ up, 0.75, 0.9) * smoothstep(feet_above, 0.1, 0.04)).max(1)
        no_limb_down = smoothstep(np.minimum(feet_above.min(1), above[:, HANDS].min(1)), 0.03, 0.15)
        off_the_floor = smoothstep(np.abs(lowest - np.median(lowest)), 0.02, 0.2)
        borne = 3.2 * stiller_than_the_rest + 2.7 * flat_foot - 4.2 * no_limb_down - 4 * off_the_floor

        # Standing with a hand overhead looks just like a handstand, so it is no evidence.
        hands_down = smoothstep(above[:, HANDS].max(1) - above[:, HEAD], 0.4, 0.25)
        standing = smoothstep(stature @ up, 0.6, 0.9) * hands_down
        lying = smoothstep(centre @ up - lowest, 0.3, 0.15)
        floor_at_zero = smoothstep(np.abs(np.percentile(lowest, 30)), 0.3, 0.03)
        return float(((1 - flying) * borne + 3.5 * standing + 2 * lying).mean() + 3 * flying.max() + 3 * floor_at_zero)

    return np.array([evidence(up) for up in candidates])


def find_up_axis(supports: Supports, usual: str) -> tuple[str, tuple[str, ...]]:
    """The axis that is up, and a note if another is nearly as likely."""
    odds = dict(zip(AXES, _up_evidence(supports, np.array(list(AXES.values()))), strict=True))
    odds[usual] += _USUAL_ODDS
    best, second, *_ = sorted(odds, key=lambda name: -odds[name])
    if odds[best] - odds[second] < _CLOSE_ODDS:
        return best, (f"up could also be {second} (settle it with --up={best} or --up={second})",)
    return best, ()


def _find_tilt(supports: Supports) -> Tilt | None:
    """None unless the performer is often on their feet, and roughly upright along Z.

    On average the floor's push passes through the centre of mass, and footprints lie in a level plane.
    """
    soles, centre = supports.points[:, SOLES], supports.centre_of_mass
    feet = soles.reshape(-1, 2, 2, 3).mean(2)
    struts = centre[:, None] - feet
    stature = supports.points[:, HEAD] - feet.mean(1)
    standing = smoothstep(norm(struts).max(1), 0.7, 0.85) * smoothstep(norm(stature), 1.2, 1.35)
    standing *= smoothstep(unit(stature)[:, 2], 0.3, 0.5)
    if standing.mean() < 0.3:
        return None
    # From the whole clip, since speeds at its ends are unreliable.
    seconds = np.arange(len(centre)) / CONTROL_HZ
    acceleration = 2 * np.polyfit(seconds, centre, 2)[0] if seconds[-1] > _LEAST_SECONDS else np.zeros(3)
    speeds = norm(supports.velocities[:, SOLES]).reshape(-1, 2, 2).min(2)
    # In a clip that keeps to the spot while it walks, no foot is still, and the slower one must do.
    still = smoothstep(speeds, 0.9, 0.3) + 0.03 * smoothstep(speeds - speeds.min(1, keepdims=True), 0.6, 0.2)
    stride = feet[:, 1] - feet[:, 0]
    up = rough = unit(standing @ struts.mean(1))
    for _ in range(_ROUNDS):
        heights = (soles @ up).reshape(-1, 2, 2).min(2)
        raised = heights - heights.min(1, keepdims=True) - 0.1 * norm(stride)[:, None]
        bearing = still * smoothstep(raised, 0.08, 0) + 1e-6
        # With both feet down, the floor pushes from somewhere between them.
        level_stride = stride - np.outer(stride @ up, up)
        share = dot(struts[:, 0], level_stride) / (dot(level_stride, level_stride) + 1e-9)
        free = bearing / bearing.max(1, keepdims=True)
        share = share.clip(0.3, 0.7).clip(1 - free[:, 0], free[:, 1])
        bearing *= standing[:, None]
        push = unit(bearing.max(1) @ (struts[:, 0] - share[:, None] * stride))
        balance = unit(_GRAVITY * push - acceleration + (acceleration @ push) * push)

        spread = np.cov(soles.reshape(-1, 3).T, aweights=np.repeat(bearing.ravel(), 2), bias=True)
        across = np.eye(3) - np.outer(balance, balance)
        slope = np.linalg.solve(across @ spread @ across + _BALANCE_SPAN**2 * np.eye(3), across @ spread @ balance)
        up = unit(balance - slope) if norm(slope) < _WALKABLE_SLOPE else balance
    if up @ rough < np.cos(_MOST_REFINEMENT):
        up = balance = rough
    flatter = up @ spread @ up < 0.5 * spread[2, 2]
    return Tilt(up, float(np.arccos(min(1, max(up[2], balance[2])))), float(np.sqrt(spread[2, 2])) if flatter else 0)


def _least_tilt(supports: Supports, tilt: Tilt) -> float:
    """The radians past which a world that is not known to be a camera's is taken to be tilted."""
    if tilt.floor_rise > _CLEAR_RISE:
        return float(_LEAST_CLEAR_TILT)
    floor, untilted_floor = (np.median(supports.heights(axis).min(1)) for axis in (tilt.up, _Z))
    # A capture volume has its origin on the floor or at the hips. A camera is above the floor, and some way off.
    if floor < -0.5 and abs(untilted_floor) > 0.3 and norm(supports.root[:, :2]).min() > 1:
        return float(_LEAST_LIKELY_CAMERA_TILT)
    # Where the floor is at zero, a few sloping footprints are more likely a foot that is held in the air.
    return float(_LEAST_TILT) if tilt.floor_rise and abs(untilted_floor) > _TOUCHING else np.inf


def find_levelling(supports: Supports, *, forced: bool, from_camera: bool) -> tuple[Array | None, tuple[str, ...]]:
    """The rotation that stands a tilted world upright, if it is tilted; and a note.

    Balance and the floor must agree: someone on a ramp stays upright, and someone who leans on a wall has flat feet.
    A camera is seldom level, so in its frame balance is enough.
    """
    if not (tilt := _find_tilt(supports)):
        return None, ("not levelled, since the performer is seldom on their feet",) if forced or from_camera else ()
    least = _LEAST_CAMERA_TILT if from_camera else _least_tilt(supports, tilt)
    angle = np.arccos(min(1, tilt.up[2]))
    if forced or (tilt.radians > least and angle < _MOST_TILT):
        note = f"levelled a tilt of {np.degrees(angle):.0f} degrees (--tilt keep leaves it)"
        return rotvec_to_matrix(unit(cross(tilt.up, _Z)) * angle), (note,)
    doubt = f"the performer leans {np.degrees(angle):.0f} degrees (if the world does, give --tilt level)"
    return None, (doubt,) if tilt.radians > _LEAST_TILT else ()
