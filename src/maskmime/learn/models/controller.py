"""MaskedMimic's controller: a conditional VAE whose prior is a transformer over whichever goals are given.

Shapes: N characters, K goal slots, B links, U actuators.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.control.spec import HISTORY_LAGS, LATENT, PARTS, STYLES
from maskmime.learn.features.body_frame import BodyFrame, matmul3
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics, Normaliser
from maskmime.learn.features.state import State, as_tensor, to_local, turn_back
from maskmime.learn.models.encoders import Context, ContextEncoder, FlatContextEncoder
from maskmime.learn.models.goals import NEAR_SLOTS, Goals
from maskmime.learn.models.layers import Linear, Mlp
from maskmime.learn.models.leg_estimator import LegEstimator
from maskmime.learn.models.prior import PAST_NUMBERS, REMEMBERED, FullPrior, Observation, Prior, bounded_log_std

LEAK = 0.15
PAST_HEIGHT = 0.9
"""Past poses are measured from this height above the ground under the root."""


class Variant(NamedTuple):
    """The settings of the same names."""

    layers: int = 0
    history: bool = True
    vae: bool = True

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Variant":
        return cls(**{name: settings[name] for name in cls._fields if name in settings})


class GoalReading(NamedTuple):
    """What the networks take from the goals."""

    tokens: Tensor
    hidden: Tensor
    """The prior's, as in `Goals`."""
    for_decoder: Tensor
    feed_forward: Tensor
    """What `NearGoals` gives."""


class NearGoals(nn.Module):
    """Shows the decoder the nearest goals, which would lose their detail on the way through the latent."""

    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__()
        self.kinematics = kinematics
        links = kinematics.links
        angles = len(NEAR_SLOTS) * kinematics.actuators
        self.read = Linear(3 * (3 * links + 1) + 3 * links + angles, width, 0, bias=False)
        self.gains = nn.Parameter(torch.zeros(angles))
        self.ground = Linear(links, width, 0, bias=False)
        self.radii = as_tensor(kinematics.body.radii)

    def forward(self, features: Tensor, errors: Tensor, angles: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        """What is added to the decoder's first layer, and the feed-forward that is added to the PD targets."""
        kinematics = self.kinematics
        turns = ((angles - features[:, :1, kinematics.joints]) * gains).clamp(-1, 1).flatten(1)
        seen = torch.cat([errors[:, 0].flatten(1), errors[:, 1, :, : kinematics.links].flatten(1), 5 * turns], 1)
        heights = features[:, 0, 2 * kinematics.points :][:, : kinematics.links]
        nearness = torch.sigmoid((heights - self.radii) * -20) * gains[:, 0].amax(1, keepdim=True)
        feed_forward = (8 * self.gains * turns).unflatten(1, (len(NEAR_SLOTS), -1)).sum(1)
        return self.read(seen) + self.ground(3 * nearness), feed_forward


class Controller(nn.Module):
    """All that runs after training: the prior and the decoder."""

    def __init__(self, kinematics: Kinematics, prior_width: int, width: int, variant: Variant | None = None) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.variant = variant or Variant()
        layers = self.variant.layers
        self.normaliser = Normaliser(kinematics)
        self.prior = FullPrior(kinematics, prior_width, layers) if layers else Prior(kinematics, prior_width)
        self.decoder = Mlp(2 * kinematics.width + STYLES + LATENT, width, 3, kinematics.actuators)
        self.widths = [prior_width, width]
        able = kinematics.body.capabilities
        self.senses = (
            ContextEncoder(kinematics, sum(self.widths))
            if able.terrain or able.seats or able.text
            else FlatContextEncoder(sum(self.widths))
        )
        body_parts = BodyPartMasks(kinematics)
        self.frame = BodyFrame(kinematics)
        self.gravity = Linear(self.frame.gravity_width, sum(self.widths), 0, bias=False)
        self.near_goals = NearGoals(kinematics, width)
        self.leg_estimator = LegEstimator(body_parts)
        heights = kinematics.split(body_parts.parts)[0][:, 2]
        # Legs stay in the memory, without which nothing could keep time with them.
        wrists = [[name in kinematics.body.parts[part] and "arm" in part for name in REMEMBERED] for part in PARTS]
        masks = [body_parts.parts.repeat(1, 2), functional.pad(heights.repeat(1, 2), (0, 3))]
        self.part_masks = torch.cat([*masks, as_tensor(wrists).repeat(1, 3 * len(HISTORY_LAGS))], 1)
        self.seen_sizes = [2 * kinematics.width, self.frame.gravity_width, PAST_NUMBERS]
        self.is_leg = as_tensor(["leg" in part for part in PARTS])
        links = kinematics.links
        self.is_position = functional.pad(torch.ones(links), (0, 2 * links + 1))
        self.unturned = torch.eye(3)[:, [0, 1, 0]].repeat_interleave(torch.tensor([links, links, 1]), 1)
        self.upward = torch.tensor([[0.0], [0.0], [1.0]])
        self.remembered = torch.tensor(kinematics.body.indices(*REMEMBERED))
        self.action_scale = as_tensor(kinematics.body.authority)
        self.reach = self.action_scale + 0.1

    def goal_errors(self, state: State, goals: Goals, axes: Tensor) -> Tensor:
        """[N, K, 3, 3B + 1]: the goals' vectors less the present ones, in the body frame, times their gains."""
        at_x, at_y, cos, sin = state.heading_frame[:, None].split(1, 2)
        x, y, z = goals.vectors.unbind(2)
        x, y = turn_back(x - at_x * self.is_position, y - at_y * self.is_position, cos, sin)
        joints = self.kinematics.split(state.features[:, 0])[0][..., : self.kinematics.links]
        present = torch.cat([joints, matmul3(axes, self.unturned)], 2)
        return matmul3(axes.mT[:, None], (torch.stack([x, y, z], 2) - present[:, None]) * goals.gains).clamp(-8, 8)

    def past_poses(self, state: State, past: Tensor, axes: Tensor) -> Tensor:
        x, y, z = past.transpose(1, 2).flatten(2).unbind(1)
        local = torch.stack([*to_local(state.heading_frame.detach(), x, y), z - PAST_HEIGHT], 1)
        return matmul3(axes.mT.detach(), local).flatten(1).clamp(-4, 4)

    def encode(self, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        """The flat features that it may see, the ground's height under the root, and the context's tokens."""
        features, base, conditioning = self.senses(state, context)
        return self.leg_estimator(self.normaliser, features, context.past_ctrl, context.parts), base, conditioning

    def in_body_frame(self, features: Tensor, shown: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As `BodyFrame` gives, but with gravity as it is added to its readers."""
        seen, gravity, axes = self.frame(features)
        return seen, self.gravity(gravity * shown), axes

    def observe(self, state: State, past: Tensor, parts: Tensor, encoded: tuple[Tensor, ...]) -> Observation:
        """`past` is [N, lags, 3, remembered joints], in the world."""
        features, base, conditioning = encoded
        features = features.unflatten(1, (2, -1))
        blanked = parts * (1 - self.is_leg * self.leg_estimator.enabled)
        shown, heights_shown, recalled = (1 - blanked @ self.part_masks).split(self.seen_sizes, 1)
        seen, gravity, axes = self.in_body_frame(features, heights_shown)
        past = self.past_poses(state, past - base[:, None, None] * self.upward, axes)
        for_prior, for_decoder = (conditioning + gravity).split(self.widths, 1)
        return Observation(
            self.normaliser(seen) * shown,
            past * (recalled if self.variant.history else 0),
            for_prior,
            for_decoder,
            features,
            axes,
        )

    def read_goals(self, state: State, seen: Observation, goals: Goals) -> GoalReading:
        errors = self.goal_errors(state, goals, seen.axes)
        near = self.near_goals(seen.features, errors, goals.angles, goals.angle_gains)
        return GoalReading(self.prior.tokens(errors, goals), goals.hidden, *near)

    def resting_targets(self, features: Tensor) -> Tensor:
        """Where each joint is heading, drawn a little towards its mean."""
        heading_for = self.kinematics.holding_targets(features, 0.5)
        return torch.lerp(heading_for, self.normaliser.mean[self.kinematics.joints], LEAK)

    def decode(self, seen: Observation, goals: GoalReading, style: Tensor, latent: Tensor) -> Tensor:
        """PD targets [N, U]."""
        action = self.decoder(torch.cat([seen.pose, style, 2 * latent], 1), seen.for_decoder + goals.for_decoder)
        return torch.addcmul(self.resting_targets(seen.features) + goals.feed_forward, self.reach, action)

    def act(self, seen: Observation, goals: GoalReading, noise: Tensor) -> Tensor:
        """PD targets, by a latent that the noise draws from the prior."""
        mean, log_std = self.prior(seen, goals.tokens, goals.hidden)
        style, jitter = noise.split([STYLES, LATENT], 1)
        # Only distillation sets the spread: a tracking loss would shrink it to nothing.
        latent = torch.addcmul(mean, log_std.detach().exp(), jitter) if self.variant.vae else mean
        return self.decode(seen, goals, bounded_style(style), latent)

    def forward(self, state: State, goals: Goals, past: Tensor, noise: Tensor, context: Context) -> Tensor:
        seen = self.observe(state, past, context.parts, self.encode(state, context))
        return self.act(seen, self.read_goals(state, seen, goals), noise)


def bounded_style(noise: Tensor) -> Tensor:
    return 1.6 * torch.tanh(noise)


class Encoder(nn.Module):
    """Sees what the tracker sees, and gives an offset to the prior's mean, and a log standard deviation."""

    def __init__(self, inputs: int, width: int, depth: int = 2, *, residual: bool = True) -> None:
        """One that is not `residual` chooses its mean without regard to the prior's."""
        super().__init__()
        self.network = Mlp(inputs + LATENT, width, depth, 2 * LATENT, gain=0.2)
        self.residual = residual

    def forward(self, observation: Tensor, prior_mean: Tensor) -> tuple[Tensor, Tensor]:
        own, spread = self.network(torch.cat([observation, prior_mean.detach() * self.residual], 1)).chunk(2, 1)
        return own if self.residual else own - prior_mean, bounded_log_std(spread)


def kl_divergence(offset: Tensor, log_std: Tensor, prior_log_std: Tensor) -> Tensor:
    """KL(encoder || prior) = sum of log(sp / se) + (se² + offset²) / (2 sp²) - 1/2."""
    ratio = ((2 * log_std).exp() + offset.square()) * (-2 * prior_log_std).exp()
    return (prior_log_std - log_std + (ratio - 1) / 2).sum(-1)
