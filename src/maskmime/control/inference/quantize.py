"""Rewrites a graph for one character, with its large layers' weights rounded to 8 bits.

One character's products wait on memory, and these weights are a quarter of the size. A layer's input keeps 16 bits, as
two rows of bytes: with 8, a character that should stand still trembles.

The `onnx` package is not a dependency, so this works on the protocol buffer, by the field numbers of `onnx.proto`.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from maskmime.geometry.rotations import Array

_LEAST_WEIGHTS = 80_000
"""In smaller layers the added nodes cost more than is saved."""
_STEPS = 32_000
_ZERO = 128
"""An input is counted in this many steps of its length. Each byte stands for itself less `_ZERO`."""
_VENDOR = "com.microsoft"

_GRAPH = 7
_OPERATOR_SET = 8
_NODE = 1
_INITIALIZER = 5
_INPUT = 1
_OUTPUT = 2
_OPERATOR = 4
_ATTRIBUTE = 5
_DOMAIN = 7
_DIMS = 1
_TYPE = 2
_NAME = 8
_DATA = 9
_TYPES = {"float32": 1, "uint8": 2, "int32": 6, "float16": 10}


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(end for end in count(at + 1) if data[end - 1] < 128)
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, its content, and the whole of it. It must be a whole number or have a length."""
    end = 0
    while (start := end) < len(message):
        key, at = _read_varint(message, start)
        size, end = _read_varint(message, at)
        if key & 7 == 2:
            at = end
            end = end + size
        elif key & 7:
            raise ValueError("unexpected wire type")
        yield key >> 3, message[at:end], message[start:end]


def _all(message: bytes, number: int) -> list[bytes]:
    return [content for own, content, _ in _fields(message) if own == number]


def _attribute(name: str, value: int) -> bytes:
    return _field(1, name) + _field(3, value) + _field(20, 2)


def _node(operator: str, inputs: list[str], output: str, domain: str = "", **attributes: int) -> bytes:
    parts = [_field(_INPUT, name) for name in inputs]
    parts += [_field(_ATTRIBUTE, _attribute(*pair)) for pair in attributes.items()]
    parts += [_field(_OUTPUT, output), _field(_OPERATOR, operator), _field(_DOMAIN, domain)]
    return _field(_NODE, b"".join(parts))


def _constant(name: str, values: Array) -> bytes:
    parts = [_field(_DIMS, size) for size in values.shape]
    parts += [_field(_TYPE, _TYPES[values.dtype.name]), _field(_NAME, name), _field(_DATA, values.tobytes())]
    return _field(_INITIALIZER, b"".join(parts))


def _layer(source: str, weights: Array, bias: list[str], result: str) -> bytes:
    """The nodes and constants that stand in for source [1, K] @ weights [K, M] + bias."""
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
    length, unit, steps, whole, rows, products = (f"{result}.step{step}" for step in range(6))
    nodes = [
        _node("ReduceL2", [source], length, keepdims=0),
        _node("Div", [source, length], unit),
        _node("Gemm", [gains, unit, offsets], steps),
        _node("Cast", [steps], whole, to=_TYPES["int32"]),
        _node("Cast", [whole], rows, to=_TYPES["uint8"]),
        _node("MatMulIntegerToFloat", [rows, levels, length, scaled, zero, zero], products, _VENDOR),
        _node("Gemm", [joined, products, *bias], result),
    ]
    return b"".join([*map(_constant, names, constants.values()), *nodes])


def _large_weights(graph: bytes) -> Iterator[tuple[str, Array]]:
    """By the names that their layers use. The exporter stores them at half precision."""
    for tensor in _all(graph, _INITIALIZER):
        name = _all(tensor, _NAME)[0].decode()
        shape = [_read_varint(size, 0)[0] for size in _all(tensor, _DIMS)]
        if name.endswith(".half") and len(shape) == 2 and shape[0] * shape[1] >= _LEAST_WEIGHTS:
            yield name.removesuffix(".half"), np.frombuffer(_all(tensor, _DATA)[0], "<f2").reshape(shape)


def _rounded_graph(graph: bytes) -> Iterator[bytes]:
    weights = dict(_large_weights(graph))
    for number, node, whole in _fields(graph):
        if number == _NODE and _all(node, _OPERATOR) == [b"Gemm"] and _attribute("transB", 1) in _all(node, _ATTRIBUTE):
            source, name, *bias = (name.decode() for name in _all(node, _INPUT))
            if name in weights:
                yield _layer(source, weights[name].T.astype(np.float32), bias, _all(node, _OUTPUT)[0].decode())
                continue
        yield whole


def quantize_int8(model: bytes) -> bytes:
    """From a graph as `learn.export.graphs` writes it. The result needs ONNX Runtime, and takes one row only."""
    parts = [
        _field(_GRAPH, b"".join(_rounded_graph(content))) if number == _GRAPH else whole
        for number, content, whole in _fields(model)
    ]
    return b"".join([*parts, _field(_OPERATOR_SET, _field(1, _VENDOR) + _field(2, 1))])
