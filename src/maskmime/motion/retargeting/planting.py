"""Puts a motion on the floor: planted feet lie flat, rest at height zero and do not slide."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    cross,
    dot,
    frame_from,
    heading,
    matrix_to_rotvec,
    norm,
    orthonormalise,
    rotate,
    rotvec_to_matrix,
    unit,
)
from maskmime.motion.legs import bend_leg, sinking
from maskmime.motion.retargeting.ankles import mend_ankles
from maskmime.motion.retargeting.arms import clear_arms
from maskmime.motion.retargeting.balance import balancing_shift
from maskmime.motion.retargeting.contacts import rest_on_floor
from maskmime.motion.retargeting.roles import SIDES
from maskmime.motion.signals import bridge, fit_curve, smooth

_, Y, Z = np.eye(3)
_HARMLESS_SLIP = 0.18
"""As a share of the distance walked."""
_LEG_GAP = 0.1
"""Metres to keep between the axes of the two shins and feet."""


@dataclass
class _Foot:
    """One foot's path while it is being corrected."""

    links: list[int]
    """Hip, knee, ankle and toes."""
    sole: Array
    """Heel and ball [2, 3], in the foot's frame."""
    ankle: Array
    rotation: Array

    def points(self) -> Array:
        return np.asarray(
            self.ankle[:, None] + (self.rotation.reshape(-1, 3) @ self.sole.T).reshape(-1, 3, 2).swapaxes(1, 2)
        )

    def height(self) -> Array:
        return np.asarray(self.points()[..., 2].min(1))

    def speed(self) -> Array:
        return np.asarray(norm(np.gradient(self.points(), axis=0)).min(1) * CONTROL_HZ)

    def slip(self) -> Array:
        """How far the lower end of the sole moves across the floor between frames [T - 1, 2]."""
        points = self.points()
        tip = points[:, 0, 2] - points[:, 1, 2]
        on_ball = smoothstep(_between(tip), -0.01, 0.01)[:, None]
        steps = np.diff(points[..., :2], axis=0)
        return np.asarray(steps[:, 0] + on_ball * (steps[:, 1] - steps[:, 0]))


def plant_feet(body: Body, root: Array, rotations: Array, floor: float | None = None) -> tuple[Array, float]:
    """The corrected `qpos`, and the usual height of the floor, which is found frame by frame unless it is given."""
    rotations = mend_ankles(body, rotations)
    positions = body.positions_from(root, rotations)
    feet = [_foot(body, side, positions, rotations) for side in SIDES]
    pace = smooth(norm(np.gradient(positions[:, 0, :2], axis=0)), 4) * CONTROL_HZ
    slow = 0.25 + 0.25 * np.abs(pace)
    for foot in feet:
        _calibrate(foot, slow, positions[:, 0])
        _lower_toes(foot, positions[:, foot.links[1]])
    stillness = [smoothstep(foot.speed(), 2 * slow, slow) for foot in feet]

    shift = np.zeros((len(root), 3))
    shift[:, 2] = -_floor(body, positions, feet, stillness) if floor is None else -floor
    contacts = [
        still * smoothstep(foot.height() + shift[:, 2], 0.075, 0.04) * smoothstep(foot.rotation[:, 2, 2], 0, 0.3)
        for foot, still in zip(feet, stillness, strict=True)
    ]
    for foot, contact in zip(feet, contacts, strict=True):
        _flatten(foot, contact)
    shift[:, :2] = _drift(feet, contacts, np.abs(pace))
    positions += shift[:, None]
    for foot in feet:
        foot.ankle = foot.ankle + shift

    apart = _separation(feet, positions)
    for foot, contact, other, sign in zip(feet, contacts, contacts[::-1], (1, -1), strict=True):
        _pin(foot, contact, sign * apart * smooth(0.5 + (other - contact) / 2, 2)[:, None])
    ankles, forwards = np.array([foot.ankle for foot in feet]), np.array([foot.rotation[..., 0] for foot in feet])
    positions[..., :2] += balancing_shift(body, positions, rotations, ankles, forwards, np.array(contacts))[:, None]
    positions[..., 2] -= _crouch(body, feet, contacts, positions)[:, None]
    for foot in feet:
        _solve_leg(body, foot, positions, rotations)
    planted = body.qpos_from(positions[:, 0], rotations)
    return rest_on_floor(body, clear_arms(body, planted), ballistic=floor is None), -float(np.median(shift[:, 2]))


def is_planted(body: Body, qpos: Array) -> bool:
    """Whether a motion already rests on the floor without sliding, as a simulated one does."""
    positions, rotations = body.kinematics(qpos)
    soles = [(body.index(name), point) for name, sole in body.soles.items() for point in sole]
    points = np.stack([positions[:, link] + rotate(rotations[:, link], point) for link, point in soles], 1)
    lowest = np.minimum(points[..., 2].min(1), (positions[..., 2] - body.radii).min(1) + 0.005)
    slip = norm(np.diff(points, axis=0)).min(1) * CONTROL_HZ
    return bool(np.percentile(np.abs(lowest), 40) < 0.004 and lowest.min() > -0.05 and np.percentile(slip, 30) < 0.06)


def _between(values: Array) -> Array:
    return np.asarray((values[1:] + values[:-1]) / 2)


def _foot(body: Body, side: str, positions: Array, rotations: Array) -> _Foot:
    links = body.indices(*(f"{side}_{role}" for role in ("hip", "knee", "ankle", "foot")))
    heel, *ball = body.soles[f"{side}_ankle"]
    return _Foot(
        links, np.array([heel, np.mean(ball, 0)]), positions[:, links[2]].copy(), rotations[:, links[2]].copy()
    )


def _calibrate(foot: _Foot, slow: Array, pelvis: Array) -> None:
    """Remove the constant tilt that a marker set or a rest pose leaves in a foot that stands flat."""
    speed = norm(np.gradient(foot.points(), axis=0)).max(1) * CONTROL_HZ
    height = foot.ankle[:, 2] - minimum_filter1d(foot.ankle[:, 2], 45)
    standing = (speed < 1.5 * slow) & (height < 0.025) & (foot.rotation[:, 2, 2] > 0.7)
    standing &= pelvis[:, 2] - foot.ankle[:, 2] > 0.45
    if standing.sum() >= 2:
        up = unit(np.median(foot.rotation[standing, 2], axis=0))
        foot.rotation = foot.rotation @ frame_from(up, cross(Y, up)) @ frame_from(Z, cross(Y, Z)).T


def _lower_toes(foot: _Foot, knee: Array) -> None:
    """Toes point upwards only as far as the shin leans back; more than that is a marker that has slipped."""
    forward, shin = foot.rotation[..., 0], unit(foot.ankle - knee)
    raised = np.arctan2(forward[:, 2], foot.rotation[:, 2, 2])
    lean = np.arctan2(dot(shin[:, :2], unit(cross(foot.rotation[..., 1], Z))[:, :2]), -shin[:, 2])
    upright = smoothstep(-shin[:, 2], 0.3, 0.6) * (np.abs(raised) < 2)
    excess = np.maximum(raised - 0.06 - 1.2 * np.maximum(lean, 0), 0) * upright
    foot.rotation = foot.rotation @ about_axis(1, smooth(excess, 0.8))


def _floor(body: Body, positions: Array, feet: list[_Foot], stillness: list[Array]) -> Array:
    """The floor's height under the body at each frame; captured floors tilt and drift."""
    heights = np.array([foot.height() for foot in feet])
    others = [link for link in range(len(body.names)) if all(link not in foot.links[2:] for foot in feet)]
    lowest_other = (positions[:, others, 2] - body.radii[others]).min(1)
    lowest = np.minimum(heights.min(0), lowest_other)
    # Feet are slow at the top of a jump too, so support must also be near the recent lows.
    base = median_filter(minimum_filter1d(lowest, 25), 25, mode="nearest")
    resting = np.max(
        [still * smoothstep(h - lowest, 0.03, 0.01) for still, h in zip(stillness, heights, strict=True)], 0
    )
    support = np.maximum(resting, lowest_other <= lowest) * smoothstep(lowest - base, 0.1, 0.05)
    return bridge(base + support * (lowest - base), support + 1e-3, 6)


def _flatten(foot: _Foot, contact: Array) -> None:
    """Take out a planted foot's roll, small pitch and small swivel; rolling over heel or toe, and pivots, remain."""
    yaw = np.unwrap(heading(foot.rotation))
    tilt = matrix_to_rotvec(about_axis(2, -yaw) @ foot.rotation)
    hold = np.clip(smooth(contact, 0.8), 0, 1)
    tilt[:, 0] *= 1 - hold * smoothstep(np.abs(tilt[:, 0]), 0.7, 0.4)
    tilt[:, 1] *= 1 - hold * smoothstep(np.abs(tilt[:, 1]), 0.3, 0.08)
    swivel = np.diff(yaw)
    grip = 200 * _between(contact) ** 2 * smoothstep(np.abs(swivel) * CONTROL_HZ, 1.2, 0.5)
    unwound = fit_curve(
        np.zeros((len(yaw), 1)), np.full(len(yaw), 0.05), (-swivel * grip / (grip + 1))[:, None], grip + 1
    )
    foot.rotation = about_axis(2, yaw + np.clip(unwound[:, 0], -0.3, 0.3)) @ rotvec_to_matrix(tilt)


def _drift(feet: list[_Foot], contacts: list[Array], pace: Array) -> Array:
    """The slow shift of the whole body [T, 2] that cancels the slip common to its planted feet."""
    weights = [_between(contact)[:, None] ** 4 for contact in contacts]
    total = weights[0] + weights[1]
    slip = (weights[0] * feet[0].slip() + weights[1] * feet[1].slip()) / (total + 1e-9)
    steady = np.stack([bridge(axis, total[:, 0] + 0.01, 10) for axis in slip.T], 1) if len(slip) > 1 else slip
    # A little slip is left for pinning to absorb, so that a sound take keeps its path.
    steady = steady * np.maximum(0, 1 - _HARMLESS_SLIP * _between(pace) / CONTROL_HZ / (norm(steady) + 1e-9))[:, None]
    shift = np.pad(-np.cumsum(steady, 0), ((1, 0), (0, 0)))
    return np.asarray(shift - shift.mean(0))


def _separation(feet: list[_Foot], positions: Array) -> Array:
    """How far the left foot must move from the right [T, 2] for the shins and feet to pass each other."""

    def beads(foot: _Foot) -> Array:
        knee = positions[:, foot.links[1]]
        shin = [knee + (foot.ankle - knee) * share for share in (0.3, 0.55, 0.8)]
        sole = [foot.ankle + rotate(foot.rotation, (x, 0, -0.045)) for x in (-0.03, 0.03, 0.09, 0.16)]
        return np.stack(shin + sole, 1)

    gaps = (beads(feet[0])[:, :, None] - beads(feet[1])[:, None]).reshape(len(positions), -1, 3)
    overlap = np.maximum(_LEG_GAP - norm(gaps), 0)
    across = unit((positions[:, feet[0].links[0]] - positions[:, feet[1].links[0]])[:, :2])
    direction = (overlap[..., None] * gaps[..., :2]).sum(1)
    # Feet that pass each other need room sideways, whichever way the nearest points happen to lie.
    direction = unit(smooth(0.3 * direction + dot(direction, across)[:, None] * across, 3))
    return np.asarray(smooth(maximum_filter1d(overlap.max(1), 7), 2)[:, None] * direction)


def _pin(foot: _Foot, contact: Array, aside: Array) -> None:
    """Move the foot as little and as smoothly as will stop it on the floor while planted, and clear it otherwise."""
    grip = 400 * _between(contact) ** 3
    wanted = 0.04 + smoothstep(norm(aside), 0, 0.01) * (1 - contact)
    move = fit_curve(aside, wanted, -foot.slip() * (grip / (grip + 1))[:, None], grip + 1)
    foot.ankle[:, :2] += move * np.minimum(1, 0.15 / (norm(move) + 1e-9))[:, None]
    weights = 60 * contact**3
    foot.ankle[:, 2] += bridge(-foot.height() * weights / (weights + 0.1), weights + 0.1, 1)
    clearance = 0.025 * smoothstep(foot.speed(), 0.5, 1.8) * (1 - contact)
    foot.ankle[:, 2] += smooth(np.maximum(clearance - foot.height(), 0), 0.8) * (1 - contact)
    foot.ankle, foot.rotation = smooth(foot.ankle, 0.65), orthonormalise(smooth(foot.rotation, 0.65))
    foot.ankle[:, 2] += np.maximum(-foot.height(), 0)


def _crouch(body: Body, feet: list[_Foot], contacts: list[Array], positions: Array) -> Array:
    """How far the pelvis must sink for the legs to reach their planted feet."""
    need = np.zeros(len(positions))
    for foot, contact in zip(feet, contacts, strict=True):
        need = np.maximum(need, sinking(body, foot.links, foot.ankle, positions).clip(max=0.1) * contact)
    return smooth(maximum_filter1d(need, 7), 2)


def _solve_leg(body: Body, foot: _Foot, positions: Array, rotations: Array) -> None:
    """Write the leg's rotations for the foot's corrected path."""
    ankle, toes = foot.links[2:]
    end = bend_leg(body, foot.links, foot.ankle, positions, rotations)
    rotations[:, ankle] = foot.rotation
    # Toes bend up as far as keeps their tip out of the floor.
    thickness = -body.soles[body.names[toes]][0, 2]
    ball = end[:, 2] + rotate(foot.rotation, body.offsets[toes])[:, 2] - thickness
    pitch = np.arcsin(np.clip(-foot.rotation[:, 2, 0], -1, 1))
    length = body.soles[body.names[toes]][0, 0]
    needed = np.clip(pitch - np.arcsin(np.clip(ball / length, 0, 1)), 0, 1.1)
    rotations[:, toes] = foot.rotation @ about_axis(1, -np.maximum(needed, smooth(needed, 1.5)))
