"""Each learner improves on one short clip in a fixed number of updates, and runs can be stopped and resumed."""

import json
from statistics import fmean

import pytest
import torch
from trainee import shortcuts

from maskmime.body import humanoid
from maskmime.control.inference.weights import PRETRAINED
from maskmime.learn.algorithms.base import configure_thread
from maskmime.learn.algorithms.distillation import ControllerLearner
from maskmime.learn.algorithms.ppo import Ppo
from maskmime.learn.algorithms.supertrack import SuperTrack
from maskmime.learn.config import (
    ControllerSettings,
    EnvSettings,
    GoalEnvSettings,
    ModelSettings,
    PolicyGradientSettings,
    TrackerSettings,
)
from maskmime.learn.data.augmentation import AugmentedMotions, Transition
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.terrain import FlatTerrain
from maskmime.learn.envs.policy import Policy
from maskmime.learn.envs.task_sampler import TaskType
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.models.layers import DeferredGrad
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.runner.stages import load_tracker
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.soap import Soap
from maskmime.motion.clip import Clip
from maskmime.motion.postures import get_up_keyframes

SMALL = ["--batch", 4, "--horizon", 6, "--model.characters", 4, "--model.warm-up-steps", 20, "--model.batch", 8]


@pytest.fixture
def problem(body, walk, training_terrain):
    configure_thread()
    torch.manual_seed(0)
    kinematics = Kinematics(body)
    return MotionLib(
        [Clip(walk.qpos)],
        kinematics,
        training_terrain,
        AugmentedMotions(transitions=[Transition(get_up_keyframes(body)[0])]),
    ), kinematics


@pytest.fixture
def flat_problem(body, controller_walk):
    configure_thread()
    torch.manual_seed(0)
    kinematics = Kinematics(body)
    return MotionLib([Clip(controller_walk.qpos)], kinematics, FlatTerrain(body), AugmentedMotions()), kinematics


def history(learner, updates, progress=0.0):
    return [learner.iterate(progress) for _ in range(updates)]


def ends(metrics, name, span):
    return fmean(row[name] for row in metrics[:span]), fmean(row[name] for row in metrics[-span:])


def share_changed(run, stage):
    """Of a network's matrices, in a run that began from the shipped one. None may have gone far from it."""
    shipped = checkpoint.load_weights(PRETRAINED, stage, humanoid())[0]
    trained = checkpoint.load_checkpoint(run, stage, humanoid())[0]
    matrices = [key for key, value in shipped.items() if key.startswith(stage) and value.ndim == 2]
    changes = [(trained[f"networks.{key}"] - shipped[key]).abs().max().item() for key in matrices]
    assert max(changes) < 0.01
    return fmean(change > 0 for change in changes)


def drift_from_given(learner, layer, updates):
    weights = layer.weight.data
    given = weights.add_(0.01).clone()
    learner.inherit()
    learner.prepare()
    history(learner, updates)
    return (weights - given).norm()


def test_the_tracker_improves_through_the_world_model(flat_problem):
    model = ModelSettings(width=128, characters=24, batch=64, warm_up_steps=80, rate=3e-3)
    settings = TrackerSettings(width=64, batch=16, horizon=16, rate=2e-3, model=model)
    learner = SuperTrack(*flat_problem, settings, 0)
    learner.prepare()
    metrics = history(learner, 220)
    first, last = ends(metrics, "loss/pose", 40)
    assert last < 0.85 * first
    # In MuJoCo too. By how much differs from one processor to another: from a seventh to a half.
    first, last = ends(metrics, "falls_per_minute", 60)
    assert last < 0.95 * first


def test_an_anchor_holds_the_tracker_near_the_weights_that_it_was_given(flat_problem):
    def drift(anchor):
        model = ModelSettings(width=16, characters=4, steps=1, batch=4, warm_up_steps=20)
        settings = TrackerSettings(width=16, batch=4, horizon=3, anchor=anchor, model=model)
        learner = SuperTrack(*flat_problem, settings, 0)
        return drift_from_given(learner, learner.networks["tracker"].network.last, 25)

    assert 0 < drift(0.5) < 0.4 * drift(0)


def test_the_tracker_improves_by_the_policy_gradient(flat_problem):
    ppo = PolicyGradientSettings(characters=48, batch=384, rate=1e-3)
    metrics = history(Ppo(*flat_problem, TrackerSettings(width=64, ppo=ppo), 0), 45)
    first, last = ends(metrics, "falls_per_minute", 6)
    assert last < 0.85 * first


def controller_learner(problem, **sizes):
    motion_lib, kinematics = problem
    model = ModelSettings(characters=16, batch=16, warm_up_steps=40)
    world_model = WorldModel(kinematics, motion_lib.terrain, model.width)
    checkpoint.restore(world_model, checkpoint.load_weights(PRETRAINED, "controller", kinematics.body)[0], "dynamics")
    settings = ControllerSettings(model=model, **sizes)
    return ControllerLearner(motion_lib, load_tracker(PRETRAINED, kinematics), world_model, settings, 0)


def test_a_new_controller_improves_by_dagger(problem):
    learner = controller_learner(problem, prior_width=48, width=64, distilling_batch=32, distilling_rate=3e-3)
    learner.prepare()
    first, last = ends(history(learner, 120), "loss/imitation", 10)
    assert last < 0.85 * first


def test_an_anchor_holds_the_controller_too(problem):
    def drift(anchor):
        learner = controller_learner(problem, prior_width=16, width=16, batch=4, horizon=3, anchor=anchor)
        return drift_from_given(learner, learner.networks["controller"].decoder.last, 15)

    assert 0 < drift(0.7) < 0.4 * drift(0)


def test_refinement_mends_a_bent_controller(body, problem):
    learner = controller_learner(problem, horizon=10)
    controller = learner.networks["controller"]
    checkpoint.restore(controller, checkpoint.load_weights(PRETRAINED, "controller", body)[0], "controller")
    learner.inherit()
    learner.prepare()
    starts = learner.starts.draw(64)

    def rollout_loss(starts):
        return sum(learner.rollout_loss.losses(Policy(controller), learner.fitter.frozen, starts)[0].values())

    sound = rollout_loss(starts).item()
    controller.decoder.last.bias.data[3 * body.index("spine1") - 3 :] += 0.3
    bent = rollout_loss(starts).item()
    # The refinement's gradient alone, without the distillation that goes on beside it in training.
    deferred, optimiser = DeferredGrad(controller.decoder.last), Soap(controller.decoder.last)
    for _ in range(60):
        with deferred.recording():
            deferred.backward(rollout_loss(learner.starts.draw(12)))
        optimiser.step(1.5e-3)
    assert rollout_loss(starts).item() - sound < 0.6 * (bent - sound)


def test_a_run_logs_resumes_and_gives_weights_that_run(cli, library, tmp_path, monkeypatch):
    def train(minutes, *flags):
        return cli(
            "train", "tracker", library, "-o", tmp_path, "--minutes", minutes, *SMALL, "--model.width", 32, *flags
        )

    def card():
        return json.loads((tmp_path / "tracker.json").read_text())

    with monkeypatch.context() as patch:
        shortcuts(patch.setattr)
        assert train(0.001, "--width", 32)[0] == 0
    first = card()
    status, printed = train(first["minutes"] + 0.001, "--width", 32)
    assert status == 0 and "Resuming" in printed and "min left" in printed
    assert card()["iterations"] > first["iterations"] and list((tmp_path / "logs/tracker").glob("events*"))
    saved = checkpoint.safetensors.torch.load_file(tmp_path / "tracker.checkpoint.safetensors")
    assert saved["optimiser.steps"] == card()["iterations"]

    status, printed = train(5, "--width", 48)
    assert status == 2 and "other sizes" in printed and card()["settings"]["width"] == 32
    flags = "--weights", tmp_path, "--model", "tracker"
    assert cli("track", library / "walk.npz", "-o", tmp_path / "take.npz", *flags)[0] == 0


def test_the_shipped_controller_can_be_trained_further(cli, library, tmp_path):
    assert (
        cli("train", "controller", library, "-o", tmp_path, "--from", "pretrained", "--minutes", 0.001, *SMALL)[0] == 0
    )
    assert share_changed(tmp_path, "controller") > 0.5
    (tmp_path / "scene.yaml").write_text("goals: [{to: 4, steer: {}}]")
    status, printed = cli("animate", tmp_path / "scene.yaml", "-o", tmp_path / "take.npz", "--weights", tmp_path)
    assert status == 0 and "no fall" in printed and "MISSED" not in printed


def test_a_failed_episode_is_tried_again_from_before_the_failure(flat_problem):
    env = TrackingEnv(*flat_problem, 64, torch.Generator().manual_seed(0), EnvSettings())
    env.frames[:] = 100
    failed = torch.arange(64) < 32
    env.restart(torch.ones(64, dtype=torch.bool), failed, retry_share=1)
    assert env.retrying.equal(failed)
    assert env.frames[failed].min() > 30 and env.frames[failed].max() < 80 < env.frames[~failed].max()


def test_the_controller_tries_a_lost_clip_again_with_the_same_joints_shown(problem):
    learner = controller_learner(problem, prior_width=16, width=16, env=GoalEnvSettings(retry_share=1))
    env, sampler = learner.env, learner.task_sampler
    sampler.clips_only = False
    sampler.shares[TaskType.GET_UP] = 0
    shown = env.episodes.lasting[env.episode, 0].clone()
    env.frames[:] = 100
    everyone = torch.ones(env.count, dtype=torch.bool)
    sampler.resample(everyone, everyone)
    assert env.frames.min() > 30 and env.frames.max() < 80
    assert shown.any() and env.episodes.lasting[env.episode, 0].equal(shown)
