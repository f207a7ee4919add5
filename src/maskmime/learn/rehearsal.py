"""Characters in MuJoCo that go from script to script, often from wherever the last one left them."""

import math

import numpy as np
import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.course import Course
from maskmime.control.graph import HISTORY_LAGS, NOISE, PLANAR, STYLES
from maskmime.geometry.rotations import about_axis
from maskmime.learn.controller import REMEMBERED
from maskmime.learn.episodes import Episodes
from maskmime.learn.errands import draw_errand
from maskmime.learn.masks import draw_masks
from maskmime.learn.references import LEAST_FRAMES_LEFT, References
from maskmime.learn.scripts import LENGTH, Scripts
from maskmime.learn.state import Kinematics, State, as_tensor

_ERRAND_SHARE = 0.36
_MAX_CLIP_ERROR, _MAX_START_ERROR = 0.5, 0.36
_MAX_ROUTE_ERROR = 1.0
_LOWEST_HEAD, _LOWEST_ROOT = 0.5, 0.3


class Rehearsal(Episodes):
    def __init__(self, references: References, kinematics: Kinematics, count: int, generator: torch.Generator) -> None:
        super().__init__(references, kinematics, count, generator)
        self.rng = np.random.default_rng(generator.initial_seed())
        self.scripts = Scripts(references, kinematics, 24 * count)
        self.remembered = kinematics.body.indices(*REMEMBERED)
        self.hands = kinematics.body.indices(*kinematics.body.joint_sets["hands"])
        self.script = torch.zeros(count, dtype=torch.long)
        self.past = torch.zeros(count, max(HISTORY_LAGS) + 1, 3, len(REMEMBERED))
        """The remembered joints in the world, oldest first and the present last."""
        self.errands = False
        self.recast(torch.ones(count, dtype=torch.bool), torch.ones(count, dtype=torch.bool))

    @property
    def on_errand(self) -> Tensor:
        return self.scripts.is_errand[self.script]

    def advance(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Step; return who has failed, and everyone's distance from what is asked."""
        diverged = self.step(targets)
        points = self.kinematics.world_points(self.state)
        self.past = torch.cat([self.past[:, 1:], points[:, None, :, self.remembered]], 1)
        offsets, errand = self.offsets(), self.on_errand
        leader = points[:, :2, : self.kinematics.links] * self.scripts.route_mask[self.script, PLANAR, None]
        lag = (leader.sum(2) - self.scripts.route[self.script, self.ages, :2]).norm(dim=1)
        down = (points[:, 2, self.head] < _LOWEST_HEAD) | (points[:, 2, 0] < _LOWEST_ROOT)
        failed = diverged | torch.where(errand, down | (lag > _MAX_ROUTE_ERROR), self.lost(offsets, _MAX_CLIP_ERROR))
        self.priorities.note(self.frames[~errand], failed[~errand])
        return failed, torch.where(errand, lag, offsets.norm(dim=1).mean(1))

    def finished(self) -> Tensor:
        return self.ages >= self.scripts.frames[self.script]

    def worth_imagining(self, error: Tensor) -> Tensor:
        time_left = self.references.last[self.frames] - self.frames >= LEAST_FRAMES_LEFT
        return torch.where(self.on_errand, error < 0.8 * _MAX_ROUTE_ERROR, (error < _MAX_START_ERROR) & time_left)

    def recast(self, ended: Tensor, failed: Tensor) -> None:
        """Give new scripts to those whose last has ended."""
        for who in ended.nonzero()[:, 0].tolist():
            noise = torch.randn(NOISE, generator=self.generator)
            if self.errands and self.rng.random() < _ERRAND_SHARE:
                self._begin_errand(who, noise, fresh=bool(failed[who]) or self.rng.random() < 0.3)
            else:
                fresh = bool(failed[who]) or not self.errands or self.rng.random() < 0.88
                self._begin_clip(who, noise * (self.rng.random() < 0.4), fresh=fresh)
            self.ages[who] = 0
        if ended.any():
            self.refresh()

    def _forget(self, who: int) -> State:
        """Fill a character's history with its present pose, as at the start of a take."""
        rows = slice(who, who + 1)
        state: State = self.kinematics(as_tensor(self.simulator.qpos[rows]), as_tensor(self.simulator.qvel[rows]))
        self.past[who] = self.kinematics.world_points(state)[..., self.remembered]
        return state.select(0)

    def _begin_errand(self, who: int, noise: Tensor, *, fresh: bool) -> None:
        body, state = self.kinematics.body, self.state.select(who)
        if fresh:
            if self.rng.random() < 0.7:
                self.simulator.qpos[who], self.simulator.qvel[who] = body.standing, 0
            else:
                self.place(torch.tensor([who]), self.priorities.draw(1))
            state = self._forget(who)
        x, y, cos, sin = state.place.tolist()
        points = self.kinematics.split(state.features)[0]
        velocity = complex(*points[1, :2, -1].tolist()) * complex(cos, sin)
        course = Course(complex(x, y), velocity, math.atan2(sin, cos))
        errand = draw_errand(body, course, float(points[0, 2, self.head]), LENGTH, self.rng)
        self.script[who] = self.scripts.add_errand(errand, noise)

    def _begin_clip(self, who: int, noise: Tensor, *, fresh: bool) -> None:
        masks = draw_masks(self.kinematics.body, LENGTH, self.rng)
        shown = np.flatnonzero((masks.lasting | masks.keyframes)[:, PLANAR].any(0))
        frames = self.priorities.draw(12)
        if fresh:
            # A joint that is shown alone teaches little unless it is soon raised.
            later = self.references.states.features[self.references.later(frames, CONTROL_HZ), 0]
            raised = (
                self.kinematics.split(later)[0][:, 2, shown[0]].argmax()
                if len(shown) == 1 and shown[0] not in (0, self.head)
                else 0
            )
            frames = frames[raised, None]
            self.place(torch.tensor([who]), frames)
            self._forget(who)
        else:
            # Of a few clips, the one that this state could best join.
            difference = self.references.states.features[frames] - self.state.features[who]
            frames = frames[
                self.kinematics.split(difference)[0].square().sum((2, 3)).matmul(torch.tensor([6.0, 1])).argmin()
            ]
            self._carry(who, self.references.states.place[frames])
            self.frames[who] = frames
        if not set(self.hands) & set(shown):
            # The clip sets the carriage here, so a style must not be taught to mean nothing.
            noise[:STYLES] = 0
        self.script[who] = self.scripts.add_clip(int(frames), masks, noise)

    def _carry(self, who: int, place: Tensor) -> None:
        """Move a character and its history rigidly over the floor, to this place and heading."""
        (x, y, cos, sin), (to_x, to_y, to_cos, to_sin) = self.state.place[who].tolist(), place.tolist()
        turn = about_axis(2, math.atan2(to_sin, to_cos) - math.atan2(sin, cos))
        shift = np.array([to_x, to_y, 0]) - turn @ [x, y, 0]
        self.simulator.qpos[who] = self.kinematics.body.placed(self.simulator.qpos[who], turn, shift)
        self.simulator.qvel[who, :3] = turn @ self.simulator.qvel[who, :3]
        self.past[who] = as_tensor(turn) @ self.past[who] + as_tensor(shift)[:, None]
