"""The targets that training makes up must be ones that a person could keep to."""

import cmath

import numpy as np
import pytest
import torch

import maskmime
from maskmime.evaluation import quality
from maskmime.geometry.rotations import norm
from maskmime.learn.data import gaits
from maskmime.learn.data.idling import IdleOffsets, spreading
from maskmime.learn.data.key_poses import KEY_POSE_FRAMES, key_pose_motions
from maskmime.learn.features.kinematics import kinematics_of
from maskmime.motion.clip import Clip
from maskmime.motion.editing import looped, underside


def speed_of(qpos):
    return complex(*(qpos[-1, :2] - qpos[0, :2])) * 30 / (len(qpos) - 1)


@pytest.fixture(scope="module")
def run(body):
    qpos = maskmime.animate({"seconds": 5, "goals": [{"steer": {"speed": 3.3}}]}).qpos[90:]
    joints = body.kinematics(qpos)[0]
    joints -= joints[:, :1]
    period = 15 + norm(joints[15:28] - joints[0]).mean(1).argmin()
    return gaits.Run(speed_of(qpos).real, looped(body, qpos[: period + 1]))


@pytest.mark.parametrize("degrees", [90, 135, 180])
@pytest.mark.parametrize("speed", [0.5, 1.5])
def test_a_strafe_takes_few_steps_on_planted_feet_that_keep_apart(body, degrees, speed):
    qpos = gaits.strafe(body, velocity := cmath.rect(speed, np.radians(degrees)))
    joints = body.kinematics(qpos)[0]
    left, right = joints[:, body.indices(*body.joint_sets["feet"])].swapaxes(0, 1)
    assert speed_of(qpos) == pytest.approx(velocity, abs=0.03)
    assert 1.3 < quality.cadence(body, joints) < 3 and norm(left - right).min() > 0.15
    assert underside(body, qpos).min() > -0.02 and np.median(underside(body, qpos)) < 0.02


def test_sprints_pass_five_metres_a_second_and_leaps_fly_as_gravity_has_it(body, run):
    assert max(speed_of(qpos).real for qpos in gaits.sprints(body, [run])) > 5
    for qpos in gaits.leaps(body, [run])[::7]:
        heights = qpos[:, 2]
        flight = heights[gaits.LEAP_RUN_UP + 1 : gaits.LEAP_RUN_UP + 16]
        assert heights.max() - heights[:15].mean() > 0.3
        assert 2 * np.polyfit(np.arange(15) / 30, flight, 2)[0] == pytest.approx(-9.81, rel=0.15)


def test_a_way_into_a_key_pose_begins_standing_and_ends_in_a_pose_of_the_clip(body, walk):
    motions = key_pose_motions(body, [Clip(walk.qpos)] * 3, np.random.default_rng(0))
    poses = np.concatenate([walk.qpos, body.mirrored(walk.qpos)])[:, 7:]
    assert len(motions) > 2
    for qpos in motions:
        assert abs(qpos[0, 7:] - body.standing[7:]).max() < 1e-3 and underside(body, qpos).min() > -1e-6
        assert abs(poses - qpos[KEY_POSE_FRAMES, 7:]).max(1).min() < 1e-3


def test_only_pulls_that_part_the_legs_count_as_spreading(body):
    hips = [3 * (body.index(f"{side}_hip") - 1) for side in ("left", "right")]
    pulls = torch.zeros(2, len(body.authority))
    pulls[:, hips] = torch.tensor([[0.02, -0.02], [0.02, 0.02]])
    apart, sideways = (pulls @ spreading(body)).tolist()
    assert 0.01 < apart < 0.04 and sideways == pytest.approx(0, abs=1e-7)


def test_idling_begins_from_the_stance_and_moves_it_by_centimetres(body):
    kinematics = kinematics_of(body)
    points = IdleOffsets(kinematics)(torch.arange(0, 20, 0.5)[:, None])[:, : 3 * kinematics.points]
    assert not points[0].any() and 0.03 < points.abs().max() < 0.15
