"""What the learners of the controller and of the adapter share: characters that play scripts, and the refinement."""

from collections.abc import Callable

import torch
from torch import Tensor

from maskmime.learn.algorithms.base import Metrics, RingBuffer
from maskmime.learn.algorithms.model_based import ModelBased
from maskmime.learn.algorithms.supertrack import exploration
from maskmime.learn.config import AdapterSettings, ControllerSettings
from maskmime.learn.data.gait_matching import MotionMatcher
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.task_sampler import TaskSampler, TaskType
from maskmime.learn.features.state import as_tensor
from maskmime.learn.losses.footholds import FootholdLoss
from maskmime.learn.losses.rollout import RolloutLoss
from maskmime.learn.losses.style import StyleLoss
from maskmime.learn.models.world_model import WorldModel, WorldModelFitter
from maskmime.learn.utils.workers import Rows


class GoalConditionedLearner(ModelBased):
    episodes: GoalEnv

    def __init__(
        self,
        references: MotionLib,
        dynamics: WorldModel,
        settings: ControllerSettings | AdapterSettings,
        casting: Callable[[GoalEnv, TransitionMatcher, list[int]], TaskSampler],
        seed: int,
    ) -> None:
        super().__init__()
        kinematics, model = dynamics.kinematics, settings.model
        self.references, self.authority = references, as_tensor(kinematics.body.authority)
        self.acting_rng, self.learning_rng = (torch.Generator().manual_seed(2 * seed + i) for i in range(2))
        gaits, drills = (
            MotionMatcher(references, kinematics, self.learning_rng),
            TransitionMatcher(references, kinematics),
        )
        self.episodes = GoalEnv(
            references, kinematics, model.characters, self.acting_rng, max(1, model.actors), settings.physics
        )
        self.casting, self.scripts = casting(self.episodes, drills, gaits.known_manners), self.episodes.scripts
        self.casting.begin()
        self.shares = self.casting.wanted_shares
        self.fitter = WorldModelFitter(dynamics, model, self.acting_rng)
        likeness = StyleLoss(self.scripts, gaits, drills, FootholdLoss(kinematics, references.playground))
        compiled = isinstance(settings, ControllerSettings) and settings.compile
        self.refinement = RolloutLoss(self.scripts, likeness, settings.horizon, self.learning_rng, compiled=compiled)
        self.starts = RingBuffer(400 * model.crowd, self.learning_rng)

    def become_actor(self, number: int) -> None:
        super().become_actor(number)
        self.scripts.ring, self.scripts.told = number, self.scripts.count
        self.casting.begin()

    def keep(self, rows: Rows, error: Tensor) -> None:
        """Note the states that a step led to."""
        episodes = self.episodes
        priority = torch.where(episodes.on_errand, 0.16 + 0.3 * error, 0.1 + error.clamp(max=0.2))
        self.starts.add(episodes.worth_imagining(error), priority=priority, topic=self.casting.topics, **rows)

    @torch.no_grad()
    def play(self, steps: int, choose: Callable[[Rows], Tensor]) -> Metrics:
        """Simulate with the PD targets that `choose` gives."""
        episodes, casting = self.episodes, self.casting
        totals = torch.zeros(len(TaskType), 3)
        error = torch.zeros(episodes.count)
        for step in range(steps + 1):
            state = episodes.state
            rows = state._asdict() | {"past": episodes.past, "script": episodes.script, "time": episodes.ages}
            if step:
                self.keep(rows, error)
            if step == steps:
                break
            shake = exploration(self.authority, episodes.count, self.fitter.settings.noise, self.acting_rng)
            # The model cannot know what a shove against the floor does unless some characters try one.
            targets = (
                choose(rows | episodes.sensed()._asdict())
                + shake * (1 + 1.5 * (casting.topics == TaskType.RISING))[:, None]
            )
            failed, error = episodes.advance(targets)
            totals.index_add_(0, casting.topics, torch.stack([torch.ones_like(error), failed, error], 1))
            ended = failed | episodes.finished()
            casting.recast(ended, failed)
            self.fitter.record(state, episodes.held, ended | episodes.shove())
            error = error * ~ended
        metrics: Metrics = {}
        names = "", *(f"/{topic.name.lower()}" for topic in TaskType)
        for name, (count, failures, distance) in zip(names, [totals.sum(0).tolist(), *totals.tolist()], strict=True):
            if count:
                metrics[f"falls_per_minute{name}"] = 1800 * failures / count
                metrics[f"error_mm{name}"] = 1000 * distance / count
        return metrics
