"""Writes the ONNX graphs: raw state and goals in, PD targets out, with the building of observations inside."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from maskmime.body import Body
from maskmime.control.inference.weights import INT8_SUFFIX
from maskmime.control.spec import (
    ARM_STUDENT_INPUTS,
    MAP_POINTS,
    OPTIONAL_INPUTS,
    PARTS,
    SEAT_AIMS,
    TRACKER_AHEAD,
    controller_inputs,
    describe,
    reference_inputs,
)
from maskmime.files import write_bytes
from maskmime.learn.export.branches import branched_nodes, choose, graphs_in
from maskmime.learn.export.expert import Expert, shown_whole
from maskmime.learn.export.fused import FusedKinematics
from maskmime.learn.export.fused_controller import FusedController
from maskmime.learn.export.fused_goals import FusedGoals, GoalInputs
from maskmime.learn.export.mirror import Mirror
from maskmime.learn.export.quantize import quantize_int8
from maskmime.learn.features.state import State, as_tensor
from maskmime.learn.models.adapter import Adapter
from maskmime.learn.models.controller import Controller
from maskmime.learn.models.encoders import Context, ContextEncoder
from maskmime.learn.models.student import Student
from maskmime.learn.models.tracker import ReferenceWindow, Tracker

_HALF_PRECISION_FROM = 4096
"""Constants with this many numbers are weights, and are stored at half precision if that loses nothing."""
_ABSENT = torch.zeros(0)
"""Stands for an input that is beyond the body's capabilities."""


class Graph(Protocol):
    """A module that can be exported."""

    def examples(self) -> dict[str, Tensor]:
        """Its inputs by name, for two characters."""


def _state_and_window(
    tracker: Tracker, fused: FusedKinematics, qpos: Tensor, qvel: Tensor, ref_qpos: Tensor, ref_qvel: Tensor
) -> tuple[State, ReferenceWindow]:
    """The character goes through the kinematics together with its reference."""
    flat = fused(
        *(torch.cat([own[:, None], ref], 1).flatten(0, 1) for own, ref in ((qpos, ref_qpos), (qvel, ref_qvel)))
    )
    states = State(*(part.unflatten(0, (-1, 1 + len(TRACKER_AHEAD))) for part in flat))
    return states.select(slice(None), 0), tracker.window(states.select(slice(None), slice(1, None)))


class TrackerGraph(nn.Module):
    """The tracker, on MuJoCo's state and the reference's.

    The humanoid's gives the mean of its targets and of those for the mirror image, which cancels much of the noise
    that training leaves in the weights.
    """

    def __init__(self, tracker: Tracker) -> None:
        super().__init__()
        self.tracker = tracker
        body = tracker.kinematics.body
        self.fused = FusedKinematics(body)
        self.mirror = None if body.is_robot else Mirror(body)

    def examples(self) -> dict[str, Tensor]:
        kinematics = self.tracker.kinematics
        qpos = as_tensor(kinematics.body.standing).repeat(2, 1)
        qvel = torch.zeros(2, kinematics.body.nv)
        ahead = 1, len(TRACKER_AHEAD), 1
        return {
            "qpos": qpos,
            "qvel": qvel,
            "ref_qpos": qpos[:, None].repeat(ahead),
            "ref_qvel": qvel[:, None].repeat(ahead),
        } | ({"ground": torch.zeros(2, *MAP_POINTS.shape)} if kinematics.body.capabilities.terrain else {})

    def forward(
        self, qpos: Tensor, qvel: Tensor, ref_qpos: Tensor, ref_qvel: Tensor, ground: Tensor = _ABSENT
    ) -> dict[str, Tensor]:
        if not (mirror := self.mirror):
            return {"ctrl": self._targets(qpos, qvel, ref_qpos, ref_qvel, ground)}
        images = (
            mirror.qpos(qpos),
            mirror.qvel(qvel),
            mirror.qpos(ref_qpos),
            mirror.qvel(ref_qvel),
            mirror.ground(ground),
        )
        pairs = zip((qpos, qvel, ref_qpos, ref_qvel, ground), images, strict=True)
        own, other = (
            self._targets(*(torch.stack(pair, 1).flatten(0, 1) for pair in pairs)).unflatten(0, (-1, 2)).unbind(1)
        )
        return {"ctrl": (own + mirror.ctrl(other)) / 2}

    def _targets(self, qpos: Tensor, qvel: Tensor, ref_qpos: Tensor, ref_qvel: Tensor, ground: Tensor) -> Tensor:
        state, window = _state_and_window(self.tracker, self.fused, qpos, qvel, ref_qpos, ref_qvel)
        targets: Tensor = self.tracker(state, window, ground)
        return targets


class AdapterGraph(nn.Module):
    """The adapter, on MuJoCo's state, the source's, and the controller's targets."""

    def __init__(self, adapter: Adapter) -> None:
        super().__init__()
        self.adapter = adapter
        self.fused = FusedKinematics(adapter.kinematics.body)

    def examples(self) -> dict[str, Tensor]:
        own = {"base_ctrl": torch.zeros(2, self.adapter.kinematics.actuators), "parts": torch.zeros(2, len(PARTS))}
        return TrackerGraph(self.adapter.tracker).examples() | own

    def forward(
        self,
        qpos: Tensor,
        qvel: Tensor,
        ref_qpos: Tensor,
        ref_qvel: Tensor,
        base_ctrl: Tensor,
        parts: Tensor,
        ground: Tensor = _ABSENT,
    ) -> dict[str, Tensor]:
        state, window = _state_and_window(self.adapter.tracker, self.fused, qpos, qvel, ref_qpos, ref_qvel)
        return {"ctrl": self.adapter(state, window, ground, base_ctrl, parts)}


class ControllerGraph(nn.Module):
    """The controller, on MuJoCo's state and goals in the world. A `tracker` becomes its expert for whole bodies."""

    def __init__(self, controller: Controller, tracker: Tracker | None = None) -> None:
        super().__init__()
        self.controller = FusedController(controller)
        self.fused = FusedKinematics(controller.kinematics.body)
        self.goals = FusedGoals(self.controller, self.fused)
        self.expert = None if tracker is None else Expert(TrackerGraph(tracker), self.fused)

    def examples(self) -> dict[str, Tensor]:
        inputs = controller_inputs(self.controller.kinematics.body, 2)
        lacking = (
            ()
            if isinstance(self.controller.senses, ContextEncoder)
            else ("ground", "seat", "text", "text_time", "idle_time")
        )
        return {name: torch.from_numpy(values) for name, values in inputs.items() if name not in lacking}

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
        parts: Tensor,
        past_ctrl: Tensor,
        ground: Tensor = _ABSENT,
        seat: Tensor = _ABSENT,
        text: Tensor = _ABSENT,
        text_time: Tensor = _ABSENT,
        idle_time: Tensor = _ABSENT,
    ) -> dict[str, Tensor]:
        state = self.fused(qpos, qvel)
        context = Context(ground, seat, text, text_time, parts, past_ctrl, idle_time)
        seen = self.controller.observe_inputs(qpos, state, past_pos, context)
        goals = GoalInputs(goal_pos, goal_quat, goal_mask, goal_facing, goal_time)
        reading, beyond_routes = self.goals(state, seen, goals)
        ctrl = self.controller.act(seen, reading, noise)
        if self.expert is not None:
            whole = shown_whole(goal_mask, slice(2))
            tracked = torch.lerp(ctrl, self.expert(qpos, qvel, goal_pos, goal_quat, goal_mask, ground), whole)
            # The tracker knows nothing of seats, nor of hidden parts.
            busy = torch.cat([seat[:, -len(SEAT_AIMS) :], parts], 1).amax(1, keepdim=True) > 0
            (ctrl,) = choose(beyond_routes, choose(whole.max() > 0, [torch.where(busy, ctrl, tracked)], [ctrl]), [ctrl])
        return {"ctrl": ctrl, "body_pos": self.fused.joints(state)}


class StudentGraph(nn.Module):
    """A student, on those of the controller's and the adapter's inputs that are named."""

    def __init__(self, student: Student, names: Sequence[str]) -> None:
        super().__init__()
        self.student = student
        self.names = names
        self.fused = FusedKinematics(student.kinematics.body)

    def examples(self) -> dict[str, Tensor]:
        body = self.student.kinematics.body
        inputs = controller_inputs(body, 2) | reference_inputs(body, 2)
        return {name: torch.from_numpy(inputs[name]) for name in self.names}

    def forward(
        self,
        qpos: Tensor,
        qvel: Tensor,
        past_pos: Tensor,
        goal_pos: Tensor,
        goal_facing: Tensor,
        noise: Tensor,
        idle_time: Tensor,
        goal_mask: Tensor = _ABSENT,
        goal_time: Tensor = _ABSENT,
        text: Tensor = _ABSENT,
        text_time: Tensor = _ABSENT,
        parts: Tensor = _ABSENT,
        ref_qpos: Tensor = _ABSENT,
        ref_qvel: Tensor = _ABSENT,
    ) -> dict[str, Tensor]:
        for_routes = qpos, qvel, past_pos, goal_pos, goal_facing, noise, idle_time
        for_arms = goal_mask, goal_time, text, text_time, parts, ref_qpos, ref_qvel
        inputs = dict(zip(ARM_STUDENT_INPUTS, (*for_routes, *for_arms), strict=True))
        state, observation, resting = self.student.observe(inputs, self.fused)
        action, expected = self.student(observation)
        return {"ctrl": resting + action, "body_pos": self.fused.joints(state), "expected_error": expected}


def _make_optional(graph: onnx.GraphProto, examples: dict[str, Tensor]) -> None:
    """Give some inputs a default of zeros for one character, which is repeated for all in the branch that needs it."""
    make = onnx.helper.make_node
    for item in graph.input:
        if (name := item.name) not in OPTIONAL_INPUTS:
            continue
        shape = examples[name].shape[1:]
        item.type.tensor_type.shape.dim[0].dim_param = f"{name}_rows"
        graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, *shape), np.float32), name))
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(shape, np.int64), f"{name}.each"))
        for index, part in enumerate(graphs_in(graph)):
            for node in part.node:
                if node.op_type == "Shape" and name in node.input:
                    # It counts the characters.
                    node.input[0] = "qpos"
            # The sums that choose a branch are zero or not however many rows there are.
            readers = [node for node in part.node if name in node.input and node.op_type != "ReduceL1"]
            count, size, whole = (f"{name}.{index}.{role}" for role in ("count", "shape", "all"))
            for node in readers:
                node.input[:] = [whole if source == name else source for source in node.input]
            if readers:
                part.node.insert(0, make("Expand", [name, size], [whole]))
                part.node.insert(0, make("Concat", [count, f"{name}.each"], [size], axis=0))
                part.node.insert(0, make("Shape", ["qpos"], [count], start=0, end=1))


def annotate(model: onnx.ModelProto, body: Body) -> None:
    """Add what a program needs to know to drive the body with it, as JSON."""
    inputs = {item.name: [size.dim_value for size in item.type.tensor_type.shape.dim[1:]] for item in model.graph.input}
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in describe(body, inputs).items()})


def export(graph: Graph, path: Path, body: Body) -> None:
    """For those that drive a single character too, an 8-bit graph is written beside it."""
    assert isinstance(graph, nn.Module)
    examples = graph.examples()
    batch = torch.export.Dim("characters")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    logging.getLogger("torch.export._trace").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            graph.eval(),
            (),
            kwargs=examples,
            input_names=list(examples),
            output_names=list(graph(**examples)),
            dynamic_shapes={name: {0: batch} for name in examples},
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    nodes = branched_nodes(model.graph)
    casts = []
    for constant in model.graph.initializer:
        values = onnx.numpy_helper.to_array(constant)
        name = constant.name
        if values.size >= _HALF_PRECISION_FROM and (values.astype("f2") == values).all():
            constant.CopyFrom(onnx.numpy_helper.from_array(values.astype("f2"), f"{name}.half"))
            casts.append(onnx.helper.make_node("Cast", [constant.name], [name], to=onnx.TensorProto.FLOAT))
    del model.graph.node[:]
    model.graph.node.extend(casts + nodes)
    _make_optional(model.graph, examples)
    # The exporter's notes hold stack traces, with the paths of the machine that ran it.
    for part in graphs_in(model.graph):
        for item in (part, *part.node, *part.input, *part.output, *part.initializer):
            del item.metadata_props[:]
        del part.value_info[:]
    annotate(model, body)
    write_bytes(path, model.SerializeToString())
    small = path.with_suffix(INT8_SUFFIX)
    small.unlink(missing_ok=True)
    if isinstance(graph, ControllerGraph | AdapterGraph) and (rounded := quantize_int8(model)):
        write_bytes(small, rounded.SerializeToString())
