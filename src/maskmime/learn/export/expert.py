"""The controller's expert for whole bodies: the tracker's network, on a reference that is estimated from the goals.

Shapes: N characters, K goal slots, B links.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.body import CONTROL_HZ
from maskmime.control.spec import GOALS_AHEAD, TRACKER_AHEAD
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.export.fused import FusedKinematics
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State, rotvecs_of
from maskmime.learn.models.tracker import ReferenceWindow, Tracker

_EXTRAPOLATED = 0.33, 0.25, 0.2
"""Of the change in velocity between the goals' two intervals, by which the first is carried back to its start.

For the root's position, the root's rotation and the joints. A third is exact for a parabola; joints are less smooth.
"""
_OWN = 0.0, 0.25, 0.25
"""The share of the character's own velocity in the estimate, which is the best sign of the reference's just past."""
_FRAMES_AT_ONCE = 256


def shown_whole(goal_mask: Tensor, slots: slice) -> Tensor:
    """[N, 1]: one where every joint has a position and a rotation in all of these slots."""
    return goal_mask[:, slots].flatten(1).amin(1, keepdim=True)


class ReferenceEstimator:
    """Works out the tracker's `ref_qpos` and `ref_qvel` from the three nearest goals."""

    def __init__(self, fused: FusedKinematics) -> None:
        self.fused = fused
        counts = torch.tensor([3, 3, 3 * fused.links - 3])
        self.extrapolated, self.own = (torch.tensor(row).repeat_interleave(counts) for row in (_EXTRAPOLATED, _OWN))
        self.rates = CONTROL_HZ / torch.tensor(GOALS_AHEAD[:3]).diff()[:, None]
        self.nearest = torch.tensor([0, 0, 1, 2])
        """The goal that is nearest to each of the frames `TRACKER_AHEAD`."""
        self.seconds = (torch.tensor(TRACKER_AHEAD) - torch.tensor(GOALS_AHEAD)[self.nearest])[:, None] / CONTROL_HZ

    def __call__(self, qvel: Tensor, roots: Tensor, local: Tensor, goes_on: Tensor) -> tuple[Tensor, Tensor]:
        """From the goals' `roots` [N, 3, 3], their quaternions in the parent [N, 3, B, 4], and who has a third."""
        fused = self.fused
        turns = rotvecs_of(fused.compose(local[:, :-1] * fused.conjugate, local[:, 1:])).flatten(2)
        near, far = (torch.cat([roots[:, 1:] - roots[:, :-1], turns], 2) * self.rates).unbind(1)
        now = torch.lerp(near + goes_on * self.extrapolated * (near - far), qvel, self.own)
        ref_qvel = torch.stack([now, now, (near + far) / 2, far], 1)

        moves, spins = (ref_qvel * self.seconds).split([3, 3 * fused.links], 2)
        steps = functional.pad(spins.unflatten(2, (-1, 3)) / 2, (1, 0), value=1)
        quats = fused.compose(local.index_select(1, self.nearest), steps)
        quats = quats / torch.linalg.vector_norm(quats, dim=3, keepdim=True)
        return torch.cat([roots.index_select(1, self.nearest) + moves, quats.flatten(2)], 2), ref_qvel


@torch.no_grad()
def estimated_windows(kinematics: Kinematics, motion_lib: MotionLib) -> ReferenceWindow:
    """For each frame, what the expert is shown if the character moves just as the reference does."""
    estimator = ReferenceEstimator(FusedKinematics(kinematics.body))
    # A window does not depend on the weights.
    tracker = Tracker(kinematics, 1)
    parts = []
    for frames in torch.arange(len(motion_lib)).split(_FRAMES_AT_ONCE):
        goes_on = frames + GOALS_AHEAD[2] <= motion_lib.last[frames]
        goals = motion_lib.later(frames[:, None], torch.tensor(GOALS_AHEAD[:3]))
        goals[~goes_on, 2] = goals[~goes_on, 1]
        qpos = motion_lib.qpos[goals]
        reference = estimator(
            motion_lib.qvel[frames], qpos[..., :3], qpos[..., 3:].unflatten(2, (-1, 4)), goes_on[:, None].float()
        )
        states = kinematics(*(rows.flatten(0, 1) for rows in reference))
        window = tracker.window(State(*(rows.unflatten(0, (len(frames), -1)) for rows in states)))
        # Copies, since a view would keep all four of the estimated states.
        parts.append([rows.clone() for rows in (*window.next, window.travel, window.feed_forward)])
    features, heading_frame, travel, feed_forward = map(torch.cat, zip(*parts, strict=True))
    return ReferenceWindow(State(features, heading_frame), travel, feed_forward)


class Expert(nn.Module):
    """`tracker` is the tracker's graph."""

    def __init__(self, tracker: nn.Module, fused: FusedKinematics) -> None:
        super().__init__()
        self.tracker = tracker
        self.fused = fused
        self.estimator = ReferenceEstimator(fused)

    def reference(self, qvel: Tensor, goal_pos: Tensor, goal_quat: Tensor, goal_mask: Tensor) -> tuple[Tensor, Tensor]:
        """The tracker's `ref_qpos` and `ref_qvel`. With no third goal, as at a clip's end, the second is held."""
        fused = self.fused
        goes_on = shown_whole(goal_mask, slice(2, 3))
        roots, quats = (
            torch.stack([rows[:, 0], rows[:, 1], torch.lerp(rows[:, 1], rows[:, 2], goes_on)], 1)
            for rows in (goal_pos[:, :3, 0], goal_quat[:, :3].flatten(2))
        )
        # The quaternions of other characters may be all zeros, and their results must still be finite.
        quats = torch.lerp(
            fused.identity, quats.unflatten(2, (-1, 4)), shown_whole(goal_mask, slice(2))[..., None, None]
        )
        return self.estimator(qvel, roots, torch.cat([quats[:, :, :1], fused.joint_quats(quats)], 2), goes_on)

    def forward(
        self, qpos: Tensor, qvel: Tensor, goal_pos: Tensor, goal_quat: Tensor, goal_mask: Tensor, ground: Tensor
    ) -> Tensor:
        """PD targets [N, U]."""
        targets: Tensor = self.tracker(qpos, qvel, *self.reference(qvel, goal_pos, goal_quat, goal_mask), ground)[
            "ctrl"
        ]
        return targets
