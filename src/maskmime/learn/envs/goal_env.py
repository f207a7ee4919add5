"""Characters in MuJoCo that are given goals, and remember their recent poses."""

import math

import numpy as np
import torch
from torch import Tensor

from maskmime.control.spec import HISTORY_LAGS, PAST_TARGETS
from maskmime.control.trajectory import RootState
from maskmime.geometry.rotations import Array, about_axis
from maskmime.learn.config import GoalEnvSettings
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.episode_buffer import NONE, EpisodeBuffer
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.prior import REMEMBERED
from maskmime.world import Backend, Simulator

_LOWEST_HEAD = 0.4
_LOWEST_ROOT = 0.28
_LOADED = ("left_wrist", "right_wrist")


class GoalEnv(TrackingEnv):
    """A batch of simulated characters, each playing an episode of an `EpisodeBuffer`."""

    settings: GoalEnvSettings

    def __init__(
        self,
        motion_lib: MotionLib,
        kinematics: Kinematics,
        count: int,
        generator: torch.Generator,
        settings: GoalEnvSettings,
        physics: Backend = "mujoco",
        rings: int = 1,
    ) -> None:
        super().__init__(motion_lib, kinematics, count, generator, settings, physics)
        self.episodes = EpisodeBuffer(motion_lib, kinematics, 24 * count, rings)
        self.remembered = kinematics.body.indices(*REMEMBERED)
        self.episode = torch.zeros(count, dtype=torch.long)
        self.past = torch.zeros(count, max(HISTORY_LAGS) + 1, 3, len(REMEMBERED))
        """The remembered joints in the world, oldest first and the present last."""
        self.past_ctrl = torch.zeros(count, PAST_TARGETS, kinematics.actuators)
        """The latest first; zeros are from before the character was placed."""

    @property
    def is_synthetic(self) -> Tensor:
        return self.episodes.is_synthetic[self.episode]

    def advance(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Step; return who has failed, and everyone's distance from what is asked."""
        if self.settings.load_share and self.physics == "mujoco" and isinstance(self.simulator, Simulator):
            self.loads = self.episodes.loads[self.episode]
            self.simulator.pull_down(_LOADED, self.loads.numpy())
        diverged = self.step(targets)
        self.past_ctrl = torch.cat([targets.nan_to_num(0, 0, 0)[:, None], self.past_ctrl[:, :-1]], 1)
        points = self.kinematics.world_points(self.state)
        self.past = torch.cat([self.past[:, 1:], points[:, None, :, self.remembered]], 1)
        offsets = self.offsets()
        synthetic = self.is_synthetic
        lag = self.episodes.leader(self.episode, points) - self.episodes.route[self.episode, self.ages, :3]
        lag = lag[:, :2].norm(dim=1)
        seat = self.episodes.seat[self.episode]
        in_transition = self.episodes.transition[self.episode] != NONE
        lag = torch.where(in_transition, (self.state.heading_frame - seat[:, :4])[:, :2].norm(dim=1) * seat.any(1), lag)
        lost = torch.where(synthetic, lag > self.settings.max_route_error, self.lost(offsets))
        # Being down is no failure in getting up, nor in a clip; it is one on a seat, where it means having slid off.
        failed = diverged | lost | (self.down() & synthetic & (~in_transition | seat.any(1)))
        self.sampler.note(self.frames[~synthetic], failed[~synthetic])
        return failed, torch.where(synthetic, lag, offsets.norm(dim=1).mean(1))

    def heights(self) -> Tensor:
        """Of the joints above the ground under the root [N, B]."""
        heights = self.kinematics.split(self.state.features[:, 0])[0][:, 2, : self.kinematics.links]
        return heights - self.terrain.level(self.state.heading_frame)[:, None]

    def down(self) -> Tensor:
        heights = self.heights() / self.kinematics.body.scale
        return (heights[:, self.head] < _LOWEST_HEAD) | (heights[:, 0] < _LOWEST_ROOT)

    def finished(self) -> Tensor:
        return self.ages >= self.episodes.frames[self.episode]

    def can_start_rollout(self, error: Tensor) -> Tensor:
        on_route = error < 0.8 * self.settings.max_route_error
        return torch.where(self.is_synthetic, on_route, super().can_start_rollout(error))

    def root_state(self, env_id: int) -> RootState:
        x, y, _, w, _, _, k = self.qpos[env_id, :7].tolist()
        return RootState(complex(x, y), complex(*self.qvel[env_id, :2].tolist()), 2 * math.atan2(k, w))

    def head_height(self, env_id: int) -> float:
        x, y, z = self.past[env_id, -1, :, REMEMBERED.index("head")].tolist()
        return float(z - self.terrain.surface.level(complex(x, y)))

    def _forget(self, env_id: int) -> None:
        """Fill a character's history with its present pose, as at the start of a take."""
        self.past[env_id] = as_tensor(self.kinematics.body.kinematics(self.qpos[env_id])[0][self.remembered].T)
        self.past_ctrl[env_id] = 0

    def start_in(self, env_id: int, frame: int) -> None:
        self.reset_to(torch.tensor([env_id]), torch.tensor([frame]))
        self._forget(env_id)

    def start_at_rest(self, env_id: int, pose: Array, position: complex, facing: float) -> None:
        body = self.kinematics.body
        pose = body.placed(pose, about_axis(2, facing), np.array([position.real, position.imag, 0]))
        self.qpos[env_id] = body.clear_of(pose, self.terrain.surface.under)
        self.qvel[env_id] = 0
        self._just_placed[env_id] = True
        self._forget(env_id)

    def join(self, env_id: int, frames: Tensor) -> Tensor:
        """Carry a character to whichever of these frames is most like its state, and return that."""
        states = self.motion_lib.states
        difference = self.kinematics.split(states.features[frames] - self.state.features[env_id])[0]
        frame = frames[difference.square().sum((2, 3)).matmul(torch.tensor([6.0, 1])).argmin()]
        self._carry(env_id, states.heading_frame[frame])
        self.frames[env_id] = frame
        return frame

    def _carry(self, env_id: int, heading_frame: Tensor) -> None:
        """Move a character and its history rigidly over the floor, to this place and heading."""
        x, y, cos, sin = self.state.heading_frame[env_id].tolist()
        to_x, to_y, to_cos, to_sin = heading_frame.tolist()
        turn = about_axis(2, math.atan2(to_sin, to_cos) - math.atan2(sin, cos))
        shift = np.array([to_x, to_y, 0]) - turn @ [x, y, 0]
        self.qpos[env_id] = self.kinematics.body.placed(self.qpos[env_id], turn, shift)
        self.qvel[env_id, :3] = turn @ self.qvel[env_id, :3]
        self.past[env_id] = as_tensor(turn) @ self.past[env_id] + as_tensor(shift)[:, None]
