"""Trains the controller: DAgger from the tracker, and then, beside it, refinement through the learned dynamics."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from maskmime.control.graph import LATENT, STYLES
from maskmime.learn.casting import SHARES, Casting, Topic
from maskmime.learn.controller import Controller, Encoder, kl_divergence
from maskmime.learn.drills import Drills
from maskmime.learn.dynamics import Dynamics, ModelFitter
from maskmime.learn.gaits import Gaits
from maskmime.learn.layers import Tape, soft_abs
from maskmime.learn.learner import Learner, Metrics, RecentRows, decay, side_by_side, twin
from maskmime.learn.likeness import Likeness
from maskmime.learn.references import References
from maskmime.learn.refinement import Refinement, recall
from maskmime.learn.rehearsal import Rehearsal
from maskmime.learn.settings import ControllerSettings
from maskmime.learn.soap import Soap
from maskmime.learn.state import Kinematics, State
from maskmime.learn.tracker import Tracker
from maskmime.learn.tracker_model import exploration
from maskmime.learn.treading import Treading

Rows = dict[str, Tensor]
_TEACHABLE_ERROR = 0.15
"""The tracker's advice is taken only this near to its reference, in metres."""
_IMITATION_WEIGHT = 6
_DISTILLING_SHARE = 0.25
"""Of DAgger's loss beside the refinement's."""


class _Student(nn.Module):
    def __init__(self, controller: Controller, encoder: Encoder) -> None:
        super().__init__()
        self.controller, self.encoder = controller, encoder


class ControllerLearner(Learner):
    refining: Tensor

    def __init__(
        self, references: References, tracker: Tracker, dynamics: Dynamics, settings: ControllerSettings, seed: int
    ) -> None:
        super().__init__()
        kinematics: Kinematics = tracker.kinematics
        self.references, self.settings = references, settings
        self.acting_rng, self.learning_rng = (torch.Generator().manual_seed(2 * seed + i) for i in range(2))
        controller = Controller(kinematics, settings.prior_width, settings.width)
        controller.normaliser.load_state_dict(tracker.normaliser.state_dict())
        student = _Student(controller, Encoder(tracker.inputs, settings.width))
        self.networks = nn.ModuleDict({"controller": controller, "encoder": student.encoder, "dynamics": dynamics})
        self._students, self._teacher = (student, twin(student, kinematics)), (tracker.requires_grad_(False),)
        self.optimiser = Soap(student)
        gaits, drills = Gaits(references, kinematics, self.learning_rng), Drills(references, kinematics)
        self.episodes = Rehearsal(references, kinematics, settings.model.characters, self.acting_rng)
        self.casting = Casting(self.episodes, drills, gaits.known_manners)
        self.fitter = ModelFitter(dynamics, settings.model, self.acting_rng)
        likeness = Likeness(self.episodes.scripts, gaits, drills, Treading(kinematics, references.playground))
        self.refinement = Refinement(
            self.episodes.scripts, likeness, settings.horizon, self.learning_rng, compiled=settings.compile
        )
        self.starts = RecentRows(400 * settings.model.characters, self.learning_rng)
        self.lessons = RecentRows(150 * settings.model.characters, self.learning_rng)
        self.register_buffer("refining", torch.tensor(False))
        self.steps_per_iteration = settings.model.characters * settings.model.steps

    def inherit(self) -> None:
        self.refining.fill_(True)

    def prepare(self) -> None:
        self._publish()
        self._collect(self._students[0], self.settings.model.warm_up_steps, float(not self.refining))
        if self.settings.compile:
            # Compiling changes things for every thread while it lasts, so it is done before the second one starts.
            self._refine(self.starts.draw(self.settings.batch, SHARES))
            self._students[1].zero_grad()

    def iterate(self, progress: float) -> Metrics:
        settings = self.settings
        phase = progress / max(settings.distilling_share, 1e-9)
        if phase >= 1 and self.optimiser.steps:
            self.refining.fill_(True)
        self._publish()
        low, high = settings.kl_weights
        if not self.refining:
            lessons, kl_weight = self.lessons.draw(4 * settings.distilling_batch), low * (high / low) ** min(1, phase)
            rate = settings.distilling_rate * decay(0.85 * phase)
            return side_by_side(
                lambda: self._collect(self._students[1], settings.model.steps, max(0.0, 1 - 3 * phase)),
                lambda: self._distil(lessons, kl_weight, rate, self.learning_rng, refined=None),
            )

        # The cores have equal work if the refinement's gradient is applied a round late, beside the next rollout.
        refined = [weight.grad for weight in self._students[1].parameters()]
        self._students[1].zero_grad()
        lessons, starts = self.lessons.draw(settings.distilling_batch), self.starts.draw(settings.batch, SHARES)

        def act_and_descend() -> Metrics:
            metrics = self._distil(lessons, high, settings.rate * decay(progress), self.acting_rng, refined)
            return metrics | self._collect(self._students[0], settings.model.steps) | self.fitter.fit(decay(progress))

        return side_by_side(act_and_descend, lambda: self._refine(starts))

    def _publish(self) -> None:
        self._students[1].load_state_dict(self._students[0].state_dict())
        self.fitter.publish()
        self.casting.clips_only = not self.refining

    def _taught(self, student: _Student, rows: Rows, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The student's PD targets with the encoder's help, the tracker's, and the KL divergence."""
        scripts, tracker, controller = self.episodes.scripts, self._teacher[0], student.controller
        state = State(rows["features"], rows["place"])
        cue = tracker.cue_at(self.references, scripts.reference_frames(rows["script"], rows["time"]))
        observation = tracker.observe(state, cue, self.references.playground.height_map(state.place))
        pose = controller.normaliser(state.features)
        goals = scripts.goals(rows["script"], rows["time"])
        mean, prior_log_spread = controller.prior(pose, state, goals, recall(rows["past"]))
        offset, log_spread = student.encoder(observation[:, : tracker.inputs], mean)
        latent = mean + offset + log_spread.exp() * torch.randn(len(mean), LATENT, generator=generator)
        targets = controller.decode(pose, state, torch.zeros(len(mean), STYLES), latent)
        advice = tracker.targets(cue, tracker.act(observation))
        return targets, advice, kl_divergence(offset, log_spread, prior_log_spread)

    @torch.no_grad()
    def _collect(self, student: _Student, steps: int, teacher_share: float = 0.0) -> Metrics:
        episodes, casting = self.episodes, self.casting
        totals = torch.zeros(len(Topic), 3)
        error = torch.zeros(episodes.count)
        for step in range(steps + 1):
            state = episodes.state
            rows = {"features": state.features, "place": state.place, "past": episodes.past}
            rows |= {"script": episodes.script, "time": episodes.ages}
            if step:
                priority = torch.where(episodes.on_errand, 0.16 + 0.3 * error, 0.1 + error.clamp(max=0.2))
                self.starts.add(episodes.worth_imagining(error), priority=priority, topic=casting.topics, **rows)
                self.lessons.add((casting.topics == Topic.CLIP) & (error < _TEACHABLE_ERROR), **rows)
            if step == steps:
                break
            if self.refining:
                goals = episodes.scripts.goals(episodes.script, episodes.ages)
                around = episodes.scripts.surroundings(episodes.script, episodes.ages, state.place)
                noise = episodes.scripts.noise[episodes.script]
                targets = student.controller(state, goals, recall(episodes.past), noise, around)
            else:
                targets = torch.lerp(*self._taught(student, rows, self.acting_rng)[:2], teacher_share)
            shake = exploration(
                student.controller.authority, episodes.count, self.settings.model.noise, self.acting_rng
            )
            # The model cannot know what a shove against the floor does unless some characters try one.
            targets += shake * (1 + 1.5 * (casting.topics == Topic.RISING))[:, None]
            failed, error = episodes.advance(targets)
            totals.index_add_(0, casting.topics, torch.stack([torch.ones_like(error), failed, error], 1))
            ended = failed | episodes.finished()
            casting.recast(ended, failed)
            self.fitter.record(state, targets, ended | episodes.shove())
            error = error * ~ended
        metrics: Metrics = {}
        for topic, (count, failures, distance) in zip(Topic, totals.tolist(), strict=True):
            if count:
                name = topic.name.lower()
                metrics |= {
                    f"falls_per_minute/{name}": 1800 * failures / count,
                    f"error_mm/{name}": 1000 * distance / count,
                }
        count, failures, distance = totals.sum(0).tolist()
        metrics |= {"falls_per_minute": 1800 * failures / count, "error_mm": 1000 * distance / count}
        return metrics

    def _distil(
        self, lessons: Rows, kl_weight: float, rate: float, rng: torch.Generator, refined: list[Tensor | None] | None
    ) -> Metrics:
        """Descend on DAgger's loss, together with the refinement's gradients if there are any."""
        student = self._students[0]
        tape = Tape(student)
        with tape.recording():
            targets, advice, kl = self._taught(student, lessons, rng)
            imitation = soft_abs((targets - advice) / student.controller.reach, 0.1).mean()
            loss = _IMITATION_WEIGHT * imitation + kl_weight * kl.mean()
            tape.backward(loss * (_DISTILLING_SHARE if refined else 1))
        for weight, gradient in zip(student.parameters(), refined or [], strict=False):
            if gradient is not None:
                weight.grad = gradient if weight.grad is None else weight.grad + gradient
        self.optimiser.step(rate)
        return {"loss/imitation": imitation.item(), "loss/kl": kl.mean().item()}

    def _refine(self, starts: Rows) -> Metrics:
        student = self._students[1]
        tape = Tape(student)
        # Compiled code has no place for the tape, and gains more than the tape would.
        with nullcontext() if self.settings.compile else tape.recording():
            losses = self.refinement.losses(student.controller, self.fitter.frozen, starts)
            (Tensor.backward if self.settings.compile else tape.backward)(torch.stack(list(losses.values())).sum())
        return {f"loss/{name}": value.item() for name, value in losses.items()}
