"""Finds one repetition in a motion, and counts repetitions, by how far the body has swung along its main direction."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maskmime.body import humanoid
from maskmime.control.text.features import lever_arms, local_joints
from maskmime.geometry.rotations import Array, norm

_ENDS = ("head", "left_hand", "right_hand", "left_ankle", "right_ankle")
_SHORTEST = 8


def rises(signal: Array, low: float, high: float) -> list[int]:
    """The frames at which it gets above `high`, each since it was last below `low`."""
    frames = np.flatnonzero((signal < low) | (signal > high))
    above = signal[frames] > high
    return list(frames[above & ~np.append(False, above[:-1])].tolist())


class Swing(NamedTuple):
    """A direction in which the joints [B, 3] move in the heading frame, and how far along it one repetition goes."""

    axis: Array
    low: float
    high: float

    @classmethod
    def of(cls, joints: Array) -> "Swing":
        """The first principal component of the head, hands and feet in a motion [T, B, 3], pointing away from rest."""
        body = humanoid()
        links = body.indices(*_ENDS)
        ends = joints[:, links].reshape(len(joints), -1)
        axis = np.zeros(joints.shape[1:])
        axis[links] = np.linalg.svd(ends - ends.mean(0), full_matrices=False)[2][0].reshape(-1, 3)
        signal, rest = np.tensordot(joints, axis), np.tensordot(body.kinematics(body.standing)[0], axis)
        sign = 1 if signal.max() - rest > rest - signal.min() else -1
        least, most = np.percentile(sign * signal, [5, 97])
        return cls(sign * axis, least + 0.35 * (most - least), least + 0.6 * (most - least))

    def fitted_to(self, joints: Array) -> "Swing":
        """Centred on a motion that swings this way but less far, or about another pose. It must be half as big."""
        least, most = np.percentile(np.tensordot(joints, self.axis), [5, 97])
        middle, half = (least + most) / 2, max((most - least) / 8, (self.high - self.low) / 4)
        return self._replace(low=middle - half, high=middle + half)

    def peaks(self, joints: Array) -> list[int]:
        return rises(np.tensordot(joints, self.axis), self.low, self.high)


def one_repetition(take: Array) -> Array:
    """The stretch from one trough to the next that swings furthest and closes best; or all of it, if it has none."""
    joints = local_joints(take)
    swing = Swing.of(joints)
    signal = np.tensordot(joints, swing.axis)
    bounds = [0, *swing.peaks(joints), len(take)]
    troughs = [first + int(signal[first:last].argmin()) for first, last in pairwise(bounds) if last > first]
    troughs = [trough for trough in troughs if signal[trough] < swing.low]
    cycles = [(first, last) for first, last in pairwise(troughs) if last - first >= _SHORTEST]

    def merit(cycle: tuple[int, int]) -> float:
        first, last = cycle
        return float(np.ptp(signal[first:last]) - 0.4 * norm((take[first] - take[last]) * lever_arms()))

    return take[slice(*max(cycles, key=merit))] if cycles else take
