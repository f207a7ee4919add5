"""Reads a table of head and hand poses from a VR headset."""

import math
import re
from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text
from maskmime.geometry.rotations import Array, interpolate_quats, matrix_to_quat, norm, quat_to_matrix, unit
from maskmime.motion.hints import NO_HINTS, UNITS, Hints
from maskmime.motion.readers import headset_conventions as conventions
from maskmime.motion.readers.numbers import check_timing
from maskmime.motion.readers.table import finite_number, is_numeric, read_table
from maskmime.motion.readers.timestamps import control_rate_rows, elapsed_seconds, refuse_rows, time_column
from maskmime.motion.retargeting.conventions import unit_name
from maskmime.motion.timing import interpolate

MAX_BYTES = 256 * MEGABYTE
MAX_DROPOUT = 2
"""Seconds for which the head or a hand may be lost, and be bridged."""
JOINTS = ("head", "left_hand", "right_hand")
_POSITIONS = tuple(tuple(f"{joint}_{axis}" for axis in "xyz") for joint in JOINTS)
_QUATS = tuple(tuple(f"{joint}_q{axis}" for axis in "wxyz") for joint in JOINTS)
COLUMNS = ("time", *(name for names in _POSITIONS for name in names), *_QUATS[0])
HAND_ROTATIONS = (*_QUATS[1], *_QUATS[2])
_FURTHEST = 10_000
_ARM = 0.6
"""The usual distance in metres from the head to a hand, which tells the unit."""
_LOWEST_HEAD = 0.5
"""A head that is never above this is measured from where the headset was centred, and not from the floor."""
_LOST = {"", "nan", "-nan", "null", "none", "na", "n/a", "#n/a"}
_SPELLINGS = (
    (r"\(.*\)|\[.*\]|[^a-z]", ""),
    (r"^(hmd|headset)", "head"),
    (r"^l(eft)?(hand|controller|wrist)?", "lefthand"),
    (r"^r(ight)?(hand|controller|wrist)?", "righthand"),
    (r"(position|pos|p)(?=[xyz]$)", ""),
    (r"(rotation|orientation|quaternion|rot|quat)q?(?=[wxyz]$)", "q"),
)


@dataclass(frozen=True)
class HeadsetRecording:
    """The head joint and the hands, in our axes and at the control rate."""

    positions: Array
    """[T, 3, 3]: each of `JOINTS`."""
    head_quats: Array
    hand_quats: Array | None
    """[T, 2, 4], as the character's hands have them, if the recording has any."""
    assumed: str


@dataclass(frozen=True)
class _Samples:
    """A table's rows, with NaN wherever a tracker was lost."""

    seconds: Array
    lines: Array
    positions: Array
    """[T, 3, 3]."""
    quats: Array
    """[T, 3, 4], or [T, 1, 4] with only the head's."""
    timing: str


def _column(title: str) -> str:
    title = title[:80].lower()
    for pattern, replacement in _SPELLINGS:
        title = re.sub(pattern, replacement, title)
    return title


_NAMES = {_column(name): name for name in (*COLUMNS[1:], *HAND_ROTATIONS)}


def _count_known(cells: list[str]) -> int:
    return sum(_column(cell) in _NAMES for cell in cells if cell[:1] not in "-0123456789")


def _find_columns(header: list[str], hints: Hints) -> dict[str, int]:
    """The positions, the head's rotation, the hands' if both have whole ones, and the time unless a rate is given."""
    names = [_NAMES.get(_column(title)) for title in header]
    if (time := time_column(header)) is not None:
        names[time] = "time"
    wanted = [*COLUMNS[1:], *HAND_ROTATIONS * all(names.count(name) == 1 for name in HAND_ROTATIONS)]
    wanted += ["time"] * (not hints.source_fps)
    if wrong := [name for name in wanted if names.count(name) != 1]:
        raise InputError(f"the header must have {', '.join(wrong)} once; the columns are {', '.join(COLUMNS)}")
    return {name: names.index(name) for name in wanted}


def _cell(word: str, name: str, line: int) -> float:
    return math.nan if word.lower() in _LOST and name != "time" else finite_number(word, line, name)


def _filled(cells: list[str], header: list[str], columns: dict[str, int], line: int) -> list[str]:
    """A row may end before the columns of a lost hand, but not among a joint's."""
    if any(cells[len(header) :]):
        raise InputError(
            f"line {line}: {len(cells)} cells under {len(header)} titles; decimal commas need quotes or semicolons"
        )
    if len(cells) >= len(header):
        return cells
    for joint in JOINTS:
        own = [name for name in columns if name.startswith(joint)]
        missing = [name for name in own if columns[name] >= len(cells)]
        if missing and (joint == "head" or missing != own):
            raise InputError(f"line {line}: {missing[0]} is missing; the row is cut short")
    return cells + [""] * (len(header) - len(cells))


def _read_samples(text: str, hints: Hints) -> _Samples:
    header, rows = read_table(text, _count_known, f"the columns {', '.join(COLUMNS)}", is_numeric)
    columns, values, line_numbers = _find_columns(header, hints), array("d"), array("q")
    for line, cells in rows:
        is_units_row = not line_numbers and not re.search(r"\d", "".join(cells))
        if not is_units_row:
            filled = _filled(cells, header, columns, line)
            values.extend(_cell(filled[column], name, line) for name, column in columns.items())
            line_numbers.append(line)
    if (count := len(line_numbers)) < 2:
        raise InputError("a recording needs at least two rows")
    table, lines = np.reshape(values, (count, -1)), np.array(line_numbers)
    if hints.source_fps:
        check_timing(count, hints.source_fps)
        seconds, timing = np.arange(count) / hints.source_fps, f"{hints.source_fps:g} fps"
    else:
        seconds, time_unit = elapsed_seconds(table[:, -1], header[columns["time"]], lines)
        table, timing = table[:, :-1], f"time in {time_unit}"
    positions, quats = table[:, :9].reshape(count, 3, 3), table[:, 9:].reshape(count, -1, 4)
    quats[~quats.any(2)] = np.nan
    # A head may truly be at the origin, as when the headset has just been centred.
    at_origin = norm(positions) == 0
    at_origin[:, 0] &= at_origin.all(1) | np.isnan(quats[:, 0, 0])
    positions[at_origin] = np.nan
    quats[np.isnan(positions[:, : quats.shape[1]]).any(2)] = np.nan
    return _Samples(seconds, lines, positions, quats, timing)


def _on_frames(samples: _Samples, values: Array, what: str) -> Array:
    """Positions or quaternions [T, 3 or 4] at the control rate, straight across each dropout and held at the ends."""
    seconds, lines = samples.seconds, samples.lines
    seen = np.flatnonzero(~np.isnan(values).any(1))
    if len(seen) < 2:
        raise InputError(f"{what} is lost throughout; was it tracked?")
    before, after = np.insert(seen, 0, -1), np.append(seen, len(values))
    firsts, lasts = before[after - before > 1] + 1, after[after - before > 1] - 1
    for first, last in zip(firsts, lasts, strict=True):
        if (span := seconds[last] - seconds[first]) > MAX_DROPOUT:
            raise InputError(
                f"lines {lines[first]} to {lines[last]}: {what} is lost for {span:.1f} s, and at most {MAX_DROPOUT} s "
                "can be bridged; cut those rows out and split the recording there, or fill them"
            )
    rows = control_rate_rows(seconds, seen)
    if values.shape[1] == 3:
        return interpolate(values[seen], rows)
    refuse_rows(np.abs(norm(values[seen]) - 1) > 0.1, lines[seen], f"{what}'s quaternion is not of length one")
    return interpolate_quats(unit(values[seen]), rows)


def _joint_positions(samples: _Samples) -> Array:
    """A lost hand is carried along with the head."""
    head = _on_frames(samples, samples.positions[:, 0], "the head")
    times = np.arange(len(head)) / CONTROL_HZ
    carrier = np.column_stack([np.interp(samples.seconds, times, axis) for axis in head.T])
    carrier = np.where(np.isnan(samples.positions[:, 0]), carrier, samples.positions[:, 0])
    hands = (
        head + _on_frames(samples, samples.positions[:, joint] - carrier, f"the {side} hand")
        for joint, side in enumerate(("left", "right"), 1)
    )
    return np.stack([head, *hands], 1)


def _hand_quats(
    samples: _Samples, positions: Array, head: Array, axes: Array, hints: Hints
) -> tuple[Array | None, list[str], list[str]]:
    """With what was assumed, and any doubt. Rotations that cannot be used never stop the positions from being."""
    quats = samples.quats[:, 1:]
    # Loggers fill the columns of a rotation that they do not have with zeros, or with no turn.
    if hints.hand_pose == "none" or not np.nan_to_num(quats[..., 1:]).any():
        return None, [], []
    try:
        own = [_on_frames(samples, quats[:, hand], f"the {side} hand") for hand, side in enumerate(("left", "right"))]
    except InputError as error:
        return None, [], [f"the hands' rotations are ignored: {error}"]
    hands = axes @ quat_to_matrix(np.stack(own, 1)) @ axes.T
    pose, doubts = (hints.hand_pose, []) if hints.hand_pose else conventions.find_hand_pose(positions, head, hands)
    if pose == "none":
        return None, [], doubts
    return matrix_to_quat(conventions.skeleton_hands(hands, pose)), [f"hand rotations as {pose}"], doubts


def parse_headset(text: str, body: Body, hints: Hints = NO_HINTS) -> HeadsetRecording:
    samples = _read_samples(text, hints)
    positions = _joint_positions(samples)
    head = quat_to_matrix(_on_frames(samples, samples.quats[:, 0], "the head"))
    if (arm := np.median(norm(positions[:, 1:] - positions[:, :1]))) < 1e-6:
        raise InputError("the hands are at the head throughout; were they tracked?")
    length = hints.unit or min((UNITS[name] for name in ("m", "cm", "mm")), key=lambda m: abs(math.log(m * arm / _ARM)))
    too_far = np.nan_to_num(norm(samples.positions)).max(1) * length > _FURTHEST
    refuse_rows(too_far, samples.lines, f"a position is over {_FURTHEST} m away")

    up, facing, axes, doubts = conventions.find_axes(positions * length, head, hints)
    positions, head = positions @ axes.T * length, axes @ head @ axes.T
    in_our_axes = np.array_equal(axes, np.eye(3))
    point = hints.head_point or conventions.find_head_point(positions, head, in_our_axes=in_our_axes)
    if point == "eyes":
        positions[:, 0] -= head @ conventions.EYES
    hand_quats, hand_facts, hand_doubts = _hand_quats(samples, positions, head, axes, hints)

    standing = body.kinematics(body.standing)[0][body.index("head"), 2]
    tallest = np.percentile(positions[:, 0, 2], 90)
    guessed_floor = tallest - standing if tallest < _LOWEST_HEAD else 0
    floor = guessed_floor if hints.floor is None else hints.floor * length
    is_taller = tallest - floor > standing + conventions.HEIGHT_TOLERANCE
    scale = standing / (tallest - floor) if is_taller and not hints.unit else 1
    lost = np.isnan(samples.positions).any((1, 2)).sum()
    facts = [
        samples.timing,
        f"unit {unit_name(length)}" + f" (scaled by {scale:.2f} to our height)" * bool(scale != 1),
        f"up {up}",
        f"facing {facing}",
        f"{'left' if np.linalg.det(axes) < 0 else 'right'}-handed",
        f"floor at {floor / length:.3g}",
        f"the head's position is of the {point}",
        *hand_facts,
        *[f"lost tracking bridged in {lost} of {len(samples.lines)} rows"] * bool(lost),
    ]
    assumed = "\n".join([", ".join(facts), *doubts, *hand_doubts])
    return HeadsetRecording((positions - [0, 0, floor]) * scale, matrix_to_quat(head), hand_quats, assumed)


def read_headset(path: Path, body: Body, hints: Hints = NO_HINTS) -> HeadsetRecording:
    text = read_text(path, MAX_BYTES)
    with located(path):
        return parse_headset(text, body, hints)
