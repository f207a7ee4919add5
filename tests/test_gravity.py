"""Which way is up, whether the world is level, and whether the performer travels."""

import numpy as np
import pytest
import rigs
from sources import Y_DOWN, Y_UP, distance, posed, read_arrays, smpl_arrays, take_of, turn

from maskmime.motion.clip import load_clip
from maskmime.motion.hints import load_hints

Z_DOWN = np.diag([1, -1, -1])
ARMS_UP = {"left_shoulder": turn("x", 80), "right_shoulder": turn("x", -80)}


@pytest.fixture(scope="module")
def stroll(body, walk):
    return take_of(body, walk.qpos[30:120])


@pytest.fixture
def as_bvh(body, tmp_path):
    def read(take, mapping=None, **habits):
        path = rigs.write(tmp_path / "a.bvh", body, take, rigs.build(body), **habits)
        clip = load_clip(path, body, load_hints(mapping))
        return body.kinematics(clip.qpos)[0], clip.assumed

    return read


def head_height(body, joints):
    """Above the pelvis."""
    return np.median(joints[:, body.index("head"), 2] - joints[:, 0, 2])


def travel(joints):
    return np.linalg.norm(joints[-1, 0, :2] - joints[0, 0, :2])


@pytest.mark.parametrize(("axes", "up"), [(Z_DOWN, "-z"), (Y_DOWN, "-y"), (Y_UP, "+y")])
def test_a_cartwheel_begins_on_its_feet_whichever_way_the_world_lies(body, tmp_path, axes, up):
    roll = np.interp(np.arange(100), [25, 75], [0, 360])
    legs = {"left_hip": turn("x", 25), "right_hip": turn("x", -25)}
    take = posed(body, 100, pelvis=turn("z", 30) @ turn("x", roll), **legs, **ARMS_UP)
    joints, assumed = read_arrays(body, tmp_path, smpl_arrays(body, take, axes))
    assert f"up {up}" in assumed and head_height(body, joints[:20]) > 0.5 and head_height(body, joints[48:53]) < -0.5


@pytest.mark.parametrize("axes", [rigs.Y_UP, rigs.Z_UP])
def test_a_handstand_stays_on_its_hands(body, as_bvh, axes):
    sway = 20 * np.sin(np.arange(75) / 9)
    legs = {"left_hip": turn("y", sway - 15), "right_hip": turn("y", -sway - 10), "left_knee": turn("y", 30)}
    joints, _ = as_bvh(posed(body, 75, pelvis=turn("x", 180), **legs, **ARMS_UP), axes=axes)
    assert head_height(body, joints) == pytest.approx(-0.58, abs=0.04)


@pytest.mark.parametrize(
    ("axes", "pitch", "roll"), [(Y_DOWN, 20, 0), (Y_DOWN, -12, 6), (Y_DOWN, 35, 0), (Y_UP, 20, 0), (Y_UP, 0, 13)]
)
def test_a_cameras_tilt_is_levelled(body, stroll, tmp_path, axes, pitch, roll):
    camera = turn("x", pitch) @ turn("z", roll) @ axes
    arrays = smpl_arrays(body, stroll, camera, camera @ [3, 0, -1.5])
    joints, assumed = read_arrays(body, tmp_path, arrays)
    assert "levelled" in assumed and distance(joints, stroll.body_pos) < 0.045
    assert distance(read_arrays(body, tmp_path, arrays, tilt="keep")[0], stroll.body_pos) > 0.05


def test_a_level_world_and_a_true_path_are_left_alone(body, as_bvh, stroll):
    bow = np.interp(np.arange(60), [0, 20], [0, -45])
    bowing = posed(body, 60, pelvis=turn("y", -bow), left_hip=turn("y", bow), right_hip=turn("y", bow))
    for take in (stroll, bowing):
        assumed = as_bvh(take, shift=(3, 0, -1))[1]
        assert "levelled" not in assumed and "rebuilt" not in assumed


@pytest.mark.parametrize("keeps_sway", [False, True])
def test_a_walk_in_place_gets_its_path_back(body, as_bvh, walk, keeps_sway):
    qpos = walk.qpos[20:80].copy()
    qpos[:, :2] -= np.linspace(qpos[0, :2], qpos[-1, :2], len(qpos)) if keeps_sway else qpos[:, :2]
    joints, assumed = as_bvh(take_of(body, qpos), fps=60)
    assert "rebuilt the path" in assumed and travel(joints) == pytest.approx(travel(walk.body_pos[20:80]), rel=0.07)
    assert "rebuilt" not in as_bvh(take_of(body, qpos), {"root_motion": "keep"})[1]
