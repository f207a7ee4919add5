"""What the dynamics model is told of contacts: how clear of the ground and the seats each part of the body is."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.state import Kinematics, State, as_tensor, turn, turn_back
from maskmime.learn.models.layers import Linear

_LOOK_AHEAD = 0.05
"""Seconds: where a sole is about to be tells of a riser in its way."""


class ContactFeatures(NamedTuple):
    features: Tensor
    """The state's, with the feet's heights measured from the ground under them, and the others from its mean."""
    signal: Tensor | None
    """To be added to the model's first layer."""


class ContactEncoder(nn.Module):
    def __init__(self, kinematics: Kinematics, playground: TrainingTerrain, outputs: int) -> None:
        super().__init__()
        self.kinematics, self.playground = kinematics, playground
        body, points = kinematics.body, kinematics.points
        own = np.eye(2 * points)
        probes, radii = list(own[:points]), [*body.radii, *[0] * (points - kinematics.links)]
        for leg, foot in zip(("left_leg", "right_leg"), kinematics.feet, strict=True):
            hip, knee, ankle, _ = body.indices(*body.parts[leg])
            heel, toe = own[foot[2]], own[foot[-1]]
            probes += [own[[hip, knee]].mean(0), own[[knee, ankle]].mean(0)]
            probes += [heel + (toe - heel) * share for share in (-0.15, 0.25, 0.5, 1.15)]
            probes += [own[point] + _LOOK_AHEAD * own[points + point] for point in foot[2:]]
            radii += [body.radii[hip], body.radii[knee]] + [0] * (len(foot) + 2)
        self.probes, self.radii = as_tensor(np.transpose(probes)), as_tensor(np.array(radii))
        lifts = np.zeros((len(probes), 2, kinematics.width))
        lifts[:points, 0, 2 * points : 3 * points] = 1 / points
        for point in np.ravel(kinematics.feet):
            lifts[:, 0, 2 * points + point] = np.arange(len(probes)) == point
        self.lifts = as_tensor(lifts).flatten(1)
        self.embed = Linear(3 * len(probes) + 2, outputs, 0, bias=False)

    def forward(self, state: State) -> ContactFeatures:
        x, y, z = (self.kinematics.split(state.features)[0].transpose(1, 2).flatten(2) @ self.probes).unbind(1)
        at_x, at_y, cos, sin = state.place.split(1, 1)
        x, y = turn(x, y, cos, sin)
        x, y = x + at_x, y + at_y
        ground, (outside, facing) = self.playground.height(x, y), self.playground.nearest_seat(x, y, z)
        gaps = torch.stack([torch.minimum(z - ground, outside), outside], 1) - self.radii
        nearness = 2 * torch.sigmoid(gaps * -45)
        with torch.no_grad():
            relief = (8 * (ground - ground.mean(1, keepdim=True))).clamp(-3, 3)
            facing = torch.cat(turn_back(facing[:, :1], facing[:, 1:], cos, sin), 1) * (outside[:, :1] < 0.5)
        signal = self.embed(torch.cat([nearness.flatten(1), relief, facing], 1))
        return ContactFeatures(state.features - functional.linear(ground, self.lifts.T).view_as(state.features), signal)
