"""Characters in MuJoCo that follow reference clips, with reference-state starts and early termination."""

import torch
from torch import Tensor, nn

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.learn.config import EnvSettings, own_cores
from maskmime.learn.data.motion_lib import LEAST_FRAMES_LEFT, AdaptiveSampler, MotionLib
from maskmime.learn.envs import randomization
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, as_tensor
from maskmime.learn.models.world_model import LOADS
from maskmime.world import Backend, Simulator, make_simulator
from maskmime.world.backends import AnySimulator
from maskmime.world.entities import CHARACTER

MAX_FRAMES = 240
_HARD_PUSHES = 0.1
"""This share of pushes is three times as hard."""
_RETRY_FRAMES = 25, 65
"""A retry begins between so many frames before the failure."""
RETRY_LENGTH = 85
_SPARE_CORES = max(1, own_cores() - 1)
"""One core is left to a learner that runs at the same time."""


class TrackingEnv(nn.Module):
    """A batch of simulated characters, each following a clip."""

    def __init__(
        self,
        motion_lib: MotionLib,
        kinematics: Kinematics,
        count: int,
        generator: torch.Generator,
        settings: EnvSettings,
        physics: Backend = "mujoco",
        threads: int = _SPARE_CORES,
    ) -> None:
        super().__init__()
        self.motion_lib = motion_lib
        self.kinematics = kinematics
        self.count = count
        self.settings = settings
        self.randomized = kinematics.body.capabilities.domain_randomization
        self.generator = generator
        self.terrain = motion_lib.terrain
        self.sampler = AdaptiveSampler(motion_lib, generator)
        if self.randomized and physics != "mujoco":
            raise InputError("this body trains with varied masses and gains, which only --physics mujoco has")
        self.simulator = self._open(threads)
        self.entity = self.simulator.entities[CHARACTER]
        self.held = torch.zeros(count, kinematics.actuators)
        """The targets of the last step. With domain randomization, some were chosen in the step before."""
        self.loads = torch.zeros(count, LOADS)
        """Kilograms that hung from each wrist in the last step."""
        self._chosen = self.held
        self._just_placed = torch.ones(count, 1, dtype=torch.bool)
        self.physics = physics
        self.head = kinematics.body.index("head")
        radii = 0.8 * as_tensor(kinematics.body.radii)
        radii[kinematics.body.indices(*kinematics.body.soles)] = 0
        self.thickness = nn.functional.pad(radii, (0, kinematics.points - kinematics.links))
        """How far each point must be above the ground."""
        self.diverged = 0
        """Simulations that have diverged and not been reported yet."""
        self.frames = torch.zeros(count, dtype=torch.long)
        self.ages = torch.randint(MAX_FRAMES, (count,), generator=generator)
        self.retrying = torch.zeros(count, dtype=torch.bool)
        self.reset_to(torch.arange(count), self.draw(count))
        self.refresh()

    @property
    def qpos(self) -> Array:
        """The characters' part of the world's, as a view to write through."""
        return self.simulator.qpos[:, self.entity.qpos]

    @property
    def qvel(self) -> Array:
        return self.simulator.qvel[:, self.entity.qvel]

    def _open(self, threads: int) -> AnySimulator:
        simulator = Simulator(self.terrain.mjcf, self.count, threads=threads)
        if self.randomized:
            randomization.randomize_physics(simulator, self.generator)
        return simulator

    def close(self) -> None:
        """Before a fork, which the simulator's threads would not survive."""
        del self.simulator

    def reopen(self) -> None:
        self.simulator = self._open(1)
        self.reset_to(torch.arange(self.count), self.draw(self.count))
        self.refresh()

    def drain(self) -> dict[str, Tensor]:
        count = self.diverged
        self.diverged = 0
        return {"diverged": torch.tensor([count])}

    def extend(self, added: dict[str, Tensor]) -> None:
        self.diverged += int(added["diverged"].sum())

    def draw(self, count: int, terrain_share: float | None = None) -> Tensor:
        """Frames to start from."""
        motion_lib = self.motion_lib
        frames = self.sampler.draw(motion_lib.starts, count)
        shares = self.settings.corrupted_share, self.settings.terrain_share if terrain_share is None else terrain_share
        for pool, share in zip((motion_lib.corrupted_starts, motion_lib.terrain_starts), shares, strict=True):
            if len(pool):
                drawn = pool[torch.randint(len(pool), (count,), generator=self.generator)]
                frames = torch.where(torch.rand(count, generator=self.generator) < share, drawn, frames)
        if self.settings.range_share and len(motion_lib.range_starts) and terrain_share != 1:
            chosen = torch.rand(count, generator=self.generator) < self.settings.range_share
            frames = torch.where(chosen, self.sampler.draw(motion_lib.range_starts, count), frames)
        return frames

    def ground(self) -> Tensor:
        return self.terrain.height_map(self.state.heading_frame)

    def reset_to(self, ids: Tensor, frames: Tensor) -> None:
        """Put characters in the reference's state, clear of the ground."""
        qpos = self.motion_lib.qpos[frames]
        points = self.kinematics.world_points(self.motion_lib.states.select(frames))
        x, y, z = points.unbind(1)
        qpos[:, 2] += (self.terrain.height(x, y) + self.thickness - z).amax(1).clamp(min=0)
        self.qpos[ids.numpy()] = qpos.numpy()
        self.qvel[ids.numpy()] = self.motion_lib.qvel[frames].numpy()
        self.frames[ids] = frames
        self._just_placed[ids] = True

    def refresh(self) -> None:
        self.state: State = self.kinematics(as_tensor(self.qpos), as_tensor(self.qvel))

    def sensed(self) -> State:
        return randomization.add_sensor_noise(self.kinematics, self.state, self.generator)

    def _change_engine(self) -> None:
        """MuJoCo holds the state until the first step, which follows any fork: CUDA would not survive one."""
        chosen = make_simulator(self.terrain.mjcf, self.count, self.physics)
        chosen.qpos[:] = self.simulator.qpos
        chosen.qvel[:] = self.simulator.qvel
        self.simulator = chosen

    def step(self, targets: Tensor) -> Tensor:
        """Advance one frame; return which simulations diverged."""
        if self.physics != "mujoco" and isinstance(self.simulator, Simulator):
            self._change_engine()
        before = torch.where(self._just_placed, targets, self._chosen) if self.randomized else None
        self.held = randomization.action_delay(targets, before)
        self._chosen = targets
        self._just_placed.fill_(False)
        diverged = torch.from_numpy(self.simulator.step(self.held.numpy()))
        self.diverged += int(diverged.sum())
        self.frames = self.motion_lib.later(self.frames, 1)
        self.ages += 1
        self.refresh()
        return diverged

    def push(self) -> Tensor:
        """Now and then, push a character sideways, so that it learns to recover; return who was."""
        chances = torch.linspace(0, 2 * self.settings.push_chance, self.count)
        pushed = torch.rand(self.count, generator=self.generator) < chances
        if count := int(pushed.sum()):
            hard = torch.rand(count, 1, generator=self.generator) < _HARD_PUSHES
            speed = self.settings.push_speed * (1 + 2 * hard)
            self.qvel[pushed.numpy(), :2] += (speed * torch.randn(count, 2, generator=self.generator)).numpy()
            if self.settings.push_spin:
                spin = self.settings.push_spin * speed * torch.randn(count, 3, generator=self.generator)
                self.qvel[pushed.numpy(), 3:6] += spin.numpy()
            self.refresh()
        return pushed

    def offsets(self) -> Tensor:
        """Each joint's position less the reference's [N, 3, B]."""
        reference = self.motion_lib.states.select(self.frames)
        offsets = self.kinematics.world_points(self.state) - self.kinematics.world_points(reference)
        return offsets[..., : self.kinematics.links]

    def lost(self, offsets: Tensor) -> Tensor:
        """Who is too far from the reference, given the `offsets`."""
        head_limit = self.settings.max_head_error * self.kinematics.body.scale
        return (offsets.norm(dim=1).mean(1) > self.settings.max_error) | (offsets[:, 2, self.head].abs() > head_limit)

    def can_start_rollout(self, error: Tensor) -> Tensor:
        time_left = self.motion_lib.last[self.frames] - self.frames >= LEAST_FRAMES_LEFT
        return (error < self.settings.max_start_error) & time_left

    def expired(self) -> Tensor:
        return (self.frames == self.motion_lib.last[self.frames]) | (self.ages >= MAX_FRAMES)

    def shortly_before(self, frames: Tensor) -> Tensor:
        """Where failures at these frames are tried again from."""
        back = torch.randint(*_RETRY_FRAMES, frames.shape, generator=self.generator)
        return torch.maximum(frames - back, self.motion_lib.first[frames])

    def restart(self, ended: Tensor, failed: Tensor, retry_share: float = 0) -> None:
        """A run is too short to learn each second's rate of failure, so a share of failures is tried again at once."""
        self.sampler.note(self.frames, failed)
        if len(ids := ended.nonzero()[:, 0]):
            earlier = self.shortly_before(self.frames[ids])
            retry = failed[ids] & (torch.rand(ids.shape, generator=self.generator) < retry_share)
            self.reset_to(ids, torch.where(retry, earlier, self.draw(len(ids))))
            self.retrying[ids] = retry
            self.ages[ids] = retry * (MAX_FRAMES - RETRY_LENGTH)
            self.refresh()
