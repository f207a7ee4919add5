"""Linear layers and MLPs whose weight gradients are cheap in long rollouts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from maskmime.learn.utils.device import on_gpu
from maskmime.learn.utils.precision import LEAST_SIZE, is_bf16

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def compiled_if(wanted: bool, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The layers of any networks among its arguments are cast, and have their gradients formed, outside of it.

    So it may call each layer only once. The first call is not compiled, and shows the layers their sizes.
    """
    if not wanted:
        return function
    compiled = torch.compile(function, fullgraph=True, dynamic=False)
    layers: list[Linear] | None = None

    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        nonlocal layers
        if layers is None:
            networks = [argument for argument in arguments if isinstance(argument, nn.Module)]
            layers = [layer for network in networks for layer in network.modules() if isinstance(layer, Linear)]
            result = function(*arguments, **options)
            sizes.update({layer: layer.tape[-1][1].shape for layer in layers if layer.tape})
            return result
        for layer in layers:
            layer.stage(sizes.get(layer))
        result = compiled(*arguments, **options)
        for layer in layers:
            layer.collect()
        return result

    sizes: dict[Linear, torch.Size] = {}
    return call


class Linear(nn.Linear):
    """A linear layer that can run in bfloat16, and leave its weight's gradient to a `DeferredGrad`."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.2, *, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        nn.init.normal_(self.weight, std=gain / inputs**0.5)
        if bias:
            nn.init.zeros_(self.bias)
        self.tape: list[tuple[Tensor, Tensor]] | None = None
        self._copied: tuple[int, Tensor, Tensor | None] | None = None
        self._staged: tuple[Tensor, Tensor | None, Tensor | None] | None = None

    def _operands(self) -> tuple[Tensor, Tensor | None]:
        """The weight and the bias, in the precision of the product."""
        weight = self.weight
        bias = self.bias
        if not (is_bf16() and weight.is_cpu and weight.numel() >= LEAST_SIZE):
            return (weight, bias) if self.tape is None else (weight.detach(), None if bias is None else bias.detach())
        if torch.compiler.is_compiling() or (self.tape is None and weight.requires_grad and torch.is_grad_enabled()):
            return weight.bfloat16(), None if bias is None else bias.bfloat16()
        if self._copied is None or self._copied[0] != weight._version:
            half_bias = None if bias is None else bias.detach().bfloat16()
            self._copied = weight._version, weight.detach().bfloat16(), half_bias
        return self._copied[1:]

    def stage(self, size: torch.Size | None) -> None:
        """Before compiled code calls it. That adds a zero of the output's size, whose gradient is the output's."""
        weight, bias = self._operands()
        probe = None if size is None else weight.new_zeros(()).expand(size).requires_grad_()
        self._staged = None if weight.requires_grad else (weight, bias, probe)

    def collect(self) -> None:
        """After compiled code has called it, which cannot add to the tape itself."""
        if self.tape is not None and self._staged and (probe := self._staged[2]) is not None:
            self.tape.append((self.input, probe))
        self._staged = None

    def forward(self, x: Tensor) -> Tensor:
        staged = self._staged if torch.compiler.is_compiling() else None
        weight, bias, probe = staged or (*self._operands(), None)
        x = x.to(weight.dtype)
        y = functional.linear(x, weight, bias)
        if probe is not None:
            self.input = x.detach()
            return y.float() + probe
        if not staged and self.tape is not None:
            self.tape.append((x.detach(), y.requires_grad_()))
        return y.float()


class Mlp(nn.Module):
    """SiLU layers of one width, joined by skip connections."""

    def __init__(self, inputs: int, width: int, depth: int, outputs: int, gain: float = 0.05) -> None:
        super().__init__()
        self.first = Linear(inputs, width)
        self.hidden = nn.ModuleList(Linear(width, width) for _ in range(depth - 1))
        self.last = Linear(width, outputs, gain)

    def forward(self, x: Tensor, conditioning: Tensor | None = None) -> Tensor:
        """`sensed` is added to the first layer's output."""
        x = functional.silu(self.first(x) if conditioning is None else self.first(x) + conditioning)
        for layer in self.hidden:
            x = x + functional.silu(layer(x))
        result: Tensor = self.last(x)
        return result


class DeferredGrad:
    """Autograd forms a weight's gradient anew at each step of a rollout. This forms it once, in one large product.

    CUDA graphs have no place for it, so there it leaves the work to autograd.
    """

    def __init__(self, network: nn.Module) -> None:
        self.layers = [module for module in network.modules() if isinstance(module, Linear) and not on_gpu()]
        own = {id(weight) for layer in self.layers for weight in layer.parameters()}
        self.others = [weight for weight in network.parameters() if id(weight) not in own and weight.requires_grad]

    @contextmanager
    def recording(self) -> Iterator[None]:
        for layer in self.layers:
            layer.tape = []
        try:
            yield
        finally:
            for layer in self.layers:
                layer.tape = None

    def backward(self, loss: Tensor) -> None:
        """Set the `grad` of every layer that was called while recording."""
        if not self.layers:
            loss.backward()
            return
        used = [(layer, layer.tape) for layer in self.layers if layer.tape]
        outputs = [y for _, tape in used for _, y in tape]
        gradients = iter(torch.autograd.grad(loss, [*self.others, *outputs], materialize_grads=True))
        for weight in self.others:
            weight.grad = next(gradients)
        for layer, tape in used:
            x = torch.cat([x.flatten(0, -2) for x, _ in tape])
            dy = torch.cat([next(gradients).flatten(0, -2) for _ in tape])
            layer.weight.grad = (dy.T @ x).float()
            if layer.bias is not None:
                layer.bias.grad = dy.sum(0, dtype=torch.float32)


def normalise(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def charbonnier(error: Tensor, knee: float) -> Tensor:
    """Like |error|, but quadratic within `knee` of zero."""
    return (error.square() + knee**2).sqrt()
