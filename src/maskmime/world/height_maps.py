"""A user's own ground, from a PNG or a `.npy` file: a view from above, with +X to the right and +Y at the top."""

import math
import warnings
from pathlib import Path

import numpy as np

from maskmime.errors import InputError
from maskmime.files import MEGABYTE, require_file
from maskmime.geometry.rotations import Array
from maskmime.world.mjcf import RELIEF_LEVELS
from maskmime.world.terrain import Relief, Terrain

SUFFIXES = (".png", ".npy")
MAX_SIDE = 4097
MAX_RISE = 1000
_MAX_BYTES = 160 * MEGABYTE
_MOST_KEPT, _FINEST = 1025, 0.05
"""Samples along a side, and metres between them, beyond which a map is thinned: a foot can touch only so many."""
_USUAL_SIZE = 20.0
_USUAL_HEIGHT = 1.0


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not 2 <= min(shape) <= max(shape) <= MAX_SIDE:
        raise InputError(f"a height map must be a grid of 2 to {MAX_SIDE} samples a side, not of shape {shape}")


def _read_png(path: Path) -> Array:
    from PIL import Image

    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
        _check_shape(image.size[::-1])
        deep = image.mode.startswith("I")
        grey = np.array(image if deep else image.convert("RGBA").convert("L"), float)
    return np.asarray(grey / (65535 if deep else 255))


def _read_npy(path: Path) -> Array:
    values = np.lib.format.open_memmap(path, "r")
    if values.dtype.kind not in "fiub":
        raise InputError(f"a height map must hold plain numbers, not {values.dtype}")
    _check_shape(np.squeeze(values).shape)
    return np.array(np.squeeze(values), float)


def read_height_map(path: Path, size: float | None, height: float | None, centre: complex) -> Terrain:
    """`size` is the length along X. A sample's value, which for white is one, is multiplied by `height`."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: a height map must be a {' or a '.join(SUFFIXES)} file")
    require_file(path, _MAX_BYTES)
    try:
        picture = _read_png(path) if suffix == ".png" else _read_npy(path)
    except Exception as error:  # Damaged files raise nearly anything, from Pillow, zlib or NumPy's parser.
        raise InputError(f"{path}: not a usable height map: {error}") from error
    with np.errstate(all="ignore"):
        heights = (picture[::-1].T - picture.min()) * (_USUAL_HEIGHT if height is None else height)
    if not heights.max() <= MAX_RISE:
        raise InputError(f"{path}: heights must be finite, and span at most {MAX_RISE} m; mend it, or lower 'height'")
    cell = (size or _USUAL_SIZE) / (len(heights) - 1)
    origin = centre - cell * complex(*np.subtract(heights.shape, 1).tolist()) / 2
    stride = max(math.ceil((max(heights.shape) - 1) / (_MOST_KEPT - 1)), math.ceil(_FINEST / cell - 1e-6))
    stride = min(stride, min(heights.shape) - 1)
    heights = heights[::stride, ::stride]
    step = np.ptp(heights) / RELIEF_LEVELS or 1
    return Terrain(
        cell * stride, origin, [Relief(0, 0, heights.min() + np.rint((heights - heights.min()) / step) * step)]
    )
