"""A program that was written against the release keeps working."""

import inspect
import pkgutil
import re
from pathlib import Path

import onnx
import pytest
import yaml

from maskmime.control.inference.weights import PRETRAINED
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.protocols import HARD_KINDS, protocols

ROOT = Path(__file__).parent.parent
RELEASED = yaml.safe_load((ROOT / "tests/released/interface.yaml").read_text())


def check_call(function, parameters):
    """Calls with the fewest and the most arguments still bind, and each argument to the name that it had."""
    signature = inspect.signature(function)
    receiver = ["self"] * ("self" in signature.parameters)
    for given in (parameters, [one for one in parameters if "=" not in one]):
        keywords = {one.strip("=!"): one.strip("=!") for one in given if one.endswith("!")}
        places = [one.strip("=*") for one in given if not one.endswith("!")]
        bound = signature.bind(*receiver, *places, **keywords).arguments
        assert all(value in (name, (name,)) for name, value in bound.items())


@pytest.mark.parametrize(("name", "parameters"), RELEASED["names"].items())
def test_a_public_name_takes_the_arguments_that_it_took(name, parameters):
    found = pkgutil.resolve_name(f"maskmime.{name}")
    if parameters:
        check_call(found, parameters.split())


@pytest.mark.parametrize("changed", [lambda b, a=0, *, c=0: 0, lambda a, b, *, c=0: 0, lambda a, b=0, *, d=0: 0])
def test_the_check_notices_a_changed_signature(changed):
    check_call(lambda a, b=0, new=0, *, c=0: 0, ["a", "b=", "c=!"])
    with pytest.raises((AssertionError, TypeError)):
        check_call(changed, ["a", "b=", "c=!"])


@pytest.mark.parametrize(("command", "flags"), RELEASED["flags"].items(), ids=RELEASED["flags"])
def test_a_command_has_the_flags_that_it_had(cli, monkeypatch, command, flags):
    monkeypatch.setenv("COLUMNS", "200")
    status, printed = cli(*command.split(), "--help")
    assert status == 0 and set(flags.split()) <= set(re.findall(r"--[\w.-]*\w", printed))


@pytest.mark.parametrize(("name", "inputs"), RELEASED["graphs"].items(), ids=RELEASED["graphs"])
def test_a_graph_needs_just_the_inputs_that_it_needed(name, inputs):
    graph = onnx.load(PRETRAINED / name).graph
    taken, optional = ({item.name for item in items} for items in (graph.input, graph.initializer))
    assert taken - optional <= set(inputs.split()) <= taken


def test_the_protocols_keep_their_names(body):
    known = protocols(Evaluator(body), [], dict.fromkeys(HARD_KINDS, ()), 1)
    assert set(RELEASED["protocols"].split()) <= set(known)


def test_the_generators_example_runs():
    from maskmime.body import humanoid
    from maskmime.control.generator import Generator
    from maskmime.evaluation.gestures import shows

    stream = Generator(None, humanoid()).stream("wave", ["left_arm"], seed=0)
    stream.begin(humanoid().standing)
    qpos = stream.frames(0, 150)
    assert shows(humanoid(), "wave", qpos, ["left_arm"]) and not shows(humanoid(), "wave", qpos, ["right_arm"])
