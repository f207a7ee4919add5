"""The fully-constrained controller: it sees the whole reference, and corrects the reference's own PD targets."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from maskmime.control.spec import TRACKER_AHEAD
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.features.body_frame import BodyFrame, about_z, heading_and_tilt, matmul3
from maskmime.learn.features.kinematics import Kinematics, Normaliser
from maskmime.learn.features.state import State, as_tensor, turn, turn_back
from maskmime.learn.models.encoders import GroundEncoder
from maskmime.learn.models.layers import Linear, Mlp
from maskmime.learn.models.transformer import TokenNetwork

_LEADING = ("pelvis", "left_ankle", "left_foot", "right_ankle", "right_foot", "head", "left_wrist", "right_wrist")


class ReferenceWindow(NamedTuple):
    """What the tracker observes of the reference, whatever the character's state."""

    next: State
    travel: Tensor
    """[..., 3, *]: how the leading joints move after the next frame, in that frame's heading."""
    feed_forward: Tensor
    """[..., U]."""

    def at(self, index: int | Tensor) -> "ReferenceWindow":
        return ReferenceWindow(self.next.select(index), self.travel[index], self.feed_forward[index])


def state_error(kinematics: Kinematics, state: State, target: State) -> tuple[Tensor, Tensor, Tensor]:
    """The target's features less the state's, in the state's heading frame; and the cosine and sine between the two."""
    at_x, at_y, cos, sin = state.heading_frame[..., None, :].split(1, -1)
    to_x, to_y, to_cos, to_sin = target.heading_frame[..., None, :].split(1, -1)
    dx, dy = turn_back(to_x - at_x, to_y - at_y, cos, sin)
    cos, sin = turn_back(to_cos, to_sin, cos, sin)
    x, y, rest = target.features.split(
        [kinematics.points, kinematics.points, kinematics.width - 2 * kinematics.points], -1
    )
    x, y = turn(x, y, cos, sin)
    zero = torch.zeros_like(dx)
    moved = torch.cat([x + torch.cat([dx, zero], -2), y + torch.cat([dy, zero], -2), rest], -1)
    return moved - state.features, cos[..., 0, :], sin[..., 0, :]


class _GroundInput(nn.Module):
    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__()
        self.ground = GroundEncoder(kinematics)
        self.read = Linear(self.ground.width, width, 0, bias=False)


class Tracker(nn.Module):
    """The policy that follows a whole reference: an MLP or, with `layers`, a transformer."""

    def __init__(self, kinematics: Kinematics, width: int, layers: int = 0) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.sizes = (width, layers)
        self.normaliser = Normaliser(kinematics)
        self.leading = torch.tensor(kinematics.body.indices(*_LEADING))
        self.ahead = torch.tensor(TRACKER_AHEAD)
        self.action_scale = as_tensor(kinematics.body.authority)
        counts = torch.tensor([3 * kinematics.points, kinematics.angles, 3 * kinematics.points])
        self.error_gain = torch.tensor([7, 4, 1.2]).repeat_interleave(counts)
        self.inputs = 2 * kinematics.width + len(self.error_gain) + 3 * len(_LEADING) * (len(TRACKER_AHEAD) - 2) + 2
        self.network = (
            TokenNetwork(self._tokens(), width, layers, kinematics.actuators)
            if layers
            else Mlp(self.inputs, width, 3, kinematics.actuators)
        )
        self.senses = _GroundInput(kinematics, width) if kinematics.body.capabilities.terrain else None
        self.frame = BodyFrame(kinematics)
        self.radii = as_tensor(kinematics.body.radii)
        self.gravity = Linear(self.frame.gravity_width + 2 * kinematics.links, width, 0, bias=False)

    def _tokens(self) -> list[Tensor]:
        """The observation's columns for the pose, for the next target, and for each later one."""
        later = 3, len(TRACKER_AHEAD) - 2, len(_LEADING)
        sizes = [2 * self.kinematics.width, len(self.error_gain), math.prod(later), 2]
        pose, error, travel, heading = torch.arange(self.inputs).split(sizes)
        return [pose, torch.cat([error, heading]), *(part.flatten() for part in travel.view(later).unbind(1))]

    def window(self, reference: State) -> ReferenceWindow:
        """From the reference's states [..., A] at the frames `TRACKER_AHEAD`."""
        points = self.kinematics.world_points(reference)[..., self.leading]
        x, y, z = (points[..., 2:, :, :] - points[..., 1:2, :, :]).transpose(-3, -2).flatten(-2).unbind(-2)
        following = State(reference.features[..., 1, :, :], reference.heading_frame[..., 1, :])
        travel = torch.stack([*turn_back(x, y, *following.heading_frame[..., 2:].split(1, -1)), z], -2)
        return ReferenceWindow(
            following, travel, self.kinematics.holding_targets(reference.features[..., :2, :, :]).mean(-2)
        )

    def window_at(self, motion_lib: MotionLib, frames: Tensor) -> ReferenceWindow:
        return self.window(motion_lib.states.select(motion_lib.later(frames[..., None], self.ahead)))

    def observe(self, state: State, window: ReferenceWindow, ground: Tensor) -> Tensor:
        """`inputs` numbers about the body and the reference; then those about gravity; then the ground's heights."""
        return self.describe(state, *state_error(self.kinematics, state, window.next), window.travel, ground)

    def describe(self, state: State, error: Tensor, cos: Tensor, sin: Tensor, travel: Tensor, ground: Tensor) -> Tensor:
        """The observation, in the body frame, of a `state_error` and a window's `travel`."""
        frame = self.frame
        features = state.features
        terrain = []
        if self.senses is not None:
            footing = self.senses.ground.footing(features, ground)
            features = footing.features.view_as(features)
            terrain.append(footing.heights)
        seen, gravity, axes = frame(features)
        points, root, _ = frame.split(features)
        point_errors, root_error, joint_errors = frame.split(error)
        heights = torch.stack([points, points + point_errors], 1)[:, :, 0, 2, : len(self.radii)]
        nearness = 3 * torch.sigmoid((heights - self.radii).flatten(1) * -20)

        # The reference's root is split anew into a heading and a tilt, as they are seen from this frame.
        heading = matmul3(axes.mT, about_z(cos, sin))
        tilt, spin = (root + root_error).unbind(1)
        cos, sin, tilt = heading_and_tilt(matmul3(heading, frame.matrices(tilt)))
        root_error = torch.cat([tilt[:, None], matmul3(spin[:, None], heading.mT)], 1) - frame.split(seen)[1]
        error = torch.cat([matmul3(axes.mT[:, None], point_errors).flatten(2), root_error, joint_errors], 2)
        error = error.flatten(1)[:, : len(self.error_gain)] * self.error_gain
        goal = torch.cat([error, 4 * matmul3(heading, travel).flatten(1), 5 * sin, 3 - 3 * cos], 1)
        return torch.cat([self.normaliser(seen), goal.clamp(-6, 6), gravity, nearness, *terrain], 1)

    def act(self, observation: Tensor, conditioning: Tensor | None = None) -> Tensor:
        """`conditioning` is added to the first layer's output, or to a transformer's token for the ground."""
        terrain_from = self.inputs + self.gravity.in_features
        encoded = self.gravity(observation[:, self.inputs : terrain_from])
        if self.senses is not None:
            encoded = encoded + self.senses.read(self.senses.ground(observation[:, terrain_from:]))
        action: Tensor = self.network(
            observation[:, : self.inputs], encoded if conditioning is None else conditioning + encoded
        )
        return action

    def targets(self, window: ReferenceWindow, action: Tensor) -> Tensor:
        return torch.addcmul(window.feed_forward, self.action_scale, action)

    def forward(self, state: State, window: ReferenceWindow, ground: Tensor) -> Tensor:
        return self.targets(window, self.act(self.observe(state, window, ground)))
