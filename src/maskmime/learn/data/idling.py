"""What idling adds to a standing pose: a breath, a shift of weight from foot to foot, and a glance."""

import numpy as np
import torch
from torch import Tensor

from maskmime.body import Body
from maskmime.control.spec import IDLE_RATES
from maskmime.geometry.rotations import Array, about_axis
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor
from maskmime.motion.legs import move_feet

_SHIFT = 0.045
"""Metres of the pelvis to each side."""
_TOPPLING = 600.0
"""The body's weight times a leg's length, in N m."""


def _bent(body: Body, pose: Array, turns: dict[str, tuple[int, float]]) -> Array:
    """With some joints turned about an axis of the world, and all that they carry with them."""
    rotations = body.kinematics(pose)[1]
    for name, (axis, angle) in turns.items():
        carried = body.ancestry[:, body.index(name)] > 0
        rotations[carried] = about_axis(axis, angle) @ rotations[carried]
    return body.qpos_from(pose[:3], rotations)


def _poses(body: Body, sign: int) -> list[Array]:
    standing = body.standing.copy()
    # Knees that are locked could not follow the pelvis.
    lowered = move_feet(
        body, np.tile(standing, (8, 1)), np.tile([0, sign * _SHIFT, -0.008], (8, 1)), np.zeros((2, 8, 3))
    )
    breath = {"spine2": (1, -0.02), "spine3": (1, -0.025), "neck": (1, 0.03)}
    breath |= {"left_collar": (0, 0.04), "right_collar": (0, -0.04), "left_shoulder": (0, -0.03)}
    breath |= {"right_shoulder": (0, 0.03)}
    shift = {"spine1": (0, 0.05), "neck": (0, -0.04)}
    glance = {"spine3": (2, 0.06), "neck": (2, 0.1), "head": (2, 0.12)}
    return [
        _bent(body, pose, {name: (axis, sign * angle) for name, (axis, angle) in turns.items()})
        for pose, turns in ((standing, breath), (lowered[0], shift), (standing, glance))
    ]


def spreading(body: Body) -> Tensor:
    """[U]: takes the joints' pulls, in radians, to the force that pushes the feet apart, as a share of the weight.

    MuJoCo's friction yields to any such force, so that feet which look planted creep apart over minutes.
    """
    torques = np.zeros(len(body.authority))
    for sign, side in ((1, "left"), (-1, "right")) if body.capabilities.text else ():
        rolls = 3 * (np.array(body.indices(f"{side}_hip", f"{side}_ankle")) - 1)
        torques[rolls] = sign * body.stiffness[rolls] / 2
    return as_tensor(torques / _TOPPLING)


class IdleOffsets:
    """Gives the change in the features' first row, at any `idle_time`."""

    def __init__(self, kinematics: Kinematics) -> None:
        body = kinematics.body
        self.rates = torch.tensor(IDLE_RATES)
        self.offsets = torch.zeros(len(IDLE_RATES), kinematics.width)
        for sign in (1, -1) if body.capabilities.text else ():
            poses = as_tensor(_poses(body, sign))
            self.offsets += sign * kinematics(poses, torch.zeros(len(poses), body.nv)).features[:, 0] / 2

    def __call__(self, seconds: Tensor) -> Tensor:
        return (seconds * self.rates).sin() @ self.offsets
