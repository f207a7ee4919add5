"""Small networks that imitate the full ones on flat ground, and say how far they may be off.

Shapes: N characters, U actuators.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from maskmime.control.spec import IDLE_RATES, LATENT, ROUTE_SLOTS, STYLES, controller_inputs
from maskmime.learn.features.kinematics import Kinematics, Normaliser
from maskmime.learn.features.state import State, as_tensor
from maskmime.learn.models.controller import PAST_HEIGHT, Controller
from maskmime.learn.models.layers import Mlp
from maskmime.learn.models.prior import REMEMBERED

_PLACE_GAINS = 4.0, 2.0
"""For each of the `ROUTE_SLOTS`."""
_FACING_GAIN = 3.0
_HOLDING = 0.85
"""The share of where each joint is heading that the network begins from."""
_USUAL_ERROR = 0.01

ForwardKinematics = Callable[[Tensor, Tensor], State]


class Student(nn.Module):
    """For routes. It sees what the controller does, but in the heading frame, however the body is tilted."""

    def __init__(self, kinematics: Kinematics, width: int, more_inputs: int = 0) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.normaliser = Normaliser(kinematics)
        # Where the numbers that it reads are, in these inputs laid end to end.
        blank = [controller_inputs(kinematics.body, 1)[name][0] for name in ("past_pos", "goal_pos", "goal_facing")]
        sizes = [values.size for values in blank]
        past, places, facings = (
            own.view(values.shape) for own, values in zip(torch.arange(sum(sizes)).split(sizes), blank, strict=True)
        )
        past = past[:, kinematics.body.indices(*REMEMBERED)].flatten(0, 1)
        self.planar = torch.cat([past[:, :2], places[ROUTE_SLOTS, 0, :2], facings[ROUTE_SLOTS]]).T.contiguous()
        self.heights = past[:, 2].contiguous()
        gains = torch.tensor([*[1.0] * len(past), *_PLACE_GAINS, *[_FACING_GAIN] * len(_PLACE_GAINS)])
        is_place = torch.arange(len(gains)) < len(past) + len(_PLACE_GAINS)
        self.origins = (torch.eye(4, 2)[..., None] * is_place).flatten(1)
        self.turn_back = torch.tensor([[0.0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1], [0, 1, -1, 0]])
        self.idle_rates = torch.tensor(IDLE_RATES)
        self.noise_gains = torch.tensor([1.0] * STYLES + [0.2] * LATENT)
        others = len(IDLE_RATES) + STYLES + LATENT
        self.mean = torch.cat(
            [~is_place, torch.zeros(len(gains)), torch.full((len(past),), PAST_HEIGHT), torch.zeros(others)]
        )
        self.gain = torch.cat([gains, gains, torch.ones(len(past)), torch.full((others,), 1.6)])
        self.inputs = 2 * kinematics.width + len(self.gain) + more_inputs
        self.network = Mlp(self.inputs, width, 3, kinematics.actuators + 1)
        ones = torch.ones(kinematics.actuators)
        self.holding = _HOLDING * torch.stack([ones, ones * kinematics.damping_time / 2])
        self.reach = (as_tensor(kinematics.body.authority) + 0.1) / 2

    def copy_encoders(self, teacher: Controller) -> None:
        """These do not learn."""
        self.normaliser.load_state_dict(teacher.normaliser.state_dict())

    def observe(self, inputs: Mapping[str, Tensor], states: ForwardKinematics) -> tuple[State, Tensor, Tensor]:
        """The state, the observation, and the resting targets [N, U] that the network adds to."""
        state = states(inputs["qpos"], inputs["qvel"])
        return state, *self._observe_route(state, inputs)

    def _observe_route(self, state: State, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        given = torch.cat([inputs[name].flatten(1) for name in ("past_pos", "goal_pos", "goal_facing")], 1)
        planar = given.index_select(1, self.planar.flatten()) - state.heading_frame @ self.origins
        planar = (state.heading_frame @ self.turn_back).unflatten(1, (2, 2)) @ planar.unflatten(1, (2, -1))
        others = (
            given.index_select(1, self.heights),
            (inputs["idle_time"] * self.idle_rates).sin(),
            (inputs["noise"] * self.noise_gains).tanh(),
        )
        seen = torch.cat([state.features.flatten(1), planar.flatten(1), *others], 1)
        mean, gain = torch.cat([self.normaliser.mean, self.mean]), torch.cat([self.normaliser.gain, self.gain])
        return ((seen - mean) * gain).clamp(-8, 8), (state.features[..., self.kinematics.joints] * self.holding).sum(1)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to the resting targets [N, U], and its expected root mean square error [N, 1]."""
        action, log_error = self.network(observation).split([len(self.reach), 1], 1)
        return self.reach * action, _USUAL_ERROR * log_error.exp()
