"""Times crowds whose characters have goals of their own, against bare physics. Run it on an idle machine."""

import os
from collections.abc import Callable

import mujoco
import numpy as np
from runtime import best_times, replay, scene

from maskmime import Adapt, Crowd, Steer, Target, Text

SIZES = (64, 320)
FRAMES, REPEATS = 45, 4
"""An adapted part's source is made 45 frames at a time, so every job pays for that once."""

Goals = Callable[[int, int], object]
"""By character and frame."""


def steering(who: int, frame: int) -> Steer:
    return Steer(direction=37 * who + frame, speed=0.8 + who % 5 / 5)


def mixed(who: int, frame: int) -> object:
    """A quarter each steer, reach, gesture, and steer with an adapted arm."""
    match who % 4:
        case 0:
            return steering(who, frame)
        case 1:
            return Target("right_hand", (1.5, -0.2, 1.2), within=2)
        case 2:
            return Text("wave with the right hand")
    return [steering(who, frame), Adapt("left_arm", text="wave")]


def changing(who: int, frame: int) -> object:
    """The same goals, but each character goes on to the next of them every six seconds, and at its own moment."""
    return mixed(who + (frame + 47 * who) // 180, frame)


def stepping(count: int, goals: Goals, terrain: str = "flat") -> Callable[[], None]:
    """A job of `FRAMES` frames, each with making the goals and reading the poses, as a game would."""
    crowd = Crowd(np.zeros((count, 2)), terrain=terrain)

    def job() -> None:
        for _ in range(FRAMES):
            frame = round(30 * crowd.time)
            crowd.step([goals(who, frame) for who in range(count)])
            assert np.isfinite(crowd.body_pos).all()
        assert not (crowd.fallen | crowd.diverged).any()

    job()
    return job


def main() -> None:
    take = scene({"steer": {}})()
    model = mujoco.MjModel.from_xml_string(take.mjcf)
    few = SIZES[0]
    crowds = {("steer", count): stepping(count, steering) for count in SIZES}
    crowds |= {(goals.__name__, few): stepping(few, goals) for goals in (mixed, changing)}
    crowds |= {("rough", few): stepping(few, steering, "rough")}
    physics, *times = best_times(lambda: replay(take, model), *crowds.values(), repeats=REPEATS)
    physics /= len(take.ctrl)
    print(f"{os.cpu_count()} cores; one core's bare physics takes {physics * 1e6:.0f} µs a frame")
    for (name, count), seconds in zip(crowds, times, strict=True):
        each = seconds / FRAMES / count
        print(
            f"{name:8} {count:3} characters: {FRAMES / 30 / seconds:4.2f} times real time; {each * 1e6:4.0f} µs each, "
            f"{each / physics:.2f} times bare physics and {each * FRAMES * few / times[0]:.2f} times {few} steering"
        )


if __name__ == "__main__":
    main()
