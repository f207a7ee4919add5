"""Caption match: whether the motion made for a caption resembles the clip that the caption was written for.

Motions are compared by plain statistics, which are blind to order and to quality. Nothing is trained on them.
"""

from collections.abc import Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, norm, unit

RIVALS, NEAREST = 31, 3
"""A motion scores if, of its own clip and so many others, its own is among so many nearest. Chance is 9.4%."""
_DRAWS = 20
_ROOT_WEIGHT = 6
_LAG = 3
_JOINTS = (
    "head",
    "spine3",
    *(f"{side}_{joint}" for side in ("left", "right") for joint in ("wrist", "elbow", "ankle", "knee")),
)


def statistics(body: Body, positions: Array) -> Array:
    """Of joints [T, B, 3], wherever they begin and whichever way they face."""
    pelvis = positions[:, 0]
    across = (positions[:, body.index("left_hip"), :2] - positions[:, body.index("right_hip"), :2]) @ [1, 1j]
    facings = np.unwrap(np.angle(-1j * across))
    joints = to_heading_frame(positions[:, body.indices(*_JOINTS)], pelvis[:, :2], facings)
    velocities = (
        to_heading_frame(np.gradient(pelvis, axis=0)[:, None], np.zeros_like(pelvis), facings)[:, 0] * CONTROL_HZ
    )
    rates = np.gradient(facings) * CONTROL_HZ
    root = [*velocities.mean(0)[:2], *np.abs(velocities).mean(0), rates.mean(), np.abs(rates).mean()]
    root += [np.ptp(facings), np.ptp(pelvis[:, 2])]
    speeds = norm(joints[_LAG:] - joints[:-_LAG]).mean(0) * CONTROL_HZ / _LAG
    heights = joints[..., 2]
    return np.concatenate(
        [joints.mean(0), joints.std(0), heights.max(0), heights.min(0), speeds, root * _ROOT_WEIGHT], None
    )


def matches(made: Array, real: Array, clips: Sequence[str]) -> Array:
    """For each caption, the share of the draws of rivals in which it scores. Rows of statistics go with `clips`."""
    rng = np.random.default_rng(0)
    made, real = (unit(np.tanh((rows - np.median(real, 0)) / (real.std(0) + 1e-6))) for rows in (made, real))
    shares = []
    for row, likeness in enumerate(made @ real.T):
        nearer = (likeness > likeness[row])[np.array(clips) != clips[row]]
        shares.append(
            np.mean([rng.choice(nearer, RIVALS, replace=len(nearer) < RIVALS).sum() < NEAREST for _ in range(_DRAWS)])
        )
    return np.array(shares)
