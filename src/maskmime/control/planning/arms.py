"""Places the hands by inverse kinematics, as PD targets of the arms that replace the controller's.

The controller turns a hand only roughly, so what it held would tip, and two hands on one object would fight. The arms
are hidden from it meanwhile, as adapted parts are.
"""

import math
from collections.abc import Mapping

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.surroundings import Surroundings
from maskmime.control.spec import PARTS
from maskmime.geometry.kinematics import middle_joint
from maskmime.geometry.rotations import Array, cross, matrix_to_rotvec, norm, unit
from maskmime.world.objects import Pose

_BLEND_FRAMES = 8
_MOST_BEND = math.radians(95)
_AT_WRIST = 0.8
"""The share of the hand's turn that the wrist takes."""
_STRAIGHTEST = 0.99
_ELBOW = np.array([-0.4, 0.6, -0.7])
"""Where the left one points, from the chest."""


class Arms:
    """One character's, each from when it begins to blend in until it has blended out."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._hands: Mapping[str, Pose] = {}
        self._blended: dict[str, int] = {}
        self._targets: dict[str, Array] = {}

    @property
    def is_active(self) -> bool:
        return bool(self._blended)

    def update(self, hands: Mapping[str, Pose]) -> Array | None:
        """Given by its name each hand's pose in the world for this frame, return how far each part is hidden [P]."""
        self._hands = hands
        if not (hands or self._blended):
            return None
        for name in {*hands, *self._blended}:
            self._blended[name] = min(_BLEND_FRAMES, self._blended.get(name, 0) + (1 if name in hands else -1))
        self._blended = {name: frames for name, frames in self._blended.items() if frames}
        if not self._blended:
            return None
        return np.array([self._blended.get(self.body.parts[part][-1], 0) / _BLEND_FRAMES for part in PARTS])

    def apply(self, surroundings: Surroundings, ctrl: Array) -> None:
        """Change this frame's PD targets."""
        if not self._blended:
            return
        body = self.body
        positions, rotations = surroundings.kinematics()
        for name, frames in self._blended.items():
            links = body.indices(*next(arm for part, arm in body.parts.items() if part in PARTS and name in arm))
            if name in self._hands:
                self._targets[name] = self._solve(links, positions, rotations, self._hands[name])
            drives = np.isin(body.drive_links, links)
            ctrl[drives] += frames / _BLEND_FRAMES * (self._targets[name] - ctrl[drives])

    def _solve(self, links: list[int], positions: Array, rotations: Array, pose: Pose) -> Array:
        """The rotation vectors of an arm's joints, from its collar to its hand."""
        collar, shoulder, elbow, wrist, hand = links
        offsets = self.body.offsets
        side = np.sign(offsets[elbow, 1])
        upper, lower = norm(offsets[[elbow, wrist]])
        start = positions[shoulder]
        reach = pose.position - pose.rotation @ offsets[hand] - start
        end = start + reach * min(1, _STRAIGHTEST * (upper + lower) / norm(reach))
        middle = middle_joint(start, end, upper, lower, rotations[self.body.parents[collar]] @ (_ELBOW * [1, side, 1]))
        hinge = unit(cross(end - middle, side * (middle - start)))
        frames = [
            np.stack([cross(y, hinge), y, hinge], 1) for y in side * unit(np.array([middle - start, end - middle]))
        ]
        turns = matrix_to_rotvec(
            np.array([rotations[collar].T @ frames[0], frames[0].T @ frames[1], frames[1].T @ pose.rotation])
        )
        bend = turns[2] * min(1, _MOST_BEND / (norm(turns[2]) + 1e-9))
        return np.concatenate([np.zeros(3), turns[0], turns[1], _AT_WRIST * bend, (1 - _AT_WRIST) * bend])
