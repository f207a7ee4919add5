"""Reads BVH files."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from maskmime.errors import InputError
from maskmime.files import MEGABYTE, read_text
from maskmime.geometry.kinematics import forward_kinematics
from maskmime.geometry.rotations import Array, about_axis
from maskmime.motion.skeleton import SourceMotion

MAX_BYTES = 512 * MEGABYTE
MAX_JOINTS = 1024
MAX_DEPTH = 64
MAX_SECONDS = 3600
MAX_VALUE = 1e9
RATES = (1, 2000)

_CHANNEL = re.compile(r"[xyz](position|rotation)")
_HEADER = re.compile(r"\s*frames\s*:\s*(\S+)\s+frame\s+time\s*:\s*(\S+)", re.IGNORECASE)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> SourceMotion:
    text = read_text(path, MAX_BYTES)
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> SourceMotion:
    if not re.match(r"\s*hierarchy\b", text, re.IGNORECASE):
        raise InputError(
            "line 1: not a BVH file: it must begin with HIERARCHY" if text.strip() else "the file is empty"
        )
    divide = re.search(r"^[ \t]*motion[ \t]*$", text, re.IGNORECASE | re.MULTILINE)
    if not divide:
        raise InputError("there is no MOTION section; the file may be cut short, so export it again")
    joints = _read_hierarchy(text[: divide.start()])
    header = _HEADER.match(text, divide.end())
    if not header:
        line = text.count("\n", 0, divide.end()) + 2
        raise InputError(f"line {line}: expected 'Frames:' and 'Frame Time:' after MOTION")
    line = text.count("\n", 0, header.end()) + 1
    frames, frame_time = _number(header[1], line - 1), _number(header[2], line)
    if not 1 / RATES[1] <= frame_time <= 1 / RATES[0]:
        raise InputError(f"line {line}: Frame Time {header[2]} is not a rate of {RATES[0]} to {RATES[1]} a second")
    if (frames - 1) * frame_time > MAX_SECONDS + 1:
        raise InputError(f"line {line - 1}: longer than the limit of {MAX_SECONDS} s; split the take")
    values = _read_rows(text[header.end() :], line, sum(len(joint.channels) for joint in joints))
    if len(values) != frames:
        raise InputError(f"line {line - 1}: the header says {header[1]} frames, but {len(values)} rows follow")
    rate = 1 / frame_time
    return _pose(joints, values, round(rate) if abs(rate - round(rate)) < 2e-4 * rate else rate)


def _number(word: str, line: int) -> float:
    try:
        value = float(word.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_VALUE:
        raise InputError(f"line {line}: {word[:40]!r} is not a finite number under {MAX_VALUE:g}")
    return value


def _read_hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints: list[int] = []
    for line, content in enumerate(text.split("\n"), 1):
        for statement in re.split(r"([{}])", content):
            keyword, *words = statement.split() or [""]
            keyword = keyword.lower()
            if keyword in ("root", "joint", "end"):
                if len(joints) == MAX_JOINTS or len(open_joints) == MAX_DEPTH:
                    raise InputError(f"line {line}: past the limit of {MAX_JOINTS} joints, nested {MAX_DEPTH} deep")
                if joints and not open_joints:
                    raise InputError(f"line {line}: a second skeleton begins; export one performer to a file")
                joints.append(_Joint("" if keyword == "end" else " ".join(words), open_joints[-1] if joints else -1))
            elif keyword == "{" and joints and len(joints) - 1 not in open_joints:
                open_joints.append(len(joints) - 1)
            elif keyword == "}" and open_joints:
                open_joints.pop()
            elif keyword == "offset" and open_joints and len(words) == 3:
                joints[open_joints[-1]].offset = [_number(word, line) for word in words]
            elif keyword == "channels" and open_joints:
                joints[open_joints[-1]].channels = _read_channels(words, line)
            elif keyword not in ("", "hierarchy"):
                raise InputError(f"line {line}: unexpected {statement.strip()[:40]!r} in the hierarchy")
    if open_joints or not any(joint.channels for joint in joints):
        raise InputError("the hierarchy is incomplete: a brace is unclosed, or no joint has channels")
    return joints


def _read_channels(words: list[str], line: int) -> list[str]:
    channels = [word.lower() for word in words[1:]]
    if words[:1] != [str(len(channels))] or not all(map(_CHANNEL.fullmatch, channels)):
        raise InputError(f"line {line}: CHANNELS needs a count and that many of Xposition ... Zrotation")
    return channels


def _read_rows(text: str, first_line: int, width: int) -> Array:
    lines = text.replace(",", ".").split("\n")
    if sum(1 for content in lines if content.strip()) < 2:
        raise InputError(f"line {first_line}: a motion needs at least two frames")
    try:
        values = np.loadtxt(lines, ndmin=2, comments=None)
        if values.shape[1] == width and (np.abs(values) < MAX_VALUE).all():
            return values
    except ValueError:
        pass
    # The quick reader does not say where the fault is.
    rows = []
    for line, content in enumerate(lines, first_line):
        if words := content.split():
            if len(words) != width:
                raise InputError(f"line {line}: {len(words)} numbers, but the hierarchy has {width} channels")
            rows.append(np.array([_number(word, line) for word in words]))
    return np.array(rows)


def _pose(joints: list[_Joint], values: Array, fps: float) -> SourceMotion:
    rest = np.array([joint.offset for joint in joints])
    offsets = np.tile(rest, (len(values), 1, 1))
    local = np.tile(np.eye(3), (len(values), len(joints), 1, 1))
    columns = iter(values.T)
    for index, joint in enumerate(joints):
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offsets[:, index, axis] = next(columns)
            else:
                local[:, index] = local[:, index] @ about_axis(axis, np.radians(next(columns)))
    parents = tuple(joint.parent for joint in joints)
    positions, rotations = forward_kinematics(parents, offsets, local)
    return SourceMotion(tuple(joint.name for joint in joints), parents, rest, positions, rotations, fps)
