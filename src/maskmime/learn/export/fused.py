"""What the networks' own code computes, arranged for a graph that runs one character at a time.

There every small node costs about the same, and a batch of 3 by 3 products costs as much as several nodes.
"""

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.body import Body
from maskmime.learn.features.kinematics import HingeKinematics, kinematics_of
from maskmime.learn.features.state import State, rotvecs_of


class Bilinear:
    """The sum over i and j of x[i] y[j] table[i, j, :], as three products with constants and one of like shapes."""

    def __init__(self, table: Tensor) -> None:
        i, j = table.any(2).nonzero().T
        self.left = torch.eye(len(table))[:, i]
        self.right = torch.eye(table.shape[1])[:, j]
        self.sums = table[i, j]

    def terms(self, x: Tensor, y: Tensor) -> Tensor:
        return (x @ self.left) * (y @ self.right)

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return self.terms(x, y) @ self.sums


def _table(*outputs: str) -> Tensor:
    """A table for `Bilinear` from signed pairs of a quaternion's components."""
    table = torch.zeros(4, 4, len(outputs))
    for output, terms in enumerate(outputs):
        for sign, first, second in map(tuple, terms.split()):
            table["wxyz".index(first), "wxyz".index(second), output] += 1 if sign == "+" else -1
    return table


class FusedKinematics:
    """What `Kinematics` computes, in fewer nodes."""

    def __init__(self, body: Body) -> None:
        self.plain = plain = kinematics_of(body)
        self.links = links = plain.links
        # Times the squared length of the twist about Z: that length, the tilt, and the heading's cosine and sine.
        self.root = Bilinear(_table("+ww +zz", "+wx +zy", "+wy -zx", "", "+ww -zz", "+wz +wz"))
        self.root_sums = [self.root.sums[:, part].clone() for part in (slice(1), slice(4), slice(4, 6))]
        self.root.left, self.root.right = (
            functional.pad(side, (0, 0, 3, 4 * links - 4)) for side in (self.root.left, self.root.right)
        )
        self.compose = Bilinear(_table("+ww -xx -yy -zz", "+wx +xw +yz -zy", "+wy -xz +yw +zx", "+wz +xy -yx +zw"))
        self.identity = torch.eye(4)[:1]
        self.parents = torch.tensor(body.parents[1:])
        self.conjugate = torch.tensor([1.0, -1, -1, -1])
        self.least = 1e-12 * self.identity
        """Keeps the tilt of a root that is exactly upside down from being all zeros."""
        self.matrices = Bilinear(plain.quat_products.view(4, 4, 9))
        self.compose_again = [self.compose.sums @ side for side in (self.compose.left, self.compose.right)]
        self.matrices_of_terms = [self.compose.sums @ side for side in (self.matrices.left, self.matrices.right)]
        self.each_row = torch.eye(3).repeat(1, 3)
        self.row_sums = torch.eye(3).repeat_interleave(3, 0)
        self.cross = Bilinear((plain.cross_matrices.view(3, 1, 3, 3) @ torch.eye(9).view(9, 3, 3)).flatten(2))
        # From a rotation and the terms of its rate: for each of its columns, that column and then the column's rate.
        by_column = torch.eye(18).view(18, 6, 3).transpose(1, 2).flatten(1)
        self.columns = torch.block_diag(torch.eye(9), self.cross.sums) @ by_column
        # Each link's position, x axis and y axis, one coordinate after another.
        axes = functional.pad(plain.quat_products.view(4, 4, 3, 3)[..., :2], (1, 0))
        self.axes = Bilinear(axes.flatten(2))
        self.positions = torch.eye(9)[::3].clone()
        # From the cosine, the sine and the root's velocity; then from the root's position, and its velocity again.
        drift = torch.zeros(2, 3 + 3 * links, 6)
        drift[0, 0, 3] = 1
        drift[1, 1, 3] = 1
        drift[0, 1, 4] = 1
        drift[1, 0, 4] = -1
        self.drift = Bilinear(drift)
        self.height = torch.zeros(3 + 4 * links, 6)
        self.rise = torch.zeros(3 + 3 * links, 6)
        self.height[2, 2] = self.rise[2, 5] = 1
        # A `place` as the matrix that takes points in the heading frame, with a one appended, to the world.
        self.frame = torch.zeros(4, 4, 3)
        self.upward = torch.zeros(4, 3)
        self.frame[[0, 1, 2, 2, 3, 3], [3, 3, 0, 1, 0, 1], [0, 1, 0, 1, 1, 0]] = torch.tensor([1.0, 1, 1, 1, 1, -1])
        self.upward[2, 2] = 1

    def __call__(self, qpos: Tensor, qvel: Tensor) -> State:
        plain = self.plain
        links = self.links
        if isinstance(plain, HingeKinematics):
            return plain.forward(qpos, qvel)
        terms = self.root.terms(qpos, qpos)
        twist, tilt, heading = (terms @ sums for sums in self.root_sums)
        twist = twist.clamp(min=1e-12)
        heading = heading / twist
        root_xy, _, joints = qpos.split([2, 5, 4 * links - 4], 1)
        quats = torch.cat([(tilt + self.least) / twist.sqrt(), joints, self.identity.expand(qpos.shape[0], -1)], 1)
        quats = quats.reshape(-1, links + 1, 4)
        angles = rotvecs_of(quats[:, :links])

        # The quaternions stay as the terms of their products, which saves a node in each round.
        first, *hops = plain.hops
        terms = self.compose.terms(quats.index_select(1, first), quats)
        for hop in hops:
            left, right = (terms @ side for side in self.compose_again)
            terms = left.index_select(1, hop) * right
        terms = terms[:, :links]
        left, right = (terms @ side for side in self.matrices_of_terms)
        rotations = (left * right) @ self.matrices.sums
        own_spins = qvel[:, 3:].reshape(-1, links, 3) @ self.each_row
        spins = plain.ancestry @ ((rotations * own_spins) @ self.row_sums)
        columns = torch.cat([rotations, self.cross.terms(spins, rotations)], 2) @ self.columns
        root = self.drift(heading, qvel) + qpos @ self.height + qvel @ self.rise
        points = columns.reshape(-1, 3 * links, 6).mT @ plain.levers + root[:, :, None]
        places, speeds = points.flatten(1).chunk(2, 1)
        features = torch.cat([places, angles.flatten(1), speeds, spins[:, 0], qvel[:, 6:]], 1)
        return State(features.reshape(-1, 2, plain.width), torch.cat([root_xy, heading], 1))

    def joints(self, state: State) -> Tensor:
        """[N, B, 3], in the world."""
        points = state.features.flatten(1)[:, : 3 * self.plain.points].unflatten(1, (3, -1))[..., : self.links]
        frame = (state.heading_frame @ self.frame.flatten(1) + self.upward.flatten()).reshape(-1, 4, 3)
        turn, origin = frame.split([3, 1], 1)
        return points.transpose(1, 2) @ turn + origin

    def joint_quats(self, quats: Tensor) -> Tensor:
        """Each link's rotation in its parent [N, K, B - 1, 4], from those in the world [N, K, B, 4]."""
        return self.compose(quats.index_select(2, self.parents) * self.conjugate, quats[:, :, 1:])

    def angles(self, quats: Tensor) -> Tensor:
        """The ball joints' angles [N, K, U], from the links' quaternions [N, K, B, 4]. A robot's are not worked out."""
        if isinstance(self.plain, HingeKinematics):
            return quats.new_zeros(quats.shape[0], quats.shape[1], self.plain.actuators)
        # A quaternion that is not given is all zeros.
        return rotvecs_of(self.joint_quats(quats) + 1e-6 * self.identity).flatten(2)

    def poses(self, positions: Tensor, quats: Tensor) -> Tensor:
        """As `prepare_goals` takes them, from positions [N, K, B, 3] and quaternions [N, K, B, 4]."""
        poses = positions @ self.positions + self.axes(quats, quats)
        return poses.transpose(2, 3).reshape(-1, positions.shape[1], 3, 3 * self.links)
