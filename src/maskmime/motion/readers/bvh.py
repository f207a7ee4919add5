"""Reads BVH files."""

import re
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text
from maskmime.geometry.rotations import Array, euler_to_matrix
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers.numbers import MAX_VALUE, check_timing, number
from maskmime.motion.skeleton import MAX_DEPTH, MAX_JOINTS, RATES, Skeleton, SourceMotion

MAX_BYTES = 1024 * MEGABYTE
_MAX_HIERARCHY = MEGABYTE
_ROWS_AT_ONCE = 2000
_COMMON_RATES = (25, 50, 100, 24, 30, 60, 120, 240, 12, 15, 48, 72, 90, 180)

_CHANNEL = re.compile(r"[xyz](position|rotation)")
_HEADER = re.compile(r"\s*+frames\s*+:\s*+(\S++)\s++frame\s*+time\s*+:\s*+(\S++)", re.IGNORECASE)
_GLUED_MINUS = re.compile(r"-(?<=[\d.]-)")
"""Columns of fixed width run together where a number fills its own: 0.0-7.5."""
_NAMING = re.compile(r"\s*+(root|joint)\s(?!.*\boffset\s)", re.IGNORECASE)
_STATEMENT = re.compile(r"(?:\{[^\s{}]++\}|[^{}])++|[{}]")


@dataclass
class Joint:
    """One entry of a BVH's hierarchy."""

    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    channels: list[str] = field(default_factory=list)


class Channels:
    """Which columns move which joint. Called with a joint and some rows, it gives the joint's offset and rotation."""

    def __init__(self, hierarchy: str, joints: list[Joint]) -> None:
        self.hierarchy, self.joints = hierarchy, joints
        self.starts = list(accumulate((len(joint.channels) for joint in joints), initial=0))

    def columns(self, joint: int, kind: str) -> tuple[list[int], list[int]]:
        """The axes of a joint's "position" or "rotation" channels, and their columns."""
        found = [
            (i, name) for i, name in enumerate(self.joints[joint].channels, self.starts[joint]) if name[1:] == kind
        ]
        return ["xyz".index(name[0]) for _, name in found], [column for column, _ in found]

    def __call__(self, joint: int, rows: Array) -> tuple[Array, Array]:
        offset = np.array(self.joints[joint].offset)
        axes, columns = self.columns(joint, "position")
        # Positions replace the offset, unless they are all zero: then the exporter meant them to be added to it.
        if axes and (joint == 0 or rows[:, columns].any()):
            offset = np.tile(offset, (len(rows), 1))
            offset[:, axes] = rows[:, columns]
        axes, columns = self.columns(joint, "rotation")
        return offset, euler_to_matrix(axes, np.radians(rows[:, columns]))


def read_bvh(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    text = read_text(path, MAX_BYTES)
    with located(path):
        return parse_bvh(text, hints)


def parse_bvh(text: str, hints: Hints = NO_HINTS) -> SourceMotion:
    if not re.match(r"\s*+hierarchy\b", text, re.IGNORECASE):
        raise InputError(
            "line 1: not a BVH file: it must begin with HIERARCHY" if text.strip() else "the file is empty"
        )
    divide = re.search(r"^[ \t]*+motion[ \t]*+$", text[: 2 * _MAX_HIERARCHY], re.IGNORECASE | re.MULTILINE)
    joints = _read_hierarchy(
        text[: divide.start() if divide else _MAX_HIERARCHY].rpartition("\n")[0], whole=bool(divide)
    )
    assert divide
    header = _HEADER.match(text, divide.end())
    if not header:
        line = text.count("\n", 0, divide.end()) + 2
        raise InputError(f"line {line}: expected 'Frames:' and 'Frame Time:' after MOTION")
    count_line, line = (text.count("\n", 0, header.end(group)) + 1 for group in (1, 2))
    frames, fps = number(header[1], count_line), hints.source_fps or _rate(header[2], line)
    check_timing(max(frames, 2), fps, f"line {count_line}: ")
    channels = Channels(text[: divide.start()], joints)
    lines = text[header.end() :].split("\n")
    rows = _read_rows(lines, line, channels.starts[-1])
    if len(rows) < frames - 1 and lines[-1].strip():
        raise InputError(
            f"line {line + len(lines) - 1}: the file stops in row {len(rows)} of {frames:g}; export it again"
        )
    check_timing(len(rows), fps, f"line {count_line}: ")
    miscount = f"read all {len(rows)} rows, though the header says {frames:g} frames"
    notes = () if len(rows) == frames else (miscount + " (the file may be cut short)" * (len(rows) < frames),)
    names, parents, offsets = zip(*((joint.name, joint.parent, joint.offset) for joint in joints), strict=True)
    return SourceMotion(Skeleton(names, parents, np.array(offsets)), rows, fps, channels, notes=notes)


def _rate(word: str, line: int) -> float:
    """The rate that a frame time stands for: 0.017 is 60 a second, rounded."""
    seconds = number(word, line)
    if not 1 / RATES[1] <= seconds <= 1 / RATES[0]:
        raise InputError(
            f"line {line}: Frame Time {word[:40]} is not a rate of {RATES[0]} to {RATES[1]} a second; give --source-fps"
        )
    last_digit = 10.0 ** -len(np.format_float_positional(seconds).partition(".")[2])
    slack = min(last_digit * 0.999, 0.05 * seconds) if last_digit < 2e-3 else 1e-9
    nearest = min(_COMMON_RATES, key=lambda rate: abs(1 / rate - seconds))
    return nearest if abs(1 / nearest - seconds) <= max(slack, 2e-5 * seconds) else 1 / seconds


def _read_hierarchy(text: str, *, whole: bool) -> list[Joint]:
    joints: list[Joint] = []
    open_joints: list[int] = []
    if len(text) > _MAX_HIERARCHY:
        raise InputError(f"the hierarchy is past the limit of {_MAX_HIERARCHY // MEGABYTE} MB")
    lines = [(line, content) for line, content in enumerate(text.split("\n"), 1) if content.strip()]
    line = 1
    for (line, content), (_, following) in pairwise([*lines, (0, "")]):
        # A name may hold braces: any, if its own brace is on the next line, and otherwise pairs of them.
        named = _NAMING.match(content) and following.lstrip().startswith("{")
        for statement in [content] if named else _STATEMENT.findall(content):
            keyword, *words = statement.split() or [""]
            keyword = keyword.lower()
            if keyword == "offset":
                words = _GLUED_MINUS.sub(" -", " ".join(words)).split()
            if keyword in ("root", "joint", "end"):
                if len(joints) == MAX_JOINTS or len(open_joints) == MAX_DEPTH:
                    raise InputError(f"line {line}: past the limit of {MAX_JOINTS} joints, nested {MAX_DEPTH} deep")
                if joints and not open_joints:
                    raise InputError(f"line {line}: a second skeleton begins; export one performer to a file")
                joints.append(Joint("" if keyword == "end" else " ".join(words), open_joints[-1] if joints else -1))
            elif keyword == "{" and joints and len(joints) - 1 not in open_joints:
                open_joints.append(len(joints) - 1)
            elif keyword == "}" and open_joints:
                open_joints.pop()
            elif keyword == "offset" and open_joints and len(words) == 3:
                joints[open_joints[-1]].offset = [number(word, line) for word in words]
            elif keyword == "channels" and open_joints:
                joints[open_joints[-1]].channels = _read_channels(words, line)
            elif keyword not in ("", "hierarchy"):
                raise InputError(f"line {line}: unexpected {statement.strip()[:40]!r} in the hierarchy")
    if not whole:
        raise InputError(f"line {line + 1}: there is no MOTION section; the file may be cut short, so export it again")
    if open_joints or not any(joint.channels for joint in joints):
        raise InputError(f"line {line}: the hierarchy is incomplete: a brace is unclosed, or no joint has channels")
    return joints


def _read_channels(words: list[str], line: int) -> list[str]:
    channels = [word.lower() for word in words[1:]]
    if (
        words[:1] != [str(len(set(channels)))]
        or words[0] != str(len(channels))
        or not all(map(_CHANNEL.fullmatch, channels))
    ):
        raise InputError(f"line {line}: CHANNELS needs a count and that many of Xposition ... Zrotation")
    return channels


def _read_rows(lines: list[str], first_line: int, width: int) -> Array:
    blocks = [np.empty((0, width))]
    for start in range(0, len(lines), _ROWS_AT_ONCE):
        block = [content.replace(", ", " ").replace(",", ".") for content in lines[start : start + _ROWS_AT_ONCE]]
        if not any(content.strip() for content in block):
            continue
        if not (values := _read_quickly(block)).size:
            block = [_GLUED_MINUS.sub(" -", content) for content in block]
            values = _read_quickly(block)
        sound = values.shape[1] == width and (np.abs(values) < MAX_VALUE).all()
        # The quick reader does not say where a fault is.
        blocks.append(values if sound else _read_slowly(block, first_line + start, width))
    return np.concatenate(blocks)


def _read_quickly(lines: list[str]) -> Array:
    try:
        return np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError:
        return np.empty((0, 0))


def _read_slowly(lines: list[str], first_line: int, width: int) -> Array:
    rows = []
    for line, content in enumerate(lines, first_line):
        if words := content.split():
            if len(words) != width:
                raise InputError(f"line {line}: {len(words)} numbers, but the hierarchy has {width} channels")
            rows.append([number(word, line) for word in words])
    return np.array(rows)
