"""Characters in MuJoCo that play scripts, and remember their recent poses."""

import math

import numpy as np
import torch
from torch import Tensor

from maskmime.control.spec import HISTORY_LAGS
from maskmime.control.trajectory import RootState
from maskmime.geometry.rotations import Array, about_axis
from maskmime.learn.data.motion_lib import LEAST_FRAMES_LEFT, MotionLib
from maskmime.learn.envs.episode_buffer import NONE, EpisodeBuffer
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.state import Kinematics, as_tensor
from maskmime.learn.models.controller import REMEMBERED
from maskmime.world import Backend

_MAX_CLIP_ERROR, _MAX_START_ERROR = 0.5, 0.36
_MAX_ROUTE_ERROR = 1.0
_LOWEST_HEAD, _LOWEST_ROOT = 0.4, 0.28


class GoalEnv(TrackingEnv):
    def __init__(
        self,
        references: MotionLib,
        kinematics: Kinematics,
        count: int,
        generator: torch.Generator,
        rings: int = 1,
        physics: Backend = "mujoco",
    ) -> None:
        super().__init__(references, kinematics, count, generator, physics=physics)
        self.scripts = EpisodeBuffer(references, kinematics, 24 * count, rings)
        self.remembered = kinematics.body.indices(*REMEMBERED)
        self.script = torch.zeros(count, dtype=torch.long)
        self.past = torch.zeros(count, max(HISTORY_LAGS) + 1, 3, len(REMEMBERED))
        """The remembered joints in the world, oldest first and the present last."""

    @property
    def on_errand(self) -> Tensor:
        return self.scripts.is_errand[self.script]

    def advance(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Step; return who has failed, and everyone's distance from what is asked."""
        diverged = self.step(targets)
        points = self.kinematics.world_points(self.state)
        self.past = torch.cat([self.past[:, 1:], points[:, None, :, self.remembered]], 1)
        offsets, errand = self.offsets(), self.on_errand
        lag = (self.scripts.leader(self.script, points) - self.scripts.route[self.script, self.ages, :3])[:, :2].norm(
            dim=1
        )
        seat, drilled = self.scripts.seat[self.script], self.scripts.drill[self.script] != NONE
        lag = torch.where(drilled, (self.state.place - seat[:, :4])[:, :2].norm(dim=1) * seat.any(1), lag)
        lost = torch.where(errand, lag > _MAX_ROUTE_ERROR, self.lost(offsets, _MAX_CLIP_ERROR))
        # Being down is no failure in getting up, nor in a clip; it is one on a seat, where it means having slid off.
        failed = diverged | lost | (self.down() & errand & (~drilled | seat.any(1)))
        self.priorities.note(self.frames[~errand], failed[~errand])
        return failed, torch.where(errand, lag, offsets.norm(dim=1).mean(1))

    def heights(self) -> Tensor:
        """Of the joints above the ground under the root [N, B]."""
        heights = self.kinematics.split(self.state.features[:, 0])[0][:, 2, : self.kinematics.links]
        return heights - self.playground.level(self.state.place)[:, None]

    def down(self) -> Tensor:
        heights = self.heights() / self.kinematics.body.scale
        return (heights[:, self.head] < _LOWEST_HEAD) | (heights[:, 0] < _LOWEST_ROOT)

    def finished(self) -> Tensor:
        return self.ages >= self.scripts.frames[self.script]

    def worth_imagining(self, error: Tensor) -> Tensor:
        time_left = self.references.last[self.frames] - self.frames >= LEAST_FRAMES_LEFT
        return torch.where(self.on_errand, error < 0.8 * _MAX_ROUTE_ERROR, (error < _MAX_START_ERROR) & time_left)

    def course(self, who: int) -> RootState:
        x, y, _, w, _, _, k = self.simulator.qpos[who, :7].tolist()
        return RootState(complex(x, y), complex(*self.simulator.qvel[who, :2].tolist()), 2 * math.atan2(k, w))

    def head_height(self, who: int) -> float:
        x, y, z = self.past[who, -1, :, REMEMBERED.index("head")].tolist()
        return float(z - self.playground.terrain.level(complex(x, y)))

    def _forget(self, who: int) -> None:
        """Fill a character's history with its present pose, as at the start of a take."""
        self.past[who] = as_tensor(self.kinematics.body.kinematics(self.simulator.qpos[who])[0][self.remembered].T)

    def start_in(self, who: int, frame: int) -> None:
        self.place(torch.tensor([who]), torch.tensor([frame]))
        self._forget(who)

    def start_at_rest(self, who: int, pose: Array, position: complex, facing: float) -> None:
        body = self.kinematics.body
        pose = body.placed(pose, about_axis(2, facing), np.array([position.real, position.imag, 0]))
        self.simulator.qpos[who], self.simulator.qvel[who] = body.clear_of(pose, self.playground.terrain.under), 0
        self._just_placed[who] = True
        self._forget(who)

    def join(self, who: int, frames: Tensor) -> Tensor:
        """Carry a character to whichever of these frames is most like its state, and return that."""
        states = self.references.states
        difference = self.kinematics.split(states.features[frames] - self.state.features[who])[0]
        frame = frames[difference.square().sum((2, 3)).matmul(torch.tensor([6.0, 1])).argmin()]
        self._carry(who, states.place[frame])
        self.frames[who] = frame
        return frame

    def _carry(self, who: int, place: Tensor) -> None:
        """Move a character and its history rigidly over the floor, to this place and heading."""
        (x, y, cos, sin), (to_x, to_y, to_cos, to_sin) = self.state.place[who].tolist(), place.tolist()
        turn = about_axis(2, math.atan2(to_sin, to_cos) - math.atan2(sin, cos))
        shift = np.array([to_x, to_y, 0]) - turn @ [x, y, 0]
        self.simulator.qpos[who] = self.kinematics.body.placed(self.simulator.qpos[who], turn, shift)
        self.simulator.qvel[who, :3] = turn @ self.simulator.qvel[who, :3]
        self.past[who] = as_tensor(turn) @ self.past[who] + as_tensor(shift)[:, None]
