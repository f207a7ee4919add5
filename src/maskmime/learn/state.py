"""The body's state as the networks see it: flat, in the heading frame, so that a rollout is mostly matrix products."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from maskmime.body import Body
from maskmime.geometry.rotations import CROSS_MATRICES, QUAT_PRODUCTS, Array


class State(NamedTuple):
    features: Tensor
    """[..., 2, 3P + 3B]: positions, then their rates. Each row holds the points' x, y and z in the heading frame,
    then rotation vectors: the root's tilt, and each joint's angles."""
    place: Tensor
    """[..., 4]: x and y of the root, and the cosine and sine of its heading."""

    def select(self, *index: Tensor | int | slice) -> "State":
        return State(self.features[index], self.place[index])


def stack_states(states: list[State]) -> State:
    return State(torch.stack([s.features for s in states]), torch.stack([s.place for s in states]))


def as_tensor(values: ArrayLike) -> Tensor:
    return torch.as_tensor(np.array(values, np.float32, order="C"))


def turn(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate planar vectors counter-clockwise."""
    return torch.addcmul(cos * x, sin, y, value=-1), torch.addcmul(cos * y, sin, x)


def turn_back(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    return torch.addcmul(cos * x, sin, y), torch.addcmul(cos * y, sin, x, value=-1)


class Kinematics(nn.Module):
    """Turns MuJoCo's state into a `State`. The points are the links' origins, the soles, and the centre of mass."""

    def __init__(self, body: Body) -> None:
        super().__init__()
        self.body = body
        self.links = links = len(body.names)
        ancestry = body.ancestry

        # Every point is linear in the links' rotation matrices: point = sum over links of rotation @ lever.
        def levers(link: int, offset: Array) -> Array:
            result = np.zeros((links, 3))
            for child in np.flatnonzero(ancestry[link])[1:]:
                result[body.parents[child]] = body.offsets[child]
            result[link] = offset
            return result

        points = [levers(link, np.zeros(3)) for link in range(links)]
        points += [levers(body.index(name), point) for name, sole in body.soles.items() for point in sole]
        points += [np.average([levers(*pair) for pair in enumerate(body.mass_centres)], 0, body.masses)]
        self.points = len(points)
        self.soles = slice(links, self.points - 1)
        sole_links = [body.index(name) for name, sole in body.soles.items() for _ in sole]
        feet = (body.indices(*body.parts[leg][2:]) for leg in ("left_leg", "right_leg"))
        self.feet = [[*foot, *(links + i for i, link in enumerate(sole_links) if link in foot)] for foot in feet]
        """For each foot, its points: the ankle, the toes' joint, and the sole from heel to toe."""
        self.width = 3 * self.points + 3 * links
        self.joints = slice(3 * self.points + 3, self.width)
        self.actuators = len(body.authority)
        self.levers = as_tensor(np.reshape(points, (self.points, -1)).T)
        self.ancestry = as_tensor(ancestry)
        self.quat_products = as_tensor(QUAT_PRODUCTS)
        self.cross_matrices = as_tensor(CROSS_MATRICES.reshape(3, 9))
        self.quat_address, self.spin_address = torch.tensor(body.quat_address), torch.tensor(body.spin_address)
        # Pointer doubling: after round k each link has absorbed 2^k ancestors. Index `links` is the identity.
        self.hops = []
        hop = np.array([links, *body.parents[1:], links])
        while hop.min() < links:
            self.hops.append(torch.tensor(hop))
            hop = hop[hop]
        self.identity = torch.eye(3)

    def matrices(self, quats: Tensor) -> Tensor:
        """Rotation matrices [..., 3, 3] of quaternions [..., 4]."""
        outer = (quats[..., :, None] * quats[..., None, :]).flatten(-2)
        return (outer @ self.quat_products).unflatten(-1, (3, 3))

    def chain(self, quats: Tensor) -> Tensor:
        """Each link's rotation [N, B, 3, 3] in the root's parent frame, from local quaternions [N, B, 4]."""
        rotations = torch.cat([self.matrices(quats), self.identity.expand(quats.shape[0], 1, 3, 3)], 1)
        for hop in self.hops:
            rotations = rotations.index_select(1, hop) @ rotations
        return rotations[:, :-1]

    def rotations(self, features: Tensor) -> Tensor:
        """The links' rotations [N, B, 3, 3] in the heading frame."""
        half = features[:, 0, 3 * self.points :].unflatten(1, (-1, 3)) / 2
        angle = (half.square().sum(-1, keepdim=True) + 1e-12).sqrt()
        return self.chain(torch.cat([angle.cos(), half * (angle.sin() / angle)], -1))

    def spins(self, rotations: Tensor, qvel: Tensor) -> Tensor:
        """The links' angular velocities [N, B, 3], in the frame of `rotations`."""
        return self.ancestry @ (rotations * qvel[:, self.spin_address][:, :, None]).sum(-1)

    def forward(self, qpos: Tensor, qvel: Tensor) -> State:
        quats = qpos[:, self.quat_address]
        w, x, y, z = quats[:, 0].split(1, 1)
        upright = (w * w + z * z).clamp(min=1e-12).sqrt()
        half_cos, half_sin = w / upright, z / upright
        cos, sin = turn(half_cos, half_sin, half_cos, half_sin)
        tilt = torch.cat([upright, *turn_back(x, y, half_cos, half_sin), torch.zeros_like(z)], 1)
        quats = torch.cat([tilt[:, None], quats[:, 1:]], 1)
        real, axis = quats.split([1, 3], 2)
        sine = torch.linalg.vector_norm(axis, dim=2, keepdim=True).clamp(min=1e-9)
        angles = axis * (2 * torch.atan(sine / real) / sine)

        rotations = self.chain(quats)
        spins = self.spins(rotations, qvel)
        changes = (spins @ self.cross_matrices).unflatten(-1, (3, 3)) @ rotations
        points = torch.stack([rotations, changes], 1).transpose(2, 3).flatten(3) @ self.levers
        root_xy, height = qpos[:, :3].split([2, 1], 1)
        vx, vy, vz = qvel[:, :3].split(1, 1)
        root = torch.cat([torch.zeros_like(root_xy), height, *turn_back(vx, vy, cos, sin), vz], 1)
        points = (points + root.unflatten(1, (2, 3, 1))).flatten(2)
        rates = torch.cat([spins[:, 0], qvel[:, self.spin_address[1:].flatten()]], 1)
        features = torch.cat([points, torch.stack([angles.flatten(1), rates], 1)], 2)
        return State(features, torch.cat([root_xy, cos, sin], 1))

    def split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Points [..., 3, P] and rotation vectors [..., 3B] of either row of the features, or of both."""
        points, angles = features.split([3 * self.points, 3 * self.links], -1)
        return points.unflatten(-1, (3, self.points)), angles

    def world_points(self, state: State) -> Tensor:
        """[..., 3, P]."""
        x, y, z = self.split(state.features[..., 0, :])[0].unbind(-2)
        at_x, at_y, cos, sin = state.place.split(1, -1)
        x, y = turn(x, y, cos, sin)
        return torch.stack([x + at_x, y + at_y, z], -2)

    def holding_targets(self, features: Tensor, share: float = 1.0) -> Tensor:
        """PD targets [..., U] that give no torque in this state: q + (kd / kp) q', with a share of the second term."""
        angles, rates = features[..., self.joints].unbind(-2)
        return torch.add(angles, rates, alpha=share * self.body.damping_time)


class Normaliser(nn.Module):
    """Brings a state's features to about unit size."""

    mean: Tensor
    gain: Tensor

    def __init__(self, kinematics: Kinematics) -> None:
        super().__init__()
        counts = torch.tensor([3 * kinematics.points, 3 * kinematics.links])
        self.least_spread = torch.tensor([[0.05, 0.1], [0.2, 1.0]]).repeat_interleave(counts, 1).flatten()
        self.register_buffer("mean", torch.zeros(2 * kinematics.width))
        self.register_buffer("gain", torch.ones(2 * kinematics.width))

    def fit(self, features: Tensor) -> None:
        # Rounded, so that weights stored at half precision keep exactly the same inputs.
        self.mean.copy_(features.flatten(1).mean(0).half())
        self.gain.copy_((1 / (features.flatten(1).std(0) + self.least_spread)).half())

    def forward(self, features: Tensor) -> Tensor:
        return ((features.flatten(1) - self.mean) * self.gain).clamp(-8, 8)
