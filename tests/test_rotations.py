import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from maskmime.geometry import rotations
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.frames import quat_heading, to_heading_frame


@pytest.fixture
def sample():
    edges = Rotation.from_rotvec(np.concatenate([np.pi * np.eye(3), 1e-9 * np.eye(3), np.zeros((1, 3))]))
    return Rotation.concatenate([Rotation.random(300, rng=0), edges])


def test_conversions_agree_with_scipy(sample):
    matrices = sample.as_matrix()
    assert np.allclose(rotations.quat_to_matrix(sample.as_quat(scalar_first=True)), matrices)
    assert np.allclose(rotations.rotvec_to_matrix(sample.as_rotvec()), matrices)
    assert np.allclose(Rotation.from_quat(rotations.matrix_to_quat(matrices), scalar_first=True).as_matrix(), matrices)
    assert np.allclose(Rotation.from_rotvec(rotations.matrix_to_rotvec(matrices)).as_matrix(), matrices)


def test_two_half_steps_of_slerp_make_the_whole(sample):
    half = rotations.slerp(np.eye(3), sample.as_matrix(), 0.5)
    assert np.allclose(half @ half, sample.as_matrix())


@pytest.mark.parametrize("pitch", [0, 0.5, -np.pi / 2, np.pi / 2])
def test_heading_survives_lying_down(pitch):
    yaws = np.linspace(-3, 3, 13)
    assert np.allclose(rotations.heading(rotations.about_axis(2, yaws) @ rotations.about_axis(1, pitch)), yaws)


def test_a_quaternion_has_its_matrixs_heading_whatever_its_sign():
    sample = Rotation.random(300, rng=0)
    for sign in (1, -1):
        assert np.allclose(
            quat_heading(sign * sample.as_quat(scalar_first=True)), rotations.heading(sample.as_matrix())
        )


def test_the_heading_frame_is_ahead_left_and_up():
    origins, points = np.array([[1.0, 2, 3]]), np.array([[[1.0, 7, 4], [-1, 2, 3]]])
    assert np.allclose(to_heading_frame(points, origins, [np.pi / 2]), [[(5, 0, 1), (0, 2, 0)]])
    assert np.allclose(to_heading_frame(points[0], origins[0, :2], np.pi / 2), [(5, 0, 4), (0, 2, 3)])


def test_a_smoothstep_may_fall():
    assert np.allclose(smoothstep(np.array([0, 2, 3, 4, 6, 9]), 6, 2), [1, 1, 27 / 32, 0.5, 0, 0])


def test_a_batch_of_several_blocks_keeps_its_rows():
    many = Rotation.random(4000, rng=0)
    quats = many.as_quat(canonical=True, scalar_first=True)
    assert np.allclose(rotations.quat_to_matrix(quats), many.as_matrix())
    assert np.allclose(rotations.matrix_to_quat(many.as_matrix()), quats)
