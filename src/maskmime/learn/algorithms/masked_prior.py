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
from maskmime.learn.envs.task_sampler import shares_of
from maskmime.learn.features.body_parts import LEGS
from maskmime.learn.losses.rollout import ModelRollout
from maskmime.learn.losses.tracking import Losses
from maskmime.learn.models.discriminator import SPAN, AmpDiscriminator, Discriminator
from maskmime.learn.models.layers import charbonnier
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.device import CudaGraphed, Tensors

_SPREAD = 0.055
"""Radians: the paper's fixed standard deviation of actions, which turns two means into two distributions."""
_COMPARED, _ESTIMATED = 64, 512
"""Real states in each update, for the mask-invariance loss and for the legs' estimates."""
_ESTIMATED_SHARES = shares_of(CLIP=0.3, SYNTHETIC=0.3, MANNER=0.12, GESTURE=0.12, GAIT=0.16)
_UNKNOWN_SHARE = 0.08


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
        self.estimation_error = CudaGraphed(self._estimation_error)
        self.masks = torch.tensor([[float(part in parts) for part in range(len(PARTS))] for parts in HIDDEN])
        self.chances = torch.tensor(list(HIDDEN.values()))

    def inherit(self) -> None:
        """A controller that saw zeros for a hidden leg now sees an estimate, and forgets how it made do."""
        controller = self.policies[0].controller
        if not controller.leg_estimator.enabled:
            controller.leg_estimator.enabled.fill_(1)
            controller.senses.hidden.weight.data[:, list(LEGS)] = 0
        super().inherit()

    def _estimation_error(self, student: Student, parts: Tensor, features: Tensor, past_ctrl: Tensor) -> Tensors:
        controller = student.controller
        actual = features.flatten(1)
        estimate = controller.leg_estimator(controller.normaliser, actual, past_ctrl, parts)
        error = ((estimate - actual) * controller.normaliser.gain).index_select(1, controller.leg_estimator.columns)
        return (charbonnier(error, 0.05).mean(),)

    def _draw_parts(self, chances: Tensor, count: int) -> Tensor:
        return self.masks[torch.multinomial(chances, count, replacement=True, generator=self.acting_rng)]

    def _divergence(self, student: Student, parts: Tensor, *columns: Tensor) -> Tensors:
        """KL(unmasked || masked) = (difference of the means)² / (2 spread²), as a mean over the actuators."""
        state, episode, time, goals, past, past_ctrl = Moment.of(
            self.episodes, dict(zip(COLUMNS, columns, strict=True))
        )
        context = self.episodes.context(episode, time, state.heading_frame, past_ctrl)
        act = partial(student.controller, state, goals, past, self.episodes.noise[episode])
        # The gradient goes through both. They share their weights, so chasing a detached copy runs away.
        plain = act(context._replace(parts=torch.zeros_like(parts)))
        each = (act(context._replace(parts=parts)) - plain).square().mean(1) / (2 * _SPREAD**2)
        # In a stumble no blind policy could agree, and those few states must not drown the rest.
        return (each.log1p().mean(),)

    def real_losses(self, student: Student) -> Losses:
        settings = self.settings
        rows = self.starts.draw(_ESTIMATED, _ESTIMATED_SHARES)
        parts = self._draw_parts(self.chances * self.masks[:, list(LEGS)].sum(1), _ESTIMATED)
        # Some programs give the graph no past targets.
        known = torch.rand(_ESTIMATED, 1, 1, generator=self.acting_rng) > _UNKNOWN_SHARE
        error = self.estimation_error(student, parts, rows["features"], rows["past_ctrl"] * known)[0]
        losses = {"estimation": settings.estimation * error}
        if settings.invariance:
            rows = self.starts.draw(_COMPARED)
            parts = self._draw_parts(self.chances, _COMPARED)
            divergence = self.divergence(student, parts, *(rows[name] for name in COLUMNS))[0]
            losses["invariance"] = settings.invariance * divergence
        return losses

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
