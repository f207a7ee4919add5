"""A learned, differentiable model of one control step."""

import torch
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ
from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.body_frame import BodyFrame, about_z, heading_and_tilt, matmul3
from maskmime.learn.features.kinematics import Kinematics, Normaliser
from maskmime.learn.features.state import State, turn
from maskmime.learn.models.contact_features import ContactEncoder, ContactFeatures
from maskmime.learn.models.layers import Linear, Mlp

LOADS = 2
"""A load may hang from each wrist."""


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
        self.is_planar = torch.tensor([[1.0, 1, 0], [0, 0, 0]])[..., None]
        self.frame = BodyFrame(kinematics)
        self.gravity = Linear(self.frame.gravity_width, width, 0, bias=False)
        self.loads = Linear(LOADS, width, 0, bias=False)

    def forward(self, state: State, targets: Tensor, loads: Tensor | None = None) -> State:
        """`loads` are kilograms."""
        features = state.features
        pull = targets - self.kinematics.holding_targets(features)
        contacts = ContactFeatures(features, None) if self.senses is None else self.senses(state)
        clearance = torch.tanh(contacts.features[:, 0, self.sole_heights] * 40) * 2 - 1
        seen, gravity, axes = self.frame(contacts.features)
        signal = self.gravity(gravity) if contacts.signal is None else self.gravity(gravity) + contacts.signal
        signal = signal if loads is None else signal + self.loads(loads)
        output = self.network(torch.cat([self.normaliser(seen), pull * 6, clearance], 1), signal)
        points, spin, joints = self.frame.split(output.unflatten(1, (2, -1)) * self.scale)
        points = matmul3(axes[:, None], points).flatten(2)
        residual, change = torch.cat([points, matmul3(spin, axes.mT), joints], 2).unbind(1)
        # A free, heavily damped servo reaches most of the speed pull * kp / kd in one frame; the network does the rest.
        change = change + nn.functional.pad(pull * self.responses, (self.kinematics.joints.start, 0))
        rates = features[:, 1]
        return self._integrate(state, (rates + 0.65 * change + 0.4 * residual) / CONTROL_HZ, rates + change)

    def _integrate(self, state: State, step: Tensor, rates: Tensor) -> State:
        """Add the step to the positions, and move into the new heading frame."""
        frame = self.frame
        positions = state.features[:, 0]
        turned, tilted = frame.matrices(torch.stack([frame.split(step)[1], frame.split(positions)[1]])).unbind()
        cos, sin, tilt = heading_and_tilt(matmul3(turned, tilted))
        heading = about_z(cos, sin)
        points, root, joints = frame.split(torch.stack([positions + step, rates], 1))
        moved = points[:, :1, :, :1] * self.is_planar
        points = matmul3(heading.mT[:, None], points - moved)
        root = torch.cat([tilt[:, None], matmul3(root[:, 1:], heading)], 1)
        features = torch.cat([points.flatten(2), root, joints], 2)
        at_x, at_y, old_cos, old_sin = state.heading_frame.split(1, 1)
        dx, dy = turn(moved[:, 0, 0], moved[:, 0, 1], old_cos, old_sin)
        return State(features, torch.cat([at_x + dx, at_y + dy, *turn(cos, sin, old_cos, old_sin)], 1))


def clip_per_env_gradient(state: State, limit: float = 6.0) -> State:
    """Cap each character's gradient at `limit` times the median, so that one who stumbles cannot drown the rest."""

    def cap(gradient: Tensor) -> Tensor:
        size = torch.linalg.vector_norm(gradient, dim=(1, 2), keepdim=True)
        return gradient * (limit * size.median(0).values / (size + 1e-20)).clamp(max=1)

    state.features.register_hook(cap)
    return state
