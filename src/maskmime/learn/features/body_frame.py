"""The frame in which a network sees a body that may be lying down or upside down.

The heading frame spins about wildly near upside down, and in it a limb's motion looks different for every way of
lying. The body frame is the heading frame while the root is nearly upright, and turns into the root's own frame as
that tilts. It is smooth at every attitude.
"""

import math

import torch
from torch import Tensor, nn

from maskmime.geometry.rotations import CROSS_MATRICES
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor

TILTS = (0.5, 1.75)
"""The root's tilt in radians at which the frame leaves the heading frame, and at which it has become the root's."""
_HEIGHT_GAIN = 1.5
_SPEED_GAIN = 0.7
_UP_GAIN = 3.0


class BodyFrame(nn.Module):
    """Takes features from the heading frame to the body frame."""

    tilts: Tensor

    def __init__(self, kinematics: Kinematics) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.register_buffer("tilts", torch.tensor(TILTS))
        self.standing_height = float(kinematics.body.standing[2])
        self.is_height = torch.tensor([[0.0, 0, 1], [0, 0, 0]])[..., None]
        self.gravity_gains = torch.tensor([[_HEIGHT_GAIN], [_SPEED_GAIN]])
        self.cross_matrices = as_tensor(CROSS_MATRICES.reshape(3, 9))
        self.identity = torch.eye(3)
        self.gravity_width = 2 * kinematics.points + 3

    def matrices(self, rotvecs: Tensor) -> Tensor:
        """Rodrigues' formula: [..., 3] to [..., 3, 3]."""
        angle = _root(rotvecs.square().sum(-1, keepdim=True))
        cross = (rotvecs / angle @ self.cross_matrices).unflatten(-1, (3, 3))
        angle = angle[..., None]
        return self.identity + angle.sin() * cross + (1 - angle.cos()) * matmul3(cross, cross)

    def split(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of features [..., *]: the points [..., 3, P], the root's tilt or spin [..., 3], and the joints' [..., U]."""
        kinematics = self.kinematics
        points, root, joints = features.split([3 * kinematics.points, 3, kinematics.actuators], -1)
        return points.unflatten(-1, (3, kinematics.points)), root, joints

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features [N, 2, *] in this frame; what is lost of gravity by that; and its axes [N, 3, 3].

        In it, a body that lies straight has the features of one that stands. What is lost is zero while it is upright.
        """
        points, root, joints = self.split(features)
        tilt, spin = root.unbind(1)
        start, end = self.tilts.unbind()
        share = ((_root(tilt.square().sum(1, keepdim=True)) - start) / (end - start)).clamp(0, 1)
        share = share * share * (3 - 2 * share)
        axes = self.matrices(tilt * share)
        height = points[:, :1, 2:, :1]
        shown_height = height + (self.standing_height - height) * share[..., None, None]
        turned = matmul3(axes.mT[:, None], points - height * self.is_height) + shown_height * self.is_height
        root = torch.cat([(tilt - tilt * share)[:, None], matmul3(spin[:, None], axes)], 1)
        lost = (points - turned)[:, :, 2] * self.gravity_gains
        gravity = torch.cat([lost.flatten(1), (axes[:, 2] - self.identity[2]) * _UP_GAIN], 1)
        return torch.cat([turned.flatten(2), root, joints], 2), gravity, axes


def _root(squares: Tensor) -> Tensor:
    """Never zero. A tiny term would not do, since the ONNX exporter takes it for zero and drops it."""
    return squares.clamp(min=1e-12).sqrt()


def matmul3(left: Tensor, right: Tensor) -> Tensor:
    """[..., M, 3] @ [..., 3, N]. The compiler fuses the sum of three products, and leaves a tiny matmul slow."""
    if not torch.compiler.is_compiling() or torch.compiler.is_exporting():
        return left @ right
    x, y, z = (left[..., axis, None] * right[..., None, axis, :] for axis in range(3))
    return x + y + z


def about_z(cos: Tensor, sin: Tensor) -> Tensor:
    """Rotation matrices [..., 3, 3], from cosines and sines [..., 1]."""
    zero = torch.zeros_like(cos)
    return torch.cat([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], -1).unflatten(-1, (3, 3))


def heading_and_tilt(matrices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of rotations [..., 3, 3]: the heading's cosine and sine [..., 1], and the tilt [..., 3] that follows it."""
    xx, xy, _, yx, yy, _, zx, zy, zz = matrices.flatten(-2).split(1, -1)
    cos, sin = xx + yy, yx - xy
    length = _root(cos * cos + sin * sin)
    lean = _root(zx * zx + zy * zy)
    gain = (math.pi / 2 - torch.atan(zz / lean)) / lean
    return cos / length, sin / length, torch.cat([zy, -zx, torch.zeros_like(zz)], -1) * gain
