"""Keeps a character's hands out of its head and trunk, which may be far larger than ours, and its elbows up."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, cross, dot, inverse, norm, rotate, rotvec_to_matrix, unit
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.arms import Hold, capped, palm_offset
from maskmime.motion.rigs.calibration import OUTWARDS, Z
from maskmime.motion.rigs.pose import Puppet
from maskmime.motion.rigs.take import Links

_STEPS = 6
_MOST_SWING = 0.9
"""Radians, at the shoulder."""
_HAND_RADIUS = 0.03
_THICKEST_HAND = 0.15
_TRUNK_OVERLAP = 1.6
"""Each part of the trunk is lengthened by this, so that together they leave no waist between them."""


class Ellipsoid(NamedTuple):
    """A part of the body over time, in the take's world."""

    centres: Array
    frames: Array
    radii: Array

    def way_out(self, points: Array, margin: float) -> Array:
        """From points [T, 3] to the surface, grown by a margin, for those that are inside it."""
        radii = self.radii + margin
        within = rotate(inverse(self.frames), points - self.centres) / radii
        normals = unit(within) / radii
        return rotate(self.frames, normals * ((1 - norm(within)).clip(0) / (dot(normals, normals) + 1e-12))[:, None])


def _obstacles(puppet: Puppet) -> list[Ellipsoid]:
    bones, found = puppet.rig.bones, []
    for joint in (bones.roles["pelvis"], *bones.spine, bones.roles["head"]):
        if (points := puppet.rig.outline(joint)) is not None:
            low, high, frames = points.min(0) / puppet.scale, points.max(0) / puppet.scale, puppet.frame(joint)
            radii = (high - low) / 2 * [1, 1, 1 if joint == bones.roles["head"] else _TRUNK_OVERLAP]
            found.append(Ellipsoid(puppet.position(joint) + frames @ (low + high) / 2, frames, radii))
    return found


def clear_hands(puppet: Puppet, holds: Mapping[str, Hold]) -> None:
    """Swing each arm whole, so that its gesture stays, unless the hand is held to something."""
    rig, obstacles = puppet.rig, _obstacles(puppet)
    for side in SIDES:
        shoulder, _, wrist = joints = rig.joints(side, "shoulder", "elbow", "wrist")
        hand = rig.outline(wrist, rig.bones.below(wrist))
        margin = _HAND_RADIUS if hand is None else min(np.ptp(hand[:, 2]) / puppet.scale / 2, _THICKEST_HAND)
        origin = puppet.position(shoulder)
        for _ in range(_STEPS if obstacles else 0):
            lever = puppet.position(wrist) + palm_offset(puppet, side) - origin
            push = np.sum([obstacle.way_out(origin + lever, margin) for obstacle in obstacles], 0)
            if not push.any():
                break
            swing = cross(lever, push) / (dot(lever, lever) + 1e-12)[:, None] * (1 - holds[side].weight)[:, None]
            turn = rotvec_to_matrix(capped(swing, _MOST_SWING / _STEPS))
            for joint in joints:
                puppet.turn(joint, turn)


def clear_elbows(puppet: Puppet, take: Links) -> None:
    """Swivel each elbow out of the floor, where a long arm would bend into it. The hand stays where it is."""
    for side in SIDES:
        shoulder, elbow, wrist = puppet.rig.joints(side, "shoulder", "elbow", "wrist")
        least = np.minimum(take.at(f"{side}_elbow")[:, 2], take.radius(f"{side}_elbow"))
        way = Z + take.frame("spine3") @ OUTWARDS[side]
        for _ in range(_STEPS):
            upper, middle, end = map(puppet.position, (shoulder, elbow, wrist))
            if not (depth := (least - middle[:, 2]).clip(0)).any():
                break
            tangent = cross(axis := unit(end - upper), middle - upper)
            angles = depth * dot(tangent, way) / (dot(tangent, tangent) + _HAND_RADIUS**2)
            turn = rotvec_to_matrix(capped(axis * angles[:, None], np.pi / 2 / _STEPS))
            puppet.turn(shoulder, turn)
            puppet.turn(elbow, turn)
