"""Build a scene as plain data, and make three takes of it that differ by seed."""

import math

import maskmime

circle = [[2 * math.sin(step / 4), 2 - 2 * math.cos(step / 4)] for step in range(26)]
scene = {"seconds": 12, "goals": [{"to": 11, "path": {"points": circle}}]}

for seed in range(3):
    take = maskmime.animate(scene, seed=seed)
    take.save(f"circle_{seed}.bvh")
    print(f"seed {seed}\n{take.report}")
