"""MaskedMimic's controller: a conditional VAE whose prior is a transformer over whichever goals are given.

Shapes: N characters, K goal slots, B links, U actuators.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.control.spec import HEIGHT, HISTORY_LAGS, LATENT, PARTS, PLANAR, ROTATION, SLOTS, STYLES
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics, Normaliser
from maskmime.learn.features.state import State, as_tensor, to_local, turn_back
from maskmime.learn.models.encoders import Context, ContextEncoder, FlatContextEncoder
from maskmime.learn.models.layers import Linear, Mlp, normalise
from maskmime.learn.models.transformer import Transformer

REMEMBERED = ("pelvis", "left_ankle", "right_ankle", "head", "left_wrist", "right_wrist")

_VALUE = 96
_KEY = 16
_HISTORY_SLOT = SLOTS
_PAST_NUMBERS = 3 * len(HISTORY_LAGS) * len(REMEMBERED)
# The slot that each head of each layer begins by reading.
_FIRST_LOOKS = ((0, 1, 2, 3, 4), (0, 3, 4, 5, _HISTORY_SLOT))
_LEAK = 0.15


class Variant(NamedTuple):
    """The settings of the same names."""

    layers: int = 0
    history: bool = True
    vae: bool = True

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Variant":
        return cls(**{name: settings[name] for name in cls._fields if name in settings})


class Goals(NamedTuple):
    """Goals in the world frame, made ready to be compared with any state."""

    vectors: Tensor
    """[..., K, 3, 3B + 1]: each link's position, x axis and y axis, and the root's facing."""
    gains: Tensor
    """Like `vectors`: what each error is multiplied by; zero where nothing is given."""
    context: Tensor
    """[..., K, *]: the mask and the time."""
    hidden: Tensor
    """[..., K]: added to the attention logits, to leave out slots that hold nothing."""

    def at(self, step: int) -> "Goals":
        return Goals(*(part[step] for part in self))


def prepare_goals(poses: Tensor, mask: Tensor, facing: Tensor, seconds: Tensor) -> Goals:
    """From poses [..., K, 3, 3B], a mask [..., K, 3, B], unit or zero facings [..., K, 2] and times [..., K]."""
    seconds = seconds[..., None]
    faced = facing.square().sum(-1, keepdim=True)
    planar, height, rotation = (mask[..., channel, :] for channel in (PLANAR, HEIGHT, ROTATION))
    # A position's error is divided by the time left, which makes it the velocity that would get there.
    urgency = 1.5 / (seconds + 0.15)
    level = torch.cat([planar * urgency, rotation, rotation, 2 * faced], -1)
    upward = torch.cat([height * urgency.clamp(min=3), rotation, rotation, torch.zeros_like(faced)], -1)
    given = torch.cat([mask.flatten(-2), faced], -1)
    count = given.sum(-1, keepdim=True)
    # Few joints speak louder than many, so that every token is of about one size.
    volume = 2.4 / (count + 6) ** 0.25
    clock = torch.cat([seconds, 0.3 * urgency, 3 * torch.exp(-12 * seconds), 2 * torch.exp(-3 * seconds)], -1)
    return Goals(
        torch.cat([poses, functional.pad(facing, (0, 1))[..., None]], -1),
        torch.stack([level, level, upward], -2) * volume[..., None],
        torch.cat([given * (volume * volume * 0.6), clock], -1),
        (count[..., 0].clamp(max=1) - 1) * 1e4,
    )


class _Embedding(nn.Module):
    """Makes a token's key and value. Every kind of token has one of these, and nothing else knows the kinds."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first = Linear(inputs, _KEY + _VALUE)
        self.second = Linear(_KEY + _VALUE, _KEY + _VALUE, 0.7)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        result: Tensor = x + self.second(functional.silu(x))
        return result


class _Block(nn.Module):
    """The pose token attends to the others. Heads share keys and values, so that a token costs little."""

    def __init__(self, width: int, first_looks: tuple[int, ...]) -> None:
        super().__init__()
        self.heads = len(first_looks)
        self.slots = SLOTS + 1
        self.query = Linear(width, self.heads * (_KEY + self.slots), 0.1)
        self.merge = Linear(self.heads * _VALUE, width)
        self.expand = Linear(width, width)
        self.contract = Linear(width, width, 0.7)
        with torch.no_grad():
            looks = functional.one_hot(torch.tensor(first_looks), self.slots)
            self.query.bias.view(self.heads, -1)[:, _KEY:] = 4.5 * looks - 2.5

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, hidden: Tensor) -> Tensor:
        query, by_slot = self.query(normalise(x)).unflatten(1, (self.heads, -1)).split([_KEY, self.slots], 2)
        logits = (query @ keys) * _KEY**-0.5 + by_slot + hidden
        # One more logit, of zero, lets a head read nothing.
        attention = functional.pad(logits, (0, 1)).softmax(2)[..., :-1]
        x = x + self.merge((attention @ values).flatten(1))
        result: Tensor = x + self.contract(functional.silu(self.expand(normalise(x))))
        return result


class _AnyPrior(nn.Module):
    goal: nn.Module
    head: Linear

    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__()
        self.kinematics = kinematics
        links = kinematics.links
        self.goal_numbers = 3 * (3 * links + 1) + 3 * links + 5
        self.pose = Linear(2 * kinematics.width, width)
        self.is_position = functional.pad(torch.ones(links), (0, 2 * links + 1))
        self.unturned = torch.eye(3)[:, [0, 1, 0]].repeat_interleave(torch.tensor([links, links, 1]), 1)

    def _goal_errors(self, state: State, goals: Goals) -> Tensor:
        at_x, at_y, cos, sin = state.heading_frame[:, None].split(1, 2)
        x, y, z = goals.vectors.unbind(2)
        x, y = turn_back(x - at_x * self.is_position, y - at_y * self.is_position, cos, sin)
        joints = self.kinematics.split(state.features[:, 0])[0][..., : self.kinematics.links]
        present = torch.cat([joints, self.unturned.expand(joints.shape[0], -1, -1)], 2)
        return ((torch.stack([x, y, z], 2) - present[:, None]) * goals.gains).flatten(2).clamp(-8, 8)

    def _past_poses(self, state: State, past: Tensor) -> Tensor:
        x, y, z = past.transpose(1, 2).flatten(2).unbind(1)
        return torch.cat([*to_local(state.heading_frame.detach(), x, y), z - 0.9], 1).clamp(-4, 4)

    def forward(
        self,
        pose: Tensor,
        state: State,
        goals: Goals,
        past: Tensor,
        conditioning: Tensor | None = None,
        recalled: Tensor | float = 1,
    ) -> tuple[Tensor, Tensor]:
        """The latent's mean and log standard deviation. `past` is [N, lags, 3, remembered joints], in the world."""
        wanted = self.goal(torch.cat([self._goal_errors(state, goals), goals.context], 2))
        read = self.read(pose, wanted, goals.hidden, self._past_poses(state, past) * recalled, conditioning)
        mean, spread = self.head(read).chunk(2, 1)
        return mean, _log_std(spread)

    def read(self, pose: Tensor, wanted: Tensor, hidden: Tensor, past: Tensor, conditioning: Tensor | None) -> Tensor:
        """[N, width], given the goals' tokens."""
        raise NotImplementedError


class Prior(_AnyPrior):
    """The light prior, in which only the pose attends to the other tokens."""

    def __init__(self, kinematics: Kinematics, width: int) -> None:
        super().__init__(kinematics, width)
        self.goal = _Embedding(self.goal_numbers)
        self.history = _Embedding(_PAST_NUMBERS)
        self.blocks = nn.ModuleList(_Block(width, looks) for looks in _FIRST_LOOKS)
        self.head = Linear(width, 2 * LATENT, 0.3)

    def read(self, pose: Tensor, wanted: Tensor, hidden: Tensor, past: Tensor, conditioning: Tensor | None) -> Tensor:
        keys, values = torch.cat([wanted, self.history(past)[:, None]], 1).split([_KEY, _VALUE], 2)
        keys = keys.transpose(1, 2)
        hidden = functional.pad(hidden, (0, 1))[:, None]
        x = self.pose(pose) if conditioning is None else self.pose(pose) + conditioning
        for block in self.blocks:
            x = block(x, keys, values, hidden)
        return x


class FullPrior(_AnyPrior):
    """The paper's: a transformer over the pose, the context, each past pose and each goal."""

    def __init__(self, kinematics: Kinematics, width: int, layers: int) -> None:
        super().__init__(kinematics, width)
        self.goal = Linear(self.goal_numbers, width)
        self.history = Linear(3 * len(REMEMBERED), width)
        self.transformer = Transformer(2 + len(HISTORY_LAGS) + SLOTS, width, layers)
        self.head = Linear(width, 2 * LATENT, 0.3)

    def read(self, pose: Tensor, wanted: Tensor, hidden: Tensor, past: Tensor, conditioning: Tensor | None) -> Tensor:
        own = self.pose(pose)
        present = torch.stack([own, torch.zeros_like(own) if conditioning is None else conditioning], 1)
        poses = past.unflatten(1, (3, len(HISTORY_LAGS), -1)).transpose(1, 2).flatten(2)
        tokens = torch.cat([present, self.history(poses), wanted], 1)
        return self.transformer(tokens, functional.pad(hidden, (2 + len(HISTORY_LAGS), 0)))


def _log_std(raw: Tensor) -> Tensor:
    return 2 * torch.tanh(raw / 2) - 2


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
        # Legs stay in the memory, without which nothing could keep time with them.
        wrists = [[name in kinematics.body.parts[part] and "arm" in part for name in REMEMBERED] for part in PARTS]
        self.part_masks = torch.cat(
            [body_parts.parts.repeat(1, 2), as_tensor(wrists).repeat(1, 3 * len(HISTORY_LAGS))], 1
        )
        self.upward = torch.tensor([[0.0], [0.0], [1.0]])
        self.remembered = torch.tensor(kinematics.body.indices(*REMEMBERED))
        self.action_scale = as_tensor(kinematics.body.authority)
        self.reach = self.action_scale + 0.1

    def decode(
        self, pose: Tensor, state: State, style: Tensor, latent: Tensor, conditioning: Tensor | None = None
    ) -> Tensor:
        """PD targets [N, U]. The network moves each joint from where it is heading, drawn a little towards its mean."""
        heading_for = self.kinematics.holding_targets(state.features, 0.5)
        resting = torch.lerp(heading_for, self.normaliser.mean[self.kinematics.joints], _LEAK)
        return torch.addcmul(resting, self.reach, self.decoder(torch.cat([pose, style, 2 * latent], 1), conditioning))

    def forward(self, state: State, goals: Goals, past: Tensor, noise: Tensor, context: Context) -> Tensor:
        return self.act(state, goals, past, noise, context.parts, self.senses(state, context))

    def act(
        self, state: State, goals: Goals, past: Tensor, noise: Tensor, parts: Tensor, encoded: tuple[Tensor, ...]
    ) -> Tensor:
        features, base, conditioning = encoded
        seen, recalled = (1 - parts @ self.part_masks).split([features.shape[1], _PAST_NUMBERS], 1)
        pose = self.normaliser(features) * seen
        for_prior, for_decoder = conditioning.split(self.widths, 1)
        past = past - base[:, None, None] * self.upward
        mean, log_std = self.prior(pose, state, goals, past, for_prior, recalled if self.variant.history else 0)
        style, jitter = noise.split([STYLES, LATENT], 1)
        # Only distillation sets the spread: a tracking loss would shrink it to nothing.
        latent = torch.addcmul(mean, log_std.detach().exp(), jitter) if self.variant.vae else mean
        return self.decode(pose, state, bounded_style(style), latent, for_decoder)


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
        return own if self.residual else own - prior_mean, _log_std(spread)


def kl_divergence(offset: Tensor, log_std: Tensor, prior_log_std: Tensor) -> Tensor:
    """KL(encoder || prior) = sum of log(sp / se) + (se² + offset²) / (2 sp²) - 1/2."""
    ratio = ((2 * log_std).exp() + offset.square()) * (-2 * prior_log_std).exp()
    return (prior_log_std - log_std + (ratio - 1) / 2).sum(-1)
