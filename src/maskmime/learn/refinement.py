"""Rolls the controller out through the learned dynamics, and scores it on the goals that it was shown."""

import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.graph import HEIGHT, HISTORY_LAGS, KEYFRAME_HORIZON, PLANAR, ROTATION, STYLES
from maskmime.learn.controller import Controller, bounded_style
from maskmime.learn.dynamics import Dynamics, tame
from maskmime.learn.gaits import MATCHED_AHEAD, Gaits, Intent
from maskmime.learn.layers import soft_abs
from maskmime.learn.losses import heading_loss, pose_loss
from maskmime.learn.scripts import Scripts, Wanted, link_axes
from maskmime.learn.state import Kinematics, State, stack_states, turn, turn_back
from maskmime.learn.tracker import state_error

_KEYFRAME_WEIGHT = 9
"""A keyframe counts as much as this many frames of a lasting goal."""
_ROTATION_EVERY = 3
_OUT_OF_STEP = 0.3
_LEG_GAP = 0.135
"""Metres to keep between the two legs' axes: the dynamics model sees too few tangles to predict them."""


def recall(past: Tensor) -> Tensor:
    """The poses that the controller remembers [N, lags, ...], of all past ones [N, frames, ...]."""
    return past[:, [-1 - lag for lag in HISTORY_LAGS]]


def _length(vectors: Tensor, dim: int, knee: float) -> Tensor:
    return (vectors.square().sum(dim) + knee**2).sqrt() - knee


class Refinement:
    def __init__(self, scripts: Scripts, gaits: Gaits, horizon: int, generator: torch.Generator) -> None:
        self.scripts, self.gaits, self.horizon, self.generator = scripts, gaits, horizon, generator
        self.kinematics: Kinematics = scripts.kinematics
        body = self.kinematics.body
        self.lower_legs = [body.indices(*body.parts[leg][1:]) for leg in ("left_leg", "right_leg")]

    def losses(self, controller: Controller, dynamics: Dynamics, starts: dict[str, Tensor]) -> dict[str, Tensor]:
        scripts, script = self.scripts, starts["script"]
        times = starts["time"] + torch.arange(self.horizon + 1)[:, None]
        start = State(starts["features"], starts["place"])
        states, actions = self._roll_out(controller, dynamics, start, starts["past"], script, times[:-1])
        wanted, errand = scripts.wanted(script, times[1:]), scripts.is_errand[script]
        points = self.kinematics.world_points(states)
        losses = self._goal_losses(states, points, wanted) | self._route_losses(states, points, wanted)
        losses |= self._likeness_losses(start, states, wanted, script, times) | self._grace_losses(start, states)
        losses["effort"] = 0.7 * actions.diff(dim=0, n=2).square().mean((0, 2)) + 0.25 * actions.square().mean(2)
        frames = scripts.reference_frames(script, times[:-1])
        counted = errand | (frames < scripts.references.last[frames])
        return {name: (loss * counted).mean() for name, loss in losses.items()}

    def _roll_out(
        self, controller: Controller, dynamics: Dynamics, state: State, past: Tensor, script: Tensor, times: Tensor
    ) -> tuple[State, Tensor]:
        """The states [T, N] that follow, and how hard each joint pulled [T, N, U]."""
        goals, noise = self.scripts.goals(script, times), self.scripts.noise[script]
        shake = (
            0.035
            * controller.authority
            * torch.randn((*times.shape, len(controller.authority)), generator=self.generator)
        )
        states, targets = [state], []
        for step in range(len(times)):
            targets.append(controller(states[-1], goals.at(step), recall(past), noise))
            states.append(tame(dynamics(states[-1], targets[-1] + shake[step])))
            with torch.no_grad():
                past = torch.cat([past, self.kinematics.world_points(states[-1])[:, None, :, controller.remembered]], 1)
        stacked = stack_states(states)
        pulls = torch.stack(targets) - self.kinematics.holding_targets(stacked.features[:-1])
        return stacked.select(slice(1, None)), pulls / controller.reach

    def _goal_losses(self, states: State, points: Tensor, wanted: Wanted) -> dict[str, Tensor]:
        links = self.kinematics.links

        def shares(channel: int) -> Tensor:
            lasting, keyframe = wanted.lasting[..., channel, :], wanted.keyframe[..., channel, :]
            return lasting / (lasting.sum(-1, keepdim=True) + 0.3) + _KEYFRAME_WEIGHT * keyframe / (
                keyframe.sum(-1, keepdim=True) + 0.6
            )

        distance = _length(points[..., :links] - wanted.poses[..., :links], -2, 0.02)
        # Rotations cost a pass of kinematics, so they are scored on every third frame, in step with the first keyframe.
        phase = wanted.keyframe.amax((-2, -1)).argmax(0) % _ROTATION_EVERY
        steps = (phase + torch.arange(0, len(points), _ROTATION_EVERY)[:, None]).clamp(max=len(points) - 1)
        who = torch.arange(points.shape[1])
        x, y, z = link_axes(self.kinematics.rotations(states.features[steps, who].flatten(0, 1))).unbind(1)
        cos, sin = states.place[steps, who].flatten(0, 1)[:, 2:].split(1, 1)
        axes = torch.stack([*turn(x, y, cos, sin), z], 1) - wanted.poses[steps, who].flatten(0, 1)[..., links:]
        angle = _length(axes.reshape(*steps.shape, 6, links), 2, 0.08)
        return {
            "position": 6 * (distance * shares(PLANAR)).sum(-1),
            "rotation": 0.5 * (angle * shares(ROTATION).clamp(max=1)[steps, who]).sum(-1).mean(0),
        }

    def _route_losses(self, states: State, points: Tensor, wanted: Wanted) -> dict[str, Tensor]:
        leads = wanted.route_mask[:, PLANAR]
        lag = (points[..., : self.kinematics.links] * leads[:, None]).sum(-1) - wanted.route[..., :3]
        # A lag is to be made up mostly by walking, not by craning the head: the gradient goes to the root.
        root = states.place[..., :2]
        behind = torch.lerp(lag[..., :2], lag[..., :2].detach() + root - root.detach(), 0.8)
        cos, sin = turn_back(*wanted.route[..., 3:].unbind(-1), *states.place[..., 2:].unbind(-1))
        # Where joints have goals of their own, those come first.
        weight = leads.sum(-1) * (1 - 0.65 * torch.maximum(wanted.lasting, wanted.keyframe).amax((0, 2, 3)))
        height = wanted.route_mask[:, HEIGHT].sum(-1) * soft_abs(lag[..., 2], 0.03)
        return {"route": weight * (3 * _length(behind, -1, 0.1) + 0.9 * heading_loss(cos, sin, 0.2)) + 6 * height}

    def _likeness_losses(
        self, start: State, states: State, wanted: Wanted, script: Tensor, times: Tensor
    ) -> dict[str, Tensor]:
        """Towards the whole of the clip, or for an errand towards the gait that matches it."""
        scripts, kinematics, gaits = self.scripts, self.kinematics, self.gaits
        errand = scripts.is_errand[script]
        reference = scripts.references.states.select(scripts.reference_frames(script, times[1:]))
        place = torch.where(errand[:, None], states.place.detach(), reference.place)
        shown = wanted.lasting[..., PLANAR, :].mean((0, 2))
        keyed = scripts.keyframes[script, scripts.next_keyframe[script, times[0]], PLANAR].float().mean(1)
        weights = (0.33 + 0.5 * shown + 0.25 * keyed)[:, None].repeat(1, kinematics.width)
        # Legs that are not shown fall out of step with the clip's, and being drawn to those would teach a shuffle.
        legs_free = ~errand & (keyed < 0.9)
        legs_free &= (
            torch.maximum(wanted.lasting, wanted.keyframe)[..., self.lower_legs[0] + self.lower_legs[1]].amax((0, 2, 3))
            == 0
        )
        footing = kinematics.split(reference.features[0] - states.features[0].detach())[0][:, :, :2, gaits.ankles]
        out_of_step = legs_free & (footing.diff(dim=-1).norm(dim=2)[..., 0] @ torch.tensor([1, 0.16]) > _OUT_OF_STEP)
        weights[legs_free] += 0.75 * gaits.legs
        matched = errand | out_of_step
        if matched.any():
            own, style = start.select(matched), bounded_style(scripts.noise[script[matched], :STYLES])
            gait, gait_weights = gaits.match(
                own, self._intent(own, script[matched], times[0, matched]), style, len(place)
            )
            taken = torch.where(errand[matched, None], 1, gaits.legs)
            reference.features[:, matched] = torch.lerp(reference.features[:, matched], gait, taken[:, None])
            weights[errand] = gait_weights[errand[matched]]
        in_world = state_error(kinematics, states, State(reference.features, place))[0]
        error = torch.where(matched[:, None, None], reference.features - states.features, in_world)
        offset = kinematics.split(error[..., 0, :])[0][..., :2, :]
        footing = offset[..., gaits.ankles].mean(-1) - offset[..., -1]
        return {
            "pose": pose_loss(kinematics, error, weights),
            "drift": (0.4 + 1.2 * keyed) * _length(place[..., :2] - states.place[..., :2], -1, 0.05),
            # A dive would meet the goals for as long as a rollout lasts, so feet must stay under the centre of mass.
            "balance": 3 * _length(footing, -1, 0.15) * torch.linspace(0.4, 1.6, len(place))[:, None],
        }

    def _intent(self, start: State, script: Tensor, time: Tensor) -> Intent:
        scripts, hands = self.scripts, self.gaits.hands
        times, errand = time[:, None] + torch.tensor([0, *MATCHED_AHEAD]), scripts.is_errand[script]
        clip = scripts.references.states.select(scripts.reference_frames(script[:, None], times))
        head_height = self.kinematics.split(clip.features[:, :, 0])[0][:, :, 2, self.gaits.head, None]
        clip_route = torch.cat([clip.place[..., :2], head_height, clip.place[..., 2:]], 2)
        route = torch.where(errand[:, None, None], scripts.route[script[:, None], times], clip_route)
        points = self.kinematics.world_points(start)
        leader = (points[:, :2, : self.kinematics.links] * scripts.route_mask[script, PLANAR, None]).sum(2)
        leader = torch.where(errand[:, None], leader, start.place[:, :2])
        # The root is to move as the leader must, making up some of any lag as it goes.
        lag = (route[:, 0, :2] - leader)[:, None] * torch.tensor([[0.2], [0.5]])
        ahead = start.place[:, None, :2] + route[:, 1:, :2] - route[:, :1, :2] + lag
        arrival = scripts.next_keyframe[script, 0]
        left = arrival - time
        reaching = (
            scripts.keyframes[script, arrival, PLANAR][:, hands]
            & (errand & (left < KEYFRAME_HORIZON // 2 + 5))[:, None]
        )
        share = (MATCHED_AHEAD[-1] / left.clamp(min=MATCHED_AHEAD[-1]))[:, None, None]
        goal = torch.lerp(points[..., hands], scripts.points[script][..., hands], share)
        return Intent(torch.cat([ahead, route[:, 1:, 3:]], 2), route[:, -1, 2], goal, reaching.float())

    def _grace_losses(self, start: State, states: State) -> dict[str, Tensor]:
        """Against legs that catch on each other, jerk, and soles that slide on the floor."""
        position, velocity = self.kinematics.split(torch.cat([start.features[None], states.features]))[0].unbind(2)
        jerk = _length(velocity[..., : self.kinematics.links].diff(dim=0, n=2) * CONTROL_HZ**2, 2, 30)
        soles = self.kinematics.soles
        touching = (1 - position[1:, :, 2, soles].detach() / 0.015).clamp(0, 1)
        sliding = touching * _length(velocity[1:, :, :2, soles], 2, 0.05)
        left, right = (position[1:, ..., leg] for leg in self.lower_legs)
        left, right = (torch.cat([leg, (leg[..., :1] + leg[..., 1:2]) / 2], -1) for leg in (left, right))
        tangle = (_LEG_GAP - 0.01 - _length(left[..., None] - right[..., None, :], 2, 0.01)).clamp(min=0).sum((2, 3))
        return {"tangle": 1.3 * tangle, "jerk": 6e-4 * jerk.mean((0, 2)), "sliding": 0.5 * sliding.mean(-1)}
