"""`maskmime export`, and the example that runs its folder in a browser."""

import json
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mujoco
import numpy as np
import onnx
import onnxruntime
import pytest
from playwright.sync_api import sync_playwright
from test_studio_page import CHROMIUM, QUIET

from maskmime.body import humanoid
from maskmime.cli.dispatch import run
from maskmime.control.commands import SteerCommand
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise

EXAMPLE = Path(__file__).parents[1] / "examples" / "browser"
# Those operators on the published list of Unity's Inference Engine 2.4 that a graph of ours has any use for.
UNITY = """
    Abs Add And Atan Cast Clip Concat Constant ConstantOfShape Cos Div Equal Exp Expand Flatten Gather GatherElements
    GatherND Gemm Greater GridSample Identity LayerNormalization Less MatMul Max Min Mul Neg Not Pad Pow Range
    Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Round ScatterND
    Shape Sigmoid Sign Sin Slice Softmax Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where
""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "export"
    assert run(["export", "-o", str(folder)]) == 0
    return folder


def check_folder(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["graphs"].keys() == {"controller", "tracker", "adapter", "steering"}
    assert mujoco.MjModel.from_xml_path(str(folder / manifest["mjcf"])).nu == len(manifest["joint_names"])
    for graph in manifest["graphs"].values():
        model = onnx.load(folder / graph["file"])
        onnx.checker.check_model(model)
        assert {node.op_type for node in model.graph.node} == set(graph["operators"]) <= set(UNITY)
        assert [(item.domain, item.version) for item in model.opset_import] == [("", graph["opset"])]
        types = {onnx.TensorProto.DataType.Name(tensor.data_type) for tensor in model.graph.initializer}
        assert types <= {"FLOAT", "INT64", "BOOL"}
        session = onnxruntime.InferenceSession(folder / graph["file"])
        assert {item.name: item.shape[1:] for item in session.get_inputs()} == graph["inputs"]
        vectors = json.loads((folder / graph["vectors"]).read_text())
        inputs = {name: np.reshape(one["data"], one["shape"]).astype("f4") for name, one in vectors["inputs"].items()}
        for actual, wanted in zip(session.run(None, inputs), vectors["outputs"].values(), strict=True):
            assert list(actual.shape) == wanted["shape"]
            np.testing.assert_allclose(actual.ravel(), wanted["data"], atol=manifest["tolerance"])
    return manifest


def test_the_graphs_are_plain_and_compute_what_the_shipped_ones_do(exported):
    graphs = check_folder(exported)["graphs"]
    assert {"ground", "seat", "text", "text_time", "parts"} <= graphs["controller"]["inputs"].keys()
    assert "parts" in graphs["adapter"]["inputs"]


@pytest.mark.skipif("MENAGERIE_ROOT" not in os.environ, reason="needs MENAGERIE_ROOT")
def test_a_robot_is_exported_too(tmp_path):
    assert run(["export", "-o", str(tmp_path), "--body", "g1"]) == 0
    assert "ground" not in check_folder(tmp_path)["graphs"]["steering"]["inputs"]


def test_the_steering_graph_acts_as_the_planner_does_through_an_idle_a_turn_and_a_fall(exported, monkeypatch):
    # The exported graphs hold the controller itself.
    monkeypatch.setattr("maskmime.control.inference.networks.has_student", lambda *_: False)
    body = humanoid()
    steers = [SteerCommand(0, 900, 2.5, 1.4, 2.0), SteerCommand(0, 900, 0, 0, 0.5)]
    noise = np.array([seeded_noise(seed) for seed in range(2)])
    planners = [Planner(body, [steer]) for steer in steers]
    runner = ControllerRunner(body, np.tile(body.standing, (2, 1)), np.zeros(1), planners, noise, None)
    session = onnxruntime.InferenceSession(exported / "steering.onnx")
    inputs = {item.name: np.zeros([2, *item.shape[1:]], "f4") for item in session.get_inputs()}
    inputs["noise"][:] = noise
    for row, (velocity, facing, _) in enumerate(steer.velocity_command() for steer in steers):
        inputs["velocity"][row], inputs["facing"][row] = (velocity.real, velocity.imag), facing
    gaps, rose = [], False
    for frame in range(330):
        runner.set_pushes(np.array([[0, 1800.0 * (60 <= frame < 69), 0], [0, 0, 0]]))
        inputs["qpos"][:], inputs["qvel"][:] = runner.qpos, runner.qvel
        ctrl, inputs["memory"] = session.run(["ctrl", "next_memory"], inputs)
        gaps.append(np.abs(ctrl - runner.step()[0]).max(1))
        rose |= planners[0].posture.rising
    assert rose and not planners[0].posture.rising
    assert np.max(gaps[:60]) < 2e-3 and np.max(gaps, 0)[1] < 2e-3
    # The planner sees the head a frame late, so getting up begins and ends a frame apart.
    assert np.median(gaps[60:], 0)[0] < 0.02


def test_a_run_is_never_written_over(tmp_path, capsys):
    shutil.copy(PRETRAINED / "controller.json", tmp_path)
    assert run(["export", "-o", str(tmp_path)]) == 2
    assert "is a training run" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["controller.json"]


@pytest.mark.skipif(not (CHROMIUM and (EXAMPLE / "node_modules").exists()), reason="needs chromium, and npm install")
def test_a_browser_matches_the_vectors_and_walks_ten_metres_by_the_keys(exported):
    for path in EXAMPLE.iterdir():
        if path.name != "export":
            (exported.parent / path.name).symlink_to(path)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=exported.parent))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright, server:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET.split()).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.wait_for_function("window.character", timeout=120_000)
        page.keyboard.down("d")
        page.wait_for_function("character.data.qpos[0] > 10 || character.data.qpos[2] < 0.7", timeout=240_000)
        x, y, z = page.evaluate("[...character.data.qpos.slice(0, 3)]")
        print(page.inner_text("output"))
        differences = page.evaluate("import('./character.js').then((module) => module.checkVectors('export'))")
        server.shutdown()
    assert x > 10 and abs(y) < 0.5 and z > 0.85
    assert len(differences) == 4 and all(gap < 1e-3 for gap in differences.values())
