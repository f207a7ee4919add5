"""The processes that torchrun starts for one run. In a lone process, everything here does nothing.

Every rank must make the same calls in the same order, on each of a learner's two threads.
"""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, distributed
from torch.distributed import PrefixStore  # type: ignore[attr-defined]
from torch.distributed.rendezvous import rendezvous

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array

_GROUPS: list[Any] = []
"""One for each thread, whose calls would otherwise cross."""
_THREAD = threading.local()


class LostRankError(ConnectionError):
    """Another process of the run has ended, or cannot be reached."""


def size() -> int:
    return distributed.get_world_size() if _GROUPS else 1


def rank() -> int:
    return distributed.get_rank() if _GROUPS else 0


def is_main() -> bool:
    """Only the main rank writes."""
    return rank() == 0


def use_second_group() -> None:
    _THREAD.group = 1


@contextmanager
def process_group() -> Iterator[None]:
    if _GROUPS or "RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield
        return
    try:
        store, number, count = next(rendezvous("env://"))
    except ValueError as error:
        raise InputError(f"RANK and WORLD_SIZE are set, but not as torchrun sets them ({error}); unset them") from error
    # The store outlives a restart, and still holds the addresses of the ranks that died.
    store = PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
    distributed.init_process_group("gloo", store=store, rank=number, world_size=count)
    _GROUPS[:] = distributed.group.WORLD, distributed.new_group()
    try:
        yield
    finally:
        _GROUPS.clear()
        distributed.destroy_process_group()


def _call(collective: Callable[..., object], *arguments: object) -> None:
    try:
        collective(*arguments, group=_GROUPS[getattr(_THREAD, "group", 0)])
    except RuntimeError as error:
        raise LostRankError(f"rank {rank()} has lost touch with another process of the run") from error


def _exchange(content: bytes) -> list[bytes]:
    lengths = torch.zeros(size(), dtype=torch.long, device="cpu")
    lengths[rank()] = len(content)
    _call(distributed.all_reduce, lengths)
    own = torch.frombuffer(bytearray(content.ljust(int(lengths.max()))), dtype=torch.uint8)
    parts = [torch.empty_like(own) for _ in lengths]
    _call(distributed.all_gather, parts, own)
    return [part[:length].numpy().tobytes() for part, length in zip(parts, lengths.tolist(), strict=True)]


def all_gather(value: Any) -> list[Any]:
    """Each rank's value, which travels as JSON."""
    return [json.loads(part) for part in _exchange(json.dumps(value).encode())] if _GROUPS else [value]


def gathered(tensors: dict[str, Tensor]) -> list[dict[str, Tensor]]:
    """Each rank's tensors."""
    if not _GROUPS:
        return [tensors]
    content = safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    return [safetensors.torch.load(part) for part in _exchange(content)]


def all_gather_rows(rows: Tensor) -> Tensor:
    """Every rank's rows."""
    return torch.cat([part["rows"] for part in gathered({"rows": rows})])


def pooled(items: Sequence[tuple[Array, Any]]) -> list[tuple[Array, Any]]:
    """Every rank's arrays, each with its label."""
    arrays = gathered({str(index): torch.from_numpy(array.copy()) for index, (array, _) in enumerate(items)})
    labels = all_gather([label for _, label in items])
    return [
        (own[str(index)].numpy(), label)
        for own, listed in zip(arrays, labels, strict=True)
        for index, label in enumerate(listed)
    ]


def on_main(job: Callable[[], Any]) -> Any:
    """The others wait for its result."""
    return all_gather(job() if is_main() else None)[0]


def average_gradients(weights: Sequence[Tensor]) -> None:
    """A rank whose batch did not reach a weight counts as a gradient of zero."""
    if not _GROUPS:
        return
    reached = weights[0].new_tensor([weight.grad is not None for weight in weights])
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    flat = torch.cat([*(gradient.flatten() for gradient in gradients), reached]).cpu()
    _call(distributed.all_reduce, flat)
    *means, reached = (flat / size()).split([*(weight.numel() for weight in weights), len(weights)])
    for weight, mean, share in zip(weights, means, reached.tolist(), strict=True):
        weight.grad = mean.view_as(weight).to(weight.device) if share else None


def broadcast(tensors: Sequence[Tensor]) -> None:
    """Overwrite these with the main rank's."""
    if not _GROUPS:
        return
    flat = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
    _call(distributed.broadcast, flat, 0)
    for tensor, values in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(values.view_as(tensor))
