"""What a robot is trained to put up with: unlike machines and floors, late commands, and noisy senses."""

import torch
from torch import Tensor

from maskmime.learn.features.state import Kinematics, State
from maskmime.world import Simulator

MASS, LINK_MASS, GAINS = 0.13, 0.08, 0.15
"""The most by which the whole mass, each link's on top of that, and each kp and kd are off, as shares."""
FRICTION = 0.45, 1.25
_POINT, _ANGLE, _POINT_RATE, _ANGLE_RATE, _DRIFT = 0.002, 0.008, 0.02, 0.15, 0.03
"""Standard deviations, in metres, radians and seconds. The drift is the error in the root's velocity."""


def randomize_physics(simulator: Simulator, generator: torch.Generator) -> None:
    count, links, drives = len(simulator.qpos), simulator.links, simulator.sizes[2]

    def around_one(spread: float, *shape: int) -> Tensor:
        return 1 + spread * (2 * torch.rand(count, *shape, generator=generator) - 1)

    friction = FRICTION[0] + (FRICTION[1] - FRICTION[0]) * torch.rand(count, generator=generator)
    mass = around_one(MASS, 1) * around_one(LINK_MASS, links)
    simulator.vary(mass.numpy(), friction.numpy(), around_one(GAINS, 2, drives).numpy())


def is_late(count: int) -> Tensor:
    """[N, 1]: every other character's targets take effect a frame after they are chosen."""
    return torch.arange(count)[:, None] % 2 == 1


def action_delay(targets: Tensor, before: Tensor | None) -> Tensor:
    return targets if before is None else torch.where(is_late(len(targets)), before, targets)


def add_sensor_noise(kinematics: Kinematics, state: State, generator: torch.Generator) -> State:
    """The state as a robot senses it. The humanoid senses it exactly."""
    if not kinematics.body.is_robot:
        return state
    noise = torch.randn(state.features.shape, generator=generator)
    points, angles = kinematics.split(noise)
    drift = _DRIFT * points[:, 1, :, :1]
    points *= torch.tensor([_POINT, _POINT_RATE])[:, None, None]
    angles *= torch.tensor([_ANGLE, _ANGLE_RATE])[:, None]
    points[:, 1] += drift
    return State(state.features + noise, state.place)
