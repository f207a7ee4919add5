import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import maskmime
from maskmime.control.commands import PoseCommand, TrackCommand
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner
from maskmime.control.spec import (
    LATENT,
    NOISE,
    OPTIONAL_INPUTS,
    PARTS,
    PLANAR,
    ROUTE_SLOTS,
    SEAT_NUMBERS,
    SLOTS,
    TRACKER_AHEAD,
    WORDS,
    controller_inputs,
)
from maskmime.geometry.rotations import quat_to_matrix
from maskmime.learn.algorithms.ppo import advantages
from maskmime.learn.data.augmentation import AugmentedMotions
from maskmime.learn.data.motion_lib import AdaptiveSampler, MotionLib
from maskmime.learn.envs import masking
from maskmime.learn.envs.episode_buffer import LENGTH, EpisodeBuffer
from maskmime.learn.envs.policy import recall
from maskmime.learn.export.fused import FusedKinematics
from maskmime.learn.export.graphs import ControllerGraph, TrackerGraph
from maskmime.learn.features.kinematics import Kinematics
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.controller import Controller, kl_divergence
from maskmime.learn.models.encoders import Context
from maskmime.learn.models.goals import NEAR_SLOTS, prepare_goals
from maskmime.learn.models.layers import DeferredGrad, Linear, Mlp
from maskmime.learn.runner.stages import load_controller, load_tracker
from maskmime.motion.clip import Clip


@pytest.fixture(scope="module")
def kinematics(body):
    return Kinematics(body)


@pytest.fixture(scope="module")
def controller(kinematics):
    return load_controller(PRETRAINED, kinematics).requires_grad_(False)


def test_the_state_agrees_with_mujoco(kinematics, walk):
    model = mujoco.MjModel.from_xml_string(walk.mjcf)
    data, points = mujoco.MjData(model), []
    data.qpos = walk.qpos[120]
    for _ in range(2):
        mujoco.mj_forward(model, data)
        points.append(np.vstack([data.xpos[1:], data.subtree_com[1]]))
        mujoco.mj_integratePos(model, data.qpos, walk.qvel[120], 1e-6)
    state, ours = kinematics(as_tensor(walk.qpos[120:121]), as_tensor(walk.qvel[120:121])), [*range(24), -1]
    assert np.allclose(kinematics.world_points(state)[0, :, ours].T, points[0], atol=1e-5)
    (x, y, z), (cos, sin) = kinematics.split(state.features[0, 1])[0][:, ours], state.heading_frame[0, 2:]
    assert np.allclose(
        torch.stack([cos * x - sin * y, sin * x + cos * y, z], 1), np.diff(points, axis=0)[0] / 1e-6, atol=1e-4
    )


def random_controller_inputs(body, walk):
    rng, frames = np.random.default_rng(0), np.array([0, 40, 80, 110, 120])
    ahead = frames[:, None] + rng.integers(1, 30, (5, SLOTS))
    inputs = {
        "qpos": walk.qpos[frames],
        "qvel": walk.qvel[frames],
        "past_pos": walk.body_pos[np.maximum(frames[:, None] - [8, 16, 24, 32, 40], 0)],
        "goal_pos": walk.body_pos[ahead],
        "goal_quat": walk.body_quat[ahead],
        "goal_mask": rng.random((5, SLOTS, 3, 24)) < rng.choice([0, 0.2, 1], (5, SLOTS, 1, 1)),
        "goal_facing": rng.choice([0, 1], (5, SLOTS, 1)) * [0.6, 0.8],
        "goal_time": (ahead - frames[:, None]) / 30,
        "noise": rng.normal(size=(5, NOISE)),
        "ground": rng.uniform(0, 0.1, (5, 16, 16)),
        "seat": rng.random((5, SEAT_NUMBERS)),
        "text": rng.random((5, WORDS)) < 0.05,
        "text_time": rng.uniform(0, 3, (5, 1)),
        "past_ctrl": walk.ctrl[np.maximum(frames[:, None] - [1, 2, 3], 0)],
        "idle_time": rng.uniform(0, 30, (5, 1)),
    }
    return {name: values.astype(np.float32) for name, values in inputs.items()}


def trained_ctrl(controller, inputs):
    """From a graph's inputs, by the code that training runs."""
    given, kinematics = {name: as_tensor(values) for name, values in inputs.items()}, controller.kinematics
    axes = kinematics.matrices(given["goal_quat"])[..., :2].permute(0, 1, 3, 4, 2).flatten(3)
    poses = torch.cat([given["goal_pos"].transpose(2, 3), axes], 3)
    rotations = quat_to_matrix(inputs["goal_quat"][:, NEAR_SLOTS].astype(float))
    local = rotations[:, :, kinematics.body.parents[1:]].mT @ rotations[:, :, 1:]
    angles = as_tensor(Rotation.from_matrix(local.reshape(-1, 3, 3)).as_rotvec().reshape(len(poses), 3, -1))
    goals = prepare_goals(kinematics, poses, angles, given["goal_mask"], given["goal_facing"], given["goal_time"])
    past = given["past_pos"][:, :, controller.remembered].transpose(2, 3)
    context = Context(*(given[name] for name in Context._fields))
    return controller(kinematics(given["qpos"], given["qvel"]), goals, past, given["noise"], context)


def test_the_graphs_kinematics_equal_those_of_training_in_any_pose(body, kinematics):
    rng = np.random.default_rng(0)
    quats = rng.normal(size=(20, 24, 4))
    quats[0, 0] = 0, 1, 0, 0
    quats /= np.linalg.norm(quats, axis=2, keepdims=True)
    qpos = as_tensor(np.hstack([rng.normal(size=(20, 3)), quats.reshape(20, -1)]))
    qvel, fused = as_tensor(rng.normal(size=(20, 75))), FusedKinematics(body)
    ours, theirs = fused(qpos, qvel), kinematics(qpos, qvel)
    assert torch.allclose(ours.features[1:], theirs.features[1:], atol=1e-4) and ours.features.isfinite().all()
    assert torch.allclose(ours.heading_frame, theirs.heading_frame, atol=1e-5)
    assert torch.allclose(fused.joints(ours)[1:], kinematics.world_points(theirs)[1:, :, :24].mT, atol=1e-5)


@pytest.mark.parametrize("absent", [(), ("ground",), ("seat",), ("text",), OPTIONAL_INPUTS])
def test_the_controllers_graph_computes_what_training_does(body, kinematics, walk, absent):
    torch.manual_seed(0)
    controller = Controller(kinematics, 32, 32).requires_grad_(False)
    for layer in controller.modules():
        if isinstance(layer, Linear):
            layer.weight.normal_(std=0.5 * layer.in_features**-0.5)
    inputs = random_controller_inputs(body, walk) | {"parts": np.linspace(0, 1, 25).reshape(5, len(PARTS))}
    inputs["qpos"][:, 3:7] = np.array([0.6, 0.1, -0.1, 0.7]) / 0.87**0.5
    inputs["qpos"][: 3 * len(absent) % 5, 3:7] = 0.1, 0.7, 0.7, -0.1
    controller.near_goals.gains.normal_(std=0.05)
    inputs["goal_mask"][:, NEAR_SLOTS] *= absent != OPTIONAL_INPUTS
    inputs |= {name: 0 * inputs[name] for name in absent}
    graph = ControllerGraph(controller)(**{name: as_tensor(values) for name, values in inputs.items()})
    assert torch.allclose(graph["ctrl"].detach(), trained_ctrl(controller, inputs), atol=1e-4)


def route_inputs(body, walk):
    """Upright characters that are shown only routes, some of them far enough off for their errors to be clamped."""
    inputs, blank = random_controller_inputs(body, walk), controller_inputs(body, 5)
    inputs |= {name: blank[name] for name in ("goal_mask", "goal_facing", "ground", "seat", "text", "parts")}
    inputs["goal_time"][:, ROUTE_SLOTS] = blank["goal_time"][:, ROUTE_SLOTS]
    inputs["goal_mask"][:, ROUTE_SLOTS, PLANAR, 0] = 1
    facings = np.random.default_rng(1).uniform(-3, 3, (5, 2))
    inputs["goal_facing"][:, ROUTE_SLOTS] = np.stack([np.cos(facings), np.sin(facings)], 2)
    inputs["goal_pos"][0] += 4
    inputs["qpos"][:, 3:7] = np.array([0.6, 0.1, -0.1, 0.7]) / 0.87**0.5
    return inputs


@pytest.mark.parametrize(
    ("name", "index", "value", "is_route"),
    [
        ("idle_time", 0, 0, True),
        ("qpos", np.s_[3:7], (0.5, 0.5, 0.5, 0.5), True),
        ("ground", np.s_[8:], 0.1, True),
        ("seat", np.s_[-3:], (1, 0, 0), True),
        ("text", 20, 1, True),
        ("parts", 2, 1, True),
        ("goal_mask", (0, 0, 5), 1, False),
        ("goal_mask", 3, 0, False),
        ("goal_facing", 2, 0, False),
        ("goal_facing", 4, (0, 1), False),
        ("goal_time", 3, 1.0, False),
    ],
)
def test_the_short_ways_compute_what_training_does_whatever_one_character_is_given(
    body, controller, walk, name, index, value, is_route
):
    inputs, policy = route_inputs(body, walk), OnnxPolicy(None, "controller", body)
    inputs[name][1][index] = value
    expected = trained_ctrl(controller, inputs)
    assert np.allclose(policy(inputs)[0], expected, atol=2e-4)
    traced = ControllerGraph(controller)(**{name: as_tensor(values) for name, values in inputs.items()})
    assert np.allclose(traced["ctrl"].detach(), expected, atol=2e-4)
    # Only the short way reads none of the rotations.
    assert np.isfinite(policy(inputs | {"goal_quat": np.nan * inputs["goal_quat"]})[0]).all() == is_route


def test_a_character_alone_is_given_nearly_what_it_would_be_in_a_crowd(body, walk):
    inputs, crowd = random_controller_inputs(body, walk), OnnxPolicy(None, "controller", body)
    alone, plain = OnnxPolicy(None, "controller", body, alone=True), inputs.keys() - OPTIONAL_INPUTS
    for names in (plain, inputs, plain):
        rows = [alone({name: inputs[name][row, None] for name in names})[0][0] for row in range(5)]
        error = np.array(rows) - crowd({name: inputs[name] for name in names})[0]
        assert 1e-5 < np.sqrt(np.mean(error**2)) < 0.01


def test_rounded_weights_let_a_character_stand_without_trembling():
    still = maskmime.animate({"seconds": 6, "goals": [{"steer": {"speed": 0}}]}).body_pos[120:]
    assert np.linalg.norm(np.diff(still, 3, 0), axis=2).mean() * 30**3 < 0.5


def test_the_shipped_controller_graph_equals_its_pytorch_weights(body, controller, walk):
    inputs = random_controller_inputs(body, walk)
    expected = trained_ctrl(controller, inputs | {"parts": np.zeros((5, len(PARTS)))})
    ctrl, positions = OnnxPolicy(None, "controller", body)(inputs)
    assert np.allclose(ctrl, expected, atol=2e-4) and np.allclose(positions[1], walk.body_pos[40], atol=1e-5)


def test_the_shipped_tracker_graph_equals_its_pytorch_weights(body, kinematics, walk):
    frames = np.array([0, 50, 100])
    ahead = frames[:, None] + [1, 2, 6, 12]
    inputs = {
        "qpos": walk.qpos[frames],
        "qvel": walk.qvel[frames],
        "ref_qpos": walk.qpos[ahead],
        "ref_qvel": walk.qvel[ahead],
        "ground": np.random.default_rng(0).uniform(0, 0.1, (3, 16, 16)),
    }
    expected = TrackerGraph(load_tracker(PRETRAINED, kinematics))(**{k: as_tensor(v) for k, v in inputs.items()})
    ctrl = OnnxPolicy(None, "tracker", body)({name: values.astype(np.float32) for name, values in inputs.items()})[0]
    assert np.allclose(ctrl, expected["ctrl"].detach(), atol=2e-4)


def test_the_tracker_follows_a_mirrored_clip_as_its_mirror_image(body, walk):
    ground = np.random.default_rng(0).uniform(0, 0.1, (1, 16, 16))

    def targets(clip, heights):
        qvel, ahead = body.velocities(clip), 60 + np.array([TRACKER_AHEAD])
        inputs = {"qpos": clip[[59]], "qvel": qvel[[59]], "ref_qpos": clip[ahead], "ref_qvel": qvel[ahead]}
        inputs = {name: values.astype(np.float32) for name, values in (inputs | {"ground": heights}).items()}
        return OnnxPolicy(None, "tracker", body)(inputs)[0].reshape(-1, 3)

    own, other = targets(walk.qpos, ground), targets(body.mirrored(walk.qpos), ground[..., ::-1])
    assert np.allclose(own, other[np.array(body.mirror_map[1:]) - 1] * [-1, 1, -1], atol=1e-3)
    assert not np.allclose(own, other, atol=0.1)


def test_what_is_masked_has_no_effect(body, walk):
    inputs, policy = random_controller_inputs(body, walk), OnnxPolicy(None, "controller", body)
    before, hidden = policy(inputs)[0], inputs["goal_mask"].transpose(0, 1, 3, 2) == 0
    inputs["goal_pos"][hidden[..., [0, 0, 1]]] = 7
    inputs["goal_quat"][hidden[..., 2]] = 0.5
    assert np.array_equal(policy(inputs)[0], before)


def test_inputs_that_are_left_out_are_zeros(body, walk):
    inputs, policy = random_controller_inputs(body, walk), OnnxPolicy(None, "controller", body)
    without = {name: values for name, values in inputs.items() if name not in OPTIONAL_INPUTS}
    zeros = {name: np.zeros_like(values) for name, values in inputs.items() if name in OPTIONAL_INPUTS}
    assert np.allclose(policy(without)[0], policy(without | zeros)[0], atol=1e-5)


def test_raising_the_ground_and_all_on_it_changes_nothing(body, walk):
    inputs, policy = random_controller_inputs(body, walk), OnnxPolicy(None, "controller", body)
    before = policy(inputs)[0]
    for name in ("qpos", "past_pos", "goal_pos", "seat"):
        inputs[name][..., 2] += 3
    inputs["ground"] += 3
    assert np.allclose(policy(inputs)[0], before, atol=2e-3)


def test_training_and_the_runtime_show_the_controller_the_same_goals(
    body, controller, kinematics, walk, training_terrain
):
    shown, pose = masking.blank(body, LENGTH), TrackCommand.of(body, walk.qpos, body.mask_of("vr"))
    shown.lasting[:], shown.keyframes[[30, 55]] = pose.mask, True
    episodes = EpisodeBuffer(
        MotionLib([Clip(walk.qpos)], kinematics, training_terrain, AugmentedMotions()), kinematics, 1
    )
    goals = episodes.goals(torch.tensor([episodes.add_clip(0, shown, torch.zeros(NOISE))]), torch.tensor([0]))
    state = kinematics(as_tensor(walk.qpos[:1]), as_tensor(walk.qvel[:1]))
    past = kinematics.world_points(state)[:, None, :, controller.remembered].expand(-1, 41, -1, -1)
    commands = [pose, *(PoseCommand(0, t, t, body.mask_of("full"), pose.positions[t], pose.quats[t]) for t in (30, 55))]
    twins = [Planner(body, commands), Planner(body, commands)]
    runner = ControllerRunner(body, walk.qpos[[0, 0]], walk.qvel[[0, 0]], twins, np.zeros(NOISE), None)
    context = episodes.context(torch.tensor([0]), torch.tensor([0]), state.heading_frame, torch.zeros(1, 3, 69))
    assert np.allclose(
        runner.step()[0], controller(state, goals, recall(past), torch.zeros(1, NOISE), context), atol=5e-3
    )


def test_masks_repeat_and_leave_gaps_as_often_as_stated(body):
    mask = masking.structured(body, 30_000, np.random.default_rng(0), long_gaps=False).reshape(30_000, -1)
    shown = mask.any(1)
    assert 1 - shown.mean() == pytest.approx(0.01 * 5, abs=0.01)
    assert (mask[1:] == mask[:-1]).all(1)[shown[1:] & shown[:-1]].mean() == pytest.approx(0.98, abs=0.004)


def test_starts_are_drawn_more_often_where_episodes_fail(body, kinematics, training_terrain):
    motion_lib = MotionLib([Clip(np.tile(body.standing, (300, 1)))], kinematics, training_terrain, AugmentedMotions())
    sampler = AdaptiveSampler(motion_lib, torch.Generator().manual_seed(0))
    sampler.note(torch.tensor([160]), torch.tensor([True]))
    starts = sampler.draw(motion_lib.starts, 4000)
    assert ((starts >= 120) & (starts < 180)).sum() > 3 * (starts < 60).sum()


def test_advantages_on_three_steps_worked_by_hand():
    # With discount and trace 1/2, the surprises are 1 + 1 - 1, 2 + 0 - 2 and 3 + 2 - 1; the second step is a failure.
    rewards, values, following = (torch.tensor(row)[:, None] for row in ([1.0, 2, 3], [1.0, 2, 1], [2.0, 0, 4]))
    ended = torch.tensor([[False], [True], [False]])
    assert advantages(rewards, values, following, ended, 0.5, 0.5).flatten().tolist() == [1, 0, 4]
    assert advantages(rewards, values, following, ended & False, 0.5, 0.5).flatten().tolist() == [1.25, 1, 4]


def test_the_kl_term_agrees_with_pytorch():
    offset, own, prior = torch.randn(3, 5, LATENT, generator=torch.Generator().manual_seed(0))
    pair = torch.distributions.Normal(offset, own.exp()), torch.distributions.Normal(0, prior.exp())
    assert torch.allclose(kl_divergence(offset, own, prior), torch.distributions.kl_divergence(*pair).sum(1))


def test_deferred_gradients_equal_autograd_over_a_rollout():
    torch.manual_seed(0)
    network, start = Mlp(4, 8, 2, 4, gain=1), torch.randn(3, 4)
    expected = torch.autograd.grad(network(network(network(start))).square().sum(), list(network.parameters()))
    tape = DeferredGrad(network)
    with tape.recording():
        tape.backward(network(network(network(start))).square().sum())
    assert all(torch.allclose(p.grad, g, atol=1e-5) for p, g in zip(network.parameters(), expected, strict=True))


def test_the_graph_walks_with_nothing_of_ours_around_it(walk, tmp_path):
    walk.save(tmp_path / "take.npz")
    example = Path(__file__).parent.parent / "examples/plain_onnx.py"
    command = [sys.executable, example, tmp_path / "take.npz", PRETRAINED / "controller.onnx"]
    position = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[1:]
    assert "import maskmime" not in example.read_text() and np.allclose(
        np.array(position, float), [7.5, 0, 0.95], atol=0.2
    )
