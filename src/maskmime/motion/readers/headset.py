"""Reads a CSV of head and hand poses from a VR headset."""

import math
import re
from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text
from maskmime.geometry.rotations import Array, interpolate_quats, inverse, matrix_to_quat, norm, quat_to_matrix, rotate
from maskmime.motion.hints import AXES, NO_HINTS, UNITS, Hints
from maskmime.motion.readers.table import read_table
from maskmime.motion.retargeting.conventions import axes_matrix, unit_name
from maskmime.motion.skeleton import MAX_SECONDS
from maskmime.motion.timing import interpolate

MAX_BYTES = 256 * MEGABYTE
JOINTS = ("head", "left_hand", "right_hand")
COLUMNS = ("time", *(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz"), *(f"head_q{axis}" for axis in "wxyz"))
_FURTHEST = 10_000
_LONGEST_GAP = 10
_SPELLINGS = (
    (r"\(.*\)|\[.*\]|[^a-z]", ""),
    (r"^(t|seconds|(time|timestamp)(s|sec|seconds|ms)?)$", "time"),
    (r"^(hmd|headset)", "head"),
    (r"^l(eft)?(hand|controller|wrist)?", "lefthand"),
    (r"^r(ight)?(hand|controller|wrist)?", "righthand"),
    (r"(position|pos|p)(?=[xyz]$)", ""),
    (r"(rotation|orientation|quaternion|rot|quat)q?(?=[wxyz]$)", "q"),
)


@dataclass(frozen=True)
class HeadsetRecording:
    positions: Array
    """[T, 3, 3]: each of `JOINTS`, in our axes and at the control rate."""
    head_quats: Array
    assumed: str


def _column(title: str) -> str:
    title = title[:80].lower()
    for pattern, replacement in _SPELLINGS:
        title = re.sub(pattern, replacement, title)
    return title


def _cell(cells: list[str], column: int, name: str, line: int) -> float:
    word = cells[column] if column < len(cells) else ""
    try:
        value = float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e19:
        raise InputError(f"line {line}: {name} is {repr(word[:40]) if word else 'missing'}, not a finite number")
    return value


def _read_rows(text: str) -> tuple[Array, Array, list[str]]:
    """The values of `COLUMNS`, each row's line number, and those columns' titles."""
    header, rows = read_table(
        text, lambda cells: "headx" in map(_column, cells[:500]), f"the columns {', '.join(COLUMNS)}"
    )
    titles, wanted = [_column(title) for title in header], [_column(name) for name in COLUMNS]
    if wrong := [name for name, key in zip(COLUMNS, wanted, strict=True) if titles.count(key) != 1]:
        raise InputError(f"the header must have {', '.join(wrong)} once; the columns are {', '.join(COLUMNS)}")
    columns, values, lines = [titles.index(key) for key in wanted], array("d"), array("q")
    for line, cells in rows:
        is_units_row = not lines and not any(map(str.isdigit, "".join(cells))) and "nan" not in map(str.lower, cells)
        if is_units_row:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"line {line}: {len(cells)} cells under {len(header)} titles; decimal commas need quotes or semicolons"
            )
        values.extend(_cell(cells, column, name, line) for column, name in zip(columns, COLUMNS, strict=True))
        lines.append(line)
    if len(lines) < 2:
        raise InputError("a recording needs at least two rows")
    return np.array(values).reshape(len(lines), -1), np.array(lines), [header[column].lower() for column in columns]


def _refuse(bad: Array, lines: Array, problem: str) -> None:
    if bad.any():
        raise InputError(f"line {lines[bad.argmax()]}: {problem}")


def _axes(positions: Array, quats: Array, hints: Hints) -> tuple[str, str, Array]:
    """Up, the way that the head looks at zero rotation, and the matrix to our axes, which mirrors left-handed ones."""
    local = rotate(inverse(quat_to_matrix(quats))[:, None], positions[:, 1:] - positions[:, :1]).mean(0)
    # A head is mostly level, so the up axis is the one that its rotations leave in place and that it is high on.
    level = np.diagonal(quat_to_matrix(quats), axis1=1, axis2=2).mean(0)
    heights = np.median(positions[:, 0], 0) / norm(local).mean()
    scores = level - local.mean(0) / norm(local).mean() + 0.5 * ((heights > 1) & (heights < 6))
    up = hints.up or ("+y" if scores[1] > scores[2] else "+z")
    ahead = local[:, 2].mean() > 0.2 * norm(local).mean()
    facing = hints.facing or ("+x" if up[1] == "z" else "+z" if ahead else "-z")
    axes = axes_matrix(up, facing)
    if (local[0] - local[1]) @ axes[1] < 0:
        axes[1] *= -1
    return up, facing, axes


def parse_headset(text: str, body: Body, hints: Hints = NO_HINTS) -> HeadsetRecording:
    rows, lines, titles = _read_rows(text)
    times, positions, quats = rows[:, 0] - rows[0, 0], rows[:, 1:10].reshape(-1, 3, 3), rows[:, 10:]
    _refuse(np.diff(times) < 0, lines[1:], "time goes backwards")
    _refuse(np.abs(norm(quats) - 1) > 0.1, lines, "the head's quaternion is not of length one")
    in_milliseconds = bool(re.search(r"ms\W*$", titles[0]) or np.median(np.diff(times)) > 2)
    times = np.arange(len(times)) / hints.source_fps if hints.source_fps else times / (1000 if in_milliseconds else 1)
    _refuse(times > MAX_SECONDS + 1, lines, f"past the limit of {MAX_SECONDS} s; time is in seconds or milliseconds")
    _refuse(
        np.diff(times) > _LONGEST_GAP, lines[1:], f"over {_LONGEST_GAP} s after the row before; split the recording"
    )
    if not times[-1] > 0:
        raise InputError("time never advances; correct it, or give the rate with --source-fps")
    if (arm := np.median(norm(positions[:, 1:] - positions[:, :1]))) < 1e-6:
        raise InputError("the hands are at the head throughout; were they tracked?")

    quats = quats / norm(quats)[:, None]
    up, facing, axes = _axes(positions, quats, hints)
    unit = hints.unit or min(
        (UNITS[name] for name in ("m", "cm", "mm")), key=lambda size: abs(math.log(size * arm / 0.6))
    )
    standing, tallest = (
        body.kinematics(body.standing)[0][body.index("head"), 2],
        np.percentile(positions[:, 0] @ AXES[up], 90) * unit,
    )
    # Some runtimes measure from where the headset was when it was centred, and not from the floor.
    floor = hints.floor if hints.floor is not None else (tallest - standing) / unit if tallest < 0.5 else 0
    tallest -= floor * unit
    scale = standing / tallest if tallest > standing + 0.04 and not hints.unit else 1
    positions = (positions @ axes.T - [0, 0, floor]) * (unit * scale)
    _refuse(~(np.abs(positions).max((1, 2)) < _FURTHEST), lines, f"a position is over {_FURTHEST} m away")

    frames = np.interp(np.arange(max(1, round(times[-1] * CONTROL_HZ)) + 1) / CONTROL_HZ, times, np.arange(len(times)))
    quats = matrix_to_quat(axes @ quat_to_matrix(interpolate_quats(quats, frames)) @ axes.T)
    facts = [
        f"time in {'ms' if in_milliseconds else 's'}",
        f"unit {unit_name(unit)}" + f" (scaled by {scale:.2f} to our height)" * bool(scale != 1),
        f"up {up}",
        f"facing {facing}",
        f"{'left' if np.linalg.det(axes) < 0 else 'right'}-handed",
        f"floor at {floor:.3g}",
    ]
    return HeadsetRecording(interpolate(positions, frames), quats, ", ".join(facts))


def read_headset(path: Path, body: Body, hints: Hints = NO_HINTS) -> HeadsetRecording:
    text = read_text(path, MAX_BYTES)
    with located(path):
        return parse_headset(text, body, hints)
