"""Recordings of a VR headset."""

from contextlib import suppress

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tables import mutated, table_text

import maskmime
from maskmime import InputError
from maskmime.geometry.rotations import about_axis, dot, norm, quat_to_matrix
from maskmime.motion.hints import Hints
from maskmime.motion.readers.headset import COLUMNS, HAND_ROTATIONS, JOINTS, parse_headset, read_headset

OURS = np.eye(3)
OPENXR = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])
UNITY = np.array([[0, -1, 0], [0, 0, 1], [1, 0, 0]])
EYES = np.array([0.1, 0, 0.08])


def recorded(positions, rotations, axes=OURS, eyes=0 * EYES):
    """The rows for the joints [T, 3, 3], and the rotations [T, 1 or 3, 3, 3] of the head and any hands."""
    positions = positions.copy()
    positions[:, 0] += rotations[:, 0] @ eyes
    quats = Rotation.from_matrix((axes @ rotations @ axes.T).reshape(-1, 3, 3)).as_quat(scalar_first=True)
    count = len(positions)
    return np.column_stack(
        [np.arange(count) / 30 + 100, (positions @ axes.T).reshape(count, 9), quats.reshape(count, -1)]
    )


def text_of(rows):
    return table_text([*COLUMNS, *HAND_ROTATIONS][: rows.shape[1]], rows)


def joints_of(body, take, rotated=1):
    links = body.indices(*JOINTS)
    return take.body_pos[:, links], quat_to_matrix(take.body_quat[:, links[:rotated]])


def headset_text(body, take, scale=1.0):
    positions, rotations = joints_of(body, take)
    return text_of(recorded(positions * scale, rotations))


def standing(ahead, height, pitch=0.0, frames=60):
    positions = np.tile([[0, 0, 1.56], [ahead, 0.22, height], [ahead, -0.22, height]], (frames, 1, 1))
    return positions, about_axis(1, np.full((frames, 1), -np.radians(pitch)))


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


@pytest.mark.parametrize(("axes", "words"), [(OPENXR, "facing -z, right"), (UNITY, "facing +z, left")])
@pytest.mark.parametrize("motion", ["walk", (0.3, 1.0), (0.4, 1.2, 10), (0.5, 1.5, -25)])
def test_openxr_and_unity_are_told_apart_and_give_the_head_joint(body, walk, axes, words, motion):
    positions, rotations = joints_of(body, walk) if motion == "walk" else standing(*motion)
    recording = parse_headset(text_of(recorded(positions, rotations, axes, EYES)), body)
    assert words in recording.assumed and "ambiguous" not in recording.assumed
    assert np.allclose(recording.positions, positions, atol=1e-4)
    assert np.allclose(quat_to_matrix(recording.head_quats), rotations[:, 0], atol=1e-4)


@pytest.mark.parametrize("pitch", [0, 20, -20])
def test_hanging_hands_at_rest_are_called_ambiguous(body, pitch):
    positions, rotations = standing(0.05, 0.83, pitch)
    recording = parse_headset(text_of(recorded(positions, rotations, OPENXR, EYES)), body)
    assert "facing -z" in recording.assumed and "if it is from Unity, give --facing=+z" in recording.assumed
    told = parse_headset(text_of(recorded(positions, rotations, UNITY, EYES)), body, Hints(facing="+z"))
    assert "ambiguous" not in told.assumed and np.allclose(told.positions, positions, atol=1e-4)


@pytest.mark.parametrize("axes", [OURS, OPENXR, UNITY])
@pytest.mark.parametrize(("eyes", "point"), [(EYES, "eyes"), (0 * EYES, "joint")])
def test_a_turn_of_the_head_leaves_its_joint_in_place(body, axes, eyes, point):
    positions, _ = standing(0.4, 1.1)
    positions[..., 2] -= 0.2
    rotations = about_axis(2, 1.2 * np.sin(np.linspace(0, 2 * np.pi, 60)))[:, None]
    recording = parse_headset(text_of(recorded(positions, rotations, axes, eyes)), body)
    assert f"of the {point}" in recording.assumed and np.allclose(recording.positions, positions, atol=1e-4)


@pytest.mark.parametrize("axes", [OURS, OPENXR, UNITY])
def test_hands_that_share_one_grip_do_not_mirror_the_world(body, axes):
    positions, rotations = standing(0.45, 1.2)
    positions[:, 1:, 1] = 0.08, 0.12
    recording = parse_headset(text_of(recorded(positions, rotations, axes, EYES)), body)
    assert np.allclose(recording.positions, positions, atol=1e-4)


@pytest.mark.parametrize(
    ("axes", "words"),
    [
        (about_axis(2, np.pi / 2), "up +z, facing +y, right"),
        (np.diag([1, -1, 1]), "up +z, facing +x, left"),
        (OURS[[1, 2, 0]], "up +y, facing +z, right"),
    ],
)
def test_the_axes_of_blender_unreal_and_gltf_are_recognised(body, walk, axes, words):
    positions, rotations = joints_of(body, walk)
    recording = parse_headset(text_of(recorded(positions, rotations, axes, EYES)), body)
    assert words in recording.assumed and np.allclose(recording.positions, positions, atol=1e-4)


def test_the_head_point_can_be_given(body):
    positions, rotations = standing(0.4, 1.1)
    recording = parse_headset(text_of(recorded(positions, rotations, OPENXR)), body, Hints(head_point="joint"))
    assert np.allclose(recording.positions, positions)


@pytest.mark.parametrize(
    ("title", "per_second", "start"),
    [("time", 1e3, 0), ("time (µs)", 1e6, 0), ("t", 1e6, 5), ("XrTime", 1e9, 9e4), ("timestamp_ns", 1e9, 1.7e9)],
)
def test_time_may_be_in_any_unit(body, walk, title, per_second, start):
    rows = recorded(*joints_of(body, walk))
    rows[:, 0] = (rows[:, 0] + start) * per_second
    recording = parse_headset(text_of(rows).replace("time", title), body)
    assert np.allclose(recording.positions, joints_of(body, walk)[0], atol=1e-4)


def test_thousands_commas_in_the_time_are_not_taken_for_decimal_ones(body, walk):
    header, *lines = headset_text(body, walk).replace("time", "time_us").split()
    lines = [f'"{33_333 * row:,}",{line.partition(",")[2]}' for row, line in enumerate(lines[:25])]
    with pytest.raises(InputError, match="thousands separators"):
        parse_headset("\n".join([header, *lines]), body)


def test_a_note_may_hold_line_breaks_but_not_swallow_rows(body, walk):
    lines = headset_text(body, walk).split()
    lines[0] += ",note"
    lines[3] += ',"first, of two\n\n# second"'
    assert np.allclose(parse_headset("\n".join(lines), body).positions, joints_of(body, walk)[0], atol=1e-4)
    lines[10] += ',"stray'
    lines[14] += ',6"'
    with pytest.raises(InputError, match="line 13: a quote is not closed"):
        parse_headset("\n".join(lines), body)


@pytest.mark.parametrize("mark", ["", "NaN", "0", "null"])
@pytest.mark.parametrize("lost", [slice(0, 10), slice(60, 66), slice(-5, None)])
def test_a_hand_that_is_briefly_lost_is_bridged(body, walk, mark, lost):
    positions, rotations = joints_of(body, walk)
    rows = recorded(positions, rotations)
    rows[lost, 4:7] = np.nan
    recording = parse_headset(text_of(rows).replace("nan", mark), body)
    errors = norm(recording.positions - positions)
    assert errors[lost, 1].mean() < 0.12 and f"bridged in {len(rows[lost])} of 151 rows" in recording.assumed
    errors[lost, 1] = 0
    assert errors.max() < 1e-4


def test_a_long_loss_is_refused_by_its_lines(body, walk):
    rows = recorded(*joints_of(body, walk))
    rows[30:121, 7:10] = 0
    with pytest.raises(InputError, match=r"lines 32 to 122: the right hand is lost for 3\.0 s"):
        parse_headset(text_of(rows), body)


@pytest.mark.parametrize("axes", [OURS, OPENXR, UNITY])
@pytest.mark.parametrize("pose", ["skeleton", "grip", "aim", "palm"])
def test_the_hands_rotations_are_carried_onto_the_skeletons(body, walk, axes, pose):
    # Each takes a hand from the T-pose to where that convention has it at zero rotation.
    hanging = Rotation.from_euler("x", [[-90], [90]], degrees=True)
    rest = {
        "skeleton": Rotation.identity(2),
        "grip": hanging,
        "aim": Rotation.from_euler("y", -90, degrees=True) * hanging,
        "palm": Rotation.from_euler("z", [[-90], [90]], degrees=True),
    }[pose]
    positions, rotations = joints_of(body, walk, rotated=3)
    rotations[:, 1:] = rotations[:, 1:] @ rest.inv().as_matrix()
    recording = parse_headset(text_of(recorded(positions, rotations, axes, EYES)), body)
    assert f"hand rotations as {pose}" in recording.assumed
    assert np.abs(dot(recording.hand_quats, walk.body_quat[:, body.indices(*JOINTS[1:])])).min() > 0.9999


@pytest.mark.parametrize("filler", [(0, 0, 0, 0), (1, 0, 0, 0), (3, 3, 3, 3), (np.nan,) * 4])
def test_rotations_that_were_not_recorded_are_left_out(body, walk, filler):
    rows = recorded(*joints_of(body, walk, rotated=3))
    rows[:, 14:] = filler * 2
    recording = parse_headset(text_of(rows), body)
    assert recording.hand_quats is None and np.allclose(recording.positions, joints_of(body, walk)[0], atol=1e-4)


def test_the_character_turns_its_hands_as_recorded(body, tmp_path):
    positions, head = standing(0.35, 1.1, frames=30)
    palms_up = []
    for roll in (60, -60):
        hands = Rotation.from_euler("x", [[-roll], [roll]], degrees=True).as_matrix()
        rotations = np.concatenate([head, np.tile(hands, (30, 1, 1, 1))], 1)
        (tmp_path / "a.csv").write_text(text_of(recorded(positions, rotations, OPENXR, EYES)))
        take = maskmime.track(tmp_path / "a.csv", joints="vr", mapping={"hand_pose": "aim"})
        assert take.report.fell_at is None and norm(joints_of(body, take)[0] - positions).mean() < 0.06
        palms_up.append(-joints_of(body, take, rotated=3)[1][-1, 1:, 2, 2])
    assert (palms_up[0] > palms_up[1] + 0.4).all()


@pytest.mark.filterwarnings("error")
def test_a_damaged_recording_gives_poses_or_a_refusal(body, walk):
    text, rng, results = text_of(recorded(*joints_of(body, walk, rotated=3), UNITY)[:8]), np.random.default_rng(0), []
    for _ in range(200):
        with suppress(InputError):
            results.append(parse_headset(mutated(text, rng), body).positions)
    assert 10 < len(results) < 190 and all(np.isfinite(positions).all() for positions in results)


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
        (lambda text: text + "1," * 60_000, "line 153: past the limit"),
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
