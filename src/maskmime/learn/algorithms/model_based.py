"""What the learners that go through the world model share: real steps come from this process, or from workers."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Learner, Metrics, clone, decay
from maskmime.learn.algorithms.world_model_fit import WorldModelFitter
from maskmime.learn.config import StageSettings
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.utils.buffers import RingBuffer, Rows
from maskmime.learn.utils.device import move
from maskmime.learn.utils.workers import RolloutWorkers, Store

_Policy = TypeVar("_Policy", bound=nn.Module)


def exploration(action_scale: Tensor, count: int, size: float, generator: torch.Generator) -> Tensor:
    """Noise on PD targets [N, U] that runs from almost none for the first character to `size` radians for the last."""
    spread = torch.linspace(0.05, 1, count)[:, None] * (action_scale / action_scale.max()).sqrt()
    return size * spread * torch.randn(spread.shape, generator=generator)


class ModelBased(Learner, Generic[_Policy]):
    """One thread simulates and fits the world model, while the other improves the policy through a copy of that."""

    settings: StageSettings
    env: TrackingEnv
    fitter: WorldModelFitter
    starts: RingBuffer
    """Real states, from which model rollouts begin."""
    shares: Tensor | None = None
    """Of a batch of those, for each type of task."""
    workers: RolloutWorkers | None = None

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.acting_rng, self.learning_rng = (torch.Generator().manual_seed(2 * seed + i) for i in range(2))

    def set_policy(self, policy: _Policy, anchor: float = 0) -> None:
        """Keep the policy, a copy for the other thread, and, with an anchor, a copy of its first weights."""
        self.policies = policy, clone(policy, self.env.kinematics)
        self.first = clone(policy, self.env.kinematics) if anchor else None

    def inherit(self) -> None:
        if self.first is not None:
            self.first.load_state_dict(self.policies[0].state_dict())

    def publish(self) -> None:
        """Bring the copies that the threads read up to date."""
        self.policies[1].load_state_dict(self.policies[0].state_dict())
        self.fitter.publish()

    def act(self, steps: int, progress: float) -> Metrics:
        """Simulate, and keep what happened in the stores."""
        raise NotImplementedError

    def improve(self, starts: Rows, lr_factor: float) -> Metrics:
        """Descend on the losses of model rollouts from these states."""
        raise NotImplementedError

    def iterate(self, progress: float) -> Metrics:
        self.publish()
        starts = self.starts.draw(self.settings.batch, self.shares)
        return self.side_by_side(
            lambda: self.gather(progress) | self.fitter.fit(decay(progress)),
            lambda: self.improve(starts, decay(progress)),
        )

    def become_worker(self, number: int) -> None:
        """Make this fork differ from the others."""
        self.acting_rng.manual_seed(1000 * self.acting_rng.initial_seed() + 2 + number)
        self.env.reopen()

    def warm_up(self, network: nn.Module, stores: Sequence[Store], device: str) -> None:
        """Start any workers, on the `network` that `act` uses; go to the device; and fill the stores."""
        settings = self.fitter.settings
        self.publish()
        self.steps_per_iteration = settings.num_envs * settings.steps
        if not settings.actors:
            self.act(settings.warm_up_steps, 0.0)
            return
        self.env.sampler.share_memory()
        self.env.close()
        stores = [*stores, self.env]
        workers = self.workers = RolloutWorkers(
            settings.actors, network, stores, self.become_worker, lambda progress: self.act(settings.steps, progress)
        )
        if device != "cpu":
            move(self, device, keep=(self.env, workers))
            torch.set_default_device(device)
        for _ in range(0, settings.warm_up_steps, settings.steps):
            workers.gather(0.0, wait=True)

    def gather(self, progress: float) -> Metrics:
        """Real steps for one update. With workers there may be none, since the learner does not wait for them."""
        settings = self.fitter.settings
        metrics = self.workers.gather(progress, wait=False) if self.workers else self.act(settings.steps, progress)
        self.steps_per_iteration = settings.num_envs * settings.steps * bool(metrics)
        return metrics

    def close(self) -> None:
        if self.workers:
            self.workers.close()
            torch.set_default_device(None)
