"""Infers a hidden leg from the rest of the body and from the PD targets that the legs were last given."""

import torch
from torch import Tensor, nn

from maskmime.control.spec import PAST_TARGETS
from maskmime.learn.features.body_parts import LEGS, BodyPartMasks
from maskmime.learn.features.kinematics import Normaliser
from maskmime.learn.models.layers import Mlp

_WIDTH = 192


class LegEstimator(nn.Module):
    """Nothing else tells the phase of a gait, or where a swinging foot is."""

    enabled: Tensor

    def __init__(self, body_parts: BodyPartMasks) -> None:
        super().__init__()
        kinematics = body_parts.kinematics
        legs = body_parts.parts[list(LEGS)].sum(0)
        self.columns = legs.repeat(2).nonzero()[:, 0]
        self.drives = legs[kinematics.joints].nonzero()[:, 0]
        self.angles = self.drives + kinematics.joints.start
        self.part_columns = body_parts.parts.repeat(1, 2)
        self.is_leg = legs.repeat(2)
        # For each feature, its place among the outputs; the others take the first, with a weight of zero.
        self.places = (self.is_leg.cumsum(0).long() - 1).clamp(min=0)
        inputs = 2 * kinematics.width + PAST_TARGETS * (len(self.drives) + 1) + len(body_parts.parts)
        self.network = Mlp(inputs, _WIDTH, 2, len(self.columns))
        self.register_buffer("enabled", torch.tensor(1.0))

    def forward(self, normaliser: Normaliser, features: Tensor, past_ctrl: Tensor, parts: Tensor) -> Tensor:
        """Of flat features [N, *]: the same, with as much of each leg replaced by its estimate as is hidden."""
        hidden = parts @ self.part_columns
        targets = past_ctrl.index_select(2, self.drives)
        known = (targets.abs().sum(2, keepdim=True) > 0).float()
        targets = (targets - normaliser.mean[self.angles]) * normaliser.gain[self.angles] * known
        seen = normaliser(features) * (1 - hidden)
        output = self.network(torch.cat([seen, targets.flatten(1).clamp(-8, 8), known.flatten(1), 2 * parts], 1))
        estimate = normaliser.mean + output.index_select(1, self.places) / normaliser.gain
        return features + (estimate - features) * (hidden * self.is_leg * self.enabled)
