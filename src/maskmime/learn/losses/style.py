"""What the whole body should look like in an imagined rollout: its clip, a gait, a drill, or a gesture over those."""

from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.control.spec import HEIGHT, KEYFRAME_HORIZON, PLANAR, STYLES
from maskmime.learn.data.gait_matching import Intent, MotionMatcher
from maskmime.learn.data.gait_statistics import MATCHED_AHEAD
from maskmime.learn.data.transition_matching import TransitionMatcher
from maskmime.learn.envs.episode_buffer import NONE, EpisodeBuffer, GoalTargets
from maskmime.learn.features.body_parts import LEFT_LEG, LEGS, RIGHT_LEG, TORSO
from maskmime.learn.features.state import State
from maskmime.learn.losses.footholds import FootholdLoss
from maskmime.learn.losses.tracking import balance_loss, length, pose_loss
from maskmime.learn.models.controller import bounded_style
from maskmime.learn.models.tracker import state_error
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES

_OUT_OF_STEP = 0.3
_DRILL_WEIGHT, _WHOLE_BODY_WEIGHT = 1.6, 2.2
_PART_WEIGHTS = {"left_arm": 6.0, "right_arm": 6.0, "arms": 4.0, "upper": 3.5, "whole": 1.5}
"""The pose loss is a mean over the body, so the smaller a gesture's part, the more it must weigh."""
_ONSET = 15
"""Frames in which a limb goes over to a gesture."""


class StyleTarget(NamedTuple):
    states: State
    """[T, N]."""
    weights: Tensor
    """[N, *]: how much each entry of the features matters."""
    free: Tensor
    """[N]: compare in the character's own heading frame, wherever it has got to."""
    anchoring: Tensor
    """[N]: how much the root's place on the floor matters."""


class StyleLoss:
    def __init__(
        self, scripts: EpisodeBuffer, gaits: MotionMatcher, drills: TransitionMatcher, treading: FootholdLoss
    ) -> None:
        self.scripts, self.gaits, self.drills, self.treading = scripts, gaits, drills, treading
        self.regions = gaits.regions
        self.kinematics = kinematics = scripts.kinematics
        body, self.playground = kinematics.body, scripts.references.playground
        self.lower_legs = [link for leg in ("left_leg", "right_leg") for link in body.indices(*body.parts[leg][1:])]
        self.leg_angles = self.regions.legs * (torch.arange(kinematics.width) >= 3 * kinematics.points)
        upper = self.regions.upper.clone()
        upper[self.regions.tilt] = 0
        parts = {"left_arm": self.regions.arms[0], "right_arm": self.regions.arms[1], "arms": self.regions.arms.sum(0)}
        self.parts = torch.stack([parts.get(gesture.part, upper) for gesture in GESTURES])
        self.part_weights = torch.tensor([_PART_WEIGHTS[gesture.part] for gesture in GESTURES])
        self.spares_hidden_parts = False
        """Whether those are left for an adapter to move."""
        self.moved_by = self.regions.parts.clone()
        self.moved_by[TORSO] += self.regions.arms.sum(0) * (torch.arange(kinematics.width) < 3 * kinematics.points)
        self.moved_by[TORSO, self.regions.tilt] = 1
        chest = body.parents[body.index(body.parts["left_arm"][0])]
        self.pivots = torch.tensor([chest if gesture.part in parts else 0 for gesture in GESTURES])

    def losses(
        self, start: State, states: State, wanted: GoalTargets, script: Tensor, times: Tensor
    ) -> dict[str, Tensor]:
        kinematics = self.kinematics
        with torch.no_grad():
            target = self._target(start, State(*(part.detach() for part in states)), wanted, script, times)
            hidden = self.scripts.parts(script, times[1:]) if self.spares_hidden_parts else None
        in_world = state_error(kinematics, states, target.states)[0]
        error = torch.where(target.free[:, None, None], target.states.features - states.features, in_world)
        weights, standing = target.weights, torch.ones(())
        if hidden is not None:
            weights = weights * (1 - hidden @ self.moved_by).clamp(min=0)
            # With one leg elsewhere, where the two would have been says little of the balance.
            standing = 1 - 0.7 * (hidden[..., LEFT_LEG] - hidden[..., RIGHT_LEG]).abs() * target.free
        return {
            "pose": pose_loss(kinematics, error, weights),
            "drift": target.anchoring * length(target.states.place[..., :2] - states.place[..., :2], -1, 0.05),
            "balance": standing * balance_loss(self.regions, error, ~target.free[:, None]),
        }

    def _target(self, start: State, states: State, wanted: GoalTargets, script: Tensor, times: Tensor) -> StyleTarget:
        scripts, gaits = self.scripts, self.gaits
        clip, drilled = ~scripts.is_errand[script], scripts.drill[script] != NONE
        errand = ~clip & ~drilled
        reference = scripts.references.states.select(scripts.reference_frames(script, times[1:]))
        shown = wanted.lasting[..., PLANAR, :].mean((0, 2))
        keyed = scripts.keyframes[script, scripts.next_keyframe[script, times[0]], PLANAR].float().mean(1)
        weights = (0.4 + 0.45 * shown + 0.25 * keyed)[:, None].repeat(1, self.kinematics.width)
        # Legs that are not shown fall out of step with the clip's, and being drawn to those would teach a shuffle.
        legs_free = clip & (keyed < 0.9)
        legs_free &= torch.maximum(wanted.lasting, wanted.keyframe)[..., self.lower_legs].amax((0, 2, 3)) == 0
        if self.spares_hidden_parts:
            legs_free &= scripts.spans[script, 1][:, LEGS].amax(1) == 0
        footing = self.kinematics.split(reference.features[0] - states.features[0])[0][:, :, :2, self.regions.ankles]
        # A head and two hands say enough of the legs and trunk that those are held more closely to the clip's.
        headset = legs_free & wanted.lasting[0, :, PLANAR, [self.regions.head, *self.regions.hands]].bool().all(1)
        misstep = footing.diff(dim=-1).norm(dim=2)[..., 0] @ torch.tensor([1, 0.16])
        out_of_step = legs_free & (misstep > _OUT_OF_STEP * (1 + 0.5 * headset))
        weights[headset] += 0.7
        weights[legs_free] += 0.7 * self.regions.legs
        weights[clip & self.regions.legs_alone(wanted.lasting[..., PLANAR, :]).any(0)] += 0.6 * self.regions.upper
        target = StyleTarget(reference, weights, errand | out_of_step, (0.4 + 1.2 * keyed + 2.5 * headset) * clip)
        if (free := target.free).any():
            own = start.select(free)
            gait, gait_weights = gaits.match(
                self.treading.flattened(own),
                self._intent(own, script[free], times[0, free]),
                bounded_style(scripts.noise[script[free], :STYLES]),
                len(times) - 1,
            )
            flat = self.playground.is_flat
            unevenness = torch.zeros(1) if flat else self.treading.lay(gait, states.select(slice(None), free))
            taken = torch.where(errand[free, None], 1, self.regions.legs)
            reference.features[:, free] = torch.lerp(reference.features[:, free], gait, taken[:, None])
            weights[errand] = gait_weights[errand[free]]
            weights[free] *= 1 - 0.8 * unevenness[:, None] * self.leg_angles
        if drilled.any():
            drill = self.drills.match(start.select(drilled), scripts.drill[script[drilled]], len(times) - 1)
            reference.features[:, drilled], reference.place[:, drilled] = drill
            weights[drilled] = _DRILL_WEIGHT
            # A tilt is measured in its own heading frame, which on the floor may be far from the drill's.
            weights[drilled, self.regions.tilt] = 0
            target.anchoring[drilled] = 0.5 + 3.5 * scripts.seat[script[drilled]].any(1)
        if (gesturing := scripts.gesture[script] != NONE).any():
            self._add_gestures(target, gesturing, states, script[gesturing], times[1:, gesturing])
        return target

    def _add_gestures(self, target: StyleTarget, who: Tensor, states: State, script: Tensor, times: Tensor) -> None:
        scripts, kinematics = self.scripts, self.kinematics
        gesture, whole, clock = scripts.gesture[script], scripts.whole_body[script], scripts.clock[script] + times
        features = scripts.references.states.features[scripts.references.gesture_frames[gesture] + clock % LOOP_FRAMES]
        beneath, points = target.states.features[:, who], kinematics.split(features)[0]
        pivot = self.pivots[gesture].view(1, -1, 1, 1, 1).expand(*points.shape[:-1], 1)
        shift = (kinematics.split(beneath)[0] - points).gather(-1, pivot)
        shift[:, whole] = 0
        shift[:, whole, 0, 2, 0] = self.playground.level(states.place[0, who][whole])
        points += shift
        part = torch.where(whole[:, None], 1, self.parts[gesture])
        easing = (1 - clock / _ONSET).clamp(min=0).square() * ~whole
        easing = easing / (easing[:1] + 1e-6)
        features[:, :, 0] += easing[..., None] * (states.features[0, who, 0] - features[0, :, 0])
        target.states.features[:, who] = torch.lerp(beneath, features, part[:, None])
        weight = torch.where(whole, _WHOLE_BODY_WEIGHT, self.part_weights[gesture])
        target.weights[who] = torch.lerp(target.weights[who], weight[:, None], part)

    def _intent(self, start: State, script: Tensor, time: Tensor) -> Intent:
        scripts, hands = self.scripts, self.regions.hands
        times, errand = time[:, None] + torch.tensor([0, *MATCHED_AHEAD]), scripts.is_errand[script]
        clip = scripts.references.states.select(scripts.reference_frames(script[:, None], times))
        head_height = self.kinematics.split(clip.features[:, :, 0])[0][:, :, 2, self.regions.head, None]
        clip_route = torch.cat([clip.place[..., :2], head_height, clip.place[..., 2:]], 2)
        route = torch.where(errand[:, None, None], scripts.route[script[:, None], times], clip_route)
        points = self.kinematics.world_points(start)
        leader = torch.where(errand[:, None], scripts.leader(script, points)[:, :2], start.place[:, :2])
        # The root is to move as the leader must, making up some of any lag as it goes.
        lag = (route[:, 0, :2] - leader)[:, None] * torch.tensor([[0.2], [0.5]])
        ahead = start.place[:, None, :2] + route[:, 1:, :2] - route[:, :1, :2] + lag
        arrival = scripts.next_keyframe[script, 0]
        left = arrival - time
        reaching = scripts.keyframes[script, arrival, PLANAR][:, hands]
        reaching &= (errand & (left < KEYFRAME_HORIZON // 2 + 5))[:, None]
        share = (MATCHED_AHEAD[-1] / left.clamp(min=MATCHED_AHEAD[-1]))[:, None, None]
        goal = torch.lerp(points[..., hands], scripts.points[script][..., hands], share)
        goal[:, 2] -= self.playground.level(start.place)[:, None]
        height = route[:, -1, 2] - self.playground.level(route[:, -1, [0, 1, 3, 4]])
        height *= ~errand | (scripts.route_mask[script, HEIGHT].amax(1) > 0)
        return Intent(torch.cat([ahead, route[:, 1:, 3:]], 2), height, goal, reaching.float(), scripts.manner[script])
