"""Robots' motion files, in and out, on the example's robot, which needs no download."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tables import mutated, mutated_arrays, table_text

from maskmime import InputError
from maskmime.body import load_body
from maskmime.geometry.rotations import about_axis
from maskmime.motion.clip import load_clip
from maskmime.motion.hints import Hints
from maskmime.motion.robot_csv import bare_columns
from maskmime.motion.robot_motion import joint_orders
from maskmime.motion.timing import frame_times, poses_at

STICK = Path(__file__).parent.parent / "examples" / "10_own_robot.yaml"
ROOT = ["root_x", "root_y", "root_z", "root_qw", "root_qx", "root_qy", "root_qz"]


@pytest.fixture(scope="module")
def robot():
    return load_body(STICK)


@pytest.fixture(scope="module")
def stroll(robot, walk_bvh):
    return robot.placed(load_clip(walk_bvh, robot).qpos[20:], about_axis(2, 1), np.zeros(3))


@pytest.fixture
def read(robot, tmp_path):
    def read(content, **hints):
        path = tmp_path / ("a.csv" if isinstance(content, str) else "a.npz")
        path.write_text(content, "utf-8") if isinstance(content, str) else np.savez(path, **content)
        return load_clip(path, robot, Hints(**hints))

    return read


def breadth_first(robot):
    return np.argsort(joint_orders(robot)["isaaclab"])


def named_text(robot, qpos):
    return table_text([*ROOT, *robot.hinges.names], qpos)


def euler_text(robot, qpos):
    titles = ["Frame", *(f"root_{part}{axis}" for part in ("translate", "rotate") for axis in "XYZ")]
    euler = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_euler("xyz", degrees=True)
    rows = np.column_stack([np.arange(len(qpos)), 100 * qpos[:, :3], euler, np.degrees(qpos[:, 7:])])
    return table_text(titles + [f"{name}_joint_dof" for name in robot.hinges.names], rows)


def arrays_of(qpos):
    links = np.stack([qpos[:, :7], qpos[::-1, :7]], 1)
    return {"fps": [30], "joint_pos": qpos[:, 7:], "body_pos_w": links[..., :3], "body_quat_w": links[..., 3:]}


@pytest.mark.parametrize("seed", range(12))
def test_named_columns_are_read_in_any_order_and_spelling(robot, stroll, read, seed):
    rng = np.random.default_rng(seed)
    spell = [
        str,
        "{}_joint".format,
        "dof_{}_joint (rad)".format,
        "joint_pos/{}".format,
        lambda name: name.title().replace("_", ""),
        lambda name: name.replace("left_", "L ").replace("right_", "R ").upper(),
    ][seed % 6]
    root = [
        ROOT,
        ["x", "y", "z", "qw", "qx", "qy", "qz"],
        [f"base_pos_w_{axis}" for axis in "xyz"] + [f"base_quat_w_{axis}" for axis in "wxyz"],
        [f"pelvis.pos.{axis}" for axis in "xyz"] + [f"pelvis.rot.{axis}" for axis in "wxyz"],
    ][seed % 4]
    titles = np.array([*root, *map(spell, robot.hinges.names), "left_knee_vel", "root_lin_vel_x", "frame"])
    rows = np.column_stack([stroll, rng.normal(size=(len(stroll), 2)), np.arange(len(stroll))])
    order = rng.permutation(len(titles))
    clip = read(table_text(titles[order].tolist(), rows[:, order], ",;\t"[seed % 3]))
    assert np.allclose(clip.qpos, stroll, atol=1e-5) and "hinges by name" in clip.assumed


@pytest.mark.parametrize(
    "header",
    [
        lambda names: "Take 3, a walk\n\n# " + ",".join([*ROOT, *names]),
        lambda names: ",".join([*ROOT, *names]) + "\nm,m,m,,,,," + ",".join(["rad"] * len(names)),
        lambda names: ",".join([*(f"root_{column}" for column in range(7)), *names]),
        lambda names: ",".join([*ROOT, *(f"joint_{column}" for column in range(len(names)))]),
        lambda names: ",".join(map(str, range(7 + len(names)))),
    ],
)
def test_other_headers(robot, stroll, read, header):
    assert np.allclose(read(header(robot.hinges.names) + "\n" + table_text([], stroll)).qpos, stroll, atol=1e-5)


@pytest.mark.parametrize("fps", [30, 120])
def test_euler_angles_in_centimetres_and_degrees(robot, stroll, read, fps):
    clip = read(euler_text(robot, poses_at(robot, stroll, frame_times(len(stroll), 30, fps))))
    assert f"{fps} fps" in clip.assumed and "--source-fps" in clip.assumed
    assert np.allclose(robot.kinematics(clip.qpos)[0], robot.kinematics(stroll)[0], atol=1e-5)


@pytest.mark.parametrize(("title", "step"), [("time", 0.02), ("t_ms", 20), ("timestamp", 2e7)])
def test_a_column_of_times_gives_the_rate(robot, stroll, read, title, step):
    rows = np.column_stack([(1000 + np.arange(51)) * step, stroll[:51]])
    clip = read(table_text([title, *ROOT, *robot.hinges.names], rows))
    assert len(clip.qpos) == 31 and np.allclose(clip.qpos[::3], stroll[:51:5], atol=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("left_knee", "tail"), "no angles for left_knee"),
        (lambda text: text.replace("root_z", "left_knee"), "names left_knee twice"),
        (lambda text: text.replace("root_z", "frame"), "no columns for root_x"),
        (lambda text: text[:-40], r"line 132: has \d+ values, but the header has 29"),
        (lambda text: text + '"0' + text[text.index("\n") :], "line 133: a quote is not closed"),
        (lambda text: text + "1," * 60_000, "line 133: past the limit"),
        (lambda text: "", "two frames"),
    ],
)
def test_a_wrong_table_is_explained(robot, stroll, read, damage, message):
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        read(damage(named_text(robot, stroll)))


def test_each_layout_of_arrays(robot, stroll, read):
    usual, names, order = arrays_of(stroll), np.array(robot.hinges.names), breadth_first(robot)
    shuffle = np.random.default_rng(0).permutation(len(names))
    base = {"framerate": 30.0, "base_pos_w": stroll[:, :3], "base_quat_w": stroll[:, 3:7]}
    links = {key: usual[key][:, ::-1] for key in ("body_pos_w", "body_quat_w")}
    for arrays, words in [
        (usual, "quaternions wxyz, hinges in mujoco order"),
        (usual | {"joint_pos": stroll[:, 7 + order]}, "isaaclab order"),
        (usual | {"body_quat_w": np.roll(usual["body_quat_w"], -1, -1)}, "xyzw"),
        (usual | links | {"body_names": ["left_foot", "pelvis"]}, "30 fps"),
        (base | {"joint_pos": stroll[:, 7 + shuffle], "joint_names": np.char.add(names[shuffle], "_joint")}, "by name"),
        (base | {"dof_positions": stroll[:, 7 + order], "dof_names": names[order].astype(bytes)}, "by name"),
        ({"fps": 30, "joint_pos": stroll}, "mujoco"),
        ({"fps": 30, "qpos": stroll}, "mujoco"),
    ]:
        clip = read(arrays)
        assert np.allclose(clip.qpos, stroll) and words in clip.assumed and "ambiguous" not in clip.assumed
    assert len(read(usual | {"fps": 50}).qpos) == 79


def test_an_order_that_the_motion_does_not_settle_is_called_ambiguous(robot, read):
    still = np.tile(robot.standing, (5, 1))
    assert "ambiguous" not in read(arrays_of(still)).assumed
    still[:, 3:7] = 0, 0, 0, 1
    assert "give --quaternion" in read(arrays_of(still)).assumed
    assert "ambiguous" not in read(arrays_of(still), quaternion="wxyz").assumed

    still[:, 3:] = 1, *[0] * (still.shape[1] - 4)
    order = joint_orders(robot)["isaaclab"]
    arms = np.isin(robot.hinges.links, robot.indices(*robot.parts["arms"]))
    column = np.flatnonzero(arms & arms[order] & (order != np.arange(len(order))))[0]
    still[:, 7 + order[column]] = 0.06
    assert "give --joint-order" in read(arrays_of(still)).assumed
    assert read(arrays_of(still), joint_order="isaaclab").qpos[0, 7 + column] == 0.06


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fps": None}, "--source-fps"),
        ({"fps": 1e6}, "rate of"),
        ({"body_quat_w": None}, "needs one of base_quat_w"),
        ({"joint_pos": np.zeros((131, 5))}, "5 angles a frame, but the stick has 22"),
        ({"joint_pos": np.zeros((200_000, 22), np.int8)}, "longer than the limit"),
        ({"body_pos_w": np.full((131, 2, 3), np.nan)}, "finite"),
        ({"joint_names": np.array(["a"] * 22, object)}, "pickled.*--joint-order"),
    ],
)
def test_wrong_arrays_are_explained(stroll, read, change, message):
    with pytest.raises(InputError, match=f"a.npz: .*{message}"):
        read({key: value for key, value in (arrays_of(stroll) | change).items() if value is not None})


def test_a_robots_arrays_ask_for_its_body(cli, stroll, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays_of(stroll))
    status, printed = cli("convert", tmp_path / "a.npz", "-o", tmp_path / "a.bvh")
    assert status == 2 and "add --body" in printed


def test_a_folder_of_tables_and_arrays_is_imported(cli, robot, stroll, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/euler.csv").write_text(euler_text(robot, stroll))
    (tmp_path / "in/labels.csv").write_text("file,split\neuler.csv,test\narrays,train\n")
    np.savez(tmp_path / "in/arrays.npz", **arrays_of(stroll))
    status, printed = cli(
        "import", tmp_path / "in", "-o", tmp_path / "out", "--body", STICK, "--index", tmp_path / "in/labels.csv"
    )
    assert status == 0 and "2 clips imported, 2 of them in an index; 0 skipped" in printed
    assert load_clip(tmp_path / "out/euler.npz", robot).split == "test"


@pytest.mark.parametrize(("flags", "order"), [((), "wxyz"), (("--layout", "unitree"), "xyzw")])
def test_the_written_order_is_chosen_and_told(cli, robot, stroll, tmp_path, flags, order):
    np.savez(tmp_path / "a.npz", **arrays_of(stroll))
    status, printed = cli("convert", tmp_path / "a.npz", "-o", tmp_path / "a.csv", "--body", STICK, *flags)
    assert status == 0 and f"wrote 30 fps, quaternions {order}" in printed
    rows = np.loadtxt(tmp_path / "a.csv", delimiter=",")
    assert Rotation.from_quat(rows[:, 3:7], scalar_first=order == "wxyz").apply([0, 0, 1])[:, 2].min() > 0.9
    assert np.allclose(load_clip(tmp_path / "a.csv", robot).qpos, stroll, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_gives_a_motion_or_a_refusal(robot, stroll, read, tmp_path):
    rng, short, results = np.random.default_rng(0), stroll[:6], []
    texts = named_text(robot, short), euler_text(robot, short), table_text([], short)
    arrays = arrays_of(short) | {"joint_names": robot.hinges.names, "body_names": ["pelvis", "trunk"]}
    for content in [*(mutated(text, rng) for text in texts * 40), *(mutated_arrays(arrays, rng) for _ in range(80))]:
        with suppress(InputError):
            results.append(read(content).qpos)
        with suppress(InputError):
            bare_columns(tmp_path / "a.csv")
    assert 20 < len(results) < 180 and all(np.isfinite(qpos).all() for qpos in results)
