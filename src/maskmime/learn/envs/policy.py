"""The controller, with or without an adapter over it, as it acts on a script in training."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from maskmime.control.spec import HISTORY_LAGS
from maskmime.learn.envs.episode_buffer import EpisodeBuffer
from maskmime.learn.features.state import State
from maskmime.learn.models.adapter import Adapter
from maskmime.learn.models.controller import Controller, Goals


def recall(past: Tensor) -> Tensor:
    """The poses that the controller remembers [N, lags, ...], of all past ones [N, frames, ...]."""
    return torch.stack([past[:, -1 - lag] for lag in HISTORY_LAGS], 1)


class Moment(NamedTuple):
    state: State
    script: Tensor
    time: Tensor
    goals: Goals
    past: Tensor

    @classmethod
    def of(cls, scripts: EpisodeBuffer, rows: dict[str, Tensor]) -> "Moment":
        script, time = rows["script"], rows["time"]
        state = State(rows["features"], rows["place"])
        return cls(state, script, time, scripts.goals(script, time), recall(rows["past"]))


class Policy(nn.Module):
    def __init__(self, controller: Controller, adapter: Adapter | None = None) -> None:
        super().__init__()
        self.controller, self.adapter = controller, adapter

    def forward(self, scripts: EpisodeBuffer, moment: Moment) -> tuple[Tensor, Tensor]:
        """PD targets [N, U], and how much of them is the adapter's."""
        state, script, time, goals, past = moment
        around = scripts.surroundings(script, time, state.place)
        base = self.controller(state, goals, past, scripts.noise[script], around)
        if self.adapter is None:
            return base, torch.zeros_like(base)
        cue = self.adapter.tracker.cue_at(scripts.references, scripts.references.later(scripts.source[script], time))
        targets = self.adapter(state, cue, around.ground, base, around.parts)
        return targets, targets - base
