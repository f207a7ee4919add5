"""The shipped weights, run for real and judged from the joints' positions."""

import numpy as np
import pytest

import maskmime
from maskmime.evaluation import quality
from maskmime.geometry.rotations import norm
from maskmime.motion.clip import Clip, save_clip


def animate(seconds, *goals, **rest):
    take = maskmime.animate({"seconds": seconds, "goals": goals, **rest})
    assert take.report.fell_at is None and take.body_pos[:, 0, 2].min() > 0.35
    return take


def joint(take, name):
    return take.body_pos[:, take.body_names.index(name)]


@pytest.mark.parametrize(("direction", "speed"), [(0, 0.7), (100, 1.2), (-170, 1.6)])
def test_it_walks_where_it_is_steered(body, direction, speed):
    take = animate(7, {"steer": {"direction": direction, "speed": speed}})
    angle, steady = np.radians(direction), take.body_pos[90:]
    assert norm((steady[-1, 0, :2] - steady[0, 0, :2]) / 4 - speed * np.array([np.cos(angle), np.sin(angle)])) < 0.08
    assert quality.foot_slide(body, steady) < 0.08 and quality.jerk(steady) < 170
    assert quality.swing(body, steady, angle, "hands") > 0.1 and quality.swing(body, steady, angle, "feet") > 0.3


def test_it_walks_backwards_when_told_to_face_the_other_way():
    take = animate(5, {"steer": {"direction": 180, "speed": 0.7, "facing": 0}})
    assert joint(take, "pelvis")[-1, 0] < -3 and np.abs(take.body_quat[:, 0, 0]).min() > 0.95


def test_it_ducks_along_a_path():
    take = animate(6, {"path": {"points": [[1, 1], [1, 4], [3, 4]], "head_height": 1.2}}, start={"position": [1, 1]})
    assert norm(joint(take, "head")[[54, 108, 144]] - [[1, 2.5, 1.2], [1, 4, 1.2], [2, 4, 1.2]]).max() < 0.25


@pytest.mark.parametrize("target", [[0.5, -0.3, 1.7], [0.4, -0.2, 0.45], [-0.8, 0.3, 1.1]])
def test_it_reaches_and_holds(target):
    take = animate(4, {"reach": {"joint": "right_hand", "position": target}})
    error = norm(joint(take, "right_hand")[60:] - target).mean()
    assert error < 0.12 and take.report.goals[0].error == pytest.approx(error)


def test_it_walks_to_a_distant_keyframe_on_time():
    keyframe = {"head": {"position": [4, 2, 1.5]}, "left_hand": {"position": [4.3, 2.3, 1.2]}}
    take = animate(8, {"at": 6, "keyframe": keyframe})
    assert all(norm(joint(take, name)[180] - goal["position"]) < 0.2 for name, goal in keyframe.items())


def test_it_idles_in_place():
    assert norm(joint(animate(20), "pelvis")[:, :2]).max() < 0.15


def test_a_clip_is_followed_from_where_the_character_stands(walk, walk_bvh):
    take = animate(
        6, {"from": 1, "follow": {"clip": walk_bvh, "joints": "vr"}}, start={"position": [5, 0], "facing": 90}
    )
    x, y, _ = joint(walk, "head")[-1]
    assert norm(joint(take, "head")[-1, :2] - [5 - y, x]) < 0.4
    assert all(result.met for result in take.report.goals)


def test_a_clip_of_the_hands_is_carried_along_by_steering(body, tmp_path):
    raised = animate(7, {"reach": {"joint": "left_hand", "position": [0.4, 0.2, 1.5]}})
    raised.save(tmp_path / "raised.npz")
    take = animate(7, {"steer": {"speed": 0.9}, "follow": {"clip": tmp_path / "raised.npz", "joints": "hands"}})
    assert joint(take, "pelvis")[-1, 0] > 5.5 and joint(take, "left_hand")[120:, 2].min() > 1.3


@pytest.mark.parametrize(
    "goal",
    [
        {"reach": {"joint": "left_hand", "position": [0.4, 0.2, 9]}},
        {"reach": {"joint": "left_hand", "position": [900, 0, 1]}},
        {"at": 3, "keyframe": {"head": {"position": [0, -500, 1.5]}}},
        {"path": {"points": [[0, 0], [800, 0]]}},
        {"steer": {"speed": 40}},
    ],
)
def test_a_goal_beyond_reach_gets_a_best_effort_and_a_report(goal):
    take = animate(4, goal)
    assert not take.report.goals[0].met and "MISSED" in str(take.report)
    assert joint(take, "left_hand")[-1, 2] > 1.7 or norm(joint(take, "pelvis")[-1, :2]) > 4


def test_seeds_repeat_and_differ():
    scene = {"seconds": 4, "goals": [{"steer": {}}]}
    first, again, *others = (maskmime.animate(scene, seed=seed) for seed in (0, 0, 1, 2, 3))
    assert np.array_equal(first.qpos, again.qpos)
    assert min(norm(first.body_pos - other.body_pos).mean() for other in others) > 0.02


@pytest.mark.parametrize(("model", "joints"), [("tracker", "full"), ("controller", "full"), ("controller", "vr")])
def test_it_tracks_a_clip(body, walk_bvh, model, joints):
    take = maskmime.track(walk_bvh, model=model, joints=joints)
    assert norm(take.body_pos - take.ref_body_pos)[:, body.indices(*body.joint_sets[joints])].mean() < 0.045


def test_a_sparse_run_sees_nothing_but_its_joints(body, walk, tmp_path):
    other = walk.qpos.copy()
    other[2:, body.quat_address[body.indices(*body.parts["legs"])]] = [1, 0, 0, 0]
    takes = []
    for qpos in (walk.qpos, other):
        save_clip(tmp_path / "a.npz", Clip(qpos), body)
        takes.append(maskmime.track(tmp_path / "a.npz", joints="vr"))
    assert np.array_equal(takes[0].qpos, takes[1].qpos)


def test_lying_on_the_floor_is_reported():
    assert maskmime.animate({"seconds": 1, "start": {"pose": "lying"}}).report.fell_at == 0
