"""Gives our links the rotations of a source's bones.

Nothing here trusts the source's rest pose to be a T-pose: limbs are aimed along their bones and bend about the axis
that they are seen to bend about.
"""

import numpy as np

from maskmime.body import Body
from maskmime.errors import InputError
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, cross, dot, frame_from, inverse, norm, rotate, slerp, unit
from maskmime.motion.retargeting.roles import SIDES, Limb, Roles
from maskmime.motion.signals import smooth
from maskmime.motion.skeleton import Posed

X, Y, Z = np.eye(3)
_MOST_HYPEREXTENSION = 0.5


def aim_links(body: Body, source: Posed, roles: Roles, rest: Array | None) -> tuple[Array, Array]:
    """The root's position [T, 3] and the links' world rotations [T, B, 3, 3], for a source in our axes and scale.

    `rest` has the rest pose's forward, left and up as columns, if zero rotations give an upright figure.
    """
    world = _trunk(source, roles, rest)
    for side in SIDES:
        world |= _leg(source, roles, side, world["pelvis"], rest)
        world |= _arm(source, roles, side, world["spine3"], rest)
    hips = source.positions[:, [leg.upper for leg in roles.legs.values()]].mean(1)
    root = hips - rotate(world["pelvis"], body.offsets[body.indices("left_hip", "right_hip")].mean(0))
    rotations = np.stack([world[name] for name in body.names], 1)
    if not (norm(rotations[..., 2]) > 0.99).all():
        raise InputError("no humanoid found: the hips, spine or shoulders have no extent")
    return root, rotations


def _local(source: Posed, joint: int, vectors: Array) -> Array:
    """The mean, in a joint's own frame, of world vectors [T, 3]."""
    return np.asarray(rotate(inverse(source.rotations[:, joint]), vectors).mean(0))


def _bone(source: Posed, roles: Roles, joint: int) -> Array | None:
    """The world direction in which a head, hand or foot points, if the skeleton goes on past it."""
    tip = roles.tips.get(joint)
    return None if tip is None else unit(source.positions[:, tip] - source.positions[:, joint])


def _onward(source: Posed, roles: Roles, joint: int, incoming: Array) -> Array:
    """As `_bone`, or else the incoming direction. Some exporters point every End Site along one local axis."""
    bone = _bone(source, roles, joint)
    return bone if bone is not None and dot(bone, unit(incoming)).mean() > 0.35 else incoming


def _aligned(primary: Array, secondary: Array, our_primary: Array, our_secondary: Array) -> Array:
    """The rotation that takes two of our axes onto two directions."""
    frames = frame_from(primary, secondary)
    return np.asarray(
        (frames.reshape(-1, 3) @ np.array([our_primary, our_secondary, cross(our_primary, our_secondary)])).reshape(
            frames.shape
        )
    )


def _trunk(source: Posed, roles: Roles, rest: Array | None) -> dict[str, Array]:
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
    world = {
        "pelvis": segment(roles.pelvis, at[:, waist] - hips, hip_line),
        "spine3": segment(chest, at[:, roles.neck] - at[:, chest], shoulder_line),
        "neck": segment(roles.neck, neck_up, shoulder_line),
        "head": segment(roles.head, _onward(source, roles, roles.head, neck_up), shoulder_line),
    }
    lower = world["spine3"] if waist == chest else segment(waist, at[:, chest] - at[:, waist], hip_line + shoulder_line)
    # Our two lower segments share the source's one, so that the back curves and still ends in the same place.
    world["spine1"], world["spine2"] = slerp(lower, world["pelvis"], 0.2), slerp(lower, world["spine3"], 0.25)
    return world


def is_flexion(normal: Array, guess: Array) -> Array:
    """How surely [T], from 0 to 1, the cross product of a limb's two bones lies along the axis that flexes it.

    A joint can be held a little past straight, or to one side, so a bend that defies the guessed axis must be deep.
    """
    least = np.interp(dot(unit(normal), unit(guess)), (-0.5, 0, 0.7), (0.5, 0.25, -0.15))
    return smoothstep(norm(normal), least, least + 0.15)


def _hinge(source: Posed, limb: Limb, guess: Array) -> tuple[Array, Array, Array]:
    """Directions of a limb's two bones, and the axis that it bends about; `guess` decides if it never bends."""
    at = source.positions
    upper, lower = unit(at[:, limb.middle] - at[:, limb.upper]), unit(at[:, limb.end] - at[:, limb.middle])
    normal = cross(upper, lower)
    bend = norm(normal)[:, None]
    flexion = normal * bend * is_flexion(normal, guess)[:, None]
    usual = rotate(source.rotations[:, limb.upper], unit(_local(source, limb.upper, flexion + 0.01 * guess)))
    trust = smoothstep(bend, 0.15, 0.6) * smoothstep(dot(unit(normal), usual), 0, 0.5)[:, None]
    axis = frame_from(upper, smooth(usual + trust * (unit(normal) - usual), 1))[..., 1]
    inward = cross(axis, upper)
    angle = np.arctan2(dot(lower, inward), dot(lower, upper))[:, None]
    # Our joint stops at straight, so the whole limb turns to keep its end in place.
    excess = np.clip(angle, -_MOST_HYPEREXTENSION, 0) / 2
    upper = np.cos(excess) * upper + np.sin(excess) * inward
    inward, angle = cross(axis, upper), np.clip(angle, 0.02, 2.6)
    return upper, np.cos(angle) * upper + np.sin(angle) * inward, axis


def _leg(source: Posed, roles: Roles, side: str, pelvis: Array, rest: Array | None) -> dict[str, Array]:
    leg = roles.legs[side]
    guess = pelvis[..., 1] if rest is None else rotate(source.rotations[:, leg.upper], rest[:, 1])
    thigh, shin, axis = _hinge(source, leg, guess)
    knee = _aligned(shin, axis, -Z, Y)
    if rest is None:
        rest = _aligned(_local(source, leg.end, -shin), _local(source, leg.end, axis), Z, Y)
        if (toes := _bone(source, roles, leg.end)) is not None:
            rest = _aligned(rest[:, 2], _local(source, leg.end, toes), Z, X)
    foot = source.rotations[:, leg.end] @ rest
    return {f"{side}_hip": _aligned(thigh, axis, -Z, Y), f"{side}_knee": knee} | dict.fromkeys(
        (f"{side}_ankle", f"{side}_foot"), foot
    )


def _arm(source: Posed, roles: Roles, side: str, chest: Array, rest: Array | None) -> dict[str, Array]:
    arm = roles.arms[side]
    out = Y if side == "left" else -Y
    our_axis = cross(out, X)
    forward = chest[..., 0] if rest is None else rotate(source.rotations[:, arm.upper], rest[:, 0])
    guess = cross(unit(source.positions[:, arm.middle] - source.positions[:, arm.upper]), forward)
    upper, lower, axis = _hinge(source, arm, guess)
    unturned = _aligned(lower, axis, out, our_axis)

    along = _local(source, arm.end, _onward(source, roles, arm.end, lower))
    thumb = _local(source, arm.end, unturned[..., 0]) if rest is None else rest[:, 0]
    hand = source.rotations[:, arm.end] @ _aligned(along, thumb, out, X)
    # The forearm takes half of the hand's twist, and the wrist cannot turn further than a real one.
    turn = np.arccos(np.clip((np.einsum("tij,tij->t", unturned, hand) - 1) / 2, -1, 1))
    hand = slerp(unturned, hand, smooth(np.minimum(1, 1.5 / (turn + 1e-9)) * smoothstep(turn, 3.1, 2.2), 1))
    forearm = _aligned(lower, unturned[..., 0] + hand[..., 0], out, X)

    # Collars shrug with the source's if it has them, and otherwise follow the arm a little once it passes level.
    collar = source.skeleton.parents[arm.upper]
    if collar == roles.spine[-1]:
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
