import numpy as np
import pytest

from maskmime.control.scene.loader import load_scene

CLEAN = "seconds: 4\nstart: {position: [1, 2], facing: 90}\ngoals:\n  - from: 1\n    to: 3\n    steer: {speed: 1.5}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("secnds: 3", ["line 1", "'secnds'", "did you mean 'seconds'", "goals"]),
        ("goals:\n - {to: 1, stear: {}}", ["line 2", "goals[0]", "steer, path, reach"]),
        ("goals: [{to: 1, reach: {joint: paw, position: [0, 0, 1]}}]", ["reach.joint", "'paw'", "right_hand"]),
        ("goals: [{at: 1, keyframe: {nose: {position: [0, 0, 1]}}}]", ["keyframe", "'nose'", "head"]),
        ("goals: [{at: 1, keyframe: {head: {}}}]", ["keyframe.head", "position"]),
        ("goals: [{at: 1, keyframe: {head: {rotation: [0, 0, 0, 0]}}}]", ["head.rotation", "zero"]),
        ("goals: [{to: 1, keyframe: {head: {rotation: 0}}}]", ["goals[0]", "'at'"]),
        ("seconds: 2\ngoals: [{from: 1, to: 5, steer: {}}]", ["line 2", "goals[0].to", "0 to 2"]),
        ("goals: [{from: 2, to: 1, steer: {}}]", ["goals[0]", "must end"]),
        ("goals: [{from: -1, to: 1, steer: {}}]", ["goals[0].from", "from 0"]),
        ("goals: [{to: 1, steer: {speed: .nan}}]", ["steer.speed", "finite"]),
        ("goals: [{to: 1, path: {points: [[0, 1e999]]}}]", ["points[0][1]", "finite"]),
        ("goals: [{to: 1, path: {points: [[0, 1, 2, 3]]}}]", ["points[0]", "2 numbers"]),
        ("goals: [{to: 1, follow: {clip: gone.bvh}}]", ["follow.clip", "gone.bvh", "no such file"]),
        ("goals: [{to: 1, follow: {clip: a.bvh, joints: toes}}]", ["follow.joints", "full, vr"]),
        ("seconds: 1e9", ["seconds", "3600"]),
        ("seed: 1.5", ["seed", "whole"]),
        ("terrain: lava", ["terrain", "flat"]),
        ("seconds: 1\nseconds: 2", ["line 2", "twice"]),
        ("format_version: 3", ["upgrade"]),
        ("goals: [", ["line 2", "YAML"]),
        ("", ["expected keys"]),
        ("\0\1\2", ["not a text file"]),
        ("seed: !!python/object/apply:os.getpid []", ["seed", "whole"]),
        pytest.param("[" * 900, ["limits"], id="deep"),
        pytest.param("goals: &a [*a]", ["limits"], id="circular"),
        pytest.param(BOMB, ["limits"], id="aliases"),
    ],
)
def test_a_wrong_scene_is_refused_with_the_place_and_the_choices(cli, tmp_path, text, words):
    (tmp_path / "scene.yaml").write_text(text)
    status, printed = cli("animate", tmp_path / "scene.yaml", "-o", tmp_path / "out.npz")
    assert status == 2
    assert [word for word in ["scene.yaml", *words] if word not in printed] == []
    assert [path.name for path in tmp_path.iterdir()] == ["scene.yaml"]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        f"# Caf\xe9\n{CLEAN}".encode("cp1252"),
        CLEAN.upper().encode(),
        CLEAN.replace("    ", "\t").encode(),
        CLEAN.replace("{speed: 1.5}", "\n      speed: 1,5").encode(),
        CLEAN.replace("{speed: 1.5}", "{<<: {speed: 9, direction: 0}, speed: 15e-1}").encode(),
        b'{"seconds":4,\n\t"start":{"position":[1,2],"facing":90},"goals":[{"from":1,"to":3,"steer":{"speed":1.5}}]}',
    ],
)
def test_how_a_scene_was_saved_changes_nothing(body, tmp_path, content):
    (tmp_path / "scene.yaml").write_bytes(content)
    scene = load_scene(tmp_path / "scene.yaml", body)
    assert scene.frames == 120 and [(command.start, command.end, command.speed) for command in scene.commands] == [
        (30, 90, 1.5)
    ]
    assert np.allclose(scene.start[:7], [1, 2, body.standing[2], 0.5**0.5, 0, 0, 0.5**0.5])


@pytest.mark.parametrize("rotation", [90, [0, 0, 90], [2, 0, 0, 2]])
def test_a_rotation_is_a_facing_or_three_angles_or_a_quaternion(body, rotation):
    scene = load_scene({"goals": [{"at": 2, "keyframe": {"pelvis": {"rotation": rotation}}}]}, body)
    assert scene.frames == 60 and np.allclose(scene.commands[0].quats[0], [0.5**0.5, 0, 0, 0.5**0.5])
