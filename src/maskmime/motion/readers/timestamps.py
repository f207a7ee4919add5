"""A table's column of times, in whichever unit its clock counts."""

import re
from types import EllipsisType

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.motion.skeleton import MAX_SECONDS, RATES

MAX_STEP = 10
"""Seconds between two rows."""
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ticks": 1e7, "ns": 1e9}
_SPELLINGS = {
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "us|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
    "ticks": "ticks",
    "s": "s|secs?|seconds?",
}
_UNITS = "|".join(f"(?P<{unit}>{spellings})" for unit, spellings in _SPELLINGS.items())
_CLOCK = "(xr|sim|unix|elapsed|sample|frame|(predicted)?display)?(timestamps?|times?)|elapsed|t"
_TITLE = re.compile(f"(?=.)({_CLOCK})?(in)?({_UNITS})?")
_LARGEST_STEPS = {"s": 2, "ms": 500, "us": 500_000}
"""The usual step between rows, up to which an untitled clock is taken to count in each unit."""


def _parsed(title: str) -> re.Match[str] | None:
    return _TITLE.fullmatch(
        re.sub("[^a-z]", "", re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", title.lower()))
    )


def time_column(header: list[str]) -> int | None:
    return next((column for column, title in enumerate(header) if _parsed(title[:80])), None)


def refuse_rows(bad: Array, lines: Array, problem: str) -> None:
    if bad.any():
        raise InputError(f"line {lines[bad.argmax()]}: {problem}")


def elapsed_seconds(stamps: Array, title: str, lines: Array) -> tuple[Array, str]:
    """From the first row; and the unit, which is the title's or else is told by the size of the steps."""
    steps = np.diff(stamps)
    refuse_rows(steps < 0, lines[1:], "time goes backwards")
    if not steps.any():
        raise InputError("time never advances; correct it, or give the rate with --source-fps")
    match, usual = _parsed(title), np.median(steps[steps > 0])
    stated = [unit for unit in _SPELLINGS if match and match[unit]]
    unit = next(iter(stated + [unit for unit, largest in _LARGEST_STEPS.items() if usual <= largest]), "ns")
    seconds = (stamps - stamps[0]) / _PER_SECOND[unit]
    remedy = f"if time is not in {unit}, title it 'time (ms)' or the like"
    if len(steps) > 1.01 * RATES[1] * seconds[-1]:
        raise InputError(f"past the limit of {RATES[1]} rows a second; remove any thousands separators, or {remedy}")
    refuse_rows(seconds > MAX_SECONDS + 1, lines, f"past the limit of {MAX_SECONDS} s; {remedy}")
    refuse_rows(np.diff(seconds) > MAX_STEP, lines[1:], f"over {MAX_STEP} s after the row before; split the file there")
    return seconds, unit


def control_rate_rows(seconds: Array, kept: Array | EllipsisType = ...) -> Array:
    """Where each frame at the control rate falls among the rows that are kept, as a fractional index."""
    times = np.arange(max(1, round(seconds[-1] * CONTROL_HZ)) + 1) / CONTROL_HZ
    return np.asarray(np.interp(times, seconds[kept], np.arange(len(seconds[kept]))))
