"""Characters in MuJoCo that follow reference clips, with reference-state starts and early termination."""

import torch
from torch import Tensor, nn

from maskmime.errors import InputError
from maskmime.learn.config import own_cores
from maskmime.learn.data.motion_lib import AdaptiveSampler, MotionLib
from maskmime.learn.envs import randomization
from maskmime.learn.features.state import Kinematics, State, as_tensor
from maskmime.world import Backend, Simulator, make_simulator
from maskmime.world.backends import AnySimulator

MAX_FRAMES = 240
_MAX_HEAD_ERROR = 0.35
_SHOVE_CHANCE, _SHOVE_SPEED = 0.006, 0.4
_HARD_SHOVES = 0.1
"""This share of shoves is three times as hard."""
_TERRAIN_SHARE, _FLAWED_SHARE = 0.25, 0.2
_SPARE_CORES = max(1, own_cores() - 1)
"""One core is left to a learner that runs at the same time."""


class TrackingEnv(nn.Module):
    def __init__(
        self,
        references: MotionLib,
        kinematics: Kinematics,
        count: int,
        generator: torch.Generator,
        threads: int = _SPARE_CORES,
        physics: Backend = "mujoco",
    ) -> None:
        super().__init__()
        self.references, self.kinematics, self.count = references, kinematics, count
        self.generator, self.playground = generator, references.playground
        self.priorities = AdaptiveSampler(references, generator)
        if kinematics.body.is_robot and physics != "mujoco":
            raise InputError("a robot trains with varied masses and gains, which only --physics mujoco has")
        self.simulator = self._open(threads)
        self.held = torch.zeros(count, kinematics.actuators)
        """The targets of the last step. On a robot, some were chosen in the step before."""
        self._chosen = self.held
        self._just_placed = torch.ones(count, 1, dtype=torch.bool)
        self.physics = physics
        self.head = kinematics.body.index("head")
        self.diverged = 0
        """Simulations that have diverged and not been reported yet."""
        self.frames = torch.zeros(count, dtype=torch.long)
        self.ages = torch.randint(MAX_FRAMES, (count,), generator=generator)
        self.place(torch.arange(count), self.draw(count))
        self.refresh()

    def _open(self, threads: int) -> AnySimulator:
        simulator = Simulator(self.playground.mjcf, self.count, threads=threads)
        if self.kinematics.body.is_robot:
            randomization.randomize_physics(simulator, self.generator)
        return simulator

    def close(self) -> None:
        """Before a fork, which the simulator's threads would not survive."""
        del self.simulator

    def reopen(self) -> None:
        self.simulator = self._open(1)
        self.place(torch.arange(self.count), self.draw(self.count))
        self.refresh()

    def news(self) -> dict[str, Tensor]:
        count, self.diverged = self.diverged, 0
        return {"diverged": torch.tensor([count])}

    def absorb(self, news: dict[str, Tensor]) -> None:
        self.diverged += int(news["diverged"].sum())

    def draw(self, count: int, terrain_share: float = _TERRAIN_SHARE) -> Tensor:
        """Frames to start from."""
        frames, references = self.priorities.draw(count), self.references
        for pool, share in ((references.flawed_starts, _FLAWED_SHARE), (references.terrain_starts, terrain_share)):
            if len(pool):
                drawn = pool[torch.randint(len(pool), (count,), generator=self.generator)]
                frames = torch.where(torch.rand(count, generator=self.generator) < share, drawn, frames)
        return frames

    def ground(self) -> Tensor:
        return self.playground.height_map(self.state.place)

    def place(self, ids: Tensor, frames: Tensor) -> None:
        """Put characters in the reference's state, clear of the ground."""
        qpos = self.references.qpos[frames]
        x, y, z = self.kinematics.world_points(self.references.states.select(frames))[
            ..., self.kinematics.soles
        ].unbind(1)
        qpos[:, 2] += (self.playground.height(x, y) - z).amax(1).clamp(min=0)
        self.simulator.qpos[ids.numpy()] = qpos.numpy()
        self.simulator.qvel[ids.numpy()] = self.references.qvel[frames].numpy()
        self.frames[ids], self._just_placed[ids] = frames, True

    def refresh(self) -> None:
        self.state: State = self.kinematics(as_tensor(self.simulator.qpos), as_tensor(self.simulator.qvel))

    def sensed(self) -> State:
        return randomization.add_sensor_noise(self.kinematics, self.state, self.generator)

    def _change_engine(self) -> None:
        """MuJoCo holds the state until the first step, which follows any fork: CUDA would not survive one."""
        chosen = make_simulator(self.playground.mjcf, self.count, self.physics)
        chosen.qpos[:], chosen.qvel[:] = self.simulator.qpos, self.simulator.qvel
        self.simulator = chosen

    def step(self, targets: Tensor) -> Tensor:
        """Advance one frame; return which simulations diverged."""
        if self.physics != "mujoco" and isinstance(self.simulator, Simulator):
            self._change_engine()
        before = torch.where(self._just_placed, targets, self._chosen) if self.kinematics.body.is_robot else None
        self.held, self._chosen = randomization.action_delay(targets, before), targets
        self._just_placed.fill_(False)
        diverged = torch.from_numpy(self.simulator.step(self.held.numpy()))
        self.diverged += int(diverged.sum())
        self.frames = self.references.later(self.frames, 1)
        self.ages += 1
        self.refresh()
        return diverged

    def shove(self) -> Tensor:
        """Now and then, jolt a character sideways, so that it learns to recover; return who was."""
        shoved = torch.rand(self.count, generator=self.generator) < torch.linspace(0, 2 * _SHOVE_CHANCE, self.count)
        if count := int(shoved.sum()):
            speed = _SHOVE_SPEED * (1 + 2 * (torch.rand(count, 1, generator=self.generator) < _HARD_SHOVES))
            self.simulator.qvel[shoved.numpy(), :2] += (speed * torch.randn(count, 2, generator=self.generator)).numpy()
            self.refresh()
        return shoved

    def offsets(self) -> Tensor:
        """Each joint's position less the reference's [N, 3, B]."""
        reference = self.references.states.select(self.frames)
        offsets = self.kinematics.world_points(self.state) - self.kinematics.world_points(reference)
        return offsets[..., : self.kinematics.links]

    def lost(self, offsets: Tensor, limit: float) -> Tensor:
        return (offsets.norm(dim=1).mean(1) > limit) | (
            offsets[:, 2, self.head].abs() > _MAX_HEAD_ERROR * self.kinematics.body.scale
        )

    def expired(self) -> Tensor:
        return (self.frames == self.references.last[self.frames]) | (self.ages >= MAX_FRAMES)

    def restart(self, ended: Tensor, failed: Tensor) -> None:
        self.priorities.note(self.frames, failed)
        if len(ids := ended.nonzero()[:, 0]):
            self.place(ids, self.draw(len(ids)))
            self.ages[ids] = 0
            self.refresh()
