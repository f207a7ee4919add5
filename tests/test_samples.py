"""Real files, which may not be redistributed. MASKMIME_SHARED names a folder with their archives in `mocap`."""

import os
import tarfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import maskmime
from maskmime.evaluation.clips import score_clip
from maskmime.evaluation.evaluator import Evaluator
from maskmime.geometry.rotations import norm
from maskmime.motion.clip import load_clip

pytestmark = pytest.mark.skipif("MASKMIME_SHARED" not in os.environ, reason="MASKMIME_SHARED is not set")
SECONDS = {
    "formats/cmu_asf_amc/05_01.amc": 597 / 120,
    "formats/cmu_motionbuilder/05_01.bvh": 597 / 120,
    "formats/cmu_daz/05_01.bvh": 597 / 120,
    "cmu/05_01.bvh": 116 / 24,
    "formats/cmu_asf_amc/16_15.amc": 470 / 120,
    "formats/cmu_asf_amc/16_35.amc": 161 / 120,
    "formats/cmu_asf_amc/35_01.amc": 357 / 120,
    "formats/cmu_3dsmax/jumping_jacks.bvh": 124 / 30,
    "formats/rokoko/jesse_dance.bvh": 1006 / 100,
    "formats/smpl_npz/video_Bolt_level1_amass.npz": 130 / 30,
}
HELD_OUT = "cmu/06_02.bvh"
"""A basketball player dribbles forwards for 6 s. No weight was fitted to this subject."""


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A folder with just the files above and their skeletons. An archive is read only as far as the last of them."""
    folder = tmp_path_factory.mktemp("samples")
    names = {*SECONDS, HELD_OUT, *(f"{name.rpartition('_')[0]}.asf" for name in SECONDS if name.endswith(".amc"))}
    for source in ("formats", "cmu"):
        wanted = {name for name in names if name.startswith(source)}
        with tarfile.open(Path(os.environ["MASKMIME_SHARED"], "mocap", f"{source}.tar.xz"), "r|xz") as archive:
            while wanted and (member := archive.next()):
                if member.name in wanted:
                    wanted.remove(member.name)
                    (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def positions(body, path):
    return body.kinematics(load_clip(path, body).qpos)[0]


@pytest.mark.parametrize("name", SECONDS)
def test_each_sample_is_upright_on_the_floor_and_of_its_true_length(body, samples, name):
    joints = positions(body, samples / name)
    assert (len(joints) - 1) / 30 == pytest.approx(SECONDS[name], abs=0.05)
    assert joints[:, body.index("head"), 2].min() > 1.1
    lowest = joints[..., 2].min(1)
    assert lowest.min() > 0 and np.percentile(lowest, 25) < 0.03


def test_four_copies_of_one_take_agree(body, samples):
    for first, second in combinations([positions(body, samples / name) for name in SECONDS if "05_01" in name], 2):
        error = min(norm(first[5 + lag : 135 + lag] - second[5:135]).mean() for lag in range(-5, 6))
        assert error < 0.04


@pytest.mark.parametrize(
    ("model", "joints", "most"), [("tracker", "full", 0.03), ("controller", "full", 0.045), ("controller", "vr", 0.1)]
)
def test_a_real_clip_is_tracked(samples, model, joints, most):
    take = maskmime.track(samples / HELD_OUT, model=model, joints=joints)
    errors = norm(take.body_pos - take.ref_body_pos)
    assert norm(take.ref_body_pos[-1, 0] - take.ref_body_pos[0, 0]) > 2
    assert take.report.fell_at is None and errors.mean() < most
    assert joints == "vr" or errors.max() < 0.4


def test_a_real_clip_is_followed_live(body, samples):
    clip = load_clip(samples / HELD_OUT, body).qpos
    score = score_clip(body, clip, Evaluator(body).follow_live(clip), "vr")
    assert score.success and score.figures["error_mm"] < 80
