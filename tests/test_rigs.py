"""Whatever the rig and its conventions, the same motion comes in."""

import re
from dataclasses import replace
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pybvh
import pytest
import rigs

import maskmime
from maskmime import InputError
from maskmime.geometry.rotations import about_axis, norm
from maskmime.motion.clip import load_clip, pose_arrays
from maskmime.motion.hints import load_hints
from maskmime.motion.readers.bvh import read_bvh

HABITS = {
    "xsens": {"order": "YXZ", "fps": 240},
    "neuron": {"six": True, "fps": 60},
    "bandai": {"rest": "none", "ground_node": True},
    "mocopi": {"six": True, "fps": 50, "unit": 1},
    "daz": {"t_pose": True, "fps": 120},
    "biped": {"axes": rigs.Z_UP, "unit": 0.0254, "rest": "a"},
}


@pytest.fixture
def imported(body, walk, tmp_path):
    def run(joints=None, take=walk, mapping=None, **habits):
        path = rigs.write(tmp_path / "a.bvh", body, take, joints or rigs.build(body), **habits)
        clip = load_clip(path, body, load_hints(mapping))
        return body.kinematics(clip.qpos)[0], clip.assumed

    return run


def distance(first, second):
    return norm(first - second).mean()


@pytest.mark.parametrize("producer", rigs.PRODUCERS)
@pytest.mark.parametrize("disguise", ["", "nameless", "twist"])
def test_every_producers_rig_gives_the_motion(body, walk, imported, producer, disguise):
    joints = rigs.build(body, producer, twist=disguise == "twist", fingers=producer == "mixamo")
    if disguise:
        joints = [replace(joint, name=joint.name and f"bone {number}") for number, joint in enumerate(joints)]
    habits = HABITS.get(producer, {})
    positions, assumed = imported(joints, **habits)
    assert positions.shape == walk.body_pos.shape and distance(positions, walk.body_pos) < 0.04
    assert f"rest pose {habits.get('rest', 't')}" in assumed.lower() and ("dropped" in assumed) == ("t_pose" in habits)


@pytest.mark.parametrize("seed", range(12))
def test_unit_axes_channels_and_rate_change_nothing(imported, seed):
    rng = np.random.default_rng(seed)
    axes = rng.permutation(np.eye(3)) * rng.choice([-1, 1], 3)
    habits = {
        "unit": rng.choice([1, 0.001, 0.0254, 0.056444, 0.37]),
        "axes": axes * np.linalg.det(axes),
        "order": "".join(rng.choice(list(permutations("XYZ")))),
        "six": bool(seed % 2),
        "fps": rng.choice([24, 30, 50, 60, 100, 120]),
        "t_pose": seed % 3 == 0,
        "shift": (0, 0, rng.uniform(-2, 2)),
    }
    assert distance(imported(**habits)[0], imported()[0]) < 0.005


def test_what_was_assumed_is_told(imported):
    assumed = imported(unit=1, axes=rigs.Z_UP, fps=100, shift=(0, 0, 0.5))[1]
    assert re.search(r"100 fps, unit m .*up \+z, facing -y, floor at 0\.(49|5)", assumed)
    assert "left leg mixamorig7:LeftUpLeg > mixamorig7:LeftLeg > mixamorig7:LeftFoot" in assumed


@pytest.mark.parametrize("axes", [rigs.Y_UP, rigs.Z_UP])
@pytest.mark.parametrize("turn", [0, np.pi / 2, 2.5])
def test_someone_lying_down_throughout_is_not_stood_up(body, imported, axes, turn):
    qpos = np.tile(body.placed(body.lying, about_axis(2, turn), np.zeros(3)), (20, 1))
    lying = SimpleNamespace(**pose_arrays(body, qpos))
    assert imported(take=lying, axes=axes)[0][..., 2].max() < 0.4


def test_names_that_lie_about_sides_lose_to_geometry(body, imported):
    swapped = [
        replace(j, name=re.sub("Left|Right", lambda m: "Left" if m[0] == "Right" else "Right", j.name))
        for j in rigs.build(body)
    ]
    assert distance(imported(swapped)[0], imported()[0]) < 0.001


def test_each_guess_can_be_overridden(body, imported):
    plain = imported()[0]
    assert np.allclose(imported(mapping={"facing": "-z"})[0], plain * [-1, -1, 1], atol=1e-3)
    assert np.ptp(imported(mapping={"up": "x"})[0][0, :, 2]) < 0.8
    assert imported(mapping={"floor": -30})[0][..., 2].min() > 0.25
    assert len(imported(mapping={"source_fps": 15})[0]) == 2 * len(plain) - 1
    assert len(imported(t_pose=True, mapping={"first_frame": "keep"})[0]) == len(plain) + 1
    assumed = imported(mapping={"rest": "none", "unit": "in", "joints": {"head": "neck"}})[1]
    assert all(words in assumed for words in ("rest pose none", "unit in", "head mixamorig7:Neck"))


def test_flags_override_a_mapping_file(cli, walk_bvh, tmp_path):
    (tmp_path / "map.yaml").write_text("unit: mm\nsource_fps: 10\njoints: {left_wrist: LeftHand}")
    status, printed = cli(
        "convert", walk_bvh, "-o", tmp_path / "a.npz", "--mapping", tmp_path / "map.yaml", "--source-fps", 60
    )
    assert status == 0 and "60 fps, unit mm" in printed and len(np.load(tmp_path / "a.npz")["qpos"]) == 76


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"joints": {"left_knee": "Patella"}}, "no such joint.*LeftLeg"),
        ({"joints": {"left_knee": "RightLeg", "left_ankle": "LeftFoot"}}, "do not form one"),
        ({"joints": {"tail": "Hips"}}, "left_hip"),
        ({"up": "z", "facing": "-z"}, "cannot face"),
        ({"up": "sky"}, r"\+x"),
    ],
)
def test_a_wrong_mapping_is_explained(imported, mapping, message):
    with pytest.raises(InputError, match=message):
        imported(mapping=mapping)


def test_a_snake_is_no_humanoid(body, imported):
    snake = [rigs.Joint(f"s{i}", i - 1, "pelvis", np.array([0, 0, 0.1 * i])) for i in range(20)]
    with pytest.raises(InputError, match=r"a.bvh: no humanoid.*--mapping"):
        imported(snake)


@pytest.mark.parametrize(
    ("written", "rate"), [("0.017", 60), (".0083333", 120), ("0.033367", 29.97), ("0.04", 25), ("0.1", 10)]
)
def test_a_rounded_frame_time_means_its_rate(walk_bvh, tmp_path, written, rate):
    (tmp_path / "a.bvh").write_text(re.sub(r"Time: \S+", f"Time: {written}", walk_bvh.read_text()))
    assert read_bvh(tmp_path / "a.bvh").fps == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize(
    "habits", [{"fps": 100, "order": "YXZ"}, {"rest": "none", "ground_node": True, "axes": rigs.Z_UP, "six": True}]
)
def test_a_result_goes_back_on_the_users_own_skeleton(body, cli, walk, tmp_path, habits):
    joints = rigs.build(body, fingers=True, twist=True)
    source = rigs.write(tmp_path / "in.bvh", body, walk, joints, unit=0.03, shift=(2, 1, 0.2), **habits)
    assert cli("track", source, "-o", tmp_path / "out.bvh", "--keep-skeleton")[0] == 0
    assert source.read_text().partition("MOTION")[0] == (tmp_path / "out.bvh").read_text().partition("MOTION")[0]
    before, after = read_bvh(source), read_bvh(tmp_path / "out.bvh")
    assert after.fps == before.fps and 0.003 < 0.03 * distance(before.posed().positions, after.posed().positions) < 0.06
    finger = before.local.columns(before.skeleton.names.index("mixamorig7:Fingerleft1"), "rotation")[1]
    assert np.ptp(before.rows[:, finger]) > 40 and np.allclose(before.rows[:, finger], after.rows[:, finger], atol=1e-4)

    # It is the simulated motion that was written, not the source.
    simulated = maskmime.track(source).body_pos
    again = body.kinematics(load_clip(tmp_path / "out.bvh", body).qpos)[0]
    assert distance(again, simulated) < 0.025


def test_the_users_skeleton_can_be_written_at_another_rate(body, walk, tmp_path):
    source = rigs.write(tmp_path / "in.bvh", body, walk, rigs.build(body), fps=60)
    maskmime.convert(source, tmp_path / "out.bvh", fps=20, keep_skeleton=True)
    before, after = (pybvh.read_bvh_file(path).node_positions() for path in (source, tmp_path / "out.bvh"))
    assert distance(before[::3], after) < 3
