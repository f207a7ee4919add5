"""Fits the world model to a replay buffer of real steps."""

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Metrics, clone
from maskmime.learn.config import ModelSettings
from maskmime.learn.features.state import State, stack_states
from maskmime.learn.features.state_error import error_to
from maskmime.learn.models.layers import DeferredGrad, charbonnier, compiled_if
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.utils.device import CudaGraphed, Tensors
from maskmime.learn.utils.soap import Soap


class WorldModelFitter(nn.Module):
    """Keeps recent real steps and fits the model to short runs of them. `frozen` is the copy to roll out through."""

    def __init__(
        self, world_model: WorldModel, settings: ModelSettings, generator: torch.Generator, *, compiled: bool = False
    ) -> None:
        super().__init__()
        self.settings = settings
        self.generator = generator
        self.optimiser = Soap(world_model)
        self.prediction_loss = CudaGraphed(self._prediction_loss)
        self._models = world_model, clone(world_model, world_model.kinematics, world_model.terrain)
        self.frozen.requires_grad_(False)
        self.replay: dict[str, Tensor] = {}
        """Each is [frames, characters, ...]."""
        self.count = 0
        kinematics = world_model.kinematics
        counts = torch.tensor([3 * kinematics.points, kinematics.angles])
        loss = settings.loss
        weights = [[loss.point, loss.angle], [loss.point_velocity, loss.angle_rate]]
        self.weights = torch.tensor(weights).repeat_interleave(counts, 1)
        self.compiled = compiled
        self.step = compiled_if(compiled, WorldModel.forward)
        self.error_loss = compiled_if(compiled, self._error_loss)

    @property
    def model(self) -> WorldModel:
        return self._models[0]

    @property
    def frozen(self) -> WorldModel:
        return self._models[1]

    def publish(self) -> None:
        self.frozen.load_state_dict(self._models[0].state_dict())

    def record(self, state: State, targets: Tensor, loads: Tensor, ended: Tensor) -> None:
        """Keep the state, the targets and loads held from it, and whether the next state is of a new episode."""
        # Targets that are not finite end their episode, but would spoil a batch even with a weight of zero.
        step = state._asdict() | {"targets": targets.nan_to_num(0, 0, 0), "loads": loads, "ended": ended}
        self.extend({name: values[:, None] for name, values in step.items()})

    def drain(self) -> dict[str, Tensor]:
        count = self.count
        self.count = 0
        return {name: values[:count].transpose(0, 1) for name, values in self.replay.items()}

    def extend(self, added: dict[str, Tensor]) -> None:
        frames = self.settings.replay_frames
        rows = (self.count + torch.arange(added["ended"].shape[1])) % frames
        for name, values in added.items():
            if name not in self.replay:
                self.replay[name] = values.new_empty(frames, len(values), *values.shape[2:])
            self.replay[name][rows] = values.transpose(0, 1)
        self.count += len(rows)

    def _prediction_loss(
        self, model: WorldModel, features: Tensor, heading_frame: Tensor, targets: Tensor, loads: Tensor
    ) -> Tensors:
        # A first state that wants gradients like the later ones saves compiling the step twice.
        states = [State(*(rows[0].detach().requires_grad_(self.compiled) for rows in (features, heading_frame)))]
        for step in targets:
            states.append(self.step(model, states[-1], step, loads))
        return (self.error_loss(stack_states(states[1:]), State(features[1:], heading_frame[1:])),)

    def _error_loss(self, predicted: State, actual: State) -> Tensor:
        model = self.model
        error = error_to(model.frame, predicted, actual)
        points, spin, joints = model.frame.split(error.features)
        drift = points[..., :1] * model.is_planar
        local = torch.cat([(points - drift).flatten(-2), spin, joints], -1)
        moved = charbonnier(drift[:, :, 0, :2, 0], 0.001).sum(-1) / 4
        turned = charbonnier(error.attitude, 0.002).sum((-2, -1)) / 12
        loss = charbonnier(local * self.weights, 0.05).mean((0, 2, 3))
        return loss + self.settings.loss.heading_frame * (moved + turned).mean(0)

    def loss(self) -> Tensor:
        """On a new batch of runs. On a GPU, the first call records a CUDA graph."""
        batch = self.settings.batch
        horizon = self.settings.horizon
        replay = self.replay
        frames, characters = replay["ended"].shape
        first = torch.randint(max(0, self.count - frames), self.count - horizon, (2 * batch,), generator=self.generator)
        env_ids = torch.randint(characters, (2 * batch,), generator=self.generator)
        rows = (first + torch.arange(horizon + 1)[:, None]) % frames
        broken, order = (part[:batch] for part in replay["ended"][rows[:-1], env_ids].any(0).byte().sort(stable=True))
        rows = rows[:, order]
        env_ids = env_ids[order]
        run = (
            replay["features"][rows, env_ids],
            replay["heading_frame"][rows, env_ids],
            replay["targets"][rows[:-1], env_ids],
            replay["loads"][rows[0], env_ids],
        )
        return (self.prediction_loss(self._models[0], *run)[0] * (1 - broken)).mean()

    def fit(self, decay: float) -> Metrics:
        deferred = DeferredGrad(self._models[0])
        with deferred.recording():
            deferred.backward(loss := self.loss())
        self.optimiser.step(self.settings.rate * decay)
        return {"loss/dynamics": loss.item()}
