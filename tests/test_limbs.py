"""Limbs as inertial suits and depth cameras record them."""

from dataclasses import replace

import numpy as np
import pytest
import rigs
from scipy.spatial.transform import Rotation
from sources import distance, posed, take_of, turn, world_rotations

from maskmime.motion.clip import load_clip
from maskmime.motion.readers.bvh import read_bvh
from maskmime.motion.writers.bvh import write_channels


def locked(degrees):
    knees = dict.fromkeys(("left_knee", "right_knee"), turn("y", -degrees))
    return knees | {"left_elbow": turn("z", degrees), "right_elbow": turn("z", -degrees)}


@pytest.mark.parametrize(("degrees", "rest"), [(2, "t"), (6, "t"), (6, "none"), (14, "a")])
def test_a_joint_held_past_straight_does_not_turn_its_limb_round(body, tmp_path, degrees, rest):
    swing = turn("y", 15 * np.sin(np.arange(45) / 7))
    arms = {"left_shoulder": swing @ turn("x", -70), "right_shoulder": swing @ turn("x", 70)}
    take = posed(body, 45, **arms, **locked(degrees))
    clip = load_clip(rigs.write(tmp_path / "a.bvh", body, take, rigs.build(body), rest=rest), body)
    found = body.kinematics(clip.qpos)[1]
    found = found[:, :1].mT @ found
    assert np.degrees(Rotation.from_matrix(found.mT @ world_rotations(take)).magnitude()).max() < 30


@pytest.mark.parametrize("named", [True, False])
def test_a_trunk_bent_over_locked_knees_keeps_its_sides(body, tmp_path, named):
    hips = dict.fromkeys(("left_hip", "right_hip"), turn("y", -110))
    take = posed(body, 20, pelvis=turn("y", 110), **hips, **locked(8))
    joints = rigs.build(body)
    left_thigh = next(number for number, joint in enumerate(joints) if joint.link == "left_hip")
    if not named:
        joints = [replace(joint, name=joint.name and f"bone{number}") for number, joint in enumerate(joints)]
    clip = load_clip(rigs.write(tmp_path / "a.bvh", body, take, joints), body)
    assert f"left leg {joints[left_thigh].name} >" in clip.assumed


@pytest.mark.parametrize("bones", [("Leg",), ("Foot", "ForeArm", "Hand")])
def test_bones_may_vary_in_length(body, walk, tmp_path, bones):
    take = take_of(body, walk.qpos[30:100])
    source = read_bvh(rigs.write(tmp_path / "a.bvh", body, take, rigs.build(body), six=True))
    rows = source.rows.copy()
    for name in (f"mixamorig7:{side}{bone}" for side in ("Left", "Right") for bone in bones):
        columns = source.local.columns(source.skeleton.names.index(name), "position")[1]
        rows[:, columns] *= 1 + 0.12 * np.sin(np.arange(len(rows)))[:, None]
    write_channels(tmp_path / "a.bvh", source.local.hierarchy, rows, 30)
    assert distance(body.kinematics(load_clip(tmp_path / "a.bvh", body).qpos)[0], take.body_pos) < 0.04
