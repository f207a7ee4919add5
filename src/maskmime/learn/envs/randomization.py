"""Domain randomization: varied masses, gains and friction, delayed actions, and sensor noise."""

import torch
from torch import Tensor

from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State
from maskmime.world import Simulator

MASS = 0.13
LINK_MASS = 0.08
GAINS = 0.15
"""The most by which the whole mass, each link's on top of that, and each kp and kd are off, as shares."""
FRICTION = 0.45, 1.25
_POINT = 0.002
_ANGLE = 0.008
_POINT_RATE = 0.02
_ANGLE_RATE = 0.15
_DRIFT = 0.03
"""Standard deviations, in metres, radians and seconds. The drift is the error in the root's velocity."""


def randomize_physics(simulator: Simulator, generator: torch.Generator) -> None:
    count = len(simulator.qpos)
    links = simulator.links
    drives = simulator.sizes[2]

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
    """The state as it is sensed, which is exactly for a body with no domain randomization."""
    if not kinematics.body.capabilities.domain_randomization:
        return state
    noise = torch.randn(state.features.shape, generator=generator)
    points, angles = kinematics.split(noise)
    drift = _DRIFT * points[:, 1, :, :1]
    # A tensor made here from Python's numbers could not be copied to the GPU while a CUDA graph is being captured.
    for part, spreads in ((points, (_POINT, _POINT_RATE)), (angles, (_ANGLE, _ANGLE_RATE))):
        for row, spread in enumerate(spreads):
            part[:, row] *= spread
    points[:, 1] += drift
    return State(state.features + noise, state.heading_frame)
