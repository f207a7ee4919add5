"""The state of a robot: its hinges' angles stand where the humanoid has its joints' rotation vectors."""

import torch
from torch import Tensor

from maskmime.body import Body, Robot
from maskmime.learn.features.state import Kinematics, as_tensor, quats_of, rotvecs_of


class HingeKinematics(Kinematics):
    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self.axes, self.t_pose = as_tensor(robot.hinges.axes), as_tensor(robot.hinges.t_pose)

    def _with_hinges(self, root: Tensor, angles: Tensor) -> Tensor:
        half = (angles - self.t_pose)[..., None] / 2
        return torch.cat([root, torch.cat([half.cos(), half.sin() * self.axes], 2)], 1)

    def local_quats(self, qpos: Tensor) -> Tensor:
        return self._with_hinges(qpos[:, None, 3:7], qpos[:, 7:])

    def local_spins(self, qvel: Tensor) -> Tensor:
        return torch.cat([qvel[:, None, 3:6], qvel[:, 6:, None] * self.axes], 1)

    def angles_of(self, quats: Tensor, qpos: Tensor) -> Tensor:
        return torch.cat([rotvecs_of(quats[:, :1]).flatten(1), qpos[:, 7:]], 1)

    def quats_from(self, angles: Tensor) -> Tensor:
        return self._with_hinges(quats_of(angles[:, None, :3]), angles[:, 3:])


def kinematics_of(body: Body) -> Kinematics:
    return HingeKinematics(body) if isinstance(body, Robot) else Kinematics(body)
