"""A learned, differentiable model of one control step."""

import torch
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ
from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.kinematics import Kinematics, Normaliser
from maskmime.learn.features.state import State, turn, turn_back
from maskmime.learn.models.contact_features import ContactEncoder, ContactFeatures
from maskmime.learn.models.layers import Mlp


class WorldModel(nn.Module):
    """Predicts the next state from a state and its PD targets."""

    def __init__(self, kinematics: Kinematics, terrain: TrainingTerrain, width: int) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.normaliser = Normaliser(kinematics)
        size = kinematics.width
        points = kinematics.points
        soles = kinematics.soles
        self.sole_heights = slice(2 * points + soles.start, 2 * points + soles.stop)
        self.network = Mlp(2 * size + kinematics.actuators + soles.stop - soles.start, width, 3, 2 * size)
        self.terrain = terrain
        self.senses = None if terrain.is_flat else ContactEncoder(kinematics, terrain, width)
        self.responses = 0.4 / kinematics.damping_time.clamp(min=0.04)
        counts = torch.tensor([3 * points, 3, kinematics.actuators])
        self.scale = torch.tensor([0.4, 1.0, 1.5]).repeat_interleave(counts)
        self.is_position = torch.tensor([[1.0], [0.0]])
        self.parts = [points, points, points + 2, 1, kinematics.actuators]

    def forward(self, state: State, targets: Tensor) -> State:
        features = state.features
        positions, rates = features.unbind(1)
        pull = targets - self.kinematics.holding_targets(features)
        contacts = ContactFeatures(features, None) if self.senses is None else self.senses(state)
        clearance = torch.tanh(contacts.features[:, 0, self.sole_heights] * 40) * 2 - 1
        output = self.network(torch.cat([self.normaliser(contacts.features), pull * 6, clearance], 1), contacts.signal)
        residual, change = (output.unflatten(1, (2, -1)) * self.scale).unbind(1)
        # A free, heavily damped servo reaches most of the speed pull * kp / kd in one frame; the network does the rest.
        change = change + nn.functional.pad(pull * self.responses, (self.kinematics.joints.start, 0))
        positions = positions + (rates + 0.65 * change + 0.4 * residual) / CONTROL_HZ
        x, y, rest, yaw, joints = torch.stack([positions, rates + change], 1).split(self.parts, 2)

        # Move into the new heading frame.
        dx = x[:, :1, :1]
        dy = y[:, :1, :1]
        turned = yaw[:, :1]
        cos, sin = turned.cos(), turned.sin()
        x, y = turn_back(x - dx * self.is_position, y - dy * self.is_position, cos, sin)
        features = torch.cat([x, y, rest, yaw * (1 - self.is_position), joints], 2)
        at_x, at_y, old_cos, old_sin = state.heading_frame[:, None].split(1, 2)
        moved_x, moved_y = turn(torch.cat([dx, cos], 1), torch.cat([dy, sin], 1), old_cos, old_sin)
        heading_frame = torch.cat([at_x + moved_x[:, :1], at_y + moved_y[:, :1], moved_x[:, 1:], moved_y[:, 1:]], 1)
        return State(features, heading_frame[..., 0])


def clip_per_env_gradient(state: State, limit: float = 6.0) -> State:
    """Cap each character's gradient at `limit` times the median, so that one who stumbles cannot drown the rest."""

    def cap(gradient: Tensor) -> Tensor:
        size = torch.linalg.vector_norm(gradient, dim=(1, 2), keepdim=True)
        return gradient * (limit * size.median(0).values / (size + 1e-20)).clamp(max=1)

    state.features.register_hook(cap)
    return state
