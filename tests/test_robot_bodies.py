"""Body files, retargeting and files, on the example's robot, which needs no download."""

import json
import struct
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch

from maskmime import InputError
from maskmime.body import load_body
from maskmime.geometry.rotations import about_axis, norm
from maskmime.learn.features.kinematics import kinematics_of
from maskmime.learn.features.state import as_tensor
from maskmime.motion.clip import load_clip
from maskmime.motion.hints import Hints
from maskmime.motion.readers.bvh import read_bvh
from maskmime.motion.retargeting.hinges import MOST_SPEED
from maskmime.world import Simulator, scene_mjcf

STICK = Path(__file__).parent.parent / "examples" / "10_own_robot.yaml"


@pytest.fixture(scope="module")
def robot():
    return load_body(STICK)


@pytest.fixture(scope="module")
def stroll(robot, walk_bvh):
    return load_clip(walk_bvh, robot).qpos


def any_state(robot, seed):
    rng = np.random.default_rng(seed)
    quat = rng.normal(size=4)
    qpos = np.concatenate([rng.normal(size=3), quat / norm(quat), rng.uniform(*robot.hinges.ranges.T)])
    return qpos, rng.normal(size=robot.nv)


@pytest.mark.parametrize("seed", range(3))
def test_kinematics_agree_with_mujoco(robot, seed):
    model = mujoco.MjModel.from_xml_string(scene_mjcf(robot))
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos, qvel = any_state(robot, seed)
    mujoco.mj_forward(model, data)
    mujoco.mj_subtreeVel(model, data)
    positions, rotations = robot.kinematics(qpos)
    assert np.allclose(positions, [data.body(name).xpos for name in robot.names], atol=1e-6)
    assert np.allclose(rotations.reshape(-1, 9), [data.body(name).xmat for name in robot.names], atol=1e-6)

    kinematics = kinematics_of(robot)
    state = kinematics(as_tensor(qpos)[None], as_tensor(qvel)[None])
    points = kinematics.world_points(state)[0].T.numpy()
    assert np.allclose(points, [*positions, *robot.sole_points(qpos), data.subtree_com[1]], atol=1e-4)
    turn = about_axis(2, torch.atan2(state.heading_frame[0, 3], state.heading_frame[0, 2]).item())
    assert np.allclose(
        turn @ kinematics.split(state.features)[0][0, 1, :, -1].numpy(), data.subtree_linvel[1], atol=1e-4
    )
    assert np.allclose(
        turn @ kinematics.rotations(state.features)[0, kinematics.carriers].numpy(), rotations, atol=1e-4
    )


def test_the_mirror_image_swaps_the_sides(robot):
    qpos = any_state(robot, 0)[0]
    mirrored = robot.kinematics(robot.mirrored(qpos))[0]
    assert np.allclose(mirrored[robot.mirror_map] * [1, -1, 1], robot.kinematics(qpos)[0], atol=1e-9)


def test_the_model_keeps_its_ranges_masses_and_torque_limits(robot):
    own, source = (
        mujoco.MjModel.from_xml_string(text) for text in (scene_mjcf(robot), STICK.with_suffix(".xml").read_text())
    )
    assert np.allclose(own.jnt_range, source.jnt_range) and np.isclose(own.body_mass.sum(), source.body_mass.sum())
    limits = dict(zip(robot.drive_names, own.actuator_forcerange[:, 1], strict=True))
    assert (limits["left_knee"], limits["right_elbow"]) == (100, 25)


def test_varied_physics_reaches_each_simulation(robot):
    simulator = Simulator(scene_mjcf(robot), 3, threads=1)
    simulator.vary(np.array([[1.0], [2], [1]]), np.array([1, 1, 0.01]))
    simulator.qpos[:] = robot.standing
    simulator.qpos[:2, 2] += 5
    simulator.push[:2, 0], simulator.qvel[2, 0] = 100, 1
    for _ in range(6):
        simulator.step(np.tile(robot.standing[7:], (3, 1)))
    assert simulator.qpos[0, 0] / simulator.qpos[1, 0] == pytest.approx(2, rel=0.1)
    assert robot.sole_points(simulator.qpos[2])[0, 0] - robot.sole_points(robot.standing)[0, 0] > 0.17


def check_retargeting(robot, qpos, walk):
    low, high = robot.hinges.ranges.T
    assert ((low <= qpos[:, 7:]) & (qpos[:, 7:] <= high)).all()
    assert np.abs(np.diff(qpos[:, 7:], axis=0)).max() <= MOST_SPEED / 30 + 1e-6
    soles = robot.sole_points(qpos)
    assert soles[..., 2].min() > -1e-6 and np.median(soles[..., 2].min(1)) < 0.003
    assert 30 * np.median(norm(np.diff(soles, axis=0)).min(1)) < 0.03
    assert 0.7 < norm(qpos[-1, :2] - qpos[0, :2]) / norm(walk.qpos[-1, :2] - walk.qpos[0, :2]) < 1.05
    swings = [
        (joints[:, robot.index("left_hand")] - joints[:, 0])[:70, 0]
        for joints in (robot.kinematics(qpos)[0], walk.body_pos)
    ]
    assert np.corrcoef(*swings)[0, 1] > 0.9


def test_a_walk_is_retargeted_within_limits_with_planted_feet(robot, stroll, walk):
    check_retargeting(robot, stroll, walk)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("knee: left_shin", "knee: left_shn", "line 8: parts.left_leg.knee: unknown link 'left_shn'.*left_shin"),
        ("knee: left_shin, ", "", "needs knee"),
        ("knee: left_shin", "knee: right_shin", "must be that of left_hip, or hang from it"),
        ("t_pose: {shoulder_roll: 90}", "", "left_shoulder to left_elbow must point to the left"),
        ("t_pose: {shoulder_roll: 90}", "t_pose: {shoulder_roll: 200}", "from -20 to 170"),
        ("t_pose: {shoulder_roll", "t_pose: {sholder", "in the name of no hinge"),
        ("  waist: {kp: 240, kd: 12}\n", "", "has none for waist_yaw"),
        ("kp: 240", "kp: -1", "finite number from 0.1"),
        ("[0, 0, -0.25]}}\n  right", "[0.05, 0, -0.25]}}\n  right", "must mirror"),
        ("mjcf: 10_own_robot.xml", "mjcf: lost.xml", "no such file"),
        ("mjcf: 10_own_robot.xml", "", "needs either 'mjcf'"),
        ("name: stick", "format_version: 2", "newer than this maskmime"),
        ("<freejoint/>", "", "a free joint at its root"),
        ('name="waist_yaw" axis', 'type="slide" name="waist_yaw" axis', "only hinges"),
        (' actuatorfrcrange="-100 100"', "", "needs a 'torque'"),
        ("</mujoco>", "", "cannot be loaded"),
    ],
)
def test_a_wrong_body_file_is_explained(tmp_path, old, new, message):
    for source in (STICK, STICK.with_suffix(".xml")):
        (tmp_path / source.name).write_text(source.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_body(tmp_path / STICK.name)


def test_names_in_the_model_stay_text(tmp_path):
    (tmp_path / STICK.name).write_text(STICK.read_text())
    text = STICK.with_suffix(".xml").read_text().replace('"waist_yaw"', '"waist&quot;/&gt;&lt;geom"')
    (tmp_path / STICK.with_suffix(".xml").name).write_text(text)
    assert 'waist"/><geom' in load_body(tmp_path / STICK.name).drive_names


@pytest.mark.parametrize("facing", [0, 1.5, np.pi])
@pytest.mark.parametrize(("order", "columns"), [("wxyz", [3, 4, 5, 6]), ("xyzw", [4, 5, 6, 3])])
def test_either_order_of_quaternion_is_recognised(robot, stroll, tmp_path, facing, order, columns):
    qpos = robot.placed(stroll[:70], about_axis(2, facing), np.zeros(3))
    np.savetxt(tmp_path / "walk.csv", np.hstack([qpos[:, :3], qpos[:, columns], qpos[:, 7:]]), delimiter=",")
    clip = load_clip(tmp_path / "walk.csv", robot)
    assert np.allclose(clip.qpos, qpos) and order in clip.assumed
    assert "quaternions xyzw" in load_clip(tmp_path / "walk.csv", robot, Hints(quaternion="xyzw")).assumed


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:, :-1], "line 1: has 28 values, but a frame of the stick is 29"),
        (lambda rows: rows * ([1] * 7 + [57.3] * 22), "radians"),
        (lambda rows: rows * 2, "unit quaternion"),
        (lambda rows: rows * np.nan, "not a finite number"),
        (lambda rows: rows[:1], "two frames"),
    ],
)
def test_a_wrong_csv_is_explained(robot, stroll, tmp_path, spoil, message):
    np.savetxt(tmp_path / "walk.csv", spoil(stroll), delimiter=",")
    with pytest.raises(InputError, match=message):
        load_clip(tmp_path / "walk.csv", robot)


def test_each_format_holds_the_motion(cli, robot, stroll, walk_bvh, tmp_path):
    for suffix in ("csv", "npz", "bvh", "glb"):
        source = walk_bvh if suffix == "csv" else tmp_path / "walk.csv"
        assert cli("convert", source, "-o", tmp_path / f"walk.{suffix}", "--body", STICK)[0] == 0
    assert np.allclose(load_clip(tmp_path / "walk.npz", robot).qpos, stroll, atol=1e-6)
    assert len(load_clip(tmp_path / "walk.csv", robot, Hints(source_fps=60)).qpos) == 76
    source = read_bvh(tmp_path / "walk.bvh", Hints())
    joints = [source.skeleton.names.index(name) for name in robot.rig_names]
    assert np.allclose(
        source.posed().positions[:, joints][..., [2, 0, 1]] / 100, robot.kinematics(stroll)[0], atol=1e-4
    )
    content = (tmp_path / "walk.glb").read_bytes()
    document = json.loads(content[20 : 20 + struct.unpack("<I", content[12:16])[0]])
    assert len(document["animations"][0]["channels"]) == 2 * len(robot.names)


def test_another_bodys_files_and_weights_are_refused(cli, library, walk_bvh, tmp_path):
    own = tmp_path / "own"
    assert cli("import", library, "-o", own, "--body", STICK)[0] == 0
    for words, message in (
        (("track", own / "walk.npz", "-o", tmp_path / "a.npz"), "was made for the body 'stick', not 'humanoid'"),
        (("track", walk_bvh, "-o", tmp_path / "a.npz", "--body", STICK), "shipped weights were trained on another"),
        (("train", "tracker", library, "-o", tmp_path / "run", "--body", STICK), "maskmime import --body"),
        (("convert", walk_bvh, "-o", tmp_path / "a.csv"), "holds a robot's hinges"),
        (("convert", walk_bvh, "-o", tmp_path / "a.smpl.npz", "--body", STICK), "human skeleton"),
        (("import", walk_bvh, "-o", own, "--body", "g2"), "name humanoid, g1, h1 or a body file"),
    ):
        status, printed = cli(*words)
        assert status == 2 and message in printed
