"""Rewrites an ONNX graph for runtimes that have no branches, no optional inputs and no half precision."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from graphlib import TopologicalSorter

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _inlined(
    graph: onnx.GraphProto, tensors: list[onnx.TensorProto], *, expert: bool = True
) -> Iterator[onnx.NodeProto]:
    """Our graphs branch only to skip work, so the first branch is right for every input. The expert's gives `ctrl`."""
    tensors += graph.initializer
    for node in graph.node:
        if node.op_type != "If":
            yield node
            continue
        branch = helper.get_node_attr_value(
            node, "then_branch" if expert or "ctrl" not in node.output else "else_branch"
        )
        yield from _inlined(branch, tensors)
        for inner, outer in zip(branch.output, node.output, strict=True):
            yield helper.make_node("Identity", [inner.name], [outer])


def rebuilt(
    model: onnx.ModelProto,
    nodes: Iterable[onnx.NodeProto],
    tensors: Iterable[onnx.TensorProto],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[onnx.ValueInfoProto],
) -> onnx.ModelProto:
    """The model with another graph: those of the nodes and constants that the outputs need, in an order that runs."""
    makers = {name: node for node in nodes for name in node.output}
    outputs = list(outputs)
    sources: dict[str, list[str]] = {}
    wanted = [output.name for output in outputs]
    while wanted:
        if (name := wanted.pop()) not in sources:
            sources[name] = list(makers[name].input) if name in makers else []
            wanted += sources[name]
    order = {
        makers[name].output[0]: makers[name] for name in TopologicalSorter(sources).static_order() if name in makers
    }
    used = [tensor for tensor in tensors if tensor.name in sources and tensor.name not in makers]
    graph = helper.make_graph(list(order.values()), model.graph.name, list(inputs), outputs, used)
    for node in graph.node:
        node.name = node.output[0]
    result = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    result.metadata_props.extend(model.metadata_props)
    return result


def plain_graph(model: onnx.ModelProto, *, expert: bool = True) -> onnx.ModelProto:
    """One that computes the same, and must be given every input. Without `expert`, it is not for whole bodies."""
    tensors: list[onnx.TensorProto] = []
    nodes = list(_inlined(model.graph, tensors, expert=expert))
    inputs = [deepcopy(item) for item in model.graph.input]
    for item in inputs:
        item.type.tensor_type.shape.dim[0].dim_param = "characters"
    halves = {tensor.name: tensor for tensor in tensors if tensor.data_type == onnx.TensorProto.FLOAT16}
    casts = {
        node.output[0]: halves[node.input[0]] for node in nodes if node.op_type == "Cast" and node.input[0] in halves
    }
    tensors = [tensor for tensor in tensors if tensor.name not in {item.name for item in inputs}]
    tensors += [
        numpy_helper.from_array(numpy_helper.to_array(half).astype(np.float32), name) for name, half in casts.items()
    ]
    return rebuilt(model, (node for node in nodes if node.output[0] not in casts), tensors, inputs, model.graph.output)
