"""How often up, tilt and an in-place path are found, on a library's test clips: python benchmarks/gravity.py LIBRARY"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.geometry.rotations import about_axis, norm
from maskmime.motion.library import load_library
from maskmime.motion.retargeting.gravity import find_levelling, find_up_axis
from maskmime.motion.retargeting.root_motion import rebuild_path
from maskmime.motion.retargeting.support import Supports

FRAMES = 3 * CONTROL_HZ
Z_DOWN = np.diag([1.0, -1, -1])
PITCH = about_axis(1, np.radians(20))
CAMERA = np.array([-4, 0, 1.4])

body = humanoid()
outcomes = defaultdict(list)
for clip in load_library(Path(sys.argv[1]), body, split="test", kinds=["upright", "floor", "acrobatic"]):
    start = max(0, (len(clip.qpos) - FRAMES) // 2)
    positions, rotations = body.kinematics(clip.qpos[start : start + FRAMES])
    root = positions[:, 0] - positions[0, 0] * [1, 1, 0]
    supports = Supports(body, root, rotations)
    group = "upright" if clip.kind == "upright" else "floor or acrobatic"
    unchanged = (
        find_up_axis(supports, "+z")[0] == "+z"
        and find_levelling(supports, forced=False, from_camera=False)[0] is None
        and rebuild_path(supports, forced=False)[0] is None
    )
    outcomes[group, "a level world is left alone"].append(unchanged)
    inverted = Supports(body, root @ Z_DOWN, Z_DOWN @ rotations)
    outcomes[group, "an inverted world is found"].append(find_up_axis(inverted, "+z")[0] == "-z")
    if clip.kind != "upright":
        continue
    filmed = Supports(body, (root - CAMERA) @ PITCH.T, PITCH @ rotations)
    levelling = find_levelling(filmed, forced=False, from_camera=True)[0]
    is_level = levelling is not None and (levelling @ PITCH)[2, 2] > np.cos(np.radians(5))
    outcomes[group, "a camera pitched 20 degrees is levelled within 5"].append(is_level)
    if (travel := norm(root[-1, :2])) > 1:
        path = rebuild_path(Supports(body, root * [0, 0, 1], rotations), forced=False)[0]
        is_close = path is not None and norm(path[-1] - root[-1, :2]) < 0.1 * travel
        outcomes[group, "a removed path of over 1 m ends within 10%"].append(is_close)
for (group, question), answers in sorted(outcomes.items()):
    print(f"{group}: {question}: {sum(answers)} of {len(answers)}")
