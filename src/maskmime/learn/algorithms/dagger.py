"""Trains a student by DAgger: it drives the characters itself, and its teachers say what it should have done."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ
from maskmime.control.inference.student import ROUTES, Scope
from maskmime.geometry.rotations import Array
from maskmime.learn.algorithms.base import Learner, Metrics, clone, decay
from maskmime.learn.config import StudentSettings
from maskmime.learn.envs.arm_env import ArmEnv
from maskmime.learn.envs.route_env import RouteEnv
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.models.arm_student import ArmStudent
from maskmime.learn.models.controller import Controller
from maskmime.learn.models.student import Student
from maskmime.learn.utils.checkpoint import Card
from maskmime.learn.utils.soap import Soap
from maskmime.motion.clip import Clip

_EPISODE_FRAMES = 20 * CONTROL_HZ
_KNEE = 0.01
"""Radians. An error counts by its logarithm beyond this, since the teachers take over where it is large."""
_ESTIMATE_WEIGHT = 0.03


def make_student(scope: Scope, kinematics: Kinematics, width: int) -> Student:
    return (Student if scope == ROUTES else ArmStudent)(kinematics, width)


class StudentLearner(Learner):
    """`teacher` is the controller of the folder `weights`."""

    def __init__(
        self,
        scope: Scope,
        clips: Sequence[Clip],
        teacher: Controller,
        weights: Path,
        settings: StudentSettings,
        seed: int,
    ) -> None:
        super().__init__()
        self.scope = scope
        self.clips = clips
        self.weights = weights
        self.settings = settings
        self.rng = np.random.default_rng(seed)
        self.student = student = make_student(scope, teacher.kinematics, settings.width)
        student.copy_encoders(teacher)
        self.optimiser = Soap(student.network)
        # Not children, or a checkpoint would hold the weights under several names.
        vars(self)["networks"] = nn.ModuleDict({scope.stage: student})
        vars(self)["actor"] = clone(student, student.kinematics)
        self.actor: Student
        self.env: RouteEnv | None = None
        self.replay = torch.empty(settings.replay_frames, student.inputs + len(student.reach), dtype=torch.half)
        """Observations, and what the teachers added to their resting targets."""
        self.stored = 0
        self.fresh: list[Tensor] = []
        self.tried: list[tuple[Tensor, Tensor]] = []
        """The actor's errors on those, and whether it drove."""

    def review(self, earlier: Card, console: Console) -> Card:
        return {"teacher": self.scope.teacher(self.weights, self.student.kinematics.body)}

    def prepare(self, device: str = "cpu") -> None:
        self.actor.load_state_dict(self.student.state_dict())
        self._collect()
        self._store()

    def iterate(self, progress: float) -> Metrics:
        self.actor.load_state_dict(self.student.state_dict())
        metrics = self.side_by_side(self._collect, lambda: self._learn(self.settings.rate * decay(progress)))
        self._store()
        return metrics

    @torch.no_grad()
    def _act(self, inputs: Mapping[str, Array], ctrl: Array) -> Array:
        """As at run time, the teachers drive wherever the student expects to be far off."""
        actor, rows = self.actor, np.flatnonzero(self.scope.covers(self.actor.kinematics.body, inputs))
        if not len(rows):
            return ctrl
        own = {name: torch.from_numpy(inputs[name][rows]) for name in self.scope.inputs}
        _, observation, resting = actor.observe(own, actor.kinematics)
        wanted = torch.from_numpy(ctrl[rows]) - resting
        action, expected = actor(observation)
        drives = (expected[:, 0] <= self.scope.most_error) & bool(self.stored)
        ctrl[rows[drives.numpy()]] = (resting + action)[drives].numpy()
        self.fresh.append(torch.cat([observation, wanted], 1))
        self.tried.append((_error(action, wanted), drives))
        return ctrl

    def _collect(self) -> Metrics:
        settings, body = self.settings, self.student.kinematics.body
        if not self.env or self.env.time >= _EPISODE_FRAMES:
            kind = RouteEnv if self.scope == ROUTES else ArmEnv
            self.env = kind(body, self.clips, settings.characters, self.weights, self.rng, self._act)
        for _ in range(settings.steps):
            self.env.advance()
        if not self.tried:
            return {}
        errors, drove = map(torch.cat, zip(*self.tried, strict=True))
        self.tried.clear()
        return {"error_mrad": 1e3 * errors[drove].mean().item(), "driving": drove.float().mean().item()}

    def _store(self) -> None:
        self.steps_per_iteration = self.settings.characters * self.settings.steps
        for rows in self.fresh:
            self.replay[(self.stored + torch.arange(len(rows))) % len(self.replay)] = rows.half()
            self.stored += len(rows)
        self.fresh.clear()

    def _learn(self, rate: float) -> Metrics:
        student, total = self.student, 0.0
        for _ in range(self.settings.batches if self.stored else 0):
            rows = self.replay[torch.randint(min(self.stored, len(self.replay)), (self.settings.batch,))].float()
            observation, wanted = rows.split([student.inputs, len(student.reach)], 1)
            action, expected = student(observation)
            error = _error(action, wanted)
            misjudged = (expected[:, 0] / error.detach()).log().square()
            loss = ((1 + error / _KNEE).log() + _ESTIMATE_WEIGHT * misjudged).mean()
            (_KNEE * loss).backward()
            self.optimiser.step(rate)
            total += loss.item()
        return {"loss": total / self.settings.batches}


def _error(action: Tensor, wanted: Tensor) -> Tensor:
    """[N]: the root mean square, which is never quite zero."""
    return ((action - wanted).square().mean(1) + 1e-7).sqrt()
