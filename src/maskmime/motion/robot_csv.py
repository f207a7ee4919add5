"""A robot's motion as a table: a row a frame, of the root's position, its rotation and the hinges' angles."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body, Robot
from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, atomic_write, read_text
from maskmime.geometry.rotations import Array, euler_to_matrix, matrix_to_quat, norm
from maskmime.motion.hints import Hints
from maskmime.motion.readers import table
from maskmime.motion.readers.numbers import check_timing
from maskmime.motion.readers.timestamps import elapsed_seconds, refuse_rows, time_column
from maskmime.motion.robot_motion import RobotFrames, as_robot, hinge_columns, length_unit, robot_qpos

MAX_BYTES = 256 * MEGABYTE
SUFFIXES = (".csv", ".tsv")
G1_COLUMNS = 36
_WRITTEN_ORDERS = {"mujoco": "wxyz", "unitree": "xyzw"}
_BONES_SEED_FPS = 120
_MOST_ACCELERATION = 14
"""In m/s². A root's median acceleration stays below this even in a sprint, most of which is free fall."""
_ROOT = "(root|base|pelvis|floatingbase|baselink|body)?(joint)?"
_POSITION = re.compile(f"{_ROOT}(p|pos|position|t|trans|translate|translation)?w?(?P<axis>[xyz])(m|cm|mm)?")
_ROTATION = re.compile(
    f"{_ROOT}(q|r|(quat|quaternion|rot|rotate|rotation|ori|orientation|euler)w?q?)?"
    "(?P<axis>(?<=.)[wxyz]|roll|pitch|yaw)(deg|rad)?"
)
_EULER_AXES = {"roll": "x", "pitch": "y", "yaw": "z"}
_COUNTER = re.compile("(frame|step|sample)s?(id|idx|index|no|number)?|id|idx|index|unnamed|")
_HEAD_POSITION = re.compile("(head|headset|hmd)(p|pos|position)?x(m|cm|mm)?")


@dataclass(frozen=True)
class _Columns:
    """Where a table keeps each part of a frame."""

    position: list[int]
    rotation: list[int]
    """A quaternion's four, or Euler angles about X, Y and Z."""
    hinges: list[int]
    time: int | None = None
    counter: int | None = None
    named_rotation: bool = False
    named_hinges: bool = False


@dataclass(frozen=True)
class _Table:
    """The numbers in the columns that are used, and each row's line."""

    header: list[str]
    columns: _Columns
    values: dict[int, Array]
    lines: Array

    def part(self, columns: list[int]) -> Array:
        return np.column_stack([self.values[column] for column in columns])


def _letters(title: str) -> str:
    return re.sub(r"\(.*\)|\[\D*\]|[^a-z]", "", title[:80].lower())


def _open(text: str) -> tuple[list[str], Iterator[table.Row]]:
    """The titles, if there are any, and the rows from the first that is of numbers."""
    lines = table.split_lines(text)
    for index, separator in product(range(min(len(lines), table.MAX_TITLE_LINES)), table.SEPARATORS):
        if not lines[index].lstrip().startswith("# ") and table.is_numeric(table.titles_at(lines, index, separator)[0]):
            break
    else:
        return [], iter(())
    above = (table.without_trailing_blanks(table.titles_at(lines, at, separator)[0]) for at in range(index))
    # A row of units repeats itself, and a title has few cells.
    header: list[str] = max(above, key=lambda titles: len(set(titles)), default=[])
    rows = (row for row in table.rows_from(lines, index, separator, table.is_numeric) if row.cells != header)
    return (header if len(set(header)) > 7 else []), rows


def bare_columns(path: Path) -> int:
    """The width of a table's first row of numbers; or zero if it has none, or is a headset's."""
    text = read_text(path, MAX_BYTES)
    with located(path):
        header, rows = _open(text[: table.MAX_TITLE_LINES * table.MAX_LINE_LENGTH])
        if any(_HEAD_POSITION.fullmatch(_letters(title)) for title in header):
            return 0
        return next((len(table.without_trailing_blanks(row.cells)) for row in rows), 0)


def _by_axis(titles: dict[int, str], pattern: re.Pattern[str]) -> dict[str, int]:
    """The first column for each axis."""
    matches = ((pattern.fullmatch(title), column) for column, title in reversed(titles.items()))
    return {_EULER_AXES.get(match["axis"], match["axis"]): column for match, column in matches if match}


def _titled_columns(header: list[str], robot: Robot, hints: Hints) -> _Columns:
    """What the titles do not tell is taken in the usual order, from the columns that are left."""
    hinges, time = hinge_columns(header, robot), time_column(header)
    titles = {column: _letters(title) for column, title in enumerate(header) if column not in [time, *(hinges or ())]}
    counters = [at for at, title in titles.items() if _COUNTER.fullmatch(title) and (title or not header[at])]
    positions = _by_axis(titles, _POSITION)
    position = [positions[axis] for axis in "xyz"] if len(positions) == 3 else []
    rotations = _by_axis({at: title for at, title in titles.items() if not _POSITION.fullmatch(title)}, _ROTATION)
    rotation = [rotations[axis] for axis in "wxyz" if axis in rotations] if rotations.keys() >= {*"xyz"} else []
    left = [column for column in titles if column not in (*position, *rotation, *counters)]
    sizes = 3 * (not position), 4 * (not rotation), len(robot.hinges.names) * (not hinges)
    if any(sizes) and len(left) != sum(sizes):
        wanted = "root_x, root_y, root_z", "root_qw to root_qz", f"each hinge, such as {robot.hinges.names[0]}"
        lacking = " or ".join(words for words, size in zip(wanted, sizes, strict=True) if size)
        raise InputError(f"the header has no columns for {lacking}, nor {sum(sizes)} others to take for them")
    overruled = len(rotation) == 4 and bool(hints.quaternion)
    return _Columns(
        position or left[:3],
        sorted(rotation) if overruled else rotation or left[sizes[0] : sizes[0] + 4],
        hinges or left[sizes[0] + sizes[1] :],
        time,
        counters[-1] if counters else None,
        named_rotation=bool(rotation) and not overruled,
        named_hinges=bool(hinges),
    )


def _read_rows(
    rows: Iterator[table.Row], width: int, columns: _Columns, expected: str
) -> tuple[dict[int, Array], Array]:
    clocks = [column for column in (columns.time, columns.counter) if column is not None]
    used = [*columns.position, *columns.rotation, *columns.hinges, *clocks]
    needed, values, lines = max(used) + 1, array("d"), array("q")
    for line, cells in rows:
        if not needed <= (count := len(table.without_trailing_blanks(cells))) <= width:
            raise InputError(f"line {line}: has {count} values, but {expected}")
        values.extend(table.finite_number(cells[column], line, f"column {column + 1}") for column in used)
        lines.append(line)
    if len(lines) < 2:
        raise InputError("a motion needs at least two frames, each a row of numbers")
    return dict(zip(used, np.reshape(values, (len(lines), -1)).T, strict=True)), np.array(lines)


def _in_degrees(titles: list[str], otherwise: bool) -> bool:
    stated = set(re.findall(r"(?<![a-z])(deg|rad)(?:rees?|ians?)?(?![a-z])", " ".join(titles).lower()))
    return "deg" in stated if stated else bool(otherwise)


def _bones_seed_rate(positions: Array, step: float) -> float:
    """That set is at 120 fps, unless frames were skipped. A copy at 30 would then move as no body can."""
    sparse = positions[:: _BONES_SEED_FPS // CONTROL_HZ] / 100
    accelerations = norm(np.diff(sparse, 2, axis=0)) * CONTROL_HZ**2
    too_fast = step == 1 and accelerations.size and np.median(accelerations) > _MOST_ACCELERATION
    return CONTROL_HZ if too_fast else _BONES_SEED_FPS / step


def _read_table(text: str, robot: Robot, hints: Hints) -> _Table:
    header, rows = _open(text)
    first = next(rows, table.Row(0, []))
    cells, width = table.without_trailing_blanks(first.cells), len(robot.standing)
    if not header and [cell for cell in cells if cell] == [str(column) for column in range(width)]:
        # Columns that pandas has numbered.
        header = cells
    elif cells:
        rows = chain([first], rows)
    if header:
        columns = _titled_columns(header, robot, hints)
        expected = f"the header has {len(header)}"
    else:
        columns = _Columns([0, 1, 2], [3, 4, 5, 6], [*range(7, width)])
        expected = (
            f"a frame of the {robot.name} is {width}: the root's position, its quaternion and {width - 7} angles; "
            "title the columns of any other table"
        )
    return _Table(header or [""] * width, columns, *_read_rows(rows, len(header) or width, columns, expected))


def _timing(read: _Table, hints: Hints, *, is_bones_seed: bool) -> tuple[Array, str]:
    """Each row's seconds, and what was assumed."""
    time, counter, lines = read.columns.time, read.columns.counter, read.lines
    if time is not None and not hints.source_fps:
        seconds, unit = elapsed_seconds(read.values[time], read.header[time], lines)
        return seconds, f"time in {unit}"
    counts = np.arange(len(lines)) if counter is None else read.values[counter]
    refuse_rows(np.diff(counts) < 1, lines[1:], "the frame's number does not rise; keep one motion to a file")
    step = float(np.median(np.diff(counts)))
    usual = _bones_seed_rate(read.part(read.columns.position), step) if is_bones_seed else CONTROL_HZ
    fps, frames = hints.source_fps or usual, (counts - counts[0]) / step
    check_timing(frames[-1] + 1, fps)
    return frames / fps, f"{fps:g} fps" + " (the file states none; see --source-fps)" * (not hints.source_fps)


def _frames(read: _Table, robot: Robot, hints: Hints) -> tuple[RobotFrames, list[str]]:
    columns = read.columns
    positions, rotations, angles = map(read.part, (columns.position, columns.rotation, columns.hinges))
    in_metres = length_unit(robot, positions) == "m"
    is_bones_seed = _letters(read.header[columns.position[0]]) == "roottranslatex" and not in_metres
    past_a_turn = any(read.header) and np.median(np.abs(angles).max(1)) > 2 * np.pi
    degrees = _in_degrees([read.header[column] for column in columns.hinges], is_bones_seed or past_a_turn)
    seconds, timing = _timing(read, hints, is_bones_seed=is_bones_seed)
    facts = [timing, *["angles in degrees"] * degrees]
    if len(columns.rotation) == 3:
        # Only the heading winds up past a turn, and not by the first frame.
        past_a_turn = max(np.abs(rotations[:, :2]).max(), abs(rotations[0, 2])) > 2 * np.pi
        euler_degrees = _in_degrees([read.header[column] for column in columns.rotation], degrees or past_a_turn)
        radians = np.radians(rotations) if euler_degrees else rotations
        rotations = matrix_to_quat(euler_to_matrix((2, 1, 0), radians[:, ::-1]))
        facts.append(f"the root turned in {'degrees' if euler_degrees else 'radians'} about the fixed X, Y and Z")
    angles = np.radians(angles) if degrees else angles
    named = columns.named_rotation, columns.named_hinges
    return RobotFrames(seconds, positions, rotations, angles, *named, read.lines), facts


def read_robot_csv(path: Path, body: Body, hints: Hints) -> tuple[Array, str]:
    """`qpos` at the control rate, and what was assumed."""
    text = read_text(path, MAX_BYTES)
    with located(path):
        robot = as_robot(body)
        frames, facts = _frames(_read_table(text, robot, hints), robot, hints)
        return robot_qpos(robot, frames, hints, facts)


def _written_order(layout: str) -> str:
    if layout not in _WRITTEN_ORDERS:
        raise InputError(f"unknown layout {layout!r}; the layouts are {', '.join(_WRITTEN_ORDERS)}")
    return _WRITTEN_ORDERS[layout]


def describe_layout(layout: str, fps: float) -> str:
    """What a table with no header cannot say of itself."""
    advice = "; for Unitree's and mjlab's scripts, add --layout unitree" if layout == "mujoco" else ""
    return f"{fps:g} fps, quaternions {_written_order(layout)}{advice}"


def write_robot_csv(path: Path, body: Body, qpos: Array, fps: float, layout: str = "mujoco") -> None:
    quaternion = [3 + "wxyz".index(part) for part in _written_order(layout)]
    with atomic_write(path) as stream:
        np.savetxt(stream, np.hstack([qpos[:, :3], qpos[:, quaternion], qpos[:, 7:]]), "%.7f", ",")
