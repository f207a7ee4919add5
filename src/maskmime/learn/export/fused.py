"""What the networks' own code computes, arranged for a graph that runs one character at a time.

There every small node costs about the same, and a batch of 3 by 3 products costs as much as several nodes.
"""

from copy import deepcopy

import torch
from torch import Tensor
from torch.nn import functional

from maskmime.body import Body
from maskmime.learn.features.kinematics import HingeKinematics, Kinematics, kinematics_of
from maskmime.learn.features.state import State, rotvecs_of
from maskmime.learn.models.controller import Controller, Goals, Prior
from maskmime.learn.models.encoders import Context, ContextEncoder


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
        self.least = 1e-12 * self.identity
        """Keeps the tilt of a root that is exactly upside down from being all zeros."""
        self.matrices = Bilinear(plain.quat_products.view(4, 4, 9))
        self.rotate = Bilinear(torch.eye(9).view(9, 3, 3).transpose(1, 2))
        self.cross = Bilinear((plain.cross_matrices.view(3, 1, 3, 3) @ torch.eye(9).view(9, 3, 3)).flatten(2))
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

        for hop in plain.hops:
            quats = self.compose(quats.index_select(1, hop), quats)
        quats = quats[:, :links]
        rotations = self.matrices(quats, quats)
        spins = plain.ancestry @ self.rotate(rotations, qvel[:, 3:].reshape(-1, links, 3))
        both = torch.cat([rotations, self.cross(spins, rotations)], 2).reshape(-1, links, 6, 3)
        root = self.drift(heading, qvel) + qpos @ self.height + qvel @ self.rise
        points = both.transpose(1, 2).flatten(2) @ plain.levers + root[:, :, None]
        places, speeds = points.flatten(1).chunk(2, 1)
        features = torch.cat([places, angles.flatten(1), speeds, spins[:, 0], qvel[:, 6:]], 1)
        return State(features.reshape(-1, 2, plain.width), torch.cat([root_xy, heading], 1))

    def joints(self, state: State) -> Tensor:
        """[N, B, 3], in the world."""
        points = state.features[:, :1, : 3 * self.plain.points].reshape(-1, 3, self.plain.points)[..., : self.links]
        frame = (state.heading_frame @ self.frame.flatten(1) + self.upward.flatten()).reshape(-1, 4, 3)
        turn, origin = frame.split([3, 1], 1)
        return points.transpose(1, 2) @ turn + origin

    def poses(self, positions: Tensor, quats: Tensor) -> Tensor:
        """As `prepare_goals` takes them, from positions [N, K, B, 3] and quaternions [N, K, B, 4]."""
        poses = positions @ self.positions + self.axes(quats, quats)
        return poses.transpose(2, 3).reshape(-1, positions.shape[1], 3, 3 * self.links)


class _FusedPrior(Prior):
    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__(kinematics, width)
        self.turns = torch.zeros(4, 3, 3)
        self.upward = torch.diag(torch.tensor([0.0, 0, 1]))
        self.turns[2, 0, 0] = 1
        self.turns[2, 1, 1] = 1
        self.turns[3, 0, 1] = 1
        self.turns[3, 1, 0] = -1
        self.origin = torch.diag(torch.tensor([1.0, 1, 0, 0]))[:, :3].clone()
        self.origins = (self.origin[:, :, None] * self.is_position).flatten(1)
        self.joints = torch.eye(kinematics.points, len(self.is_position)) * self.is_position
        self.rest = functional.pad(self.unturned, (kinematics.links, 0))
        self.middle = torch.tensor([0, 0, 0.9])

    def _turned_back(self, state: State, vectors: Tensor) -> Tensor:
        """Vectors [N, K, 3, *] in the heading frame."""
        return (state.heading_frame @ self.turns.flatten(1) + self.upward.flatten()).reshape(-1, 1, 3, 3) @ vectors

    def _goal_errors(self, state: State, goals: Goals) -> Tensor:
        origins = (state.heading_frame @ self.origins).reshape(-1, 1, 3, len(self.is_position))
        points = state.features[:, :1, : 3 * len(self.joints)].reshape(-1, 1, 3, len(self.joints))
        errors = self._turned_back(state, goals.vectors - origins) - (points @ self.joints + self.rest)
        return (errors * goals.gains).flatten(2).clamp(-8, 8)

    def _past_poses(self, state: State, past: Tensor) -> Tensor:
        origin = (state.heading_frame @ self.origin + self.middle).reshape(-1, 1, 3, 1)
        return self._turned_back(state, past - origin).transpose(1, 2).flatten(1).clamp(-4, 4)


def fused_controller(controller: Controller) -> Controller:
    """A copy whose prior, if it is the light one, sees the goals and the past through fewer nodes."""
    copy = deepcopy(controller)
    if not isinstance(copy.prior, Prior):
        return copy
    with torch.random.fork_rng([]):
        copy.prior = _FusedPrior(copy.kinematics, copy.widths[0])
    copy.prior.load_state_dict(controller.prior.state_dict())
    return copy


def _size(values: Tensor) -> Tensor:
    size: Tensor = torch.linalg.vector_norm(values, 1)
    return size


def encode_context(encoder: ContextEncoder, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
    """What `encoder` gives, skipping the work for whatever no character is given."""
    width = encoder.ground.width

    def flat(features: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        base = features.new_zeros(features.shape[0], 1)
        return features.flatten(1).clone(), base, base.new_zeros(base.shape[0], encoder.read.out_features)

    def uneven(features: Tensor, ground: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        footing = encoder.ground.footing(features, ground)
        read = functional.linear(encoder.ground(footing.heights), encoder.read.weight[:, :width])
        return footing.features, footing.base, read

    def without(conditioning: Tensor, *_: Tensor) -> Tensor:
        return conditioning.clone()

    def with_seat_or_text(
        conditioning: Tensor, features: Tensor, heading_frame: Tensor, base: Tensor, seat: Tensor, *text: Tensor
    ) -> Tensor:
        seat = encoder.seat(State(features, heading_frame), features[:, 0, encoder.pelvis_height, None], base, seat)
        return conditioning + functional.linear(
            torch.cat([seat, encoder.text(*text)], 1), encoder.read.weight[:, width:]
        )

    ground, seat, text, text_time, parts = context
    features, base, conditioning = torch.cond(_size(ground) > 0, uneven, flat, (state.features, ground))
    conditioning = torch.cond(
        _size(seat) + _size(text) > 0, with_seat_or_text, without, (conditioning, *state, base, seat, text, text_time)
    )
    return features, base, conditioning + encoder.hidden(4 * parts)
