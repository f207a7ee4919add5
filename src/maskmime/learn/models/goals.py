"""Goals as the controller takes them.

Shapes: K goal slots, B links, U actuators.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import GOALS_AHEAD, HEIGHT, PLANAR, ROTATION
from maskmime.learn.features.kinematics import Kinematics

NEAR_SLOTS = [0, 1, len(GOALS_AHEAD)]
"""The two nearest goals that last, and the next keyframe. The decoder sees these itself."""


class Goals(NamedTuple):
    """Goals in the world frame, made ready to be compared with any state."""

    vectors: Tensor
    """[..., K, 3, 3B + 1]: each link's position, x axis and y axis, and the root's facing."""
    gains: Tensor
    """Like `vectors`: what each error is multiplied by; zero where nothing is given."""
    context: Tensor
    """[..., K, *]: the mask and the time."""
    hidden: Tensor
    """[..., K]: added to the attention logits, to leave out slots that hold nothing."""
    angles: Tensor
    """[..., 3, U]: the joints' angles in the `NEAR_SLOTS`."""
    angle_gains: Tensor
    """Like `angles`: about the share of each error that is to be made up at once; zero where no angle is given."""


def near_slots(values: Tensor, dim: int) -> Tensor:
    """Without indexing by a list, which a CUDA graph cannot record."""
    return torch.cat([values.narrow(dim, 0, 2), values.narrow(dim, NEAR_SLOTS[2], 1)], dim)


def prepare_goals(
    kinematics: Kinematics, poses: Tensor, angles: Tensor, mask: Tensor, facing: Tensor, seconds: Tensor
) -> Goals:
    """From poses [..., K, 3, 3B], the near angles, a mask [..., K, 3, B], unit or zero facings, and times."""
    seconds = seconds[..., None]
    faced = facing.square().sum(-1, keepdim=True)
    planar, height, rotation = (mask[..., channel, :] for channel in (PLANAR, HEIGHT, ROTATION))
    # A position's error is divided by the time left, which makes it the velocity that would get there.
    urgency = 1.5 / (seconds + 0.15)
    level = torch.cat([planar * urgency, rotation, rotation, 2 * faced], -1)
    upward = torch.cat([height * urgency.clamp(min=3), rotation, rotation, torch.zeros_like(faced)], -1)
    given = torch.cat([mask.flatten(-2), faced], -1)
    count = given.sum(-1, keepdim=True)
    # Few joints speak louder than many, so that every token is of about one size.
    volume = 2.4 / (count + 6) ** 0.25
    clock = torch.cat([seconds, 0.3 * urgency, 3 * torch.exp(-12 * seconds), 2 * torch.exp(-3 * seconds)], -1)
    # A joint's angle is given if the rotations of the links on both of its sides are.
    joined = (near_slots(rotation, -2) @ kinematics.joint_sides - 1).clamp(min=0)
    return Goals(
        torch.cat([poses, functional.pad(facing, (0, 1))[..., None]], -1),
        torch.stack([level, level, upward], -2) * volume[..., None],
        torch.cat([given * (volume * volume * 0.6), clock], -1),
        (count[..., 0].clamp(max=1) - 1) * 1e4,
        angles,
        joined * (3 / (CONTROL_HZ * near_slots(seconds, -2) + 2)),
    )
