"""What the learners of the controller and of the adapter share: characters that play scripts, and the refinement."""

from collections.abc import Callable

import torch
from torch import Tensor

from maskmime.learn.actors import Rows
from maskmime.learn.casting import Casting, Topic
from maskmime.learn.drills import Drills
from maskmime.learn.dynamics import Dynamics, ModelFitter
from maskmime.learn.gaits import Gaits
from maskmime.learn.imagining import ModelBased
from maskmime.learn.learner import Metrics, RecentRows
from maskmime.learn.likeness import Likeness
from maskmime.learn.references import References
from maskmime.learn.refinement import Refinement
from maskmime.learn.rehearsal import Rehearsal
from maskmime.learn.settings import AdapterSettings, ControllerSettings
from maskmime.learn.state import as_tensor
from maskmime.learn.tracker_model import exploration
from maskmime.learn.treading import Treading


class Rehearsing(ModelBased):
    episodes: Rehearsal

    def __init__(
        self,
        references: References,
        dynamics: Dynamics,
        settings: ControllerSettings | AdapterSettings,
        casting: Callable[[Rehearsal, Drills, list[int]], Casting],
        seed: int,
    ) -> None:
        super().__init__()
        kinematics, model = dynamics.kinematics, settings.model
        self.references, self.authority = references, as_tensor(kinematics.body.authority)
        self.acting_rng, self.learning_rng = (torch.Generator().manual_seed(2 * seed + i) for i in range(2))
        gaits, drills = Gaits(references, kinematics, self.learning_rng), Drills(references, kinematics)
        self.episodes = Rehearsal(
            references, kinematics, model.characters, self.acting_rng, max(1, model.actors), settings.physics
        )
        self.casting, self.scripts = casting(self.episodes, drills, gaits.known_manners), self.episodes.scripts
        self.casting.begin()
        self.shares = self.casting.wanted_shares
        self.fitter = ModelFitter(dynamics, model, self.acting_rng)
        likeness = Likeness(self.scripts, gaits, drills, Treading(kinematics, references.playground))
        compiled = isinstance(settings, ControllerSettings) and settings.compile
        self.refinement = Refinement(self.scripts, likeness, settings.horizon, self.learning_rng, compiled=compiled)
        self.starts = RecentRows(400 * model.crowd, self.learning_rng)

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
        totals = torch.zeros(len(Topic), 3)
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
                + shake * (1 + 1.5 * (casting.topics == Topic.RISING))[:, None]
            )
            failed, error = episodes.advance(targets)
            totals.index_add_(0, casting.topics, torch.stack([torch.ones_like(error), failed, error], 1))
            ended = failed | episodes.finished()
            casting.recast(ended, failed)
            self.fitter.record(state, episodes.held, ended | episodes.shove())
            error = error * ~ended
        metrics: Metrics = {}
        names = "", *(f"/{topic.name.lower()}" for topic in Topic)
        for name, (count, failures, distance) in zip(names, [totals.sum(0).tolist(), *totals.tolist()], strict=True):
            if count:
                metrics[f"falls_per_minute{name}"] = 1800 * failures / count
                metrics[f"error_mm{name}"] = 1000 * distance / count
        return metrics
