"""How often a recording's axes are guessed right, on a library's test clips: python benchmarks/headsets.py LIBRARY"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.motion.hints import NO_HINTS
from maskmime.motion.library import load_library
from maskmime.motion.readers.headset import JOINTS
from maskmime.motion.readers.headset_conventions import EYES, find_axes

ENGINES = {
    "OpenXR": np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]]),
    "Unity": np.array([[0, -1, 0], [0, 0, 1], [1, 0, 0]]),
}
body, counts = humanoid(), Counter()
links = body.indices(*JOINTS)
for clip in load_library(Path(sys.argv[1]), body, split="test", kinds=["upright"]):
    positions, rotations = (values[:, links] for values in body.kinematics(clip.qpos[: 20 * CONTROL_HZ]))
    head = rotations[:, 0]
    positions[:, 0] += head @ EYES
    for engine, axes in ENGINES.items():
        *_, found, doubts = find_axes(positions @ axes.T, axes @ head @ axes.T, NO_HINTS)
        counts[engine, "right" if np.allclose(found, axes.T) else "wrong", "ambiguous" if doubts else "sure"] += 1
for outcome, count in sorted(counts.items()):
    print(*outcome, count)
