"""Numbers and rates in text files."""

import math

from maskmime.errors import InputError
from maskmime.motion.skeleton import MAX_SECONDS, RATES

MAX_VALUE = 1e9


def number(word: str, line: int) -> float:
    try:
        value = float(word.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_VALUE:
        raise InputError(f"line {line}: {word[:40]!r} is not a finite number under {MAX_VALUE:g}")
    return value


def check_timing(frames: float, fps: float, place: str = "") -> None:
    if not RATES[0] <= fps <= RATES[1]:
        raise InputError(
            f"{place}a rate of {fps:g} frames a second is not from {RATES[0]} to {RATES[1]}; give --source-fps"
        )
    if frames < 2:
        raise InputError(f"{place}a motion needs at least two frames")
    if (frames - 1) / fps > MAX_SECONDS + 1:
        raise InputError(f"{place}longer than the limit of {MAX_SECONDS} s; split the take")
