"""What the learners of the controller and of the adapter share: episodes with goals, and the rollout loss."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from maskmime.body.posture import UP_HEAD
from maskmime.control.spec import LEAVE, SEAT_AIMS
from maskmime.learn.algorithms.base import Metrics
from maskmime.learn.algorithms.model_based import ModelBased, exploration
from maskmime.learn.algorithms.world_model_fit import WorldModelFitter
from maskmime.learn.config import AdapterSettings, ControllerSettings
from maskmime.learn.data.gait_matching import MotionMatcher
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.policy import Policy
from maskmime.learn.envs.task_sampler import TaskSampler, TaskType
from maskmime.learn.features.state import as_tensor
from maskmime.learn.losses.rollout import RolloutLoss
from maskmime.learn.losses.style import StyleLoss
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.buffers import RingBuffer, Rows

_Policy = TypeVar("_Policy", bound=Policy)
_STALLED = 0.3
"""The joints' mean speed, in m/s, under which a character is not getting on with getting up."""
MakeSampler = Callable[[GoalEnv, TransitionMatcher, list[int]], TaskSampler]


class GoalConditionedLearner(ModelBased[_Policy]):
    """A model-based learner in a `GoalEnv`."""

    env: GoalEnv

    def __init__(
        self,
        motion_lib: MotionLib,
        world_model: WorldModel,
        settings: ControllerSettings | AdapterSettings,
        make_sampler: MakeSampler,
        seed: int,
        *,
        compiled: bool = False,
    ) -> None:
        super().__init__(seed)
        kinematics = world_model.kinematics
        model = settings.model
        self.motion_lib = motion_lib
        self.action_scale = as_tensor(kinematics.body.authority)
        matcher = MotionMatcher(motion_lib, kinematics, self.learning_rng)
        transitions = TransitionMatcher(motion_lib, kinematics)
        self.env = GoalEnv(
            motion_lib, kinematics, model.characters, self.acting_rng, settings.env, settings.physics, model.actors or 1
        )
        self.episodes = self.env.episodes
        self.task_sampler = make_sampler(self.env, transitions, matcher.known_manners)
        self.task_sampler.begin()
        self.shares = self.task_sampler.wanted_shares
        self.fitter = WorldModelFitter(world_model, model, self.acting_rng, compiled=compiled)
        style_loss = StyleLoss(self.episodes, matcher, transitions, settings.loss)
        self.rollout_loss = RolloutLoss(style_loss, settings.horizon, self.learning_rng, compiled=compiled)
        self.starts = RingBuffer(400 * model.num_envs, self.learning_rng)

    def become_worker(self, number: int) -> None:
        super().become_worker(number)
        self.episodes.ring = number
        self.episodes.drained = self.episodes.count
        self.task_sampler.begin()

    def keep(self, rows: Rows, error: Tensor) -> None:
        """Note the states that a step led to."""
        env = self.env
        priority = torch.where(env.is_synthetic, 0.16 + 0.3 * error, 0.1 + error.clamp(max=0.2))
        # There is most to learn of getting up, or off a seat, where it has stalled, and little once it is up.
        leaving = self.episodes.seat[env.episode, LEAVE - len(SEAT_AIMS)] > 0
        rising = leaving | (self.task_sampler.task_types == TaskType.GET_UP)
        risen = env.heights()[:, env.head] > UP_HEAD
        stalled = env.kinematics.split(env.state.features[:, 1])[0].norm(dim=1).mean(1) < _STALLED
        priority = priority * torch.where(rising, torch.where(risen, 0.2, 1 + 3 * stalled), 1)
        self.starts.add(env.can_start_rollout(error), priority=priority, task_type=self.task_sampler.task_types, **rows)

    @torch.no_grad()
    def simulate(self, steps: int, choose: Callable[[Rows], Tensor]) -> Metrics:
        """Simulate with the PD targets that `choose` gives."""
        env = self.env
        task_sampler = self.task_sampler
        totals = torch.zeros(len(TaskType), 3)
        error = torch.zeros(env.count)
        for step in range(steps + 1):
            state = env.state
            rows = state._asdict() | {"past": env.past, "past_ctrl": env.past_ctrl}
            rows |= {"episode": env.episode, "time": env.ages}
            if step:
                self.keep(rows, error)
            if step == steps:
                break
            action_noise = exploration(self.action_scale, env.count, self.fitter.settings.noise, self.acting_rng)
            # The model cannot know what a push against the floor does unless some characters try one.
            action_noise *= (1 + 1.5 * (task_sampler.task_types == TaskType.GET_UP))[:, None]
            targets = choose(rows | env.sensed()._asdict()) + action_noise
            failed, error = env.advance(targets)
            totals.index_add_(0, task_sampler.task_types, torch.stack([torch.ones_like(error), failed, error], 1))
            ended = failed | env.finished()
            task_sampler.resample(ended, failed)
            self.fitter.record(state, env.held, env.loads, ended | env.push())
            error = error * ~ended
        metrics: Metrics = {}
        names = "", *(f"/{task_type.name.lower()}" for task_type in TaskType)
        for name, (count, failures, distance) in zip(names, [totals.sum(0).tolist(), *totals.tolist()], strict=True):
            if count:
                metrics[f"falls_per_minute{name}"] = 1800 * failures / count
                metrics[f"error_mm{name}"] = 1000 * distance / count
        return metrics
