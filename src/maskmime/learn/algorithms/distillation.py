"""Trains the controller: DAgger from the tracker, and then, beside it, refinement through the world model."""

from collections.abc import Callable
from functools import partial

import torch
from rich.console import Console
from torch import Tensor, nn

from maskmime.control.spec import LATENT, PARTS, STYLES
from maskmime.learn.algorithms.base import Metrics, decay, decay_to_init, read_out
from maskmime.learn.algorithms.goal_conditioned import GoalConditionedLearner
from maskmime.learn.config import ControllerSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.policy import Moment, Policy
from maskmime.learn.envs.task_sampler import TaskSampler, TaskType
from maskmime.learn.features.body_frame import TILTS
from maskmime.learn.losses.rollout import ModelRollout
from maskmime.learn.losses.tracking import Losses
from maskmime.learn.models.controller import Controller, Encoder, Variant, bounded_style, kl_divergence
from maskmime.learn.models.layers import DeferredGrad, charbonnier
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.buffers import RingBuffer, Rows
from maskmime.learn.utils.checkpoint import Card
from maskmime.learn.utils.device import CudaGraphed, Tensors
from maskmime.learn.utils.soap import Soap

COLUMNS = ("features", "heading_frame", "past", "past_ctrl", "episode", "time")
_MAX_TEACHER_ERROR = 0.2
"""The teacher's action is taken only this near to its reference, in metres."""
_OF_REFINEMENT: tuple[str, ...] = ("--rate", "--batch", "--horizon", "--anchor", "--compile")
_OF_REFINEMENT += ("--model.rate", "--model.batch", "--model.horizon", "--model.loss.")


class Student(Policy):
    """The controller with the encoder that helps it in distillation."""

    def __init__(self, controller: Controller, encoder: Encoder) -> None:
        super().__init__(controller)
        self.encoder = encoder


class ControllerLearner(GoalConditionedLearner[Student]):
    """Distils the tracker into the controller, and refines that on model rollouts."""

    settings: ControllerSettings
    refining: Tensor

    def __init__(
        self,
        motion_lib: MotionLib,
        tracker: Tracker,
        world_model: WorldModel,
        settings: ControllerSettings,
        seed: int,
        sampler: Callable[..., TaskSampler] = TaskSampler,
    ) -> None:
        make_sampler = partial(sampler, masking=settings.masks, always_noisy=settings.dagger_only)
        super().__init__(motion_lib, world_model, settings, make_sampler, seed, compiled=settings.compile)
        self.settings = settings
        kinematics = tracker.kinematics
        controller = Controller(kinematics, settings.prior_width, settings.width, Variant.of(vars(settings)))
        controller.normaliser.load_state_dict(tracker.normaliser.state_dict())
        encoder = Encoder(tracker.inputs, settings.width, settings.encoder_depth, residual=settings.residual)
        student = Student(controller, encoder)
        self.networks = nn.ModuleDict({"controller": controller, "encoder": encoder, "dynamics": world_model})
        self.set_policy(student, settings.anchor)
        self._teacher = (tracker.requires_grad_(False),)
        self.optimiser = Soap(student)
        self.distillation_loss = CudaGraphed(self._distillation_loss)
        self.dagger_buffer = RingBuffer(300 * settings.model.num_envs, self.learning_rng)
        self.register_buffer("refining", torch.tensor(False))

    def inherit(self) -> None:
        """Weights that were trained in the heading frame go on in the body frame, which is the same while upright."""
        self.refining.fill_(not self.settings.dagger_only)
        for network in (self.policies[0].controller, self.fitter.model):
            network.frame.tilts.copy_(torch.tensor(TILTS))
        super().inherit()

    def review(self, earlier: Card, console: Console) -> Card:
        wanted = self.settings.expert
        return {"expert": earlier.get("expert", False) if wanted is None else wanted}

    def idle_flags(self) -> tuple[str, ...]:
        idle: tuple[str, ...] = () if self.settings.vae else ("--residual", "--kl-weights")
        if self.refining:
            return *idle, "--distilling-share", "--distilling-rate"
        return idle + _OF_REFINEMENT * self.settings.dagger_only

    def prepare(self, device: str = "cpu") -> None:
        self.warm_up(self.policies[0], (self.episodes, self.starts, self.dagger_buffer, self.fitter), device)
        if (self.settings.compile or device != "cpu") and (self.refining or not self.settings.dagger_only):
            # Compiling or recording changes things for every thread while it lasts, so it precedes the second one.
            self._refine(self.starts.draw(self.settings.batch, self.shares))
            self.policies[1].zero_grad()
            batch = self.dagger_buffer.draw(self.settings.distilling_batch)
            self.distillation_loss(self.policies[0], *(batch[name] for name in COLUMNS))
            # A new controller first fits the world model long after the first round, beside the other thread.
            self.fitter.fit(0.0)

    def iterate(self, progress: float) -> Metrics:
        settings = self.settings
        phase = self._phase(progress)
        if phase >= 1 and self.optimiser.steps:
            self.refining.fill_(True)
        self.publish()
        low, high = settings.kl_weights
        if not self.refining:
            kl_weight = low * (high / low) ** min(1, phase)
            lr = settings.distilling_rate * decay(0.85 * phase)
            draws = [self.dagger_buffer.draw(settings.distilling_batch) for _ in range(4)]
            return self.side_by_side(lambda: self.gather(progress), lambda: self._descend(draws, kl_weight, lr, []))

        # The cores have equal work if the refinement's gradient is applied a round late, beside the next rollout.
        refined = [None if weight.grad is None else weight.grad.clone() for weight in self.policies[1].parameters()]
        self.policies[1].zero_grad()
        batch = self.dagger_buffer.draw(settings.distilling_batch)
        starts = self.starts.draw(settings.batch, self.shares)

        def act_and_descend() -> Metrics:
            metrics = self._descend([batch], high, settings.rate * decay(progress), refined)
            decay_to_init(self.policies[0], self.first, settings.anchor * decay(progress))
            return metrics | self.gather(progress) | self.fitter.fit(decay(progress))

        return self.side_by_side(act_and_descend, lambda: self._refine(starts))

    def _phase(self, progress: float) -> float:
        """How far DAgger alone has got, from 0 to 1 and on."""
        phase = progress / max(self.settings.distilling_share, 1e-9)
        return min(phase, 0.999) if self.settings.dagger_only else phase

    def keep(self, rows: Rows, error: Tensor) -> None:
        super().keep(rows, error)
        taught = (self.task_sampler.task_types == TaskType.CLIP) & (error < _MAX_TEACHER_ERROR)
        priority = (0.05 + error) * (1 + 5 * self._sees_whole_body(rows["episode"], rows["time"]))
        self.dagger_buffer.add(taught, priority=priority, **rows)

    def act(self, steps: int, progress: float) -> Metrics:
        phase = self._phase(progress)
        # A worker is not told when the refinement begins, so it goes by the time.
        self.task_sampler.clips_only = not self.refining and (phase < 1 or not self.settings.model.actors)
        if not self.task_sampler.clips_only:
            return self.simulate(steps, lambda rows: self.policies[0](self.episodes, Moment.of(self.episodes, rows))[0])
        # Here the first student is being trained on the other core, unless this is a worker, which has only that one.
        student = self.policies[not self.settings.model.actors]
        teacher_share = max(0.0, 1 - 3 * phase)
        return self.simulate(
            steps, lambda rows: torch.lerp(*self._student_and_teacher(student, rows)[:2], teacher_share)
        )

    def _sees_whole_body(self, episode: Tensor, time: Tensor) -> Tensor:
        return self.episodes.lasting[episode, time + 1].flatten(1).all(1)

    def _student_and_teacher(self, student: Student, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The student's PD targets with the encoder's help, the tracker's, and the KL divergence."""
        tracker = self._teacher[0]
        controller = student.controller
        state, episode, time, goals, past, _ = Moment.of(self.episodes, rows)
        window = tracker.window_at(self.motion_lib, self.episodes.reference_frames(episode, time))
        observation = tracker.observe(state, window, self.motion_lib.terrain.height_map(state.heading_frame))
        # These clips are on flat ground, with no seat and no text, and the teacher sees every part.
        nothing = torch.zeros(len(episode), 1)
        encoded = state.features.flatten(1), nothing, nothing
        seen = controller.observe(state, past, nothing.expand(-1, len(PARTS)), encoded)
        reading = controller.read_goals(state, seen, goals)
        mean, prior_log_std = controller.prior(seen, reading.tokens, reading.hidden)
        if self.settings.dagger_only:
            # No refinement will teach it to act on a take's noise, so it meets that here: one sample an episode.
            style, jitter = self.episodes.noise[episode].split([STYLES, LATENT], 1)
        else:
            style = torch.zeros(len(mean), STYLES)
            jitter = torch.randn(len(mean), LATENT, generator=self.acting_rng)
        latent = mean
        kl = torch.zeros(len(mean))
        if self.settings.vae:
            offset, log_std = student.encoder(observation[:, : tracker.inputs], mean)
            # Shown the whole body, the prior knows all that the encoder does, and must do without it.
            latent = mean + (offset + log_std.exp() * jitter) * ~self._sees_whole_body(episode, time)[:, None]
            kl = kl_divergence(offset, log_std, prior_log_std)
        targets = controller.decode(seen, reading, bounded_style(style), latent)
        return targets, tracker.targets(window, tracker.act(observation)), kl

    def _distillation_loss(self, student: Student, *columns: Tensor) -> Tensors:
        targets, teacher_action, kl = self._student_and_teacher(student, dict(zip(COLUMNS, columns, strict=True)))
        return charbonnier((targets - teacher_action) / student.controller.reach, 0.1).mean(), kl.mean()

    def real_losses(self, student: Student) -> Losses:
        """Any others on real states."""
        return {}

    def _descend(self, draws: list[Rows], kl_weight: float, lr: float, refined: list[Tensor | None]) -> Metrics:
        """On DAgger's loss, together with the refinement's gradients if there are any."""
        student = self.policies[0]
        batch = [torch.cat([rows[name] for rows in draws]) for name in COLUMNS]
        deferred = DeferredGrad(student)
        with deferred.recording():
            # The batch is larger while DAgger is alone, and a recorded graph has one size.
            imitation, kl = (self.distillation_loss if refined else self._distillation_loss)(student, *batch)
            others = self.real_losses(student)
            weights = self.settings.loss
            loss = (weights.imitation * imitation + kl_weight * kl) * (weights.distillation if refined else 1)
            deferred.backward(loss + sum(others.values()))
        for weight, gradient in zip(student.parameters(), refined, strict=False):
            if gradient is not None:
                weight.grad = gradient if weight.grad is None else weight.grad + gradient
        self.optimiser.step(lr)
        return read_out({"imitation": imitation, "kl": kl} | others)

    def rollout_losses(self, rollout: ModelRollout) -> Losses:
        """Any beside the refinement's own."""
        return {}

    def _refine(self, starts: Rows) -> Metrics:
        student = self.policies[1]
        deferred = DeferredGrad(student)
        with deferred.recording():
            losses, rollout = self.rollout_loss.losses(student, self.fitter.frozen, starts)
            losses |= self.rollout_losses(rollout)
            deferred.backward(torch.stack(list(losses.values())).sum())
        return read_out(losses)
