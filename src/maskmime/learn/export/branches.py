"""Lets a graph skip the work that no character needs.

Both ways are traced, and joined by `Where` nodes that are then made into an `If`. `torch.cond` would trace a branch
again for each one that it lies in, which takes minutes.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

import onnx
import torch
from onnx import helper
from torch import Tensor


def choose(needed: Tensor, general: Sequence[Tensor], short: Sequence[Tensor]) -> list[Tensor]:
    """`general` must be right for every input, as `engines` needs. `short` is for when the scalar `needed` is false."""
    return [torch.where(needed, *pair) for pair in zip(general, short, strict=True)]


def size_of(values: Tensor) -> Tensor:
    """The sum of their magnitudes, as one node."""
    size: Tensor = torch.linalg.vector_norm(values, 1, list(range(values.dim())))
    return size


def graphs_in(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    """It and all the branches within it."""
    branches = (part.g for node in graph.node for part in node.attribute if part.HasField("g"))
    return [graph, *(inner for branch in branches for inner in graphs_in(branch))]


class _Steps:
    """A graph's nodes in order, with all the nodes of one `choose` as a single step."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.types = {item.name: item.type for item in (*graph.value_info, *graph.output)}
        made = {name for node in graph.node for name in node.output}
        self.nodes: list[list[onnx.NodeProto]] = []
        self.choices: set[int] = set()
        for condition, run in groupby(graph.node, lambda node: self._condition(node, made)):
            nodes = list(run)
            if condition:
                self.choices.add(len(self.nodes))
            self.nodes += [nodes] if condition else [[node] for node in nodes]
        self.makers = {name: step for step, nodes in enumerate(self.nodes) for node in nodes for name in node.output}
        self.certain: list[set[int]] = []
        """Each step, and those that it needs whichever branches are taken."""
        for step, nodes in enumerate(self.nodes):
            if step in self.choices:
                tested, general, short = (self.needs(node.input[side] for node in nodes) for side in range(3))
                self.certain.append({step} | tested | (general & short))
            else:
                self.certain.append({step} | self.needs(nodes[0].input))

    def _condition(self, node: onnx.NodeProto, made: set[str]) -> str | None:
        is_choice = node.op_type == "Where" and node.input[0] in made
        return node.input[0] if is_choice and not self.types[node.input[0]].tensor_type.shape.dim else None

    def needs(self, names: Iterable[str]) -> set[int]:
        return {step for name in names if name in self.makers for step in self.certain[self.makers[name]]}

    def scope(self, names: Iterable[str], outer: set[int]) -> list[onnx.NodeProto]:
        """The nodes that give these values, once the `outer` steps are done."""
        own = self.needs(names) - outer
        return [
            self._if(self.nodes[step], outer | own) if step in self.choices else self.nodes[step][0]
            for step in sorted(own)
        ]

    def _if(self, wheres: list[onnx.NodeProto], outer: set[int]) -> onnx.NodeProto:
        results = [node.output[0] for node in wheres]
        branches = []
        for side in (1, 2):
            names = [node.input[side] for node in wheres]
            nodes = self.scope(names, outer)
            unused = {name for node in nodes for name in node.output}
            for place, name in enumerate(names):
                # Each of a branch's outputs must be a value of its own.
                if name not in unused:
                    names[place] = f"{results[place]}.{side}"
                    nodes.append(helper.make_node("Identity", [name], [names[place]]))
                unused.discard(name)
            outputs = [
                helper.make_value_info(name, self.types[result]) for name, result in zip(names, results, strict=True)
            ]
            branches.append(helper.make_graph(nodes, f"{results[0]}.{side}", [], outputs))
        return helper.make_node("If", wheres[0].input[:1], results, then_branch=branches[0], else_branch=branches[1])


def branched_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Its nodes, with an `If` for each `choose`."""
    return _Steps(graph).scope((output.name for output in graph.output), set())
