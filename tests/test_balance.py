import numpy as np
import pytest

import maskmime
from maskmime.control.planning.balance import Balance, feet_alone
from maskmime.control.trajectory import RootState


def balance_of(body, take, joints):
    return Balance(body, body.mask_of(joints), take.body_pos, take.body_quat)


@pytest.mark.parametrize("joints", ["full", "vr", "pelvis", "head", "hands", "feet"])
def test_only_the_feet_get_a_route(body, walk, joints):
    assert feet_alone(body, body.mask_of(joints)) == (joints == "feet")
    assert (balance_of(body, walk, joints).root(0, 0j) is not None) == (joints == "feet")


def test_the_route_over_the_feet_is_near_the_pelvis_that_it_never_saw(body, walk):
    ankles = body.indices(*body.joint_sets["feet"])
    positions, quats = np.full_like(walk.body_pos, np.nan), np.full_like(walk.body_quat, np.nan)
    positions[:, ankles], quats[:, ankles] = walk.body_pos[:, ankles], walk.body_quat[:, ankles]
    route = Balance(body, body.mask_of("feet"), positions, quats).route
    assert np.linalg.norm(route[30:-15, :2] - walk.qpos[30:-15, :2], axis=1).max() < 0.12
    assert np.degrees(route[[45, -15], 2]) == pytest.approx([0, 70], abs=15)


def test_a_stumble_hides_the_legs_until_it_is_well_over(body, walk):
    balance, (here, there) = balance_of(body, walk, "full"), walk.qpos[60:62, :2] @ [1, 1j]
    shown = [balance.shown(60, RootState(here + miss, (there - here) * 30, 0)) for miss in (0, 0.14, 0.3, 0.14, 0.05)]
    for mask, joints in zip(shown, ["full", "full", "vr", "vr", "full"], strict=True):
        assert np.array_equal(mask, body.mask_of(joints))


@pytest.mark.parametrize("joints", ["full", "feet"])
def test_a_clip_is_followed_to_its_last_frame_and_left(walk_bvh, joints):
    take = maskmime.animate({"seconds": 7, "goals": [{"follow": {"clip": str(walk_bvh), "joints": joints}}]})
    assert take.report.fell_at is None and take.report.goals[0].met
