"""The tokens for the ground, a seat, text, idling and hidden parts. Each is zero when there is nothing to tell."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import IDLE_RATES, MAP_POINTS, PARTS, SEAT_AIMS
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, as_tensor, turn_back
from maskmime.learn.models.layers import Linear
from maskmime.motion.captions.vocabulary import GESTURE_SLOTS, LOOP_FRAMES, MANNER_SLOTS
from maskmime.world.seats import SEAT_KINDS, USUAL_HEIGHT

_GROUND_TOKEN = 64
_SEAT_TOKEN = 48
_TEXT_TOKEN = 96
_HARMONICS = 8
_BASE_RADIUS = 0.2


class Context(NamedTuple):
    """The graph's inputs of the same names."""

    ground: Tensor
    seat: Tensor
    text: Tensor
    text_time: Tensor
    parts: Tensor
    past_ctrl: Tensor
    idle_time: Tensor


class Footing(NamedTuple):
    """A state as measured from the height map."""

    features: Tensor
    """The state's, with the feet's heights measured from the ground under them, and the others from `base`."""
    base: Tensor
    """[N, 1]: the ground's mean height near the root."""
    heights: Tensor
    """[N, *]: the height map, and then the ground under and ahead of each foot, all less `base`."""


class GroundEncoder(nn.Module):
    """Encodes the height map, and the ground under and ahead of each foot."""

    def __init__(self, kinematics: Kinematics) -> None:
        super().__init__()
        points = kinematics.points
        feet = kinematics.feet
        own = np.eye(2 * points)
        probes = [own[point] for foot in feet for point in foot]
        for foot in feet:
            centre = own[foot].mean(0)
            speed = own[np.add(foot, points)].mean(0)
            probes += [centre + speed * seconds for seconds in (0.06, 0.12, 0.2)]
            probes += [centre + own[points] * seconds for seconds in (0.2, 0.4, 0.6)]
        probes += [own[points] * seconds for seconds in (0.25, 0.5)]
        # Where each probe is on the map is linear in the features. `grid_sample` takes the second axis first.
        places = np.zeros((2, kinematics.width, len(probes), 2))
        for axis in range(2):
            places[:, axis * points : (axis + 1) * points, :, 1 - axis] = np.reshape(
                np.transpose(probes), (2, points, -1)
            )
        self.places = as_tensor(places.reshape(2 * kinematics.width, -1) / MAP_POINTS.real.max())
        lifts = np.zeros((len(probes) + 1, 2 * kinematics.width))
        lifts[np.arange(np.size(feet)), 2 * points + np.ravel(feet)] = lifts[-1, 2 * points : 3 * points] = 1
        self.lifts = as_tensor(lifts)
        nearness = np.exp(-0.5 * (np.abs(MAP_POINTS.ravel()) / _BASE_RADIUS) ** 2)
        self.nearness = as_tensor(nearness[:, None] / nearness.sum())
        self.sizes = [MAP_POINTS.size, len(probes)]
        self.width = _GROUND_TOKEN + len(probes)
        self.embed = Linear(sum(self.sizes), _GROUND_TOKEN, bias=False)

    def footing(self, features: Tensor, ground: Tensor) -> Footing:
        flat = features.flatten(1)
        ground = ground.flatten(1)
        base = ground @ self.nearness
        relief = (ground - base).clamp(-0.6, 0.6)
        places = (flat.detach() @ self.places).reshape(-1, 1, self.sizes[1], 2)
        image = relief.reshape(-1, 1, *MAP_POINTS.shape)
        under = functional.grid_sample(image, places, padding_mode="border", align_corners=True).flatten(1)
        return Footing(flat - torch.cat([under, base], 1) @ self.lifts, base, 9 * torch.cat([relief, under], 1))

    def forward(self, heights: Tensor) -> Tensor:
        return torch.cat([functional.silu(self.embed(heights)), heights[:, self.sizes[0] :]], 1)


class SeatEncoder(nn.Module):
    """Encodes a seat, as seen from the body, and what to do on it."""

    def __init__(self) -> None:
        super().__init__()
        self.corners = torch.tensor([[1, 1, -1, -1], [1, -1, 1, -1]]) / 2
        self.embed = Linear(14 + len(SEAT_KINDS) + len(SEAT_AIMS), _SEAT_TOKEN, 1.8, bias=False)

    def forward(self, state: State, pelvis_height: Tensor, base: Tensor, seat: Tensor) -> Tensor:
        x, y, top, cos, sin, depth, width, kind, aim = seat.split([1] * 7 + [len(SEAT_KINDS), len(SEAT_AIMS)], 1)
        at_x, at_y, own_cos, own_sin = state.heading_frame.split(1, 1)
        ahead, aside = turn_back(at_x - x, at_y - y, cos, sin)
        cos, sin = turn_back(cos, sin, own_cos, own_sin)
        corners = turn_back(depth * self.corners[0] - ahead, width * self.corners[1] - aside, cos, -sin)
        place = [5 * (ahead - depth / 2), 5 * aside, 2 - 2 * cos, 3 * sin]
        heights = [10 * (top - base - USUAL_HEIGHT), 4 * (pelvis_height - top) - 1]
        seen = torch.cat([*corners, *place, *heights, kind, 3 * aim], 1).clamp(-4, 4)
        return functional.silu(self.embed(seen * aim.sum(1, keepdim=True)))


class TextEncoder(nn.Module):
    """A gesture's part of the token goes round a loop that is learned for it, starting when the prompt is given."""

    def __init__(self) -> None:
        super().__init__()
        harmonics = torch.arange(_HARMONICS + 1.0)
        self.rates = torch.cat([harmonics, harmonics[1:]]) * (math.tau * CONTROL_HZ / LOOP_FRAMES)
        self.phases = functional.pad(torch.full((_HARMONICS,), -math.pi / 2), (_HARMONICS + 1, 0))
        self.gains = 5 / (1 + self.rates / 4)
        self.embed = Linear(MANNER_SLOTS + GESTURE_SLOTS * len(self.rates), _TEXT_TOKEN, 2.0, bias=False)

    def forward(self, text: Tensor, seconds: Tensor) -> Tensor:
        manner, gesture = text.split([MANNER_SLOTS, GESTURE_SLOTS], 1)
        clock = (seconds * self.rates + self.phases).cos() * self.gains
        token: Tensor = self.embed(torch.cat([6 * manner, (gesture[:, :, None] * clock[:, None]).flatten(1)], 1))
        return token


class ContextEncoder(nn.Module):
    """These tokens are always worth reading, so they bypass attention: one projection adds them to its readers."""

    def __init__(self, kinematics: Kinematics, outputs: int) -> None:
        super().__init__()
        self.ground = GroundEncoder(kinematics)
        self.seat = SeatEncoder()
        self.text = TextEncoder()
        self.pelvis_height = 2 * kinematics.points
        self.read = Linear(self.ground.width + _SEAT_TOKEN + _TEXT_TOKEN, outputs, 0, bias=False)
        self.hidden = Linear(len(PARTS), outputs, 0, bias=False)
        self.idle = Linear(len(IDLE_RATES), outputs, 0, bias=False)
        self.idle_rates = torch.tensor(IDLE_RATES)

    def idling(self, seconds: Tensor) -> Tensor:
        token: Tensor = self.idle(4 * (seconds * self.idle_rates).sin())
        return token

    def forward(self, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        """The `features` and `base` of the footing, and what the tokens add to their readers."""
        footing = self.ground.footing(state.features, context.ground)
        seat = self.seat(state, state.features[:, 0, self.pelvis_height, None], footing.base, context.seat)
        tokens = [self.ground(footing.heights), seat, self.text(context.text, context.text_time)]
        conditioning = self.read(torch.cat(tokens, 1)) + self.hidden(4 * context.parts) + self.idling(context.idle_time)
        return footing.features, footing.base, conditioning


class FlatContextEncoder(nn.Module):
    """For a body with no terrain, seats or text: it encodes only the hidden parts."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.hidden = Linear(len(PARTS), outputs, 0, bias=False)

    def forward(self, state: State, context: Context) -> tuple[Tensor, Tensor, Tensor]:
        return state.features.flatten(1), torch.zeros_like(state.heading_frame[:, :1]), self.hidden(4 * context.parts)
