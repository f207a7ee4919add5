"""Trains the tracker by gradients through the learned dynamics (after SuperTrack, Fussell et al. 2021)."""

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Metrics, RingBuffer, clone, decay, decay_to_init, read_out
from maskmime.learn.algorithms.model_based import ModelBased
from maskmime.learn.config import TrackerSettings
from maskmime.learn.data.motion_lib import LEAST_FRAMES_LEFT, MotionLib
from maskmime.learn.envs.randomization import action_delay, add_sensor_noise
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.state import Kinematics, State, stack_states
from maskmime.learn.losses.tracking import tracking_losses
from maskmime.learn.models.layers import DeferredGrad
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.models.world_model import WorldModel, WorldModelFitter, clip_per_env_gradient
from maskmime.learn.utils.device import CudaGraphed, Tensors
from maskmime.learn.utils.soap import Soap

_MAX_ERROR = 0.55
_MAX_START_ERROR = 0.42


def exploration(authority: Tensor, count: int, size: float, generator: torch.Generator) -> Tensor:
    """Noise on PD targets [N, U] that runs from almost none for the first character to `size` radians for the last."""
    spread = torch.linspace(0.05, 1, count)[:, None] * (authority / authority.max()).sqrt()
    return size * spread * torch.randn(spread.shape, generator=generator)


class SuperTrack(ModelBased):
    def __init__(self, references: MotionLib, kinematics: Kinematics, settings: TrackerSettings, seed: int) -> None:
        super().__init__()
        self.references, self.regions, self.settings = references, BodyPartMasks(kinematics), settings
        self.acting_rng, self.learning_rng = (torch.Generator().manual_seed(2 * seed + i) for i in range(2))
        tracker, dynamics = (
            Tracker(kinematics, settings.width, settings.layers),
            WorldModel(kinematics, references.playground, settings.model.width),
        )
        for network in (tracker, dynamics):
            network.normaliser.fit(references.sample_features())
        self.networks = nn.ModuleDict({"tracker": tracker, "dynamics": dynamics})
        self._trackers = tracker, clone(tracker, kinematics)
        self.first = clone(tracker, kinematics) if settings.anchor else None
        self.optimiser, self.imagine = Soap(tracker), CudaGraphed(self._imagine)
        self.episodes = TrackingEnv(
            references, kinematics, settings.model.characters, self.acting_rng, physics=settings.physics
        )
        self.fitter = WorldModelFitter(dynamics, settings.model, self.acting_rng)
        self.starts = RingBuffer(200 * settings.model.crowd, self.learning_rng)

    def inherit(self) -> None:
        if self.first is not None:
            self.first.load_state_dict(self._trackers[0].state_dict())

    def idle_flags(self) -> tuple[str, ...]:
        return ("--ppo.",)

    def prepare(self, device: str = "cpu") -> None:
        self._publish()
        self.warm_up(self._trackers[1], (self.starts, self.fitter), device)
        if not self.optimiser.steps:
            for _ in range(self.settings.model.warm_up_steps):
                self.fitter.fit(1.0)

    def iterate(self, progress: float) -> Metrics:
        self._publish()
        starts = self.starts.draw(self.settings.batch)
        return self.side_by_side(
            lambda: self.gather(progress) | self.fitter.fit(decay(progress)),
            lambda: self._improve(starts, decay(progress)),
        )

    def _publish(self) -> None:
        self._trackers[1].load_state_dict(self._trackers[0].state_dict())
        self.fitter.publish()

    @torch.no_grad()
    def act(self, steps: int, progress: float) -> Metrics:
        episodes, actor = self.episodes, self._trackers[1]
        failures, error = 0.0, episodes.offsets().norm(dim=1).mean(1)
        for _ in range(steps):
            state, frames = episodes.state, episodes.frames
            usable = (error < _MAX_START_ERROR) & (self.references.last[frames] - frames >= LEAST_FRAMES_LEFT)
            # Most states are close to the reference, but it is the others that decide whether a clip is lost.
            priority = 0.03 + error.clamp(max=0.15)
            self.starts.add(usable, features=state.features, place=state.place, frames=frames, priority=priority)
            targets = actor(episodes.sensed(), actor.cue_at(self.references, frames), episodes.ground())
            targets += exploration(actor.authority, episodes.count, self.settings.model.noise, self.acting_rng)
            diverged = episodes.step(targets)
            offsets = episodes.offsets()
            failed = diverged | episodes.lost(offsets, _MAX_ERROR)
            ended = failed | episodes.expired()
            episodes.restart(ended, failed)
            self.fitter.record(state, episodes.held, ended | episodes.shove())
            error = offsets.norm(dim=1).mean(1) * ~ended
            failures += failed.float().mean().item()
        return {"falls_per_minute": failures / steps * 1800, "error_mm": 1000 * error.mean().item()}

    def _imagine(self, tracker: Tracker, features: Tensor, place: Tensor, frames: Tensor) -> Tensors:
        """The states that follow, the reference's, and the actions, all [T, N]."""
        cues = tracker.cue_at(self.references, frames)
        noise = 0.04 * torch.randn(cues.feed_forward.shape, generator=self.learning_rng)
        state, states, actions = State(features, place), [], []
        before = None
        for step in range(len(frames)):
            cue, ground = cues.at(step), self.references.playground.height_map(state.place)
            actions.append(
                tracker.act(
                    tracker.observe(add_sensor_noise(tracker.kinematics, state, self.learning_rng), cue, ground)
                )
            )
            targets = tracker.targets(cue, actions[-1] + noise[step])
            state = clip_per_env_gradient(self.fitter.frozen(state, action_delay(targets, before)))
            before = targets if tracker.kinematics.body.is_robot else None
            states.append(state)
        return *stack_states(states), *cues.next, torch.stack(actions)

    def _improve(self, starts: dict[str, Tensor], pace: float) -> Metrics:
        frames = self.references.later(starts["frames"], torch.arange(self.settings.horizon)[:, None])
        tape = DeferredGrad(self._trackers[0])
        with tape.recording():
            *parts, actions = self.imagine(self._trackers[0], starts["features"], starts["place"], frames)
            losses = tracking_losses(self.regions, State(*parts[:2]), State(*parts[2:]), actions)
            within_clip = frames < self.references.last[frames]
            means = {name: (loss * within_clip).mean() for name, loss in losses.items()}
            tape.backward(torch.stack(list(means.values())).sum())
        self.optimiser.step(self.settings.rate * pace)
        decay_to_init(self._trackers[0], self.first, self.settings.anchor * pace)
        return read_out(means)
