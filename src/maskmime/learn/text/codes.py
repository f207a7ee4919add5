"""Fits the motion model's encoder and decoder, each in closed form."""

from collections.abc import Sequence

import numpy as np

from maskmime.control.text.features import lever_arms
from maskmime.control.text.motion_model import BLOCK, with_neighbours
from maskmime.geometry.rotations import Array

_MOST_FITTED = 40_000


def _blocks(features: Array) -> Array:
    """[N, BLOCK * F], weighted, with a block to spare at each end."""
    padded = np.pad(features * lever_arms(), ((BLOCK, BLOCK + -len(features) % BLOCK), (0, 0)), "edge")
    return padded.reshape(-1, BLOCK * features.shape[1]).astype(np.float32)


def fit_codes(motions: Sequence[Array], width: int, step: float) -> tuple[list[Array], Array]:
    """Each motion's codes [N, width], and the decoder [3 * width + 1, BLOCK * F].

    A code is a block's leading principal components, in whole steps. The decoder is the least-squares map from a code
    and its two neighbours to the block, which hides both the rounding and the seams between blocks.
    """
    blocks = [_blocks(features) for features in motions]
    every = np.concatenate(blocks)
    rows = slice(None, None, 1 + len(every) // _MOST_FITTED)
    mean = every.mean(0)
    centred = every[rows] - mean
    axes = np.linalg.eigh((centred.T @ centred).astype(float))[1][:, : -width - 1 : -1].astype(np.float32)
    codes = [np.rint((own - mean) @ axes / step).astype(np.int16) for own in blocks]
    inputs = np.concatenate([with_neighbours(own) for own in codes])[rows].astype(float)
    targets = np.concatenate([own[1:-1] for own in blocks])[rows]
    decoder = np.linalg.solve(inputs.T @ inputs + 0.1 * np.eye(inputs.shape[1]), inputs.T @ targets)
    return codes, decoder
