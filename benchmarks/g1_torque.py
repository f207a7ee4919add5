"""How far the G1's shipped controller passes the 35 N m that Unitree's URDF gives the ankles and the waist."""

import mujoco
import numpy as np

import maskmime
from maskmime.body import CONTROL_HZ, PHYSICS_HZ, load_body

LIMIT = 35
hinges = load_body("g1").hinges.names
for speed in (0.8, 1.5):
    take = maskmime.animate({"seconds": 6, "goals": [{"steer": {"speed": speed}}]}, body="g1")
    model = mujoco.MjModel.from_xml_string(take.mjcf)
    data, torques = mujoco.MjData(model), []
    for frame, targets in enumerate(take.ctrl):
        data.qpos, data.qvel, data.ctrl = take.qpos[frame], take.qvel[frame], targets
        for _ in range(PHYSICS_HZ // CONTROL_HZ):
            mujoco.mj_step(model, data)
            torques.append(np.abs(data.actuator_force))
    for group in ("ankle_pitch", "ankle_roll", "waist_roll", "waist_pitch"):
        peaks = np.array(torques)[:, [group in name for name in hinges]].max(1)
        print(f"{speed} m/s, {group}: at most {peaks.max():.0f} N m, past it in {np.mean(peaks > LIMIT):.0%} of steps")
