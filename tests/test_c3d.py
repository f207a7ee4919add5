"""C3D files of joint centres, or of markers on the skin."""

from contextlib import suppress

import ezc3d
import numpy as np
import pytest
from sources import SMPL_NAMES, Y_UP, distance, take_of, world_rotations

from maskmime import InputError
from maskmime.motion.clip import load_clip
from maskmime.motion.hints import Hints
from maskmime.motion.readers.c3d import parse_points
from maskmime.motion.retargeting import retarget

# Plug-in Gait's markers on the left side: each one's link, and its centimetres from that joint in the T-pose.
MARKERS = {
    "ASI": ("pelvis", 5, 12.5, 0), "PSI": ("pelvis", -11, 5, 2), "THI": ("hip", 2, 9, -22), "KNE": ("hip", 0, 6, -41),
    "TIB": ("knee", 0, 6, -22), "ANK": ("knee", 0, 4, -42), "HEE": ("ankle", -6, 0, -3), "TOE": ("ankle", 14, 0, -3),
    "SHO": ("collar", 0, 11, 6), "ELB": ("shoulder", -2, 28, 3), "WRA": ("wrist", 3, 0, 0), "WRB": ("wrist", -3, 0, 0),
    "FIN": ("wrist", 0, 8, 1), "FHD": ("head", 9, 6, 10), "BHD": ("head", -8, 6, 10),
}  # fmt: skip


@pytest.fixture(scope="module")
def stroll(body, walk):
    return take_of(body, walk.qpos[40:110])


@pytest.fixture
def centres(body, stroll):
    return {name: stroll.body_pos[:, body.index(name)] for name in SMPL_NAMES[:22]}


@pytest.fixture
def markers(body, stroll):
    rotations, points = world_rotations(stroll), {}
    for side, sign in (("left", 1), ("right", -1)):
        for label, (joint, *offset) in MARKERS.items():
            link = body.index(joint if joint in body.names else f"{side}_{joint}")
            offset = np.multiply(offset, [0.01, 0.01 * sign, 0.01])
            points[side[0].upper() + label] = stroll.body_pos[:, link] + rotations[:, link] @ offset
    return points


@pytest.fixture
def read(body):
    def read(points, **hints):
        motion = retarget(parse_points(list(points), np.array(list(points.values())), 30, Hints(**hints)), body)
        return body.kinematics(motion.qpos)[0], motion.assumed

    return read


def write(path, points, fps):
    file = ezc3d.c3d()
    file["parameters"]["POINT"]["RATE"]["value"] = [fps]
    file["parameters"]["POINT"]["LABELS"]["value"] = list(points)
    file["data"]["points"] = np.moveaxis(np.array(list(points.values())), 2, 0)
    file.write(str(path))
    return path


def test_a_file_of_joint_centres_gives_the_motion(body, stroll, centres, tmp_path):
    points = {name: 1000 * track for name, track in reversed(centres.items())}
    points["left_knee"][20:23] = np.nan
    clip = load_clip(write(tmp_path / "pas de bourrée.c3d", points, 30), body)
    assert "30 fps, unit mm" in clip.assumed and "filled gaps in 1 " in clip.assumed
    assert np.linalg.norm(body.kinematics(clip.qpos)[0] - stroll.body_pos, axis=2).mean() < 0.04


@pytest.mark.parametrize(
    "spell",
    [
        lambda body, name: "Actor 1:" + body.rig_names[body.index(name)],
        lambda body, name: name.title().replace("Left", "L").replace("Right", "R") + "  ",
        lambda body, name: "_".join(reversed(name.replace("left", "l").replace("right", "r").split("_"))),
    ],
)
def test_labels_may_be_spelt_in_many_ways(body, stroll, centres, read, spell):
    points = {spell(body, name): track @ Y_UP.T for name, track in centres.items()}
    assert distance(read(points)[0], stroll.body_pos) < 0.04


def test_joints_that_lie_on_others_are_done_without(stroll, centres, read):
    doubles = {"left_collar": "neck", "right_collar": "neck", "left_hand": "left_wrist", "right_foot": "right_ankle"}
    assert distance(read(centres | {name: centres[base] for name, base in doubles.items()})[0], stroll.body_pos) < 0.04


def test_markers_on_the_skin_give_the_motion_though_some_are_hidden(stroll, markers, read):
    assert distance(read(markers)[0], stroll.body_pos) < 0.045
    markers["LASI"][15:60] = 0
    markers["RELB"][30:36] = np.nan
    markers["LFIN"][5:] = np.nan
    positions, assumed = read(markers)
    assert "filled gaps in 3 " in assumed and distance(positions, stroll.body_pos) < 0.045


def test_frames_before_the_performer_is_in_view_are_left_out(stroll, centres, read):
    positions, assumed = read({name: np.pad(track, ((9, 4), (0, 0))) for name, track in centres.items()})
    assert "kept frames 9 to 78" in assumed and distance(positions, stroll.body_pos) < 0.04


def test_one_of_several_performers_is_chosen_by_name(stroll, centres, read):
    points = {f"{who}:{name}": track[::way] for who, way in (("A", -1), ("B", 1)) for name, track in centres.items()}
    with pytest.raises(InputError, match="2 performers; choose one with --animation: 'A', 'B'"):
        read(points)
    assert distance(read(points, animation="B")[0], stroll.body_pos) < 0.04


def test_points_that_cannot_be_used_are_explained(centres, read):
    hidden = centres["left_knee"].copy()
    hidden[20:45] = np.nan
    for points, message in [
        ({f"*{number}": track for number, track in enumerate(centres.values())}, "no labelled points place the"),
        (centres | {"left_knee": hidden}, "left_knee are hidden for over 0.5 s"),
        (centres | {"left_knee": centres["head"]}, "no human figure.*labels"),
        (dict.fromkeys(map(str, range(1025)), centres["head"]), "limit of 1024 points"),
    ]:
        with pytest.raises(InputError, match=message):
            read(points)


def test_a_damaged_file_is_refused(body, centres, tmp_path):
    path = write(tmp_path / "a.c3d", centres, 30)
    whole = path.read_bytes()
    for content, message in [(b"", "not a C3D file"), (whole[:600], "export it again"), (whole[:-5000], "cut short")]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"a.c3d: .*{message}"):
            load_clip(path, body)
    with path.open("r+b") as stream:
        stream.truncate(129 << 20)
    with pytest.raises(InputError, match="limit of 128 MB"):
        load_clip(path, body)


@pytest.mark.filterwarnings("error")
def test_damaged_points_give_a_motion_or_a_refusal(centres, markers, read):
    rng, results = np.random.default_rng(0), []
    for whole in [centres, markers] * 15:
        points = {label: track[:8].copy() for label, track in whole.items() if rng.random() < 0.97}
        for label in rng.choice(list(points), 3):
            start = rng.integers(8)
            points[label][start : start + rng.integers(1, 8)] = rng.choice([0, np.nan, np.nan, np.inf, 1e8, 1])
        with suppress(InputError):
            results.append(read(points)[0])
    assert 2 < len(results) < 28 and all(np.isfinite(positions).all() for positions in results)
