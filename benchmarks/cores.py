"""Times the tracker's training on one core and on two.

    python benchmarks/cores.py LIBRARY [--rounds 12] [--updates 6]

One run from nothing is moved back and forth between them, so that a machine whose speed drifts favours neither. It
needs Linux, and two idle cores.
"""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tyro

from maskmime.body import humanoid
from maskmime.learn.algorithms.base import configure_thread
from maskmime.learn.config import TrackerSettings
from maskmime.learn.runner.stages import tracker_stage
from maskmime.learn.utils.precision import bf16_autocast
from maskmime.motion.library import load_library


def hold(cores: list[int]) -> None:
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores)


def main(library: Path, /, *, rounds: int = 12, updates: int = 6) -> None:
    """
    Args:
        library: A folder made by 'maskmime import'.
        rounds: Turns on one core, and as many on two.
        updates: In each turn.
    """
    cores = sorted(os.sched_getaffinity(0))[:2] if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2:
        raise SystemExit("this needs Linux and two cores")
    hold(cores)
    configure_thread()
    clips = load_library(library, humanoid(), split="train", kinds=("upright",))
    seconds = np.zeros((rounds, 2))
    with TemporaryDirectory() as run, bf16_autocast():
        learner, began = tracker_stage(humanoid(), TrackerSettings()).build(clips, Path(run), 0), time.monotonic()
        learner.prepare()
        print(f"The warm-up took {time.monotonic() - began:.0f} s")
        for turn, second in np.ndindex(seconds.shape):
            hold(cores[: 1 + second])
            began = time.monotonic()
            for _ in range(updates):
                learner.iterate(0.0)
            seconds[turn, second] = (time.monotonic() - began) / updates
    (one, two), ratios = seconds.mean(0), seconds[:, 0] / seconds[:, 1]
    print(f"An update takes {one:.2f} s on one core and {two:.2f} s on two: {one / two:.2f} times as fast")
    print(f"The middle half of the rounds gave {np.quantile(ratios, 0.25):.2f} to {np.quantile(ratios, 0.75):.2f}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
