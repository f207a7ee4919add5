"""What imagined rollouts are scored on. States are [T, N], and each loss is [T, N]."""

import torch
from torch import Tensor

from maskmime.learn.layers import soft_abs
from maskmime.learn.state import Kinematics, State
from maskmime.learn.tracker import state_error


def length(vectors: Tensor, dim: int, knee: float) -> Tensor:
    """Like the norm, but quadratic within `knee` of zero."""
    return (vectors.square().sum(dim) + knee**2).sqrt() - knee


def pose_loss(kinematics: Kinematics, error: Tensor, weights: Tensor | None = None) -> Tensor:
    """Of an error in the features, leaving out where on the floor the root is. `weights` [N, *] can mute parts."""
    points, angles = kinematics.split(error)
    offset, velocity = points.unbind(-3)
    planar, height = offset.split([2, 1], -2)
    local = torch.cat([planar - planar[..., :1], height], -2)
    angle, rate = angles.unbind(-2)
    terms = torch.cat(
        [
            (10 * soft_abs(local, 0.02) + 0.6 * soft_abs(velocity, 0.1)).flatten(-2) / (3 * kinematics.points),
            (3 * soft_abs(angle, 0.04) + 0.15 * soft_abs(rate, 0.3)) / (3 * kinematics.links),
        ],
        -1,
    )
    return (terms if weights is None else terms * weights).sum(-1)


def tracking_losses(kinematics: Kinematics, states: State, reference: State) -> dict[str, Tensor]:
    error, cos, sin = state_error(kinematics, states, reference)
    offset, angles = kinematics.split(error[..., 0, :])
    return {
        "position": 7 * soft_abs(offset, 0.02).mean((-2, -1)),
        "pose": pose_loss(kinematics, error),
        "attitude": 0.4 * (soft_abs(angles[..., :2], 0.04).sum(-1) + heading_loss(cos, sin)[..., 0]),
    }


def heading_loss(cos: Tensor, sin: Tensor, knee: float = 0.04) -> Tensor:
    """The chord between two headings, which keeps growing up to half a turn."""
    return ((1 - cos).square() + sin.square() + knee**2).sqrt()
