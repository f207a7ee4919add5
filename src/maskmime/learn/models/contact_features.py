"""The world model's contact features: how clear of the ground and the seats each part of the body is."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, as_tensor, to_world, turn_back
from maskmime.learn.models.layers import Linear

_LOOK_AHEAD = 0.05
"""Seconds: where a sole is about to be tells of a riser in its way."""


class ContactFeatures(NamedTuple):
    """A state as measured from the terrain."""

    features: Tensor
    """The state's, with the feet's heights measured from the ground under them, and the others from its mean."""
    signal: Tensor | None
    """To be added to the model's first layer."""


class ContactEncoder(nn.Module):
    """Probes the terrain and the nearest seat from points on the body."""

    def __init__(self, kinematics: Kinematics, terrain: TrainingTerrain, outputs: int) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.terrain = terrain
        body = kinematics.body
        points = kinematics.points
        own = np.eye(2 * points)
        probes = list(own[:points])
        radii = [*body.radii, *[0] * (points - kinematics.links)]
        for leg, foot in zip(("left_leg", "right_leg"), kinematics.feet, strict=True):
            hip, knee, ankle, _ = body.indices(*body.parts[leg])
            heel = own[foot[2]]
            toe = own[foot[-1]]
            probes += [own[[hip, knee]].mean(0), own[[knee, ankle]].mean(0)]
            probes += [heel + (toe - heel) * share for share in (-0.15, 0.25, 0.5, 1.15)]
            probes += [own[point] + _LOOK_AHEAD * own[points + point] for point in foot[2:]]
            radii += [body.radii[hip], body.radii[knee]] + [0] * (len(foot) + 2)
        self.probes = as_tensor(np.transpose(probes))
        self.radii = as_tensor(np.array(radii))
        lifts = np.zeros((len(probes), 2, kinematics.width))
        lifts[:points, 0, 2 * points : 3 * points] = 1 / points
        for point in np.ravel(kinematics.feet):
            lifts[:, 0, 2 * points + point] = np.arange(len(probes)) == point
        self.lifts = as_tensor(lifts).flatten(1)
        self.embed = Linear(3 * len(probes) + 2, outputs, 0, bias=False)

    def forward(self, state: State) -> ContactFeatures:
        x, y, z = (self.kinematics.split(state.features)[0].transpose(1, 2).flatten(2) @ self.probes).unbind(1)
        x, y = to_world(state.heading_frame, x, y)
        ground = self.terrain.height(x, y)
        outside, facing = self.terrain.nearest_seat(x, y, z)
        gaps = torch.stack([torch.minimum(z - ground, outside), outside], 1) - self.radii
        nearness = 2 * torch.sigmoid(gaps * -45)
        with torch.no_grad():
            relief = (8 * (ground - ground.mean(1, keepdim=True))).clamp(-3, 3)
            facing = torch.cat(turn_back(*facing.split(1, 1), *state.heading_frame[:, 2:].split(1, 1)), 1) * (
                outside[:, :1] < 0.5
            )
        signal = self.embed(torch.cat([nearness.flatten(1), relief, facing], 1))
        return ContactFeatures(state.features - functional.linear(ground, self.lifts.T).view_as(state.features), signal)
