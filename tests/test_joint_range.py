"""The easing of clips whose joints come near to half a turn."""

import numpy as np

from maskmime.body.joint_range import within_range
from maskmime.control.rollout.runner import TrackerRunner
from maskmime.control.rollout.tracking import track_clips
from maskmime.evaluation.quality import jerk
from maskmime.geometry.rotations import about_axis, norm, rotvec_to_matrix, unit
from maskmime.world import EMPTY


def turned(body, joint, turns):
    """Standing, with one joint turned in its own frame, and all that hangs from it."""
    qpos = np.tile(body.standing, (len(turns), 1))
    rotations = body.kinematics(qpos)[1]
    link = body.index(joint)
    below = [link, *(child for child in body.indices(*body.parts["arms"], *body.parts["legs"]) if 0 < child - link < 4)]
    turn = rotations[:, link] @ turns @ rotations[:, link].mT
    rotations[:, below] = turn[:, None] @ rotations[:, below]
    return body.qpos_from(qpos[:, :3], rotations)


def twisted_arm(body):
    twists = 3.5 * np.sin(np.linspace(0, np.pi, 70)) ** 2
    return turned(
        body, "left_shoulder", rotvec_to_matrix(twists[:, None] * unit(body.offsets[body.index("left_elbow")]))
    )


def greatest_turn(body, qpos):
    return 2 * np.arccos(np.abs(qpos[:, body.quat_address[1:, 0]]).min())


def moved(body, qpos, other):
    return norm(body.kinematics(qpos)[0] - body.kinematics(other)[0])


def test_an_ordinary_clip_is_left_as_it_is(body, walk):
    assert np.array_equal(within_range(body, walk.qpos), walk.qpos)


def test_an_arm_is_untwisted_and_no_joint_moves(body):
    clip = twisted_arm(body)
    eased = within_range(body, clip)
    assert greatest_turn(body, eased) < 2.7 < 3.1 < greatest_turn(body, clip)
    assert moved(body, eased, clip).max() < 1e-6


def test_the_back_rounds_for_a_thigh_that_comes_up_to_the_chest(body):
    clip = turned(body, "left_hip", about_axis(1, -np.linspace(0, 3.3, 50)))
    eased = within_range(body, clip)
    assert greatest_turn(body, eased) < 2.95 < 3.1 < greatest_turn(body, clip)
    distances = moved(body, eased, clip)
    assert distances[:, body.indices(*body.parts["legs"])].max() < 1e-6 and distances.max() < 0.12


def test_the_tracker_follows_an_arm_that_twists_past_half_a_turn_without_thrashing(body):
    clip = twisted_arm(body)
    qpos = track_clips(body, [clip], "full", "tracker", None)[0].qpos
    uneased = TrackerRunner(body, [clip], None, EMPTY).run([len(clip)])[0].qpos
    assert moved(body, qpos, clip).max() < 0.15
    assert jerk(body.kinematics(qpos)[0]) < 0.7 * jerk(body.kinematics(uneased)[0])
