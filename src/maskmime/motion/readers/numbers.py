"""Numbers and rates in motion files."""

import math
from collections.abc import Mapping

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.motion.skeleton import MAX_SECONDS, RATES

MAX_VALUE = 1e9
RATE_KEYS = ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate", "framerate")


def number(word: str, line: int) -> float:
    try:
        value = float(word.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_VALUE:
        raise InputError(f"line {line}: {word[:40]!r} is not a finite number under {MAX_VALUE:g}")
    return value


def finite_frames(key: str, values: Array) -> Array:
    """An array [T, ...] as floats."""
    with np.errstate(invalid="ignore"):
        values = values.astype(float)
    if not (sound := (np.abs(values) < MAX_VALUE).reshape(len(values), -1).all(1)).all():
        raise InputError(f"frame {sound.argmin()} of {key} is not finite")
    return values


def stated_rate(arrays: Mapping[str, Array]) -> float | None:
    """The rate that an `.npz` gives, if it gives one number."""
    stated = next((arrays[key] for key in RATE_KEYS if key in arrays), None)
    if stated is None or stated.size != 1 or stated.dtype.kind not in "fiu":
        return None
    check_timing(2, fps := float(stated.item()))
    return fps


def check_timing(frames: float, fps: float, place: str = "") -> None:
    if not RATES[0] <= fps <= RATES[1]:
        raise InputError(
            f"{place}a rate of {fps:g} frames a second is not from {RATES[0]} to {RATES[1]}; give --source-fps"
        )
    if frames < 2:
        raise InputError(f"{place}a motion needs at least two frames")
    if (frames - 1) / fps > MAX_SECONDS + 1:
        raise InputError(f"{place}longer than the limit of {MAX_SECONDS} s; split the take")
