import json
import shutil

import numpy as np
import pytest
import torch

from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS, STAGE, Generator, Request
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import PRETRAINED
from maskmime.errors import InputError, PromptWarning
from maskmime.evaluation.gestures import RULES, shows
from maskmime.geometry.rotations import about_axis, heading, norm
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.flow import Coordinates, MotionModel
from maskmime.learn.runner import text
from maskmime.learn.text import dataset, flow_matching
from maskmime.learn.utils import checkpoint
from maskmime.motion.clip import Clip, save_clip
from maskmime.motion.editing import underside

LEFT, RIGHT, BOTH, LEGS = ["left_arm"], ["right_arm"], ["left_arm", "right_arm"], ["left_leg", "right_leg"]


@pytest.fixture(scope="module")
def generator(body):
    return Generator(None)


@pytest.fixture(scope="module")
def stroll(generator):
    return generator.stream("walk in a circle to the left", LEGS, 0).frames(60, 120)


@pytest.mark.parametrize("behaviour", ARM_BEHAVIOURS)
def test_each_arm_behaviour_starts_from_anywhere_and_lasts(body, generator, stroll, behaviour):
    starts = stroll[7], generator.stream("raise", BOTH, 0).frames(40, 1)[0], body.standing
    for seed, (parts, start) in enumerate(zip((LEFT, RIGHT, BOTH), starts, strict=True)):
        stream = generator.stream(behaviour, parts, seed)
        stream.begin(start)
        qpos = stream.frames(0, 930 if parts == BOTH else 150)
        assert shows(body, behaviour, qpos, parts)
        positions = body.kinematics(qpos)[0]
        hands = positions[:, body.indices("left_hand", "right_hand")]
        assert norm(np.diff(hands, axis=0)).max() * 30 < 5
        assert norm(np.diff(hands, 2, axis=0)).max() * 900 < 80
        idle = np.ones(len(body.names), bool)
        idle[[link for part in parts for link in body.indices(*body.parts[part])]] = False
        assert norm(positions - body.kinematics(body.standing)[0])[45:, idle].max() < 0.005


def test_streams_that_are_made_together_are_as_they_would_be_alone(monkeypatch):
    def streams(generators):
        return [one.stream("wave", LEFT, seed) for seed, one in enumerate(generators)]

    alone = [stream.frames(0, 300) for stream in streams(Generator(None) for _ in range(4))]
    batches, run = [], OnnxPolicy.__call__
    monkeypatch.setattr(OnnxPolicy, "__call__", lambda *given: (batches.append(len(given[1]["qpos"])), run(*given))[1])
    together = streams([Generator(None)] * 4)
    for first in range(0, 230, 45):
        for stream, whole in zip(together, alone, strict=True):
            assert np.allclose(stream.frames(first, 72), whole[first : first + 72], atol=1e-4)
    assert max(batches) == 4 and len(batches) < sum(batches) / 2 and sum(batches) <= 4 * 36


def test_rules_tell_the_behaviours_apart_on_a_walking_body(body, generator, stroll):
    arm = body.quat_address[body.indices(*body.parts["left_arm"])]
    assert not any(shows(body, rule, stroll, LEFT) for rule in RULES)
    for behaviour in ("wave", "punch", "hold out", "point", "hand on hip", "cross arms"):
        qpos = stroll.copy()
        qpos[:, arm] = generator.stream(behaviour, LEFT, 1).frames(0, len(qpos))[:, arm]
        assert [rule for rule in RULES if shows(body, rule, qpos, LEFT)] == [behaviour]
        assert not shows(body, behaviour, qpos, ["arms"])


def test_the_whole_body_kicks_and_travels(body, generator):
    positions = body.kinematics(generator.stream("kick", ["left_leg"], 0).frames(300, 150))[0]
    left, right = positions[:, body.indices("left_ankle", "right_ankle"), 2].max(0)
    assert left > 0.5 and right < 0.25
    qpos = generator.stream("walk", LEGS, 0).frames(0, 181)
    assert qpos[-1, 0] - qpos[30, 0] == pytest.approx(6, abs=1.2) and abs(qpos[-1, 1]) < 1
    assert generator.behaviours == (*ARM_BEHAVIOURS, *BODY_BEHAVIOURS)


def test_a_stream_depends_on_its_seed_and_not_on_how_it_is_read(generator):
    whole, again, other = (generator.stream("wave", RIGHT, seed) for seed in (3, 3, 4))
    qpos = whole.frames(0, 200)
    for first, count in ((0, 1), (0, 12), (9, 3), (10, 40), (11, 2), (150, 50)):
        np.testing.assert_array_equal(again.frames(first, count), qpos[first : first + count])
    assert len(again._held) < 70
    assert np.abs(other.frames(0, 200) - qpos).max() > 0.1
    # It was topped up in the other's batches, but only by its spare frames.
    assert len(again._held) < 120
    with pytest.raises(ValueError, match="reached frame 150"):
        again.frames(149, 1)


def test_frame_zero_is_the_present_pose_at_the_origin(body, generator, stroll):
    stream = generator.stream("point", LEFT, 0)
    stream.begin(body.placed(stroll[50], about_axis(2, 2.0), np.array([40, -7, 3.0])))
    pose = stream.frames(0, 1)[0]
    np.testing.assert_allclose(pose[7:], stroll[50, 7:])
    np.testing.assert_allclose([*pose[:2], heading(body.local_rotations(pose)[0]), underside(body, pose)], 0, atol=1e-6)


def test_parts_pick_the_side(generator):
    def asked(prompt, parts):
        return generator.stream(prompt, parts, 0).request

    assert asked("Hold  out.", LEFT) == Request("hold out", ("left",))
    assert asked("wave with the left hand", RIGHT) == Request("wave", ("right",))
    assert asked("wave with the left hand", BOTH) == Request("wave", ("left",))
    assert asked("wave with both hands", BOTH) == Request("wave", ("left", "right"))
    assert asked("hold the right arm out to the side", BOTH) == Request("hold out", ("right",))
    assert asked("kick", LEGS) == Request(whole="kick with the right leg")


@pytest.mark.parametrize(
    ("prompt", "parts", "message"),
    [
        ("wave", LEGS, "needs left_arm, right_arm or arms"),
        ("kick", BOTH, "needs left_leg, right_leg or legs"),
        ("turn around", LEGS, "has not learned; it knows wave, punch"),
        ("wave", ["tail"], "must be some of left_arm"),
        ("...", LEFT, "needs words"),
    ],
)
def test_what_cannot_be_done_is_refused(generator, prompt, parts, message):
    with pytest.raises(InputError, match=message):
        generator.stream(prompt, parts, 0)


def test_a_strange_prompt_warns_and_names_the_nearest(generator, monkeypatch):
    monkeypatch.setattr("maskmime.control.text.encoder.embed", lambda texts: np.zeros((1, 384), np.float32))
    with pytest.warns(PromptWarning, match="far from all that was trained; doing the nearest, '"):
        generator.stream("knit a long scarf", BOTH, 0)


def test_a_behaviour_that_fades_gets_a_warning(body, tmp_path):
    shutil.copy(PRETRAINED / "generator.onnx", tmp_path)
    card = json.loads((PRETRAINED / "generator.json").read_text())
    (tmp_path / "generator.json").write_text(json.dumps(card | {"fading": ["march"]}))
    with pytest.warns(PromptWarning, match="'march', which the generator does only faintly"):
        Generator(tmp_path).stream("march", LEGS, 0)


def test_features_give_back_the_motion(body, stroll):
    coordinates, qpos = Coordinates(body), as_tensor(stroll)
    decoded = coordinates.decode(coordinates.encode(qpos)[1:], qpos[:2]).numpy()
    np.testing.assert_allclose(body.kinematics(decoded)[0], body.kinematics(stroll[2:])[0], atol=2e-3)
    mirrored = coordinates.encode(as_tensor(body.mirrored(stroll)))
    np.testing.assert_allclose(coordinates.encode(qpos) @ coordinates.mirror, mirrored, atol=1e-3)


def test_the_shipped_graph_is_the_shipped_weights(body, stroll):
    tensors, card = checkpoint.load_weights(PRETRAINED, STAGE, body)
    model = MotionModel(body, card["settings"]["arm_width"], card["settings"]["body_width"])
    checkpoint.restore(model, tensors, STAGE)
    noise = np.random.default_rng(0).standard_normal(model.examples()["noise"][:1].shape, np.float32)
    inputs = Request("wave", ("left",), "walk").inputs() | {"qpos": np.float32(stroll[None, :10]), "noise": noise}
    expected = model(**{name: torch.from_numpy(values) for name, values in inputs.items()})["next_qpos"].detach()
    np.testing.assert_allclose(OnnxPolicy(None, STAGE, body)(inputs)[0], expected, atol=1e-3)
    assert sum(path.stat().st_size for path in PRETRAINED.glob(f"{STAGE}.*")) < 3_000_000


def test_training_resumes_and_keeps_what_the_clips_do_not_show(body, generator, cli, tmp_path, monkeypatch):
    # Exporting takes longer than all the rest of this file.
    monkeypatch.setattr(text, "export", lambda _, path, body: shutil.copy(PRETRAINED / path.name, path))
    monkeypatch.setattr(flow_matching, "_TRIALS", 1)
    monkeypatch.setattr(flow_matching, "_TRIAL_CHUNKS", 2)
    monkeypatch.setattr(dataset, "_SURVEYED", 200)
    library, run = tmp_path / "library", tmp_path / "run"
    save_clip(library / "idle.npz", Clip(np.tile(body.standing, (90, 1))), body)
    brief = "train", "generator", library, "--minutes", 0.001, "--batch", 16
    command = *brief, "-o", run, "--arm-width", 16, "--body-width", 16
    status, printed = cli(*command)
    assert status == 2 and "show no behaviour" in printed
    assert Generator(run).behaviours == generator.behaviours

    save_clip(library / "wave.npz", Clip(generator.stream("wave", RIGHT, 0).frames(0, 200), caption="waving"), body)
    assert cli(*command)[0] == 0
    assert Generator(run).behaviours == ("wave",)
    minutes = json.loads((run / "generator.json").read_text())["minutes"] + 0.001
    status, printed = cli(*command, "--minutes", minutes)
    card = json.loads((run / "generator.json").read_text())
    assert status == 0 and "Resuming" in printed and card["iterations"] > 1 and card["minutes"] >= minutes
    assert "other sizes" in cli(*command, "--arm-width", 32)[1]

    assert cli(*brief, "-o", tmp_path / "tuned", "--from", "pretrained")[0] == 0
    assert Generator(tmp_path / "tuned").behaviours == generator.behaviours
