import json

import numpy as np
import pytest

import maskmime
from maskmime import InputError, LiveScene, document
from maskmime.control.scene import recorder


def play(live, frames):
    poses = []
    for _ in range(frames):
        live.step()
        poses.append(live.qpos)
    return poses


def test_what_was_directed_animates_into_the_same_motion(walk_bvh, tmp_path):
    live = LiveScene({"seed": 3, "terrain": "rough", "objects": [{"kind": "chair", "position": [5, 3]}]})
    poses = [live.qpos, *play(live, 7)]
    for name, goal, frames in [
        ("go", {"steer": {"direction": 200}}, 0),
        ("go", {"text": "wave with the left hand", "steer": {"direction": 20, "speed": 1}}, 41),
        ("arm", {"adapt": {"parts": ["right_arm"], "text": "punch"}}, 20),
        ("go", {"path": {"points": [[2, 0.7], [3, 1], [9, 1]], "speed": 0.9}}, 44),
        ("arm", {"adapt": {"parts": ["arms"], "clip": walk_bvh}}, 13),
        ("arm", None, 1),
        ("go", {"reach": {"joint": "left_hand", "position": [4, 1.4, 1.3], "within": 0.5}}, 70),
        ("go", {"follow": {"clip": walk_bvh, "joints": "vr"}}, 35),
        ("go", {"sit": "chair"}, 50),
    ]:
        live.direct(name, goal)
        if frames in (20, 50):
            live.push([40, 90], 0.3 if frames == 20 else 60)
        poses += play(live, frames)
    (tmp_path / "scene.json").write_text(json.dumps(live.scene()))
    take = maskmime.animate(tmp_path / "scene.json")
    assert np.array_equal(take.qpos, poses)
    assert {"steer", "path", "reach", "adapt", "follow", "sit"} == {goal.goal.split()[0] for goal in take.report.goals}
    assert np.array_equal(maskmime.animate(live.scene(2.5)).qpos, poses[:76])


def test_an_opened_scene_plays_as_animate_does_and_can_be_directed_past_its_end(tmp_path):
    (tmp_path / "scene.yaml").write_text(
        "seconds: 2\npushes: [{from: 1.5, to: 2, force: [0, 50]}]\ngoals:\n  - steer: {speed: 0.8}\n"
        "  - {from: 0.5, to: 1.5, live: yes, text: raise the left hand}\n"
    )
    live, take = LiveScene(tmp_path / "scene.yaml"), maskmime.animate(tmp_path / "scene.yaml")
    assert np.array_equal(maskmime.animate(live.scene()).qpos, take.qpos)
    poses = [live.qpos, *play(live, 70)]
    assert np.array_equal(poses[:61], take.qpos)
    live.direct("turn", {"steer": {"direction": 90}})
    poses += play(live, 20)
    assert np.array_equal(maskmime.animate(live.scene()).qpos, poses)


def test_a_new_direction_ends_the_live_goals_that_a_scene_came_with():
    arm = {"adapt": {"parts": "arms", "text": "raise"}}
    live = LiveScene({"seconds": 9, "goals": [{"to": 4, "live": True} | arm, {"from": 5, "live": True, "steer": {}}]})
    poses = [live.qpos, *play(live, 20)]
    live.direct("arm", arm)
    poses += play(live, 20)
    assert [(goal["from"], goal["to"]) for goal in live.scene()["goals"]] == [(0, 0.667), (0.667, 1.333)]
    assert np.array_equal(maskmime.animate(live.scene()).qpos, poses)


def test_a_live_goal_is_not_foreseen():
    def poses(live, *goals):
        return maskmime.animate({"seconds": 1.5, "goals": [{"from": 1, "live": live} | goal for goal in goals]}).qpos

    run = {"steer": {"speed": 2}}
    assert np.array_equal(poses(True, run)[:31], poses(True)[:31])
    assert not np.array_equal(poses(False, run)[:31], poses(True)[:31])


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"steer": {"speed": -1}}, "other: steer.speed"),
        ({"from": 1, "steer": {}}, "unknown key 'from'"),
        ({"path": {"points": []}}, "at least one point"),
        ({"adapt": {"parts": "arms", "text": "punch"}}, "two sources"),
    ],
)
def test_a_refused_goal_changes_nothing(goal, message):
    live = LiveScene()
    live.direct("arm", {"adapt": {"parts": "left_arm", "text": "wave"}})
    live.direct("other", {"steer": {}})
    poses = [live.qpos, *play(live, 5)]
    with pytest.raises(InputError, match=message):
        live.direct("other", goal)
    poses += play(live, 5)
    assert [goal["to"] for goal in live.scene()["goals"]] == [0.333, 0.333]
    assert np.array_equal(maskmime.animate(live.scene()).qpos, poses)


def test_the_scene_ends_where_recording_stops_and_the_character_goes_on():
    live = LiveScene()
    live.direct("go", {"steer": {}})
    play(live, 30)
    live.stop_recording()
    scene = live.scene()
    live.direct("go", {"steer": {"direction": 90}})
    live.push([10, 0])
    play(live, 90)
    assert live.scene() == scene and not live.recording
    assert live.body_pos[0, 1] > 2


def test_recording_stops_before_the_scene_is_too_large_to_open(monkeypatch, tmp_path):
    for module in (document, recorder):
        monkeypatch.setattr(module, "MAX_VALUES", 300)
    live = LiveScene()
    for frame in range(30):
        live.direct("hand", {"reach": {"joint": "head", "position": [frame / 100, 0, 1.5], "rotation": [1, 0, 0, 0]}})
        live.push([0, 1])
        live.step()
    (tmp_path / "scene.json").write_text(json.dumps(live.scene()))
    assert not live.recording and 5 < len(maskmime.animate(tmp_path / "scene.json").qpos) < 30
