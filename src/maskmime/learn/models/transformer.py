"""The paper's kind of network: every token attends to every other, and the first is read out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.learn.config import HEADS
from maskmime.learn.models.layers import Linear, normalise


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.merge = (Linear(width, width, 0.7) for _ in range(4))
        self.expand = Linear(width, 2 * width)
        self.contract = Linear(2 * width, width, 0.7)

    def forward(self, x: Tensor, hidden: Tensor | None) -> Tensor:
        seen = normalise(x)
        query, key, value = (
            layer(seen).unflatten(2, (HEADS, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        logits = (query @ key.transpose(2, 3)) * query.shape[3] ** -0.5
        attention = (logits if hidden is None else logits + hidden[:, None, None]).softmax(3)
        x = x + self.merge((attention @ value).transpose(1, 2).flatten(2))
        return x + self.contract(functional.silu(self.expand(normalise(x))))


class Transformer(nn.Module):
    """Pre-norm self-attention layers over a fixed number of tokens."""

    def __init__(self, tokens: int, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.positions = 0.5 * (torch.arange(tokens)[:, None] * torch.linspace(0, torch.pi, width)).cos()

    def forward(self, tokens: Tensor, hidden: Tensor | None = None) -> Tensor:
        """[N, width], from tokens [N, T, width]. `hidden` [N, T] is added to the logits, to leave tokens out."""
        x = tokens + self.positions
        for layer in self.layers:
            x = layer(x, hidden)
        return normalise(x[:, 0])


class TokenNetwork(nn.Module):
    """Stands in for an `Mlp`. Each group of the input's columns makes a token, and `sensed` is one more."""

    def __init__(self, groups: Sequence[Tensor], width: int, layers: int, outputs: int) -> None:
        super().__init__()
        self.groups = list(groups)
        self.embed = nn.ModuleList(Linear(len(group), width) for group in groups)
        self.transformer = Transformer(len(groups) + 1, width, layers)
        self.last = Linear(width, outputs, 0.05)

    def forward(self, x: Tensor, conditioning: Tensor | None) -> Tensor:
        tokens = [embed(x.index_select(1, group)) for embed, group in zip(self.embed, self.groups, strict=True)]
        return self.last(
            self.transformer(
                torch.stack([*tokens, torch.zeros_like(tokens[0]) if conditioning is None else conditioning], 1)
            )
        )
