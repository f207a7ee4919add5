"""The prior and the adapter, and the workers that simulate for a learner."""

import json

import numpy as np
import pytest
import torch
from test_training import SMALL, share_changed

from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.spec import PARTS
from maskmime.geometry.rotations import about_axis
from maskmime.learn.algorithms.base import configure_thread
from maskmime.learn.algorithms.masked_prior import PriorLearner
from maskmime.learn.algorithms.residual import AdapterLearner
from maskmime.learn.config import AdapterSettings, ModelSettings, PriorSettings
from maskmime.learn.data.augmentation import AugmentedMotions, Transition
from maskmime.learn.data.held_legs import held_legs
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.envs.policy import Moment
from maskmime.learn.features.body_parts import LEFT_ARM, LEGS, RIGHT_ARM
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import State
from maskmime.learn.models.adapter import Adapter
from maskmime.learn.models.discriminator import AmpDiscriminator, Discriminator
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.runner.stages import load_controller, load_tracker
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.device import move
from maskmime.motion.clip import Clip
from maskmime.motion.editing import ankles_of
from maskmime.motion.postures import get_up_keyframes


@pytest.fixture(scope="module")
def problem(body, walk, training_terrain):
    configure_thread()
    kinematics = Kinematics(body)
    return MotionLib(
        [Clip(walk.qpos)],
        kinematics,
        training_terrain,
        AugmentedMotions(transitions=[Transition(get_up_keyframes(body)[0])]),
    ), kinematics


def prior_learner(problem, actors=0, **settings):
    torch.manual_seed(0)
    motion_lib, kinematics = problem
    model = ModelSettings(characters=8, batch=8, warm_up_steps=20, actors=actors)
    settings = PriorSettings(model=model, batch=4, horizon=6, distilling_batch=32, **settings)
    world_model = WorldModel(kinematics, motion_lib.terrain, model.width)
    learner = PriorLearner(motion_lib, load_tracker(PRETRAINED, kinematics), world_model, settings, 0)
    tensors = checkpoint.load_weights(PRETRAINED, "controller", kinematics.body)[0]
    for name, network in learner.networks.items():
        checkpoint.restore(network, tensors, name)
    learner.inherit()
    learner.prepare()
    return learner


def only(part, count):
    return torch.eye(len(PARTS))[part].expand(count, -1)


def test_a_hidden_arm_does_not_affect_the_other_joints(problem):
    learner, kinematics = prior_learner(problem), problem[1]
    controller, episodes = load_controller(PRETRAINED, kinematics), learner.episodes
    state, episode, time, goals, past, past_ctrl = Moment.of(episodes, learner.starts.draw(16))
    goals = goals._replace(gains=0 * goals.gains, angle_gains=0 * goals.angle_gains)
    columns = learner.task_sampler.body_parts.parts[LEFT_ARM]
    moved = State(state.features + 0.3 * columns, state.heading_frame)

    def change(parts):
        context = episodes.context(episode, time, state.heading_frame, past_ctrl)._replace(
            parts=parts, seat=0 * episodes.seat[episode]
        )
        context = context._replace(ground=0 * context.ground)
        first, second = (controller(own, goals, past, episodes.noise[episode], context) for own in (state, moved))
        return (first - second)[:, columns[kinematics.joints] == 0].abs().max()

    assert change(only(LEFT_ARM, 16)) < 1e-5 < 0.01 < change(only(RIGHT_ARM, 16))


def test_a_hidden_leg_is_not_seen_but_is_estimated_from_its_past_targets(problem):
    learner = prior_learner(problem)
    controller, rows = learner.policies[0].controller, learner.starts.draw(64)
    columns = learner.task_sampler.body_parts.parts[LEGS[0]].repeat(2)
    actual = rows["features"].flatten(1)

    def seen(features, past_ctrl):
        return controller.leg_estimator(controller.normaliser, features, past_ctrl, only(LEGS[0], 64))

    def error(estimate):
        return ((estimate - actual) * controller.normaliser.gain).abs().mean()

    estimate = seen(actual, rows["past_ctrl"])
    assert torch.allclose(seen(actual + 0.3 * columns, rows["past_ctrl"]), estimate, atol=1e-5)
    assert torch.equal(estimate[:, columns == 0], actual[:, columns == 0])
    assert error(estimate) < error(seen(actual, 0 * rows["past_ctrl"]))


def test_hiding_an_arm_barely_changes_the_shipped_controller_and_the_invariance_loss_keeps_it_so(problem):
    learner = prior_learner(problem)
    student, episodes = learner.policies[0], learner.episodes
    state, episode, time, goals, past, past_ctrl = Moment.of(episodes, learner.starts.draw(64))
    context = episodes.context(episode, time, state.heading_frame, past_ctrl)
    others = learner.task_sampler.body_parts.parts[LEFT_ARM][problem[1].joints] == 0

    def change():
        """Of the other joints' targets, in radians."""
        plain, masked = (
            student.controller(state, goals, past, episodes.noise[episode], context._replace(parts=parts))
            for parts in (0 * only(LEFT_ARM, 64), only(LEFT_ARM, 64))
        )
        return (masked - plain)[:, others].square().mean(1).sqrt().median().item()

    shipped = change()
    student.controller.senses.hidden.weight.data.normal_(0, 1)
    scrambled = change()
    optimiser = torch.optim.Adam(student.controller.senses.hidden.parameters(), 0.1)
    for _ in range(30):
        optimiser.zero_grad()
        learner.real_losses(student)["invariance"].backward()
        optimiser.step()
    # The paper's actions have this much noise.
    assert shipped < 0.055 < scrambled and change() < 0.5 * scrambled


def test_the_adapter_learns_to_track_again_once_it_is_bent(problem):
    torch.manual_seed(0)
    motion_lib, kinematics = problem
    tensors = checkpoint.load_weights(PRETRAINED, "adapter", kinematics.body)[0]
    adapter = Adapter(kinematics, len(tensors["adapter.read.weight"]))
    model = ModelSettings(characters=16, batch=8, warm_up_steps=40)
    world_model = WorldModel(kinematics, motion_lib.terrain, model.width)
    checkpoint.restore(adapter, tensors, "adapter")
    checkpoint.restore(world_model, checkpoint.load_weights(PRETRAINED, "controller", kinematics.body)[0], "dynamics")
    settings = AdapterSettings(model=model, horizon=6, rate=3e-3, realism=0)
    learner = AdapterLearner(motion_lib, load_controller(PRETRAINED, kinematics), adapter, world_model, settings, 0)
    learner.prepare()
    starts = learner.starts.draw(64)
    sound = learner.improve(starts, 0)["part_error_mm"]
    adapter.tracker.network.last.bias.data += 0.4
    bent = learner.improve(starts, 0)["part_error_mm"]
    for _ in range(25):
        learner.improve(learner.starts.draw(12), 1)
    assert bent > 1.5 * sound and learner.improve(starts, 0)["part_error_mm"] - sound < 0.6 * (bent - sound)


def test_the_discriminator_learns_to_object_to_unlike_motion(problem):
    torch.manual_seed(0)
    motion_lib, kinematics = problem
    adversary, features = AmpDiscriminator(Discriminator(kinematics)), motion_lib.states.features[:100, None]
    real, counted = adversary.windows(features, torch.ones(100, 1, dtype=torch.bool))
    frozen, parts = adversary.windows(features * torch.tensor([[1], [0]]), counted)[0], torch.zeros(24, 1, len(PARTS))
    for _ in range(150):
        objection = adversary.update(real, frozen, parts, counted, 1)["realism"]
    assert objection > 3 * adversary.update(real, real, parts, counted, 1)["realism"]


def test_the_adapter_is_a_residual_that_ignores_where_an_arms_source_is(problem):
    motion_lib, kinematics = problem
    adapter, frames = Adapter(kinematics, 32), torch.arange(10, 90, 10)
    state, window = motion_lib.states.select(frames), adapter.tracker.window_at(motion_lib, frames + 20)
    ground, base = torch.zeros(8, 16, 16), torch.randn(8, kinematics.actuators)
    assert torch.equal(adapter(state, window, ground, base, torch.zeros(8, len(PARTS))), base)

    elsewhere = window._replace(next=State(window.next.features, torch.tensor([5.0, -3, 0, 1]).expand(8, -1)))
    here, there = (adapter(state, own, ground, base, only(RIGHT_ARM, 8)) for own in (window, elsewhere))
    assert torch.allclose(here, there) and not torch.allclose(here, base, atol=0.1)


def test_workers_play_their_own_episodes_and_the_learner_gets_them(problem):
    learner = prior_learner(problem, actors=2, hidden_share=1)
    try:
        rows, episodes = learner.starts.draw(300), learner.episodes
        assert set((rows["episode"] // episodes.each).tolist()) == {0, 1}
        assert (episodes.frames[rows["episode"]] >= rows["time"]).all() and episodes.spans[rows["episode"]].any()
        first, second = learner.fitter.replay["heading_frame"][:20].chunk(2, 1)
        assert not torch.allclose(first, second)
        assert all(map(torch.isfinite, map(torch.tensor, learner.iterate(0.0).values())))
    finally:
        learner.close()
    assert not any(process.is_alive() for process in learner.workers.processes)


def test_moving_reaches_tensors_that_are_not_buffers(body):
    adapter = Adapter(Kinematics(body), 8).requires_grad_(False)
    move(adapter, "meta", keep=tuple(adapter.parameters()))
    assert (
        adapter.columns.is_meta and adapter.kinematics.hops[0].is_meta and adapter.tracker.senses.ground.places.is_meta
    )
    assert not adapter.read.weight.is_meta


def test_a_missing_gpu_or_base_is_named(cli, library, tmp_path):
    status, printed = cli("train", "adapter", library, "-o", tmp_path)
    assert status == 2 and "holds no controller" in printed
    if not torch.cuda.device_count():
        status, printed = cli("train", "prior", library, "-o", tmp_path, "--from", "pretrained", "--device", "cuda")
        assert status == 2 and "finds no GPU" in printed and not list(tmp_path.iterdir())


def test_an_adapter_trains_on_one_clip_and_leaves_its_base_alone(cli, library, walk_bvh, tmp_path):
    words = "train", "adapter", library, "-o", tmp_path, "--updates", 2, *SMALL
    assert cli(*words, "--from", "pretrained", "--rate", 1e-4)[0] == 0
    status, printed = cli(*words, "--rate", 0.1)
    assert status == 2 and "give more --updates" in printed
    assert json.loads((tmp_path / "adapter.json").read_text())["iterations"] == 2
    assert share_changed(tmp_path, "adapter") > 0.5
    assert (tmp_path / "controller.onnx").read_bytes() == (PRETRAINED / "controller.onnx").read_bytes()
    scene = {"seconds": 4, "goals": [{"steer": {}}, {"adapt": {"parts": ["arms"], "clip": str(walk_bvh)}}]}
    (tmp_path / "scene.yaml").write_text(json.dumps(scene))
    status, printed = cli("animate", tmp_path / "scene.yaml", "-o", tmp_path / "take.npz", "--weights", tmp_path)
    assert status == 0 and "no fall" in printed and "MISSED" not in printed


def test_a_moment_on_one_leg_is_drawn_out_into_a_balance_on_each_side(body, walk):
    rotations = body.kinematics(body.standing)[1]
    right_leg = body.indices(*body.parts["right_leg"])
    rotations[right_leg] = about_axis(1, -1.2) @ rotations[right_leg]
    lifted = np.tile(body.qpos_from(body.standing[:3], rotations), (8, 1))
    rng = np.random.default_rng(0)
    left_up, right_up = (ankles_of(body, qpos)[..., 2] for qpos in held_legs(body, [Clip(lifted)], rng))
    assert left_up.shape[1] > 60 and left_up[0].min() > 0.4 and left_up[1].max() < 0.1
    assert np.allclose(right_up, left_up[::-1], atol=1e-3)
    assert not held_legs(body, [Clip(walk.qpos[:20])], rng)
