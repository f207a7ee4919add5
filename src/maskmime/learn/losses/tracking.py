"""The losses of following a reference in a model rollout. States are [T, N], and each loss is [T, N]."""

import torch
from torch import Tensor

from maskmime.learn.config import PoseLossSettings, TrackingLossSettings
from maskmime.learn.features.body_frame import BodyFrame
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State
from maskmime.learn.features.state_error import error_to
from maskmime.learn.models.layers import charbonnier

Losses = dict[str, Tensor]
_CAPTURE = 0.25
"""Seconds: a fall is stopped by stepping to where the centre of mass will be by then."""
_STEADY = 0.05
_STUMBLING = 0.15
"""Metres by which that place misses the reference's."""
_OFF_FEET, _ON_FEET = 0.35, 0.6
"""Metres by which the centre of mass is above the lower ankle, at the humanoid's size."""
_BEARING_SCALE = 0.3
"""Radians: the least typical correction to a joint that may have to carry the body."""
_POINT_KNEE, _VELOCITY_KNEE, _ANGLE_KNEE, _RATE_KNEE, _BALANCE_KNEE = 0.02, 0.1, 0.04, 0.3, 0.15
"""The errors within which each loss is quadratic."""
_MASS_KNEE, _WORST_KNEE, _PRECISION_KNEE = 0.04, 0.06, 0.008


def length(vectors: Tensor, dim: int, knee: float) -> Tensor:
    """Like the norm, but quadratic within `knee` of zero."""
    return (vectors.square().sum(dim) + knee**2).sqrt() - knee


def pose_loss(kinematics: Kinematics, weights: PoseLossSettings, error: Tensor, mask: Tensor) -> Tensor:
    """Of an error in the features, leaving out where on the floor the root is. `mask` [N, *] weighs each entry."""
    points, angles = kinematics.split(error)
    offset, velocity = points.unbind(-3)
    planar, height = offset.split([2, 1], -2)
    local = torch.cat([planar - planar[..., :1], height], -2)
    angle, rate = angles.unbind(-2)
    of_points = weights.point * charbonnier(local, _POINT_KNEE)
    of_points = of_points + weights.point_velocity * charbonnier(velocity, _VELOCITY_KNEE)
    of_angles = weights.angle * charbonnier(angle, _ANGLE_KNEE) + weights.angle_rate * charbonnier(rate, _RATE_KNEE)
    terms = torch.cat([of_points.flatten(-2) / (3 * kinematics.points), of_angles / kinematics.angles], -1)
    return (terms * mask).sum(-1)


def balance_loss(body_parts: BodyPartMasks, weight: float, error: Tensor, anchored: Tensor | bool = True) -> Tensor:
    """A dive would meet the goals for as long as a rollout lasts, so feet must stay under the centre of mass.

    The error in that centre's velocity counts only where the target is `anchored` [N, 1] in the world.
    """
    offset, velocity = body_parts.kinematics.split(error)[0][..., :2, :].unbind(2)
    footing = offset[..., body_parts.ankles].mean(-1) - offset[..., -1] - _CAPTURE * anchored * velocity[..., -1]
    return weight * length(footing, -1, _BALANCE_KNEE) * _later_more(len(footing))


def _later_more(frames: int) -> Tensor:
    return torch.linspace(0.4, 1.6, frames)[:, None]


def on_feet(body_parts: BodyPartMasks, pose: Tensor) -> Tensor:
    """Of the features' first rows [..., *]: one for a body that stands, and zero for one that lies or is inverted."""
    heights = body_parts.kinematics.split(pose)[0][..., 2, :] / body_parts.scale
    rise = heights[..., -1] - heights[..., body_parts.ankles].amin(-1)
    return ((rise - _OFF_FEET) / (_ON_FEET - _OFF_FEET)).clamp(0, 1)


def turned(attitude: Tensor) -> Tensor:
    """About the angle, of a `StateError`'s attitude."""
    return (attitude.square().sum((-2, -1)) / 2 + _ANGLE_KNEE**2).sqrt()


def tracking_losses(
    body_parts: BodyPartMasks,
    frame: BodyFrame,
    weights: TrackingLossSettings,
    states: State,
    reference: State,
    actions: Tensor,
) -> Losses:
    """Where the reference is off its feet, nothing asks for feet under the mass, and the arms may pull harder."""
    kinematics = body_parts.kinematics
    error, attitude = error_to(frame, states, reference)
    offset = kinematics.split(error[..., 0, :])[0]
    standing = on_feet(body_parts, reference.features[..., 0, :])
    # A character that begins in a stumble may step where it must, and pull as hard as that takes.
    centre = kinematics.split(error[0].detach())[0][..., :2, -1]
    miss = (centre[:, 0] + _CAPTURE * centre[:, 1]).norm(dim=1, keepdim=True)
    slack = weights.stumble_slack * ((miss - _STEADY) / (_STUMBLING - _STEADY)).clamp(0, 1)
    mask = 1 - slack * standing[0, :, None] * body_parts.legs
    bearing = (1 - weights.floor_slack) * (body_parts.action_scale / _BEARING_SCALE).clamp(max=1).square()
    prices = bearing + (1 - bearing) * standing.amin(0)[:, None]
    effort = weights.effort * ((1 - slack) * prices * actions.square()).mean(-1)
    velocity = kinematics.split(error[..., 1, :])[0]
    jitter = charbonnier(velocity.diff(dim=0, prepend=velocity[:1]), _VELOCITY_KNEE).mean((-2, -1))
    # The last point is the centre of mass.
    drift = length(offset[..., -1] + _CAPTURE * velocity[..., -1], -1, _MASS_KNEE)
    distances = length(offset * kinematics.split(mask)[0], -2, _WORST_KNEE)[..., : kinematics.links]
    closeness = torch.log1p(offset[..., : kinematics.links].square().sum(-2) / _PRECISION_KNEE**2) / 2
    return {
        "precision": weights.precision * closeness.mean(-1),
        "centre_of_mass": weights.centre_of_mass * (1 - slack[:, 0] * standing) * drift * _later_more(len(drift)),
        "worst_joint": weights.worst_joint * distances.amax(-1),
        "acceleration": weights.acceleration * jitter,
        "position": weights.position * (charbonnier(offset, _POINT_KNEE) * kinematics.split(mask)[0]).mean((-2, -1)),
        "pose": pose_loss(kinematics, weights, error, mask),
        "balance": balance_loss(body_parts, weights.balance, error) * standing,
        "effort": effort + weights.action_rate * (prices * actions.diff(dim=0).square()).mean((0, 2)),
        "attitude": (weights.attitude * standing + weights.floor_attitude * (1 - standing)) * turned(attitude),
    }


def heading_loss(cos: Tensor, sin: Tensor, knee: float = _ANGLE_KNEE) -> Tensor:
    """The chord between two headings, which keeps growing up to half a turn."""
    return ((1 - cos).square() + sin.square() + knee**2).sqrt()
