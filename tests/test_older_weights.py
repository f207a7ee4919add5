"""Weights of format 1 had no senses: no inputs or layers for the ground, seats and text."""

import json

import onnx
import pytest
import safetensors.torch
from test_training import SMALL
from trainee import shortcuts

import maskmime
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.spec import OPTIONAL_INPUTS
from maskmime.learn.features.state import Kinematics
from maskmime.learn.runner.stages import load_controller
from maskmime.learn.utils import checkpoint


def downgrade(source, target, drop=()):
    with safetensors.safe_open(source, "pt") as content:
        card = json.loads(content.metadata()["card"]) | {"format_version": 1}
    tensors = safetensors.torch.load_file(source)
    kept = {key: value for key, value in tensors.items() if ".senses." not in key and not key.startswith(drop)}
    safetensors.torch.save_file(kept, target, metadata={"card": json.dumps(card)})
    return card


@pytest.fixture
def old(tmp_path):
    card = downgrade(PRETRAINED / "controller.safetensors", tmp_path / "controller.safetensors")
    (tmp_path / "controller.json").write_text(json.dumps(card))
    model = onnx.load(PRETRAINED / "controller.onnx")
    for item in [item for item in model.graph.input if item.name in OPTIONAL_INPUTS]:
        model.graph.input.remove(item)
    onnx.save(model, tmp_path / "controller.onnx")
    return tmp_path


def test_they_run_on_flat_ground_and_say_what_they_lack(old):
    assert maskmime.animate({"seconds": 3, "goals": [{"steer": {}}]}, weights=old).qpos[-1, 0] > 2.5
    for scene, need in (({"terrain": "rough"}, "terrain"), ({"goals": [{"text": "jump"}]}, "text")):
        with pytest.raises(maskmime.InputError, match=f"know nothing of {need}"):
            maskmime.animate({"seconds": 1} | scene, weights=old)


def test_they_load_for_training_with_senses_that_add_nothing(body, old):
    controller, saved = load_controller(old, Kinematics(body)), checkpoint.load_weights(old, "controller", body)[0]
    assert not controller.senses.read.weight.any()
    assert controller.decoder.last.weight.equal(saved["controller.decoder.last.weight"].float())


def test_their_checkpoints_resume_with_the_optimiser(cli, library, tmp_path, monkeypatch):
    shortcuts(monkeypatch.setattr)
    words = "train", "tracker", library, "-o", tmp_path, *SMALL, "--model.width", 32, "--width", 32, "--minutes"
    assert cli(*words, 0.001)[0] == 0
    path = tmp_path / "tracker.checkpoint.safetensors"
    card = downgrade(path, path, ("optimiser.moments.8.", "optimiser.moments.9.", "fitter.optimiser.moments.8."))
    before = safetensors.torch.load(path.read_bytes())
    assert cli(*words, card["minutes"])[0] == 0
    after = safetensors.torch.load_file(path)
    assert set(after) > set(before) and all(after[key].equal(before[key]) for key in before)
