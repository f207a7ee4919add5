"""Trains the generator by flow matching, and finds the behaviours that it has not learned to keep up."""

from collections.abc import Sequence

import numpy as np
import torch
from rich.console import Console
from torch import nn

from maskmime.body import humanoid
from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS, NOISE, SIDES, STAGE, Request
from maskmime.geometry.rotations import Array, norm
from maskmime.learn.algorithms.base import Learner, Metrics, decay
from maskmime.learn.config import GeneratorSettings
from maskmime.learn.models.flow import Coordinates, MotionModel
from maskmime.learn.text.cycles import HELD, Cycles, closed, features_of, find_cycles, poses_of
from maskmime.learn.text.dataset import Samples
from maskmime.learn.utils.checkpoint import Card
from maskmime.learn.utils.soap import Soap
from maskmime.motion.clip import Clip

_STARTING_POSES = 6000
_TRIALS = 8
_TRIAL_CHUNKS = 30
_LEAST_SWING = 0.5


def _own_motions(model: MotionModel, name: str) -> list[Array]:
    """Features of the last few seconds of some generated motions."""
    request = Request(name, SIDES) if name in ARM_BEHAVIOURS else Request(whole=name)
    asked = {key: torch.from_numpy(row).repeat_interleave(_TRIALS, 0) for key, row in request.inputs().items()}
    chunks = [model.examples()["qpos"][:1].repeat(_TRIALS, 1, 1)]
    with torch.no_grad():
        for _ in range(_TRIAL_CHUNKS):
            chunks.append(model(chunks[-1], noise=torch.randn(_TRIALS, NOISE), **asked)["next_qpos"])
    return list(features_of(model.coordinates, torch.cat(chunks[_TRIAL_CHUNKS // 2 :], 1).numpy()))


def _fades(model: MotionModel, name: str, cycles: list[Array]) -> bool:
    """Whether the model's motion swings much less than even the calmest of its examples."""
    made, shown = ([norm(motion.std(0)) for motion in group] for group in (_own_motions(model, name), cycles))
    return name not in HELD and bool(np.mean(made) < _LEAST_SWING * np.min(shown))


def _starting_poses(coordinates: Coordinates, clips: Sequence[Clip], cycles: Cycles, rng: np.random.Generator) -> Array:
    """Features of still poses: a third each from the clips, from the arms' gestures, and from the other behaviours."""
    groups = [[clip.qpos for clip in clips]] + [
        [poses_of(coordinates, cycle) for name in names for cycle in cycles.get(name, [])]
        for names in (ARM_BEHAVIOURS, BODY_BEHAVIOURS)
    ]
    picks = [group[i] for group in groups if group for i in rng.integers(len(group), size=_STARTING_POSES // 3)]
    poses = np.array([qpos[rng.integers(len(qpos))] for qpos in picks])
    poses[:: _STARTING_POSES // 500] = coordinates.body.standing
    return features_of(coordinates, np.repeat(poses[:, None], 2, 1))[:, 0]


class GeneratorLearner(Learner):
    """The generator's learner, which needs no simulation."""

    def __init__(self, clips: Sequence[Clip], settings: GeneratorSettings, seed: int) -> None:
        super().__init__()
        self.clips = clips
        self.settings = settings
        self.rng = np.random.default_rng(seed)
        self.generator = model = MotionModel(humanoid(), settings.arm_width, settings.body_width)
        self.arms = Soap(model.arms)
        self.whole = Soap(model.whole)
        # Not a child, or a checkpoint would hold the weights under two names.
        vars(self)["networks"] = nn.ModuleDict({STAGE: model})
        self.cycles = find_cycles(model.coordinates, clips, settings.arm_examples, settings.body_examples)
        self.steps_per_iteration = settings.batch

    def review(self, earlier: Card, console: Console) -> Card:
        model = self.generator
        cycles = self.cycles
        count = sum(map(len, self.cycles.values()))
        console.print(f"They show {len(cycles)} behaviours, in {count} model-labelled cycles")
        for name in earlier.get("behaviours", ()):
            if name not in cycles:
                # The model's own examples stand in, so that training on does not erase the behaviour.
                cycles[name] = [closed(motion, 0.4, blur=0.3) for motion in _own_motions(model, name)]
        self.samples = Samples(model, cycles, _starting_poses(model.coordinates, self.clips, cycles, self.rng))
        self.samples.fit_flows()
        self.behaviours = [name for name in (*ARM_BEHAVIOURS, *BODY_BEHAVIOURS) if name in cycles]
        return {"cycles": count, "behaviours": self.behaviours}

    def iterate(self, progress: float) -> Metrics:
        losses = {}
        for name, flow, draw, optimiser in (
            ("arms", self.generator.arms, self.samples.of_arms, self.arms),
            ("whole", self.generator.whole, self.samples.of_whole, self.whole),
        ):
            if batch := draw(self.settings.batch):
                loss = flow.loss(*batch)
                loss.backward()
                optimiser.step(self.settings.rate * decay(progress))
                losses[name] = loss.item()
        return losses

    def conclude(self, console: Console) -> Card:
        fading = [name for name in self.behaviours if _fades(self.generator, name, self.cycles[name])]
        if fading:
            console.print(f"These fade, and will get a warning: {', '.join(fading)}", soft_wrap=True)
        return {"fading": fading}
