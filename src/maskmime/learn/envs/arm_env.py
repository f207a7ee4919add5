"""Characters on flat ground that reach, gesture and have their arms adapted, while they stand or walk."""

import cmath
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import FOREVER, AdaptCommand, Command, PoseCommand, SteerCommand, TextCommand
from maskmime.control.generator import ARM_BEHAVIOURS, Generator
from maskmime.control.inference.student import ARM_GESTURES
from maskmime.control.spec import reaching_links
from maskmime.control.text.classifier import PromptLabels
from maskmime.learn.envs.route_env import Act, RouteEnv, draw_route
from maskmime.motion.clip import Clip

_KEPT, _REACHES, _GESTURES = 0.3, 0.36, 0.3
"""The chance that the arms go on as they are; and otherwise, the shares of two of their three kinds of goal."""


class ArmEnv(RouteEnv):
    """The arms' goal is the last of a character's."""

    def __init__(
        self, body: Body, clips: Sequence[Clip], count: int, weights: Path, rng: np.random.Generator, act: Act
    ) -> None:
        super().__init__(body, clips, count, weights, rng, act)
        self.clips = clips
        self.generator = Generator(weights)
        self.prepare_for([self._gesture(), self._adapt()])

    def _draw(self, last: Sequence[Command], here: complex) -> list[Command]:
        rng = self.rng
        kind = rng.random()
        if last and rng.random() < _KEPT:
            if isinstance(last[-1], PoseCommand):
                return list(last)
            arms = last[-1]
        elif kind < _REACHES:
            return [self._reach(here)]
        else:
            arms = self._gesture() if kind < _REACHES + _GESTURES else self._adapt()
        if (legs := rng.random()) < 0.3:
            return [arms]
        if legs < 0.55:
            return [SteerCommand(self.time, FOREVER, rng.uniform(-math.pi, math.pi), rng.uniform(0.6, 1.8), None), arms]
        route = draw_route(self.body, self.time, rng, here)
        return [route, arms] if route and not isinstance(route, PoseCommand) else [arms]

    def _reach(self, here: complex) -> PoseCommand:
        rng = self.rng
        pose = PoseCommand.empty(self.body, self.time, self.time + int(rng.integers(15, 3 * CONTROL_HZ)), FOREVER)
        links = np.reshape(reaching_links(self.body), (2, 2))[int(rng.random() < 0.15)]
        centre = here + cmath.rect(rng.uniform(0.2, 2), rng.uniform(0, math.tau))
        place = np.array([centre.real, centre.imag, rng.triangular(0.2, 1.25, 2)])
        for link in rng.permutation(links)[: 1 + (rng.random() < 0.15)]:
            pose.set_joint(link, place + rng.normal(0, 0.15, 3), None)
        return pose

    def _gesture(self) -> TextCommand:
        return TextCommand(self.time, FOREVER, "", PromptLabels(gesture=int(self.rng.choice(ARM_GESTURES))))

    def _adapt(self) -> AdaptCommand:
        rng = self.rng
        given = self.body, self.time, FOREVER, [str(rng.choice(["left_arm", "right_arm", "arms"]))]
        if rng.random() < 0.65:
            prompt = str(rng.choice(list(ARM_BEHAVIOURS)))
            return AdaptCommand.of_text(*given, prompt, self.generator, int(rng.integers(1 << 31)))
        qpos = self.clips[int(rng.integers(len(self.clips)))].qpos
        return AdaptCommand.of_clip(*given, qpos[rng.integers(len(qpos) // 2) :][: 8 * CONTROL_HZ])
