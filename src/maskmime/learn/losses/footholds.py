"""Lays a gait from flat ground over the terrain that a model rollout crosses, and scores how its feet tread."""

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.body import CONTROL_HZ
from maskmime.learn.config import RolloutLossSettings
from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, turn
from maskmime.learn.losses.tracking import Losses, length

_HEADROOM = 0.05
"""Metres of extra lift for a swinging foot on uneven ground."""
_BEFORE = 2
_AFTER = 4
"""A swinging foot clears what it is over within so many frames."""


def _ramp(values: Tensor, zero: float, one: float) -> Tensor:
    return ((values - zero) / (one - zero)).clamp(0, 1)


def _nearby_maximum(values: Tensor, before: int, after: int) -> Tensor:
    padded = torch.cat([values[[0] * before], values, values[[-1] * after]])
    return padded.unfold(0, before + after + 1, 1).amax(-1)


class FootholdLoss:
    """Where the feet are to tread on the terrain, and what it costs if they do not."""

    def __init__(self, kinematics: Kinematics, terrain: TrainingTerrain) -> None:
        self.kinematics = kinematics
        self.terrain = terrain
        body = kinematics.body
        self.feet = torch.tensor(kinematics.feet)
        self.soles = self.feet[:, 2:]
        self.knees = [body.index(body.parts[leg][1]) for leg in ("left_leg", "right_leg")]

    def _rests(self, state: State) -> Tensor:
        """The heights [..., 2, 6] at which each foot's points would rest: along a slope, but level across an edge."""
        points = self.kinematics.world_points(state)[..., self.feet]
        ground = self.terrain.height(points[..., 0, :, :], points[..., 1, :, :])
        top = ground.amax(-1, keepdim=True)
        return torch.lerp(top, ground, _ramp(top - ground.amin(-1, keepdim=True), 0.085, 0.065))

    def _lifts(self, feet: Tensor, trunk: Tensor) -> Tensor:
        lifts = trunk[..., None].repeat_interleave(self.kinematics.points, -1)
        lifts[..., self.feet] = feet
        lifts[..., self.knees] = (feet[..., 0] + trunk[..., None]) / 2
        return lifts

    def flattened(self, state: State) -> State:
        """States [N] as if on flat ground."""
        features = state.features.clone()
        self.kinematics.split(features)[0][:, 0, 2] -= self._lifts(
            self._rests(state), self.terrain.level(state.heading_frame)
        )
        return State(features, state.heading_frame)

    def lay(self, gait: Tensor, states: State) -> Tensor:
        """Raise features [T, N, 2, *] onto the ground under the states; return how uneven it is [N], 0 to 1."""
        points = self.kinematics.split(gait)[0]
        rests = self._rests(states)
        velocity = points[:, :, 1, :2][..., self.soles].mean(-1)
        toes = self.kinematics.split(states.features[:, :, 0])[0][:, :, :2, self.soles[:, -1]]
        coming = [
            self.terrain.around(states.heading_frame, *(toes + seconds * velocity).unbind(2)) for seconds in (0.05, 0.1)
        ]
        top = rests.amax(-1)
        over = torch.maximum(_nearby_maximum(top, _BEFORE, _AFTER), torch.maximum(*coming))
        unevenness = _nearby_maximum(over, 6, 6) + _nearby_maximum(-top, 6, 6)
        swing = _ramp(velocity.norm(dim=2), 0.35, 1.3)
        feet = torch.lerp(rests, (over + (0.6 * unevenness).clamp(max=_HEADROOM))[..., None], swing[..., None])
        trunk = self.terrain.level(states.heading_frame) - 0.1 * unevenness.mean(-1).clamp(max=0.4)
        lifts = self._lifts(feet, trunk)
        lifts = (lifts[[0, *range(len(lifts) - 1)]] + 2 * lifts + lifts[[*range(1, len(lifts)), -1]]) / 4
        points[:, :, 0, 2] += lifts
        points[:, :, 1, 2] += torch.gradient(lifts, dim=0)[0].clamp(-0.05, 0.05) * CONTROL_HZ
        return _ramp(unevenness.mean((0, 2)), 0.02, 0.15)

    def losses(self, states: State, weights: RolloutLossSettings) -> Losses:
        """Against soles that slide, that are about to strike a riser, and that come down on an edge."""
        soles = self.soles.flatten()
        x, y, z = self.kinematics.world_points(states)[..., soles].unbind(2)
        velocity = self.kinematics.split(states.features[:, :, 1])[0][:, :, :2, soles]
        with torch.no_grad():
            ground = self.terrain.height(x, y)
            along_x, along_y = turn(*velocity.unbind(2), *states.heading_frame[..., 2:].split(1, 2))
            ahead = torch.maximum(*(self.terrain.height(x + t * along_x, y + t * along_y) for t in (0.05, 0.11)))
            rising = _ramp(ahead - ground, 0.02, 0.07)
        # A sole that scuffs may be lifted as well as slowed.
        touching = _ramp(z - ground, 0.02, -0.005)
        planted = touching.detach().unflatten(2, (2, -1)).amax(3)
        middles = (part.unflatten(2, (2, -1))[..., [0, -1]].mean(3) for part in (x, y))
        return {
            "sliding": weights.sliding * (touching * length(velocity, 2, 0.05)).mean(-1),
            "stubbing": weights.stubbing * (rising * functional.relu(ahead + 0.035 - z)).sum(-1),
            "edges": weights.edges * (planted * self.terrain.edginess(*middles)).sum(-1),
        }
