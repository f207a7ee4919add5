"""The controller's prior: a transformer over whichever goals are given, which gives a distribution of latents."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.control.spec import HISTORY_LAGS, LATENT, SLOTS
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.models.goals import Goals
from maskmime.learn.models.layers import Linear, normalise
from maskmime.learn.models.transformer import Transformer

REMEMBERED = ("pelvis", "left_ankle", "right_ankle", "head", "left_wrist", "right_wrist")

VALUE = 96
KEY = 16
_HISTORY_SLOT = SLOTS
PAST_NUMBERS = 3 * len(HISTORY_LAGS) * len(REMEMBERED)
# The slot that each head of each layer begins by reading.
_FIRST_LOOKS = ((0, 1, 2, 3, 4), (0, 3, 4, 5, _HISTORY_SLOT))


class Observation(NamedTuple):
    """What the prior and the decoder see of the body, in the body frame."""

    pose: Tensor
    """[N, *]: the normalised features."""
    past: Tensor
    """[N, PAST_NUMBERS]."""
    for_prior: Tensor
    for_decoder: Tensor
    """What gravity and the context's tokens add to the first layer of each."""
    features: Tensor
    """[N, 2, *]: the state's, in the heading frame, with any hidden leg as it is estimated."""
    axes: Tensor
    """[N, 3, 3]: the body frame's, in the heading frame."""


class Embedding(nn.Module):
    """Makes a token's key and value. Every kind of token has one of these, and nothing else knows the kinds."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first = Linear(inputs, KEY + VALUE)
        self.second = Linear(KEY + VALUE, KEY + VALUE, 0.7)

    def forward(self, x: Tensor) -> Tensor:
        return self.refine(self.first(x))

    def refine(self, x: Tensor) -> Tensor:
        result: Tensor = x + self.second(functional.silu(x))
        return result


class Block(nn.Module):
    """The pose token attends to the others. Heads share keys and values, so that a token costs little."""

    def __init__(self, width: int, first_looks: tuple[int, ...]) -> None:
        super().__init__()
        self.heads = len(first_looks)
        self.slots = SLOTS + 1
        self.query = Linear(width, self.heads * (KEY + self.slots), 0.1)
        self.merge = Linear(self.heads * VALUE, width)
        self.expand = Linear(width, width)
        self.contract = Linear(width, width, 0.7)
        with torch.no_grad():
            looks = functional.one_hot(torch.tensor(first_looks), self.slots)
            self.query.bias.view(self.heads, -1)[:, KEY:] = 4.5 * looks - 2.5

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, hidden: Tensor) -> Tensor:
        query, by_slot = self.query(normalise(x)).unflatten(1, (self.heads, -1)).split([KEY, self.slots], 2)
        logits = (query @ keys) * KEY**-0.5 + by_slot + hidden
        # One more logit, of zero, lets a head read nothing.
        attention = functional.pad(logits, (0, 1)).softmax(2)[..., :-1]
        return self.update(x, attention @ values)

    def update(self, x: Tensor, read: Tensor) -> Tensor:
        """By what each head has read [N, heads, *]."""
        x = x + self.merge(read.flatten(1))
        result: Tensor = x + self.contract(functional.silu(self.expand(normalise(x))))
        return result


class _AnyPrior(nn.Module):
    goal: nn.Module
    head: Linear

    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__()
        links = kinematics.links
        self.goal_numbers = 3 * (3 * links + 1) + 3 * links + 5
        self.pose = Linear(2 * kinematics.width, width)

    def tokens(self, errors: Tensor, goals: Goals) -> Tensor:
        """[N, K, *]: one for each slot."""
        wanted: Tensor = self.goal(torch.cat([errors.flatten(2), goals.context], 2))
        return wanted

    def forward(self, seen: Observation, wanted: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The latent's mean and log standard deviation, given the goals' `tokens` and their `hidden`."""
        mean, spread = self.head(self.read(seen, wanted, hidden)).chunk(2, 1)
        return mean, bounded_log_std(spread)

    def read(self, seen: Observation, wanted: Tensor, hidden: Tensor) -> Tensor:
        """[N, width], given the goals' tokens."""
        raise NotImplementedError


class Prior(_AnyPrior):
    """The light prior, in which only the pose attends to the other tokens."""

    goal: Embedding

    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__(kinematics, width)
        self.goal = Embedding(self.goal_numbers)
        self.history = Embedding(PAST_NUMBERS)
        self.blocks = nn.ModuleList(Block(width, looks) for looks in _FIRST_LOOKS)
        self.head = Linear(width, 2 * LATENT, 0.3)

    def read(self, seen: Observation, wanted: Tensor, hidden: Tensor) -> Tensor:
        keys, values = torch.cat([wanted, self.history(seen.past)[:, None]], 1).split([KEY, VALUE], 2)
        keys = keys.transpose(1, 2)
        hidden = functional.pad(hidden, (0, 1))[:, None]
        x = self.pose(seen.pose) + seen.for_prior
        for block in self.blocks:
            x = block(x, keys, values, hidden)
        return x


class FullPrior(_AnyPrior):
    """The paper's: a transformer over the pose, the context, each past pose and each goal."""

    def __init__(self, kinematics: Kinematics, width: int, layers: int) -> None:
        super().__init__(kinematics, width)
        self.goal = Linear(self.goal_numbers, width)
        self.history = Linear(3 * len(REMEMBERED), width)
        self.transformer = Transformer(2 + len(HISTORY_LAGS) + SLOTS, width, layers)
        self.head = Linear(width, 2 * LATENT, 0.3)

    def read(self, seen: Observation, wanted: Tensor, hidden: Tensor) -> Tensor:
        present = torch.stack([self.pose(seen.pose), seen.for_prior], 1)
        poses = seen.past.unflatten(1, (3, len(HISTORY_LAGS), -1)).transpose(1, 2).flatten(2)
        tokens = torch.cat([present, self.history(poses), wanted], 1)
        return self.transformer(tokens, functional.pad(hidden, (2 + len(HISTORY_LAGS), 0)))


def bounded_log_std(raw: Tensor) -> Tensor:
    return 2 * torch.tanh(raw / 2) - 2
