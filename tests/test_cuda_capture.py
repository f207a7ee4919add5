"""What a CUDA graph's capture forbids, checked on the CPU. Nothing here runs on a GPU."""

import pytest
import torch
from test_robot_bodies import STICK
from torch.utils._python_dispatch import TorchDispatchMode
from trainee import shortcuts

from maskmime.learn.algorithms.distillation import ControllerLearner
from maskmime.learn.utils.device import CudaGraphed

SMALL = "--model.characters", 4, "--model.warm-up-steps", 20, "--model.batch", 8, "--batch", 4, "--horizon", 6
aten = torch.ops.aten


class Capture(TorchDispatchMode):
    """Fails on a copy between the host and the device."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        assert function not in (aten._local_scalar_dense.default, aten.nonzero.default), "a tensor's value is read"
        # A single number travels with its kernel.
        assert not (function is aten.lift_fresh.default and arguments[0].ndim), "a tensor is made from Python's numbers"
        return function(*arguments, **keywords or {})


def test_the_check_can_fail():
    for forbidden in (lambda x: x * torch.tensor([1.0, 2]), lambda x: x.sum().item(), lambda x: x[[0, 1]]):
        with Capture(), pytest.raises(AssertionError):
            forbidden(torch.ones(2))


def test_a_robots_graphs_can_be_captured_and_precede_the_second_thread(cli, library, tmp_path, monkeypatch):
    recorded, unrecorded, prepare = [], [], ControllerLearner.prepare

    def record(graphed, network, *inputs):
        if graphed in recorded:
            return graphed.function(network, *inputs)
        recorded.append(graphed)
        with Capture():
            return graphed.function(network, *inputs)

    def prepare_as_for_cuda(learner, device):
        warm_up = learner.warm_up
        learner.warm_up = lambda network, stores, device: warm_up(network, stores, "cpu")
        prepare(learner, "cuda")
        graphs = learner.rollout_loss.roll_out, learner.distillation_loss, learner.fitter.prediction_loss
        unrecorded.append([graphed for graphed in graphs if graphed not in recorded])

    shortcuts(monkeypatch.setattr)
    monkeypatch.setattr(CudaGraphed, "__call__", record)
    monkeypatch.setattr(ControllerLearner, "prepare", prepare_as_for_cuda)
    flags = "--body", STICK, "--minutes", 0.001, *SMALL
    assert cli("import", library, "-o", tmp_path / "clips", "--body", STICK)[0] == 0
    for stage in ("tracker", "controller"):
        status, printed = cli("train", stage, tmp_path / "clips", "-o", tmp_path / "run", *flags)
        assert status == 0, printed
    assert unrecorded == [[]] and len(recorded) == 5
