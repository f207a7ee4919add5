"""How the clips move over a stride: their posture, how it varies among walkers, and how plain each stretch is."""

import torch
from torch import Tensor

from maskmime.control.spec import STYLES
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.features.body_parts import BodyPartMasks
from maskmime.learn.features.state import as_tensor
from maskmime.learn.utils import distributed

MATCHED_AHEAD = (12, 24)
"""The frames ahead at which a stretch's path is compared with a route."""
_STRIDE_SAMPLES = torch.arange(-4, 28, 4)
"""Frames that span about one stride."""


class GaitStatistics:
    """Measures stretches of the clips, and finds the usual posture of their walkers."""

    def __init__(self, motion_lib: MotionLib, body_parts: BodyPartMasks) -> None:
        self.motion_lib = motion_lib
        self.body_parts = body_parts
        self.kinematics = body_parts.kinematics
        body = self.kinematics.body
        self.stance = 0.11 + float(body.t_pose[body_parts.hips[0], 1]) / body.scale
        """How far apart the ankles are in a plain walk."""

    def _posture(self, features: Tensor) -> Tensor:
        """The upper body's mean pose about the root, over features [N, samples, 2, *]."""
        mean = features[:, :, 0].mean(1)
        return mean * self.body_parts.upper - self.body_parts.upper_heights * mean[:, 2 * self.kinematics.points, None]

    def _stride(self, frames: Tensor) -> Tensor:
        rows = self.motion_lib.later(frames[:, None], _STRIDE_SAMPLES)
        return self.motion_lib.states.features[torch.maximum(rows, self.motion_lib.first[frames, None])]

    def measure(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Over a stride from each frame: the posture, how unlike plain walking it is, the speed, the head's height."""
        features = self._stride(frames)
        points = self.kinematics.split(features)[0]
        # The limits below are for the humanoid's size.
        scale = self.kinematics.body.scale
        position, velocity = (points / scale).unbind(2)
        speed = velocity[..., :2, 0].norm(dim=-1).mean(1)
        turning = features[:, :, 1, 3 * self.kinematics.points + 2].mean(1).abs()
        allowed = speed + 0.25 * turning
        fidgeting = (
            (velocity[..., [*self.body_parts.hands, self.body_parts.head]] - velocity[..., :1]).norm(dim=2).mean((1, 2))
        )
        stamping = velocity[..., self.body_parts.ankles].norm(dim=2).mean((1, 2))
        alternating = velocity[..., self.body_parts.ankles].diff(dim=-1).norm(dim=2).mean((1, 2))
        stride, swing = (
            position[:, :, 0, pair].diff(dim=-1)[..., 0] for pair in (self.body_parts.ankles, self.body_parts.hands)
        )
        stride = stride - stride.mean(1, keepdim=True)
        counterswing = -(stride * swing).mean(1) / (stride.square().mean(1) + 0.01)
        forward = (velocity[..., 0, 0].mean(1) / 0.7).clamp(0, 1)
        stance = position[..., self.body_parts.ankles].diff(dim=-1).mean(1)[..., 0]
        apart = position[..., :2, self.body_parts.ankles].diff(dim=-1)[..., 0]
        step = (2 * apart.var(1).sum(1)).sqrt()
        gait_cost = (
            14 * (fidgeting - 0.55 * allowed).clamp(0, 1)
            + 14 * (stamping - 1.2 * allowed).clamp(0, 1)
            + 45 * (1.35 * speed - alternating).clamp(0, 1.5)
            + 40 * (0.47 * (speed.clamp(max=1.3) - 0.1).clamp(min=0).sqrt() - step).clamp(min=0)
            + 14 * forward * (0.65 - counterswing).clamp(0, 0.8)
            + 16 * (stance[:, 0].abs() - 0.05).clamp(min=0)
            + 25 * ((stance[:, 1] + self.stance).abs() - 0.07).clamp(min=0)
            + 20 * (self.motion_lib.last[frames] - frames < MATCHED_AHEAD[-1])
        )
        return (
            self._posture(features),
            gait_cost,
            scale * speed,
            scale * position[:, :, 2, self.body_parts.head].mean(1),
        )

    def find_styles(self, walks: Tensor) -> None:
        """The usual posture of walkers, and the main ways, alike on both sides, in which theirs differ from it."""
        posture = (self._posture(self._stride(walks)) + self._posture(self._stride(self.motion_lib.mirror[walks]))) / 2
        posture = distributed.all_gather_rows(posture)
        points = slice(0, 3 * self.kinematics.points)
        distance = (posture - posture.median(0).values)[:, points].norm(dim=1)
        posture = posture[distance <= distance.quantile(0.8)]
        centred = posture - posture.mean(0)
        # Performers watch the floor, so the posture aimed for is partway to the body's own upright one.
        at_rest = self.kinematics(as_tensor(self.kinematics.body.standing)[None], 0 * self.motion_lib.qvel[:1])
        self.plain = torch.lerp(posture.mean(0), self._posture(at_rest.features[None])[0], 0.4)
        axes = torch.linalg.eigh(centred[:, points].T @ centred[:, points]).eigenvectors.flip(1)[:, : STYLES - 1]
        axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
        scores = centred[:, points] @ axes
        self.styles = (scores / (scores.std(0, correction=0) + 1e-6)).T @ centred / len(centred)

    def plainness(self, speed: Tensor, head_height: Tensor) -> Tensor:
        """One for standing and walking upright, falling to zero for running and crouching."""
        return ((2.2 - speed) / 0.5).clamp(0, 1) * ((head_height / self.body_parts.upright - 0.86) / 0.08).clamp(0, 1)
