"""SMPL parameters, as AMASS and video estimators have them."""

import pickle
import textwrap
from contextlib import suppress

import numpy as np
import pytest
from sources import Y_DOWN, Y_UP, distance, read_arrays, rotation_vectors, smpl, smpl_arrays, take_of
from tables import mutated_arrays

from maskmime import InputError
from maskmime.motion.clip import load_clip
from maskmime.motion.hints import Hints

REST_PELVIS = np.array([-0.002, -0.241, 0.029])
"""The male model's."""


@pytest.fixture(scope="module")
def stroll(body, walk):
    return take_of(body, walk.qpos[40:100])


@pytest.fixture
def read(body, tmp_path):
    return lambda arrays, **mapping: read_arrays(body, tmp_path, arrays, **mapping)


def split(rotations, translation, prefix=""):
    poses = rotation_vectors(rotations)
    return {
        f"{prefix}global_orient": poses[:, :3],
        f"{prefix}body_pose": poses[:, 3:66],
        f"{prefix}transl": translation,
    }


LAYOUTS = {
    "WHAM's world": lambda up, down: {"pose_world": rotation_vectors(up[0]), "trans_world": up[1]},
    "WHAM's camera": lambda up, down: {"pose": rotation_vectors(down[0]), "trans": down[1]},
    "WHAM's both": lambda up, down: {
        "pose": rotation_vectors(down[0]),
        "trans": 0 * down[1],
        "pose_world": rotation_vectors(up[0]),
        "trans_world": up[1],
    },
    "GVHMR's": lambda up, down: split(down[0], 0 * down[1], "smpl_params_incam/") | split(*up, "smpl_params_global/"),
    "matrices": lambda up, down: {"pred_rotmat": down[0], "pred_trans": down[1][:, None]},
    "a batch of one": lambda up, down: {key: value[None] for key, value in split(*up).items()},
    "SMPL-X": lambda up, down: {"poses": np.pad(rotation_vectors(up[0][:, :22]), ((0, 0), (0, 99))), "trans": up[1]},
    "AIST++'s": lambda up, down: {"smpl_poses": rotation_vectors(up[0]), "smpl_trans": 90 * up[1], "smpl_scaling": 90},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_estimators_arrays_give_the_motion(body, stroll, read, layout):
    arrays = LAYOUTS[layout](smpl(body, stroll, Y_UP), smpl(body, stroll, Y_DOWN, (0, 1.2, 4)))
    assert distance(read(arrays | {"fps": 30})[0], stroll.body_pos) < 0.035


def test_the_pelvis_is_at_the_translation_plus_its_rest_position(body, stroll, read):
    joints, _ = read(smpl_arrays(body, stroll, shift=-REST_PELVIS))
    assert np.abs(joints - stroll.body_pos).max() < 0.002


def test_what_is_written_is_as_amass_has_it(body, walk, tmp_path):
    walk.save(tmp_path / "a.smpl.npz")
    written, wanted = np.load(tmp_path / "a.smpl.npz"), smpl_arrays(body, walk)
    assert written["poses"][:, 66:].shape == (151, 90) and written["betas"].shape == (16,)
    assert np.allclose(written["trans"] + REST_PELVIS, walk.body_pos[:, 0])
    assert np.allclose(written["poses"][:, :66], wanted["poses"][:, :66])
    assert np.allclose(np.hstack([written["root_orient"], written["pose_body"]]), wanted["poses"][:, :66])
    assert np.allclose(written["poses_smpl"], wanted["poses"])
    assert (written["mocap_framerate"], written["gender"]) == (30, "neutral")


def test_a_file_that_0_1_wrote_stays_where_it_was(body, stroll, read):
    arrays = smpl_arrays(body, stroll)
    arrays |= {"root_orient": arrays["poses"][:, :3], "pose_body": arrays["poses"][:, 3:66], "betas": np.zeros(10)}
    arrays |= {"gender": "neutral", "mocap_framerate": float(arrays.pop("fps"))}
    assert np.abs(read(arrays)[0] - stroll.body_pos).max() < 0.002


def test_one_of_several_performers_is_chosen_by_name(body, stroll, walk, read):
    other = take_of(body, walk.qpos[:20])
    arrays = split(*smpl(body, stroll), "0/") | split(*smpl(body, other), "7/") | {"fps": 30}
    with pytest.raises(InputError, match="2 performers; choose one with --animation: '0', '7'"):
        read(arrays)
    assert distance(read(arrays, animation="7")[0], other.body_pos) < 0.035


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fps": "fast"}, "give its rate with --fps"),
        ({"fps": 0.001}, "not from 1 to 2000"),
        ({"poses": np.zeros((4000, 72)), "trans": np.zeros((4000, 3)), "fps": 1}, "limit of 3600 s"),
        ({"trans": np.zeros((5, 3))}, "trans has 5 frames, but the poses have 60"),
        ({"poses": np.zeros((60, 70))}, "poses must be rows of 66 or 72"),
        ({"poses": np.array([{}], object)}, "pickles are never loaded"),
    ],
)
def test_wrong_arrays_are_explained(body, stroll, read, change, message):
    with pytest.raises(InputError, match=f"a.npz: .*{message}"):
        read(smpl_arrays(body, stroll) | change)


@pytest.mark.parametrize("suffix", [".pt", ".pkl"])
def test_a_pickle_is_refused_unread(cli, tmp_path, suffix):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / f"a{suffix}").write_bytes(pickle.dumps(Touch()))
    status, printed = cli("convert", tmp_path / f"a{suffix}", "-o", tmp_path / "b.npz")
    assert status == 2 and "np.savez(" in printed and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_the_advice_on_a_pickle_gives_a_file_that_reads(body, stroll, tmp_path, suffix):
    results, path = {"smpl_params_global": split(*smpl(body, stroll, Y_UP))}, tmp_path / f"it's{suffix}"
    np.save(path, results) if suffix == ".npy" else np.savez(path, **results)
    with pytest.raises(InputError) as refusal:
        load_clip(path, body)
    exec(textwrap.dedent(str(refusal.value).partition("\n")[2]), {})
    clip = load_clip(tmp_path / "it's_arrays.npz", body, Hints(fallback_fps=30))
    assert distance(body.kinematics(clip.qpos)[0], stroll.body_pos) < 0.035


@pytest.mark.filterwarnings("error")
def test_damaged_arrays_give_a_motion_or_a_refusal(body, walk, read):
    rng, short, results = np.random.default_rng(0), take_of(body, walk.qpos[40:46]), []
    for layout in [*LAYOUTS.values()] * 8:
        with suppress(InputError):
            results.append(read(mutated_arrays(layout(smpl(body, short), smpl(body, short)) | {"fps": 30}, rng))[0])
    assert 5 < len(results) < 55 and all(np.isfinite(joints).all() for joints in results)
