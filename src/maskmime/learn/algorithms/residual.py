"""MaskAdapt's second stage: trains the adapter, over the frozen controller, through the world model."""

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Metrics, read_out
from maskmime.learn.algorithms.goal_conditioned import GoalConditionedLearner
from maskmime.learn.config import AdapterSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.part_sampler import AdapterTaskSampler
from maskmime.learn.envs.policy import Moment, Policy
from maskmime.learn.features.body_parts import LEFT_LEG, LEGS, RIGHT_LEG
from maskmime.learn.features.state import as_tensor
from maskmime.learn.losses.rollout import ModelRollout
from maskmime.learn.losses.tracking import Losses, length
from maskmime.learn.models.adapter import Adapter, carrying
from maskmime.learn.models.controller import Controller
from maskmime.learn.models.discriminator import SPAN, AmpDiscriminator, Discriminator
from maskmime.learn.models.layers import DeferredGrad, charbonnier
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.buffers import Rows
from maskmime.learn.utils.soap import Soap

_PART_WEIGHTS = (1.0, 1.0, 0.55, 0.55, 0.7)
"""In the order of `PARTS`. Legs weigh less, since they must also keep the body up."""
_ASTRAY_LEG = 0.7
"""A leg whose source has nothing to do with the other leg's steps weighs this share of that again."""
_LIFTED_LEG = 11.0
"""A leg that its source has off the floor carries nothing, and weighs this many times more for each metre."""
_SUPPORTING_LEG = 0.75
"""Of the penalty on its corrections, which is forgiven to a leg that has to do the work of both."""
_CLEARANCE = 0.15
"""Metres: a jump's feet need go no higher."""


class AdapterLearner(GoalConditionedLearner[Policy]):
    """The adapter's model-based learner."""

    settings: AdapterSettings

    def __init__(
        self,
        motion_lib: MotionLib,
        controller: Controller,
        adapter: Adapter,
        world_model: WorldModel,
        settings: AdapterSettings,
        seed: int,
    ) -> None:
        super().__init__(motion_lib, world_model, settings, AdapterTaskSampler, seed, compiled=settings.compile)
        self.settings = settings
        kinematics = controller.kinematics
        discriminator = Discriminator(controller.kinematics)
        policy = Policy(controller.requires_grad_(settings.scratch), adapter)
        self.networks = nn.ModuleDict({"adapter": adapter, "discriminator": discriminator})
        if settings.scratch:
            self.networks["controller"] = controller
        self.dynamics = world_model
        self.set_policy(policy)
        self.optimiser = Soap(policy if settings.scratch else adapter)
        self.adversary = AmpDiscriminator(discriminator)
        self.rollout_loss.style_loss.spares_hidden_parts = True
        turned = nn.functional.one_hot(kinematics.angle_links, kinematics.links).float()
        self.angle_shares = turned / turned.sum(0).clamp(min=1)
        links = self.rollout_loss.style_loss.body_parts.part_links
        self.link_shares = links / links.sum(1, keepdim=True)
        self.part_weights = torch.tensor(_PART_WEIGHTS)
        self.ankles = self.rollout_loss.style_loss.body_parts.ankles
        body = kinematics.body
        self.jumping = torch.tensor([0, *body.indices(*body.soles)])
        self.standing_heights = as_tensor(body.kinematics(body.standing)[0][:, 2])[self.jumping]

    def prepare(self, device: str = "cpu") -> None:
        self.warm_up(self.policies[1], (self.episodes, self.starts, self.fitter), device)
        if self.settings.compile:
            # Two threads cannot compile at once.
            self.fitter.fit(0.0)
            self.improve(self.starts.draw(self.settings.batch, self.shares), 0.0)

    def act(self, steps: int, progress: float) -> Metrics:
        return self.simulate(steps, lambda rows: self.policies[1](self.episodes, Moment.of(self.episodes, rows))[0])

    def improve(self, starts: Rows, lr_factor: float) -> Metrics:
        deferred = DeferredGrad(self.policies[0] if self.settings.scratch else self.networks["adapter"])
        with deferred.recording():
            losses, rollout = self.rollout_loss.losses(self.policies[0], self.fitter.frozen, starts)
            own, miss = self._part_losses(rollout)
            losses |= own
            deferred.backward(torch.stack(list(losses.values())).sum())
        self.optimiser.step(self.settings.rate * lr_factor)
        return read_out(losses) | {"part_error_mm": 1000 * miss.item()}

    def _part_losses(self, rollout: ModelRollout) -> tuple[Losses, Tensor]:
        """The losses, and the mean distance of fully adapted joints from their targets."""
        episodes = self.episodes
        episode = rollout.episode
        states = rollout.states
        adapter = self.policies[0].adapter
        assert adapter is not None
        kinematics = adapter.kinematics
        parts = episodes.parts(episode, rollout.times[1:])
        source = self.motion_lib.states.select(self.motion_lib.later(episodes.source[episode], rollout.times[1:]))
        points, angles = kinematics.split(adapter.part_error(states, source, parts))
        position, velocity = points[..., : kinematics.links].unbind(2)
        angle, rate = (charbonnier(angles, 0.05) @ self.angle_shares).unbind(2)
        distance = length(position, 2, 0.015)
        loss = self.settings.loss
        each = loss.part_point * distance + loss.part_point_velocity * length(velocity, 2, 0.1)
        each = each + loss.part_angle * angle + loss.part_angle_rate * rate
        astray = episodes.is_synthetic[episode] * (parts[..., LEFT_LEG] + parts[..., RIGHT_LEG])
        # A part is held to its source only once it is nearly all the source's; until then it is to move gently.
        weights = parts**4 * self.part_weights * (1 - (1 - _ASTRAY_LEG) * astray[..., None])
        heights = kinematics.split(source.features[:, :, 0])[0][:, :, 2, self.ankles] / kinematics.body.scale
        weights[..., list(LEGS)] *= 1 + _LIFTED_LEG * (heights - 0.2).clamp(0, 0.9)
        kept = (1 - parts @ adapter.drives) * (1 - 0.8 * carrying(parts))
        lone = (parts[..., LEFT_LEG] - parts[..., RIGHT_LEG]).abs()
        kept = kept * (1 - _SUPPORTING_LEG * lone[..., None] * (adapter.drives[LEFT_LEG] + adapter.drives[RIGHT_LEG]))
        residual = (rollout.corrections / (adapter.tracker.action_scale + 0.1)).square()
        terms = {
            "parts": ((each @ self.link_shares.T) * weights).sum(-1),
            "residual_penalty": loss.residual * (kept * residual).mean(-1),
            "flight": loss.flight * lone * self._shortfall(rollout),
        }
        losses = {name: (term * rollout.counted).mean() for name, term in terms.items()}
        if self.settings.realism:
            losses |= self._amp_loss(rollout, source.features, parts, parts @ adapter.columns)
        whole = parts == 1
        return losses, ((position.detach().norm(dim=2) @ self.link_shares.T) * whole).sum() / (whole.sum() + 1e-6)

    def _shortfall(self, rollout: ModelRollout) -> Tensor:
        """[T, N]: how far the pelvis and the feet are too low, while the episode's clip is in the air."""
        episodes = self.episodes
        reference = self.motion_lib.states.features[episodes.reference_frames(rollout.episode, rollout.times[1:])]
        own, wanted = (
            episodes.kinematics.split(features[:, :, 0])[0][:, :, 2].index_select(2, self.jumping)
            - self.standing_heights
            for features in (rollout.states.features, reference)
        )
        clearance = wanted[..., 1:].amin(-1).clamp(0, _CLEARANCE)
        feet = (clearance[..., None] - own[..., 1:]).clamp(min=0).amax(-1)
        pelvis = (wanted[..., 0] - own[..., 0]).clamp(min=0)
        return (feet + pelvis) * (clearance > _CLEARANCE / 4) * ~episodes.is_synthetic[rollout.episode]

    def _amp_loss(self, rollout: ModelRollout, source: Tensor, parts: Tensor, adapted: Tensor) -> Losses:
        """The real samples are the source in the adapted parts, and other captured motion in the rest."""
        motion_lib = self.motion_lib
        episodes = self.episodes
        others = motion_lib.starts[torch.randint(len(motion_lib.starts), parts.shape[1:2], generator=self.learning_rng)]
        first = torch.where(episodes.is_synthetic[rollout.episode], others, episodes.first[rollout.episode])
        base = motion_lib.states.features[motion_lib.later(first, rollout.times[1:])]
        real, _ = self.adversary.windows(torch.lerp(base, source, adapted[:, :, None]), rollout.counted)
        own, counted = self.adversary.windows(rollout.states.features, rollout.counted & parts.any(-1))
        return self.adversary.update(real, own, parts[SPAN::SPAN], counted, self.settings.realism)
