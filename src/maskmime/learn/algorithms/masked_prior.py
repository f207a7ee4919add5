"""MaskAdapt's first stage: the controller, trained on with parts of its body hidden, to act as if they were not."""

from functools import partial

import torch
from torch import Tensor

from maskmime.control.spec import PARTS
from maskmime.learn.algorithms.distillation import COLUMNS, ControllerLearner, Student
from maskmime.learn.config import PriorSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.episode_buffer import NONE
from maskmime.learn.envs.part_sampler import HIDDEN, PartMaskSampler
from maskmime.learn.envs.policy import Moment
from maskmime.learn.losses.rollout import ModelRollout
from maskmime.learn.losses.tracking import Losses
from maskmime.learn.models.discriminator import SPAN, AmpDiscriminator, Discriminator
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.device import CudaGraphed, Tensors

_SPREAD = 0.055
"""Radians: the paper's fixed standard deviation of actions, which turns two means into two distributions."""


class PriorLearner(ControllerLearner):
    """The controller's learner, with hidden parts, the mask-invariance loss and the AMP loss."""

    settings: PriorSettings

    def __init__(
        self, motion_lib: MotionLib, tracker: Tracker, world_model: WorldModel, settings: PriorSettings, seed: int
    ) -> None:
        super().__init__(
            motion_lib, tracker, world_model, settings, seed, partial(PartMaskSampler, share=settings.hidden_share)
        )
        self.networks["discriminator"] = discriminator = Discriminator(tracker.kinematics)
        self.adversary = AmpDiscriminator(discriminator)
        self.divergence = CudaGraphed(self._divergence)
        self.masks = torch.tensor([[float(part in parts) for part in range(len(PARTS))] for parts in HIDDEN])
        self.chances = torch.tensor(list(HIDDEN.values()))

    def _divergence(self, student: Student, parts: Tensor, *columns: Tensor) -> Tensors:
        """KL(unmasked || masked) = (difference of the means)² / (2 spread²), as a mean over the actuators."""
        state, episode, time, goals, past = Moment.of(self.episodes, dict(zip(COLUMNS, columns, strict=True)))
        context = self.episodes.context(episode, time, state.heading_frame)
        act = partial(student.controller, state, goals, past, self.episodes.noise[episode])
        # The gradient goes through both. They share their weights, so chasing a detached copy runs away.
        plain = act(context._replace(parts=torch.zeros_like(parts)))
        each = (act(context._replace(parts=parts)) - plain).square().mean(1) / (2 * _SPREAD**2)
        # In a stumble no blind policy could agree, and those few states must not drown the rest.
        return (each.log1p().mean(),)

    def real_losses(self, student: Student) -> Losses:
        if not self.settings.invariance:
            return {}
        rows = self.starts.draw(self.settings.distilling_batch)
        count = self.settings.distilling_batch
        parts = self.masks[torch.multinomial(self.chances, count, replacement=True, generator=self.acting_rng)]
        divergence = self.divergence(student, parts, *(rows[name] for name in COLUMNS))[0]
        return {"invariance": self.settings.invariance * divergence}

    def rollout_losses(self, rollout: ModelRollout) -> Losses:
        """The discriminator always sees the whole body, whatever was hidden from the controller."""
        if not self.settings.realism:
            return {}
        episodes = self.episodes
        motion_lib = self.motion_lib
        episode = rollout.episode
        motion, counted = self.adversary.windows(rollout.states.features, rollout.counted)
        # Transitions and gestures are synthetic or rare, and the clips are on flat ground.
        counted = counted & (episodes.transition[episode] == NONE) & (episodes.gesture[episode] == NONE)
        counted &= motion_lib.terrain.level(rollout.states.heading_frame[0]) == 0
        frames = motion_lib.starts[torch.randint(len(motion_lib.starts), counted.shape, generator=self.learning_rng)]
        real = self.adversary.describe(*(motion_lib.states.features[frames + later] for later in (0, SPAN)))
        parts = motion.new_zeros(*counted.shape, len(PARTS))
        return self.adversary.update(real, motion, parts, counted, self.settings.realism)
