import runpy
from pathlib import Path

import numpy as np
import pytest

import maskmime
from maskmime import Character, InputError, Steer, Target
from maskmime.geometry.rotations import norm


def test_live_steering_gives_the_same_take_as_a_scene():
    character = Character(seed=3, position=(1, 2), facing=30)
    for _ in range(60):
        character.step(Steer(45, 1))
    goals = [{"steer": {"direction": 45, "speed": 1}}]
    scene = maskmime.animate({"seconds": 3, "seed": 3, "start": {"position": [1, 2], "facing": 30}, "goals": goals})
    take = character.take()
    assert (
        character.time == 2
        and np.array_equal(take.qpos, scene.qpos[:61])
        and np.array_equal(take.ctrl, scene.ctrl[:60])
    )


def test_it_follows_a_head_and_hands_that_arrive_frame_by_frame(walk):
    character, errors = Character(record=False), []
    head, *hands = links = [character.body_names.index(name) for name in ("head", "left_hand", "right_hand")]
    for positions, quats in zip(walk.body_pos[1:], walk.body_quat[1:], strict=True):
        targets = [Target(character.body_names[hand], positions[hand]) for hand in hands]
        character.step(Target("head", positions[head], rotation=quats[head]), *targets)
        errors.append(norm(character.body_pos - positions)[links].mean())
    assert not character.fallen and np.mean(errors) < 0.08


def test_a_timed_target_is_walked_to_and_held():
    character = Character()
    for _ in range(150):
        character.step(Target("left_hand", (2, 1, 1.3), within=3))
    assert norm(character.body_pos[character.body_names.index("left_hand")] - [2, 1, 1.3]) < 0.1


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (Target("paw", (0, 0, 1)), "right_hand"),
        (Target("head"), "position"),
        (Target("head", (0, np.nan, 1)), "finite"),
        (Steer(speed=-1), "speed"),
        ("walk", "a Steer, a Target"),
    ],
)
def test_a_bad_goal_is_refused_and_costs_no_time(goal, message):
    character = Character()
    with pytest.raises(InputError, match=message):
        character.step(goal)
    assert character.time == 0


@pytest.mark.parametrize("path", sorted((Path(__file__).parent.parent / "examples").glob("0*")), ids=lambda p: p.name)
def test_example(path, cli, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if path.suffix == ".py":
        runpy.run_path(str(path))
        printed = capsys.readouterr().out
    else:
        printed = cli("animate", path, "-o", "out.bvh")[1]
    assert "FELL" in printed if "shove" in path.name else "no fall" in printed and "MISSED" not in printed
    assert list(tmp_path.glob("*.bvh"))
