"""The generator: flow matching (Lipman et al. 2023) over the next chunk of motion, given a behaviour and the last.

A chunk is `settling @ recent + basis @ terms`. The first part is how a critically damped filter would go on from the
recent poses, and the network draws only the terms that drive that filter. So whatever it draws, chunks join smoothly,
and any pose that a motion starts from dies away.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS, CHUNK, NOISE
from maskmime.learn.features.state import as_tensor, rotvecs_of, split_heading, turn, turn_back
from maskmime.learn.models.layers import Linear, Mlp
from maskmime.motion.captions.wordings import swap_sides

RECENT = CHUNK - 1
"""Frames of features that a chunk of poses gives."""
TERMS = 6
"""Numbers that describe one feature's course over a chunk."""
STEPS = 8
LATENT = NOISE // 2
TRAVEL = 3
"""The first features are the root's speed forwards, leftwards and about the vertical."""
MIRRORED = tuple(name for name in BODY_BEHAVIOURS if "left" in name.split())
"""These are drawn as the mirror images of their right-hand twins."""
_SETTLING_RATE = 9
"""Per second. Of a starting pose's offset, 5% is left after 0.7 s."""
_LAGS = (1, 2, 4, 8)
_KNEE = 0.01


def _filter() -> tuple[Tensor, Tensor]:
    """A chunk's response to the recent frames [C, R], and the smoothest courses that a drive can add [C, K]."""
    r = np.exp(-_SETTLING_RATE / CONTROL_HZ)
    rows = np.eye(RECENT + CHUNK)
    for t in range(RECENT, len(rows)):
        # x[t] = 3 r x[t-1] - 3 r^2 x[t-2] + r^3 x[t-3] + drive[t]
        rows[t] += 3 * r * rows[t - 1] - 3 * r**2 * rows[t - 2] + r**3 * rows[t - 3]
    frames = np.arange(CHUNK)
    basis = np.linalg.svd(rows[RECENT:, RECENT:] @ np.exp(-((frames - frames[:, None]) ** 2) / 8)).U[:, :TERMS]
    # A singular vector's sign is left to the library, and weights must not depend on it.
    settling = rows[RECENT:, :RECENT]
    basis = basis * np.sign(basis[-1])
    # An error in a term lives on in the next chunk. Over both, the courses are made orthonormal.
    both = np.concatenate([basis, settling @ basis[-RECENT:]])
    return as_tensor(settling), as_tensor(basis @ np.linalg.inv(np.linalg.cholesky(both.T @ both)).T)


class Coordinates:
    """Poses as features [..., 3B + 3]: travel, height, tilt and the joints' rotation vectors. Standing is zero."""

    def __init__(self, body: Body) -> None:
        self.body = body
        weights = {"foot": 0.5, "wrist": 0.6, "hand": 0.4, "hip": 1.5, "shoulder": 1.5}
        joints = np.repeat([weights.get(name.rpartition("_")[2], 1) for name in body.names[1:]], 3)
        self.scale = as_tensor([1, 1, 0.8, 5, 2, 2, *joints])
        self.rest = self._raw(as_tensor(body.standing).repeat(2, 1))[0][0]
        self.arms = torch.tensor(body.spin_address[body.indices(*body.parts["arms"])].ravel())
        """Which features are the left arm's, and then the right's."""
        self.from_arms = torch.eye(len(self.rest))[self.arms]
        twins = [*range(6), *body.spin_address[body.mirror_map[1:]].ravel()]
        self.mirror = as_tensor(np.eye(len(twins))[twins] * [1, -1, -1, 1, -1, 1, *[-1, 1, -1] * (len(body.names) - 1)])

    def _raw(self, qpos: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Unscaled features of all frames but the first, and the cosine and sine of half the last heading."""
        tilt, half_cos, half_sin = split_heading(qpos[..., 3:7])
        cos, sin = turn(half_cos, half_sin, half_cos, half_sin)
        angles = rotvecs_of(torch.cat([tilt, qpos[..., 7:]], -1)[..., 1:, :].unflatten(-1, (-1, 4))).flatten(-2)
        now = cos[..., 1:, :], sin[..., 1:, :]
        step_x, step_y = (qpos[..., 1:, :2] - qpos[..., :-1, :2]).split(1, -1)
        turned = turn_back(*now, cos[..., :-1, :], sin[..., :-1, :])[1]
        travel = torch.cat([*turn_back(step_x, step_y, *now), turned], -1) * CONTROL_HZ
        features = torch.cat([travel, qpos[..., 1:, 2:3], angles[..., :2], angles[..., 3:]], -1)
        return features, half_cos[..., -1:, :], half_sin[..., -1:, :]

    def encode(self, qpos: Tensor) -> Tensor:
        """[..., T - 1, F] of a motion [..., T, nq]."""
        return (self._raw(qpos)[0] - self.rest) * self.scale

    def decode(self, features: Tensor, before: Tensor) -> Tensor:
        """The poses [..., T, nq] that go on from a motion of at least two frames."""
        travel, height, tilt, joints = (features / self.scale + self.rest).split([3, 1, 2, len(self.rest) - 6], -1)
        forward, leftward, turned = (travel / CONTROL_HZ).split(1, -1)
        half_turned = turned.cumsum(-2) / 2
        half_cos, half_sin = turn(*self._raw(before[..., -2:, :])[1:], half_turned.cos(), half_turned.sin())
        steps = torch.cat(turn(forward, leftward, *turn(half_cos, half_sin, half_cos, half_sin)), -1)
        half = torch.cat([tilt, torch.zeros_like(height), joints], -1).unflatten(-1, (-1, 3)) / 2
        angle = half.square().sum(-1, keepdim=True).clamp(min=1e-12).sqrt()
        quats = torch.cat([angle.cos(), half * (angle.sin() / angle)], -1).flatten(-2)
        w, x, y = quats[..., :3].split(1, -1)
        root = w * half_cos, *turn(x, y, half_cos, half_sin), w * half_sin
        return torch.cat([before[..., -1:, :2] + steps.cumsum(-2), height, *root, quats[..., 4:]], -1)


class Flow(nn.Module):
    """Draws the terms [N, K, F] of a chunk.

    The flow runs in their leading principal components, where the choices lie. At each step the network predicts all
    the clean terms, from which the velocity follows, and the last prediction is the result.
    """

    components: Tensor
    bounds: Tensor

    def __init__(self, features: int, behaviours: int, width: int, depth: int) -> None:
        super().__init__()
        self.settling, self.basis = _filter()
        self.analysis = torch.linalg.pinv(self.basis)
        self.differences = torch.eye(RECENT)[[-1] * (1 + len(_LAGS))]
        for row, lag in enumerate(_LAGS, 1):
            self.differences[row] = (self.differences[row] - torch.eye(RECENT)[-1 - lag]) * 6 / lag
        self.context = Linear(len(self.differences) * features + behaviours, width)
        self.clock = nn.Parameter(0.3 * torch.randn(STEPS, width))
        self.network = Mlp(LATENT, width, depth, TERMS * features)
        self.register_buffer("components", torch.zeros(TERMS * features, LATENT))
        self.register_buffer("bounds", torch.zeros(2, behaviours, TERMS * features))

    def _context(self, recent: Tensor, behaviour: Tensor) -> Tensor:
        return self.context(torch.cat([(self.differences @ recent).flatten(1), 6 * behaviour], 1))

    def terms(self, motion: Tensor) -> Tensor:
        """What drives a motion [N, R + C, F] over its last chunk."""
        return self.analysis @ (motion[:, RECENT:] - self.settling @ motion[:, :RECENT])

    def fit(self, behaviour: Tensor, terms: Tensor, trims: Sequence[float]) -> None:
        """Bound each behaviour's terms by these examples, less its share of them at each end.

        The first time, also find the components: how the examples vary within a behaviour.
        """
        terms = terms.flatten(1)
        for index, trim in enumerate(trims):
            if len(own := terms[(behaviour[:, index] == 1) & (behaviour.sum(1) == 1)]):
                self.bounds[:, index] = own.quantile(as_tensor([trim, 1 - trim]), 0).half()
        if not self.components.any():
            groups = behaviour.unique(dim=0, return_inverse=True)[1]
            means = torch.stack([terms[groups == group].mean(0) for group in groups.unique()])
            variances, axes = torch.linalg.eigh((terms - means[groups]).T.cov())
            spreads = variances[-LATENT:].clamp(min=0).sqrt()
            self.components.copy_((axes[:, -LATENT:] * 1.5 / (spreads + 0.3 * spreads[-1])).half())

    def loss(self, recent: Tensor, behaviour: Tensor, terms: Tensor, used: Tensor) -> Tensor:
        """`used` [N, 1, F] is 1 for the features that are generated. The terms of the others are zero."""
        step = torch.randint(STEPS, (len(terms),))
        t = step[:, None] / STEPS
        latent = terms.flatten(1) @ self.components
        noisy = torch.lerp(torch.randn_like(latent), latent, t)  # z_t = (1 - t) noise + t z_1
        clean = self.network(noisy, self._context(recent, behaviour) + self.clock[step]).view_as(terms)
        # The error's length, not its square: or first chunks, which might go any way, would drown all the others.
        return ((clean * used - terms).square().mean((1, 2)) + _KNEE**2).sqrt().mean()

    def forward(self, recent: Tensor, behaviour: Tensor, noise: Tensor, used: Tensor) -> Tensor:
        """What the drive adds to the next chunk [N, C, F]."""
        context = self._context(recent, behaviour)
        latent = noise
        used = used.repeat(1, TERMS, 1).flatten(1)
        # Bounded terms drive a stable filter, so no motion can run away. With no behaviour, they are zero.
        low, high = (behaviour @ self.bounds).unbind()
        for step in range(STEPS):
            terms = self.network(latent, context + self.clock[step]).clamp(low, high) * used
            latent = latent + (terms @ self.components - latent) / (STEPS - step)
        return self.basis @ terms.unflatten(1, (TERMS, -1))


class MotionModel(nn.Module):
    """One flow for the whole body, and one that takes over each arm that has a gesture of its own."""

    def __init__(self, body: Body, arm_width: int, body_width: int) -> None:
        super().__init__()
        self.coordinates = coordinates = Coordinates(body)
        self.arms = Flow(len(coordinates.arms), 2 * len(ARM_BEHAVIOURS), arm_width, 5)
        self.whole = Flow(len(coordinates.rest), len(BODY_BEHAVIOURS), body_width, 4)
        self.of_side = torch.eye(2).repeat_interleave(len(coordinates.arms) // 2, 1)
        drawn_as = [BODY_BEHAVIOURS.index(swap_sides(name) if name in MIRRORED else name) for name in BODY_BEHAVIOURS]
        self.drawn_as = torch.eye(len(BODY_BEHAVIOURS))[drawn_as]
        self.is_mirrored = as_tensor([[name in MIRRORED] for name in BODY_BEHAVIOURS])

    def examples(self) -> dict[str, Tensor]:
        body = self.coordinates.body
        return {
            "qpos": as_tensor(body.standing).repeat(2, CHUNK, 1),
            "arms": torch.zeros(2, 2, len(ARM_BEHAVIOURS)),
            "whole": torch.zeros(2, len(BODY_BEHAVIOURS)),
            "noise": torch.zeros(2, NOISE),
        }

    def busy(self, sides: Tensor) -> Tensor:
        """From which arms have a gesture [N, 2], which of the arms' features do [N, 1, A]."""
        return (sides @ self.of_side)[:, None]

    def _reflected(self, features: Tensor, whole: Tensor) -> Tensor:
        """Mirrored, in the rows whose behaviour is one of `MIRRORED`."""
        return torch.lerp(features, features @ self.coordinates.mirror, (whole @ self.is_mirrored)[:, None])

    def forward(self, qpos: Tensor, arms: Tensor, whole: Tensor, noise: Tensor) -> dict[str, Tensor]:
        coordinates = self.coordinates
        recent = coordinates.encode(qpos)
        busy = self.busy(arms.sum(2))
        free = 1 - busy @ coordinates.from_arms
        arm_noise, body_noise = noise.split(LATENT, 1)
        gesture = self.arms(recent.index_select(2, coordinates.arms) * busy, arms.flatten(1), arm_noise, busy)
        seen = self._reflected(recent * free, whole)
        used = self._reflected(free, whole).abs()
        rest = self._reflected(self.whole(seen, whole @ self.drawn_as, body_noise, used), whole)
        chunk = self.whole.settling @ recent + rest + gesture @ coordinates.from_arms
        return {"next_qpos": coordinates.decode(chunk, qpos)}
