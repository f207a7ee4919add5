"""Castings in which parts of the body are hidden from the controller, and, for the adapter, given a source."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import BLEND_FRAMES, HEIGHT, PARTS, PLANAR
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.episode_buffer import LENGTH, NONE
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.masking import blank
from maskmime.learn.envs.task_sampler import TaskSampler, TaskType
from maskmime.learn.features.body_parts import (
    ARMS,
    LEFT_ARM,
    LEFT_LEG,
    LEGS,
    RIGHT_ARM,
    RIGHT_LEG,
    TORSO,
    BodyPartMasks,
)

Parts = tuple[int, ...]
_UPPER: dict[Parts, float] = {(LEFT_ARM,): 0.2, (RIGHT_ARM,): 0.2, ARMS: 0.24, (TORSO,): 0.08, (*ARMS, TORSO): 0.1}
HIDDEN = _UPPER | {(LEFT_LEG,): 0.12, (RIGHT_LEG,): 0.12, LEGS: 0.12}
HIDDEN |= {pair: 0.02 for pair in combinations(range(len(PARTS)), 2) if pair not in HIDDEN}
"""The groups of parts that are hidden together, and how often each is drawn."""


class PartMaskSampler(TaskSampler):
    def __init__(self, stage: GoalEnv, drills: TransitionMatcher, manners: Sequence[int], share: float = 0) -> None:
        super().__init__(stage, drills, manners)
        self.share, self.regions = share, BodyPartMasks(stage.kinematics)

    def _next(self, who: int, noise: Tensor, *, failed: bool, down: bool) -> tuple[TaskType, int]:
        topic, script = super()._next(who, noise, failed=failed, down=down)
        if self._chance(self.share) and self._can_hide(topic, script, parts := self._draw_parts(HIDDEN)):
            self._hide(script, parts, -BLEND_FRAMES, LENGTH)
        return topic, script

    def _draw_parts(self, chances: dict[Parts, float]) -> Parts:
        weights = np.array(list(chances.values()))
        return list(chances)[self.rng.choice(len(chances), p=weights / weights.sum())]

    def _links(self, parts: Parts) -> Tensor:
        return self.regions.part_links[list(parts)].any(0)

    def _can_hide(self, topic: TaskType, script: int, parts: Parts) -> bool:
        scripts, arms_only = self.scripts, set(parts) <= set(ARMS)
        if topic == TaskType.RISING or (scripts.gesture[script] != NONE and not scripts.whole_body[script]):
            return False
        if topic == TaskType.SEAT or scripts.whole_body[script] or scripts.route_mask[script, HEIGHT].any():
            return arms_only
        if set(parts) & set(LEGS) and topic in (TaskType.TERRAIN_CLIP, TaskType.TERRAIN_ERRAND):
            return False
        # Something must be left to say where to go.
        shown = scripts.lasting[script, 0, PLANAR] | scripts.keyframes[script, :, PLANAR].any(0)
        return bool(scripts.route_mask[script].any() or (shown & ~self._links(parts)).any())

    def _hide(self, script: int, parts: Parts, begin: int, end: int) -> None:
        """Goals for the parts go too, as they do in a scene."""
        self.scripts.spans[script, :, list(parts)] = torch.tensor([[float(begin)], [end]])
        for table in (self.scripts.lasting, self.scripts.keyframes):
            table[script, max(0, begin) : end] &= ~self._links(parts)


class AdapterTaskSampler(PartMaskSampler):
    wanted_shares = torch.tensor([0.4, 0.36, 0.02, 0.1, 0.03, 0.04, 0, 0.05])
    floor_shares = torch.tensor([0.25, 0.75, 0, 0, 0, 0, 0, 0])

    def __init__(self, stage: GoalEnv, drills: TransitionMatcher, manners: Sequence[int]) -> None:
        super().__init__(stage, drills, manners)
        self.clips_only = False
        references, kinematics, regions = self.references, stage.kinematics, self.regions
        frames = references.starts[:: 1 + len(references.starts) // 200_000]
        ahead = references.later(frames, CONTROL_HZ)
        position, velocity = kinematics.split(references.states.features[ahead] / self.body.scale)[0].unbind(1)
        upright = (position[:, 2, regions.head] - position[:, 2, 0] > 0.55 - 0.06 * self.body.is_robot) & (
            position[:, 2, 0] > 0.7
        )
        lift = (position[:, 2, regions.hands] - position[:, 2, :1]).clamp(0, 0.6)
        pace = (velocity[..., regions.hands] - velocity[..., :1]).norm(dim=1).clamp(max=3)
        lively = (0.1 + 3 * lift + 0.5 * pace).amax(1) * (0.1 + upright) * (references.last[frames] - ahead > 0)
        travel = (references.states.place[references.later(ahead, CONTROL_HZ)] - references.states.place[frames])[:, :2]
        in_place = (travel.norm(dim=1) < 0.4) & (position[:, 2, 0] > 0.75)
        kicking = (position[:, 2, regions.ankles] > 0.3) * in_place[:, None]
        self.lively = frames[torch.multinomial(lively + 1e-6, 50_000, replacement=True, generator=stage.generator)]
        self.kicks = [frames[side] if side.any() else frames for side in kicking.T]

    def _next(self, who: int, noise: Tensor, *, failed: bool, down: bool) -> tuple[TaskType, int]:
        topic, script = super()._next(who, noise, failed=failed, down=down)
        if topic == TaskType.RISING or self.scripts.spans[script].any():
            return topic, script
        parts = self._draw_parts(_UPPER)
        parts = parts if self._can_hide(topic, script, parts) else (int(self.rng.choice(ARMS)),)
        if topic == TaskType.ERRAND and self._chance(0.15) and not self.scripts.route_mask[script, HEIGHT].any():
            leg = int(self.rng.integers(2))
            self.scripts.source[script] = self._pick(self.kicks[leg] if self._chance(0.7) else self.lively)
            self._adapt(script, (LEGS[leg],))
        elif self._can_hide(topic, script, parts):
            gestures = self.references.gestures
            looping = gestures and self._chance(0.25)
            first = self.references.gesture_frames[self.rng.choice(gestures)] if looping else self._pick(self.lively)
            self.scripts.source[script] = first
            self._adapt(script, parts)
        return topic, script

    def _adapt(self, script: int, parts: Parts, *, at_once: bool = False) -> None:
        """From about the script's start until its source runs out, or until shortly before it ends itself."""
        source, frames = self.scripts.source[script], int(self.scripts.frames[script])
        begin = -BLEND_FRAMES if at_once else int(self.rng.integers(6))
        end = min(int(self.references.last[source] - source), frames - 10 if self._chance(0.6) else LENGTH)
        self._hide(script, parts, begin, max(1, end))
        self.scripts.frames[script] = min(frames, max(1, end) + 2 * BLEND_FRAMES)

    def _clip(self, who: int, noise: Tensor, *, fresh: bool, terrain: bool) -> int:
        """Legs take their source from the clip whose route the controller is shown."""
        if self._chance(0.25):
            return super()._clip(who, noise, fresh=fresh, terrain=terrain)
        leg, both = int(self.rng.integers(2)), terrain or self._chance(0.72)
        frames = self.stage.draw(8, float(terrain))
        if not both and self._chance(0.8):
            frames = torch.tensor([self._pick(self.kicks[leg]) for _ in frames])
        if not fresh:
            frame = int(self.stage.join(who, frames[: self.rng.choice([1, 8])]))
        elif not terrain and self._chance(0.35):
            self.stage.start_at_rest(who, self.body.standing, 0j, 0)
            self.stage.refresh()
            frame, fresh = int(self.stage.join(who, frames[: self.rng.choice([1, 4])])), False
        else:
            self.stage.start_in(who, frame := int(frames[0]))
        masks = blank(self.body, LENGTH)
        masks.route[PLANAR, 0] = True
        script = self.scripts.add_clip(frame, masks, noise)
        self.scripts.source[script] = frame
        if not both and (self.scripts.route[script, 2 * CONTROL_HZ] - self.scripts.route[script, 0])[:2].norm() < 0.4:
            self.scripts.route[script] = self.scripts.route[script, 0].clone()
            self.scripts.frames[script].clamp_(max=3 * CONTROL_HZ)
        upper = self._draw_parts(_UPPER) if self._chance(0.3) else ()
        self._adapt(script, (*(LEGS if both else LEGS[leg : leg + 1]), *upper), at_once=fresh)
        return script
