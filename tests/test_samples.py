"""Real files, which may not be redistributed. MASKMIME_SAMPLES names a folder that holds `formats` and `cmu`."""

import os
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from maskmime.geometry.rotations import norm
from maskmime.motion.clip import load_clip

pytestmark = pytest.mark.skipif("MASKMIME_SAMPLES" not in os.environ, reason="MASKMIME_SAMPLES is not set")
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


def positions(body, name):
    return body.kinematics(load_clip(Path(os.environ["MASKMIME_SAMPLES"]) / name, body).qpos)[0]


@pytest.mark.parametrize("name", SECONDS)
def test_each_sample_is_upright_on_the_floor_and_of_its_true_length(body, name):
    joints = positions(body, name)
    assert (len(joints) - 1) / 30 == pytest.approx(SECONDS[name], abs=0.05)
    assert joints[:, body.index("head"), 2].min() > 1.1
    lowest = joints[..., 2].min(1)
    assert lowest.min() > 0 and np.percentile(lowest, 25) < 0.03


def test_four_copies_of_one_take_agree(body):
    for first, second in combinations([positions(body, name) for name in SECONDS if "05_01" in name], 2):
        error = min(norm(first[5 + lag : 135 + lag] - second[5:135]).mean() for lag in range(-5, 6))
        print(f"{1000 * error:.0f} mm")
        assert error < 0.04
