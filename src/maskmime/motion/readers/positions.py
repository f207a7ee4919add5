"""Makes a posed skeleton out of joints that have positions and no rotations."""

from collections.abc import Mapping

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.errors import InputError
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    cross,
    dot,
    frame_from,
    inverse,
    matrix_to_quat,
    norm,
    quat_to_matrix,
    rotate,
    unit,
)
from maskmime.motion.readers.point_labels import LIMBS
from maskmime.motion.retargeting.limbs import is_flexion
from maskmime.motion.retargeting.roles import SIDES
from maskmime.motion.signals import bridge
from maskmime.motion.skeleton import Skeleton, SourceMotion

X, Y, Z = np.eye(3)
_MOST_STRETCH = 0.3
_MOST_ASYMMETRY = 1.25
_PROPORTIONS = np.array([1, 1, 0.7, 0.62, 0.45, 0.85, 1.2])
"""Thigh, shin, upper arm, forearm, hips' width, shoulders' width and trunk, in half lengths of a leg."""
_MOST_DISPROPORTION = np.array([1.4, 1.4, 1.8, 2.2, 2.2, 2, 1.8])
_MOST_NECK_BIAS = 0.45
"""Radians. Skeletons differ by this much in how far ahead of the neck they put the head."""
_GUESS_WEIGHT = 0.02
_BASES = (
    ("left_collar", "right_collar"),
    ("right_collar", "left_collar"),
    ("spine1", "pelvis"),
    ("neck", "head"),
    *(
        (f"{side}_{joint}", f"{side}_{base}")
        for side in SIDES
        for joint, base in (("hand", "wrist"), ("foot", "ankle"))
    ),
)
"""Joints that can be done without, each with one that it may coincide with."""

Points = Mapping[str, Array]
"""World positions [T, 3], by our links' names. `left_heel`, `right_heel` and `face`, which lies straight ahead of the
head's joint, may be among them."""


def _bones(at: Points, side: str, limb: tuple[str, ...]) -> Array:
    """The two bones [2, T, 3]."""
    return np.diff([at[f"{side}_{joint}"] for joint in limb], axis=0)


def _middle(at: Points, joint: str) -> Array:
    return np.asarray((at[f"left_{joint}"] + at[f"right_{joint}"]) / 2)


def _across(at: Points, joint: str) -> Array:
    return unit(at[f"left_{joint}"] - at[f"right_{joint}"])


def misfit(at: Points) -> float:
    """How unlike a human figure the points are, as the worst of several measures. Over 1, they are none."""
    lengths = norm(np.array([[_bones(at, side, limb) for side in SIDES] for limb in LIMBS]))
    bones = lengths.mean(-1)
    hips, shoulders = (norm(at[f"left_{joint}"] - at[f"right_{joint}"]) for joint in ("hip", "shoulder"))
    trunk = norm(_middle(at, "shoulder") - _middle(at, "hip"))
    spans = np.array([*lengths.reshape(-1, len(hips)), hips, shoulders, trunk])
    if spans.mean(1).min() < 1e-6:
        return np.inf
    stretch = spans.std(1) / spans.mean(1) / _MOST_STRETCH
    asymmetry = np.log(bones[:, 0] / bones[:, 1]) / np.log(_MOST_ASYMMETRY)
    sizes = np.array([*bones.mean(1).ravel(), hips.mean(), shoulders.mean(), trunk.mean()]) / bones[0].mean()
    disproportion = np.log(sizes / _PROPORTIONS) / np.log(_MOST_DISPROPORTION)
    return float(np.abs([*stretch, *asymmetry.ravel(), *disproportion]).max())


def _without_doubles(at: Points) -> Points:
    """Rigs put some joints on top of others, as both collars at the top of the spine. Those show no direction."""
    least = 0.02 * norm(_bones(at, "left", LIMBS[0])).sum(0).mean()
    doubles = {
        joint for joint, base in _BASES if joint in at and base in at and norm(at[joint] - at[base]).mean() < least
    }
    return {name: points for name, points in at.items() if name not in doubles}


def _is_mirrored(at: Points) -> bool:
    """Whether knees and toes point backwards, as they do when the axes are left-handed."""
    evidence = 0.0
    for side in SIDES:
        thigh, shin = unit(_bones(at, side, LIMBS[0]))
        evidence += dot(cross(thigh, shin), _across(at, "hip")).mean()
        if f"{side}_foot" in at:
            evidence += dot(cross(unit(at[f"{side}_foot"] - at[f"{side}_ankle"]), shin), _across(at, "hip")).mean()
    return bool(evidence < -0.5)


def _turn(primary: Array, secondary: Array, rest_primary: Array, rest_secondary: Array) -> Array:
    """The rotation that takes one rest direction onto `primary`, and another as near as it can to `secondary`."""
    return np.asarray(frame_from(primary, secondary) @ frame_from(rest_primary, rest_secondary).T)


def _trunk(at: Points, rest: Points) -> dict[str, Array]:
    def line(*choices: tuple[str, str]) -> tuple[Array, Array]:
        """Between the first pair of joints that the source has: as it is, and at rest."""
        start, end = next(pair for pair in choices if all(name in at for name in pair))
        return at[end] - at[start], rest[end] - rest[start]

    at, rest = ({**own, "hips": _middle(own, "hip"), "shoulders": _middle(own, "shoulder")} for own in (at, rest))
    hip_line = _across(at, "hip")
    chest_line = _across(at, "collar" if {"left_collar", "right_collar"} <= set(at) else "shoulder")
    whole = ("spine1", "shoulders"), ("hips", "shoulders")
    # These lines span two or more joints, since skeletons put single ones anywhere from the back to the belly.
    up, rest_up = line(("hips", "spine1"), *whole)
    world = {"pelvis": _turn(hip_line, up, Y, rest_up)}
    up, rest_up = line(("pelvis", "spine3"), *whole)
    world["spine1"] = world["spine2"] = _turn(up, hip_line + chest_line, rest_up, Y)
    up, rest_up = line(("spine2", "neck"), *whole)
    world["spine3"] = world["neck"] = _turn(up, chest_line, rest_up, Y)
    if "head" in at:
        up, rest_up = line(("neck", "head"), ("shoulders", "head"))
        neck = _turn(up, chest_line, rest_up, Y)
        bias = np.median(np.arcsin(dot(neck[..., 2], world["spine3"][..., 0]).clip(-1, 1)))
        world["neck"] = neck @ about_axis(1, -np.clip(bias, 0, _MOST_NECK_BIAS))
        if "face" in at:
            world["head"] = _turn(at["face"] - at["head"], world["neck"][..., 2], X, Z)
    return world


def _swung(parent: Array, bone: Array, rest_bone: Array, rest_axis: Array) -> Array:
    """Where an axis across a bone goes when the bone swings from rest by the shortest way."""
    start, axis = rotate(parent, rest_bone), rotate(parent, rest_axis)
    return unit(axis - (dot(axis, bone) / (1.001 + dot(start, bone)))[:, None] * (start + bone))


def _bend_axis(upper: Array, lower: Array, parent: Array, guess: Array, fps: float) -> Array:
    """The axis that a limb bends about. While it is nearly straight, that eases towards the guess."""
    normal = cross(upper, lower)
    trust = is_flexion(normal, guess) * smoothstep(norm(normal), 0.1, 0.45)
    seen = rotate(inverse(parent), unit(normal) - guess) * (trust / (trust + _GUESS_WEIGHT))[:, None]
    stiffness = 0.2 * (fps / CONTROL_HZ) ** 2
    return np.asarray(
        guess + rotate(parent, np.stack([bridge(x, trust + _GUESS_WEIGHT, stiffness) for x in seen.T], 1))
    )


def _leg(at: Points, rest: Points, side: str, pelvis: Array, fps: float) -> dict[str, Array]:
    hip, knee, ankle, toes, heel = (f"{side}_{joint}" for joint in (*LIMBS[0], "foot", "heel"))
    thigh, shin = unit(_bones(at, side, LIMBS[0]))
    guess = _swung(pelvis, thigh, -Z, Y)
    if toes in at:
        guess = unit(guess + 3 * cross(unit(at[toes] - at[ankle]), shin))
    axis = _bend_axis(thigh, shin, pelvis, guess, fps)
    world = {hip: _turn(thigh, axis, -Z, Y), knee: _turn(shin, axis, -Z, Y)}
    if toes in at:
        sole, rest_sole = (at[toes] - at[heel], X) if heel in at else (at[toes] - at[ankle], rest[toes] - rest[ankle])
        world[ankle] = _turn(sole, axis, rest_sole, Y)
    return world


def _arm(at: Points, side: str, chest: Array, fps: float) -> dict[str, Array]:
    shoulder, elbow, wrist, hand = (f"{side}_{joint}" for joint in (*LIMBS[1], "hand"))
    upper, lower = unit(_bones(at, side, LIMBS[1]))
    out = Y if side == "left" else -Y
    rest_axis = cross(out, X)
    axis = _bend_axis(upper, lower, chest, _swung(chest, upper, out, rest_axis), fps)
    world = {shoulder: _turn(upper, axis, out, rest_axis), elbow: _turn(lower, axis, out, rest_axis)}
    if hand in at:
        along = unit(at[hand] - at[wrist])
        world[wrist] = _turn(along, _swung(world[elbow], along, out, rest_axis), out, rest_axis)
    return world


def motion_from_positions(
    at: Points, fps: float, usual_axes: tuple[str, str], notes: tuple[str, ...], remedy: str
) -> SourceMotion:
    """From the limbs' twelve joints and any others, in any unit. Those that are missing are carried by their parents.

    `remedy` is for points that make no human figure.
    """
    if misfit(at) > 1:
        raise InputError(f"the points make no human figure, with limbs that match and keep their lengths; {remedy}")
    at = _without_doubles(at)
    if _is_mirrored(at):
        at = {name: points * [-1, 1, 1] for name, points in at.items()}
        notes = (*notes, "mirrored in x, since its axes are left-handed")
    body = humanoid()
    rest = dict(zip(body.names, body.t_pose, strict=True))
    world = _trunk(at, rest)
    for side in SIDES:
        world |= _leg(at, rest, side, world["pelvis"], fps) | _arm(at, side, world["spine3"], fps)
    if not all((norm(rotation[..., 2]) > 0.99).all() for rotation in world.values()):
        raise InputError(f"in some frames, joints lie on top of each other; {remedy}")

    size = norm(_bones(at, "left", LIMBS[0])).sum(0).mean() / norm(_bones(rest, "left", LIMBS[0])).sum()
    root = at.get("pelvis", _middle(at, "hip") + size * rotate(world["pelvis"], rest["pelvis"] - _middle(rest, "hip")))
    placed = {"pelvis": root}
    offsets = size * body.offsets
    rows = np.empty((len(root), len(body.names), 7))
    rows[:, 0] = np.hstack([root, matrix_to_quat(world["pelvis"])])
    for link, name in enumerate(body.names[1:], 1):
        parent = body.names[body.parents[link]]
        placed[name] = at.get(name, placed[parent] + rotate(world[parent], offsets[link]))
        rows[:, link, :3] = rotate(inverse(world[parent]), placed[name] - placed[parent])
        rows[:, link, 3:] = matrix_to_quat(inverse(world[parent]) @ world.setdefault(name, world[parent]))

    def local(joint: int, rows: Array) -> tuple[Array, Array]:
        return rows[:, joint, :3], quat_to_matrix(rows[:, joint, 3:])

    skeleton = Skeleton(tuple(body.names), tuple(body.parents), offsets)
    return SourceMotion(skeleton, rows, fps, local, usual_axes, notes)
