"""The training clips, their mirror images and the augmented motions, and where in them to start episodes."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError
from maskmime.learn.data.augmentation import AugmentedMotions
from maskmime.learn.data.self_replay import SELF_REPLAY, replayed_manner
from maskmime.learn.data.terrain import TrainingTerrain
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, as_tensor
from maskmime.learn.utils import distributed
from maskmime.motion.captions.moments import manner_of
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, MANNERS
from maskmime.motion.clip import RANGE_KINDS, Clip

LEAST_FRAMES_LEFT = 12
MATCHED_FRAMES = 26
"""Those that must follow a frame of a gait, for a model rollout to be drawn towards them."""
_HIGH_ANKLE = 0.4
"""Metres above the other ankle, at the humanoid's size."""


class MotionLib:
    """Every reference motion, end to end, so that a frame is one index."""

    def __init__(
        self, clips: Sequence[Clip], kinematics: Kinematics, terrain: TrainingTerrain, augmented: AugmentedMotions
    ) -> None:
        body = kinematics.body
        self.terrain = terrain
        loops = [np.concatenate([loop[-1:], loop, loop[:1]]) for loop in augmented.gestures.values()]
        extra = [
            *augmented.fitted,
            *augmented.corrupted,
            *augmented.strafes,
            *augmented.sprints,
            *augmented.leaps,
            *augmented.key_poses,
            *augmented.held_legs,
            *(transition.qpos for transition in augmented.transitions),
            *loops,
        ]
        lengths = torch.tensor([len(clip.qpos) for clip in clips for _ in range(2)] + [len(qpos) for qpos in extra])
        total = int(lengths.sum())
        self.last = (lengths.cumsum(0) - 1).repeat_interleave(lengths)
        """For each frame, the last frame of its clip."""
        self.first = self.last - (lengths - 1).repeat_interleave(lengths)
        self.qpos = torch.empty(total, len(body.standing))
        self.qvel = torch.empty(total, body.nv)
        self.states = State(torch.empty(total, 2, kinematics.width), torch.empty(total, 4))
        rows = slice(0, 0)
        for qpos in chain((side for clip in clips for side in (clip.qpos, body.mirrored(clip.qpos))), extra):
            rows = slice(rows.stop, rows.stop + len(qpos))
            self.qpos[rows] = as_tensor(qpos)
            self.qvel[rows] = as_tensor(body.velocities(qpos))
            self.states.features[rows], self.states.heading_frame[rows] = kinematics(self.qpos[rows], self.qvel[rows])

        spans = iter(torch.arange(total).split(lengths.tolist()))
        pairs = [(next(spans), next(spans)) for _ in clips]
        self.mirror = torch.cat([torch.arange(0), *(torch.cat(pair[::-1]) for pair in pairs)])
        """For each frame of the clips, which come first, its mirror image."""
        own = [span for clip, pair in zip(clips, pairs, strict=True) if clip.split != SELF_REPLAY for span in pair]
        self.is_own = torch.zeros(total, dtype=torch.bool).index_fill_(0, torch.cat([torch.arange(0), *own]), True)
        """Which frames are of the library's clips as they are, and neither replayed nor augmented."""
        self.starts = self._with_time_left([span for pair in pairs for span in pair])
        if not len(self.starts):
            raise InputError(f"no clip to train on; one needs over {LEAST_FRAMES_LEFT} frames, and no seat under it")
        ankles = kinematics.split(self.states.features[:, 0])[0][:, 2, body.indices(*body.joint_sets["feet"])]
        apart = (ankles[:, 0] - ankles[:, 1]).abs()
        self.is_high_step = torch.maximum(apart, 1.3 * ankles.amin(1)) > _HIGH_ANKLE * body.scale
        """One ankle is far above the other, or both are off the floor."""
        self.range_starts = self._with_time_left(
            [span for clip, pair in zip(clips, pairs, strict=True) if clip.kind in RANGE_KINDS for span in pair]
        )
        self.is_range = torch.zeros(total, dtype=torch.bool).index_fill_(0, self.range_starts, True)
        self.terrain_starts = self._with_time_left([next(spans) for _ in augmented.fitted])
        self.corrupted_starts = self._with_time_left([next(spans) for _ in augmented.corrupted])
        self.strafe_starts = self._with_time_left([next(spans)[1:] for _ in augmented.strafes], MATCHED_FRAMES)
        self.sprint_starts = self._with_time_left([next(spans)[1:] for _ in augmented.sprints], MATCHED_FRAMES)
        self.leap_starts = self._with_time_left([next(spans)[1:] for _ in augmented.leaps], MATCHED_FRAMES)
        self.key_pose_starts = torch.tensor([next(spans)[0] for _ in augmented.key_poses], dtype=torch.long)
        self.held_leg_starts = torch.tensor([next(spans)[0] for _ in augmented.held_legs]).long().view(-1, 2).T
        """[2, *]: with the left leg up, and with the right."""
        self.transition_frames = [(transition, next(spans)) for transition in augmented.transitions]
        for _, frames in self.transition_frames:
            self.states.features[frames[-1], 1] = self.qvel[frames[-1]] = 0
        self.gestures = list(augmented.gestures)
        self.gesture_frames = torch.zeros(len(GESTURES), dtype=torch.long)
        """The first frame of each gesture's loop."""
        for gesture in self.gestures:
            self.gesture_frames[gesture] = next(spans)[-1 - LOOP_FRAMES]
        shown: dict[int, list[Tensor]] = {}
        for clip, pair in zip(clips, pairs, strict=True):
            if (manner := replayed_manner(clip) if clip.split == SELF_REPLAY else manner_of(clip)) is not None:
                shown.setdefault(manner, []).extend(pair[: 2 - MANNERS[manner].lopsided])
        self.manner_frames = {manner: self._with_time_left(own) for manner, own in shown.items()}

    @staticmethod
    def _with_time_left(spans: Sequence[Tensor], frames: int = LEAST_FRAMES_LEFT) -> Tensor:
        return torch.cat([torch.arange(0), *(span[:-frames] for span in spans)])

    def __len__(self) -> int:
        return len(self.last)

    def later(self, frames: Tensor, offsets: Tensor | int) -> Tensor:
        """Frames further on in the same clips, which hold their last pose."""
        return torch.minimum(frames + offsets, self.last[frames])

    def sample_features(self, most: int = 50_000) -> Tensor:
        """Of the clips of all ranks."""
        stride = int(np.ceil(sum(distributed.all_gather(len(self.mirror))) / most))
        return distributed.all_gather_rows(self.states.features[: len(self.mirror) : stride])


class AdaptiveSampler(nn.Module):
    """Draws start frames, favouring fast motion, high steps, and the second before wherever episodes have failed."""

    failures: Tensor
    visits: Tensor

    def __init__(self, motion_lib: MotionLib, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator
        for name in ("failures", "visits"):
            self.register_buffer(name, torch.zeros(len(motion_lib.mirror) // CONTROL_HZ + 2))
        # A long run visits each second only a few times, so speed stands in for the failure rate until it is known.
        travel = (
            motion_lib.states.heading_frame[motion_lib.later(torch.arange(len(motion_lib)), 10)]
            - motion_lib.states.heading_frame
        )
        self.guess = 0.015 + 0.04 * (travel[:, :2].norm(dim=1) * 3).clamp(max=2)
        self.guess += 0.15 * motion_lib.is_high_step[motion_lib.later(torch.arange(len(motion_lib)), 20)]

    def note(self, frames: Tensor, failed: Tensor) -> None:
        # Augmented frames, which come after the clips, all land in a last entry that is never drawn.
        seconds = (frames // CONTROL_HZ).clamp(max=len(self.visits) - 1)
        self.visits.mul_(0.99997).index_add_(0, seconds, torch.full((len(frames),), 1 / CONTROL_HZ))
        self.failures.mul_(0.99997).index_add_(0, seconds, failed.float())

    def draw(self, starts: Tensor, count: int) -> Tensor:
        candidates = starts[torch.randint(len(starts), (count, 8), generator=self.generator)]
        near = candidates[..., None] // CONTROL_HZ + torch.arange(2)
        # The cap keeps clips that nothing could follow from taking over.
        rate = (self.failures[near] / (self.visits[near] + 1)).sum(-1).clamp(max=0.15)
        return candidates.gather(1, torch.multinomial(rate + self.guess[candidates], 1, generator=self.generator))[:, 0]
