"""The adversarial motion prior (Peng et al. 2021): a discriminator tells captured motion from the character's."""

import torch
from torch import Tensor, nn

from maskmime.control.spec import PARTS
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.models.layers import Mlp
from maskmime.learn.utils.soap import Soap

SPAN = 4
"""Frames between the two states that are judged together."""
_WIDTH = 128
_RATE = 5e-4
_PENALTY = 5.0


class Discriminator(nn.Module):
    """Scores a pair of states, given which parts are adapted."""

    def __init__(self, kinematics: Kinematics) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.network = Mlp(2 * (2 * kinematics.angles + 3) + len(PARTS), _WIDTH, 2, 1)

    def forward(self, motion: Tensor, parts: Tensor) -> Tensor:
        """Near 1 for captured motion, and -1 for simulated."""
        score: Tensor = self.network(torch.cat([motion, parts], -1))[..., 0]
        return score


class AmpDiscriminator(nn.Module):
    """A discriminator with its optimiser, which gives the policy's AMP loss."""

    def __init__(self, discriminator: Discriminator) -> None:
        super().__init__()
        self._discriminator = (discriminator,)
        self.optimiser = Soap(discriminator)
        self.gains = torch.tensor([[3.0], [0.5]])

    def describe(self, before: Tensor, after: Tensor) -> Tensor:
        """Of features [..., 2, *]: the angles, their rates and the root's velocity, which survive a splice of parts."""
        points, angles = self._discriminator[0].kinematics.split(torch.stack([before, after], -3))
        return torch.cat([(angles * self.gains).flatten(-2), points[..., 1, :, 0]], -1).flatten(-2).clamp(-8, 8)

    def windows(self, features: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
        """The motions that end at every `SPAN`-th frame of a rollout [T, N], and which of them count."""
        return self.describe(features[:-SPAN:SPAN], features[SPAN::SPAN]), counted[SPAN::SPAN]

    def update(self, real: Tensor, own: Tensor, parts: Tensor, counted: Tensor, weight: float) -> dict[str, Tensor]:
        """Train the discriminator one step, and give the policy's loss, (1 - D(own))² / 4.

        The discriminator's is (D(real) - 1)² + (D(own) + 1)² + w |grad D(real)|².
        """
        discriminator = self._discriminator[0]
        real = real.detach().requires_grad_()
        discriminator.zero_grad()
        score = discriminator(real, parts)
        slope = torch.autograd.grad(score.sum(), real, create_graph=True)[0]
        error = (score - 1).square() + (discriminator(own.detach(), parts) + 1).square()
        ((error + _PENALTY * slope.square().sum(-1)) * counted).mean().backward()
        self.optimiser.step(_RATE)
        return {"realism": weight * ((1 - discriminator(own, parts)).clamp(min=0).square() / 4 * counted).mean()}
