"""Acclaim's pair of files."""

from contextlib import suppress

import numpy as np
import pytest
from tables import mutated

from maskmime import InputError
from maskmime.motion.readers.acclaim import read_amc

ASF = """:units
  angle deg
:root
  order TX TY TZ RX RY RZ
  axis XYZ
:bonedata
  begin
    name femur
    direction 0 -1 0
    length 4
    axis 0 0 90 XYZ
    dof rx
  end
  begin
    name tibia
    direction 0 -1 0
    length 3
    axis 0 0 0 XYZ
    dof rx
  end
:hierarchy
  begin
    root femur
    femur tibia
  end
"""
AMC = ":DEGREES\n1\nroot 0 7 0 0 0 0\nfemur 0\ntibia 0\n2\nroot 1 7 0 0 0 0\nfemur 90\ntibia 90\n"


@pytest.fixture
def read(tmp_path):
    def read(asf, amc):
        (tmp_path / "05.asf").write_text(asf, "utf-8")
        (tmp_path / "05_01.amc").write_text(amc, "utf-8")
        return read_amc(tmp_path / "05_01.amc").posed().positions

    return read


def test_a_bone_turns_about_its_own_axes(read):
    # The femur's X is the world's Y, so it only twists, and that swings the bent shin from -Z to -X.
    assert np.allclose(read(ASF, AMC)[:, 2:], [[[0, 3, 0], [0, 0, 0]], [[1, 3, 0], [-2, 3, 0]]])


@pytest.mark.filterwarnings("error")
def test_a_damaged_pair_gives_a_motion_or_a_refusal(read):
    rng, results = np.random.default_rng(0), []
    for _ in range(40):
        for pair in ((mutated(ASF, rng), AMC), (ASF, mutated(AMC, rng))):
            with suppress(InputError):
                results.append(read(*pair))
    assert 5 < len(results) < 70 and all(np.isfinite(positions).all() for positions in results)
