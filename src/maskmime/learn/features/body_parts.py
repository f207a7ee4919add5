"""Which entries of a state's features belong to which part of the body, and a synthetic crouch in those terms."""

import torch
from torch import Tensor

from maskmime.control.spec import PARTS
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor

LEFT_ARM, RIGHT_ARM, LEFT_LEG, RIGHT_LEG, TORSO = range(len(PARTS))
ARMS = (LEFT_ARM, RIGHT_ARM)
LEGS = (LEFT_LEG, RIGHT_LEG)
_WALKING_HEAD = 0.965
"""The head's height when nothing says otherwise, as a share of its height when standing."""


class BodyPartMasks:
    """Masks over a row of the features, one for each part of the body."""

    def __init__(self, kinematics: Kinematics) -> None:
        self.kinematics = kinematics
        body = kinematics.body
        self.action_scale = as_tensor(body.authority)
        self.scale = body.scale
        self.head = body.index("head")
        self.hands = body.indices(*body.joint_sets["hands"])
        self.ankles = body.indices(*body.joint_sets["feet"])
        self.upright = _WALKING_HEAD * float(body.kinematics(body.standing)[0][self.head, 2])
        ancestry = as_tensor(body.ancestry)
        self.arms = torch.stack([self._columns(ancestry[hand] * (1 - ancestry[self.head])) for hand in self.hands])
        self.upper = self._columns(ancestry[self.head] * (torch.arange(kinematics.links) > 0)) + self.arms.sum(0)
        self.upper_heights = self.upper * (torch.arange(kinematics.width) // kinematics.points == 2)
        self.hips = [link for link in body.indices(*body.parts["legs"]) if body.parents[link] == 0]
        self.thigh_tilts = kinematics.angle_axes[:, :2].T * torch.isin(kinematics.angle_links, torch.tensor(self.hips))
        """[2, 3 + U]: the angles that tilt both thighs about x and about y."""
        self.is_leg = ancestry[:, self.hips].amax(1)
        self.legs = self._columns(self.is_leg)
        kinematics.split(self.legs)[0][:, kinematics.soles] = 1
        self.feet = [*body.indices(*body.soles), *range(kinematics.points)[kinematics.soles]]
        self.hanging = [body.indices(*body.parts[arm][1:]) for arm in ("left_arm", "right_arm")]
        self.guessed = self.legs.clone()
        """The entries that a synthetic crouch gets only roughly right."""
        kinematics.split(self.guessed)[0][:, self.feet] = 0
        shoulders = torch.tensor([arm[0] for arm in self.hanging])
        kinematics.split(self.guessed)[1][torch.isin(kinematics.angle_links, shoulders)] = 1
        self.tilt = slice(3 * kinematics.points, 3 * kinematics.points + 2)
        self.upper[self.tilt] = 1
        self.part_links = torch.tensor([[float(name in body.parts[part]) for name in body.names] for part in PARTS])
        self.parts = torch.stack([self._columns(links) for links in self.part_links])
        """[5, *]: the entries of each of `PARTS`."""
        for leg, foot in zip(LEGS, kinematics.feet, strict=True):
            kinematics.split(self.parts[leg])[0][:, foot] = 1

    def _columns(self, links: Tensor) -> Tensor:
        """Which entries of a row of the features belong to these links."""
        points = torch.nn.functional.pad(links, (0, self.kinematics.points - len(links)))
        return torch.cat([points.repeat(3), links[self.kinematics.angle_links]])

    def legs_alone(self, shown: Tensor) -> Tensor:
        """Whether masks [..., B] show something of the legs, and nothing else."""
        return (shown @ self.is_leg > 0) & (shown @ (1 - self.is_leg) == 0)

    def crouched(self, features: Tensor, depth: Tensor) -> Tensor:
        """Features [T, N, 2, *] with the head about `depth` [N, 1] lower. Feet step and arms hang as before."""
        kinematics = self.kinematics
        bent = features.clone()
        points, angles = kinematics.split(bent[:, :, 0])
        before = kinematics.split(features[:, :, 0])[0]
        angles += (depth / kinematics.body.scale).sqrt() * as_tensor(kinematics.body.crouch)
        points[:] = (kinematics.rotations(bent.flatten(0, 1)).transpose(1, 2).flatten(2) @ kinematics.levers).view_as(
            points
        )
        points[:, :, 2] += before[:, :, 2, :1] - 0.42 * depth
        points[..., self.feet] = before[..., self.feet]
        points[:, :, 0, self.feet] += 0.16 * depth.sqrt()
        for arm in self.hanging:
            points[..., arm] = before[..., arm] + (points - before)[..., arm[:1]]
        return bent
