"""Measures the underside of a character's foot, on its mesh or else from its bones."""

from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, inverse
from maskmime.motion.rigs.rig import Rig

_LEVEL = 0.999
# Where no mesh tells, in legs' lengths.
_ANKLE_HEIGHT = 0.0915
_HEEL = 0.073
_FOOT_LENGTH = 0.24
_UNDER_TOES = 0.015
_HIGHEST_FOOT = 0.12


class Sole(NamedTuple):
    """The points of a foot that may touch the ground, as offsets from the ankle in the T-pose, in the file's unit."""

    points: Array
    on_toes: Array
    """Which of them turn with the toes."""
    ball: Array
    """The toes' joint."""

    @property
    def bottom(self) -> float:
        return float(self.points[:, 2].min())

    def posed(self, foot: Array, toes: Array) -> Array:
        """[T, P, 3] from the ankle, for these rotations."""
        bent = (foot @ self.ball)[:, None] + (self.points - self.ball) @ inverse(toes)
        return np.where(self.on_toes[:, None], bent, self.points @ inverse(foot))


def measure_sole(rig: Rig, side: str) -> Sole:
    ankle, toes = rig.bones.roles[f"{side}_ankle"], rig.bones.roles.get(f"{side}_foot")
    below, on_toes = rig.bones.below(ankle), [toes, *rig.bones.below(toes)] if toes else []
    ball = rig.in_t_pose(ankle, rig.rest[toes or ankle])
    points = rig.outline(ankle, [joint for joint in below if joint not in on_toes])
    toe_points = rig.outline(toes, on_toes) if toes else None
    if points is not None and points[:, 2].min() < 0:
        whole = points if toe_points is None else np.concatenate([points, toe_points + ball])
        return Sole(whole, np.arange(len(whole)) >= len(points), ball)
    joints, leg = rig.in_t_pose(ankle, rig.rest[[ankle, *below]]), rig.leg_length
    depth = max(_UNDER_TOES * leg - joints[:, 2].min(), _ANKLE_HEIGHT * leg * (joints[:, 2].min() > -_UNDER_TOES * leg))
    # A character that stands on its file's floor shows where its soles are.
    if 0 <= rig.rest[[ankle, *below], 2].min() < _HIGHEST_FOOT * leg and rig.calibration[ankle][2, 2] > _LEVEL:
        depth = rig.rest[ankle, 2]
    tip = max(joints[:, 0].max(), _FOOT_LENGTH * leg * (len(below) < 1 + bool(toes)))
    points = np.array([(x, 0, -depth) for x in (-_HEEL * leg, ball[0], tip)])
    return Sole(points, np.array([False, False, bool(toes)]), ball)
