"""The light prior, arranged for the controller's graph: one product gives all of a layer's attention logits."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.control.spec import SLOTS
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.models.layers import normalise
from maskmime.learn.models.prior import KEY, VALUE, Block, Observation, Prior

_TOKENS = SLOTS + 2
"""The goals', the history's, and one of zeros, which lets a head read nothing."""


class FusedPrior(Prior):
    """Computes the same. A key is lengthened by a one for its slot and by its `hidden`, and a query by a one."""

    def __init__(self, prior: Prior, kinematics: Kinematics) -> None:
        with torch.random.fork_rng([]):
            super().__init__(kinematics, prior.pose.out_features)
        self.load_state_dict(prior.state_dict())
        for block in cast("Iterable[Block]", self.blocks):
            query = block.query
            weight = functional.pad(query.weight.unflatten(0, (block.heads, -1)), (0, 0, 0, 1))
            bias = functional.pad(query.bias.unflatten(0, (block.heads, -1)), (0, 1), value=1)
            query.weight, query.bias = nn.Parameter(weight.flatten(0, 1)), nn.Parameter(bias.flatten())
        self.marks = KEY**0.5 * functional.pad(torch.eye(_TOKENS - 1), (0, 1, 0, 1)).flatten()
        hiding = torch.zeros(SLOTS, _TOKENS, _TOKENS)
        hiding[..., -1] = KEY**0.5 * torch.eye(SLOTS, _TOKENS)
        self.hiding = hiding.flatten(1)

    def read(self, seen: Observation, wanted: Tensor, hidden: Tensor) -> Tensor:
        tokens = functional.pad(torch.cat([wanted, self.history(seen.past)[:, None]], 1), (0, 0, 0, 1))
        keys, values = tokens.split([KEY, VALUE], 2)
        keys = torch.cat([keys, torch.addmm(self.marks, hidden, self.hiding).reshape(-1, _TOKENS, _TOKENS)], 2).mT
        x = self.pose(seen.pose) + seen.for_prior
        for block in cast("Iterable[Block]", self.blocks):
            query = block.query(normalise(x)).unflatten(1, (block.heads, -1))
            x = block.update(x, ((query @ keys) * KEY**-0.5).softmax(2) @ values)
        return x
