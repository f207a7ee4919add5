"""The arm student, which stands in for the controller and the adapter in a large crowd."""

import json
import shutil

import numpy as np
import pytest

from maskmime import Adapt, Crowd, Steer, Target, Text
from maskmime.control.inference.networks import Networks
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.student import ARMS, has_student
from maskmime.control.inference.weights import PRETRAINED
from maskmime.geometry.rotations import norm
from maskmime.motion.captions.vocabulary import GESTURES, MANNER_SLOTS

PLACE = (1, 0.4, 1.3)
GOALS = (
    Target("left_hand", PLACE, within=2),
    Text("raise the right hand"),
    [Steer(direction=90, speed=1), Adapt("left_arm", text="raise")],
    [Steer(direction=-90, speed=0.8), Text("wave with the left hand")],
)
REACHING, GESTURING, ADAPTED, _ = range(len(GOALS))
SQUAT = MANNER_SLOTS + [gesture.name for gesture in GESTURES].index("squat")


def rms(ours, theirs):
    return np.sqrt(np.mean((ours - theirs) ** 2, 1))


def student_act(weights, body, inputs):
    return OnnxPolicy(weights, ARMS.stage, body)({name: inputs[name] for name in ARMS.inputs})


def networks(body, inputs, students):
    made = Networks(None, body, inputs, students)
    made.load_adapter()
    return made


@pytest.fixture(scope="module")
def played():
    """A crowd with four of each goal, and the inputs of one of each in every frame."""
    crowd, frames = Crowd(np.zeros((16, 2))), []
    for _ in range(150):
        crowd.step(GOALS * 4)
        runner = crowd._runner
        frames.append({name: rows[:4].copy() for name, rows in (runner.inputs | runner.fed).items()})
    return crowd, frames


@pytest.fixture(scope="module")
def covered(body, played):
    inputs = {name: np.concatenate([frame[name] for frame in played[1]]) for name in played[1][0]}
    rows = np.array(ARMS.covers(body, inputs))
    assert rows.mean() > 0.95
    return {name: values[rows] for name, values in inputs.items()}


def test_a_large_crowd_does_what_it_is_told(body, played):
    crowd = played[0]
    left, right = (crowd.body_pos[:, body.index(f"{side}_hand")].reshape(4, 4, 3) for side in ("left", "right"))
    assert norm(left[:, REACHING] - PLACE).max() < 0.03
    assert right[:, GESTURING, 2].min() > 1.6 and left[:, ADAPTED, 2].min() > 1.6
    assert crowd.body_pos[ADAPTED::4, 0, 1].min() > 4 and not crowd.fallen.any()


@pytest.mark.parametrize(("count", "used"), [(15, False), (16, True)])
def test_only_a_large_crowd_uses_it(monkeypatch, count, used):
    run, stages = OnnxPolicy.__call__, []
    monkeypatch.setattr(OnnxPolicy, "__call__", lambda *given: (stages.append(given[0].card["stage"]), run(*given))[1])
    Crowd(np.zeros((count, 2))).step([GOALS[GESTURING]] * count)
    assert (ARMS.stage in stages) == used


def test_it_is_close_to_its_teachers_and_knows_how_close(body, covered):
    ctrl, positions, expected = student_act(None, body, covered)
    wanted, joints = networks(body, covered, ()).act(covered)
    errors = rms(ctrl, wanted)
    assert errors.mean() < 0.008 and np.allclose(positions, joints, atol=1e-5)
    assert (expected < ARMS.most_error).mean() > 0.95
    assert np.corrcoef(np.log(errors), np.log(expected[:, 0]))[0, 1] > 0.6


@pytest.mark.parametrize(
    ("who", "name", "index", "value"),
    [
        pytest.param(REACHING, "goal_mask", np.s_[2:, :, 18], 0, id="a target that moves"),
        pytest.param(REACHING, "goal_mask", np.s_[:4, 2, 18], 1, id="a hand's rotation"),
        pytest.param(REACHING, "goal_mask", np.s_[5, :2, 18], 1, id="a second keyframe"),
        pytest.param(REACHING, "goal_mask", np.s_[:, :, 0], 0, id="no route"),
        pytest.param(REACHING, "parts", 1, 1, id="a hidden arm with no source"),
        pytest.param(GESTURING, "text", SQUAT, 1, id="a gesture of the whole body"),
        pytest.param(GESTURING, "text", 0, 1, id="a manner"),
        pytest.param(GESTURING, "ground", 3, 0.02, id="rough ground"),
        pytest.param(GESTURING, "seat", -1, 1, id="a seat"),
        pytest.param(ADAPTED, "parts", 4, 1, id="the torso"),
        pytest.param(ADAPTED, "qpos", np.s_[3:7], (0.5, 0.5, 0.5, 0.5), id="thrown over"),
    ],
)
def test_its_teachers_act_for_whoever_is_beyond_it(body, played, who, name, index, value):
    inputs = {key: rows.copy() for key, rows in played[1][-1].items()}
    usual = student_act(None, body, inputs)[0]
    inputs[name][who][index] = value
    ctrl, wanted = (networks(body, inputs, students).act(inputs)[0] for students in ((ARMS,), ()))
    assert (rms(ctrl, wanted) < 1e-5).tolist() == [row == who for row in range(4)]
    assert np.allclose(np.delete(ctrl, who, 0), np.delete(usual, who, 0), atol=1e-5)


def test_it_is_not_used_beside_another_adapter(body, tmp_path):
    for path in (*PRETRAINED.glob("*.json"), PRETRAINED / "arm_student.onnx"):
        shutil.copy(path, tmp_path)
    assert has_student(tmp_path, body, ARMS)
    card = tmp_path / "adapter.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"sha256": {"adapter.onnx": "another"}}))
    assert not has_student(tmp_path, body, ARMS)


def test_training_brings_a_new_one_nearer_to_its_teachers(cli, body, library, covered, tmp_path):
    wanted, errors = networks(body, covered, ()).act(covered)[0], []
    sizes = "--width", 48, "--characters", 64, "--steps", 4, "--batch", 128, "--batches", 15, "--replay-frames", 8000
    for updates in (1, 25):
        words = library, "--arms", "-o", tmp_path, "--from", "pretrained", "--updates", updates, "--rate", 4e-3, *sizes
        assert cli("train", "student", *words)[0] == 0 and has_student(tmp_path, body, ARMS)
        errors.append(rms(student_act(tmp_path, body, covered)[0], wanted).mean())
    assert errors[1] < 0.7 * errors[0]


def test_eval_measures_it_when_asked(cli, library, tmp_path):
    errors = []
    for flags in ((), ("--crowd",)):
        words = library, "--only", "reach", "--episodes", 4, "--json", tmp_path / "results.json", *flags
        assert cli("eval", *words)[0] == 0
        results = json.loads((tmp_path / "results.json").read_text())
        assert results["crowd"] == bool(flags) and results["results"]["reach"]["success"] == 1
        errors.append(results["results"]["reach"]["figures"])
    assert errors[0] != errors[1]
