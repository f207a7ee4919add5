"""The controller's expert, which acts whenever every joint has a goal."""

import json

import numpy as np
import pytest
import torch
from test_training import SMALL
from trainee import shortcuts

import maskmime
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.spec import GOALS_AHEAD, ROTATION, TRACKER_AHEAD, controller_inputs
from maskmime.geometry.rotations import matrix_to_quat, quat_to_matrix
from maskmime.learn.algorithms.expert_tuning import ExpertTuning
from maskmime.learn.config import ModelSettings, TrackerSettings
from maskmime.learn.data.augmentation import AugmentedMotions
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.self_replay import SELF_REPLAY
from maskmime.learn.data.terrain import FlatTerrain
from maskmime.learn.export.expert import estimated_windows
from maskmime.learn.export.graphs import ControllerGraph
from maskmime.learn.features.kinematics import kinematics_of
from maskmime.learn.features.state import as_tensor
from maskmime.learn.runner import stages
from maskmime.learn.runner.stages import load_controller, load_tracker
from maskmime.learn.utils import checkpoint
from maskmime.motion.clip import Clip

NOW = 60


@pytest.fixture(scope="module")
def graphs(body):
    """With the expert, and without it."""
    kinematics = kinematics_of(body)
    controller = load_controller(PRETRAINED, kinematics)
    return ControllerGraph(controller, load_tracker(PRETRAINED, kinematics)), ControllerGraph(controller)


def whole_goals(body, walk, count):
    inputs = controller_inputs(body, count)
    positions, rotations = body.kinematics(walk.qpos[NOW + np.array(GOALS_AHEAD)])
    slots = len(GOALS_AHEAD)
    inputs["qpos"][:], inputs["qvel"][:] = walk.qpos[NOW], body.velocities(walk.qpos)[NOW]
    inputs["goal_pos"][:, :slots], inputs["goal_quat"][:, :slots] = positions, matrix_to_quat(rotations)
    inputs["goal_mask"][:, :slots] = 1
    return inputs


def test_the_reference_is_estimated_from_three_goals_of_either_sign(body, walk, graphs):
    inputs = whole_goals(body, walk, 2)
    inputs["goal_quat"][1, 1, ::2] *= -1
    given = (as_tensor(inputs[name]) for name in ("qvel", "goal_pos", "goal_quat", "goal_mask"))
    qpos, qvel = (rows.numpy() for rows in graphs[0].expert.reference(*given))
    actual = walk.qpos[NOW + np.array(TRACKER_AHEAD)]
    assert np.abs(body.kinematics(qpos)[0] - body.kinematics(actual)[0]).mean() < 0.004
    velocity = body.velocities(walk.qpos)[NOW + 1]
    assert np.linalg.norm(qvel[0, 1] - velocity) < 0.6 * np.linalg.norm(velocity)
    assert np.allclose(qvel[0], qvel[1], atol=1e-3)


@pytest.mark.parametrize("frames_left", [40, 6])
def test_fine_tuning_shows_the_tracker_what_the_expert_is_shown(body, walk, graphs, frames_left):
    expert, kinematics = graphs[0].expert, kinematics_of(body)
    tracker = expert.tracker.tracker
    motion_lib = MotionLib([Clip(walk.qpos[: NOW + frames_left])], kinematics, FlatTerrain(body), AugmentedMotions())
    shown = estimated_windows(kinematics, motion_lib).at(NOW)
    inputs = whole_goals(body, walk, 1)
    inputs["goal_mask"][:, 2] *= frames_left > GOALS_AHEAD[2]
    given = (as_tensor(inputs[name]) for name in ("qvel", "goal_pos", "goal_quat", "goal_mask"))
    expected = tracker.window(kinematics(*(rows[0] for rows in expert.reference(*given))))
    for own, other in zip((*shown.next, *shown[1:]), (*expected.next, *expected[1:]), strict=True):
        assert torch.allclose(own, other, atol=1e-3)
    exact = tracker.window_at(motion_lib, torch.tensor(NOW))
    assert not torch.allclose(shown.feed_forward, exact.feed_forward, atol=1e-3)


def test_it_acts_only_for_a_whole_body_with_no_seat_and_nothing_hidden(body, walk, graphs):
    inputs = whole_goals(body, walk, 7)
    inputs["goal_mask"][1, 2:] = inputs["goal_quat"][1, 2:] = 0
    inputs["goal_mask"][2, 1:] = 0
    inputs["goal_mask"][3, 0, ROTATION, -1] = 0
    inputs["goal_mask"][4] = inputs["goal_quat"][4] = 0
    inputs["seat"][5, -3] = 1
    inputs["parts"][6, 0] = 0.2
    with torch.no_grad():
        own, plain = (graph(**{name: as_tensor(rows) for name, rows in inputs.items()})["ctrl"] for graph in graphs)
    assert ((own - plain).abs().amax(1) > 1e-3).tolist() == [True] * 2 + [False] * 5
    assert own.isfinite().all()
    assert np.allclose(OnnxPolicy(None, "controller", body)(inputs)[0], own, atol=2e-4)


@pytest.mark.parametrize("act", ["do a cartwheel", "do a backflip"])
def test_a_sentence_turns_the_character_upside_down_and_back_onto_its_feet(act):
    take = maskmime.animate({"seconds": 7, "goals": [{"to": 3.6, "text": act}]})
    upward = quat_to_matrix(take.body_quat[:, 0])[:, 2, 2]
    assert upward.min() < -0.5 and upward[-1] > 0.9 and take.report.fell_at is None


@pytest.mark.parametrize(("flags", "kept"), [((), True), (("--expert", "False"), False)])
def test_a_run_from_the_shipped_weights_keeps_it_unless_told(body, cli, library, tmp_path, monkeypatch, flags, kept):
    shortcuts(monkeypatch.setattr)
    words = "controller", library, "-o", tmp_path, "--from", "pretrained", "--minutes", 0.001, *SMALL, *flags
    assert cli("train", *words)[0] == 0
    assert json.loads((tmp_path / "controller.json").read_text())["expert"] is kept
    assert not any(key.startswith("dynamics.") for key in checkpoint.load_weights(tmp_path, "tracker", body)[0])


def test_rollouts_are_of_the_users_clips_and_the_first_weights_are_kept_on_the_rest(body, walk, training_terrain):
    kinematics = kinematics_of(body)
    clips = [Clip(walk.qpos), Clip(walk.qpos[::-1], split=SELF_REPLAY)]
    motion_lib = MotionLib(clips, kinematics, training_terrain, AugmentedMotions())
    model = ModelSettings(characters=16, warm_up_steps=20, batch=8)
    settings = TrackerSettings(expert=True, batch=8, horizon=4, model=model)
    learner = ExpertTuning(motion_lib, kinematics, settings, 0, estimated_windows(kinematics, motion_lib))
    learner.prepare()
    rolled_out, improve = [], learner.improve
    learner.improve = lambda starts, factor: (rolled_out.append(starts["frames"]), improve(starts, factor))[1]
    kept = learner.iterate(0)["loss/distillation"]
    assert rolled_out[0].max() < 2 * len(walk.qpos) <= learner.replayed["frames"].min()
    learner.policies[0].network.last.bias.data += 0.1
    assert learner.iterate(0)["loss/distillation"] > 4 * kept


def test_a_new_tracker_cannot_be_fine_tuned_as_the_expert(cli, library, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "act_takes", lambda weights: [])
    status, printed = cli("train", "tracker", library, "-o", tmp_path / "run", "--expert", *SMALL)
    assert status == 2 and "add --from" in printed
