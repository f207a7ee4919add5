"""What imagined rollouts are scored on. States are [T, N], and each loss is [T, N]."""

import torch
from torch import Tensor

from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.state import Kinematics, State
from maskmime.learn.models.layers import charbonnier
from maskmime.learn.models.tracker import state_error

_CAPTURE = 0.25
"""Seconds: a fall is stopped by stepping to where the centre of mass will be by then."""
_STEADY, _STUMBLING = 0.05, 0.15
"""Metres by which that place misses the reference's."""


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
            (10 * charbonnier(local, 0.02) + 0.6 * charbonnier(velocity, 0.1)).flatten(-2) / (3 * kinematics.points),
            (3 * charbonnier(angle, 0.04) + 0.15 * charbonnier(rate, 0.3)) / kinematics.angles,
        ],
        -1,
    )
    return (terms if weights is None else terms * weights).sum(-1)


def balance_loss(regions: BodyPartMasks, error: Tensor, anchored: Tensor | bool = True) -> Tensor:
    """A dive would meet the goals for as long as a rollout lasts, so feet must stay under the centre of mass.

    The error in that centre's velocity counts only where the target is `anchored` [N, 1] in the world.
    """
    offset, velocity = regions.kinematics.split(error)[0][..., :2, :].unbind(2)
    footing = offset[..., regions.ankles].mean(-1) - offset[..., -1] - _CAPTURE * anchored * velocity[..., -1]
    return 3 * length(footing, -1, 0.15) * torch.linspace(0.4, 1.6, len(footing))[:, None]


def tracking_losses(regions: BodyPartMasks, states: State, reference: State, actions: Tensor) -> dict[str, Tensor]:
    kinematics = regions.kinematics
    error, cos, sin = state_error(kinematics, states, reference)
    offset, angles = kinematics.split(error[..., 0, :])
    # A character that begins in a stumble may step where it must, and pull as hard as that takes.
    centre = kinematics.split(error[0].detach())[0][..., :2, -1]
    miss = (centre[:, 0] + _CAPTURE * centre[:, 1]).norm(dim=1, keepdim=True)
    slack = 0.7 * ((miss - _STEADY) / (_STUMBLING - _STEADY)).clamp(0, 1)
    weights = 1 - slack * regions.legs
    return {
        "position": 7 * (charbonnier(offset, 0.02) * kinematics.split(weights)[0]).mean((-2, -1)),
        "pose": pose_loss(kinematics, error, weights),
        "balance": balance_loss(regions, error),
        "effort": 0.8 * ((1 - slack) * actions.square()).mean(-1) + 2 * actions.diff(dim=0).square().mean((0, 2)),
        "attitude": 0.4 * (charbonnier(angles[..., :2], 0.04).sum(-1) + heading_loss(cos, sin)[..., 0]),
    }


def heading_loss(cos: Tensor, sin: Tensor, knee: float = 0.04) -> Tensor:
    """The chord between two headings, which keeps growing up to half a turn."""
    return ((1 - cos).square() + sin.square() + knee**2).sqrt()
