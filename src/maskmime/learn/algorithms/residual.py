"""MaskAdapt's second stage: trains the adapter, over the frozen controller, through the learned dynamics."""

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Metrics, clone, decay, read_out
from maskmime.learn.algorithms.goal_conditioned import GoalConditionedLearner
from maskmime.learn.config import AdapterSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.part_sampler import AdapterTaskSampler
from maskmime.learn.envs.policy import Moment, Policy
from maskmime.learn.features.body_parts import LEFT_LEG, RIGHT_LEG
from maskmime.learn.losses.rollout import Losses, ModelRollout
from maskmime.learn.losses.tracking import length
from maskmime.learn.models.adapter import Adapter, carrying
from maskmime.learn.models.controller import Controller
from maskmime.learn.models.discriminator import SPAN, AmpDiscriminator, Discriminator
from maskmime.learn.models.layers import DeferredGrad, charbonnier
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.soap import Soap
from maskmime.learn.utils.workers import Rows

_PART_WEIGHTS = (1.0, 1.0, 0.55, 0.55, 0.7)
"""In the order of `PARTS`. Legs weigh less, since they must also keep the body up."""
_ASTRAY_LEG = 0.35
"""A leg whose source has nothing to do with the other leg's steps weighs this share of that again."""


class AdapterLearner(GoalConditionedLearner):
    def __init__(
        self,
        references: MotionLib,
        controller: Controller,
        adapter: Adapter,
        dynamics: WorldModel,
        settings: AdapterSettings,
        seed: int,
    ) -> None:
        super().__init__(references, dynamics, settings, AdapterTaskSampler, seed)
        self.settings, kinematics, discriminator = settings, controller.kinematics, Discriminator(controller.kinematics)
        policy = Policy(controller.requires_grad_(settings.scratch), adapter)
        self.networks = nn.ModuleDict({"adapter": adapter, "discriminator": discriminator})
        if settings.scratch:
            self.networks["controller"] = controller
        self.dynamics, self._policies = dynamics, (policy, clone(policy, kinematics))
        self.optimiser, self.adversary = Soap(policy if settings.scratch else adapter), AmpDiscriminator(discriminator)
        self.refinement.likeness.spares_hidden_parts = True
        turned = nn.functional.one_hot(kinematics.angle_links, kinematics.links).float()
        self.angle_shares = turned / turned.sum(0).clamp(min=1)
        links = self.refinement.likeness.regions.part_links
        self.link_shares, self.part_weights = links / links.sum(1, keepdim=True), torch.tensor(_PART_WEIGHTS)

    def prepare(self, device: str = "cpu") -> None:
        self._publish()
        self.warm_up(self._policies[1], (self.scripts, self.starts, self.fitter), device)

    def iterate(self, progress: float) -> Metrics:
        self._publish()
        starts = self.starts.draw(self.settings.batch, self.shares)
        return self.side_by_side(
            lambda: self.gather(progress) | self.fitter.fit(decay(progress)),
            lambda: self._improve(starts, self.settings.rate * decay(progress)),
        )

    def _publish(self) -> None:
        self._policies[1].load_state_dict(self._policies[0].state_dict())
        self.fitter.publish()

    def act(self, steps: int, progress: float) -> Metrics:
        return self.play(steps, lambda rows: self._policies[1](self.scripts, Moment.of(self.scripts, rows))[0])

    def _improve(self, starts: Rows, rate: float) -> Metrics:
        tape = DeferredGrad(self._policies[0] if self.settings.scratch else self.networks["adapter"])
        with tape.recording():
            losses, imagined = self.refinement.imagine(self._policies[0], self.fitter.frozen, starts)
            own, miss = self._part_losses(imagined)
            losses |= own
            tape.backward(torch.stack(list(losses.values())).sum())
        self.optimiser.step(rate)
        return read_out(losses) | {"part_error_mm": 1000 * miss.item()}

    def _part_losses(self, imagined: ModelRollout) -> tuple[Losses, Tensor]:
        """The losses, and the mean distance of fully adapted joints from their targets."""
        scripts, script, states, adapter = self.scripts, imagined.script, imagined.states, self._policies[0].adapter
        assert adapter is not None
        kinematics, parts = adapter.kinematics, scripts.parts(script, imagined.times[1:])
        source = self.references.states.select(self.references.later(scripts.source[script], imagined.times[1:]))
        points, angles = kinematics.split(adapter.part_error(states, source, parts))
        position, velocity = points[..., : kinematics.links].unbind(2)
        angle, rate = (charbonnier(angles, 0.05) @ self.angle_shares).unbind(2)
        distance = length(position, 2, 0.015)
        each = 6 * distance + 0.25 * length(velocity, 2, 0.1) + 1.0 * angle + 0.03 * rate
        astray = scripts.is_errand[script] * (parts[..., LEFT_LEG] + parts[..., RIGHT_LEG])
        # A part is held to its source only once it is nearly all the source's; until then it is to move gently.
        weights = parts**4 * self.part_weights * (1 - (1 - _ASTRAY_LEG) * astray[..., None])
        kept = (1 - parts @ adapter.drives) * (1 - 0.8 * carrying(parts))
        terms = {
            "parts": ((each @ self.link_shares.T) * weights).sum(-1),
            "meddling": 1.5 * (kept * (imagined.corrections / (adapter.tracker.authority + 0.1)).square()).mean(-1),
        }
        losses = {name: (term * imagined.counted).mean() for name, term in terms.items()}
        if self.settings.realism:
            losses |= self._realism(imagined, source.features, parts, parts @ adapter.columns)
        whole = parts == 1
        return losses, ((position.detach().norm(dim=2) @ self.link_shares.T) * whole).sum() / (whole.sum() + 1e-6)

    def _realism(self, imagined: ModelRollout, source: Tensor, parts: Tensor, adapted: Tensor) -> Losses:
        """The real samples are the source in the adapted parts, and other captured motion in the rest."""
        references, scripts = self.references, self.scripts
        others = references.starts[torch.randint(len(references.starts), parts.shape[1:2], generator=self.learning_rng)]
        first = torch.where(scripts.is_errand[imagined.script], others, scripts.first[imagined.script])
        base = references.states.features[references.later(first, imagined.times[1:])]
        real, _ = self.adversary.windows(torch.lerp(base, source, adapted[:, :, None]), imagined.counted)
        own, counted = self.adversary.windows(imagined.states.features, imagined.counted & parts.any(-1))
        return self.adversary.contest(real, own, parts[SPAN::SPAN], counted, self.settings.realism)
