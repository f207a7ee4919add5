"""Characters in MuJoCo that follow reference clips, with reference-state starts and early termination."""

import os

import torch
from torch import Tensor, nn

from maskmime.learn.references import Priorities, References
from maskmime.learn.state import Kinematics, State, as_tensor
from maskmime.world import Simulator, scene_mjcf

MAX_FRAMES = 240
_MAX_HEAD_ERROR = 0.35
_SHOVE_CHANCE, _SHOVE_SPEED = 0.006, 0.4
_SPARE_CORES = max(1, (os.cpu_count() or 1) - 1)
"""One core is left to a learner that runs at the same time."""


class Episodes(nn.Module):
    def __init__(
        self,
        references: References,
        kinematics: Kinematics,
        count: int,
        generator: torch.Generator,
        threads: int = _SPARE_CORES,
    ) -> None:
        super().__init__()
        self.references, self.kinematics, self.count = references, kinematics, count
        self.generator = generator
        self.priorities = Priorities(references, generator)
        self.simulator = Simulator(scene_mjcf(kinematics.body), count, threads=threads)
        self.head = kinematics.body.index("head")
        self.frames = torch.zeros(count, dtype=torch.long)
        self.ages = torch.randint(MAX_FRAMES, (count,), generator=generator)
        self.place(torch.arange(count), self.priorities.draw(count))
        self.refresh()

    def place(self, ids: Tensor, frames: Tensor) -> None:
        """Put characters in the reference's state, clear of the floor."""
        qpos = self.references.qpos[frames]
        soles = self.kinematics.split(self.references.states.features[frames, 0])[0][:, 2, self.kinematics.soles]
        qpos[:, 2] -= soles.amin(1).clamp(max=0)
        self.simulator.qpos[ids.numpy()] = qpos.numpy()
        self.simulator.qvel[ids.numpy()] = self.references.qvel[frames].numpy()
        self.frames[ids] = frames

    def refresh(self) -> None:
        self.state: State = self.kinematics(as_tensor(self.simulator.qpos), as_tensor(self.simulator.qvel))

    def step(self, targets: Tensor) -> Tensor:
        """Advance one frame; return which simulations diverged."""
        diverged = torch.from_numpy(self.simulator.step(targets.numpy()))
        self.frames = self.references.later(self.frames, 1)
        self.ages += 1
        self.refresh()
        return diverged

    def shove(self) -> Tensor:
        """Now and then, jolt a character sideways, so that it learns to recover; return who was."""
        shoved = torch.rand(self.count, generator=self.generator) < torch.linspace(0, 2 * _SHOVE_CHANCE, self.count)
        if count := int(shoved.sum()):
            self.simulator.qvel[shoved.numpy(), :2] += (
                _SHOVE_SPEED * torch.randn(count, 2, generator=self.generator).numpy()
            )
            self.refresh()
        return shoved

    def offsets(self) -> Tensor:
        """Each joint's position less the reference's [N, 3, B]."""
        reference = self.references.states.select(self.frames)
        offsets = self.kinematics.world_points(self.state) - self.kinematics.world_points(reference)
        return offsets[..., : self.kinematics.links]

    def lost(self, offsets: Tensor, limit: float) -> Tensor:
        return (offsets.norm(dim=1).mean(1) > limit) | (offsets[:, 2, self.head].abs() > _MAX_HEAD_ERROR)

    def expired(self) -> Tensor:
        return (self.frames == self.references.last[self.frames]) | (self.ages >= MAX_FRAMES)

    def restart(self, ended: Tensor, failed: Tensor) -> None:
        self.priorities.note(self.frames, failed)
        if len(ids := ended.nonzero()[:, 0]):
            self.place(ids, self.priorities.draw(len(ids)))
            self.ages[ids] = 0
            self.refresh()
