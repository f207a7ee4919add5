"""Large matrix products in bfloat16, on processors that have instructions for it. There they are four times as fast.

Weights, states and sums stay in float32, and so does everything outside training's updates.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

LEAST_SIZE = 20_000
"""With fewer numbers in a matrix, converting costs more than it saves."""


class _Mode:
    brief = False


def is_brief() -> bool:
    return _Mode.brief


@contextmanager
def bf16_autocast() -> Iterator[None]:
    """For all threads."""
    able = torch.cpu.get_capabilities()
    before = _Mode.brief
    _Mode.brief = bool(able.get("avx512_bf16") or able.get("amx_bf16")) and not os.environ.get("MASKMIME_FLOAT32")
    try:
        yield
    finally:
        _Mode.brief = before


def product(first: Tensor, *others: Tensor) -> Tensor:
    """Of matrices, from the left."""
    brief = _Mode.brief and first.is_cpu and max(matrix.numel() for matrix in others) >= LEAST_SIZE
    result = first.bfloat16() if brief else first
    for matrix in others:
        result = result @ matrix.to(result.dtype)
    return result.float()
