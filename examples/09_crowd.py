"""Twelve characters walk in from a circle and wave, while one of them takes the chair in the middle."""

import numpy as np

from maskmime import Adapt, Crowd, Sit, Steer

angles = np.arange(0, 360, 30)
ring = 5 * np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])
crowd = Crowd(ring, facings=angles + 180, objects=[{"kind": "chair", "position": [0, 0]}], record=True)

while crowd.time < 8:
    distances = np.hypot(*crowd.body_pos[:, 0, :2].T)
    goals = [
        Steer(direction=angle + 180) if distance > 2.5 else Adapt("right_arm", text="wave")
        for angle, distance in zip(angles, distances, strict=True)
    ]
    goals[0] = Sit("chair")
    crowd.step(goals)

for who in (0, 1):
    take = crowd.take(who)
    take.save(f"crowd_{who}.bvh")
    print(take.report)
