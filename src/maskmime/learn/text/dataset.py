"""Draws the generator's examples from cycles: warped in time, varied in pose, and entered from anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS, CHUNK
from maskmime.geometry.rotations import Array
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.flow import MIRRORED, RECENT, Flow, MotionModel
from maskmime.learn.text.cycles import HELD, Cycles

_AGES = torch.tensor([0.14, 0.16, 0.08, 0.62])
"""The shares of examples that come 0, 1 and 2 chunks after the start, and long after."""
_ENTRIES = 3
"""A motion begins at the easiest of this many phases."""
_SHARES = {"wave": 3.0, "punch": 4.0, "dance": 1.5}
_WARP = 0.1
_JITTER = 0.002
_SURVEYED = 24_000
_HELD_TRIM = 0.2
"""Nothing draws a held pose back once it creeps, so it is bounded more tightly."""


class Batch(NamedTuple):
    """The arguments of `Flow.loss`."""

    recent: Tensor
    behaviour: Tensor
    terms: Tensor
    used: Tensor


class _CycleTable:
    """One flow's cycles, end to end."""

    def __init__(self, flow: Flow, names: Sequence[str], cycles: Cycles, poses: Tensor, columns: Tensor) -> None:
        rows = [
            (names.index(name), name, cycle) for name in names if name not in MIRRORED for cycle in cycles.get(name, [])
        ]
        self.flow = flow
        self.names = names
        self.frames = as_tensor(np.concatenate([cycle for *_, cycle in rows]))[:, columns]
        self.poses = poses[:, columns]
        self.labels, self.lengths = torch.tensor([(label, len(cycle)) for label, _, cycle in rows]).T
        self.starts = self.lengths.cumsum(0) - self.lengths
        self.chances = torch.tensor([_SHARES.get(name, 1.0) / len(cycles[name]) for _, name, _ in rows])
        step = flow.settling[-RECENT:]
        self.fading = torch.stack([torch.eye(RECENT), step, step @ step, step])

    def _at(self, cycles: Tensor, times: Tensor) -> Tensor:
        """Features [N, T, F] at fractional frames [N, T], along Catmull-Rom curves."""
        whole = times.floor()
        t = (times - whole)[..., None]
        rows = (whole.long()[..., None] + torch.arange(-1, 3)) % self.lengths[cycles, None, None]
        weights = torch.cat(
            [-t * (1 - t) ** 2, 2 + t * t * (3 * t - 5), t * (1 + t * (4 - 3 * t)), t * t * (t - 1)], -1
        )
        rows = (rows + self.starts[cycles, None, None]).flatten(0, 1)
        mixed = functional.embedding_bag(rows, self.frames, per_sample_weights=weights.flatten(0, 1) / 2, mode="sum")
        return mixed.unflatten(0, times.shape)

    def draw(self, count: int, variety: float) -> tuple[Tensor, Tensor, Tensor]:
        """Recent frames, behaviours and terms. `variety` is the spread of a lasting offset to each feature."""
        cycles = torch.multinomial(self.chances, count, True)
        ages = torch.multinomial(_AGES, count, True)
        begun = ages < len(_AGES) - 1
        speeds = torch.exp(_WARP * (2 * torch.rand(count, 1) - 1))
        start = self.poses[torch.randint(len(self.poses), (count,))][:, None]
        frames = torch.arange(1 - RECENT, 1 + CHUNK)

        phases = torch.rand(count, _ENTRIES) * self.lengths[cycles, None]
        times = phases[..., None] + speeds[..., None] * frames[RECENT - 3 : RECENT]
        gaps = start[:, None] - self._at(cycles, times.flatten(1)).unflatten(1, (_ENTRIES, 3))
        easiest = (self.flow.settling[CHUNK // 2, -3:] @ gaps).square().sum(-1).argmin(1, keepdim=True)
        phase = phases.gather(1, easiest * begun[:, None])

        offset = variety * torch.randn_like(start)
        motion = self._at(cycles, phase + speeds * (frames + CHUNK * ages[:, None])) + offset
        # Long after the start, what is left to fade is a slip: of phase, or towards some other pose.
        slip = ~begun[:, None] * torch.randn(count, 1) * self.lengths[cycles, None] * 0.15 * torch.rand(count, 1) ** 3
        entry = phase + speeds * (frames[:RECENT] + CHUNK * (ages[:, None] - 1) * ~begun[:, None])
        before = self._at(cycles, entry) + offset
        astray = torch.where(begun, 1, 0.25 * torch.rand(count) ** 4)[:, None, None]
        error = astray * (start - before) + self._at(cycles, entry + slip) + offset - before
        recent = motion[:, :RECENT] + self.fading[ages] @ error
        recent += _JITTER * torch.rand(count, 1, 1) * torch.randn_like(recent)
        return recent, functional.one_hot(self.labels[cycles], len(self.names)).float(), self.flow.terms(motion)


class Samples:
    """Draws batches for the generator's two flows."""

    def __init__(self, model: MotionModel, cycles: Cycles, poses: Array) -> None:
        """`poses` [P, F] are features of still poses, from which motions begin."""
        self.model = model
        coordinates = model.coordinates
        groups = (
            (model.arms, tuple(ARM_BEHAVIOURS), coordinates.arms),
            (model.whole, BODY_BEHAVIOURS, torch.arange(len(coordinates.rest))),
        )
        self.arms, self.whole = (
            _CycleTable(flow, names, cycles, as_tensor(poses), columns) if cycles.keys() & set(names) else None
            for flow, names, columns in groups
        )

    def fit_flows(self) -> None:
        """Fit the flows' bounds and components to a large batch."""
        if batch := self.of_arms(_SURVEYED):
            trims = [_HELD_TRIM * (name in HELD) for name in ARM_BEHAVIOURS]
            self.model.arms.fit(batch.behaviour, batch.terms, 2 * trims)
        if batch := self.of_whole(_SURVEYED):
            self.model.whole.fit(batch.behaviour, batch.terms, [0] * len(BODY_BEHAVIOURS))

    def of_arms(self, count: int) -> Batch | None:
        if self.arms is None:
            return None
        recent, behaviour, terms = self.arms.draw(count, 0.025)
        sides = torch.tensor([[1.0, 0], [0, 1], [1, 1]])[torch.randint(3, (count,))]
        busy = self.model.busy(sides)
        return Batch(recent * busy, (sides[..., None] * behaviour[:, None]).flatten(1), terms * busy, busy)

    def of_whole(self, count: int) -> Batch | None:
        if self.whole is None:
            return None
        recent, behaviour, terms = self.whole.draw(count, 0.005)
        # An arm that has a gesture of its own is hidden.
        hidden = (torch.rand(len(recent), 2) < 0.5) & (torch.rand(len(recent), 1) < 0.3)
        free = 1 - self.model.busy(hidden.float()) @ self.model.coordinates.from_arms
        return Batch(recent * free, behaviour, terms * free, free)
