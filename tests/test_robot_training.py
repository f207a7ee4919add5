import json

import numpy as np
import onnxruntime
import pytest
import torch
from test_robot_bodies import STICK
from trainee import shortcuts

import maskmime
from maskmime.body import load_body
from maskmime.learn.config import EnvSettings
from maskmime.learn.data.augmentation import AugmentedMotions
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.terrain import FlatTerrain
from maskmime.learn.envs import randomization
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.kinematics import kinematics_of
from maskmime.motion.clip import load_clip

SMALL = "--model.characters", 4, "--model.warm-up-steps", 20, "--model.batch", 8, "--batch", 4, "--horizon", 6


def test_half_of_the_robots_act_a_frame_late_and_all_sense_with_noise(walk_bvh):
    robot = load_body(STICK)
    kinematics = kinematics_of(robot)
    motion_lib = MotionLib([load_clip(walk_bvh, robot)], kinematics, FlatTerrain(robot), AugmentedMotions())
    env = TrackingEnv(motion_lib, kinematics, 4, torch.Generator().manual_seed(0), EnvSettings())
    held = []
    for value in (0.125, 0.25, 0.5):
        env.step(torch.full((4, kinematics.actuators), value))
        held.append(env.held[:, 0].tolist())
    assert held == [[0.125] * 4, [0.25, 0.125] * 2, [0.5, 0.25] * 2]
    noise = (env.sensed().features - env.state.features)[:, 0, kinematics.joints]
    assert noise.std() == pytest.approx(randomization._ANGLE, rel=0.3)


def test_every_stage_trains_exports_and_runs_on_a_body_file(cli, library, tmp_path, monkeypatch):
    clips, run, body = tmp_path / "clips", tmp_path / "run", ("--body", STICK)
    assert cli("import", library, "-o", clips, *body)[0] == 0
    for stage in ("tracker", "controller", "prior", "adapter"):
        with monkeypatch.context() as patch:
            # The prior replaces the controller's graph.
            if stage == "controller":
                shortcuts(patch.setattr)
            assert cli("train", stage, clips, "-o", run, "--minutes", 0.001, *body, *SMALL)[0] == 0

    goals = [{"steer": {"speed": 0.5}, "adapt": {"parts": ["arms"], "text": "punch"}}]
    take = maskmime.animate({"seconds": 1, "goals": goals}, weights=run, body=STICK)
    assert take.ctrl.shape == (30, 22) and np.isfinite(take.qpos).all()
    status, printed = cli("eval", clips, "--weights", run, *body, "--only", "tracker", "full")
    assert status == 0 and "tracker" in printed
    status, printed = cli("animate", "--text", "walk", "-o", tmp_path / "a.npz", "--weights", run)
    assert status == 2 and "trained on another body, 'stick', not on 'humanoid'" in printed

    session = onnxruntime.InferenceSession(run / "controller.onnx")
    notes = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    knee = notes["joint_names"].index("left_knee")
    assert (knee, notes["kp"][knee], notes["kd"][knee], notes["control_hz"]) == (3, 240, 12, 30)
    assert notes["inputs"]["qpos"] == [29] and "ground" not in notes["inputs"]
    assert {item.name for item in session.get_inputs()} <= notes["inputs"].keys()
