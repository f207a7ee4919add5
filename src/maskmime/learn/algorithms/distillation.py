"""Trains the controller: DAgger from the tracker, and then, beside it, refinement through the learned dynamics."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from maskmime.control.spec import LATENT, STYLES
from maskmime.learn.algorithms.base import Metrics, RingBuffer, clone, decay, decay_to_init, read_out
from maskmime.learn.algorithms.goal_conditioned import GoalConditionedLearner
from maskmime.learn.config import ControllerSettings, PriorSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.policy import Moment, Policy
from maskmime.learn.envs.task_sampler import TaskSampler, TaskType
from maskmime.learn.losses.rollout import Losses, ModelRollout
from maskmime.learn.models.controller import Controller, Encoder, Variant, bounded_style, kl_divergence
from maskmime.learn.models.layers import DeferredGrad, charbonnier
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.device import CudaGraphed, Tensors
from maskmime.learn.utils.soap import Soap
from maskmime.learn.utils.workers import Rows

COLUMNS = ("features", "place", "past", "script", "time")
_TEACHABLE_ERROR = 0.15
"""The tracker's advice is taken only this near to its reference, in metres."""
_IMITATION_WEIGHT = 6
_DISTILLING_SHARE = 0.25
"""Of DAgger's loss beside the refinement's."""
_OF_REFINEMENT: tuple[str, ...] = ("--rate", "--batch", "--horizon", "--anchor", "--compile")
_OF_REFINEMENT += ("--model.rate", "--model.batch", "--model.horizon")


class Student(Policy):
    def __init__(self, controller: Controller, encoder: Encoder) -> None:
        super().__init__(controller)
        self.encoder = encoder


class ControllerLearner(GoalConditionedLearner):
    refining: Tensor

    def __init__(
        self,
        references: MotionLib,
        tracker: Tracker,
        dynamics: WorldModel,
        settings: ControllerSettings,
        seed: int,
        casting: Callable[[GoalEnv, TransitionMatcher, list[int]], TaskSampler] = TaskSampler,
    ) -> None:
        dagger_only = settings.distilling_share == 1 and not isinstance(settings, PriorSettings)

        def cast(stage: GoalEnv, drills: TransitionMatcher, manners: list[int]) -> TaskSampler:
            made = casting(stage, drills, manners)
            made.masking, made.noisy_share = settings.masks, 1.0 if dagger_only else made.noisy_share
            return made

        super().__init__(references, dynamics, settings, cast, seed)
        self.settings, self.dagger_only, kinematics = settings, dagger_only, tracker.kinematics
        controller = Controller(kinematics, settings.prior_width, settings.width, Variant.of(vars(settings)))
        controller.normaliser.load_state_dict(tracker.normaliser.state_dict())
        encoder = Encoder(tracker.inputs, settings.width, settings.encoder_depth, residual=settings.residual)
        student = Student(controller, encoder)
        self.networks = nn.ModuleDict({"controller": controller, "encoder": encoder, "dynamics": dynamics})
        self._students, self._teacher = (student, clone(student, kinematics)), (tracker.requires_grad_(False),)
        self.first = clone(student, kinematics) if settings.anchor else None
        self.optimiser, self.examine = Soap(student), CudaGraphed(self._examine)
        self.lessons = RingBuffer(150 * settings.model.crowd, self.learning_rng)
        self.register_buffer("refining", torch.tensor(False))

    def inherit(self) -> None:
        self.refining.fill_(not self.dagger_only)
        if self.first is not None:
            self.first.load_state_dict(self._students[0].state_dict())

    def idle_flags(self) -> tuple[str, ...]:
        idle: tuple[str, ...] = () if self.settings.vae else ("--residual", "--kl-weights")
        if self.refining:
            return *idle, "--distilling-share", "--distilling-rate"
        return idle + _OF_REFINEMENT * self.dagger_only

    def prepare(self, device: str = "cpu") -> None:
        self._publish()
        self.warm_up(self._students[0], (self.scripts, self.starts, self.lessons, self.fitter), device)
        if (self.settings.compile or device != "cpu") and (self.refining or not self.dagger_only):
            # Compiling or recording changes things for every thread while it lasts, so it precedes the second one.
            self._refine(self.starts.draw(self.settings.batch, self.shares))
            self._students[1].zero_grad()
            lessons = self.lessons.draw(self.settings.distilling_batch)
            self.examine(self._students[0], *(lessons[name] for name in COLUMNS))

    def iterate(self, progress: float) -> Metrics:
        settings, phase = self.settings, self._phase(progress)
        if phase >= 1 and self.optimiser.steps:
            self.refining.fill_(True)
        self._publish()
        low, high = settings.kl_weights
        if not self.refining:
            kl_weight, rate = low * (high / low) ** min(1, phase), settings.distilling_rate * decay(0.85 * phase)
            draws = [self.lessons.draw(settings.distilling_batch) for _ in range(4)]
            return self.side_by_side(lambda: self.gather(progress), lambda: self._descend(draws, kl_weight, rate, []))

        # The cores have equal work if the refinement's gradient is applied a round late, beside the next rollout.
        refined = [None if weight.grad is None else weight.grad.clone() for weight in self._students[1].parameters()]
        self._students[1].zero_grad()
        lessons, starts = self.lessons.draw(settings.distilling_batch), self.starts.draw(settings.batch, self.shares)

        def act_and_descend() -> Metrics:
            metrics = self._descend([lessons], high, settings.rate * decay(progress), refined)
            decay_to_init(self._students[0], self.first, settings.anchor * decay(progress))
            return metrics | self.gather(progress) | self.fitter.fit(decay(progress))

        return self.side_by_side(act_and_descend, lambda: self._refine(starts))

    def _phase(self, progress: float) -> float:
        """How far DAgger alone has got, from 0 to 1 and on."""
        phase = progress / max(self.settings.distilling_share, 1e-9)
        return min(phase, 0.999) if self.dagger_only else phase

    def _publish(self) -> None:
        self._students[1].load_state_dict(self._students[0].state_dict())
        self.fitter.publish()

    def keep(self, rows: Rows, error: Tensor) -> None:
        super().keep(rows, error)
        self.lessons.add((self.casting.topics == TaskType.CLIP) & (error < _TEACHABLE_ERROR), **rows)

    def act(self, steps: int, progress: float) -> Metrics:
        phase = self._phase(progress)
        # An actor is not told when the refinement begins, so it goes by the time.
        self.casting.clips_only = not self.refining and (phase < 1 or not self.settings.model.actors)
        if not self.casting.clips_only:
            return self.play(steps, lambda rows: self._students[0](self.scripts, Moment.of(self.scripts, rows))[0])
        # Here the first student is being trained on the other core, unless this is an actor, which has only that one.
        student, teacher_share = self._students[not self.settings.model.actors], max(0.0, 1 - 3 * phase)
        return self.play(steps, lambda rows: torch.lerp(*self._taught(student, rows)[:2], teacher_share))

    def _taught(self, student: Student, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The student's PD targets with the encoder's help, the tracker's, and the KL divergence."""
        tracker, controller = self._teacher[0], student.controller
        state, script, time, goals, past = Moment.of(self.scripts, rows)
        cue = tracker.cue_at(self.references, self.scripts.reference_frames(script, time))
        observation = tracker.observe(state, cue, self.references.playground.height_map(state.place))
        pose = controller.normaliser(state.features)
        mean, prior_log_spread = controller.prior(pose, state, goals, past, recalled=float(self.settings.history))
        if self.dagger_only:
            # No refinement will teach it to act on a take's noise, so it meets that here: one sample an episode.
            style, jitter = self.scripts.noise[script].split([STYLES, LATENT], 1)
        else:
            style, jitter = torch.zeros(len(mean), STYLES), torch.randn(len(mean), LATENT, generator=self.acting_rng)
        latent, kl = mean, torch.zeros(len(mean))
        if self.settings.vae:
            offset, log_spread = student.encoder(observation[:, : tracker.inputs], mean)
            latent, kl = mean + offset + log_spread.exp() * jitter, kl_divergence(offset, log_spread, prior_log_spread)
        targets = controller.decode(pose, state, bounded_style(style), latent)
        return targets, tracker.targets(cue, tracker.act(observation)), kl

    def _examine(self, student: Student, *columns: Tensor) -> Tensors:
        targets, advice, kl = self._taught(student, dict(zip(COLUMNS, columns, strict=True)))
        return charbonnier((targets - advice) / student.controller.reach, 0.1).mean(), kl.mean()

    def real_losses(self, student: Student) -> Losses:
        """Any others on real states."""
        return {}

    def _descend(self, draws: list[Rows], kl_weight: float, rate: float, refined: list[Tensor | None]) -> Metrics:
        """On DAgger's loss, together with the refinement's gradients if there are any."""
        student = self._students[0]
        lessons = [torch.cat([rows[name] for rows in draws]) for name in COLUMNS]
        tape = DeferredGrad(student)
        with tape.recording():
            # The batch is larger while DAgger is alone, and a recorded graph has one size.
            imitation, kl = (self.examine if refined else self._examine)(student, *lessons)
            others = self.real_losses(student)
            loss = (_IMITATION_WEIGHT * imitation + kl_weight * kl) * (_DISTILLING_SHARE if refined else 1)
            tape.backward(loss + sum(others.values()))
        for weight, gradient in zip(student.parameters(), refined, strict=False):
            if gradient is not None:
                weight.grad = gradient if weight.grad is None else weight.grad + gradient
        self.optimiser.step(rate)
        return read_out({"imitation": imitation, "kl": kl} | others)

    def imagined_losses(self, imagined: ModelRollout) -> Losses:
        """Any beside the refinement's own."""
        return {}

    def _refine(self, starts: Rows) -> Metrics:
        student = self._students[1]
        tape = DeferredGrad(student, compiled=self.settings.compile)
        with tape.recording():
            losses, imagined = self.refinement.imagine(student, self.fitter.frozen, starts)
            losses |= self.imagined_losses(imagined)
            tape.backward(torch.stack(list(losses.values())).sum())
        return read_out(losses)
