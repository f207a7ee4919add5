"""Chooses each character's next script, so that every topic has its share, often going on from where the last ended."""

import cmath
import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import LEAVE, LIE, NOISE, PLANAR, SIT, STYLES, seat_row
from maskmime.geometry.rotations import about_axis
from maskmime.learn.config import Masking
from maskmime.learn.data.transition_matching import RISING, TransitionMatcher, seat_group
from maskmime.learn.envs.episode_buffer import LENGTH, TextLabel
from maskmime.learn.envs.goal_env import GoalEnv
from maskmime.learn.envs.masking import draw_masks
from maskmime.learn.envs.synthetic_tasks import ANY, Mix, arrive, draw_errand
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, MANNERS


class TaskType(IntEnum):
    CLIP = 0
    ERRAND = 1
    TERRAIN_CLIP = 2
    TERRAIN_ERRAND = 3
    MANNER = 4
    GESTURE = 5
    RISING = 6
    SEAT = 7


SHARES = torch.tensor([0.38, 0.07, 0.07, 0.12, 0.06, 0.09, 0.12, 0.09])
"""Of the characters, and of the imagined rollouts, for each topic."""
_ON_TERRAIN: Mix = {"steer": 0.48, "path": 0.44, "stand": 0.03, "reach": 0.05}
_ON_THE_MOVE: Mix = {"steer": 0.62, "path": 0.3, "stand": 0.08}
_WITH_AN_ARM: Mix = {"steer": 0.35, "path": 0.1, "stay": 0.45, "reach": 0.1}
_UPRIGHT_HEAD = 1.3
_PRACTICE = {"kick": 2.0, "jump": 4.0, "squat": 1.5, "pick": 2.0, "dance": 2.5, "wave": 1.0, "punch": 1.0, "bow": 1.0}
"""How often each action is drawn, beside a pose that is simply held."""


class TaskSampler:
    wanted_shares, floor_shares = SHARES, torch.tensor([0.45, 0.55, 0, 0, 0, 0, 0, 0])
    masking: Masking = "mixed"
    noisy_share = 0.35
    """Of clips, which are played with noise in the latent."""

    def __init__(self, stage: GoalEnv, drills: TransitionMatcher, manners: Sequence[int]) -> None:
        self.stage, self.drills, self.manners = stage, drills, manners
        self.references, self.scripts, self.playground = stage.references, stage.scripts, stage.playground
        self.body = stage.kinematics.body
        self.hands = set(self.body.indices(*self.body.joint_sets["hands"]))
        self.topics = torch.zeros(stage.count, dtype=torch.long)
        self.sitters: dict[int, tuple[int, int | None]] = {}
        """The seat of each character that has one, and its aim there; None while it is on its way."""
        if self.playground.is_flat:
            self.wanted_shares = self.floor_shares
        lacking = {
            TaskType.TERRAIN_CLIP: not len(self.references.terrain_starts),
            TaskType.MANNER: not manners,
            TaskType.GESTURE: not self.references.gestures,
            TaskType.SEAT: not drills.has_seats,
        }
        self.shares = self.wanted_shares.numpy() * [not lacking.get(topic) for topic in TaskType]
        self.clips_only = True

    def begin(self) -> None:
        stage, self.rng = self.stage, np.random.default_rng(self.stage.generator.initial_seed())
        everyone = torch.ones(stage.count, dtype=torch.bool)
        self.recast(everyone, everyone)
        # So that they do not all end together.
        self.scripts.frames[stage.script] = self.scripts.frames[stage.script].minimum(5 + torch.arange(stage.count))

    def recast(self, ended: Tensor, failed: Tensor) -> None:
        """Give new scripts to those whose last has ended."""
        if not ended.any():
            return
        stage, down = self.stage, self.stage.down()
        for who in ended.nonzero()[:, 0].tolist():
            noise = torch.randn(NOISE, generator=stage.generator)
            self.topics[who], stage.script[who] = self._next(who, noise, failed=bool(failed[who]), down=bool(down[who]))
            stage.ages[who] = 0
        stage.refresh()

    def _chance(self, chance: float) -> bool:
        return self.rng.random() < chance

    def _pick(self, frames: Tensor) -> int:
        return int(frames[self.rng.integers(len(frames))])

    def _next(self, who: int, noise: Tensor, *, failed: bool, down: bool) -> tuple[TaskType, int]:
        if self.clips_only:
            return TaskType.CLIP, self._clip(who, noise, fresh=True, terrain=False)
        wanting = self.shares * self.stage.count / self.shares.sum() - np.bincount(self.topics, minlength=len(TaskType))
        wanting[self.topics[who]] += 1
        sitter, position = self.sitters.pop(who, None), self.stage.course(who).position
        if sitter and not failed and sitter[1] != LEAVE and self._chance(0.85 if sitter[1] is None else 0.75):
            return TaskType.SEAT, self._use_seat(who, sitter[0], self._next_aim(*sitter), noise)
        if down and failed and self.shares[TaskType.RISING] and wanting[TaskType.RISING] > -1 and self._chance(0.7):
            return TaskType.RISING, self.scripts.add_drill(RISING, None, int(self.rng.integers(100, 160)), noise)
        wanting = np.where(self.shares > 0, wanting + self.rng.normal(0, 0.7, len(TaskType)), -np.inf)
        topic = TaskType(int(wanting.argmax()))
        able = not failed and self.stage.head_height(who) > 0.75 * _UPRIGHT_HEAD * self.body.scale and not sitter
        in_the_open = able and self.playground.in_the_open(position)
        if topic in (TaskType.CLIP, TaskType.TERRAIN_CLIP):
            fresh = topic == TaskType.TERRAIN_CLIP or not in_the_open or self._chance(0.8)
            return topic, self._clip(who, noise, fresh=fresh, terrain=topic == TaskType.TERRAIN_CLIP)
        if topic == TaskType.RISING:
            return topic, self._rise(who, noise)
        if topic == TaskType.SEAT:
            return topic, self._come_to_seat(who, noise)
        terrain = topic == TaskType.TERRAIN_ERRAND or (topic != TaskType.ERRAND and self._chance(0.12))
        if not (able and self.playground.in_patchwork(position) if terrain else in_the_open) or self._chance(0.2):
            self._stand(who, terrain=terrain)
        if topic == TaskType.GESTURE:
            return topic, self._gesture(who, noise, terrain=terrain)
        words = TextLabel(manner=int(self.rng.choice(self.manners))) if topic == TaskType.MANNER else TextLabel()
        if topic == TaskType.MANNER:
            speed = MANNERS[words.manner].speed if self._chance(0.8) else 1.0
            return topic, self._errand(who, noise, _ON_THE_MOVE, speed, self._with_arms(words, 0.1))
        return topic, self._errand(who, noise, _ON_TERRAIN if terrain else ANY, None, self._with_arms(words, 0.04))

    def _stand(self, who: int, *, terrain: bool) -> None:
        if self._chance(0.75 if terrain else 0.3):
            self.stage.start_in(who, int(self.stage.draw(1, float(terrain))))
        else:
            spot = self.playground.spot(self.rng, level=True) if terrain else 0j
            self.stage.start_at_rest(who, self.body.standing, spot, self.rng.uniform(0, math.tau))

    def _errand(self, who: int, noise: Tensor, mix: Mix, speed: float | None, words: TextLabel) -> int:
        course, height = self.stage.course(who), self.stage.head_height(who)
        errand = draw_errand(self.body, self.playground.terrain, course, height, LENGTH, self.rng, mix, speed)
        if errand.masks.lasting.any() and words.gesture >= 0:
            # A hand cannot both reach and gesture.
            reaching = {self.body.names[link] for link in np.flatnonzero(errand.masks.lasting.any((0, 1)))}
            part = self.body.parts.get(GESTURES[words.gesture].part, self.body.names)
            words = TextLabel(words.manner) if reaching & set(part) else words
        script = self.scripts.add_errand(errand, noise)
        self.scripts.say(script, words)
        if words.gesture >= 0 and not errand.masks.lasting.any():
            self.scripts.frames[script] = int(self.rng.integers(*((80, 130) if words.whole_body else (40, 100))))
        return script

    def _with_arms(self, words: TextLabel, chance: float) -> TextLabel:
        arms = [index for index in self.references.gestures if "arm" in GESTURES[index].part]
        return words._replace(gesture=int(self.rng.choice(arms))) if arms and self._chance(chance) else words

    def _gesture(self, who: int, noise: Tensor, *, terrain: bool) -> int:
        practice = np.array([_PRACTICE.get(GESTURES[index].action, 0.5) for index in self.references.gestures])
        gesture = int(self.rng.choice(self.references.gestures, p=practice / practice.sum()))
        clock = int(self.rng.integers(LOOP_FRAMES)) if self._chance(0.35) else 0
        if GESTURES[gesture].part != "whole":
            return self._errand(who, noise, _WITH_AN_ARM, 1.05, TextLabel(gesture=gesture, clock=clock))
        if self._chance(0.08):
            return self._errand(who, noise, {"steer": 1}, 1.0, TextLabel(gesture=gesture))
        if clock and not terrain:
            self.stage.start_in(who, int(self.references.gesture_frames[gesture]) + clock)
        elif abs(self.stage.course(who).velocity) > 0.6 and self._chance(0.7):
            self.stage.start_at_rest(who, self.body.standing, 0j, 0)
        words = TextLabel(gesture=gesture, whole_body=True, clock=clock * (not terrain))
        return self._errand(who, noise, {"stay": 1}, None, words)

    def _rise(self, who: int, noise: Tensor) -> int:
        frames = self.drills.of_group(RISING)
        frame = self._pick(frames)
        if self._chance(0.35):
            self.stage.start_in(who, frame)
        else:
            if self._chance(0.45):
                pose = self.references.qpos[self.references.first[frame]].numpy()
            else:
                pose = self.body.placed(self.body.lying, about_axis(0, self.rng.uniform(0, math.tau)), np.zeros(3))
            spot = self.playground.spot(self.rng) if self._chance(0.15) else 0j
            self.stage.start_at_rest(who, pose, spot, self.rng.uniform(0, math.tau))
        return self.scripts.add_drill(RISING, None, int(self.rng.integers(80, 135)), noise)

    def _next_aim(self, number: int, aim: int | None) -> int:
        is_sofa = self.playground.seats[number].kind == "sofa"
        if aim is None:
            return LIE if is_sofa and self._chance(0.65) else SIT
        return SIT if aim == LIE else LIE if is_sofa and self._chance(0.55) else LEAVE

    def _come_to_seat(self, who: int, noise: Tensor) -> int:
        number = int(self.rng.integers(len(self.playground.seats)))
        seat, aim = self.playground.seats[number], self._next_aim(number, None)
        if self._chance(0.3):
            spot = seat.in_front(0.25) + cmath.rect(self.rng.uniform(0, 0.8), seat.facing + self.rng.uniform(-1.4, 1.4))
            self.stage.start_at_rest(who, self.body.standing, spot, self.rng.uniform(0, math.tau))
            self.sitters[who] = number, None
            return self.scripts.add_errand(arrive(self.body, self.stage.course(who), seat, LENGTH, self.rng), noise)
        if self._chance(0.5):
            aim = LEAVE if self._chance(0.3) else aim
            self.stage.start_in(who, self._pick(self.drills.of_group(seat_group(number, aim))))
        else:
            spot = seat.in_front() + complex(*self.rng.normal(0, 0.05, 2))
            self.stage.start_at_rest(who, self.body.standing, spot, seat.facing + self.rng.normal(0, 0.18))
        return self._use_seat(who, number, aim, noise)

    def _use_seat(self, who: int, number: int, aim: int, noise: Tensor) -> int:
        self.sitters[who] = number, aim
        frames = int(self.rng.integers(*{SIT: (60, 110), LIE: (80, 140), LEAVE: (50, 75)}[aim]))
        script = self.scripts.add_drill(
            seat_group(number, aim), seat_row(self.playground.seats[number], aim), frames, noise
        )
        self.scripts.say(script, self._with_arms(TextLabel(), 0.15 * (aim == SIT)))
        return script

    def _clip(self, who: int, noise: Tensor, *, fresh: bool, terrain: bool) -> int:
        stage, kinematics, states = self.stage, self.stage.kinematics, self.references.states
        masks = draw_masks(self.body, LENGTH, self.rng, vr_share=0.5 * terrain, masking=self.masking)
        shown = np.flatnonzero((masks.lasting | masks.keyframes)[:, PLANAR].any(0))
        frames = stage.draw(12, float(terrain))
        if fresh:
            frame = frames[0]
            if len(shown) == 1 and shown[0] not in (0, stage.head):
                # A joint that is shown alone teaches little unless it is soon raised.
                later = states.features[self.references.later(frames, CONTROL_HZ), 0]
                frame = frames[kinematics.split(later)[0][:, 2, shown[0]].argmax()]
            stage.start_in(who, int(frame))
        else:
            frame = stage.join(who, frames)
        noise = noise * self._chance(self.noisy_share)
        if not self.hands & set(shown):
            # The clip sets the carriage here, so a style must not be taught to mean nothing.
            noise[:STYLES] = 0
        return self.scripts.add_clip(int(frame), masks, noise)
