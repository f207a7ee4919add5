"""Arrays of joint positions, as text-to-motion models and pose estimators write them."""

from contextlib import suppress

import numpy as np
import pytest
from sources import SMPL_NAMES, Y_DOWN, Y_UP, distance, posed, read_arrays, take_of, turn, world_rotations
from tables import mutated_arrays

from maskmime import InputError
from maskmime.motion.clip import load_clip

# "l" and "r" stand for the sides.
ORDERS = {
    "KIT-ML": "pelvis spine1 spine3 neck head l.shoulder l.elbow l.wrist r.shoulder r.elbow r.wrist "
    "l.hip l.knee l.ankle l.ankle l.foot r.hip r.knee r.ankle r.ankle r.foot",
    "Human3.6M": "pelvis r.hip r.knee r.ankle l.hip l.knee l.ankle spine2 neck head head "
    "l.shoulder l.elbow l.wrist r.shoulder r.elbow r.wrist",
    "COCO": "head " * 5 + "l.shoulder r.shoulder l.elbow r.elbow l.wrist r.wrist "
    "l.hip r.hip l.knee r.knee l.ankle r.ankle",
    "MediaPipe": "head " * 11
    + "l.shoulder r.shoulder l.elbow r.elbow l.wrist r.wrist "
    + "l.hand r.hand " * 3
    + "l.hip r.hip l.knee r.knee l.ankle r.ankle l.heel r.heel l.foot r.foot",
}


@pytest.fixture(scope="module")
def stroll(body, walk):
    return take_of(body, walk.qpos[55:115])


@pytest.fixture(scope="module")
def joints(body, stroll):
    """[T, 22, 3], Y up."""
    return stroll.body_pos[:, body.indices(*SMPL_NAMES[:22])] @ Y_UP.T


@pytest.fixture
def read(body, tmp_path):
    return lambda content, **mapping: read_arrays(body, tmp_path, content, **mapping)


def features(joints, headings):
    """The start of HumanML3D's rows, by its own steps; the rest repeat what these say."""
    unturn = turn("y", -np.degrees(headings))
    local = np.einsum("tij,tbj->tbi", unturn, joints - joints[:, :1] * [1, 0, 1])
    steps = np.einsum("tij,tj->ti", unturn[1:], np.diff(joints[:, 0], axis=0))
    root = np.column_stack([-np.diff(headings) / 2, steps[:, [0, 2]], joints[:-1, 0, 1]])
    rows = np.hstack([root, local[:-1, 1:].reshape(len(root), -1)])
    return np.pad(rows, ((0, 0), (0, 12 * joints.shape[1] - 1 - rows.shape[1])))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda joints: joints.astype(np.float32),
        lambda joints: joints.transpose(1, 2, 0)[None],
        lambda joints: joints.transpose(1, 0, 2),
        lambda joints: joints.reshape(-1, 66) * 100,
        lambda joints: (joints @ Y_UP * 1000).astype(np.int16),
        lambda joints: joints @ Y_UP @ Y_DOWN.T + [0, 1.3, 4],
        lambda joints: joints * [-1, 1, 1],
        lambda joints: {"joints": np.pad(joints, ((0, 0), (0, 30), (0, 0)))},
        lambda joints: {"motion": np.pad(joints, ((0, 9), (0, 0), (0, 0)))[None], "lengths": [len(joints)]},
    ],
)
def test_shape_unit_and_axes_change_nothing(stroll, joints, read, arrange):
    assert distance(read(arrange(joints), source_fps=30)[0], stroll.body_pos) < 0.04


def test_the_rate_is_told_when_it_is_a_guess(joints, read):
    positions, assumed = read(joints)
    assert len(positions) == 89 and assumed.startswith("20 fps") and "--source-fps" in assumed
    positions, assumed = read({"joints": joints, "fps": 60})
    assert len(positions) == 31 and "guess" not in assumed


@pytest.mark.parametrize("name", [*ORDERS, "SMPL", "maskmime"])
def test_each_skeletons_order_is_recognised(body, stroll, read, name):
    spelt = {own: order.replace("l.", "left_").replace("r.", "right_").split() for own, order in ORDERS.items()}
    order = (spelt | {"SMPL": SMPL_NAMES, "maskmime": body.names})[name]
    at = dict(zip(body.names, stroll.body_pos.swapaxes(0, 1), strict=True))
    for side in ("left", "right"):
        at[f"{side}_heel"] = at[f"{side}_foot"] - 0.2 * world_rotations(stroll)[:, body.index(f"{side}_ankle"), :, 0]
    positions, assumed = read(np.stack([at[joint] for joint in order], 1) @ Y_UP.T, source_fps=30)
    assert f"in {name}'s order" in assumed and distance(positions, stroll.body_pos) < 0.045


def test_named_joints_may_be_any_in_any_order(body, stroll, read):
    order = np.random.default_rng(0).permutation([link for link, name in enumerate(body.names) if "spine" not in name])
    arrays = {"positions": stroll.body_pos[:, order], "joint_names": np.array(body.rig_names)[order], "fps": 30}
    assert distance(read(arrays)[0], stroll.body_pos) < 0.045


def test_an_unknown_order_is_refused_and_not_misread(joints, read):
    rng = np.random.default_rng(0)
    for _ in range(30):
        with pytest.raises(InputError, match=r"no human figure.*joint_names"):
            read(joints[:, rng.permutation(22)])


def test_touching_the_toes_is_not_taken_for_a_mirror_image(body, read):
    take = posed(body, 20, pelvis=turn("y", 150), left_hip=turn("y", -150), right_hip=turn("y", -150))
    assert "mirrored" not in read(take.body_pos)[1]


def test_humanml3ds_features_give_the_motion(stroll, joints, read):
    forward = world_rotations(stroll)[:, 0, :, 0]
    headings = np.arctan2(forward[:, 1], forward[:, 0])
    rows = features(joints, headings - headings[0])
    assert rows.shape[1] == 263 and np.ptp(headings) > 1
    for array in (rows, rows.T[None, :, None]):
        assert distance(read(array, source_fps=30)[0], stroll.body_pos[:-1]) < 0.04
    with pytest.raises(InputError, match=r"normalised.*Std\.npy"):
        read((rows - rows.mean(0)) / (rows.std(0) + 1e-6))


def test_one_of_a_batch_is_chosen_by_number(stroll, joints, read):
    batch = np.stack([joints[::-1], joints]).transpose(0, 2, 3, 1)
    with pytest.raises(InputError, match="2 samples; choose one with --animation, from 0 to 1"):
        read(batch)
    assert distance(read(batch, animation="1", source_fps=30)[0], stroll.body_pos) < 0.04


@pytest.mark.parametrize(
    ("shape", "size", "message"),
    [
        ((500_001, 22, 3), 500_001 * 66, "limits are 2 to 500,000"),
        ((10**9, 22, 3), 100, "not a usable .npy"),
        ((9, 22, 3), 300 << 20, "limit of 256 MB"),
        ((9, 23, 3), 1000, "is no motion"),
    ],
)
def test_a_file_past_the_limits_is_refused_unread(body, tmp_path, shape, size, message):
    with (tmp_path / "a.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "|i1", "fortran_order": False, "shape": shape})
        stream.truncate(stream.tell() + size)
    with pytest.raises(InputError, match=f"a.npy: .*{message}"):
        load_clip(tmp_path / "a.npy", body)


@pytest.mark.filterwarnings("error")
def test_damaged_arrays_give_a_motion_or_a_refusal(joints, read):
    rng, short, results = np.random.default_rng(0), joints[:6], []
    named = {"joints": short, "joint_names": np.array(SMPL_NAMES[:22]), "fps": 30}
    for arrays in [named, {"motion": short[None], "lengths": [5]}, {"features": features(short, np.zeros(6))}] * 20:
        with suppress(InputError):
            results.append(read(mutated_arrays(arrays, rng))[0])
    assert 5 < len(results) < 55 and all(np.isfinite(positions).all() for positions in results)
