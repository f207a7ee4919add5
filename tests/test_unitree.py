"""Menagerie's robots and the G1's shipped weights. These run only if MENAGERIE_ROOT names a copy of Menagerie."""

import os
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import pytest
from test_robot_bodies import check_retargeting

import maskmime
from maskmime.body import load_body
from maskmime.control.inference.weights import PRETRAINED
from maskmime.evaluation.gestures import shows
from maskmime.geometry.rotations import norm
from maskmime.motion.clip import load_clip
from maskmime.motion.robot_motion import joint_orders
from maskmime.world import scene_mjcf

pytestmark = pytest.mark.skipif("MENAGERIE_ROOT" not in os.environ, reason="needs MENAGERIE_ROOT")
PUNCH = Path(__file__).parent.parent / "examples" / "11_g1_walk_and_punch.yaml"


@pytest.fixture(scope="module")
def punching():
    return maskmime.animate(PUNCH, body="g1")


@pytest.mark.parametrize(("name", "knee_torque"), [("g1", 139), ("h1", 300)])
def test_the_robot_is_menageries_and_takes_a_walk(name, knee_torque, walk, walk_bvh):
    robot = load_body(name)
    source = mujoco.MjModel.from_xml_path(f"{os.environ['MENAGERIE_ROOT']}/unitree_{name}/{name}.xml")
    own = mujoco.MjModel.from_xml_string(scene_mjcf(robot))
    assert np.allclose(own.jnt_range, source.jnt_range) and np.isclose(own.body_mass.sum(), source.body_mass.sum())
    assert robot.max_torque[3] == knee_torque
    check_retargeting(robot, load_clip(walk_bvh, robot).qpos, walk)


def test_the_g1_walks_and_punches(punching):
    assert punching.report.fell_at is None and all(goal.met for goal in punching.report.goals)
    assert shows(load_body("g1"), "punch", punching.qpos[60:300], ["arms"])


def test_its_take_replays_in_stock_mujoco(punching):
    model = mujoco.MjModel.from_xml_string(punching.mjcf)
    data = mujoco.MjData(model)
    for frame in range(0, 360, 40):
        data.qpos, data.qvel, data.ctrl = punching.qpos[frame], punching.qvel[frame], punching.ctrl[frame]
        mujoco.mj_step(model, data, 4)
        assert np.allclose(data.qpos, punching.qpos[frame + 1], atol=1e-9)


def test_isaac_labs_order_of_its_hinges_is_known():
    robot = load_body("g1")
    names = [robot.hinges.names[hinge].removesuffix("_joint") for hinge in np.argsort(joint_orders(robot)["isaaclab"])]
    assert names[:4] == ["left_hip_pitch", "right_hip_pitch", "waist_yaw", "left_hip_roll"]
    assert names[9:14] == ["left_knee", "right_knee", "left_shoulder_pitch", "right_shoulder_pitch", "left_ankle_pitch"]


@pytest.mark.parametrize("model", ["tracker", "controller"])
def test_it_tracks_a_humans_walk_and_its_own_csv(cli, walk_bvh, tmp_path, model):
    assert cli("convert", walk_bvh, "-o", tmp_path / "walk.csv", "--body", "g1")[0] == 0
    take = maskmime.track(tmp_path / "walk.csv", model=model, body="g1")
    assert take.report.fell_at is None and norm(take.body_pos - take.ref_body_pos).mean() < 0.06
    status, printed = cli("track", tmp_path / "walk.csv", "-o", tmp_path / "a.npz")
    assert status == 2 and "add --body g1" in printed


def test_text_gives_it_a_pace_and_a_gesture():
    take = maskmime.animate({"seconds": 4, "goals": [{"text": "walk"}, {"text": "wave with the left hand"}]}, body="g1")
    left, right = (take.body_pos[45:, take.body_names.index(f"{side}_hand"), 2] for side in ("left", "right"))
    assert take.body_pos[-1, 0, 0] > 2 and left.min() > right.max() + 0.2


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"terrain": "stairs"}, "only to move on flat ground"),
        ({"objects": [{"kind": "chair", "position": [3, 0]}], "goals": [{"sit": "chair"}]}, "nothing of seats"),
        ({"goals": [{"text": "jump"}]}, "a robot can walk, turn, and wave"),
    ],
)
def test_what_it_was_not_taught_is_refused(scene, message):
    with pytest.raises(maskmime.InputError, match=message):
        maskmime.animate({"seconds": 1} | scene, body="g1")


def test_the_h1_has_no_shipped_weights():
    with pytest.raises(maskmime.InputError, match="'g1', not on 'h1'"):
        maskmime.Character(body="h1")


@pytest.mark.parametrize("stage", ["tracker", "controller", "adapter"])
def test_the_shipped_graphs_name_their_joints(stage):
    notes = onnxruntime.InferenceSession(PRETRAINED / "g1" / f"{stage}.onnx").get_modelmeta().custom_metadata_map
    assert notes["joint_names"].startswith('["left_hip_pitch_joint", "left_hip_roll_joint"')
