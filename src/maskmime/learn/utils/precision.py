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
    bf16 = False


def is_bf16() -> bool:
    return _Mode.bf16


@contextmanager
def bf16_autocast() -> Iterator[None]:
    """For all threads."""
    able = torch.cpu.get_capabilities()
    before = _Mode.bf16
    _Mode.bf16 = bool(able.get("avx512_bf16") or able.get("amx_bf16")) and not os.environ.get("MASKMIME_FLOAT32")
    try:
        yield
    finally:
        _Mode.bf16 = before


def product(first: Tensor, *others: Tensor) -> Tensor:
    """Of matrices, from the left."""
    bf16 = _Mode.bf16 and first.is_cpu and max(matrix.numel() for matrix in others) >= LEAST_SIZE
    result = first.bfloat16() if bf16 else first
    for matrix in others:
        result = result @ matrix.to(result.dtype)
    return result.float()
