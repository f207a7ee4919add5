"""Drive the controller with MuJoCo and ONNX Runtime alone, as a game engine would. docs/onnx.md lists the inputs.

maskmime demo -o take.npz
python plain_onnx.py take.npz path/to/controller.onnx
"""

import os
import sys

import mujoco
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
import onnxruntime

onnxruntime.set_default_logger_severity(3)  # Or it warns of each optional input.
take = np.load(sys.argv[1])  # Any take will do: it holds the scene's MJCF and a starting pose.
graph = onnxruntime.InferenceSession(sys.argv[2])
model = mujoco.MjModel.from_xml_string(str(take["mjcf"]))
data = mujoco.MjData(model)
data.qpos = take["qpos"][0]
past = [take["body_pos"][0]] * 40

inputs = {item.name: np.zeros([1, *item.shape[1:]], np.float32) for item in graph.get_inputs()}
inputs["goal_time"][0] = np.array([1, 4, 10, 24, 75, 75]) / 30

for frame in range(240):
    # A route along +X at 1 m/s: where the pelvis should be over the floor, and its facing, in slots 2 and 3.
    for slot in (2, 3):
        inputs["goal_pos"][0, slot, 0, 0] = max(0, frame / 30 + inputs["goal_time"][0, slot] - 0.5)
        inputs["goal_mask"][0, slot, 0, 0] = 1
        inputs["goal_facing"][0, slot] = 1, 0
    inputs["qpos"][0], inputs["qvel"][0] = data.qpos, data.qvel
    inputs["past_pos"][0] = [past[-lag] for lag in (8, 16, 24, 32, 40)]
    (data.ctrl,), (body_pos,) = graph.run(["ctrl", "body_pos"], inputs)
    past = [*past[1:], body_pos]
    mujoco.mj_step(model, data, 4)

print("pelvis", *data.qpos[:3].round(2))
