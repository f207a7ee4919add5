"""The preset of the paper's sizes, and its four ablations."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from test_networks import random_controller_inputs, trained_ctrl
from test_robot_bodies import STICK
from test_training import SMALL, problem  # noqa: F401 (a fixture)

from maskmime.body import humanoid
from maskmime.cli import train as commands
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.spec import LATENT, PARTS, STYLES
from maskmime.learn.algorithms.distillation import ControllerLearner
from maskmime.learn.algorithms.ppo import Ppo
from maskmime.learn.config import (
    ControllerSettings,
    ModelSettings,
    PolicyGradientSettings,
    TrackerSettings,
    default_settings,
)
from maskmime.learn.envs.masking import draw_masks
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.models.controller import Controller, Encoder, Variant
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.runner import resume, stages
from maskmime.learn.runner.stages import load_controller, load_tracker
from maskmime.learn.utils.soap import Soap

PAPER_TRACKER = default_settings(TrackerSettings, humanoid(), preset="paper")
PAPER_CONTROLLER = default_settings(ControllerSettings, humanoid(), preset="paper")
FEW = ModelSettings(width=16, characters=4, warm_up_steps=20)


@pytest.fixture
def asked(monkeypatch):
    """The settings that a command's flags come to."""
    seen = []
    monkeypatch.setattr(commands, "_train", lambda settings, *others: seen.append(settings) or 0)

    def ask(stage, *flags):
        commands.train([stage, "clips", "-o", "run", *map(str, flags)])
        return seen.pop()

    return ask


def test_flags_win_over_the_preset_even_at_their_usual_values(asked):
    assert asked("tracker") == TrackerSettings() and asked("controller") == ControllerSettings()
    assert asked("tracker", "--preset", "paper") == PAPER_TRACKER
    given = asked("tracker", "--width", 384, "--preset", "paper", "--learner", "model", "--ppo.epochs", 3)
    assert given == TrackerSettings(layers=4, ppo=PolicyGradientSettings(epochs=3))
    given = asked("controller", "--preset", "paper", "--masks", "mixed", "--no-history", "--no-vae", "--no-residual")
    assert given == replace(PAPER_CONTROLLER, masks="mixed", history=False, vae=False, residual=False)


def test_flags_win_over_a_robots_sizes_and_a_gpus(asked):
    robot, given = (asked("tracker", f"--body={STICK}", *flags) for flags in ((), ("--width", 384)))
    assert (robot.width, robot.model.width, given.width, given.model.width) == (256, 384, 384, 384)
    gpu = asked("prior", "--batch", 72, "--device", "cuda")
    assert (gpu.batch, gpu.distilling_batch, gpu.model.batch) == (72, 1024, 4096) and gpu.model.actors >= 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("tracker", "--width", 30), "--width must be a multiple"),
        (("controller", "--prior-width", 30), "--prior-width must be a multiple"),
        (("tracker", "--ppo.reward.spin", -1), "--ppo.reward.spin must be from 0 to"),
        (("controller", "--env.max-error", "nan"), "--env.max-error must be above 0"),
        (("all", "--from", "pretrained"), "one at a time"),
    ],
)
def test_what_cannot_go_with_the_preset_is_refused(cli, library, tmp_path, words, cause):
    status, printed = cli("train", words[0], library, "-o", tmp_path, "--preset", "paper", *words[1:])
    assert status == 2 and cause in printed


def unmoved(learner, *moments):
    """The names of the weights that an update at each of these moments of a run leaves as they were."""
    for module in learner.modules():
        if isinstance(module, Soap):
            # Its first two steps factorise every matrix, which at these sizes takes most of the time.
            module.steps.fill_(2)
    before = {name: weight.clone() for name, weight in learner.networks.named_parameters()}
    metrics = [learner.iterate(progress) for progress in moments]
    assert all(np.isfinite(list(row.values())).all() for row in metrics)
    return {name for name, weight in learner.networks.named_parameters() if weight.equal(before[name])}


def student(problem, settings):  # noqa: F811
    motion_lib, kinematics = problem
    world_model = WorldModel(kinematics, motion_lib.terrain, FEW.width)
    settings = replace(settings, model=FEW, distilling_batch=4)
    learner = ControllerLearner(motion_lib, load_tracker(PRETRAINED, kinematics), world_model, settings, 0)
    learner.prepare()
    return learner


def test_the_tracker_is_updated_at_the_published_sizes(problem):  # noqa: F811
    ppo = replace(PAPER_TRACKER.ppo, characters=2, steps=8, epochs=1)
    learner = Ppo(*problem, replace(PAPER_TRACKER, ppo=ppo), 0)
    layers = learner.networks["tracker"].network.transformer.layers
    assert [layer.query.weight.shape for layer in layers] == [(512, 512)] * 4
    assert all(".senses." in name for name in unmoved(learner, 0.0))


def test_the_controller_is_updated_at_the_published_sizes(problem):  # noqa: F811
    learner = student(problem, PAPER_CONTROLLER)
    controller, encoder = learner.networks["controller"], learner.networks["encoder"]
    assert [layer.query.weight.shape for layer in controller.prior.transformer.layers] == [(512, 512)] * 4
    for network in (controller.decoder, encoder.network):
        assert [layer.out_features for layer in (network.first, *network.hidden)] == [1024] * 3
    # A walk on flat ground, with nothing hidden, teaches these nothing.
    unused = ".senses.", "dynamics.", ".gravity.", ".leg_estimator.", ".near_goals."
    assert [name for name in unmoved(learner, 0.0) if not any(part in name for part in unused)] == []


NARROW = replace(PAPER_CONTROLLER, prior_width=16, width=16, layers=1)


def test_dagger_lasts_the_whole_run_while_the_kl_weight_rises(problem, monkeypatch):  # noqa: F811
    learner, weights = student(problem, NARROW), []
    descend = learner._descend
    monkeypatch.setattr(learner, "_descend", lambda *given: weights.append(given[1]) or descend(*given))
    learner.inherit()
    unmoved(learner, 0.0, 0.5, 1.2)
    assert weights == pytest.approx([1e-4, 1e-3, 1e-2], rel=0.01) and not learner.refining


def test_a_run_of_the_preset_exports_and_tracks(body, cli, library, tmp_path, walk, monkeypatch):
    def train(stage, *flags):
        return cli("train", stage, library, "-o", tmp_path, "--minutes", 0.001, "--preset", "paper", *flags)

    with monkeypatch.context() as patch:
        # Exporting is slow, and the controller's graph holds the same transformer.
        patch.setattr(stages, "export", lambda graph, path, body: graph(**graph.examples()))
        assert train("tracker", "--width", 16, "--layers", 1, "--ppo.characters", 2)[0] == 0
    flags = "--prior-width", 16, "--layers", 1, "--width", 16, "--no-history", *SMALL
    assert train("controller", *flags)[0] == 0
    assert cli("track", library / "walk.npz", "-o", tmp_path / "take.npz", "--weights", tmp_path)[0] == 0

    inputs, policy = random_controller_inputs(body, walk), OnnxPolicy(tmp_path, "controller", body)
    controller = load_controller(tmp_path, Kinematics(body)).requires_grad_(False)
    assert controller.variant == Variant(layers=1, history=False)
    expected = trained_ctrl(controller, inputs | {"parts": np.zeros((5, len(PARTS)))})
    assert np.allclose(policy(inputs)[0], expected, atol=2e-4)
    status, printed = cli("train", "all", library, "-o", tmp_path)
    assert status == 2 and "begun with --preset paper" in printed


def heeded(body, walk, variant):
    """Which inputs change what a new controller does."""
    torch.manual_seed(0)
    controller = Controller(Kinematics(body), 16, 16, variant).requires_grad_(False)
    inputs = random_controller_inputs(body, walk) | {"parts": np.zeros((5, len(PARTS)))}
    inputs["goal_mask"][:, 0] = inputs["goal_facing"][:, 0] = 0
    others = {name: inputs[name].copy() for name in ("past_pos", "noise", "goal_pos", "goal_time")}
    others["past_pos"] += 0.3
    others["noise"][:, STYLES:] += 1
    others["goal_pos"] += 0.3
    others["goal_time"][:, 0] += 1
    usual = trained_ctrl(controller, inputs)
    return {name for name in others if not trained_ctrl(controller, inputs | {name: others[name]}).equal(usual)}


@pytest.mark.parametrize("layers", [0, 1])
def test_without_history_or_the_vae_their_inputs_are_ignored_as_an_empty_goal_is(body, walk, layers):
    assert heeded(body, walk, Variant(layers)) == {"past_pos", "noise", "goal_pos"}
    assert heeded(body, walk, Variant(layers, history=False)) == {"noise", "goal_pos"}
    assert heeded(body, walk, Variant(layers, vae=False)) == {"past_pos", "goal_pos"}


def test_the_ablations_reach_training(problem):  # noqa: F811
    learner = student(problem, replace(NARROW, history=False, vae=False, residual=False, masks="unstructured"))
    still = unmoved(learner, 0.0)
    assert {"controller.prior.history.weight", "encoder.network.first.weight"} <= still
    assert "controller.prior.goal.weight" not in still and not learner.networks["encoder"].residual
    shown = learner.episodes.lasting[learner.env.episode, :10].flatten(2)
    assert (shown[:, 1:] == shown[:, :-1]).all(2).float().mean() < 0.3


def test_only_a_residual_encoder_goes_with_the_priors_mean():
    torch.manual_seed(0)
    observation, (first, second) = torch.randn(3, 8), torch.randn(2, 3, LATENT)
    for residual in (True, False):
        encoder = Encoder(8, 16, residual=residual)
        means = [mean + encoder(observation, mean)[0] for mean in (first, second)]
        assert (means[0] - means[1] - (first - second) * residual).std() < (0.5 if residual else 1e-5)


def test_only_structured_masks_last(body):
    def repeats(masking):
        shown = draw_masks(body, 2000, np.random.default_rng(0), masking=masking).lasting.reshape(2000, -1)
        return (shown[1:] == shown[:-1]).all(1).mean()

    assert repeats("structured") > 0.93 and repeats("unstructured") < 0.05


def test_a_setting_that_a_card_lacks_is_taken_to_have_had_its_default():
    old = json.loads((PRETRAINED / "g1/tracker.json").read_text())
    assert "loss" not in old["settings"]
    new = old | {"settings": old["settings"] | {"loss": {"effort": 0.5, "position": TrackerSettings().loss.position}}}
    assert resume.changes(old, new, TrackerSettings()) == ["--loss.effort 0.5 (was 0.8)"]
