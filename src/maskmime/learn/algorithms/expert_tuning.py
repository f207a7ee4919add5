"""Fine-tunes the tracker as the controller's expert: it learns a library's clips, and elsewhere acts as it did."""

import torch
from rich.console import Console
from torch import Tensor

from maskmime.errors import InputError
from maskmime.learn.algorithms.base import Metrics, clone
from maskmime.learn.algorithms.supertrack import SuperTrack
from maskmime.learn.config import TrackerSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State
from maskmime.learn.losses.tracking import Losses
from maskmime.learn.models.layers import charbonnier
from maskmime.learn.models.tracker import ReferenceWindow, Tracker
from maskmime.learn.utils.buffers import Rows
from maskmime.learn.utils.checkpoint import Card

_STATES_PER_ROLLOUT = 3
"""Replayed states in an update. Each is shown both as the expert and as the tracker would see it."""
_ACTION_KNEE = 0.02


class ExpertTuning(SuperTrack):
    """Model rollouts begin on the library's own clips. On all other motion, the first weights are distilled.

    Rollouts there too would make it more exact on every clip, and apter to lose the hard ones.
    """

    def __init__(
        self,
        motion_lib: MotionLib,
        kinematics: Kinematics,
        settings: TrackerSettings,
        seed: int,
        shown: ReferenceWindow,
    ) -> None:
        """For each frame, `shown` is what the expert sees. The losses still hold it to the reference itself."""
        super().__init__(motion_lib, kinematics, settings, seed)
        self.shown = shown
        if self.first is None:
            self.first = clone(self.policies[0], kinematics)
        # Never quite zero, since the few characters of a small run may all be on one kind of motion.
        self.shares = torch.tensor([1e-6, 1.0])
        self.replayed: Rows = {}

    def review(self, earlier: Card, console: Console) -> Card:
        if not earlier:
            raise InputError("--expert fine-tunes a tracker that is trained already; add --from pretrained")
        return {}

    def windows(self, tracker: Tracker, frames: Tensor) -> ReferenceWindow:
        return self.shown.at(frames)

    def iterate(self, progress: float) -> Metrics:
        assert self.shares is not None
        self.replayed = self.starts.draw(_STATES_PER_ROLLOUT * self.settings.batch, self.shares.flip(0))
        return super().iterate(progress)

    def other_losses(self) -> Losses:
        if not self.replayed:
            return {}
        assert self.first is not None
        tracker = self.policies[0]
        state, frames = State(self.replayed["features"], self.replayed["heading_frame"]), self.replayed["frames"]
        with torch.no_grad():
            ground = self.motion_lib.terrain.height_map(state.heading_frame)
            windows = self.shown.at(frames), tracker.window_at(self.motion_lib, frames)
            observation = torch.cat([tracker.observe(state, window, ground) for window in windows])
            before = self.first.act(observation)
        change = charbonnier(tracker.act(observation) - before, _ACTION_KNEE).mean()
        return {"distillation": self.settings.loss.distillation * change}
