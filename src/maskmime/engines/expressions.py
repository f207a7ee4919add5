"""Writes ONNX nodes from arithmetic in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper


class GraphWriter:
    """Collects nodes and constants, whose names all begin with a prefix."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[onnx.TensorProto] = []

    def constant(self, values: ArrayLike, dtype: type = np.float32) -> "Value":
        name = f"{self.prefix}.constant{len(self.tensors)}"
        self.tensors.append(numpy_helper.from_array(np.array(values, dtype), name))
        return Value(self, name)

    def node(self, operator: str, *inputs: "Value | ArrayLike", name: str = "", **attributes: Any) -> "Value":
        names = [(one if isinstance(one, Value) else self.constant(one)).name for one in inputs]
        name = name or f"{self.prefix}.{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return Value(self, name)

    def row(self, *values: "Value") -> "Value":
        return self.node("Concat", *values, axis=1)


class Value:
    """A float tensor [N, *] of the graph. A comparison gives ones and zeros."""

    def __init__(self, writer: GraphWriter, name: str) -> None:
        self.writer = writer
        self.name = name

    def apply(self, operator: str, *others: "Value | ArrayLike", **attributes: Any) -> "Value":
        return self.writer.node(operator, self, *others, **attributes)

    def __add__(self, other: "Value | ArrayLike") -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: "Value | ArrayLike") -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: "Value | ArrayLike") -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: "Value | ArrayLike") -> "Value":
        return self.apply("Div", other)

    def __matmul__(self, other: ArrayLike) -> "Value":
        return self.apply("MatMul", other)

    def __lt__(self, other: float) -> "Value":
        return self.apply("Less", other).apply("Cast", to=onnx.TensorProto.FLOAT)

    def __invert__(self) -> "Value":
        return self * -1 + 1

    def columns(self, indices: ArrayLike) -> "Value":
        return self.apply("Gather", self.writer.constant(indices, np.int64), axis=1)

    def reshaped(self, shape: Sequence[int], name: str = "") -> "Value":
        """With this shape for each character."""
        return self.writer.node("Reshape", self, self.writer.constant([-1, *shape], np.int64), name=name)

    def length(self) -> "Value":
        """Of planar vectors [N, 2]; never zero."""
        return ((self * self) @ np.ones((2, 1))).apply("Max", 1e-18).apply("Sqrt")
