"""Learning on a GPU. A learner is built on the CPU, and then moved whole."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from maskmime.errors import InputError

Tensors = tuple[Tensor, ...]


@cache
def _gpu_count() -> int:
    """Counting can start CUDA, which the workers' forks must not inherit, so another process does it."""
    if not torch.backends.cuda.is_built():
        return 0
    command = [sys.executable, "-P", "-c", "import torch; print(torch.cuda.device_count())"]
    return int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def check_device(device: str) -> None:
    if device == "cuda" and not _gpu_count():
        raise InputError("--device cuda: PyTorch finds no GPU; install a CUDA build of it, or leave the flag out")
    if device == "cuda" and "LOCAL_RANK" in os.environ:
        # Each rank sees one GPU, as its first.
        every = ",".join(map(str, range(_gpu_count())))
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", every).split(",")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible[int(os.environ["LOCAL_RANK"]) % len(visible)]


def on_gpu() -> bool:
    return torch.get_default_device().type == "cuda"


def move(root: object, device: str, keep: tuple[object, ...] = ()) -> None:
    """Move, in place, every tensor and generator that our objects under `root` hold, except those under `keep`."""
    # Each original is held beside its replacement, so that its id is not given out again.
    seen: dict[int, tuple[object, Any]] = {id(item): (item, item) for item in keep}

    def moved(item: Any) -> Any:
        if id(item) not in seen:
            seen[id(item)] = item, item
            seen[id(item)] = item, visit(item)
        return seen[id(item)][1]

    def visit(item: Any) -> Any:
        if isinstance(item, nn.Parameter):
            item.data = item.data.to(device)
            return item
        if isinstance(item, Tensor):
            return item.to(device)
        if isinstance(item, torch.Generator):
            # Only the default generator draws new numbers each time that a CUDA graph is replayed.
            return torch.cuda.default_generators[0] if device == "cuda" else item
        if isinstance(item, tuple):
            return getattr(item, "_make", tuple)(map(moved, item))
        if isinstance(item, list):
            item[:] = map(moved, item)
        elif isinstance(item, dict):
            item.update({key: moved(value) for key, value in item.items()})
        elif isinstance(item, nn.Module) or type(item).__module__.startswith("maskmime.learn."):
            moved(getattr(item, "__dict__", None))
        return item

    if device == "cuda":
        torch.cuda.init()
    moved(root)


class _Recording:
    """A function and its gradient with respect to a network's weights, as two CUDA graphs."""

    def __init__(self, function: Callable[..., Tensors], network: nn.Module, samples: Tensors) -> None:
        self.inputs = [sample.clone() for sample in samples]
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.forward = torch.cuda.CUDAGraph()
        self.backward = torch.cuda.CUDAGraph()
        # A stream of its own gives it its own cuBLAS workspace, so that two recordings can play at once.
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            outputs = function(network, *self.inputs)
            self.slopes = [torch.zeros_like(output) for output in outputs]
            self._differentiate(outputs)
            del outputs
        with torch.cuda.graph(self.forward, stream=stream):
            outputs = function(network, *self.inputs)
        with torch.cuda.graph(self.backward, self.forward.pool(), stream):
            self.gradients = self._differentiate(outputs)
        self.outputs = [output.detach() for output in outputs]

    def _differentiate(self, outputs: Tensors) -> Tensors:
        pairs = [(output, slope) for output, slope in zip(outputs, self.slopes, strict=True) if output.requires_grad]
        return torch.autograd.grad(
            [pair[0] for pair in pairs], self.weights, [pair[1] for pair in pairs], allow_unused=True
        )


class _Replay(torch.autograd.Function):
    """Adds to the weights' gradients itself: were they in autograd's graph, they would tie it to one stream."""

    @staticmethod
    def forward(context: Any, anchor: Tensor, recording: _Recording, inputs: Tensors) -> Tensors:
        context.recording = recording
        for own, given in zip(recording.inputs, inputs, strict=True):
            own.copy_(given)
        recording.forward.replay()
        return tuple(output.clone() for output in recording.outputs)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[None, None, None]:
        recording = context.recording
        for own, given in zip(recording.slopes, slopes, strict=True):
            own.copy_(given)
        recording.backward.replay()
        for weight, gradient in zip(recording.weights, recording.gradients, strict=True):
            if gradient is not None:
                weight.grad = gradient.clone() if weight.grad is None else weight.grad + gradient
        return None, None, None


class CudaGraphed:
    """`function(network, *tensors)`. On a GPU, its first call records it and its gradient as CUDA graphs.

    A rollout is tens of thousands of tiny kernels, which Python could not launch fast enough. The function must keep to
    one network and one set of shapes, and must not read a tensor's value or index with a list.
    """

    def __init__(self, function: Callable[..., Tensors]) -> None:
        self.function = function
        self.recording: _Recording | None = None

    def __call__(self, network: nn.Module, *inputs: Tensor) -> Tensors:
        if not on_gpu():
            return self.function(network, *inputs)
        if self.recording is None:
            # Ten bits serve within the heading frame, but not for matching over a whole library.
            torch.set_float32_matmul_precision("high")
            self.recording = _Recording(self.function, network, inputs)
            torch.set_float32_matmul_precision("highest")
        replay: Callable[..., Tensors] = _Replay.apply
        return replay(torch.zeros((), requires_grad=True), self.recording, inputs)
