"""Measures the generator's own motion, with no physics.

python benchmarks/generator.py LIBRARY [WEIGHTS]
"""

import sys
import time
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS, Generator
from maskmime.control.spec import PARTS
from maskmime.evaluation.gestures import WINDOW, shows
from maskmime.geometry.rotations import heading, norm
from maskmime.motion.editing import underside
from maskmime.motion.library import load_library

FRAMES, EARLY, STREAMS = 31 * CONTROL_HZ, 21, 60
SIDES = ["left_arm"], ["right_arm"], ["left_arm", "right_arm"]

body, rng = humanoid(), np.random.default_rng(0)
generator = Generator(sys.argv[2] if len(sys.argv) > 2 else None)
clips = load_library(Path(sys.argv[1]), body, split="test", kinds=["upright"])
gestures = [generator.stream(name, SIDES[2], 0).frames(60, 30) for name in ARM_BEHAVIOURS]


def motion(prompt, parts, seed):
    """Begun in turn from a pose of a test clip, and from a gesture."""
    sources = gestures if seed % 2 else [clip.qpos for clip in clips]
    stream = generator.stream(prompt, parts, seed)
    stream.begin(rng.choice(sources[rng.integers(len(sources))]))
    return stream.frames(0, FRAMES)


print(f"behaviour | of {STREAMS}: shown from 0.7 s | kept up for 30 s | fastest hand, m/s: first second | later")
for name in ARM_BEHAVIOURS:
    rows = []
    for seed in range(STREAMS):
        qpos, parts = motion(name, SIDES[seed % 3], seed), SIDES[seed % 3]
        hands = body.kinematics(qpos)[0][:, body.indices("left_hand", "right_hand")] - qpos[:, None, :3]
        speeds = norm(np.diff(hands, axis=0)) * CONTROL_HZ
        early = shows(body, name, qpos[: EARLY + WINDOW], parts, settling=EARLY)
        rows.append([early, shows(body, name, qpos, parts), speeds[:CONTROL_HZ].max(), speeds[CONTROL_HZ:].max()])
    print(name, *np.sum(rows, 0)[:2].astype(int), *np.max(rows, 0)[2:].round(1), sep=" | ")

print("\nbehaviour | forwards, m/s | leftwards | turning, degrees/s | slower foot, m/s | deepest sole, m")
for name in BODY_BEHAVIOURS:
    qpos = np.array([motion(name, PARTS, seed)[CONTROL_HZ:] for seed in range(4)])
    positions, rotations = body.kinematics(qpos)
    facing = np.unwrap(heading(rotations[:, :, 0]))
    travel = (np.diff(qpos[..., :2] @ [1, 1j]) * np.exp(-1j * facing[:, 1:])).mean() * CONTROL_HZ
    feet = norm(np.diff(positions[:, :, body.indices("left_foot", "right_foot"), :2], axis=1)).min(-1) * CONTROL_HZ
    turning = np.degrees(np.diff(facing).mean()) * CONTROL_HZ
    figures = travel.real, travel.imag, turning, np.median(feet), -underside(body, qpos).min()
    print(name, *(f"{figure:.2f}" for figure in figures), sep=" | ")

stream, began = generator.stream("wave", SIDES[0], 0), time.process_time()
for first in range(6000):
    stream.frames(first, 12)
print(f"\n{(time.process_time() - began) / 6:.3f} ms a frame")
