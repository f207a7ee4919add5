"""How far one state is from another, in terms that hold at every attitude."""

from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.learn.features.body_frame import BodyFrame, about_z, matmul3
from maskmime.learn.features.state import State, turn_back


class StateError(NamedTuple):
    """A state less its target, in the target's heading frame."""

    features: Tensor
    """[..., 2, *], with zeros for the root's tilt."""
    attitude: Tensor
    """[..., 3, 3]: the difference between the roots' rotation matrices."""


def error_to(frame: BodyFrame, state: State, target: State) -> StateError:
    """The axes are the target's, so no gradient passes through the state's own heading alone."""
    at_x, at_y, cos, sin = target.heading_frame.split(1, -1)
    to_x, to_y, to_cos, to_sin = state.heading_frame.split(1, -1)
    dx, dy = turn_back(to_x - at_x, to_y - at_y, cos, sin)
    heading = about_z(*turn_back(to_cos, to_sin, cos, sin))
    points, root, joints = frame.split(state.features)
    wanted_tilt = frame.split(target.features)[1][..., :1, :]
    zero = torch.zeros_like(dx)
    shift = torch.cat([dx, dy, zero, zero, zero, zero], -1).unflatten(-1, (2, 3, 1))
    points = matmul3(heading[..., None, :, :], points) + shift
    spin = matmul3(root[..., 1:, :], heading.mT)
    moved = torch.cat([points.flatten(-2), torch.cat([wanted_tilt, spin], -2), joints], -1)
    attitude = matmul3(heading, frame.matrices(root[..., 0, :])) - frame.matrices(wanted_tilt[..., 0, :])
    return StateError(moved - target.features, attitude)
