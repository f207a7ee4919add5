"""Turns a character's rest pose, whatever it is, into our T-pose."""

from collections.abc import Mapping

import numpy as np

from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis, cross, frame_from, norm, unit
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.bones import Bones
from maskmime.motion.rigs.fingers import Hand
from maskmime.motion.rigs.limbs import shortest_arc

X, Y, Z = np.eye(3)
OUTWARDS = {"left": Y, "right": -Y}
_SQUARE = np.cos(np.radians(20))
"""A figure or a trunk within this of an axis was meant to lie along it. Any lean that is left is its own posture."""
_BENT = np.sin(np.radians([15, 35]))
"""Between these, a limb's bend at rest comes to be trusted to show its hinge."""
_PLANTED = np.cos(np.radians(15))
"""Under a shin this near to upright, a foot is flat on the floor."""
_PITCHES = np.radians(np.arange(-55, 31))
_LEVEL_SOLE = np.radians(3.5)
_SAME_TWIST = np.cos(np.radians(30))


def nearest_axis(direction: Array) -> Array:
    index = np.abs(direction).argmax()
    return np.asarray(np.eye(3)[index] * np.sign(direction[index]))


def _squared(direction: Array) -> Array:
    axis = nearest_axis(direction)
    return axis if axis @ unit(direction) > _SQUARE else unit(direction)


def _middle(rest: Array, bones: Bones, role: str) -> Array:
    return np.asarray(rest[[bones.roles[f"{side}_{role}"] for side in SIDES]].mean(0))


def _across(rest: Array, bones: Bones, role: str) -> Array:
    return unit(rest[bones.roles[f"left_{role}"]] - rest[bones.roles[f"right_{role}"]])


def figure_axes(rest: Array, bones: Bones) -> Array:
    """The rest pose's forward, left and up, as columns."""
    up = _squared(rest[bones.roles["head"]] - _middle(rest, bones, "ankle"))
    return frame_from(up, _squared(_across(rest, bones, "hip")))[:, [2, 1, 0]] * [-1, 1, 1]


def _onto(primary: Array, secondary: Array, our_primary: Array, our_secondary: Array) -> Array:
    return np.asarray(frame_from(our_primary, our_secondary) @ frame_from(primary, secondary).T)


def _trunk(rest: Array, bones: Bones) -> dict[int, Array]:
    up = unit(_middle(rest, bones, "shoulder") - _middle(rest, bones, "hip"))
    up = Z if up @ Z > _SQUARE else up
    pelvis, chest = (_onto(_across(rest, bones, role), up, Y, Z) for role in ("hip", "shoulder"))
    collars = [bones.roles[role] for role in ("left_collar", "right_collar") if role in bones.roles]
    above = (*bones.spine[len(bones.spine) // 2 :], *bones.neck, bones.roles["head"], *collars)
    return dict.fromkeys((bones.roles["pelvis"], *bones.spine), pelvis) | dict.fromkeys(above, chest)


def _limb(points: Array, trunk: Array, along: Array, hinge: Array) -> tuple[Array, Array]:
    """For a limb's three joints, which lie along one of our axes in the T-pose and bend about another."""
    upper, lower = unit(np.diff(points, axis=0))
    # A limb that does not show its hinge is taken to have come from the T-pose by the shortest way.
    usual, seen = shortest_arc(trunk.T @ along, upper) @ trunk.T @ hinge, cross(upper, lower)
    # A knee that bends backwards at rest, as a satyr's, still has its front forwards.
    trust = smoothstep(norm(seen), *_BENT) * (unit(seen) @ usual > -0.5)
    first = _onto(upper, usual + trust * (unit(seen) - usual), along, hinge)
    return first, shortest_arc(first @ lower, along) @ first


def _sole_pitch(points: Array) -> float:
    """The turn about Y that lays a foot's mesh flat: on the edge of its hull that lies under its middle."""
    along = points[:, 0] - (points[:, 0].min() + points[:, 0].max()) / 2
    pitch = _PITCHES[(points[:, 2] - np.tan(_PITCHES)[:, None] * along).min(1).argmax()]
    return float(pitch) if _PITCHES[0] < pitch < _PITCHES[-1] and abs(pitch) > _LEVEL_SOLE else 0


def _foot(rest: Array, bones: Bones, side: str, shin: Array, mesh: Array) -> Array:
    knee, ankle = bones.roles[f"{side}_knee"], bones.roles[f"{side}_ankle"]
    level = np.eye(3) if unit(rest[knee] - rest[ankle]) @ Z > _PLANTED else shin
    ends = (rest[bones.below(ankle) or [ankle]] - rest[ankle]) @ level.T
    ahead = ends[ends[:, 0].argmax()]
    is_shown = ahead[0] > max(abs(ahead[1]), 0.05 * norm(rest[knee] - rest[ankle]))
    level = about_axis(2, -np.arctan2(ahead[1], ahead[0]) * is_shown) @ level
    return np.asarray(about_axis(1, _sole_pitch(mesh @ level.T) if len(mesh) else 0) @ level)


def _hand(hand: Hand, forearm: Array, along: Array) -> Array:
    if (axes := hand.axes) is None:
        return forearm
    straight = shortest_arc(forearm @ axes[:, 0], along) @ forearm
    # Knuckles are seldom in a level row, so they overrule the forearm only when they are far from it.
    return straight if (straight @ axes[:, 1]) @ X > _SAME_TWIST else _onto(axes[:, 0], axes[:, 1], along, X)


def calibrate(rest: Array, bones: Bones, hands: Mapping[str, Hand], feet: Mapping[str, Array]) -> dict[int, Array]:
    """For each bone that follows one of our links, its turn from rest to the T-pose.

    `rest` is in our axes, as are the vertices of the `feet`, if they have any.
    """
    turns, roles = _trunk(rest, bones), bones.roles
    for side, out in OUTWARDS.items():
        hip, knee, ankle, shoulder, elbow, wrist = (
            roles[f"{side}_{role}"] for role in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
        )
        turns[hip], turns[knee] = _limb(rest[[hip, knee, ankle]], turns[roles["pelvis"]], -Z, Y)
        turns[ankle] = turns[roles.get(f"{side}_foot", ankle)] = _foot(rest, bones, side, turns[knee], feet[side])
        turns[shoulder], turns[elbow] = _limb(rest[[shoulder, elbow, wrist]], turns[roles["head"]], out, cross(out, X))
        turns[wrist] = _hand(hands[side], turns[elbow], out)
    return turns
