"""Times one character against its physics alone, and the demo from a cold start. Run it on an idle machine."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import mujoco

import maskmime

SECONDS = 10
REPEATS = 15


def timed(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def best_times(*jobs: Callable[[], object], repeats: int = REPEATS) -> list[float]:
    """The jobs take turns, so that a machine whose speed drifts treats them alike."""
    return [min(times) for times in zip(*([timed(job) for job in jobs] for _ in range(repeats)), strict=True)]


def replay(take: maskmime.Take, model: mujoco.MjModel) -> None:
    data = mujoco.MjData(model)
    data.qpos, data.qvel = take.qpos[0], take.qvel[0]
    for ctrl in take.ctrl:
        data.ctrl = ctrl
        mujoco.mj_step(model, data, 4)


def scene(goal: dict) -> Callable[[], maskmime.Take]:
    return lambda: maskmime.animate({"seconds": SECONDS, "goals": [goal]})


def live() -> maskmime.Take:
    character = maskmime.Character()
    for frame in range(30 * SECONDS):
        character.step(maskmime.Steer(direction=frame / 3))
    return character.take()


def main() -> None:
    jobs = {
        "steer": scene({"steer": {}}),
        "path": scene({"path": {"points": [[0, 0], [4, 0], [4, 3], [1, 3]]}}),
        "reach": scene({"reach": {"joint": "right_hand", "position": [0.5, -0.2, 1.2]}}),
        "adapt": scene({"steer": {}, "adapt": {"parts": ["arms"], "text": "wave"}}),
        "live": live,
        "stairs": lambda: maskmime.animate({"seconds": SECONDS, "terrain": "stairs", "goals": [{"steer": {}}]}),
    }
    for name, job in jobs.items():
        take = job()
        model = mujoco.MjModel.from_xml_string(take.mjcf)
        whole, physics = best_times(job, lambda take=take, model=model: replay(take, model))
        print(
            f"{name:6} {whole / len(take.ctrl) * 1e6:4.0f} µs a frame, {whole / physics:.1f} times its physics, "
            f"{SECONDS / whole:.0f} times real time"
        )
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "maskmime", "demo", "-o", str(Path(folder) / "demo.glb")]
        (seconds,) = best_times(lambda: subprocess.run(command, check=True, capture_output=True), repeats=5)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"demo   {seconds:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
