import numpy as np
import onnx
import pytest
from onnx import helper

from maskmime.control.inference.session import open_session
from maskmime.learn.export.branches import branched_nodes, graphs_in


def choices():
    """Two outputs of one choice, a second choice within its general way, and a sum that both of its ways need."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        choices (float[2] x, float a, float b) => (float[2] first, float[2] second) <float zero = {0}> {
            outer = Greater(a, zero)
            inner = Greater(b, zero)
            both = Add(x, x)
            sine = Sin(both)
            within = Where(inner, sine, both)
            negative = Neg(both)
            first = Where(outer, within, negative)
            second = Where(outer, within, x)
        }""")
    return onnx.shape_inference.infer_shapes(model)


def branched(model):
    nodes = branched_nodes(model.graph)
    graph = helper.make_graph(nodes, "branched", model.graph.input, model.graph.output, model.graph.initializer)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def test_each_node_runs_only_in_the_branch_that_needs_it():
    operators = [[node.op_type for node in graph.node] for graph in graphs_in(branched(choices()).graph)]
    assert operators[0] == ["Greater", "Add", "If"]
    assert sorted(operators[1:]) == [["Greater", "If", "Identity"], ["Identity"], ["Neg", "Identity"], ["Sin"]]


@pytest.mark.parametrize("a", [-1, 1])
@pytest.mark.parametrize("b", [-1, 1])
def test_the_branches_give_what_the_choices_did(a, b):
    inputs = {name: np.array(value, np.float32) for name, value in {"x": [0.3, -2], "a": a, "b": b}.items()}
    model = choices()
    ours, theirs = (open_session(one.SerializeToString()).run(None, inputs) for one in (branched(model), model))
    np.testing.assert_array_equal(ours, theirs)
