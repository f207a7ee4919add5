"""A robot's motion as Unitree's tools keep it: a row a frame, of the root's position, its quaternion and the hinges."""

import re
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, atomic_write, read_text
from maskmime.geometry.rotations import Array, norm, quat_to_matrix, unit
from maskmime.motion.hints import Hints
from maskmime.motion.readers.numbers import check_timing, number
from maskmime.motion.timing import frame_times, poses_at

MAX_BYTES = 256 * MEGABYTE
SUFFIXES = (".csv", ".tsv")
G1_COLUMNS = 36
_MOST_TITLE_LINES, _JUDGED_FRAMES = 50, 1800
_ORDERS = {"wxyz": [0, 1, 2, 3], "xyzw": [3, 0, 1, 2]}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;|," if mark in line), None)
    cells = [cell.strip(" \"'") for cell in line.strip().replace("\N{MINUS SIGN}", "-").split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_row(cells: list[str]) -> bool:
    return len(cells) > 7 and 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def bare_columns(path: Path) -> int:
    """The width of a table's first row of numbers; or zero if it has none, or a header that speaks of a head."""
    for line in read_text(path, MAX_BYTES).split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]:
        if _is_row(cells := _cells(line[:MEGABYTE])):
            return len(cells)
        if len(cells) > 3 and re.search("head|hmd", line, re.IGNORECASE):
            break
    return 0


def _rows(text: str, body: Body) -> tuple[Array, list[int]]:
    rows: list[list[float]] = []
    lines, width = [], len(body.standing)
    for line, content in enumerate(text.split("\n"), 1):
        cells = _cells(content)
        # A spreadsheet's error value, such as #N/A, is no comment.
        comment = not cells or cells[0].startswith(("# ", "```")) or (cells[0].startswith("#") and not _is_row(cells))
        if comment or not (rows or _is_row(cells) or line > _MOST_TITLE_LINES):
            continue
        if len(cells) != width:
            raise InputError(
                f"line {line}: has {len(cells)} values, but a frame of the {body.name} is {width}: "
                f"the root's position, its quaternion, and {width - 7} angles"
            )
        rows.append([number(cell, line) for cell in cells])
        lines.append(line)
    return np.reshape(rows, (-1, width)), lines


def _posed(body: Body, rows: Array, order: str) -> Array:
    return np.concatenate([rows[:, :3], unit(rows[:, 3:7][:, _ORDERS[order]]), rows[:, 7:]], 1)


def _implausibility(body: Body, qpos: Array) -> float:
    """Misread, a robot is upside down, or else faces backwards, so that its feet slide."""
    sample = qpos[:_JUDGED_FRAMES]
    sliding = norm(np.diff(body.sole_points(sample), axis=0)).min(1).mean() * CONTROL_HZ
    return float(3 * sliding - quat_to_matrix(sample[:, 3:7])[:, 2, 2].mean())


def read_robot_csv(path: Path, body: Body, hints: Hints) -> tuple[Array, str]:
    """`qpos` at the control rate, and what was assumed."""
    text, fps = read_text(path, MAX_BYTES), hints.source_fps or CONTROL_HZ
    with located(path):
        rows, lines = _rows(text, body)
        check_timing(len(rows), fps)
        for wrong, problem in (
            (np.abs(norm(rows[:, 3:7]) - 1) > 0.05, "columns 4 to 7 are not a unit quaternion"),
            (np.abs(rows[:, 7:]).max(1) > 2 * np.pi, "an angle is past a whole turn; they must be in radians"),
            (np.abs(rows[:, :3]).max(1) > 10_000, "the root is over 10,000 m away; positions must be in metres"),
        ):
            if wrong.any():
                raise InputError(f"line {lines[wrong.argmax()]}: {problem}")
    order = hints.quaternion or min(_ORDERS, key=lambda order: _implausibility(body, _posed(body, rows, order)))
    qpos = _posed(body, rows, order)
    if fps != CONTROL_HZ:
        qpos = poses_at(body, qpos, frame_times(len(qpos), fps, CONTROL_HZ))
    return qpos, f"{fps:g} fps, quaternions {order}"


def write_robot_csv(path: Path, body: Body, qpos: Array, fps: float) -> None:
    with atomic_write(path) as stream:
        np.savetxt(stream, qpos, "%.7f", ",")
