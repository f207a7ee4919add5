"""Rolls the controller out through the learned dynamics, and scores it on the goals that it was shown."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import HEIGHT, PLANAR, ROTATION
from maskmime.learn.data.transition_matching import RISING
from maskmime.learn.envs.episode_buffer import EpisodeBuffer, GoalTargets, link_axes
from maskmime.learn.envs.policy import Moment, Policy, recall
from maskmime.learn.envs.randomization import action_delay, add_sensor_noise
from maskmime.learn.features.state import Kinematics, State, stack_states, turn, turn_back
from maskmime.learn.losses.style import StyleLoss
from maskmime.learn.losses.tracking import heading_loss, length
from maskmime.learn.models.controller import Goals
from maskmime.learn.models.layers import charbonnier
from maskmime.learn.models.world_model import WorldModel, clip_per_env_gradient
from maskmime.learn.utils.device import CudaGraphed, Tensors

_KEYFRAME_WEIGHT = 9
"""A keyframe counts as much as this many frames of a lasting goal."""
_ROTATION_EVERY = 3
_LEGS_SLACK = 0.6
_LEG_GAP = 0.135
"""Metres to keep between the two legs' axes: the dynamics model sees too few tangles to predict them."""


Losses = dict[str, Tensor]


class ModelRollout(NamedTuple):
    script: Tensor
    times: Tensor
    """[T + 1, N], from the start's."""
    states: State
    """[T, N], after the start."""
    corrections: Tensor
    """[T, N, U]: how far an adapter moved the controller's targets."""
    counted: Tensor
    """[T, N]: false past the end of a clip."""


class RolloutLoss:
    def __init__(
        self, scripts: EpisodeBuffer, likeness: StyleLoss, horizon: int, generator: torch.Generator, *, compiled: bool
    ) -> None:
        self.step = torch.compile(self._step, fullgraph=True, dynamic=False) if compiled else self._step
        self.scripts, self.likeness, self.horizon, self.generator = scripts, likeness, horizon, generator
        self.kinematics: Kinematics = scripts.kinematics
        body = self.kinematics.body
        self.lower_legs = [body.indices(*body.parts[leg][1:]) for leg in ("left_leg", "right_leg")]
        self.roll_out: CudaGraphed | None = None

    def imagine(self, policy: Policy, dynamics: WorldModel, starts: dict[str, Tensor]) -> tuple[Losses, ModelRollout]:
        scripts, script = self.scripts, starts["script"]
        times = starts["time"] + torch.arange(self.horizon + 1)[:, None]
        start = State(starts["features"], starts["place"])
        self.roll_out = self.roll_out or CudaGraphed(partial(self._roll_out, dynamics))
        features, place, actions, corrections = self.roll_out(policy, *start, starts["past"], script, times[:-1])
        states, wanted = State(features, place), scripts.wanted(script, times[1:])
        points = self.kinematics.world_points(states)
        losses = self._goal_losses(states, points, wanted) | self._route_losses(states, points, wanted, script)
        losses |= self.likeness.losses(start, states, wanted, script, times) | self._grace_losses(start, states)
        losses |= self.likeness.treading.losses(states)
        thrift = torch.where(scripts.drill[script] == RISING, 0.08, 0.25)
        losses["effort"] = 0.7 * actions.diff(dim=0, n=2).square().mean((0, 2)) + thrift * actions.square().mean(2)
        frames = scripts.reference_frames(script, times[:-1])
        counted = scripts.is_errand[script] | (frames < scripts.references.last[frames])
        means = {name: (loss * counted).mean() for name, loss in losses.items()}
        return means, ModelRollout(script, times, states, corrections, counted)

    def _step(
        self, policy: Policy, dynamics: WorldModel, moment: Moment, state: State, shake: Tensor, before: Tensor | None
    ) -> tuple[Tensor, Tensor, State]:
        """The moment holds the state as it is sensed, and `before` a robot's last targets."""
        targets, correction = policy(self.scripts, moment)
        features, place = dynamics(state, action_delay(targets, before) + shake)
        return targets, correction, State(features.contiguous(), place.contiguous())

    def _roll_out(
        self,
        dynamics: WorldModel,
        policy: Policy,
        features: Tensor,
        place: Tensor,
        past: Tensor,
        script: Tensor,
        times: Tensor,
    ) -> Tensors:
        """The states [T, N] that follow, how hard each joint pulled [T, N, U], and any adapter's corrections."""
        controller, goals = policy.controller, self.scripts.goals(script, times)
        shake = torch.randn((*times.shape, len(controller.authority)), generator=self.generator)
        shake *= 0.035 * controller.authority
        states = [State(features.clone().requires_grad_(), place.clone().requires_grad_())]
        steps: list[list[Tensor]] = []
        for step in range(len(times)):
            # Copies, since compiled code would be made anew for each offset of a view.
            shown = Goals(*(part[step].clone() for part in goals))
            sensed = add_sensor_noise(self.kinematics, states[-1], self.generator)
            before = steps[-1][0] if steps and self.kinematics.body.is_robot else None
            moment = Moment(sensed, script, times[step].clone(), shown, recall(past))
            *given, state = self.step(policy, dynamics, moment, states[-1], shake[step].clone(), before)
            steps.append(given)
            states.append(clip_per_env_gradient(state))
            with torch.no_grad():
                remembered = self.kinematics.world_points(state).index_select(2, controller.remembered)
                past = torch.cat([past[:, 1:], remembered[:, None]], 1)
        stacked, (targets, corrections) = stack_states(states), map(torch.stack, zip(*steps, strict=True))
        pulls = targets - self.kinematics.holding_targets(stacked.features[:-1])
        return *stacked.select(slice(1, None)), pulls / controller.reach, corrections

    def _goal_losses(self, states: State, points: Tensor, wanted: GoalTargets) -> dict[str, Tensor]:
        links = self.kinematics.links

        def shares(channel: int) -> Tensor:
            lasting, keyframe = wanted.lasting[..., channel, :], wanted.keyframe[..., channel, :]
            return lasting / (lasting.sum(-1, keepdim=True) + 0.3) + _KEYFRAME_WEIGHT * keyframe / (
                keyframe.sum(-1, keepdim=True) + 0.6
            )

        distance = length(points[..., :links] - wanted.poses[..., :links], -2, 0.02)
        # Feet that are held to their goals at any price never take the step that would save a fall.
        slack = 1 - _LEGS_SLACK * self.likeness.regions.legs_alone(wanted.lasting[..., PLANAR, :])
        # Rotations cost a pass of kinematics, so they are scored on every third frame, in step with the first keyframe.
        phase = wanted.keyframe.amax((-2, -1)).argmax(0) % _ROTATION_EVERY
        steps = (phase + torch.arange(0, len(points), _ROTATION_EVERY)[:, None]).clamp(max=len(points) - 1)
        who = torch.arange(points.shape[1])
        rotations = self.kinematics.rotations(states.features[steps, who].flatten(0, 1))
        x, y, z = link_axes(rotations.index_select(1, self.kinematics.carriers)).unbind(1)
        cos, sin = states.place[steps, who].flatten(0, 1)[:, 2:].split(1, 1)
        axes = torch.stack([*turn(x, y, cos, sin), z], 1) - wanted.poses[steps, who].flatten(0, 1)[..., links:]
        angle = length(axes.reshape(*steps.shape, 6, links), 2, 0.08)
        return {
            "position": 6 * slack * (distance * shares(PLANAR)).sum(-1),
            "rotation": 0.5 * (angle * (slack[..., None] * shares(ROTATION).clamp(max=1))[steps, who]).sum(-1).mean(0),
        }

    def _route_losses(self, states: State, points: Tensor, wanted: GoalTargets, script: Tensor) -> dict[str, Tensor]:
        leads = wanted.route_mask[:, PLANAR]
        lag = self.scripts.leader(script, points) - wanted.route[..., :3]
        # A lag is to be made up mostly by walking, not by craning the head: the gradient goes to the root.
        root = states.place[..., :2]
        behind = torch.lerp(lag[..., :2], lag[..., :2].detach() + root - root.detach(), 0.8)
        cos, sin = turn_back(*wanted.route[..., 3:].unbind(-1), *states.place[..., 2:].unbind(-1))
        # Where joints have goals of their own, or a gesture, those come first.
        weight = leads.sum(-1) * (1 - 0.65 * torch.maximum(wanted.lasting, wanted.keyframe).amax((0, 2, 3)))
        weight = weight * (1 - 0.7 * self.scripts.whole_body[script])
        height = wanted.route_mask[:, HEIGHT].sum(-1) * charbonnier(lag[..., 2], 0.03)
        return {"route": weight * (3 * length(behind, -1, 0.1) + 0.9 * heading_loss(cos, sin, 0.2)) + 6 * height}

    def _grace_losses(self, start: State, states: State) -> dict[str, Tensor]:
        """Against legs that catch on each other, and jerk."""
        position, velocity = self.kinematics.split(torch.cat([start.features[None], states.features]))[0].unbind(2)
        jerk = length(velocity[..., : self.kinematics.links].diff(dim=0, n=2) * CONTROL_HZ**2, 2, 30)
        left, right = (position[1:, ..., leg] for leg in self.lower_legs)
        left, right = (torch.cat([leg, (leg[..., :1] + leg[..., 1:2]) / 2], -1) for leg in (left, right))
        tangle = (_LEG_GAP - 0.01 - length(left[..., None] - right[..., None, :], 2, 0.01)).clamp(min=0).sum((2, 3))
        return {"tangle": 1.3 * tangle, "jerk": 6e-4 * jerk.mean((0, 2))}
