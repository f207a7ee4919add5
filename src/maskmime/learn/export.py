"""Writes the ONNX graphs: raw state and goals in, PD targets out, with the building of observations inside."""

import logging
import warnings
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from maskmime.control.graph import MAP_POINTS, OPTIONAL_INPUTS, PARTS, TRACKER_AHEAD, controller_inputs
from maskmime.files import write_bytes
from maskmime.learn.adapter import Adapter
from maskmime.learn.controller import Controller, prepare_goals
from maskmime.learn.senses import Surroundings
from maskmime.learn.state import State, as_tensor
from maskmime.learn.tracker import Cue, Tracker

_HALF_PRECISION_FROM = 4096
"""Constants with this many numbers are weights, and are stored at half precision if that loses nothing."""


class Graph(Protocol):
    def examples(self) -> dict[str, Tensor]:
        """Its inputs by name, for two characters."""


def _cue(tracker: Tracker, ref_qpos: Tensor, ref_qvel: Tensor) -> Cue:
    flat = tracker.kinematics(ref_qpos.flatten(0, 1), ref_qvel.flatten(0, 1))
    return tracker.cue(State(*(part.unflatten(0, (-1, len(TRACKER_AHEAD))) for part in flat)))


class TrackerGraph(nn.Module):
    def __init__(self, tracker: Tracker) -> None:
        super().__init__()
        self.tracker = tracker

    def examples(self) -> dict[str, Tensor]:
        kinematics = self.tracker.kinematics
        qpos, qvel = as_tensor(kinematics.body.standing).repeat(2, 1), torch.zeros(2, 3 + 3 * kinematics.links)
        ahead = 1, len(TRACKER_AHEAD), 1
        return {
            "qpos": qpos,
            "qvel": qvel,
            "ref_qpos": qpos[:, None].repeat(ahead),
            "ref_qvel": qvel[:, None].repeat(ahead),
            "ground": torch.zeros(2, *MAP_POINTS.shape),
        }

    def forward(
        self, qpos: Tensor, qvel: Tensor, ref_qpos: Tensor, ref_qvel: Tensor, ground: Tensor
    ) -> dict[str, Tensor]:
        state = self.tracker.kinematics(qpos, qvel)
        return {"ctrl": self.tracker(state, _cue(self.tracker, ref_qpos, ref_qvel), ground)}


class AdapterGraph(nn.Module):
    def __init__(self, adapter: Adapter) -> None:
        super().__init__()
        self.adapter = adapter

    def examples(self) -> dict[str, Tensor]:
        own = {"base_ctrl": torch.zeros(2, self.adapter.kinematics.actuators), "parts": torch.zeros(2, len(PARTS))}
        return TrackerGraph(self.adapter.tracker).examples() | own

    def forward(
        self,
        qpos: Tensor,
        qvel: Tensor,
        ref_qpos: Tensor,
        ref_qvel: Tensor,
        ground: Tensor,
        base_ctrl: Tensor,
        parts: Tensor,
    ) -> dict[str, Tensor]:
        state, cue = self.adapter.kinematics(qpos, qvel), _cue(self.adapter.tracker, ref_qpos, ref_qvel)
        return {"ctrl": self.adapter(state, cue, ground, base_ctrl, parts)}


class ControllerGraph(nn.Module):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller

    def examples(self) -> dict[str, Tensor]:
        inputs = controller_inputs(self.controller.kinematics.body, 2)
        return {name: torch.from_numpy(values) for name, values in inputs.items()}

    def forward(
        self,
        qpos: Tensor,
        qvel: Tensor,
        past_pos: Tensor,
        goal_pos: Tensor,
        goal_quat: Tensor,
        goal_mask: Tensor,
        goal_facing: Tensor,
        goal_time: Tensor,
        noise: Tensor,
        ground: Tensor,
        seat: Tensor,
        text: Tensor,
        text_time: Tensor,
        parts: Tensor,
    ) -> dict[str, Tensor]:
        kinematics = self.controller.kinematics
        state = kinematics(qpos, qvel)
        axes = kinematics.matrices(goal_quat)[..., :2].permute(0, 1, 3, 4, 2).flatten(3)
        goals = prepare_goals(torch.cat([goal_pos.transpose(2, 3), axes], 3), goal_mask, goal_facing, goal_time)
        past = past_pos.index_select(2, self.controller.remembered).transpose(2, 3)
        body_pos = kinematics.world_points(state)[..., : kinematics.links].transpose(1, 2)
        sensed = self.controller.senses.lazily(state, Surroundings(ground, seat, text, text_time, parts))
        return {"ctrl": self.controller.act(state, goals, past, noise, parts, sensed), "body_pos": body_pos}


def _graphs(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    """It and its branches."""
    return [graph, *(part.g for node in graph.node for part in node.attribute if part.HasField("g"))]


def _make_optional(graph: onnx.GraphProto, examples: dict[str, Tensor]) -> list[onnx.NodeProto]:
    """Give some inputs a default of zeros for one character, and return the nodes that repeat it for all."""
    make = onnx.helper.make_node
    nodes = [make("Shape", ["qpos"], ["count"], start=0, end=1)]
    for item in graph.input:
        if (name := item.name) in OPTIONAL_INPUTS:
            shape = examples[name].shape[1:]
            item.type.tensor_type.shape.dim[0].dim_param = f"{name}_rows"
            for node in (node for part in _graphs(graph) for node in part.node):
                node.input[:] = [f"{name}.all" if source == name else source for source in node.input]
            graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, *shape), np.float32), name))
            graph.initializer.append(onnx.numpy_helper.from_array(np.array(shape, np.int64), f"{name}.each"))
            nodes.append(make("Concat", ["count", f"{name}.each"], [f"{name}.shape"], axis=0))
            nodes.append(make("Expand", [name, f"{name}.shape"], [f"{name}.all"]))
    return nodes


def export(graph: Graph, path: Path) -> None:
    assert isinstance(graph, nn.Module)
    examples, batch = graph.examples(), torch.export.Dim("characters")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    logging.getLogger("torch.export._trace").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            graph.eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=list(graph(**examples)),
            dynamic_shapes=[{0: batch}] * len(examples),
            # Later sets are reached by a conversion that misses the nodes in branches.
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    nodes, casts = _make_optional(model.graph, examples) + list(model.graph.node), []
    for constant in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(constant), constant.name
        if values.size >= _HALF_PRECISION_FROM and (values.astype("f2") == values).all():
            constant.CopyFrom(onnx.numpy_helper.from_array(values.astype("f2"), f"{name}.half"))
            casts.append(onnx.helper.make_node("Cast", [constant.name], [name], to=onnx.TensorProto.FLOAT))
    # The exporter's notes hold stack traces, with the paths of the machine that ran it.
    for part in _graphs(model.graph):
        for item in (part, *part.node, *part.input, *part.output, *part.initializer):
            del item.metadata_props[:]
        del part.value_info[:]
    del model.graph.node[:]
    model.graph.node.extend(casts + nodes)
    write_bytes(path, model.SerializeToString())
