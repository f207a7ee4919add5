"""The retargeter's references can be done: they rest on the floor, fall as gravity says, and keep out of themselves."""

import mujoco
import numpy as np
import pytest

from maskmime.evaluation.quality import arm_inside
from maskmime.geometry.rotations import matrix_to_quat, norm, rotate, rotvec_to_matrix
from maskmime.motion.retargeting.ankles import mend_ankles
from maskmime.motion.retargeting.arms import clear_arms
from maskmime.motion.retargeting.contacts import rest_on_floor
from maskmime.world import EMPTY, Simulator


def posed(body, height, **rotvecs):
    qpos = body.standing.copy()
    qpos[2] = height
    for name, rotvec in rotvecs.items():
        qpos[body.quat_address[body.index(name)]] = matrix_to_quat(rotvec_to_matrix(np.array(rotvec, float)))
    return qpos


def distances(body, qpos, first, others):
    """MuJoCo's own, between one geom and each of some others."""
    model = mujoco.MjModel.from_xml_string(EMPTY.mjcf(body))
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    return np.array(
        [mujoco.mj_geomDistance(model, data, model.geom(first).id, model.geom(name).id, 5, None) for name in others]
    )


def hugging(body):
    """The left forearm is deep in the belly."""
    return posed(body, body.standing[2], left_shoulder=(-1.2, 1.1, -1.1), left_elbow=(0, 0, -1.7))


@pytest.mark.parametrize("height", [0.47, 0.56])
def test_hands_and_knees_that_were_captured_in_or_above_the_floor_rest_on_it(body, height):
    limbs = {"hip": (0, -1.5, 0), "knee": (0, 1.55, 0), "ankle": (0, 1, 0), "elbow": (0, 0, 0)}
    joints = {f"{side}_{role}": rotvec for role, rotvec in limbs.items() for side in ("left", "right")}
    crawl = posed(body, height, pelvis=(0, 1.5, 0), left_shoulder=(0, 0, -1.5), right_shoulder=(0, 0, 1.5), **joints)
    bearing = ["left_knee", "right_knee", "left_wrist", "right_wrist"]
    assert np.abs(distances(body, crawl, "ground", bearing)).max() > 0.04
    rested = rest_on_floor(body, np.tile(crawl, (20, 1)))[10]
    assert np.abs(distances(body, rested, "ground", bearing)).max() < 0.02
    assert distances(body, rested, "ground", body.names).min() > -0.03


def test_a_jump_that_floats_is_made_to_fall_as_gravity_says(body):
    jump = np.tile(body.standing, (60, 1))
    jump[20:41, 2] += 0.3 * (1 - np.linspace(-1, 1, 21) ** 2)
    positions, rotations = body.kinematics(rest_on_floor(body, jump))
    centre = np.average(positions + rotate(rotations, body.mass_centres), 1, body.masses)
    assert np.diff(centre[25:36, 2], 2) * 30**2 == pytest.approx(-9.81, abs=0.8)
    assert np.allclose(positions[[0, -1]], body.kinematics(body.standing)[0], atol=0.01)


def test_a_walk_is_left_as_it_is(body, walk):
    assert norm(body.kinematics(rest_on_floor(body, clear_arms(body, walk.qpos)))[0] - walk.body_pos).max() < 0.01
    rotations = body.kinematics(walk.qpos)[1]
    assert np.array_equal(mend_ankles(body, rotations), rotations)


@pytest.mark.parametrize("axis", [(0.926, 0, -0.377), (0, 0, 1)])
def test_a_foot_that_was_captured_upside_down_or_backwards_is_set_right(body, axis):
    right = body.kinematics(np.tile(body.standing, (30, 1)))[1]
    wrong = right.copy()
    foot = body.indices("left_ankle", "left_foot")
    wrong[10:20, foot] = wrong[10:20, foot] @ rotvec_to_matrix(np.pi * np.array(axis))
    assert np.abs(mend_ankles(body, wrong) - right).max() < 0.5


def test_the_overlap_of_arms_and_body_agrees_with_mujoco(body):
    rng = np.random.default_rng(0)
    pairs = body.arm_contacts
    for _ in range(3):
        qpos = posed(body, 1, **{name: rng.normal(size=3) for name in body.parts["arms"]})
        depths = pairs.overlap(*body.kinematics(qpos[None])).depth[0]
        for pair in np.argsort(-depths)[:3]:
            first, second = (body.names[link] for link in pairs.links[:, pair])
            assert depths[pair] == pytest.approx(-distances(body, qpos, first, [second])[0], abs=1e-6)


def test_an_arm_that_was_captured_inside_the_trunk_is_moved_out(body):
    clip = np.tile(hugging(body), (12, 1))
    cleared = clear_arms(body, clip)
    before, after = (body.arm_contacts.overlap(*body.kinematics(qpos)).depth.max() for qpos in (clip, cleared))
    assert before > 0.05 and after < 0.01
    assert arm_inside(body, clip).all() and not arm_inside(body, cleared).any()
    others = [link for link, name in enumerate(body.names) if name not in body.parts["left_arm"]]
    assert np.allclose(body.kinematics(cleared)[0][:, others], body.kinematics(clip)[0][:, others])


def test_an_arm_cannot_be_driven_into_the_trunk(body):
    simulator = Simulator(EMPTY.mjcf(body), 1)
    simulator.qpos[:] = body.standing
    quats = hugging(body)[body.quat_address[1:]]
    angles = 2 * np.arccos(quats[:, :1].clip(max=1))
    targets = (quats[:, 1:] * angles / np.maximum(np.sin(angles / 2), 1e-9)).reshape(1, -1)
    for _ in range(12):
        simulator.step(targets)
    assert 0 < body.arm_contacts.overlap(*body.kinematics(simulator.qpos)).depth.max() < 0.02
