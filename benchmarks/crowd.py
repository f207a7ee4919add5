"""Times crowds of 64 to 640 characters, each with goals of its own. Run it on an idle machine."""

import os
import time
from collections.abc import Callable

import numpy as np

from maskmime import Adapt, Crowd, Steer, Target, Text

SIZES = (64, 160, 320, 640)
WARM_UP, FRAMES = 20, 45

Goals = Callable[[int, int], object]
"""By character and frame."""


def steering(who: int, frame: int) -> Steer:
    return Steer(direction=37 * who + frame, speed=0.8 + who % 5 / 5)


def mixed(who: int, frame: int) -> object:
    """A quarter each steer, reach, gesture, and steer with an adapted arm."""
    steer, reach = steering(who, frame), Target("right_hand", (1.5, -0.2, 1.2), within=2)
    return [steer, reach, Text("wave with the right hand"), [steer, Adapt("left_arm", text="wave")]][who % 4]


def measure(name: str, count: int, goals: Goals, terrain: str = "flat") -> None:
    """A frame includes making the goals and reading the poses, as a game would."""
    crowd, clocks = Crowd(np.zeros((count, 2)), terrain=terrain), []
    for frame in range(WARM_UP + FRAMES):
        crowd.step([goals(who, frame) for who in range(count)])
        assert np.isfinite(crowd.body_pos).all()
        clocks.append((time.perf_counter(), time.process_time()))
    wall, cpu = np.subtract(clocks[-1], clocks[WARM_UP - 1]) / FRAMES
    print(
        f"{name:6} {count:3} characters: {wall * 1e3:5.1f} ms a frame, {1 / 30 / wall:4.2f} times real time; "
        f"{wall / count * 1e6:3.0f} µs a character ({cpu / count * 1e6:3.0f} of CPU); "
        f"{(crowd.fallen | crowd.diverged).sum()} down"
    )


def main() -> None:
    print(f"{os.cpu_count()} cores")
    for count in SIZES:
        measure("steer", count, steering)
    measure("mixed", SIZES[0], mixed)
    measure("rough", SIZES[0], steering, "rough")


if __name__ == "__main__":
    main()
