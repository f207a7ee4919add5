"""Rewrites a graph for one character, with its large layers' weights rounded to 8 bits.

One character's products wait on memory, and these weights are a quarter of the size. A layer's input keeps 16 bits, as
two rows of bytes: with 8, a character that should stand still trembles.
"""

from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from maskmime.geometry.rotations import Array
from maskmime.learn.export.branches import graphs_in

_LEAST_WEIGHTS = 80_000
"""In smaller layers the added nodes cost more than is saved."""
_LEAST_STORED = 30_000
"""Other matrices of this size are still stored as bytes."""
_STEPS = 32_000
"""An input is counted in this many steps of its length."""
_ZERO = 128
"""Each byte stands for itself less this."""
_VENDOR = "com.microsoft"


def _layer(graph: onnx.GraphProto, gemm: onnx.NodeProto, weights: Array) -> list[onnx.NodeProto]:
    """The nodes that stand in for source [1, K] @ weights [K, M] + bias. Their constants are added to the graph."""
    source, _, *bias = gemm.input
    result = gemm.output[0]
    scales = np.abs(weights).max(0).clip(min=1e-12) / 127
    places = np.array([[1 / 256], [1]], np.float32)
    constants = {
        "gains": places * _STEPS,
        "offsets": places * (257 * _ZERO + 0.5),
        "weights": (np.rint(weights / scales) + _ZERO).astype(np.uint8),
        "scales": scales / _STEPS,
        "zero": np.array(_ZERO, np.uint8),
        "places": 1 / places.T,
    }
    gains, offsets, levels, scaled, zero, joined = names = [f"{result}.{name}" for name in constants]
    graph.initializer.extend(map(numpy_helper.from_array, constants.values(), names))
    length, unit, steps, whole, rows, sums = (f"{result}.step{step}" for step in range(6))
    return [
        helper.make_node("ReduceL2", [source], [length], keepdims=0),
        helper.make_node("Div", [source, length], [unit]),
        helper.make_node("Gemm", [gains, unit, offsets], [steps]),
        helper.make_node("Cast", [steps], [whole], to=TensorProto.INT32),
        helper.make_node("Cast", [whole], [rows], to=TensorProto.UINT8),
        helper.make_node("MatMulIntegerToFloat", [rows, levels, length, scaled, zero, zero], [sums], domain=_VENDOR),
        helper.make_node("Gemm", [joined, sums, *bias], [result]),
    ]


def _stored_as_bytes(graph: onnx.GraphProto, name: str, weights: Array) -> list[onnx.NodeProto]:
    """The nodes that restore a matrix when the graph is loaded. This saves no time, but halves it in the file."""
    scales = np.abs(weights).max(1, keepdims=True).clip(min=1e-12) / 127
    levels, scaled, floats = (f"{name}.{role}" for role in ("levels", "scales", "floats"))
    graph.initializer.append(numpy_helper.from_array(np.rint(weights / scales).astype(np.int8), levels))
    graph.initializer.append(numpy_helper.from_array(scales, scaled))
    return [
        helper.make_node("Cast", [levels], [floats], to=TensorProto.FLOAT),
        helper.make_node("Mul", [floats, scaled], [name]),
    ]


def quantize_int8(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """Of a graph as `export` writes it, if it has any large layer. The result needs ONNX Runtime, and takes one row."""
    rounded = deepcopy(model)
    graph = rounded.graph
    large = {
        tensor.name.removesuffix(".half"): tensor
        for tensor in model.graph.initializer
        if tensor.name.endswith(".half") and len(tensor.dims) == 2 and np.prod(tensor.dims) >= _LEAST_STORED
    }
    fast = {name for name, tensor in large.items() if np.prod(tensor.dims) >= _LEAST_WEIGHTS}
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Gemm" and node.input[1] in fast and helper.make_attribute("transB", 1) in node.attribute:
            nodes += _layer(graph, node, numpy_helper.to_array(large[node.input[1]]).T.astype(np.float32))
        else:
            nodes.append(node)
    if len(nodes) == len(model.graph.node):
        return None
    branches = [node for branch in graphs_in(model.graph)[1:] for node in branch.node]
    needed = {name for node in (*nodes, *branches) for name in node.input}
    del graph.node[:]
    for name, tensor in large.items():
        graph.initializer.remove(tensor)
        if name in needed:
            graph.node.extend(_stored_as_bytes(graph, name, numpy_helper.to_array(tensor).astype(np.float32)))
    graph.node.extend(node for node in nodes if node.output[0] not in large)
    rounded.opset_import.append(helper.make_opsetid(_VENDOR, 1))
    return rounded
