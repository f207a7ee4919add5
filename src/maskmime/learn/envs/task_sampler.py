"""Chooses each character's next episode, which often goes on from where the last ended."""

import cmath
import math
from collections.abc import Sequence
from copy import deepcopy
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.body.posture import UP_HEAD
from maskmime.control.spec import LEAVE, LIE, NOISE, PLANAR, SIT, STYLES, seat_row
from maskmime.geometry.rotations import about_axis
from maskmime.learn.config import Masking
from maskmime.learn.data.gait_matching import TAKE_OFF
from maskmime.learn.data.gaits import LEAP_RUN_UP
from maskmime.learn.data.key_poses import KEY_POSE_FRAMES
from maskmime.learn.data.transition_matching import GET_UP, TransitionMatcher, seat_group
from maskmime.learn.envs.episode_buffer import JUMP, LENGTH, TextLabel
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.masking import Masks, blank, draw_masks
from maskmime.learn.envs.synthetic_tasks import ANY, Mix, arrive, draw_task
from maskmime.learn.envs.tracking_env import RETRY_LENGTH
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, MANNERS


class TaskType(IntEnum):
    """The kinds of episode, each of which has its share of training."""

    CLIP = 0
    SYNTHETIC = 1
    TERRAIN_CLIP = 2
    TERRAIN_SYNTHETIC = 3
    MANNER = 4
    GESTURE = 5
    GET_UP = 6
    SEAT = 7
    GAIT = 8
    KEY_POSE = 9


def shares_of(**shares: float) -> Tensor:
    """Of the characters, and of the model rollouts, for each type of task."""
    return torch.tensor([shares.get(task_type.name, 0.0) for task_type in TaskType])


SHARES = shares_of(
    CLIP=0.37,
    SYNTHETIC=0.075,
    TERRAIN_CLIP=0.025,
    TERRAIN_SYNTHETIC=0.06,
    MANNER=0.025,
    GESTURE=0.04,
    GET_UP=0.095,
    SEAT=0.095,
    GAIT=0.11,
    KEY_POSE=0.105,
)
_GAITS: Mix = {"strafe": 0.42, "sprint": 0.13, "leap": 0.27, "stay": 0.18}
_LOADED = (TaskType.CLIP, TaskType.SYNTHETIC, TaskType.GESTURE)
_HEAVIEST_LOAD = 5.0
"""Kilograms on each wrist."""
_ON_TERRAIN: Mix = {"steer": 0.48, "path": 0.44, "stand": 0.03, "reach": 0.05}
_ON_THE_MOVE: Mix = {"steer": 0.62, "path": 0.3, "stand": 0.08}
_WITH_AN_ARM: Mix = {"steer": 0.35, "path": 0.1, "stay": 0.45, "reach": 0.1}
_UPRIGHT_HEAD = 1.3
_POSE_MISSED = 0.14
"""Metres by which a key pose's worst joint is off."""
_NOISY_SHARE = 0.35
"""Of clips, which are played with noise in the latent."""
_PRACTICE = {"kick": 2.0, "jump": 4.0, "squat": 1.5, "pick": 2.0, "dance": 2.5, "wave": 1.0, "punch": 1.0, "bow": 1.0}
"""How often each action is drawn, beside a pose that is simply held."""


class TaskSampler:
    """Resets characters, and draws their episodes so that each `TaskType` keeps its share."""

    wanted_shares = SHARES
    floor_shares = shares_of(CLIP=0.45, SYNTHETIC=0.55)

    def __init__(
        self,
        env: GoalEnv,
        transitions: TransitionMatcher,
        manners: Sequence[int],
        masking: Masking = "mixed",
        always_noisy: bool = False,
    ) -> None:
        self.masking = masking
        self.noisy_share = 1.0 if always_noisy else _NOISY_SHARE
        self.env = env
        self.transitions = transitions
        self.manners = manners
        self.motion_lib = env.motion_lib
        self.episodes = env.episodes
        self.terrain = env.terrain
        self.body = env.kinematics.body
        self.hands = set(self.body.indices(*self.body.joint_sets["hands"]))
        self.task_types = torch.zeros(env.count, dtype=torch.long)
        self.sitters: dict[int, tuple[int, int | None]] = {}
        """The seat of each character that has one, and its aim there; None while it is on its way."""
        self.shown: dict[int, Masks] = {}
        """What each character was shown of its last clip."""
        if self.terrain.is_flat:
            self.wanted_shares = self.floor_shares
        lacking = {
            TaskType.TERRAIN_CLIP: not len(self.motion_lib.terrain_starts),
            TaskType.MANNER: not manners,
            TaskType.GESTURE: not self.motion_lib.gestures,
            TaskType.SEAT: not transitions.has_seats,
            TaskType.GAIT: not len(self.motion_lib.strafe_starts),
            TaskType.KEY_POSE: not len(self.motion_lib.key_pose_starts),
        }
        self.shares = self.wanted_shares.numpy() * [not lacking.get(task_type) for task_type in TaskType]
        self.clips_only = True

    def begin(self) -> None:
        env = self.env
        self.rng = np.random.default_rng(self.env.generator.initial_seed())
        everyone = torch.ones(env.count, dtype=torch.bool)
        self.resample(everyone, everyone)
        # So that they do not all end together.
        self.episodes.frames[env.episode] = self.episodes.frames[env.episode].minimum(5 + torch.arange(env.count))

    def resample(self, ended: Tensor, failed: Tensor) -> None:
        """Give new episodes to those whose last has ended."""
        if not ended.any():
            return
        env = self.env
        down = self.env.down()
        for env_id in ended.nonzero()[:, 0].tolist():
            noise = torch.randn(NOISE, generator=env.generator)
            self.task_types[env_id], env.episode[env_id] = self._next(
                env_id, noise, failed=bool(failed[env_id]), down=bool(down[env_id])
            )
            env.ages[env_id] = 0
            if self.task_types[env_id] in _LOADED and self._chance(env.settings.load_share):
                held = [[1, 1], [1, 0], [0, 1]][self.rng.choice(3, p=[0.6, 0.2, 0.2])]
                self.episodes.loads[env.episode[env_id]] = self.rng.uniform(0.5, _HEAVIEST_LOAD) * torch.tensor(held)
        env.refresh()

    def _chance(self, chance: float) -> bool:
        return self.rng.random() < chance

    def _pick(self, frames: Tensor) -> int:
        return int(frames[self.rng.integers(len(frames))])

    def _next(self, env_id: int, noise: Tensor, *, failed: bool, down: bool) -> tuple[TaskType, int]:
        if self.clips_only:
            return TaskType.CLIP, self._clip(env_id, noise, fresh=True, on_terrain=False)
        wanting = self.shares * self.env.count / self.shares.sum() - np.bincount(
            self.task_types, minlength=len(TaskType)
        )
        wanting[self.task_types[env_id]] += 1
        sitter = self.sitters.pop(env_id, None)
        position = self.env.root_state(env_id).position
        if sitter and not failed and self._chance(0.85):
            if sitter[1] == LEAVE and self.env.head_height(env_id) > UP_HEAD:
                return TaskType.SEAT, self._synthetic(env_id, noise, {"walk off": 1}, None, TextLabel())
            return TaskType.SEAT, self._use_seat(env_id, sitter[0], self._next_aim(*sitter), noise)
        stuck = self.task_types[env_id] == TaskType.GET_UP and self.env.head_height(env_id) < _UPRIGHT_HEAD
        fallen = ((down and failed) or stuck) and self.env.state.features[env_id].isfinite().all()
        if fallen and self.shares[TaskType.GET_UP] and wanting[TaskType.GET_UP] > -1 and self._chance(0.7):
            return TaskType.GET_UP, self.episodes.add_transition(GET_UP, None, int(self.rng.integers(90, 140)), noise)
        lost = failed and self.task_types[env_id] == TaskType.CLIP and env_id in self.shown
        retry_share = self.env.settings.retry_share
        if lost and self._chance(retry_share):
            return TaskType.CLIP, self._retry(env_id)
        if self.task_types[env_id] == TaskType.KEY_POSE and self._misses_pose(env_id) and self._chance(retry_share):
            first = int(self.episodes.first[self.env.episode[env_id]])
            return TaskType.KEY_POSE, self._key_pose(env_id, noise, first)
        wanting = np.where(self.shares > 0, wanting + self.rng.normal(0, 0.7, len(TaskType)), -np.inf)
        task_type = TaskType(int(wanting.argmax()))
        able = not failed and self.env.head_height(env_id) > 0.75 * _UPRIGHT_HEAD * self.body.scale and not sitter
        in_the_open = able and self.terrain.in_the_open(position)
        if task_type in (TaskType.CLIP, TaskType.TERRAIN_CLIP):
            fresh = task_type == TaskType.TERRAIN_CLIP or not in_the_open or self._chance(0.8)
            return task_type, self._clip(env_id, noise, fresh=fresh, on_terrain=task_type == TaskType.TERRAIN_CLIP)
        if task_type == TaskType.GET_UP:
            return task_type, self._get_up(env_id, noise)
        if task_type == TaskType.SEAT:
            return task_type, self._come_to_seat(env_id, noise)
        if task_type == TaskType.GAIT:
            return task_type, self._gait(env_id, noise, goes_on=in_the_open)
        if task_type == TaskType.KEY_POSE:
            return task_type, self._key_pose(env_id, noise, self._pick(self.motion_lib.key_pose_starts))
        on_terrain = task_type == TaskType.TERRAIN_SYNTHETIC or (task_type != TaskType.SYNTHETIC and self._chance(0.12))
        if not (able and self.terrain.in_patchwork(position) if on_terrain else in_the_open) or self._chance(0.2):
            self._stand(env_id, on_terrain=on_terrain)
        if task_type == TaskType.GESTURE:
            return task_type, self._gesture(env_id, noise, on_terrain=on_terrain)
        label = TextLabel(manner=int(self.rng.choice(self.manners))) if task_type == TaskType.MANNER else TextLabel()
        if task_type == TaskType.MANNER:
            speed = MANNERS[label.manner].speed if self._chance(0.8) else 1.0
            return task_type, self._synthetic(env_id, noise, _ON_THE_MOVE, speed, self._with_arms(label, 0.1))
        return task_type, self._synthetic(
            env_id, noise, _ON_TERRAIN if on_terrain else ANY, None, self._with_arms(label, 0.04)
        )

    def _stand(self, env_id: int, *, on_terrain: bool) -> None:
        if self._chance(0.75 if on_terrain else 0.3):
            self.env.start_in(env_id, int(self.env.draw(1, float(on_terrain))))
        else:
            spot = self.terrain.spot(self.rng, level=True) if on_terrain else 0j
            self.env.start_at_rest(env_id, self.body.standing, spot, self.rng.uniform(0, math.tau))

    def _synthetic(self, env_id: int, noise: Tensor, mix: Mix, speed: float | None, label: TextLabel) -> int:
        root = self.env.root_state(env_id)
        height = self.env.head_height(env_id)
        synthetic = draw_task(self.body, self.terrain.surface, root, height, LENGTH, self.rng, mix, speed)
        if synthetic.masks.lasting.any() and label.gesture >= 0:
            # A hand cannot both reach and gesture.
            reaching = {self.body.names[link] for link in np.flatnonzero(synthetic.masks.lasting.any((0, 1)))}
            part = self.body.parts.get(GESTURES[label.gesture].part, self.body.names)
            label = TextLabel(label.manner) if reaching & set(part) else label
        episode = self.episodes.add_task(synthetic, noise)
        self.episodes.set_text(episode, label)
        if label.gesture >= 0 and not synthetic.masks.lasting.any():
            self.episodes.frames[episode] = int(self.rng.integers(*((80, 130) if label.whole_body else (40, 100))))
        return episode

    def _gait(self, env_id: int, noise: Tensor, *, goes_on: bool) -> int:
        """A strafe, a sprint or a leap, often from within one; or an idle."""
        kind = str(self.rng.choice(list(_GAITS), p=list(_GAITS.values())))
        if kind == "leap" and len(self.motion_lib.leap_starts):
            return self._leap(env_id, noise, goes_on=goes_on)
        kind = "sprint" if kind == "leap" else kind
        starts = {"strafe": self.motion_lib.strafe_starts, "sprint": self.motion_lib.sprint_starts}.get(kind)
        if starts is not None and len(starts) and self._chance(0.55):
            self.env.start_in(env_id, self._pick(starts))
        elif not goes_on or self._chance(0.5):
            self.env.start_at_rest(env_id, self.body.standing, 0j, self.rng.uniform(0, math.tau))
        episode = self._synthetic(env_id, noise, {kind: 1}, None, TextLabel())
        if kind == "stay":
            self.episodes.idle_clock[episode] = self.rng.uniform(1, 120 * CONTROL_HZ)
        return episode

    def _leap(self, env_id: int, noise: Tensor, *, goes_on: bool) -> int:
        """From within one, or from the gait that it has."""
        clock = 0
        if abs(self.env.root_state(env_id).velocity) < 0.8 or not goes_on:
            self.env.start_in(env_id, frame := self._pick(self.motion_lib.leap_starts))
            since = frame - int(self.motion_lib.first[frame]) - LEAP_RUN_UP
            clock = (since + TAKE_OFF + int(self.rng.integers(-5, 6))) % LOOP_FRAMES
        return self._synthetic(env_id, noise, {"run on": 1}, None, TextLabel(gesture=JUMP, clock=clock))

    def _misses_pose(self, env_id: int) -> bool:
        return bool(self.env.offsets()[env_id].norm(dim=0).max() > _POSE_MISSED)

    def _key_pose(self, env_id: int, noise: Tensor, first: int) -> int:
        """A whole pose as a lone keyframe, from standing. One that ends at rest is then held."""
        masks = blank(self.body, LENGTH)
        masks.keyframes[KEY_POSE_FRAMES] = True
        masks.lasting[KEY_POSE_FRAMES:] = self.motion_lib.last[first] - first > KEY_POSE_FRAMES + 1
        self.env.start_in(env_id, first)
        return self.episodes.add_clip(first, masks, noise * self._chance(0.7))

    def _with_arms(self, label: TextLabel, chance: float) -> TextLabel:
        arms = [index for index in self.motion_lib.gestures if "arm" in GESTURES[index].part]
        return label._replace(gesture=int(self.rng.choice(arms))) if arms and self._chance(chance) else label

    def _gesture(self, env_id: int, noise: Tensor, *, on_terrain: bool) -> int:
        practice = np.array([_PRACTICE.get(GESTURES[index].action, 0.5) for index in self.motion_lib.gestures])
        gesture = int(self.rng.choice(self.motion_lib.gestures, p=practice / practice.sum()))
        clock = int(self.rng.integers(LOOP_FRAMES)) if self._chance(0.35) else 0
        if GESTURES[gesture].part != "whole":
            return self._synthetic(env_id, noise, _WITH_AN_ARM, 1.05, TextLabel(gesture=gesture, clock=clock))
        if self._chance(0.08):
            return self._synthetic(env_id, noise, {"steer": 1}, 1.0, TextLabel(gesture=gesture))
        if clock and not on_terrain:
            self.env.start_in(env_id, int(self.motion_lib.gesture_frames[gesture]) + clock)
        elif abs(self.env.root_state(env_id).velocity) > 0.6 and self._chance(0.7):
            self.env.start_at_rest(env_id, self.body.standing, 0j, 0)
        label = TextLabel(gesture=gesture, whole_body=True, clock=clock * (not on_terrain))
        return self._synthetic(env_id, noise, {"stay": 1}, None, label)

    def _get_up(self, env_id: int, noise: Tensor) -> int:
        frames = self.transitions.of_group(GET_UP)
        frame = self._pick(frames)
        if self._chance(0.3):
            self.env.start_in(env_id, frame)
        else:
            if self._chance(0.25):
                pose = self.motion_lib.qpos[self.motion_lib.first[frame]].numpy()
            elif self._chance(0.65):
                # Any captured pose, tipped over, lands with its limbs as a fall leaves them.
                tipped = about_axis(1, self.rng.uniform(1.1, 1.6)) @ about_axis(2, self.rng.uniform(0, math.tau))
                pose = self.motion_lib.qpos[self._pick(self.motion_lib.starts)].numpy().astype(float)
                pose[:3] = 0
                pose = self.body.placed(pose, tipped, np.zeros(3))
            else:
                pose = self.body.placed(self.body.lying, about_axis(0, self.rng.uniform(0, math.tau)), np.zeros(3))
            spot = self.terrain.spot(self.rng) if self._chance(0.15) else 0j
            self.env.start_at_rest(env_id, pose, spot, self.rng.uniform(0, math.tau))
        return self.episodes.add_transition(GET_UP, None, int(self.rng.integers(80, 135)), noise)

    def _next_aim(self, number: int, aim: int | None) -> int:
        is_sofa = self.terrain.seats[number].kind == "sofa"
        if aim is None:
            return LIE if is_sofa and self._chance(0.65) else SIT
        return SIT if aim == LIE else LIE if aim == SIT and is_sofa and self._chance(0.3) else LEAVE

    def _come_to_seat(self, env_id: int, noise: Tensor) -> int:
        number = int(self.rng.integers(len(self.terrain.seats)))
        seat = self.terrain.seats[number]
        aim = self._next_aim(number, None)
        if self._chance(0.3):
            spot = seat.in_front(0.25) + cmath.rect(self.rng.uniform(0, 0.8), seat.facing + self.rng.uniform(-1.4, 1.4))
            self.env.start_at_rest(env_id, self.body.standing, spot, self.rng.uniform(0, math.tau))
            self.sitters[env_id] = number, None
            return self.episodes.add_task(arrive(self.body, self.env.root_state(env_id), seat, LENGTH, self.rng), noise)
        if self._chance(0.5):
            aim = LEAVE if self._chance(0.3) else aim
            self.env.start_in(env_id, self._pick(self.transitions.of_group(seat_group(number, aim))))
        else:
            spot = seat.in_front() + complex(*self.rng.normal(0, 0.05, 2))
            self.env.start_at_rest(env_id, self.body.standing, spot, seat.facing + self.rng.normal(0, 0.18))
        return self._use_seat(env_id, number, aim, noise)

    def _use_seat(self, env_id: int, number: int, aim: int, noise: Tensor) -> int:
        self.sitters[env_id] = number, aim
        frames = int(self.rng.integers(*{SIT: (45, 100), LIE: (65, 120), LEAVE: (30, 65)}[aim]))
        episode = self.episodes.add_transition(
            seat_group(number, aim), seat_row(self.terrain.seats[number], aim), frames, noise
        )
        self.episodes.set_text(episode, self._with_arms(TextLabel(), 0.15 * (aim == SIT)))
        return episode

    def _clip(self, env_id: int, noise: Tensor, *, fresh: bool, on_terrain: bool) -> int:
        env = self.env
        kinematics = self.env.kinematics
        states = self.motion_lib.states
        frames = env.draw(12, float(on_terrain))
        is_range = bool(fresh and self.motion_lib.is_range[frames[0]])
        masks = draw_masks(self.body, LENGTH, self.rng, 0.5 * on_terrain, self.masking, is_range=is_range)
        shown = np.flatnonzero((masks.lasting | masks.keyframes)[:, PLANAR].any(0))
        if fresh:
            frame = frames[0]
            if len(shown) == 1 and shown[0] not in (0, env.head):
                # A joint that is shown alone teaches little unless it is soon raised.
                later = states.features[self.motion_lib.later(frames, CONTROL_HZ), 0]
                frame = frames[kinematics.split(later)[0][:, 2, shown[0]].argmax()]
            env.start_in(env_id, int(frame))
        else:
            frame = env.join(env_id, frames)
        noise = noise * self._chance(self.noisy_share)
        if not self.hands & set(shown):
            # The clip sets the posture here, so a style must not be taught to mean nothing.
            noise[:STYLES] = 0
        self.shown[env_id] = deepcopy(masks)
        return self.episodes.add_clip(int(frame), masks, noise)

    def _retry(self, env_id: int) -> int:
        env = self.env
        frame = int(env.shortly_before(env.frames[env_id]))
        env.start_in(env_id, frame)
        episode = self.episodes.add_clip(frame, deepcopy(self.shown[env_id]), self.episodes.noise[env.episode[env_id]])
        self.episodes.frames[episode].clamp_(max=RETRY_LENGTH)
        return episode
