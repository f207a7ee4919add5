"""Times eight characters who cross a circle among ten movable props, live."""

import time

import numpy as np

from maskmime import GoTo, Group

CHARACTERS, PROPS, FRAMES = 8, 10, 300


def main() -> None:
    starts = 4 * np.exp(2j * np.pi * np.arange(CHARACTERS) / CHARACTERS)
    places = 2.4 * np.exp(2j * np.pi * (np.arange(PROPS) + 0.5) / PROPS)
    characters = [{"start": {"position": (at.real, at.imag), "facing": np.degrees(np.angle(-at))}} for at in starts]
    objects = [{"kind": "box", "position": (at.real, at.imag), "size": [0.3] * 3, "mass": 3} for at in places]
    group = Group(characters, objects=objects, record=False)
    goals = {name: GoTo((-at.real, -at.imag)) for name, at in zip(group.character_names, starts, strict=True)}
    group.step(goals)
    clocks = [time.process_time()]
    for _ in range(FRAMES):
        group.step(goals)
        clocks.append(time.process_time())
    frames = np.diff(clocks) * 1e3
    arrived = (abs(group.body_pos[:, 0, :2] @ [1, 1j] + starts) < 0.3).sum()
    print(
        f"{frames.mean():.1f} ms of CPU a frame, at worst {frames.max():.0f}, of the 33.3 there are; {arrived} arrived"
    )


if __name__ == "__main__":
    main()
