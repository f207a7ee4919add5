"""Task samplers in which parts of the body are hidden from the controller, and, for the adapter, given a source."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ, Robot
from maskmime.control.spec import BLEND_FRAMES, HEIGHT, PARTS, PLANAR
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.episode_buffer import LENGTH, NONE, TextLabel
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.masking import blank
from maskmime.learn.envs.synthetic_tasks import ANY, Mix
from maskmime.learn.envs.task_sampler import TaskSampler, TaskType, shares_of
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
_LONE_LEG_SHARE = 0.75
_JUMPING_SHARE = 0.55


class PartMaskSampler(TaskSampler):
    """Hides some parts of the body in a `share` of the episodes."""

    def __init__(self, *arguments: Any, share: float = 0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.share = share
        self.body_parts = BodyPartMasks(self.env.kinematics)

    def _next(self, env_id: int, noise: Tensor, *, failed: bool, down: bool) -> tuple[TaskType, int]:
        task_type, episode = super()._next(env_id, noise, failed=failed, down=down)
        if self._chance(self.share) and self._can_hide(task_type, episode, parts := self._draw_parts(HIDDEN)):
            self._hide(episode, parts, -BLEND_FRAMES, LENGTH)
        return task_type, episode

    def _draw_parts(self, chances: dict[Parts, float]) -> Parts:
        weights = np.array(list(chances.values()))
        return list(chances)[self.rng.choice(len(chances), p=weights / weights.sum())]

    def _links(self, parts: Parts) -> Tensor:
        return self.body_parts.part_links[list(parts)].any(0)

    def _can_hide(self, task_type: TaskType, episode: int, parts: Parts) -> bool:
        episodes = self.episodes
        arms_only = set(parts) <= set(ARMS)
        if task_type in (TaskType.GET_UP, TaskType.KEY_POSE):
            return False
        if task_type == TaskType.CLIP and self.motion_lib.is_range[episodes.first[episode]]:
            return False
        if episodes.gesture[episode] != NONE and not episodes.whole_body[episode]:
            return False
        if task_type == TaskType.SEAT or episodes.whole_body[episode] or episodes.route_mask[episode, HEIGHT].any():
            return arms_only
        if set(parts) & set(LEGS) and task_type in (TaskType.TERRAIN_CLIP, TaskType.TERRAIN_SYNTHETIC):
            return False
        # Something must be left to say where to go.
        shown = episodes.lasting[episode, 0, PLANAR] | episodes.keyframes[episode, :, PLANAR].any(0)
        return bool(episodes.route_mask[episode].any() or (shown & ~self._links(parts)).any())

    def _hide(self, episode: int, parts: Parts, begin: int, end: int) -> None:
        """Goals for the parts go too, as they do in a scene."""
        self.episodes.spans[episode, :, list(parts)] = torch.tensor([[float(begin)], [end]])
        for table in (self.episodes.lasting, self.episodes.keyframes):
            table[episode, max(0, begin) : end] &= ~self._links(parts)


class AdapterTaskSampler(PartMaskSampler):
    """Hides parts in every episode that allows it, and gives them a source to follow."""

    wanted_shares = shares_of(
        CLIP=0.37,
        SYNTHETIC=0.37,
        TERRAIN_CLIP=0.015,
        TERRAIN_SYNTHETIC=0.025,
        MANNER=0.01,
        GESTURE=0.02,
        SEAT=0.15,
        GAIT=0.04,
    )
    floor_shares = shares_of(CLIP=0.25, SYNTHETIC=0.75)

    def __init__(self, env: GoalEnv, transitions: TransitionMatcher, manners: Sequence[int]) -> None:
        super().__init__(env, transitions, manners)
        self.clips_only = False
        motion_lib = self.motion_lib
        kinematics = env.kinematics
        body_parts = self.body_parts
        frames = motion_lib.starts[:: 1 + len(motion_lib.starts) // 200_000]
        ahead = motion_lib.later(frames, CONTROL_HZ)
        position, velocity = kinematics.split(motion_lib.states.features[ahead] / self.body.scale)[0].unbind(1)
        # For its size, a robot's head is nearer to its pelvis.
        least_trunk = 0.55 - 0.06 * isinstance(self.body, Robot)
        upright = (position[:, 2, body_parts.head] - position[:, 2, 0] > least_trunk) & (position[:, 2, 0] > 0.7)
        lift = (position[:, 2, body_parts.hands] - position[:, 2, :1]).clamp(0, 0.6)
        pace = (velocity[..., body_parts.hands] - velocity[..., :1]).norm(dim=1).clamp(max=3)
        lively = (0.1 + 3 * lift + 0.5 * pace).amax(1) * (0.1 + upright) * (motion_lib.last[frames] - ahead > 0)
        travel = (
            motion_lib.states.heading_frame[motion_lib.later(ahead, CONTROL_HZ)]
            - motion_lib.states.heading_frame[frames]
        )[:, :2]
        in_place = (travel.norm(dim=1) < 0.4) & (position[:, 2, 0] > 0.75)
        ankles = position[:, 2, body_parts.ankles]
        on_one_leg = (ankles.flip(1) < 0.2) & (position[:, 2, :1] > 0.75)
        # A high, quick kick is brief, so its few frames count for more than those of a leg that is held up.
        swing = velocity[..., body_parts.ankles].norm(dim=1).clamp(max=4)
        lifting = on_one_leg * (ankles - 0.27).clamp(0, 0.7) * (0.5 + swing) * (0.3 + upright)[:, None]
        distance = travel.norm(dim=1, keepdim=True)
        kicking = lifting * (distance < 0.8)
        stepping = lifting * (ankles > 0.38) * (distance > 0.6) * (distance < 2.4)
        jumping = (ankles.amin(1) > 0.18) & in_place & upright
        self.jumps = frames[jumping] if jumping.any() else frames
        hopping = (ankles > 0.14) & (ankles.flip(1) - ankles > 0.2) & (in_place & upright)[:, None]
        self.hops = [frames[own] if own.any() else self.jumps for own in hopping.T]
        """For each leg, the frames a second before the clip hops on it."""
        self.lively = frames[torch.multinomial(lively + 1e-6, 50_000, replacement=True, generator=env.generator)]
        walking = upright & (velocity[:, 0, 0] > 0.5) & (velocity[:, 0, 0] < 1.7) & (travel.norm(dim=1) > 1.2)
        self.walks = ahead[walking] if walking.any() else frames
        swinging = upright * pace.mean(1) * (velocity[:, 0, 0] > 0.5)
        self.swings = frames[torch.multinomial(swinging + 1e-9, 10_000, replacement=True, generator=env.generator)]
        self.kicks, self.high_kicks, self.high_steps = (
            frames[torch.multinomial(chances.T + 1e-9, 10_000, replacement=True, generator=env.generator)]
            for chances in (kicking, kicking * (ankles - 0.5).clamp(0, 0.5), stepping)
        )

    def _next(self, env_id: int, noise: Tensor, *, failed: bool, down: bool) -> tuple[TaskType, int]:
        task_type, episode = super()._next(env_id, noise, failed=failed, down=down)
        if task_type == TaskType.GET_UP or self.episodes.spans[episode].any():
            return task_type, episode
        if task_type == TaskType.SEAT and self._chance(0.7) and self._can_hide(task_type, episode, ARMS):
            # Arms that swing as in a walk catch on the thighs and the seat.
            self.episodes.source[episode] = self._pick(self.swings)
            self._adapt(episode, ARMS)
            return task_type, episode
        parts = self._draw_parts(_UPPER)
        parts = parts if self._can_hide(task_type, episode, parts) else (int(self.rng.choice(ARMS)),)
        if self._can_hide(task_type, episode, parts):
            gestures = self.motion_lib.gestures
            looping = gestures and self._chance(0.25)
            first = self.motion_lib.gesture_frames[self.rng.choice(gestures)] if looping else self._pick(self.lively)
            self.episodes.source[episode] = first
            self._adapt(episode, parts)
        return task_type, episode

    def _synthetic(self, env_id: int, noise: Tensor, mix: Mix, speed: float | None, label: TextLabel) -> int:
        """Some are of one leg that is held up, or kicks, steps high or walks, begun anywhere in a stride."""
        if mix is not ANY or not self._chance(_LONE_LEG_SHARE):
            return super()._synthetic(env_id, noise, mix, speed, label)
        env = self.env
        leg = int(self.rng.integers(2))
        if abs(env.root_state(env_id).velocity) < 0.4 and self._chance(0.75):
            env.start_in(env_id, self._pick(self.walks))
        if self._chance(0.72):
            # As the planner does, it stops for a leg that stays on the spot.
            held = self.motion_lib.held_leg_starts[leg]
            mix, sources = {"stay": 1.0}, held if len(held) and self._chance(0.62) else self.kicks[leg]
        else:
            mix, sources = {"walk on": 0.75, "steer": 0.25}, self.high_steps[leg] if self._chance(0.8) else self.walks
        episode = super()._synthetic(env_id, noise, mix, 1.05, TextLabel())
        self.episodes.source[episode] = self._pick(sources)
        self.episodes.frames[episode] = int(self.rng.integers(70, 110))
        self._adapt(episode, (LEGS[leg],))
        return episode

    def _jump_and_kick(self, env_id: int, noise: Tensor) -> int:
        """The whole body follows a jump, but for one leg, whose kick comes at any moment of that."""
        leg = int(self.rng.integers(2))
        self.env.start_in(env_id, frame := self._pick(self.hops[leg] if self._chance(0.55) else self.jumps))
        masks = blank(self.body, LENGTH)
        masks.lasting[:] = True
        if self._chance(0.6):
            # As the planner does in a stumble, which such a leg soon causes.
            masks.lasting[self.rng.integers(2 * CONTROL_HZ) :] = self.body.mask_of("vr")
        episode = self.episodes.add_clip(frame, masks, noise)
        kick = self._pick((self.high_kicks if self._chance(0.7) else self.kicks)[leg])
        self.episodes.source[episode] = max(kick - int(self.rng.integers(25)), int(self.motion_lib.first[kick]))
        self.episodes.frames[episode].clamp_(max=3 * CONTROL_HZ)
        self._adapt(episode, (LEGS[leg],))
        return episode

    def _adapt(self, episode: int, parts: Parts, *, at_once: bool = False) -> None:
        """From about the episode's start until its source runs out, or until shortly before it ends itself."""
        source = self.episodes.source[episode]
        frames = int(self.episodes.frames[episode])
        begin = -BLEND_FRAMES if at_once else int(self.rng.integers(6))
        end = min(int(self.motion_lib.last[source] - source), frames - 10 if self._chance(0.6) else LENGTH)
        self._hide(episode, parts, begin, max(1, end))
        self.episodes.frames[episode] = min(frames, max(1, end) + 2 * BLEND_FRAMES)

    def _clip(self, env_id: int, noise: Tensor, *, fresh: bool, on_terrain: bool) -> int:
        """Legs take their source from the clip whose route the controller is shown."""
        if not on_terrain and self._chance(_JUMPING_SHARE):
            return self._jump_and_kick(env_id, noise)
        if self._chance(0.25):
            return super()._clip(env_id, noise, fresh=fresh, on_terrain=on_terrain)
        leg = int(self.rng.integers(2))
        both = on_terrain or self._chance(0.72)
        frames = self.env.draw(8, float(on_terrain))
        if not both and self._chance(0.8):
            frames = torch.tensor([self._pick(self.kicks[leg]) for _ in frames])
        if not fresh:
            frame = int(self.env.join(env_id, frames[: self.rng.choice([1, 8])]))
        elif not on_terrain and self._chance(0.35):
            self.env.start_at_rest(env_id, self.body.standing, 0j, 0)
            self.env.refresh()
            frame = int(self.env.join(env_id, frames[: self.rng.choice([1, 4])]))
            fresh = False
        else:
            self.env.start_in(env_id, frame := int(frames[0]))
        masks = blank(self.body, LENGTH)
        masks.route[PLANAR, 0] = True
        episode = self.episodes.add_clip(frame, masks, noise)
        self.episodes.source[episode] = frame
        if (
            not both
            and (self.episodes.route[episode, 2 * CONTROL_HZ] - self.episodes.route[episode, 0])[:2].norm() < 0.4
        ):
            self.episodes.route[episode] = self.episodes.route[episode, 0].clone()
            self.episodes.frames[episode].clamp_(max=3 * CONTROL_HZ)
        upper = self._draw_parts(_UPPER) if self._chance(0.3) else ()
        self._adapt(episode, (*(LEGS if both else LEGS[leg : leg + 1]), *upper), at_once=fresh)
        return episode
