import re
from contextlib import suppress

import numpy as np
import pybvh
import pytest
from tables import mutated

from maskmime import InputError
from maskmime.geometry.rotations import about_axis, rotvec_to_matrix
from maskmime.motion.clip import load_clip
from maskmime.motion.readers.bvh import read_bvh
from maskmime.motion.writers.bvh import write_bvh


def in_our_axes(body, names, centimetres):
    return centimetres[:, [list(names).index(name) for name in body.rig_names]][..., [2, 0, 1]] / 100


def test_another_reader_finds_the_joints_where_they_were(body, walk, walk_bvh):
    file = pybvh.read_bvh_file(walk_bvh)
    positions = in_our_axes(body, [node.name for node in file.nodes], file.node_positions())
    assert np.abs(positions - walk.body_pos).max() < 1e-4


def test_any_pose_survives_writing_and_reading(body, tmp_path):
    rng = np.random.default_rng(0)
    rotations = rotvec_to_matrix(rng.normal(size=(40, 24, 3)) * 2)
    rotations[:5, 0] = about_axis(2, rng.normal(size=5)) @ about_axis(1, np.pi / 2)
    qpos = body.qpos_from(rng.normal(size=(40, 3)), rotations)
    write_bvh(tmp_path / "a.bvh", body, qpos)
    read = read_bvh(tmp_path / "a.bvh")
    assert read.fps == 30
    assert (
        np.abs(in_our_axes(body, read.skeleton.names, read.posed().positions) - body.kinematics(qpos)[0]).max() < 1e-4
    )


def test_channels_do_not_jump_in_a_somersault_with_a_spin(body, tmp_path):
    turns = np.linspace(0, 9, 200)
    rotations = np.repeat((about_axis(1, turns) @ about_axis(2, turns))[:, None], 24, 1)
    write_bvh(tmp_path / "a.bvh", body, body.qpos_from(np.zeros((200, 3)), rotations))
    rows = np.loadtxt((tmp_path / "a.bvh").read_text().splitlines()[-200:])
    assert np.abs(np.diff(rows, axis=0)).max() < 10


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\t").replace("\n", "\n\n").encode(),
        lambda text: text.lower().replace(".", ",").encode(),
        lambda text: text.replace(" -", "-").replace("OFFSET-", "OFFSET -").encode(),
        lambda text: re.sub(r"\n\s*\{", " {", text).encode(),
    ],
)
def test_how_a_file_was_saved_changes_nothing(walk_bvh, tmp_path, resave):
    (tmp_path / "a.bvh").write_bytes(resave(walk_bvh.read_text()))
    assert np.array_equal(read_bvh(tmp_path / "a.bvh").posed().positions, read_bvh(walk_bvh).posed().positions)


@pytest.mark.parametrize("count", [0, 150, 152, 400])
def test_every_row_is_read_whatever_the_header_counts(walk_bvh, tmp_path, count):
    (tmp_path / "a.bvh").write_text(re.sub(r"Frames: \d+", f"Frames: {count}", walk_bvh.read_text()))
    read = read_bvh(tmp_path / "a.bvh")
    assert np.array_equal(read.rows, read_bvh(walk_bvh).rows)
    assert f"all 151 rows, though the header says {count}" in read.notes[0]


@pytest.mark.parametrize(
    ("name", "opening"), [("Spine{1}", "\n{"), ("{a b}Spine", "\n{"), ("Spine}", "\n{"), ("Spine{1}", " {")]
)
def test_a_name_may_hold_braces(walk_bvh, tmp_path, name, opening):
    (tmp_path / "a.bvh").write_text(re.sub(r"JOINT Spine\s+\{", f"JOINT {name}{opening}", walk_bvh.read_text()))
    read, plain = read_bvh(tmp_path / "a.bvh").skeleton, read_bvh(walk_bvh).skeleton
    assert read.parents == plain.parents and read.names[plain.names.index("Spine")] == name


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:900], "no MOTION"),
        (lambda text: text[:-200], r"line \d+: \d+ numbers"),
        (lambda text: re.sub(r"\S+\n$", "nan\n", text), r"line \d+: 'nan'"),
        (lambda text: re.sub(r"Time: \S+", "Time: 0", text), "Frame Time"),
        (lambda text: re.sub(r"Frames: \d+", "Frames: 99999999", text), "limit"),
        (lambda text: "\n".join(text.split("\n")[:-50])[:-2], "stops in row 102 of 151"),
        (lambda text: "HIERARCHY\nROOT a {\n" + "JOINT b {\n" * 5000 + "MOTION\n", "limit"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(walk_bvh, tmp_path, damage, message):
    (tmp_path / "a.bvh").write_text(damage(walk_bvh.read_text()))
    with pytest.raises(InputError, match=f"a.bvh: .*{message}"):
        read_bvh(tmp_path / "a.bvh")


@pytest.mark.filterwarnings("error")
def test_a_damaged_bvh_gives_a_motion_or_a_refusal(body, walk_bvh, tmp_path):
    rng, results = np.random.default_rng(0), []
    text = "".join(walk_bvh.read_text().replace("Frames: 151", "Frames: 4").splitlines(keepends=True)[:-147])
    for _ in range(60):
        (tmp_path / "a.bvh").write_text(mutated(text, rng), "utf-8")
        with suppress(InputError):
            results.append(load_clip(tmp_path / "a.bvh", body).qpos)
    assert 2 < len(results) < 50 and all(np.isfinite(qpos).all() for qpos in results)
