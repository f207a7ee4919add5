"""Trains the tracker by gradients through the world model (after SuperTrack, Fussell et al. 2021)."""

import torch
from torch import Tensor, nn

from maskmime.learn.algorithms.base import Metrics, decay_to_init, read_out
from maskmime.learn.algorithms.model_based import ModelBased, exploration
from maskmime.learn.algorithms.world_model_fit import WorldModelFitter
from maskmime.learn.config import TrackerSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.randomization import action_delay, add_sensor_noise
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.body_frame import TILTS
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, stack_states
from maskmime.learn.losses.tracking import Losses, tracking_losses
from maskmime.learn.models.layers import DeferredGrad, compiled_if
from maskmime.learn.models.tracker import ReferenceWindow, Tracker
from maskmime.learn.models.world_model import WorldModel, clip_per_env_gradient
from maskmime.learn.utils.buffers import RingBuffer, Rows
from maskmime.learn.utils.device import CudaGraphed, Tensors
from maskmime.learn.utils.soap import Soap


class SuperTrack(ModelBased[Tracker]):
    """The tracker's model-based learner."""

    settings: TrackerSettings

    def __init__(self, motion_lib: MotionLib, kinematics: Kinematics, settings: TrackerSettings, seed: int) -> None:
        super().__init__(seed)
        self.motion_lib = motion_lib
        self.settings = settings
        self.body_parts = BodyPartMasks(kinematics)
        tracker = Tracker(kinematics, settings.width, settings.layers)
        world_model = WorldModel(kinematics, motion_lib.terrain, settings.model.width)
        for network in (tracker, world_model):
            network.normaliser.fit(motion_lib.sample_features())
        self.networks = nn.ModuleDict({"tracker": tracker, "dynamics": world_model})
        self.env = TrackingEnv(
            motion_lib, kinematics, settings.model.characters, self.acting_rng, settings.env, settings.physics
        )
        self.set_policy(tracker, settings.anchor)
        self.optimiser = Soap(tracker)
        self.roll_out = CudaGraphed(self._roll_out)
        self.fitter = WorldModelFitter(world_model, settings.model, self.acting_rng, compiled=settings.compile)
        self.step = compiled_if(settings.compile, self._step)
        self.losses = compiled_if(settings.compile, tracking_losses)
        self.starts = RingBuffer(200 * settings.model.num_envs, self.learning_rng)

    def inherit(self) -> None:
        """Weights that were trained in the heading frame go on in the body frame, which is the same while upright."""
        for network in (self.policies[0], self.fitter.model):
            network.frame.tilts.copy_(torch.tensor(TILTS))
        super().inherit()

    def idle_flags(self) -> tuple[str, ...]:
        return ("--ppo.",)

    def prepare(self, device: str = "cpu") -> None:
        self.warm_up(self.policies[1], (self.starts, self.fitter), device)
        if not self.optimiser.steps:
            for _ in range(self.settings.model.warm_up_steps):
                self.fitter.fit(1.0)
        if self.settings.compile:
            # Two threads cannot compile at once.
            self.fitter.fit(0.0)
            self.improve(self.starts.draw(self.settings.batch), 0.0)

    def windows(self, tracker: Tracker, frames: Tensor) -> ReferenceWindow:
        """What the tracker is shown at these frames."""
        return tracker.window_at(self.motion_lib, frames)

    def other_losses(self) -> Losses:
        """Any that are not of the model rollouts."""
        return {}

    @torch.no_grad()
    def act(self, steps: int, progress: float) -> Metrics:
        env = self.env
        tracker = self.policies[1]
        failures = 0.0
        error = env.offsets().norm(dim=1).mean(1)
        for _ in range(steps):
            state = env.state
            frames = env.frames
            # Most states are close to the reference, but the others, and those before a failure, matter most.
            priority = 0.06 + error.clamp(max=0.12) + 0.08 * env.retrying
            labels = {"frames": frames, "priority": priority, "task_type": self.motion_lib.is_own[frames].long()}
            self.starts.add(env.can_start_rollout(error), **state._asdict(), **labels)
            targets = tracker(env.sensed(), self.windows(tracker, frames), env.ground())
            targets += exploration(tracker.action_scale, env.count, self.settings.model.noise, self.acting_rng)
            diverged = env.step(targets)
            offsets = env.offsets()
            failed = diverged | env.lost(offsets)
            ended = failed | env.expired()
            env.restart(ended, failed, self.settings.retry_share)
            self.fitter.record(state, env.held, env.loads, ended | env.push())
            error = offsets.norm(dim=1).mean(1) * ~ended
            failures += failed.float().mean().item()
        return {"falls_per_minute": failures / steps * 1800, "error_mm": 1000 * error.mean().item()}

    def _step(
        self,
        tracker: Tracker,
        world_model: WorldModel,
        state: State,
        window: ReferenceWindow,
        noise: Tensor,
        before: Tensor | None,
    ) -> tuple[State, Tensor, Tensor]:
        """The next state, the action, and its PD targets."""
        ground = self.motion_lib.terrain.height_map(state.heading_frame)
        sensed = add_sensor_noise(tracker.kinematics, state, self.learning_rng)
        action = tracker.act(tracker.observe(sensed, window, ground))
        targets = tracker.targets(window, action + noise)
        return world_model(state, action_delay(targets, before)), action, targets

    def _roll_out(self, tracker: Tracker, features: Tensor, heading_frame: Tensor, frames: Tensor) -> Tensors:
        """The states that follow, the reference's, and the actions, all [T, N]."""
        windows = self.windows(tracker, frames)
        noise = self.settings.rollout_noise * torch.randn(windows.feed_forward.shape, generator=self.learning_rng)
        state = State(*(part.detach().requires_grad_(self.settings.compile) for part in (features, heading_frame)))
        states = []
        actions = []
        before = None
        for step in range(len(frames)):
            state, action, targets = self.step(
                tracker, self.fitter.frozen, state, windows.at(step), noise[step], before
            )
            before = targets if self.env.randomized else None
            states.append(clip_per_env_gradient(state))
            actions.append(action)
        reference = self.motion_lib.states.select(self.motion_lib.later(frames, 1))
        return *stack_states(states), *reference, torch.stack(actions)

    def improve(self, starts: Rows, lr_factor: float) -> Metrics:
        frames = self.motion_lib.later(starts["frames"], torch.arange(self.settings.horizon)[:, None])
        deferred = DeferredGrad(self.policies[0])
        with deferred.recording():
            *parts, actions = self.roll_out(self.policies[0], starts["features"], starts["heading_frame"], frames)
            losses = self.losses(
                self.body_parts,
                self.policies[0].frame,
                self.settings.loss,
                State(*parts[:2]),
                State(*parts[2:]),
                actions,
            )
            within_clip = frames < self.motion_lib.last[frames]
            means = {name: (loss * within_clip).mean() for name, loss in losses.items()} | self.other_losses()
            deferred.backward(torch.stack(list(means.values())).sum())
        self.optimiser.step(self.settings.rate * lr_factor)
        decay_to_init(self.policies[0], self.first, self.settings.anchor * lr_factor)
        return read_out(means)
