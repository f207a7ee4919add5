"""A rig's pose over time."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, inverse, rotate
from maskmime.motion.rigs.armature import Armature, signs
from maskmime.motion.rigs.rig import Rig


@dataclass
class Puppet:
    """A rig while it is being posed, in the take's axes and metres."""

    rig: Rig
    scale: float
    """The file's units for each metre."""
    hips: Array
    """[T, 3]: the point between the hip joints."""
    turns: dict[int, Array] = field(default_factory=dict)
    """[T, 3, 3]: how bones are turned from rest, in the world. The others follow their parents."""

    def offset(self, joint: int, origin: int) -> Array:
        return np.asarray((self.rig.rest[joint] - self.rig.rest[origin]) / self.scale)

    def carrier(self, joint: int) -> int:
        """The nearest turned bone above a joint in the body, or else the pelvis."""
        above = (other for other in reversed(self.rig.bones.lineage(joint)[:-1]) if other in self.turns)
        return next(above, self.rig.bones.roles["pelvis"])

    def position(self, joint: int) -> Array:
        if joint == self.rig.bones.roles["pelvis"]:
            centre = np.mean([self.offset(hip, joint) for hip in self.rig.pair("hip")], 0)
            return np.asarray(self.hips - self.turns[joint] @ centre)
        carrier = self.carrier(joint)
        return np.asarray(self.position(carrier) + self.turns[carrier] @ self.offset(joint, carrier))

    def frame(self, joint: int) -> Array:
        """A bone's turn from the T-pose, as our links' rotations are."""
        return np.asarray(self.turns[joint] @ self.rig.calibration[joint].T)

    def set_frame(self, joint: int, rotation: Array) -> None:
        self.turns[joint] = rotation @ self.rig.calibration[joint]

    def turn(self, joint: int, rotation: Array) -> None:
        self.turns[joint] = rotation @ self.turns[joint]


class RigPose(NamedTuple):
    """The driven joints, in the file's world. The others follow their parents."""

    rotations: dict[int, Array]
    """[T, 3, 3]: turns from the rest pose."""
    positions: dict[int, Array]
    """[T, 3]."""

    def world(self, armature: Armature, joint: int) -> tuple[Array, Array]:
        """Any joint's positions, and its turns from rest."""
        for above in reversed(armature.tree.lineage(joint)):
            if above in self.rotations:
                turn = self.rotations[above]
                return self.positions[above] + turn @ (armature.rest[joint] - armature.rest[above]), turn
        return armature.rest[joint], np.eye(3)

    def local(self, armature: Armature, joint: int) -> tuple[Array, Array]:
        """A driven joint's translations [T, 3] and rotations [T, 3, 3] in its parent, as the file has them."""
        parent = armature.parents[joint]
        origin, turn = self.world(armature, parent)
        offset = rotate(inverse(turn), self.positions[joint] - origin)
        rotation = armature.frames[parent].T @ (inverse(turn) @ self.rotations[joint]) @ armature.frames[joint]
        return offset @ np.linalg.pinv(armature.matrices[parent, :3, :3]).T, rotation * signs(armature.scales[joint])
