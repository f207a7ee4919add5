"""Trims, loops and locomotion sets, judged from the files that are written."""

import json

import characters
import numpy as np
import pytest
from characters import DWARF, Glb, Shape, needs_validator

import maskmime
from maskmime.control.locomotion import locomotion

TRAVELS = {
    "idle": (0, 0),
    "walk": (1.2, 0),
    "run": (3, 0),
    "walk_backward": (-0.7, 0),
    "strafe_left": (0.45j, 0),
    "strafe_right": (-0.45j, 0),
    "turn_left": (0, 90),
    "turn_right": (0, -90),
}


@pytest.fixture(scope="module")
def stroll():
    return maskmime.animate({"seconds": 6, "start": {"facing": 40}, "goals": [{"steer": {"direction": 40}}]})


@pytest.fixture(scope="module")
def plain_set():
    return locomotion()


def saved(take, folder, **options):
    take.save(folder / "out.npz", **options)
    return dict(np.load(folder / "out.npz"))


def bends(positions):
    """The largest acceleration of any joint in each frame, in metres a frame squared."""
    return np.linalg.norm(np.diff(positions, 2, 0), axis=2).max(1)


def bends_round(positions):
    """The same for a straight loop played twice. The first is the seam's."""
    stride = (positions[-1] - positions[0]).mean(0)
    return bends(np.concatenate([positions[-2:-1] - stride, positions]))


def slide(soles):
    """The mean speed in m/s of a foot's slowest point, while it is on the floor. The last axis is up."""
    down = soles[..., 2].min(1) < 0.004
    return 30 * np.linalg.norm(np.diff(soles, axis=0), axis=2).min(1)[down[1:] & down[:-1]].mean()


def left_slide(body, qpos):
    return slide(body.sole_points(qpos)[:, :4])


def test_a_loop_closes_with_no_kink_and_no_added_slide(body, stroll, tmp_path):
    loop = saved(stroll, tmp_path, loop=True)
    positions = loop["body_pos"]
    stride = positions[-1] - positions[0]
    assert np.abs(stride - stride[0]).max() < 1e-5
    assert np.allclose(stride[0] * 30 / (len(positions) - 1), [1.2, 0, 0], atol=0.08)
    assert 25 < len(positions) < 45
    assert bends_round(positions)[0] < np.percentile(bends(stroll.body_pos[60:150]), 75)
    assert left_slide(body, loop["qpos"]) < left_slide(body, stroll.qpos[60:150]) + 0.01
    assert "ctrl" not in loop


def test_a_loop_on_a_rig_closes_too(stroll, tmp_path):
    nodes = characters.write(tmp_path / "hero.glb", characters.skeleton("unreal", DWARF))
    played = []
    for options in ({"loop": True}, {"trim": (2, 5)}):
        stroll.save(tmp_path / "out.glb", rig=tmp_path / "hero.glb", **options)
        glb = Glb(tmp_path / "out.glb")
        world = glb.play()
        soles = glb.skinned(world, [nodes["left_ankle"], nodes["left_foot"]])[..., [2, 0, 1]]
        played.append((world[..., :3, 3][:, list(nodes.values())], slide(soles)))
    (loop, loop_slide), (whole, whole_slide) = played
    assert np.abs(loop[-1] - loop[0] - (loop[-1, 0] - loop[0, 0])).max() < 1e-4
    assert bends_round(loop)[0] < np.percentile(bends(whole), 75)
    assert loop_slide < whole_slide + 0.01


def test_in_place_takes_out_the_travel_and_nothing_else(stroll, tmp_path):
    loop = saved(stroll, tmp_path, loop=True, in_place=True)["body_pos"]
    assert np.abs(loop[-1] - loop[0]).max() < 1e-5
    assert np.abs(loop[:, 0, :2]).max() < 0.08
    qpos = saved(stroll, tmp_path, in_place=True)["qpos"]
    assert np.abs(qpos[:, :2]).max() < 0.25
    assert np.allclose(qpos[:, 2:], stroll.qpos[:, 2:], atol=1e-6)


def test_a_trim_keeps_those_steps_of_the_simulation(stroll, tmp_path):
    cut = saved(stroll, tmp_path, trim=(1, 2.5))
    assert np.array_equal(cut["qpos"], stroll.qpos[30:76])
    assert np.array_equal(cut["qvel"], stroll.qvel[30:76])
    assert np.array_equal(cut["ctrl"], stroll.ctrl[30:75])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--trim 0 1 --loop", "--loop found no cycle"),
        ("--trim 2 2.2 --loop", "--loop needs at least 0.4 s"),
        ("--trim 3 1", "TO after it"),
        ("--trim 1 9", "its times run from 0 to 6 s"),
        ("--trim 0 nan", "give two times"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(cli, stroll, tmp_path, flags, message):
    stroll.save(tmp_path / "take.npz")
    status, said = cli("convert", tmp_path / "take.npz", "-o", tmp_path / "out.glb", *flags.split())
    assert status == 2 and message in said
    assert not (tmp_path / "out.glb").exists()


def test_the_ground_and_the_props_can_be_left_out(cli, tmp_path):
    maskmime.animate({"seconds": 0.2, "objects": [{"kind": "chair", "position": [2, 0]}]}).save(tmp_path / "take.npz")
    meshes = []
    for flags in ((), ("--no-scenery",)):
        assert cli("convert", tmp_path / "take.npz", "-o", tmp_path / "out.glb", *flags)[0] == 0
        meshes.append([mesh["name"] for mesh in Glb(tmp_path / "out.glb").json["meshes"]])
    assert len(meshes[0]) > 2 and meshes[1] == ["Mannequin"]


def test_each_clip_of_a_set_moves_as_its_name_and_its_marks_say(plain_set, tmp_path):
    nodes = characters.write(tmp_path / "hero.glb", characters.skeleton("unreal", Shape()))
    plain_set.save(tmp_path / "set.glb", rig=tmp_path / "hero.glb", json=tmp_path / "set.json")
    glb, clips = Glb(tmp_path / "set.glb"), json.loads((tmp_path / "set.json").read_text())["clips"]
    assert [animation["name"] for animation in glb.json["animations"]] == list(TRAVELS) == list(clips)
    for index, (name, (velocity, turn)) in enumerate(TRAVELS.items()):
        world, extras = glb.play(index), glb.json["animations"][index]["extras"]
        frames, root = len(world) - 1, world[:, nodes["root"]]
        about_root = np.linalg.inv(root)[:, None] @ world[:, list(nodes.values())]
        assert np.abs(about_root[-1] - about_root[0]).max() < 1e-3, name
        travel = (root[-1, [2, 0], 3] - root[0, [2, 0], 3]) @ [1, 1j] * 30 / frames
        turned = root[-1, :3, :3] @ root[0, :3, :3].T
        assert abs(travel - velocity) < 0.12 + 0.05 * abs(velocity), name
        assert np.degrees(np.arctan2(turned[0, 2], turned[2, 2])) * 30 / frames == pytest.approx(turn, abs=10)
        assert extras["velocity"] == pytest.approx(clips[name]["velocity"], abs=1e-3)
        assert extras["velocity"]["forward"] == pytest.approx(travel.real, abs=0.05)
        for side, spans in extras["foot_contacts"].items():
            heights = glb.skinned(world, [nodes[f"{side}_ankle"], nodes[f"{side}_foot"]])[:-1, :, 1].min(1)
            shares = (np.arange(frames) + 0.5) / frames
            marked = np.any([(start < shares) & (shares < end) for start, end in spans], 0)
            assert np.median(np.abs(heights[marked])) < 0.005, name
            assert marked.all() if name == "idle" else heights[~marked].max() > 0.015, name
            assert marked[0] or side == "right", name


def test_an_idle_hangs_its_arms_and_is_not_frozen(plain_set, tmp_path):
    plain_set.save(tmp_path / "set.glb")
    glb = Glb(tmp_path / "set.glb")
    at = glb.play(0)[:, :, :3, 3]
    assert at[:, [glb.node("LeftHand"), glb.node("RightHand")], 1].max() < 1
    assert 0.005 < np.ptp(at[:, glb.node("Head")], axis=0).max() < 0.08


@needs_validator
def test_the_command_makes_a_valid_set_in_a_manner(cli, tmp_path):
    status, said = cli("locomotion", "walk like an old man", "-o", tmp_path / "set.glb", "--in-place", "--fps", 24)
    assert status == 0 and "manner: walk like an old man" in said
    glb = Glb(tmp_path / "set.glb")
    for index in range(len(TRAVELS)):
        world = glb.play(index)
        assert np.abs(world[-1] - world[0]).max() < 1e-4
        assert world[:, glb.node("Head"), 1, 3].mean() < 1.47, "upright, it is at 1.56 m"
    assert characters.validate(tmp_path / "set.glb") == [[]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "set.bvh"], "cannot hold several animations"),
        (["-o", "set.glb", "--json", "set.txt"], "--json names a .json file"),
        (["-o", "set.glb", "--rig", "absent.glb"], "absent.glb"),
        (["jump", "-o", "set.glb"], "cannot be done while walking"),
    ],
)
def test_a_set_that_cannot_be_made_is_refused(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    status, said = cli("locomotion", *words)
    assert status == 2 and message in said
    assert not list(tmp_path.iterdir())
