"""MaskAdapt's residual policy: it corrects the frozen controller's PD targets so that chosen parts follow a source."""

import torch
from torch import Tensor, nn

from maskmime.control.spec import PARTS, TRACKER_AHEAD
from maskmime.learn.features.body_parts import LEFT_LEG, RIGHT_LEG, TORSO, BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State
from maskmime.learn.models.layers import Linear, Mlp
from maskmime.learn.models.tracker import ReferenceWindow, Tracker, state_error

_SUPPORT_WIDTH = 192
_SHOULDER_REACH = 0.1
"""Metres. Arms make up this much of the difference between the source's chest and the character's, and no more."""


def carrying(parts: Tensor) -> Tensor:
    """[..., 1]: how far both legs are adapted, so that the source carries the whole body with it."""
    return torch.minimum(parts[..., LEFT_LEG, None], parts[..., RIGHT_LEG, None])


class Adapter(nn.Module):
    """A tracker drives the adapted parts, seeing errors only in those; a small network lets the others lend support."""

    def __init__(self, kinematics: Kinematics, width: int, layers: int = 0) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.tracker = Tracker(kinematics, width, layers)
        conditioning = kinematics.actuators + len(PARTS)
        self.read = Linear(conditioning, width, 0, bias=False)
        self.support = Mlp(self.tracker.inputs + conditioning, _SUPPORT_WIDTH, 2, kinematics.actuators, gain=0.01)
        body_parts = BodyPartMasks(kinematics)
        body = kinematics.body
        points = kinematics.points
        self.columns = body_parts.parts
        self.drives = body_parts.parts[:, kinematics.joints]
        self.upper = body_parts.parts[TORSO] + body_parts.arms.sum(0)
        self.chest = body.parents[body.index(body.parts["left_arm"][0])]
        self.arm_points = kinematics.split(body_parts.arms.sum(0))[0] * torch.tensor([1.0, 0]).view(2, 1, 1)
        self.leading = body_parts.part_links[:, self.tracker.leading].repeat(1, len(TRACKER_AHEAD) - 2)
        self.roots = torch.arange(self.leading.shape[1]) // len(self.tracker.leading) * len(self.tracker.leading)
        self.root_entries = torch.arange(kinematics.width).clamp(max=3 * points - 1) // points * points
        self.is_point = (torch.arange(kinematics.width) < 3 * points).float()

    def about_root(self, error: Tensor) -> Tensor:
        """An error in the features [..., 2, *], with the points measured from the root."""
        return error - error.index_select(-1, self.root_entries) * self.is_point

    def part_error(self, state: State, source: State, parts: Tensor) -> Tensor:
        """The source's features less the state's, each about its own root and in its own heading frame."""
        points, angles = self.kinematics.split(self.about_root(source.features - state.features))
        chest = points[..., :1, :, self.chest, None].detach()
        beyond = (1 - _SHOULDER_REACH / (chest.square().sum(-2, keepdim=True) + 1e-8).sqrt()).clamp(min=0)
        points = points - chest * beyond * (1 - parts[..., TORSO, None, None, None]) * self.arm_points
        return torch.cat([points.flatten(-2), angles], -1)

    def forward(self, state: State, window: ReferenceWindow, ground: Tensor, base: Tensor, parts: Tensor) -> Tensor:
        carried = carrying(parts)
        tracker = self.tracker
        world, cos, sin = state_error(self.kinematics, state, window.next)
        # When the legs carry the body, all that is above them is as far from its place as the root is.
        world = world - self.about_root(world) * self.upper
        own = (parts @ self.columns) * (1 - carried * (1 - self.upper))
        error = carried[:, None] * world + own[:, None] * self.part_error(state, window.next, parts)
        onward = window.travel.index_select(2, self.roots)
        travel = carried[:, None] * onward + (parts @ self.leading)[:, None] * (window.travel - onward)
        observation = tracker.describe(state, error, 1 + carried * (cos - 1), carried * sin, travel, ground)

        pull = (base - self.kinematics.holding_targets(state.features)) / (tracker.action_scale + 0.1)
        conditioning = torch.cat([(2 * pull).clamp(-4, 4), 3 * parts], 1)
        driven = parts @ self.drives
        tracked = tracker.targets(window, tracker.act(observation, self.read(conditioning)))
        support = self.support(torch.cat([observation[:, : tracker.inputs], conditioning], 1)) * tracker.action_scale
        return base + driven * (tracked - base) + parts.amax(1, keepdim=True) * support
