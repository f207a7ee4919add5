"""What the learners that go through the dynamics model share: real steps come from this process, or from actors."""

from collections.abc import Sequence

import torch
from torch import nn

from maskmime.learn.algorithms.base import Learner, Metrics
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.models.world_model import WorldModelFitter
from maskmime.learn.utils.device import move
from maskmime.learn.utils.workers import RolloutWorkers, Store


class ModelBased(Learner):
    episodes: TrackingEnv
    fitter: WorldModelFitter
    acting_rng: torch.Generator
    actors: RolloutWorkers | None = None

    def act(self, steps: int, progress: float) -> Metrics:
        """Simulate, and keep what happened in the stores."""
        raise NotImplementedError

    def become_actor(self, number: int) -> None:
        """Make this fork differ from the others."""
        self.acting_rng.manual_seed(1000 * self.acting_rng.initial_seed() + 2 + number)
        self.episodes.reopen()

    def warm_up(self, network: nn.Module, stores: Sequence[Store], device: str) -> None:
        """Start any actors, on the `network` that `act` uses; go to the device; and fill the stores."""
        settings = self.fitter.settings
        self.steps_per_iteration = settings.crowd * settings.steps
        if not settings.actors:
            self.act(settings.warm_up_steps, 0.0)
            return
        self.episodes.priorities.share_memory()
        self.episodes.close()
        stores = [*stores, self.episodes]
        actors = self.actors = RolloutWorkers(
            settings.actors, network, stores, self.become_actor, lambda progress: self.act(settings.steps, progress)
        )
        if device != "cpu":
            move(self, device, keep=(self.episodes, actors))
            torch.set_default_device(device)
        for _ in range(0, settings.warm_up_steps, settings.steps):
            actors.gather(0.0, wait=True)

    def gather(self, progress: float) -> Metrics:
        """Real steps for one update. With actors there may be none, since the learner does not wait for them."""
        settings = self.fitter.settings
        metrics = self.actors.gather(progress, wait=False) if self.actors else self.act(settings.steps, progress)
        self.steps_per_iteration = settings.crowd * settings.steps * bool(metrics)
        return metrics

    def close(self) -> None:
        if self.actors:
            self.actors.close()
            torch.set_default_device(None)
