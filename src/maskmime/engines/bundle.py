"""Writes a folder for an engine: plain graphs, the body's MJCF, a manifest, and test vectors."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from maskmime.body import Body
from maskmime.control.commands import SteerCommand
from maskmime.control.inference.session import checked_graph, open_session
from maskmime.control.inference.weights import has_stage, read_card, weights_folder
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise
from maskmime.control.spec import GOALS_AHEAD, SIT, TRACKER_AHEAD, describe, seat_row
from maskmime.engines.plain import plain_graph
from maskmime.engines.steering import shapes_of, steering_graph
from maskmime.errors import InputError
from maskmime.files import protect_inputs, write_bytes
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.world import EMPTY
from maskmime.world.seats import SIZES, USUAL_HEIGHT, Seat

FORMAT_VERSION = 1
TOLERANCE = 1e-3
"""By how much any output of another runtime may differ from the test vectors'."""
_STAGES = ("controller", "tracker", "adapter")
_DIRECTIONS = 0.3, 2.0, -1.0
"""Of the characters in the test vectors."""


def _examples(body: Body, weights: Path) -> dict[str, Array]:
    """Every graph's inputs in mid-stride. The second character has something of every kind, the third a whole body."""
    planners = [Planner(body, [SteerCommand(0, 90, direction, 0.8)]) for direction in _DIRECTIONS]
    noise = np.array([seeded_noise(seed) for seed in range(len(planners))])
    runner = ControllerRunner(body, np.tile(body.standing, (len(planners), 1)), np.zeros(1), planners, noise, weights)
    runner.hide(0)
    recordings = runner.run([61] * len(planners))
    inputs = {name: values.copy() for name, values in runner.inputs.items()}
    frames = np.add(TRACKER_AHEAD, 49)
    inputs["ref_qpos"], inputs["ref_qvel"] = (
        np.array([one.qpos[frames] for one in recordings]),
        np.array([one.qvel[frames] for one in recordings]),
    )
    inputs["qpos"], inputs["qvel"] = inputs["ref_qpos"][:, 0], inputs["ref_qvel"][:, 0]
    positions = body.kinematics(inputs["ref_qpos"][1, 1])[0]
    inputs["goal_pos"][1, 0], inputs["goal_mask"][1, 0, :2] = positions, 1
    positions, rotations = body.kinematics(recordings[2].qpos[frames[0] + np.array(GOALS_AHEAD[:3])])
    inputs["goal_pos"][2, :3], inputs["goal_quat"][2, :3] = positions, matrix_to_quat(rotations)
    inputs["goal_mask"][2, :3] = 1
    inputs["ground"][1] = np.linspace(0, 0.05, len(inputs["ground"][1]))[:, None]
    inputs["seat"][1] = seat_row(Seat("chair", 1j, 0, USUAL_HEIGHT, 0, *SIZES["chair"]), SIT)
    inputs["text"][1, 0] = inputs["text_time"][1] = inputs["idle_time"][1] = 1
    inputs["parts"][1, 1:3] = 1, 0.5
    inputs["base_ctrl"] = np.array([one.ctrl[frames[0]] for one in recordings])
    inputs["velocity"], inputs["facing"] = np.array([[1, 0.3], [0, 0], [0, -1]]), np.array(_DIRECTIONS)[:, None]
    return inputs


def _vectors(session: onnxruntime.InferenceSession, model: onnx.ModelProto, examples: Mapping[str, Array]) -> bytes:
    shapes = shapes_of(model.graph.input)
    inputs = {
        name: examples.get(name, np.zeros((len(_DIRECTIONS), *shape))).astype(np.float32)
        for name, shape in shapes.items()
    }
    outputs = dict(zip(shapes_of(model.graph.output), session.run(None, inputs), strict=True))
    return json.dumps(
        {
            role: {name: {"shape": values.shape, "data": values.ravel().tolist()} for name, values in tensors.items()}
            for role, tensors in (("inputs", inputs), ("outputs", outputs))
        }
    ).encode()


def export_bundle(folder: Path, body: Body, weights: str | Path | None) -> list[Path]:
    """Return the files written. The expected outputs of a run's graphs are those of the graphs as it holds them."""
    run = weights_folder(weights, body)
    if folder.resolve() == run.resolve():
        raise InputError(f"{folder}: holds the weights that are to be exported; choose another folder")
    if any(has_stage(folder, stage) for stage in _STAGES):
        raise InputError(f"{folder}: is a training run, whose graphs would be replaced; choose another folder")
    paths = {
        stage: checked_graph(run, stage, read_card(run, stage, body))
        for stage in _STAGES
        if stage == "controller" or has_stage(run, stage)
    }
    names = [*paths, "steering"]
    planned = [folder / file for name in names for file in (f"{name}.onnx", f"vectors/{name}.json")]
    planned += [folder / "body.xml", folder / "manifest.json"]
    with protect_inputs(paths.values(), planned):
        examples = _examples(body, run)
        sources = {stage: path.read_bytes() for stage, path in paths.items()}
        sessions = {stage: open_session(source) for stage, source in sources.items()}
        parsed = {stage: onnx.load_from_string(source) for stage, source in sources.items()}
        models = {stage: plain_graph(model) for stage, model in parsed.items()}
        models["steering"] = steering_graph(plain_graph(parsed["controller"], expert=False), body)
        sessions["steering"] = open_session(models["steering"].SerializeToString())
        graphs: dict[str, Any] = {}
        for name, model in models.items():
            write_bytes(folder / f"{name}.onnx", model.SerializeToString())
            write_bytes(folder / f"vectors/{name}.json", _vectors(sessions[name], model, examples))
            graphs[name] = {
                "file": f"{name}.onnx",
                "vectors": f"vectors/{name}.json",
                "opset": model.opset_import[0].version,
                "ir_version": model.ir_version,
                "operators": sorted({node.op_type for node in model.graph.node}),
                "inputs": shapes_of(model.graph.input),
                "outputs": shapes_of(model.graph.output),
            }
        write_bytes(folder / "body.xml", EMPTY.mjcf(body).encode())
        manifest = {"format_version": FORMAT_VERSION, "maskmime": version("maskmime"), "mjcf": "body.xml"}
        manifest |= {key: value for key, value in describe(body, {}).items() if key != "inputs"}
        manifest |= {"tolerance": TOLERANCE, "graphs": graphs}
        write_bytes(folder / "manifest.json", json.dumps(manifest, indent=1).encode() + b"\n")
    return planned
