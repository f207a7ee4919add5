"""The body's state as the networks see it: flat, in the heading frame, so that a rollout is mostly matrix products."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


class State(NamedTuple):
    """A body's pose and velocity in its heading frame, and where that frame is in the world."""

    features: Tensor
    """[..., 2, 3P + 3 + U]: positions, then their rates. Each row holds the points' x, y and z in the heading frame,
    then the root's tilt as a rotation vector, and the angle of each actuator."""
    heading_frame: Tensor
    """[..., 4]: x and y of the root, and the cosine and sine of its heading."""

    def select(self, *index: Tensor | int | slice) -> "State":
        return State(self.features[index], self.heading_frame[index])


def stack_states(states: list[State]) -> State:
    return State(torch.stack([s.features for s in states]), torch.stack([s.heading_frame for s in states]))


def as_tensor(values: ArrayLike) -> Tensor:
    return torch.as_tensor(np.array(values, np.float32, order="C"))


def turn(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate planar vectors counter-clockwise."""
    return torch.addcmul(cos * x, sin, y, value=-1), torch.addcmul(cos * y, sin, x)


def turn_back(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    return torch.addcmul(cos * x, sin, y), torch.addcmul(cos * y, sin, x, value=-1)


def quats_of(rotvecs: Tensor) -> Tensor:
    half = rotvecs / 2
    angle = (half.square().sum(-1, keepdim=True) + 1e-12).sqrt()
    return torch.cat([angle.cos(), half * (angle.sin() / angle)], -1)


def rotvecs_of(quats: Tensor) -> Tensor:
    real, axis = quats.split([1, 3], -1)
    sine = torch.linalg.vector_norm(axis, dim=-1, keepdim=True).clamp(min=1e-9)
    return axis * (2 * torch.atan(sine / real) / sine)


def split_heading(quats: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the root's quaternions [..., 4]: the tilt in the heading frame, and the cosine and sine of half the heading.

    The heading is the twist about Z, as in `geometry.rotations.heading`.
    """
    w, x, y, z = quats.split(1, -1)
    upright = (w * w + z * z).clamp(min=1e-12).sqrt()
    half_cos, half_sin = w / upright, z / upright
    return torch.cat([upright, *turn_back(x, y, half_cos, half_sin), torch.zeros_like(z)], -1), half_cos, half_sin


def to_world(heading_frame: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Of points [..., K] in heading frames [..., 4]."""
    at_x, at_y, cos, sin = heading_frame.split(1, -1)
    x, y = turn(x, y, cos, sin)
    return x + at_x, y + at_y


def to_local(heading_frame: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The inverse of `to_world`."""
    at_x, at_y, cos, sin = heading_frame.split(1, -1)
    return turn_back(x - at_x, y - at_y, cos, sin)
