"""What the training loop needs of a learner, and the pieces that learners share."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import torch
from rich.console import Console
from torch import Tensor, nn

from maskmime.learn.utils import distributed
from maskmime.learn.utils.checkpoint import Card
from maskmime.learn.utils.device import on_gpu

Metrics = dict[str, float]
_Network = TypeVar("_Network", bound=nn.Module)


class Learner(nn.Module):
    """Networks, their optimisers and their environment. Its `state_dict` is the whole of a checkpoint."""

    networks: nn.ModuleDict
    """The weights that outlive the run."""
    steps_per_iteration: int
    """Real steps in the latest."""
    _streams: "tuple[torch.cuda.Stream, torch.cuda.Stream] | None" = None

    def inherit(self) -> None:
        """Called when the networks begin from another run's weights."""

    def idle_flags(self) -> tuple[str, ...]:
        """The beginnings of the flags that have no effect on it any more."""
        return ()

    def review(self, earlier: Card, console: Console) -> Card:
        """Called with the card of the weights that it was given, if any. Gives entries for its own card."""
        return {}

    def prepare(self, device: str = "cpu") -> None:
        """Called once the weights are loaded, to fill whatever a checkpoint leaves out."""

    def iterate(self, progress: float) -> Metrics:
        """Make one update; `progress` runs from 0 to 1 over the run's time."""
        raise NotImplementedError

    def conclude(self, console: Console) -> Card:
        """Called after the last update. Gives entries for its card."""
        return {}

    def close(self) -> None:
        """Stop any processes that `prepare` started."""

    def side_by_side(self, first: Callable[[], Metrics], second: Callable[[], Metrics]) -> Metrics:
        """Run two jobs that share nothing they write, on a core or a CUDA stream each."""
        if on_gpu():
            if self._streams is None:
                # CUDA graphs are recorded in the first round, which nothing may run beside.
                self._streams = torch.cuda.Stream(), torch.cuda.Stream()
                return first() | second()
            torch.cuda.synchronize()
            first, second = (partial(_streamed, *pair) for pair in zip((first, second), self._streams, strict=True))
        pending = _HELPER.submit(first)
        try:
            metrics = second()
        finally:
            others = pending.result()
        return metrics | others


def _streamed(job: Callable[[], Metrics], stream: "torch.cuda.Stream") -> Metrics:
    if not on_gpu():
        torch.set_default_device("cuda")
    with torch.cuda.stream(stream):
        metrics = job()
    torch.cuda.synchronize()
    return metrics


def read_out(losses: dict[str, Tensor]) -> Metrics:
    values = torch.stack(list(losses.values())).tolist()
    return {f"loss/{name}": value for name, value in zip(losses, values, strict=True)}


def decay(progress: float) -> float:
    """The learning rate's factor: level for the first half, then falling in a line almost to zero."""
    return min(1.0, 0.03 + 2 * max(0.0, 1 - progress))


def configure_thread() -> None:
    """The networks are too small to gain from splitting one product over cores; denormals would slow them tenfold."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def _configure_helper() -> None:
    configure_thread()
    distributed.use_second_group()


_HELPER = ThreadPoolExecutor(1, initializer=_configure_helper)


def clone(network: _Network, *shared: object) -> _Network:
    """A copy that one thread can use while another trains the original."""
    return copy.deepcopy(network, {id(item): item for item in shared})


@torch.no_grad()
def decay_to_init(network: nn.Module, first: nn.Module | None, share: float) -> None:
    """Towards any first weights. This balances the updates at some distance from them, however many there are."""
    if first is not None:
        for weight, given in zip(network.parameters(), first.parameters(), strict=True):
            weight.lerp_(given, share)
