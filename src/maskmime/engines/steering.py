"""Joins the planner's steering, idling and getting up to the controller, as one graph that keeps its own memory."""

import json
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import DOWN_HEAD, DOWN_PELVIS, UP_HEAD
from maskmime.control.planning.full_planner import MAX_FACING_LAG, MAX_LAG
from maskmime.control.planning.goal_buffer import IDLE_SPREAD
from maskmime.control.planning.posture import KNEELING_FRAMES, KNEELING_PELVIS
from maskmime.control.rollout.runner import NEAR_ROOT
from maskmime.control.spec import HISTORY_LAGS, NOISE, ROUTE_AHEAD, ROUTE_SLOTS, SLOTS, controller_inputs, route_mask
from maskmime.control.trajectory import ACCELERATION, RUNNING_SPEED, TOP_SPEED, TURN_RATE
from maskmime.engines.expressions import GraphWriter, Value
from maskmime.engines.plain import rebuilt

_PASSED_ON = ("qpos", "qvel", "noise", "ground")
_FLAGS = 10
"""The memory begins with the route's five numbers, and then: routed, rising, frames low, frames idle, and begun."""


class _Root(NamedTuple):
    """A `RootState`."""

    position: Value
    velocity: Value
    facing: Value

    def after(self, frames: int, velocity: Value, facing: Value) -> "_Root":
        seconds = frames / CONTROL_HZ
        change = _limited(velocity - self.velocity, ACCELERATION * seconds)
        moved = self.velocity * seconds + change * (change.length() * (-0.5 / ACCELERATION) + seconds)
        turn = _turn(self.facing, facing, TURN_RATE * seconds)
        return _Root(self.position + moved, self.velocity + change, self.facing + turn)


def _limited(vector: Value, length: float) -> Value:
    return vector * length / vector.length().apply("Max", length)


def _turn(start: Value, end: Value, most: float) -> Value:
    turn = end - start
    return (turn - (turn / math.tau).apply("Round") * math.tau).apply("Clip", -most, most)


def _mix(share: Value, chosen: Value, other: Value) -> Value:
    return other + (chosen - other) * share


def _route_start(qpos: Value, qvel: Value, memory: Value) -> _Root:
    """As the planner's. The heading is twice the angle of the quaternion's w + iz."""
    here, routed = qpos.columns([0, 1]), memory.columns([5])
    facing = (qpos.columns([6]) / (qpos.columns([3]) + 1e-12)).apply("Atan") * 2
    return _Root(
        here + _limited(memory.columns([0, 1]) - here, MAX_LAG) * routed,
        _mix(routed, memory.columns([2, 3]), qvel.columns([0, 1])),
        facing + _turn(facing, memory.columns([4]), MAX_FACING_LAG) * routed,
    )


def _write_goals(body: Body, routes: list[_Root], shown: Value) -> None:
    writer = shown.writer
    links = len(body.names)
    slots = np.arange(SLOTS)[ROUTE_SLOTS]
    places, facings = np.zeros((len(slots), 2, SLOTS, links, 3)), np.zeros((len(slots), 2, SLOTS, 2))
    for row, slot in enumerate(slots):
        places[row, :, slot, 0, :2] = facings[row, :, slot] = np.eye(2)
    mask = route_mask(body)
    turns = writer.row(*(root.facing.apply(operator) for root in routes for operator in ("Cos", "Sin"))) * shown
    (writer.row(*(root.position for root in routes)) @ places.reshape(4, -1)).reshaped(places.shape[2:], "goal_pos")
    (turns @ facings.reshape(4, -1)).reshaped(facings.shape[2:], "goal_facing")
    (shown * mask.ravel()).reshaped(mask.shape, "goal_mask")


def steering_graph(controller: onnx.ModelProto, body: Body) -> onnx.ModelProto:
    """From a plain controller. Its inputs are MuJoCo's state, `velocity`, `facing`, `noise`, `ground` and `memory`."""
    writer = GraphWriter("steering")
    given = {item.name: item for item in controller.graph.input}
    qpos, qvel, velocity, facing, noise, memory = (
        Value(writer, name) for name in ("qpos", "qvel", "velocity", "facing", "noise", "memory")
    )
    pose = 3 * len(body.names)
    remembered = max(HISTORY_LAGS)
    joints = Value(writer, "body_pos").reshaped([pose])
    heights = joints.columns([2, 3 * body.index("head") + 2])
    if "ground" in given:
        heights = heights - Value(writer, "ground").reshaped([len(NEAR_ROOT)]) @ NEAR_ROOT[:, None]
    pelvis, head = (heights.columns([column]) / body.scale for column in range(2))
    low = (memory.columns([7]) + 1) * (pelvis < KNEELING_PELVIS)
    stays_down = memory.columns([6]) * (head < UP_HEAD)
    rising = stays_down.apply("Max", pelvis < DOWN_PELVIS, head < DOWN_HEAD, ~(low < KNEELING_FRAMES + 0.5))

    root = _route_start(qpos, qvel, memory)
    top_speed = TOP_SPEED if "past_ctrl" in given else RUNNING_SPEED
    velocity = _limited(velocity, min(top_speed, body.capabilities.top_speed))
    _write_goals(body, [root.after(frames, velocity, facing) for frames in ROUTE_AHEAD], ~rising)
    still = root.after(ROUTE_AHEAD[0], velocity, facing).velocity.length() < 1e-6
    idle = (memory.columns([8]) + memory.columns([9])) * still * ~rising
    rate = (noise.columns([NOISE - 1]).apply("Tanh") * IDLE_SPREAD + 1) * ((noise.columns([NOISE - 2]) < 0) * -2 + 1)
    (idle * idle / (idle + CONTROL_HZ) * rate / CONTROL_HZ).reshaped([1], "idle_time")

    first = writer.row(*[joints] * remembered)
    past = _mix(memory.columns([9]), memory.columns(_FLAGS + np.arange(remembered * pose)), first)
    recalled = (remembered - np.array(HISTORY_LAGS)[:, None]) * pose + np.arange(pose)
    past.columns(recalled.ravel()).reshaped([len(HISTORY_LAGS), len(body.names), 3], "past_pos")
    zero = rising * 0
    written = {name for node in writer.nodes for name in node.output}
    for name, (usual,) in controller_inputs(body, 1).items():
        if name in given and name not in (*_PASSED_ON, *written):
            (zero + usual.ravel()).reshaped(usual.shape, name)
    kept = (*root.after(1, velocity, facing), ~rising, rising, low, idle, zero + 1)
    size = _FLAGS + remembered * pose
    writer.row(*kept, past.columns(np.arange(pose, remembered * pose)), joints).reshaped([size], "next_memory")

    def described(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["characters", width])

    inputs = [given[name] for name in _PASSED_ON if name in given]
    inputs += [described("velocity", 2), described("facing", 1), described("memory", size)]
    model = rebuilt(
        controller,
        [*controller.graph.node, *writer.nodes],
        [*controller.graph.initializer, *writer.tensors],
        inputs,
        [*controller.graph.output, described("next_memory", size)],
    )
    for entry in model.metadata_props:
        entry.value = json.dumps(shapes_of(inputs)) if entry.key == "inputs" else entry.value
    return model


def shapes_of(items: Iterable[onnx.ValueInfoProto]) -> dict[str, list[int]]:
    """For one character."""
    return {item.name: [size.dim_value for size in item.type.tensor_type.shape.dim[1:]] for item in items}
