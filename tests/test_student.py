"""The student, which stands in for the controller on routes over flat ground."""

import json
import shutil

import numpy as np
import pytest

import maskmime
from maskmime.control.commands import SteerCommand
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.student import ROUTES, WithStudent, has_student
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise
from maskmime.control.spec import STUDENT_INPUTS
from maskmime.learn.runner import stages

WALK = {"seconds": 1, "goals": [{"steer": {}}]}


def rms(ours, theirs):
    return np.sqrt(np.mean((ours - theirs) ** 2, 1))


@pytest.fixture(scope="module")
def policies(body):
    return OnnxPolicy(None, "controller", body), OnnxPolicy(None, "student", body)


@pytest.fixture(scope="module")
def walking(body):
    """The inputs of six characters in each frame, as they set off in all directions and at several speeds."""
    planners = [Planner(body, [SteerCommand(0, 200, who, 0.4 * who)]) for who in range(6)]
    noise = np.array([seeded_noise(seed) for seed in range(6)])
    runner = ControllerRunner(body, np.tile(body.standing, (6, 1)), np.zeros(1), planners, noise, None)
    frames = []
    for _ in range(120):
        runner.step()
        frames.append({name: rows.copy() for name, rows in runner.inputs.items()})
    return frames


@pytest.fixture
def run(tmp_path):
    for path in (*PRETRAINED.glob("controller*"), *PRETRAINED.glob("student*")):
        shutil.copy(path, tmp_path)
    return tmp_path


def test_it_is_close_to_the_controller_and_knows_how_close(policies, walking):
    controller, student = policies
    inputs = {name: np.concatenate([frame[name] for frame in walking]) for name in walking[0]}
    ctrl, positions, expected = student({name: inputs[name] for name in STUDENT_INPUTS})
    wanted, joints = controller(inputs)
    errors = rms(ctrl, wanted)
    assert errors.mean() < 0.006 and np.allclose(positions, joints, atol=1e-5)
    assert (expected < ROUTES.most_error).mean() > 0.97 and np.corrcoef(np.log(errors), np.log(expected[:, 0]))[
        0, 1
    ] > 0.6


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("goal_mask", (0, 0, 5), 1),
        ("goal_mask", np.s_[:], 0),
        ("ground", 3, 0.02),
        ("seat", -1, 1),
        ("text", 20, 1),
        ("parts", 0, 0.1),
        pytest.param("qpos", np.s_[3:7], (0.5, 0.5, 0.5, 0.5), id="thrown over"),
    ],
)
def test_the_controller_acts_for_whoever_has_more_than_a_route_or_is_off_balance(
    body, policies, walking, name, index, value
):
    controller, student = policies
    inputs = {key: rows.copy() for key, rows in walking[-1].items()}
    usual = student({key: inputs[key] for key in STUDENT_INPUTS})[0]
    inputs[name][2][index] = value
    (ctrl, positions), (wanted, joints) = WithStudent(*policies, ROUTES, body)(inputs), controller(inputs)
    assert (rms(ctrl, wanted) < 1e-5).tolist() == [who == 2 for who in range(6)]
    assert np.allclose(np.delete(ctrl, 2, 0), np.delete(usual, 2, 0), atol=1e-5)
    assert np.allclose(positions, joints, atol=1e-5)


@pytest.mark.parametrize(
    ("stage", "change"),
    [("controller", {"sha256": {}}), ("student", {"teacher": "another"}), ("student", {"exported": False})],
)
def test_it_is_not_used_beside_a_controller_that_may_not_be_its_teacher(body, run, stage, change):
    shipped = maskmime.animate(WALK).ctrl
    assert np.array_equal(maskmime.animate(WALK, weights=run).ctrl, shipped)
    card = run / f"{stage}.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    assert not has_student(run, body)
    assert 1e-3 < rms(maskmime.animate(WALK, weights=run).ctrl, shipped).mean() < 0.03


def test_a_new_expert_leaves_it_in_use(body, run, monkeypatch):
    shutil.copy(PRETRAINED / "tracker.safetensors", run)
    monkeypatch.setattr(stages, "export_controller", lambda run, body: (run / "controller.onnx").write_text("graph"))
    before = (run / "student.json").read_text()
    stages.renew_expert(run, PRETRAINED, body)
    assert has_student(run, body) and (run / "student.json").read_text() != before


def test_training_brings_a_new_one_nearer_to_the_controller(cli, body, library, policies, walking, tmp_path):
    inputs, errors = walking[40], []
    sizes = "--width", 32, "--characters", 16, "--batch", 128, "--batches", 20, "--replay-frames", 2000, "--rate", 5e-3
    for updates in (1, 25):
        words = library, "-o", tmp_path, "--from", "pretrained", "--updates", updates, *sizes
        status, printed = cli("train", "student", *words)
        assert status == 0 and has_student(tmp_path, body) and ("Resuming" in printed) == (updates > 1)
        ctrl = OnnxPolicy(tmp_path, "student", body)({name: inputs[name] for name in STUDENT_INPUTS})[0]
        errors.append(rms(ctrl, policies[0](inputs)[0]).mean())
    assert errors[1] < 0.7 * errors[0]
    assert maskmime.animate(WALK, weights=tmp_path).report.fell_at is None


def test_it_cannot_be_trained_for_an_edited_graph(cli, library, run):
    card = run / "controller.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"sha256": {}}))
    status, printed = cli("train", "student", library, "-o", run)
    assert status == 2 and "edited" in printed
