"""Times MuJoCo Warp against MuJoCo on this machine's cores, and checks that the shipped controller walks in it."""

import time
from collections.abc import Callable
from typing import Literal

import numpy as np
import tyro

import maskmime
from maskmime.body import humanoid
from maskmime.control.commands import SteerCommand
from maskmime.control.planning.planner import Planner
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise
from maskmime.world import Backend, make_simulator

FRAMES, WALKERS, WALK = 15, 8, 150


def frames_a_second(step: Callable[[int], object], count: int) -> float:
    began = time.perf_counter()
    for frame in range(FRAMES):
        step(frame)
    return FRAMES * count / (time.perf_counter() - began)


def time_physics(take: maskmime.Take, count: int, backend: Backend) -> None:
    """Each simulation replays half a second of the take, from a moment of its own."""
    simulator, starts = make_simulator(take.mjcf, count, backend), np.arange(count) % (len(take.ctrl) - FRAMES)
    ctrl = take.ctrl[starts + np.arange(FRAMES)[:, None]]
    simulator.qpos[:], simulator.qvel[:] = take.qpos[starts], take.qvel[starts]
    rate = frames_a_second(lambda frame: simulator.step(ctrl[frame]), count)
    error = np.median(np.abs(simulator.qpos - take.qpos[starts + FRAMES]).max(1))
    line = f"{backend:9} {count:5} simulations: {rate:9,.0f} frames a second, median error in qpos {error:.0e}"
    if backend != "mujoco":
        import warp as wp

        batch = simulator.batch
        targets = wp.array(ctrl, dtype=float, device=batch.device)
        batch.qpos.assign(take.qpos[starts].astype(np.float32))
        batch.qvel.assign(take.qvel[starts].astype(np.float32))
        rate = frames_a_second(lambda frame: (wp.copy(batch.ctrl, targets[frame]), batch.step()), count)
        line += f"; {rate:,.0f} with the state left on {batch.device.name}"
    print(line)


def walk(backend: Backend) -> None:
    body, noise = humanoid(), np.array([*map(seeded_noise, range(WALKERS))])
    planners = [Planner(body, [SteerCommand(0, 2 * WALK, 0, 1.2, None)]) for _ in noise]
    starts = np.tile(body.standing, (WALKERS, 1))
    runner = ControllerRunner(body, starts, np.zeros(1), planners, noise, None, backend=backend)
    walks = runner.run([WALK + 1] * WALKERS)
    down = sum(one.diverged or fallen(body, body.kinematics(one.qpos)[0]).any() for one in walks)
    print(f"{backend:9} {WALKERS} walkers went {np.mean([one.qpos[-1, 0] for one in walks]):.2f} m, and {down} fell")


def main(device: Literal["cuda", "cpu"] = "cuda") -> None:
    """Time the physics back ends.

    Args:
        device: Warp's. On the CPU, the batches are small.
    """
    take = maskmime.animate({"seconds": 10, "goals": [{"steer": {}}]})
    for backend in (f"warp-{device}", "mujoco"):
        walk(backend)
        for count in (256, 1024, 4096, 16384) if device == "cuda" else (16, 64):
            time_physics(take, count, backend)


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except maskmime.InputError as error:
        raise SystemExit(str(error)) from None
