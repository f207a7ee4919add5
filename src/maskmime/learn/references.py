"""The training clips and their mirror images, end to end, and where in them to start episodes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError
from maskmime.learn.state import Kinematics, State, as_tensor
from maskmime.motion.clip import Clip

LEAST_FRAMES_LEFT = 12


class References:
    def __init__(self, clips: Sequence[Clip], kinematics: Kinematics) -> None:
        body = kinematics.body
        lengths = torch.tensor([len(clip.qpos) for clip in clips]).repeat_interleave(2)
        total = int(lengths.sum())
        self.last = (lengths.cumsum(0) - 1).repeat_interleave(lengths)
        """For each frame, the last frame of its clip."""
        self.first = self.last - (lengths - 1).repeat_interleave(lengths)
        sides = torch.tensor([1, -1]).repeat(len(clips))
        self.mirror = torch.arange(total) + (sides * lengths).repeat_interleave(lengths)
        """For each frame, its mirror image."""
        self.qpos = torch.empty(total, len(body.standing))
        self.qvel = torch.empty(total, 3 + 3 * kinematics.links)
        self.states = State(torch.empty(total, 2, kinematics.width), torch.empty(total, 4))
        rows = slice(0, 0)
        for clip in clips:
            for qpos in (clip.qpos, body.mirrored(clip.qpos)):
                rows = slice(rows.stop, rows.stop + len(qpos))
                self.qpos[rows], self.qvel[rows] = as_tensor(qpos), as_tensor(body.velocities(qpos))
                self.states.features[rows], self.states.place[rows] = kinematics(self.qpos[rows], self.qvel[rows])
        self.starts = (self.last - torch.arange(total) >= LEAST_FRAMES_LEFT).nonzero()[:, 0]
        if not len(self.starts):
            raise InputError(f"every clip is too short to train on; one needs over {LEAST_FRAMES_LEFT} frames")

    def __len__(self) -> int:
        return len(self.last)

    def later(self, frames: Tensor, offsets: Tensor | int) -> Tensor:
        """Frames further on in the same clips, which hold their last pose."""
        return torch.minimum(frames + offsets, self.last[frames])

    def sample_features(self, most: int = 50_000) -> Tensor:
        return self.states.features[:: int(np.ceil(len(self) / most))]


class Priorities(nn.Module):
    """Draws start frames, favouring the second before wherever episodes have been failing, and fast motion."""

    failures: Tensor
    visits: Tensor

    def __init__(self, references: References, generator: torch.Generator) -> None:
        super().__init__()
        self.starts, self.generator = references.starts, generator
        for name in ("failures", "visits"):
            self.register_buffer(name, torch.zeros(len(references) // CONTROL_HZ + 2))
        # A long run visits each second only a few times, so speed stands in for the failure rate until it is known.
        travel = references.states.place[references.later(torch.arange(len(references)), 10)] - references.states.place
        self.guess = 0.015 + 0.04 * (travel[:, :2].norm(dim=1) * 3).clamp(max=2)

    def note(self, frames: Tensor, failed: Tensor) -> None:
        seconds = frames // CONTROL_HZ
        self.visits.mul_(0.99997).index_add_(0, seconds, torch.full((len(frames),), 1 / CONTROL_HZ))
        self.failures.mul_(0.99997).index_add_(0, seconds, failed.float())

    def draw(self, count: int) -> Tensor:
        candidates = self.starts[torch.randint(len(self.starts), (count, 8), generator=self.generator)]
        near = candidates[..., None] // CONTROL_HZ + torch.arange(2)
        # The cap keeps clips that nothing could follow from taking over.
        rate = (self.failures[near] / (self.visits[near] + 1)).sum(-1).clamp(max=0.15)
        return candidates.gather(1, torch.multinomial(rate + self.guess[candidates], 1, generator=self.generator))[:, 0]
