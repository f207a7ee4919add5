"""Replay of recent rows."""

import torch
from torch import Tensor

Rows = dict[str, Tensor]
"""Named tensors that share their first axis."""


class RingBuffer:
    """The last rows of several named tensors, to draw batches from."""

    def __init__(self, capacity: int, generator: torch.Generator) -> None:
        self.capacity = capacity
        self.generator = generator
        self.columns: Rows = {}
        self.count = 0

    def drain(self) -> Rows:
        count = self.count
        self.count = 0
        return {name: values[:count] for name, values in self.columns.items()}

    def extend(self, added: Rows) -> None:
        self.add(torch.ones(len(added["features"]), dtype=torch.bool), **added)

    def add(self, keep: Tensor, **columns: Tensor) -> None:
        ids = keep.nonzero()[:, 0]
        rows = (self.count + torch.arange(len(ids))) % self.capacity
        for name, values in columns.items():
            if name not in self.columns:
                self.columns[name] = values.new_empty(self.capacity, *values.shape[1:])
            self.columns[name][rows] = values[ids]
        self.count += len(ids)

    def draw(self, count: int, shares: Tensor | None = None) -> Rows:
        """Rows at random: evenly, or in proportion to the column "priority" if there is one.

        `shares` gives each value of the column "task_type" its part of the batch.
        """
        held = min(self.count, self.capacity)
        chances = self.columns["priority"][:held] if "priority" in self.columns else torch.ones(held)
        if shares is not None:
            task_types = self.columns["task_type"][:held]
            # A type that has only just begun is not drawn over and over.
            totals = torch.zeros_like(shares).index_add_(0, task_types, chances).clamp(min=0.01 * chances.sum())
            chances = chances * (shares / totals)[task_types]
        rows = torch.multinomial(chances, count, replacement=True, generator=self.generator)
        return {name: values[rows] for name, values in self.columns.items()}
