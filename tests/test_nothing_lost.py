"""No output replaces what a run reads, and what cannot be done is refused before it is simulated."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import maskmime
from maskmime import Character, InputError, Steer
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.rollout.runner import ControllerRunner


@pytest.fixture
def folder(walk_bvh, library, tmp_path, monkeypatch):
    """The working folder, with `walk.bvh` and `walk.npz`, which must be as they were afterwards."""
    sources = walk_bvh, library / "walk.npz"
    for source in sources:
        shutil.copy(source, tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    assert all((tmp_path / source.name).read_bytes() == source.read_bytes() for source in sources)


@pytest.fixture
def no_simulation(monkeypatch):
    monkeypatch.setattr(ControllerRunner, "run", lambda *arguments, **keywords: pytest.fail("it was simulated"))


@pytest.mark.parametrize(
    ("goal", "line"),
    [
        ({"follow": {"clip": "walk.bvh", "joints": "vr"}}, "animate walk.json -o walk.bvh"),
        ({"adapt": {"parts": ["arms"], "clip": "walk.bvh"}}, "animate walk.json -o new/../walk.bvh"),
        ({"at": 1, "keyframe": {"pose": {"clip": "walk.npz", "time": 1}}}, "animate walk.json -o walk.npz"),
        ({"follow": {"clip": "walk.npz"}}, "animate walk.json -o ./"),
        ({"steer": {}}, "animate walk.json -o walk.bvh --rig walk.bvh"),
        ({}, "track walk.npz -o ./"),
        ({}, "convert walk.bvh -o walk.bvh"),
    ],
)
def test_no_command_replaces_a_file_that_it_reads(cli, folder, no_simulation, goal, line):
    (folder / "walk.json").write_text(json.dumps({"seconds": 2, "goals": [goal]}))
    status, printed = cli(*line.split())
    assert status == 2 and "is an input" in printed


def test_nor_does_python(folder):
    with pytest.raises(InputError, match="is an input"):
        maskmime.convert("walk.bvh", folder / "walk.bvh")
    take = maskmime.animate({"seconds": 0.2, "goals": [{"follow": {"clip": "walk.bvh"}}]})
    with pytest.raises(InputError, match="is an input"):
        take.save("walk.bvh")


@pytest.mark.parametrize(
    ("seconds", "flags", "message"),
    [
        (121, "-o a.gif", "limit of 3000 frames"),
        (3600, "-o a.npz --fps 300", "limit of 1000000 frames"),
        (3600, "-o walk.bvh/a.npz", "cannot write here"),
    ],
)
def test_an_output_that_cannot_be_made_is_refused_at_once(cli, folder, no_simulation, seconds, flags, message):
    (folder / "long.yaml").write_text(f"seconds: {seconds}")
    status, printed = cli("animate", "long.yaml", *flags.split())
    assert status == 2 and message in printed


def test_a_graph_with_a_stretch_of_zeros_is_refused(tmp_path):
    for name in ("controller.json", "controller.onnx"):
        shutil.copy(PRETRAINED / name, tmp_path)
    with (tmp_path / "controller.onnx").open("r+b") as stream:
        stream.seek(os.fstat(stream.fileno()).st_size // 2)
        stream.write(bytes(1 << 16))
    with pytest.raises(InputError, match=r"controller\.onnx: is damaged"):
        maskmime.animate({"seconds": 1}, weights=tmp_path)


def test_onnx_runtimes_telemetry_is_off_before_it_is_imported():
    program = """
import os, sys
def watch(event, details):
    if event == "import" and details[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(watch)
from maskmime import Character
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).split() == [b"1"]


def test_steering_needs_only_a_direction():
    character = Character()
    for _ in range(45):
        character.step(Steer(0))
    assert character.body_pos[0, 0] > 0.7
