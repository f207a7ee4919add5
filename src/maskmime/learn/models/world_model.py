"""A learned, differentiable model of one control step, and the replay of real steps that it is fitted to."""

import torch
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ
from maskmime.learn.algorithms.base import Metrics, clone
from maskmime.learn.config import ModelSettings
from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.state import Kinematics, Normaliser, State, stack_states, turn, turn_back
from maskmime.learn.models.contact_features import ContactEncoder, ContactFeatures
from maskmime.learn.models.layers import DeferredGrad, Mlp, charbonnier
from maskmime.learn.utils.device import CudaGraphed, Tensors
from maskmime.learn.utils.soap import Soap


class WorldModel(nn.Module):
    def __init__(self, kinematics: Kinematics, playground: TrainingTerrain, width: int) -> None:
        super().__init__()
        self.kinematics = kinematics
        self.normaliser = Normaliser(kinematics)
        size, points = kinematics.width, kinematics.points
        soles = kinematics.soles
        self.sole_heights = slice(2 * points + soles.start, 2 * points + soles.stop)
        self.network = Mlp(2 * size + kinematics.actuators + soles.stop - soles.start, width, 3, 2 * size)
        self.playground = playground
        self.senses = None if playground.is_flat else ContactEncoder(kinematics, playground, width)
        self.responses = 0.4 / kinematics.damping_time.clamp(min=0.04)
        counts = torch.tensor([3 * points, 3, kinematics.actuators])
        self.scale = torch.tensor([0.4, 1.0, 1.5]).repeat_interleave(counts)
        self.is_position = torch.tensor([[1.0], [0.0]])
        self.parts = [points, points, points + 2, 1, kinematics.actuators]

    def forward(self, state: State, targets: Tensor) -> State:
        features = state.features
        positions, rates = features.unbind(1)
        pull = targets - self.kinematics.holding_targets(features)
        touch = ContactFeatures(features, None) if self.senses is None else self.senses(state)
        clearance = torch.tanh(touch.features[:, 0, self.sole_heights] * 40) * 2 - 1
        output = self.network(torch.cat([self.normaliser(touch.features), pull * 6, clearance], 1), touch.signal)
        residual, change = (output.unflatten(1, (2, -1)) * self.scale).unbind(1)
        # A free, heavily damped servo reaches most of the speed pull * kp / kd in one frame; the network does the rest.
        change = change + nn.functional.pad(pull * self.responses, (self.kinematics.joints.start, 0))
        positions = positions + (rates + 0.65 * change + 0.4 * residual) / CONTROL_HZ
        x, y, rest, yaw, joints = torch.stack([positions, rates + change], 1).split(self.parts, 2)

        # Move into the new heading frame.
        dx, dy, turned = x[:, :1, :1], y[:, :1, :1], yaw[:, :1]
        cos, sin = turned.cos(), turned.sin()
        x, y = turn_back(x - dx * self.is_position, y - dy * self.is_position, cos, sin)
        features = torch.cat([x, y, rest, yaw * (1 - self.is_position), joints], 2)
        at_x, at_y, old_cos, old_sin = state.place[:, None].split(1, 2)
        moved_x, moved_y = turn(torch.cat([dx, cos], 1), torch.cat([dy, sin], 1), old_cos, old_sin)
        place = torch.cat([at_x + moved_x[:, :1], at_y + moved_y[:, :1], moved_x[:, 1:], moved_y[:, 1:]], 1)
        return State(features, place[..., 0])


def clip_per_env_gradient(state: State, limit: float = 6.0) -> State:
    """Cap each character's gradient at `limit` times the median, so that one who stumbles cannot drown the rest."""

    def cap(gradient: Tensor) -> Tensor:
        size = torch.linalg.vector_norm(gradient, dim=(1, 2), keepdim=True)
        return gradient * (limit * size.median(0).values / (size + 1e-20)).clamp(max=1)

    state.features.register_hook(cap)
    return state


class WorldModelFitter(nn.Module):
    """Keeps recent real steps and fits the dynamics to short runs of them. `frozen` is the copy to roll out through."""

    def __init__(self, dynamics: WorldModel, settings: ModelSettings, generator: torch.Generator) -> None:
        super().__init__()
        self.settings, self.generator = settings, generator
        self.optimiser, self.misfit = Soap(dynamics), CudaGraphed(self._misfit)
        self._models = dynamics, clone(dynamics, dynamics.kinematics, dynamics.playground)
        self.frozen.requires_grad_(False)
        self.replay: dict[str, Tensor] = {}
        """Each is [frames, characters, ...]."""
        self.count = 0
        kinematics = dynamics.kinematics
        counts = torch.tensor([3 * kinematics.points, kinematics.angles])
        self.weights = torch.tensor([[40, 10], [3, 0.5]]).repeat_interleave(counts, 1)
        self.place_weights = torch.tensor([1, 1, 0.4, 0.4])

    @property
    def frozen(self) -> WorldModel:
        return self._models[1]

    def publish(self) -> None:
        self.frozen.load_state_dict(self._models[0].state_dict())

    def record(self, state: State, targets: Tensor, ended: Tensor) -> None:
        """Keep the state, the targets held from it, and whether the next recorded state belongs to a new episode."""
        # Targets that are not finite end their episode, but would spoil a batch even with a weight of zero.
        step = state._asdict() | {"targets": targets.nan_to_num(0, 0, 0), "ended": ended}
        self.absorb({name: values[:, None] for name, values in step.items()})

    def news(self) -> dict[str, Tensor]:
        count, self.count = self.count, 0
        return {name: values[:count].transpose(0, 1) for name, values in self.replay.items()}

    def absorb(self, news: dict[str, Tensor]) -> None:
        frames = self.settings.replay_frames
        rows = (self.count + torch.arange(news["ended"].shape[1])) % frames
        for name, values in news.items():
            if name not in self.replay:
                self.replay[name] = values.new_empty(frames, len(values), *values.shape[2:])
            self.replay[name][rows] = values.transpose(0, 1)
        self.count += len(rows)

    def _misfit(self, model: WorldModel, features: Tensor, place: Tensor, targets: Tensor) -> Tensors:
        states = [State(features[0], place[0])]
        for step in targets:
            states.append(model(states[-1], step))
        imagined = stack_states(states[1:])
        loss = charbonnier((imagined.features - features[1:]) * self.weights, 0.05).mean((0, 2, 3))
        return (loss + 6 * charbonnier((imagined.place - place[1:]) * self.place_weights, 0.001).mean((0, 2)),)

    def fit(self, decay: float) -> Metrics:
        batch, horizon, replay = self.settings.batch, self.settings.horizon, self.replay
        frames, characters = replay["ended"].shape
        first = torch.randint(max(0, self.count - frames), self.count - horizon, (2 * batch,), generator=self.generator)
        who = torch.randint(characters, (2 * batch,), generator=self.generator)
        rows = (first + torch.arange(horizon + 1)[:, None]) % frames
        broken, order = (part[:batch] for part in replay["ended"][rows[:-1], who].any(0).byte().sort(stable=True))
        rows, who = rows[:, order], who[order]
        run = replay["features"][rows, who], replay["place"][rows, who], replay["targets"][rows[:-1], who]
        tape = DeferredGrad(self._models[0])
        with tape.recording():
            loss = (self.misfit(self._models[0], *run)[0] * (1 - broken)).mean()
            tape.backward(loss)
        self.optimiser.step(self.settings.rate * decay)
        return {"loss/dynamics": loss.item()}
