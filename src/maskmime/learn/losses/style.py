"""What the whole body should look like in a model rollout: its clip, a gait, a transition, or a gesture."""

from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.control.spec import HEIGHT, KEYFRAME_HORIZON, PLANAR, STYLES
from maskmime.learn.config import RolloutLossSettings
from maskmime.learn.data.gait_matching import NO_LEAP, Intent, MotionMatcher
from maskmime.learn.data.gait_statistics import MATCHED_AHEAD
from maskmime.learn.data.idling import IdleOffsets
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.episode_buffer import NONE, EpisodeBuffer, GoalTargets
from maskmime.learn.features.body_frame import BodyFrame
from maskmime.learn.features.body_parts import LEFT_LEG, LEGS, RIGHT_LEG, TORSO
from maskmime.learn.features.state import State
from maskmime.learn.features.state_error import error_to
from maskmime.learn.losses.footholds import FootholdLoss
from maskmime.learn.losses.tracking import Losses, balance_loss, length, on_feet, pose_loss, turned
from maskmime.learn.models.controller import bounded_style
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES

_OUT_OF_STEP = 0.3
_PART_WEIGHTS = {"left_arm": 6.0, "right_arm": 6.0, "arms": 4.0, "upper": 3.5, "whole": 1.5}
"""The pose loss is a mean over the body, so the smaller a gesture's part, the more it must weigh."""
_HELD_UP = 0.12
"""Metres above the other ankle."""
_LET_OFF = 0.95
_ONSET = 15
"""Frames in which a limb goes over to a gesture."""


class StyleTarget(NamedTuple):
    """The motion that a rollout is drawn towards."""

    states: State
    """[T, N]."""
    weights: Tensor
    """[N, *]: how much each entry of the features matters."""
    free: Tensor
    """[N]: compare in the character's own heading frame, wherever it has got to."""
    anchoring: Tensor
    """[N]: how much the root's place on the floor matters."""


class StyleLoss:
    """Draws the whole body towards captured motion that suits its episode."""

    def __init__(
        self,
        episodes: EpisodeBuffer,
        matcher: MotionMatcher,
        transitions: TransitionMatcher,
        weights: RolloutLossSettings,
    ) -> None:
        self.episodes = episodes
        self.matcher = matcher
        self.transitions = transitions
        self.weights = weights
        self.footholds = FootholdLoss(episodes.kinematics, episodes.motion_lib.terrain)
        self.body_parts = matcher.body_parts
        self.kinematics = kinematics = episodes.kinematics
        body = kinematics.body
        self.frame = BodyFrame(kinematics)
        self.idle_offsets = IdleOffsets(kinematics)
        self.terrain = episodes.motion_lib.terrain
        self.lower_legs = [link for leg in ("left_leg", "right_leg") for link in body.indices(*body.parts[leg][1:])]
        self.leg_angles = self.body_parts.legs * (torch.arange(kinematics.width) >= 3 * kinematics.points)
        upper = self.body_parts.upper.clone()
        upper[self.body_parts.tilt] = 0
        parts = {
            "left_arm": self.body_parts.arms[0],
            "right_arm": self.body_parts.arms[1],
            "arms": self.body_parts.arms.sum(0),
        }
        self.parts = torch.stack([parts.get(gesture.part, upper) for gesture in GESTURES])
        self.part_weights = torch.tensor([_PART_WEIGHTS[gesture.part] for gesture in GESTURES])
        self.spares_hidden_parts = False
        """Whether those are left for an adapter to move."""
        self.moved_by = self.body_parts.parts.clone()
        self.moved_by[TORSO] += self.body_parts.arms.sum(0) * (torch.arange(kinematics.width) < 3 * kinematics.points)
        self.moved_by[TORSO, self.body_parts.tilt] = 1
        chest = body.parents[body.index(body.parts["left_arm"][0])]
        self.pivots = torch.tensor([chest if gesture.part in parts else 0 for gesture in GESTURES])

    def losses(self, start: State, states: State, wanted: GoalTargets, episode: Tensor, times: Tensor) -> Losses:
        kinematics = self.kinematics
        with torch.no_grad():
            target = self._target(start, State(*(part.detach() for part in states)), wanted, episode, times)
            hidden = self.episodes.parts(episode, times[1:]) if self.spares_hidden_parts else None
        in_world, attitude = error_to(self.frame, states, target.states)
        error = torch.where(target.free[:, None, None], states.features - target.states.features, in_world)
        upright = on_feet(self.body_parts, target.states.features[:, :, 0])
        weights = target.weights
        # In a transition it is the feet's place under the mass that makes the next part possible.
        standing = torch.where(self.episodes.is_synthetic[episode], 1, upright)
        if hidden is not None:
            taking_over = self.taking_over(episode, times[1:])
            weights = weights * (1 - (hidden + taking_over) @ self.moved_by).clamp(min=0)
            standing = standing * (1 - taking_over.amax(-1))
            # With one leg elsewhere, where the two would have been says little of the balance.
            standing = standing * (1 - 0.7 * (hidden[..., LEFT_LEG] - hidden[..., RIGHT_LEG]).abs() * target.free)
        too_low = (-kinematics.split(error[:, :, 0])[0][:, :, 2, 0]).clamp(min=0)
        return {
            "leap": self.weights.leap * self.episodes.leaps(episode) * too_low,
            "pose": pose_loss(kinematics, self.weights, error, weights),
            "attitude": self.weights.attitude * (1 - 0.85 * upright) * ~target.free * turned(attitude),
            "drift": target.anchoring
            * length(target.states.heading_frame[..., :2] - states.heading_frame[..., :2], -1, 0.05),
            "balance": standing * balance_loss(self.body_parts, self.weights.balance, error, ~target.free[:, None]),
        }

    def taking_over(self, episode: Tensor, times: Tensor) -> Tensor:
        """[T, N, P]: how far a leg is let off its clip, which holds it up and stands on the leg that is adapted."""
        episodes = self.episodes
        legs = slice(LEFT_LEG, RIGHT_LEG + 1)
        parts = episodes.parts(episode, times)
        features = episodes.motion_lib.states.features[episodes.reference_frames(episode, times), 0]
        heights = self.kinematics.split(features)[0][:, :, 2, self.body_parts.ankles] / self.kinematics.body.scale
        held_up = ((heights - heights.flip(-1)) / _HELD_UP - 1).clamp(0, 1) * ~episodes.is_synthetic[episode, None]
        shares = torch.zeros_like(parts)
        shares[..., legs] = _LET_OFF * held_up * (parts[..., legs].flip(-1) - parts[..., legs]).clamp(min=0)
        return shares

    def _target(self, start: State, states: State, wanted: GoalTargets, episode: Tensor, times: Tensor) -> StyleTarget:
        episodes = self.episodes
        matcher = self.matcher
        clip = ~episodes.is_synthetic[episode]
        in_transition = episodes.transition[episode] != NONE
        synthetic = ~clip & ~in_transition
        reference = episodes.motion_lib.states.select(episodes.reference_frames(episode, times[1:]))
        shown = wanted.lasting[..., PLANAR, :].mean((0, 2))
        keyed = episodes.keyframes[episode, episodes.next_keyframe[episode, times[0]], PLANAR].float().mean(1)
        weights = (0.4 + 0.45 * shown + 0.25 * keyed)[:, None].repeat(1, self.kinematics.width)
        # Legs that are not shown fall out of step with the clip's, and being drawn to those would teach a shuffle.
        legs_free = clip & (keyed < 0.9) & (on_feet(self.body_parts, reference.features[:, :, 0]).amin(0) > 0.9)
        legs_free &= torch.maximum(wanted.lasting, wanted.keyframe)[..., self.lower_legs].amax((0, 2, 3)) == 0
        if self.spares_hidden_parts:
            legs_free &= episodes.spans[episode, 1][:, LEGS].amax(1) == 0
        footing = self.kinematics.split(reference.features[0] - states.features[0])[0][:, :, :2, self.body_parts.ankles]
        # A head and two hands say enough of the legs and trunk that those are held more closely to the clip's.
        headset = legs_free & wanted.lasting[0, :, PLANAR, [self.body_parts.head, *self.body_parts.hands]].bool().all(1)
        misstep = footing.diff(dim=-1).norm(dim=2)[..., 0] @ torch.tensor([1, 0.16])
        out_of_step = legs_free & (misstep > _OUT_OF_STEP * (1 + 0.5 * headset))
        weights[headset] += 0.7
        weights[legs_free] += 0.7 * self.body_parts.legs
        weights[clip & self.body_parts.legs_alone(wanted.lasting[..., PLANAR, :]).any(0)] += 0.6 * self.body_parts.upper
        target = StyleTarget(reference, weights, synthetic | out_of_step, (0.4 + 1.2 * keyed + 2.5 * headset) * clip)
        if (free := target.free).any():
            idling = self.idle_offsets(episodes.idle_time(episode[free], times[:, free]))
            own = start.select(free)
            own.features[:, 0] -= idling[0]
            gait, gait_weights = matcher.match(
                self.footholds.flattened(own),
                self._intent(own, episode[free], times[0, free]),
                bounded_style(episodes.noise[episode[free], :STYLES]),
                len(times) - 1,
            )
            gait[:, :, 0] += idling[1:]
            flat = self.terrain.is_flat
            unevenness = torch.zeros(1) if flat else self.footholds.lay(gait, states.select(slice(None), free))
            taken = torch.where(synthetic[free, None], 1, self.body_parts.legs)
            reference.features[:, free] = torch.lerp(reference.features[:, free], gait, taken[:, None])
            weights[synthetic] = gait_weights[synthetic[free]]
            weights[free] *= 1 - 0.8 * unevenness[:, None] * self.leg_angles
        if in_transition.any():
            transition = self.transitions.match(
                start.select(in_transition), episodes.transition[episode[in_transition]], len(times) - 1
            )
            reference.features[:, in_transition], reference.heading_frame[:, in_transition] = transition
            weights[in_transition] = self.weights.transition
            target.anchoring[in_transition] = 0.5 + 3.5 * episodes.seat[episode[in_transition]].any(1)
        if (gesturing := (episodes.gesture[episode] != NONE) & ~episodes.leaps(episode)).any():
            self._add_gestures(target, gesturing, states, episode[gesturing], times[1:, gesturing])
        return target

    def _add_gestures(self, target: StyleTarget, rows: Tensor, states: State, episode: Tensor, times: Tensor) -> None:
        episodes = self.episodes
        kinematics = self.kinematics
        gesture = episodes.gesture[episode]
        whole = episodes.whole_body[episode]
        clock = episodes.clock[episode] + times
        features = episodes.motion_lib.states.features[
            episodes.motion_lib.gesture_frames[gesture] + clock % LOOP_FRAMES
        ]
        beneath = target.states.features[:, rows]
        points = kinematics.split(features)[0]
        pivot = self.pivots[gesture].view(1, -1, 1, 1, 1).expand(*points.shape[:-1], 1)
        shift = (kinematics.split(beneath)[0] - points).gather(-1, pivot)
        shift[:, whole] = 0
        shift[:, whole, 0, 2, 0] = self.terrain.level(states.heading_frame[0, rows][whole])
        points += shift
        part = torch.where(whole[:, None], 1, self.parts[gesture])
        easing = (1 - clock / _ONSET).clamp(min=0).square() * ~whole
        easing = easing / (easing[:1] + 1e-6)
        features[:, :, 0] += easing[..., None] * (states.features[0, rows, 0] - features[0, :, 0])
        target.states.features[:, rows] = torch.lerp(beneath, features, part[:, None])
        weight = torch.where(whole, self.weights.gesture, self.part_weights[gesture])
        target.weights[rows] = torch.lerp(target.weights[rows], weight[:, None], part)

    def _intent(self, start: State, episode: Tensor, time: Tensor) -> Intent:
        episodes = self.episodes
        hands = self.body_parts.hands
        times = time[:, None] + torch.tensor([0, *MATCHED_AHEAD])
        synthetic = episodes.is_synthetic[episode]
        clip = episodes.motion_lib.states.select(episodes.reference_frames(episode[:, None], times))
        head_height = self.kinematics.split(clip.features[:, :, 0])[0][:, :, 2, self.body_parts.head, None]
        clip_route = torch.cat([clip.heading_frame[..., :2], head_height, clip.heading_frame[..., 2:]], 2)
        route = torch.where(synthetic[:, None, None], episodes.route[episode[:, None], times], clip_route)
        points = self.kinematics.world_points(start)
        leader = torch.where(synthetic[:, None], episodes.leader(episode, points)[:, :2], start.heading_frame[:, :2])
        # The root is to move as the leader must, making up some of any lag as it goes.
        lag = (route[:, 0, :2] - leader)[:, None] * torch.tensor([[0.2], [0.5]])
        ahead = start.heading_frame[:, None, :2] + route[:, 1:, :2] - route[:, :1, :2] + lag
        arrival = episodes.next_keyframe[episode, 0]
        left = arrival - time
        reaching = episodes.keyframes[episode, arrival, PLANAR][:, hands]
        reaching &= (synthetic & (left < KEYFRAME_HORIZON // 2 + 5))[:, None]
        share = (MATCHED_AHEAD[-1] / left.clamp(min=MATCHED_AHEAD[-1]))[:, None, None]
        goal = torch.lerp(points[..., hands], episodes.points[episode][..., hands], share)
        goal[:, 2] -= self.terrain.level(start.heading_frame)[:, None]
        height = route[:, -1, 2] - self.terrain.level(route[:, -1, [0, 1, 3, 4]])
        height *= ~synthetic | (episodes.route_mask[episode, HEIGHT].amax(1) > 0)
        # The token's clock goes round, and with it the jump comes again.
        clock = (episodes.clock[episode] + time + 12) % LOOP_FRAMES - 12
        clock = torch.where(episodes.leaps(episode) & (clock < 48), clock, NO_LEAP)
        route = torch.cat([ahead, route[:, 1:, 3:]], 2)
        return Intent(route, height, goal, reaching.float(), episodes.manner[episode], clock)
