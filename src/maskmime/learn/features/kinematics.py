"""Forward kinematics in PyTorch: from MuJoCo's `qpos` and `qvel` to a `State`."""

import numpy as np
import torch
from torch import Tensor, nn

from maskmime.body import Body, Robot
from maskmime.geometry.rotations import CROSS_MATRICES, QUAT_PRODUCTS
from maskmime.learn.features.state import (
    State,
    as_tensor,
    quats_of,
    rotvecs_of,
    split_heading,
    to_world,
    turn,
    turn_back,
)


class Kinematics(nn.Module):
    """Turns MuJoCo's state into a `State`. The points are the links' origins, the soles, and the centre of mass."""

    def __init__(self, body: Body) -> None:
        super().__init__()
        self.body = body
        self.links = links = len(body.names)
        linkage = body.linkage
        segments = len(body.linkage.parents)
        points = [linkage.link_levers(link) for link in range(links)]
        points += [linkage.link_levers(body.index(name), point) for name, sole in body.soles.items() for point in sole]
        points += [linkage.mass_levers]
        self.points = len(points)
        self.soles = slice(links, self.points - 1)
        sole_links = [body.index(name) for name, sole in body.soles.items() for _ in sole]
        feet = (body.indices(*body.parts[leg][2:]) for leg in ("left_leg", "right_leg"))
        self.feet = [[*foot, *(links + i for i, link in enumerate(sole_links) if link in foot)] for foot in feet]
        """For each foot, its points: the ankle, the toes' joint, and the sole from heel to toe."""
        self.actuators = len(body.authority)
        self.angles = 3 + self.actuators
        self.width = 3 * self.points + self.angles
        self.joints = slice(3 * self.points + 3, self.width)
        self.angle_links = torch.tensor([0, 0, 0, *body.drive_links])
        self.angle_axes = as_tensor(np.concatenate([np.eye(3), body.drive_axes]))
        self.joint_sides = torch.zeros(links, self.actuators)
        """[B, U]: for each actuator of a ball joint, the two links that it joins."""
        if not isinstance(body, Robot):
            for side in (body.drive_links, np.take(body.parents, body.drive_links)):
                self.joint_sides[torch.tensor(side), torch.arange(self.actuators)] = 1
        self.damping_time = as_tensor(body.damping_time)
        self.carriers = torch.tensor(linkage.carriers)
        self.levers = as_tensor(np.reshape(points, (self.points, -1)).T)
        self.ancestry = as_tensor(linkage.ancestry)
        self.quat_products = as_tensor(QUAT_PRODUCTS)
        self.cross_matrices = as_tensor(CROSS_MATRICES.reshape(3, 9))
        # Pointer doubling: after round k each segment has absorbed 2^k ancestors. The last index is the identity.
        self.hops = []
        hop = np.array([segments, *linkage.parents[1:], segments])
        while hop.min() < segments:
            self.hops.append(torch.tensor(hop))
            hop = hop[hop]
        self.identity = torch.eye(3)

    def matrices(self, quats: Tensor) -> Tensor:
        """Rotation matrices [..., 3, 3] of quaternions [..., 4]."""
        outer = (quats[..., :, None] * quats[..., None, :]).flatten(-2)
        return (outer @ self.quat_products).unflatten(-1, (3, 3))

    def local_quats(self, qpos: Tensor) -> Tensor:
        """Each segment's rotation in its parent [N, S, 4]."""
        return qpos[:, 3:].unflatten(1, (-1, 4))

    def local_spins(self, qvel: Tensor) -> Tensor:
        """Each segment's angular velocity against its parent, in its own frame [N, S, 3]."""
        return qvel[:, 3:].unflatten(1, (-1, 3))

    def angles_of(self, quats: Tensor, qpos: Tensor) -> Tensor:
        """The features' angles [N, 3 + U], given `local_quats` whose root has only its tilt."""
        return rotvecs_of(quats).flatten(1)

    def quats_from(self, angles: Tensor) -> Tensor:
        return quats_of(angles.unflatten(1, (-1, 3)))

    def chain(self, quats: Tensor) -> Tensor:
        """Each segment's rotation [N, S, 3, 3] in the root's parent frame, from local quaternions [N, S, 4]."""
        rotations = torch.cat([self.matrices(quats), self.identity.expand(quats.shape[0], 1, 3, 3)], 1)
        for hop in self.hops:
            rotations = rotations.index_select(1, hop) @ rotations
        return rotations[:, :-1]

    def rotations(self, features: Tensor) -> Tensor:
        """The segments' rotations [N, S, 3, 3] in the heading frame."""
        return self.chain(self.quats_from(features[:, 0, 3 * self.points :]))

    def spins(self, rotations: Tensor, qvel: Tensor) -> Tensor:
        """The segments' angular velocities [N, S, 3], in the frame of `rotations`."""
        return self.ancestry @ (rotations * self.local_spins(qvel)[:, :, None]).sum(-1)

    def forward(self, qpos: Tensor, qvel: Tensor) -> State:
        quats = self.local_quats(qpos)
        tilt, half_cos, half_sin = split_heading(quats[:, 0])
        cos, sin = turn(half_cos, half_sin, half_cos, half_sin)
        quats = torch.cat([tilt[:, None], quats[:, 1:]], 1)
        rotations = self.chain(quats)
        spins = self.spins(rotations, qvel)
        changes = (spins @ self.cross_matrices).unflatten(-1, (3, 3)) @ rotations
        points = torch.stack([rotations, changes], 1).transpose(2, 3).flatten(3) @ self.levers
        root_xy, height = qpos[:, :3].split([2, 1], 1)
        vx, vy, vz = qvel[:, :3].split(1, 1)
        root = torch.cat([torch.zeros_like(root_xy), height, *turn_back(vx, vy, cos, sin), vz], 1)
        points = (points + root.unflatten(1, (2, 3, 1))).flatten(2)
        rates = torch.cat([spins[:, 0], qvel[:, 6:]], 1)
        features = torch.cat([points, torch.stack([self.angles_of(quats, qpos), rates], 1)], 2)
        return State(features, torch.cat([root_xy, cos, sin], 1))

    def split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Points [..., 3, P] and angles [..., 3 + U] of either row of the features, or of both."""
        points, angles = features.split([3 * self.points, self.angles], -1)
        return points.unflatten(-1, (3, self.points)), angles

    def world_points(self, state: State) -> Tensor:
        """[..., 3, P]."""
        x, y, z = self.split(state.features[..., 0, :])[0].unbind(-2)
        return torch.stack([*to_world(state.heading_frame, x, y), z], -2)

    def holding_targets(self, features: Tensor, share: float = 1.0) -> Tensor:
        """PD targets [..., U] that give no torque in this state: q + (kd / kp) q', with a share of the second term."""
        angles, rates = features[..., self.joints].unbind(-2)
        return torch.addcmul(angles, rates, self.damping_time, value=share)


class HingeKinematics(Kinematics):
    """A robot's: its hinges' angles stand where the humanoid has its joints' rotation vectors."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self.axes = as_tensor(robot.hinges.axes)
        self.t_pose = as_tensor(robot.hinges.t_pose)

    def _with_hinges(self, root: Tensor, angles: Tensor) -> Tensor:
        half = (angles - self.t_pose)[..., None] / 2
        return torch.cat([root, torch.cat([half.cos(), half.sin() * self.axes], 2)], 1)

    def local_quats(self, qpos: Tensor) -> Tensor:
        return self._with_hinges(qpos[:, None, 3:7], qpos[:, 7:])

    def local_spins(self, qvel: Tensor) -> Tensor:
        return torch.cat([qvel[:, None, 3:6], qvel[:, 6:, None] * self.axes], 1)

    def angles_of(self, quats: Tensor, qpos: Tensor) -> Tensor:
        return torch.cat([rotvecs_of(quats[:, :1]).flatten(1), qpos[:, 7:]], 1)

    def quats_from(self, angles: Tensor) -> Tensor:
        return self._with_hinges(quats_of(angles[:, None, :3]), angles[:, 3:])


def kinematics_of(body: Body) -> Kinematics:
    return HingeKinematics(body) if isinstance(body, Robot) else Kinematics(body)


class Normaliser(nn.Module):
    """Brings a state's features to about unit size."""

    mean: Tensor
    gain: Tensor

    def __init__(self, kinematics: Kinematics) -> None:
        super().__init__()
        counts = torch.tensor([3 * kinematics.points, kinematics.angles])
        self.least_spread = torch.tensor([[0.05, 0.1], [0.2, 1.0]]).repeat_interleave(counts, 1).flatten()
        self.register_buffer("mean", torch.zeros(2 * kinematics.width))
        self.register_buffer("gain", torch.ones(2 * kinematics.width))

    def fit(self, features: Tensor) -> None:
        # Rounded, so that weights stored at half precision keep exactly the same inputs.
        self.mean.copy_(features.flatten(1).mean(0).half())
        self.gain.copy_((1 / (features.flatten(1).std(0) + self.least_spread)).half())

    def forward(self, features: Tensor) -> Tensor:
        return ((features.flatten(1) - self.mean) * self.gain).clamp(-8, 8)
