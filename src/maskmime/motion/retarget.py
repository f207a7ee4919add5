"""Carries motion from any humanoid skeleton onto our body.

Nothing here trusts the source's rest pose to be a T-pose: limbs are aimed along their bones and bend about the axis
that they are seen to bend about.
"""

from dataclasses import replace

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.geometry.kinematics import forward_kinematics
from maskmime.geometry.rotations import (
    Array,
    dot,
    frame_from,
    inverse,
    norm,
    orthonormalise,
    rotate,
    slerp,
    unit,
)
from maskmime.motion.planting import plant_feet
from maskmime.motion.roles import SIDES, Limb, Roles, find_roles
from maskmime.motion.signals import ramp, resample, smooth
from maskmime.motion.skeleton import SourceMotion

X, Y, Z = np.eye(3)
_Y_UP_TO_Z_UP = np.array([Z, X, Y])
_JITTER_FRAMES = 0.7


def retarget(source: SourceMotion, body: Body) -> Array:
    """`qpos` [T, nq] at the control rate, starting over the origin, with planted feet on the floor."""
    roles = find_roles(source)
    source = _standardise(source, roles, body)
    rest = _rest_frame(source, roles)
    world = _trunk(source, roles, rest)
    for side in SIDES:
        world |= _leg(source, roles.legs[side], side, world["pelvis"], rest)
        world |= _arm(source, roles.arms[side], side, world["spine3"], rest, roles.spine[-1])
    hips = source.positions[:, [leg.upper for leg in roles.legs.values()]].mean(1)
    root = hips - rotate(world["pelvis"], body.offsets[body.indices("left_hip", "right_hip")].mean(0))
    rotations = np.stack([world[name] for name in body.names], 1)
    if not (np.linalg.det(rotations) > 0.99).all():
        raise InputError("no humanoid found: the hips, spine or shoulders have no extent")
    qpos = plant_feet(body, body.qpos_from(root, rotations))
    qpos[:, :2] -= qpos[0, :2]
    return qpos


def _standardise(source: SourceMotion, roles: Roles, body: Body) -> SourceMotion:
    """Z up, at the control rate, and scaled so that the legs are as long as ours."""
    leg = roles.legs["left"]
    length = norm(np.diff(source.positions[:, [leg.upper, leg.middle, leg.end]], axis=1)).sum(1).mean()
    positions = source.positions * norm(body.offsets[body.indices("left_knee", "left_ankle")]).sum() / length
    # Y is up unless the performer stands along Z; one who lies along Z stays close to the plane Y = 0.
    stature = (positions[:, roles.head] - positions[:, leg.end]).mean(0)
    grounded = np.abs(np.median(positions.min(1), axis=0))
    z_up = stature[2] > 2 * abs(stature[1]) and (grounded[2] < grounded[1] or (stature[2] > 1.3 and grounded[1] > 0.15))
    axes = np.eye(3) if z_up else _Y_UP_TO_Z_UP

    def clean(values: Array) -> Array:
        return smooth(resample(values, source.fps, CONTROL_HZ), _JITTER_FRAMES)

    rotations = orthonormalise(clean(axes @ source.rotations))
    return replace(source, positions=clean(positions @ axes.T), rotations=rotations, fps=CONTROL_HZ)


def _rest_frame(source: SourceMotion, roles: Roles) -> Array | None:
    """Forward, left and up as columns, if zero rotations give an upright figure."""
    rest = forward_kinematics(source.parents, source.offsets, np.tile(np.eye(3), (len(source.names), 1, 1)))[0]
    left, right = (roles.legs[side] for side in SIDES)
    hips, ankles = (rest[left.upper] + rest[right.upper]) / 2, (rest[left.end] + rest[right.end]) / 2
    up, across = unit(rest[roles.head] - hips), unit(rest[left.upper] - rest[right.upper])
    shoulders = unit(rest[roles.arms["left"].upper] - rest[roles.arms["right"].upper])
    if min(up @ unit(hips - ankles), across @ shoulders, abs(up).max(), abs(across).max()) < 0.95:
        return None
    return frame_from(np.cross(np.rint(across), np.rint(up)), np.rint(across))


def _local(source: SourceMotion, joint: int, vectors: Array) -> Array:
    """The mean, in a joint's own frame, of world vectors [T, 3]."""
    return np.asarray(rotate(inverse(source.rotations[:, joint]), vectors).mean(0))


def _bone(source: SourceMotion, joint: int) -> Array | None:
    """World direction from a joint to its farthest descendant of the next three levels."""
    level, below = [joint], []
    for _ in range(3):
        level = [child for parent in level for child in source.children(parent)]
        below += level
    spans = source.positions[:, below] - source.positions[:, [joint]]
    if not below or norm(spans[0]).max() < 0.01:
        return None
    return unit(spans[:, norm(spans[0]).argmax()])


def _aligned(primary: Array, secondary: Array, our_primary: Array, our_secondary: Array) -> Array:
    """The rotation that takes two of our axes onto two directions."""
    return np.asarray(frame_from(primary, secondary) @ frame_from(our_primary, our_secondary).T)


def _trunk(source: SourceMotion, roles: Roles, rest: Array | None) -> dict[str, Array]:
    at = source.positions
    hip_line, shoulder_line = (
        unit(at[:, limbs["left"].upper] - at[:, limbs["right"].upper]) for limbs in (roles.legs, roles.arms)
    )

    def segment(joint: int, up: Array, left: Array) -> Array:
        own = rest if rest is not None else _aligned(_local(source, joint, up), _local(source, joint, left), Z, Y)
        return np.asarray(source.rotations[:, joint] @ own)

    chest = roles.spine[-1]
    hips = (at[:, roles.legs["left"].upper] + at[:, roles.legs["right"].upper]) / 2
    waist = roles.spine[max(0, len(roles.spine) - 2) // 2 + (len(roles.spine) > 2)]
    neck_up = at[:, roles.head] - at[:, roles.neck if roles.neck != roles.head else chest]
    head_up = _bone(source, roles.head)
    world = {
        "pelvis": segment(roles.pelvis, at[:, waist] - hips, hip_line),
        "spine3": segment(chest, at[:, roles.neck] - at[:, chest], shoulder_line),
        "neck": segment(roles.neck, neck_up, shoulder_line),
        "head": segment(roles.head, neck_up if head_up is None else head_up, shoulder_line),
    }
    lower = world["spine3"] if waist == chest else segment(waist, at[:, chest] - at[:, waist], hip_line + shoulder_line)
    # Our two lower segments share the source's one, so that the back curves and still ends in the same place.
    world["spine1"], world["spine2"] = slerp(lower, world["pelvis"], 0.2), slerp(lower, world["spine3"], 0.25)
    return world


def _hinge(source: SourceMotion, limb: Limb, guess: Array) -> tuple[Array, Array, Array]:
    """Directions of a limb's two bones, and the axis that it bends about; `guess` decides if it never bends."""
    at = source.positions
    upper, lower = unit(at[:, limb.middle] - at[:, limb.upper]), unit(at[:, limb.end] - at[:, limb.middle])
    normal = np.cross(upper, lower)
    bend = norm(normal)[:, None]
    usual = rotate(source.rotations[:, limb.upper], unit(_local(source, limb.upper, normal * bend + 0.01 * guess)))
    trust = ramp(bend, 0.15, 0.6) * ramp(dot(unit(normal), usual), 0, 0.5)[:, None]
    axis = frame_from(upper, smooth(usual + trust * (unit(normal) - usual), 1))[..., 1]
    inward = np.cross(axis, upper)
    angle = np.clip(np.arctan2(dot(lower, inward), dot(lower, upper)), 0.02, 2.6)[:, None]
    return upper, np.cos(angle) * upper + np.sin(angle) * inward, axis


def _leg(source: SourceMotion, leg: Limb, side: str, pelvis: Array, rest: Array | None) -> dict[str, Array]:
    guess = pelvis[..., 1] if rest is None else rotate(source.rotations[:, leg.upper], rest[:, 1])
    thigh, shin, axis = _hinge(source, leg, guess)
    knee = _aligned(shin, axis, -Z, Y)
    if rest is None:
        rest = _aligned(_local(source, leg.end, -shin), _local(source, leg.end, axis), Z, Y)
        if (toes := _bone(source, leg.end)) is not None:
            rest = _aligned(rest[:, 2], _local(source, leg.end, toes), Z, X)
    foot = source.rotations[:, leg.end] @ rest
    return {f"{side}_hip": _aligned(thigh, axis, -Z, Y), f"{side}_knee": knee} | dict.fromkeys(
        (f"{side}_ankle", f"{side}_foot"), foot
    )


def _arm(source: SourceMotion, arm: Limb, side: str, chest: Array, rest: Array | None, top: int) -> dict[str, Array]:
    out = Y if side == "left" else -Y
    our_axis = np.cross(out, X)
    forward = chest[..., 0] if rest is None else rotate(source.rotations[:, arm.upper], rest[:, 0])
    guess = np.cross(unit(source.positions[:, arm.middle] - source.positions[:, arm.upper]), forward)
    upper, lower, axis = _hinge(source, arm, guess)
    unturned = _aligned(lower, axis, out, our_axis)

    fingers = _bone(source, arm.end)
    along = _local(source, arm.end, lower if fingers is None else fingers)
    thumb = _local(source, arm.end, unturned[..., 0]) if rest is None else rest[:, 0]
    hand = source.rotations[:, arm.end] @ _aligned(along, thumb, out, X)
    # The forearm takes half of the hand's twist, and the wrist cannot turn further than a real one.
    turn = np.arccos(np.clip((np.einsum("tij,tij->t", unturned, hand) - 1) / 2, -1, 1))
    hand = slerp(unturned, hand, smooth(np.minimum(1, 1.5 / (turn + 1e-9)) * ramp(turn, 3.1, 2.2), 1))
    forearm = _aligned(lower, unturned[..., 0] + hand[..., 0], out, X)

    # Collars shrug with the source's if it has them, and otherwise follow the arm a little once it passes level.
    collar = source.parents[arm.upper]
    if collar == top:
        lift = 0.4 * np.maximum(dot(upper, chest[..., 2]), 0)[:, None] * chest[..., 2]
    else:
        line = rotate(inverse(chest), unit(source.positions[:, arm.upper] - source.positions[:, collar]))
        lift = 0.7 * rotate(chest, line - np.median(line, axis=0))
    return {
        f"{side}_collar": _aligned(rotate(chest, out) + lift, chest[..., 0], out, X),
        f"{side}_shoulder": _aligned(upper, axis, out, our_axis),
        f"{side}_elbow": forearm,
        f"{side}_wrist": hand,
        f"{side}_hand": hand,
    }
