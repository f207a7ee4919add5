import mujoco
import numpy as np
import pytest

from maskmime.geometry.rotations import matrix_to_rotvec, norm
from maskmime.world import Simulator, scene_mjcf


@pytest.fixture
def model(body):
    return mujoco.MjModel.from_xml_string(scene_mjcf(body))


def pull(body, model, targets):
    """The poses that these PD targets lead to, afloat without gravity."""
    model.opt.gravity[:] = 0
    data, poses = mujoco.MjData(model), []
    data.qpos[2] = 3
    for name, angle in targets.items():
        data.actuator(name).ctrl = angle
    for _ in range(240):
        mujoco.mj_step(model, data)
        poses.append(data.qpos.copy())
    return np.array(poses)


def test_it_is_a_human_with_only_limited_joint_torques(body, model):
    assert (len(body.names), model.nu, model.nv) == (24, 69, 75)
    assert 60 < model.body_mass.sum() < 85
    assert model.actuator_forcelimited.all() and np.abs(model.actuator_forcerange).max() <= 300
    assert (model.jnt_type[model.actuator_trnid[:, 0]] == mujoco.mjtJoint.mjJNT_BALL).all()
    assert model.neq == 0 and not model.body_gravcomp.any()


def test_its_fingerprint_is_that_of_the_released_weights(body):
    assert body.fingerprint == "e4096e9aeae3d806"


def test_kinematics_and_mirroring_agree_with_mujoco(body, model):
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 1)
    mujoco.mj_kinematics(model, data)
    positions, rotations = body.kinematics(data.qpos)
    assert np.allclose(positions, data.xpos[1:]) and np.allclose(rotations.reshape(-1, 9), data.xmat[1:])
    assert np.allclose(body.kinematics(body.mirrored(data.qpos))[0][body.mirror_map] * [1, -1, 1], positions)


@pytest.mark.parametrize(
    ("joint", "axis", "sign"), [("left_knee", 1, -1), ("right_elbow", 2, -1), ("left_elbow", 2, 1)]
)
def test_knees_and_elbows_bend_one_way(body, model, joint, axis, sign):
    def bend(target):
        poses = pull(body, model, {f"{joint}_{'xyz'[axis]}": sign * target})
        return sign * matrix_to_rotvec(body.local_rotations(poses[-1])[body.index(joint)])[axis]

    assert bend(1.0) < np.radians(6)
    assert bend(-1.0) < -0.95


def test_legs_do_not_pass_through_each_other(body, model):
    positions = body.kinematics(pull(body, model, {"left_hip_x": -0.3, "right_hip_x": 0.3}))[0]
    assert norm(positions[:, body.index("left_ankle")] - positions[:, body.index("right_ankle")]).min() > 0.05


def test_with_no_controller_it_falls(body):
    simulator = Simulator(scene_mjcf(body), 1)
    simulator.qpos[:] = body.standing
    for _ in range(150):
        simulator.step(np.zeros((1, 69)))
    assert simulator.qpos[0, 2] < 0.3


def test_only_the_simulation_that_diverges_is_flagged(body, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    simulator = Simulator(scene_mjcf(body), 3)
    simulator.qvel[1, 9] = np.nan
    assert simulator.step(np.zeros((3, 69))).tolist() == [False, True, False]
    assert not simulator.step(np.zeros((3, 69))).any()
