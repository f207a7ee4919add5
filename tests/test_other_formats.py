"""ASF/AMC, SMPL, HumanML3D and headset recordings."""

import zipfile

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import maskmime
from maskmime import InputError, files
from maskmime.geometry.rotations import norm, quat_to_matrix
from maskmime.motion.clip import load_clip
from maskmime.motion.hints import Hints
from maskmime.motion.readers.acclaim import read_amc
from maskmime.motion.readers.headset import COLUMNS, JOINTS, read_headset

ASF = """# two bones
:units
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
  orientation 0 0 0
:bonedata
  begin
    name upper
    direction 0 -1 0
    length 2
    axis 0 90 0 XYZ
    dof rx rz
    limits (-90 90)
           (-90 90)
  end
  begin
    name lower
    direction 0 -1 0
    length 1
    axis 0 0 0 XYZ
  end
:hierarchy
  begin
    root upper
    upper lower
  end
"""
AMC = ":FULLY-SPECIFIED\n:DEGREES\n1\nroot 1 5 0 0 0 0\nupper 90 0\n2\nroot 1 5 0 90 90 0\nupper 0 0\n"


def acclaim(folder, asf=ASF, amc=AMC):
    (folder / "07.ASF").write_text(asf)
    (folder / "other.asf").write_text("")
    (folder / "07_01.amc").write_text(amc)
    return read_amc(folder / "07_01.amc")


def test_amc_poses_worked_by_hand(tmp_path):
    # The bone's X is the world's -Z, so a quarter turn about it swings "down" to -X. The root turns about X, then Y.
    tips = acclaim(tmp_path).posed().positions[:, -1]
    assert np.allclose(tips, [[-2, 5, 0], [-2, 5, 0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amc": ""}, "no frames"),
        ({"amc": AMC[:-10]}, r"line 7: .*cut short"),
        ({"amc": AMC.replace("upper 90", "upper nan")}, "line 5: 'nan'"),
        ({"amc": AMC.replace("upper 90", "tail 90")}, "line 5: unexpected 'tail'"),
        ({"amc": AMC.replace("upper 90 0", "upper 90")}, "line 5: 2 numbers"),
        ({"asf": ASF[:200]}, r"07.ASF: line \d+"),
        ({"asf": ASF.replace("upper lower", "upper lower\nlower upper")}, "two parents"),
    ],
)
def test_bad_acclaim_files_are_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        acclaim(tmp_path, **change)


@pytest.fixture(scope="module")
def smpl(walk, tmp_path_factory):
    path = tmp_path_factory.mktemp("smpl") / "walk.smpl.npz"
    walk.save(path, fps=60)
    return dict(np.load(path, allow_pickle=False))


def test_smpl_parameters_mean_what_smpl_means(walk, smpl):
    assert smpl["poses"].shape == (301, 72) and smpl["mocap_framerate"] == 60
    root = Rotation.from_rotvec(smpl["poses"][0, :3])
    assert np.allclose(root.apply([[0, 1, 0], [0, 0, 1]]), [[0, 0, 1], [1, 0, 0]])
    # Knees bend about +X, and the left arm hangs by turning about -Z.
    assert smpl["poses"][:, 3 * 4].mean() > 0.15 and smpl["poses"][0, 3 * 16 + 2] < -1
    assert np.allclose(smpl["trans"][::2], walk.body_pos[:, 0])


def y_up(arrays):
    turn = Rotation.from_matrix(np.eye(3)[[1, 2, 0]])
    root = (turn * Rotation.from_rotvec(arrays["root_orient"])).as_rotvec()
    return {
        "poses": np.hstack([root, arrays["pose_body"]]),
        "trans": turn.apply(arrays["trans"]) - [0, 1.2, 0],
        "mocap_framerate": 60,
    }


@pytest.mark.parametrize(
    "variant",
    [
        lambda a: a,
        lambda a: a | {"poses": np.pad(a["poses"][:, :66], ((0, 0), (0, 90)), constant_values=0.4), "gender": b"male"},
        lambda a: {
            "trans": a["trans"],
            "root_orient": a["root_orient"],
            "pose_body": a["pose_body"],
            "mocap_frame_rate": [60.0],
        },
        lambda a: a | {"poses": np.pad(a["poses"][:, :66], ((0, 0), (0, 99))), "markers": np.array([{}], object)},
        y_up,
    ],
)
def test_smpl_variants_give_the_motion(body, walk, smpl, tmp_path, variant):
    np.savez(tmp_path / "a.npz", **variant(smpl))
    assert norm(body.kinematics(load_clip(tmp_path / "a.npz", body).qpos)[0] - walk.body_pos).mean() < 0.03


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mocap_framerate": None}, "--fps"),
        ({"mocap_framerate": 0}, "rate of 0"),
        ({"trans": np.zeros((7, 3))}, "7 frames"),
        ({"poses": np.full((301, 72), np.nan)}, "frame 0 of poses"),
        ({"poses": np.zeros((301, 10))}, "rows of"),
        ({"poses": np.array([{}], object)}, "pickled"),
    ],
)
def test_bad_smpl_is_refused(cli, smpl, tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **{key: value for key, value in (smpl | change).items() if value is not None})
    status, printed = cli("convert", tmp_path / "a.npz", "-o", tmp_path / "out.bvh")
    assert status == 2 and message in printed and "a.npz" in printed and not (tmp_path / "out.bvh").exists()


def test_a_missing_smpl_rate_can_be_given(cli, smpl, tmp_path):
    np.savez(tmp_path / "a.npz", poses=smpl["poses"], trans=smpl["trans"])
    assert cli("import", tmp_path / "a.npz", "-o", tmp_path / "out", "--fps", 60)[0] == 0
    assert len(np.load(tmp_path / "out/a.npz")["qpos"]) == 151


def test_an_archive_that_inflates_past_the_limit_is_refused(body, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "MAX_ARCHIVE_BYTES", files.MEGABYTE)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("poses.npy", bytes(2 * files.MEGABYTE))
    with pytest.raises(InputError, match="inflates"):
        load_clip(tmp_path / "a.npz", body)


def test_amass_with_humanml3d_imports_as_it_is(body, cli, smpl, tmp_path):
    root = tmp_path / "amass"
    for folder in ("KIT/3", "KIT/4", "TotalCapture/s1", "texts"):
        (root / folder).mkdir(parents=True)
    for name in ("KIT/3/walk_poses", "KIT/4/walk_poses", "TotalCapture/s1/a_b_stageii"):
        np.savez(root / name, **smpl)
    np.savez(root / "KIT/3/shape", betas=np.zeros(16), gender="male")
    rows = [
        "KIT/3/walk_poses.npy,20,80,000001",
        "KIT/3/walk_poses.npy,20,80,M000001",
        "TotalCapture/s1/a b_poses.npy,0,40,000002",
    ]
    (root / "index.csv").write_text(
        "source_path,start_frame,end_frame,new_name\n" + "".join(f"./pose_data/{row}.npy\n" for row in rows)
    )
    texts = {
        "000001": "a man walks.#a/DET#0.0#0.0\nhe turns left#he/PRON#1.5#2.5\n",
        "M000001": "he turns right##0#0",
        "000002": "go##0#0",
    }
    for name, text in texts.items():
        (root / f"texts/{name}.txt").write_text(text)
    (root / "test.txt").write_text("000002\n")
    status, printed = cli("import", root, "-o", tmp_path / "out")
    assert status == 0 and "3 clips imported, 2 of them in an index; 1 skipped" in printed and "shape.npz" in printed
    first, unlisted, trimmed = (load_clip(path, body) for path in sorted((tmp_path / "out").rglob("*.npz")))
    assert first.caption == "a man walks." and first.segments == (("a man walks.", 1, 4), ("he turns left", 2.5, 3.5))
    assert (unlisted.caption, trimmed.segments, trimmed.split) == ("", (("go", 1, 3),), "test")


def headset_text(body, take, axes=None, scale=1.0):
    axes = np.eye(3) if axes is None else np.array(axes)
    positions = take.body_pos[:, body.indices(*JOINTS)] @ axes.T * scale
    quats = Rotation.from_matrix(axes @ quat_to_matrix(take.body_quat[:, body.index("head")]) @ axes.T).as_quat(
        scalar_first=True
    )
    rows = np.column_stack([np.arange(len(quats)) / 30 + 100, positions.reshape(-1, 9), quats])
    return ",".join(COLUMNS) + "\n" + "".join(",".join(f"{value:.6f}" for value in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode(),
        lambda text: (
            "Take 7; morning\r\n\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n")
        ).encode("utf-16"),
        lambda text: b"\xef\xbb\xbf" + text.upper().replace(",", "\t").replace("_", " ").encode(),
        lambda text: "".join(
            '"' + line.replace(",", '","').replace(".", ",") + '","x"\n' for line in text.split()
        ).encode(),
        lambda text: (
            text.replace("time", "Time (s)").replace("head_q", "HMD.rot.").replace("_hand_", "Controller.pos.").encode()
        ),
    ],
)
def test_how_a_recording_was_saved_changes_nothing(body, walk, tmp_path, resave):
    (tmp_path / "a.csv").write_bytes(resave(headset_text(body, walk)))
    assert np.allclose(
        read_headset(tmp_path / "a.csv", body).positions, walk.body_pos[:, body.indices(*JOINTS)], atol=1e-4
    )


@pytest.mark.parametrize(
    ("axes", "scale", "words"),
    [
        ([[0, -1, 0], [0, 0, 1], [-1, 0, 0]], 1, "up +y, facing -z, right"),
        ([[0, -1, 0], [0, 0, 1], [1, 0, 0]], 100, "up +y, facing +z, left"),
    ],
)
def test_openxr_and_unity_axes_are_recognised(body, tmp_path, axes, scale, words):
    hands = [
        {"reach": {"joint": f"{side}_hand", "position": [0.4, y, 1.1]}} for side, y in (("left", 0.2), ("right", -0.2))
    ]
    take = maskmime.animate({"seconds": 5, "goals": hands})
    (tmp_path / "a.csv").write_text(headset_text(body, take, axes, scale))
    recording = read_headset(tmp_path / "a.csv", body)
    assert words in recording.assumed and np.allclose(
        recording.positions, take.body_pos[:, body.indices(*JOINTS)], atol=1e-4
    )
    assert np.allclose(np.abs((recording.head_quats * take.body_quat[:, body.index("head")]).sum(1)), 1, atol=1e-5)


def test_a_recording_is_tracked_and_followed(body, walk, tmp_path):
    (tmp_path / "a.csv").write_text(headset_text(body, walk))
    take, links = maskmime.track(tmp_path / "a.csv"), body.indices(*JOINTS)
    assert take.report.fell_at is None and norm(take.body_pos - walk.body_pos)[:, links].mean() < 0.045
    assert np.allclose(take.ref_body_pos[:, links], walk.body_pos[:, links], atol=1e-4)
    followed = maskmime.animate({"start": {"position": [3, 0]}, "goals": [{"follow": {"clip": tmp_path / "a.csv"}}]})
    assert norm(followed.body_pos[-1, links] - walk.body_pos[-1, links] - [3, 0, 0]).mean() < 0.1
    with pytest.raises(InputError, match="only the head and hands"):
        maskmime.track(tmp_path / "a.csv", joints="feet")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "empty"),
        (lambda text: text.replace("head_qw", "other"), "must have head_qw"),
        (lambda text: text[:-30], "line 152: head_q. is missing"),
        (lambda text: text.replace("100.033333", "nan"), "line 3: time is 'nan'"),
        (lambda text: text.replace("100.033333", "#N/A"), "line 3: time is '#N/A'"),
        (lambda text: text.replace("100.066667", "99"), "line 4: time goes backwards"),
        (lambda text: text.replace("105.000000", "9e9"), "line 152: past the limit"),
        (lambda text: text.replace(".", ","), "line 2: .*decimal commas"),
    ],
)
def test_a_bad_recording_is_refused(body, walk, tmp_path, damage, message):
    (tmp_path / "a.csv").write_text(damage(headset_text(body, walk)))
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        read_headset(tmp_path / "a.csv", body)


def test_a_tall_wearer_is_scaled_to_our_height_unless_the_unit_is_given(body, walk, tmp_path):
    (tmp_path / "a.csv").write_text(headset_text(body, walk, scale=1.2))
    scaled, as_is = (read_headset(tmp_path / "a.csv", body, hints) for hints in (Hints(), Hints(unit=1)))
    assert "scaled by 0.8" in scaled.assumed and scaled.positions[:, 0, 2].max() < 1.6 < as_is.positions[:, 0, 2].min()
