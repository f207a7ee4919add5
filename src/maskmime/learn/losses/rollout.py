"""Rolls the controller out through the world model, and scores it on the goals that it was shown."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import HEIGHT, PLANAR, ROTATION
from maskmime.learn.data.idling import spreading
from maskmime.learn.data.transition_matching import GET_UP
from maskmime.learn.envs.episode_buffer import GoalTargets, link_axes
from maskmime.learn.envs.policy import Moment, Policy, recall
from maskmime.learn.envs.randomization import action_delay, add_sensor_noise
from maskmime.learn.features.state import State, stack_states, turn, turn_back
from maskmime.learn.losses.style import StyleLoss
from maskmime.learn.losses.tracking import Losses, heading_loss, length, on_feet
from maskmime.learn.models.goals import Goals
from maskmime.learn.models.layers import charbonnier, compiled_if
from maskmime.learn.models.world_model import WorldModel, clip_per_env_gradient
from maskmime.learn.utils.device import CudaGraphed, Tensors

_ROTATION_EVERY = 3
_ACTION_NOISE = 0.035
_LEG_GAP = 0.135
"""Metres to keep between the two legs' axes: the world model sees too few tangles to predict them."""


class ModelRollout(NamedTuple):
    """A policy's rollout through the world model."""

    episode: Tensor
    times: Tensor
    """[T + 1, N], from the start's."""
    states: State
    """[T, N], after the start."""
    corrections: Tensor
    """[T, N, U]: how far an adapter moved the controller's targets."""
    counted: Tensor
    """[T, N]: false past the end of a clip."""


class RolloutLoss:
    """Every loss on a model rollout of the controller, by name."""

    def __init__(self, style_loss: StyleLoss, horizon: int, generator: torch.Generator, *, compiled: bool) -> None:
        self.step = compiled_if(compiled, self._step)
        self.episodes = style_loss.episodes
        self.style_loss = style_loss
        self.weights = style_loss.weights
        self.horizon = horizon
        self.generator = generator
        self.kinematics = style_loss.kinematics
        body = self.kinematics.body
        self.lower_legs = [body.indices(*body.parts[leg][1:]) for leg in ("left_leg", "right_leg")]
        self.spreading = spreading(body)
        self.is_planar = torch.tensor([[1.0], [1.0], [0.0]])
        self.roll_out: CudaGraphed | None = None

    def losses(self, policy: Policy, world_model: WorldModel, starts: dict[str, Tensor]) -> tuple[Losses, ModelRollout]:
        episodes = self.episodes
        episode = starts["episode"]
        times = starts["time"] + torch.arange(self.horizon + 1)[:, None]
        start = State(starts["features"], starts["heading_frame"])
        self.roll_out = self.roll_out or CudaGraphed(partial(self._roll_out, world_model))
        features, heading_frame, actions, corrections = self.roll_out(
            policy, *start, starts["past"], starts["past_ctrl"], episode, times[:-1]
        )
        states = State(features, heading_frame)
        wanted = episodes.wanted(episode, times[1:])
        points = self.kinematics.world_points(states)
        scored = wanted
        if self.style_loss.spares_hidden_parts:
            let_off = self.style_loss.taking_over(episode, times[1:]) @ self.style_loss.body_parts.part_links.float()
            scored = wanted._replace(lasting=wanted.lasting * (1 - let_off[:, :, None]))
        losses = self._goal_losses(states, points, scored) | self._route_losses(states, points, wanted, episode)
        losses |= self.style_loss.losses(start, states, wanted, episode, times) | self._regularization_losses(
            start, states
        )
        losses |= self.style_loss.footholds.losses(states, self.weights)
        frames = episodes.reference_frames(episode, times[:-1])
        standing = on_feet(self.style_loss.body_parts, episodes.motion_lib.states.features[frames, 0])
        on_floor = torch.where(episodes.is_synthetic[episode], episodes.transition[episode] == GET_UP, standing < 0.5)
        losses["sliding"] = losses["sliding"] * ~on_floor
        effort = torch.where(on_floor, self.weights.get_up_effort, self.weights.effort)
        roughness = actions.diff(dim=0, n=2).square().mean((0, 2))
        losses["effort"] = self.weights.action_acceleration * roughness + effort * actions.square().mean(2)
        apart = ((actions * policy.controller.reach) @ self.spreading).mean(0)
        losses["spreading"] = self.weights.spreading * (episodes.idle_clock[episode] > 0) * charbonnier(apart, 0.01)
        counted = episodes.is_synthetic[episode] | (frames < episodes.motion_lib.last[frames])
        means = {name: (loss * counted).mean() for name, loss in losses.items()}
        return means, ModelRollout(episode, times, states, corrections, counted)

    def _step(
        self,
        policy: Policy,
        world_model: WorldModel,
        moment: Moment,
        state: State,
        action_noise: Tensor,
        before: Tensor | None,
    ) -> tuple[Tensor, Tensor, State]:
        """The moment holds the state as it is sensed, and `before` the last targets if actions are delayed."""
        targets, correction = policy(self.episodes, moment)
        loads = self.episodes.loads[moment.episode]
        features, heading_frame = world_model(state, action_delay(targets, before) + action_noise, loads)
        return targets, correction, State(features.contiguous(), heading_frame.contiguous())

    def _roll_out(
        self,
        world_model: WorldModel,
        policy: Policy,
        features: Tensor,
        heading_frame: Tensor,
        past: Tensor,
        past_ctrl: Tensor,
        episode: Tensor,
        times: Tensor,
    ) -> Tensors:
        """The states [T, N] that follow, how hard each joint pulled [T, N, U], and any adapter's corrections."""
        controller = policy.controller
        goals = self.episodes.goals(episode, times)
        action_noise = torch.randn((*times.shape, len(controller.action_scale)), generator=self.generator)
        action_noise *= _ACTION_NOISE * controller.action_scale
        states = [State(features.clone().requires_grad_(), heading_frame.clone().requires_grad_())]
        past_ctrl = past_ctrl.clone().requires_grad_()
        steps: list[list[Tensor]] = []
        for step in range(len(times)):
            # Copies, since compiled code would be made anew for each offset of a view.
            shown = Goals(*(part[step].clone() for part in goals))
            sensed = add_sensor_noise(self.kinematics, states[-1], self.generator)
            before = steps[-1][0] if steps and self.kinematics.body.capabilities.domain_randomization else None
            moment = Moment(sensed, episode, times[step].clone(), shown, recall(past), past_ctrl)
            *given, state = self.step(policy, world_model, moment, states[-1], action_noise[step].clone(), before)
            steps.append(given)
            past_ctrl = torch.cat([(given[0] + action_noise[step])[:, None], past_ctrl[:, :-1]], 1)
            states.append(clip_per_env_gradient(state))
            with torch.no_grad():
                remembered = self.kinematics.world_points(state).index_select(2, controller.remembered)
                past = torch.cat([past[:, 1:], remembered[:, None]], 1)
        stacked = stack_states(states)
        targets, corrections = map(torch.stack, zip(*steps, strict=True))
        pulls = targets - self.kinematics.holding_targets(stacked.features[:-1])
        return *stacked.select(slice(1, None)), pulls / controller.reach, corrections

    def _goal_losses(self, states: State, points: Tensor, wanted: GoalTargets) -> Losses:
        links = self.kinematics.links

        def shares(channel: int) -> Tensor:
            lasting, keyframe = wanted.lasting[..., channel, :], wanted.keyframe[..., channel, :]
            return lasting / (lasting.sum(-1, keepdim=True) + 0.3) + self.weights.keyframe * keyframe / (
                keyframe.sum(-1, keepdim=True) + 0.6
            )

        offsets = points[..., :links] - wanted.poses[..., :links]
        distance = length(offsets, -2, 0.02)
        # Feet that are held to their goals at any price never take the step that would save a fall.
        slack = 1 - self.weights.legs_slack * self.style_loss.body_parts.legs_alone(wanted.lasting[..., PLANAR, :])
        # Rotations cost a pass of kinematics, so they are scored on every third frame, in step with the first keyframe.
        phase = wanted.keyframe.amax((-2, -1)).argmax(0) % _ROTATION_EVERY
        steps = (phase + torch.arange(0, len(points), _ROTATION_EVERY)[:, None]).clamp(max=len(points) - 1)
        rows = torch.arange(points.shape[1])
        rotations = self.kinematics.rotations(states.features[steps, rows].flatten(0, 1))
        x, y, z = link_axes(rotations.index_select(1, self.kinematics.carriers)).unbind(1)
        cos, sin = states.heading_frame[steps, rows].flatten(0, 1)[:, 2:].split(1, 1)
        axes = torch.stack([*turn(x, y, cos, sin), z], 1) - wanted.poses[steps, rows].flatten(0, 1)[..., links:]
        angle = length(axes.reshape(*steps.shape, 6, links), 2, 0.08)
        angle = (angle * (slack[..., None] * shares(ROTATION).clamp(max=1))[steps, rows]).sum(-1).mean(0)
        planar = shares(PLANAR)
        position = self.weights.position * slack * (distance * planar).sum(-1)
        # A mean over many joints forgives one that is far off, such as a kicking foot.
        given = torch.maximum(wanted.lasting, wanted.keyframe)[..., PLANAR, :]
        # A whole pose is judged by its shape, wherever the body had to put its weight.
        shift = offsets[..., :1] * self.is_planar * wanted.keyframe[..., PLANAR, None, :].amin(-1, keepdim=True)
        worst = (
            ((length(offsets - shift, -2, 0.02) * given).pow(4).sum(-1) + 1e-8).pow(0.25)
            * planar.sum(-1)
            * given.mean(-1)
        )
        return {
            "position": position,
            "worst_joint": self.weights.worst_joint / 2 * worst,
            "rotation": self.weights.rotation * angle,
        }

    def _route_losses(self, states: State, points: Tensor, wanted: GoalTargets, episode: Tensor) -> Losses:
        leads = wanted.route_mask[:, PLANAR]
        lag = self.episodes.leader(episode, points) - wanted.route[..., :3]
        # A lag is to be made up mostly by walking, not by craning the head: the gradient goes to the root.
        root = states.heading_frame[..., :2]
        behind = torch.lerp(lag[..., :2], lag[..., :2].detach() + root - root.detach(), 0.8)
        cos, sin = turn_back(*wanted.route[..., 3:].unbind(-1), *states.heading_frame[..., 2:].unbind(-1))
        # Where joints have goals of their own, or a gesture, those come first.
        weight = leads.sum(-1) * (1 - 0.65 * torch.maximum(wanted.lasting, wanted.keyframe).amax((0, 2, 3)))
        weight = weight * (1 - 0.7 * self.episodes.whole_body[episode])
        height = wanted.route_mask[:, HEIGHT].sum(-1) * charbonnier(lag[..., 2], 0.03)
        astray = self.weights.route * length(behind, -1, 0.1) + self.weights.facing * heading_loss(cos, sin, 0.2)
        return {"route": weight * astray + self.weights.head_height * height}

    def _regularization_losses(self, start: State, states: State) -> Losses:
        """Against legs that catch on each other, and jerk."""
        position, velocity = self.kinematics.split(torch.cat([start.features[None], states.features]))[0].unbind(2)
        jerk = length(velocity[..., : self.kinematics.links].diff(dim=0, n=2) * CONTROL_HZ**2, 2, 30)
        left, right = (position[1:, ..., leg] for leg in self.lower_legs)
        left, right = (torch.cat([leg, (leg[..., :1] + leg[..., 1:2]) / 2], -1) for leg in (left, right))
        tangle = (_LEG_GAP - 0.01 - length(left[..., None] - right[..., None, :], 2, 0.01)).clamp(min=0).sum((2, 3))
        return {"tangle": self.weights.tangle * tangle, "jerk": self.weights.jerk * jerk.mean((0, 2))}
