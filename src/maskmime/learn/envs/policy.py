"""The controller, with or without an adapter over it, as it acts on an episode in training."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from maskmime.control.spec import HISTORY_LAGS
from maskmime.learn.envs.episode_buffer import EpisodeBuffer
from maskmime.learn.features.state import State
from maskmime.learn.models.adapter import Adapter
from maskmime.learn.models.controller import Controller
from maskmime.learn.models.goals import Goals


def recall(past: Tensor) -> Tensor:
    """The poses that the controller remembers [N, lags, ...], of all past ones [N, frames, ...]."""
    return torch.stack([past[:, -1 - lag] for lag in HISTORY_LAGS], 1)


class Moment(NamedTuple):
    """All that the controller observes at one frame of an episode."""

    state: State
    episode: Tensor
    time: Tensor
    goals: Goals
    past: Tensor
    past_ctrl: Tensor

    @classmethod
    def of(cls, episodes: EpisodeBuffer, rows: dict[str, Tensor]) -> "Moment":
        episode, time = rows["episode"], rows["time"]
        state = State(rows["features"], rows["heading_frame"])
        return cls(state, episode, time, episodes.goals(episode, time), recall(rows["past"]), rows["past_ctrl"])


class Policy(nn.Module):
    """A controller and, optionally, the adapter that corrects it."""

    def __init__(self, controller: Controller, adapter: Adapter | None = None) -> None:
        super().__init__()
        self.controller = controller
        self.adapter = adapter

    def forward(self, episodes: EpisodeBuffer, moment: Moment) -> tuple[Tensor, Tensor]:
        """PD targets [N, U], and how much of them is the adapter's."""
        state, episode, time, goals, past, past_ctrl = moment
        context = episodes.context(episode, time, state.heading_frame, past_ctrl)
        base = self.controller(state, goals, past, episodes.noise[episode], context)
        if self.adapter is None:
            return base, torch.zeros_like(base)
        window = self.adapter.tracker.window_at(
            episodes.motion_lib, episodes.motion_lib.later(episodes.source[episode], time)
        )
        targets = self.adapter(state, window, context.ground, base, context.parts)
        return targets, targets - base
