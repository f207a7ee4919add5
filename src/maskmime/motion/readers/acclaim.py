"""Reads Acclaim's pair of files: an ASF skeleton and an AMC motion."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text
from maskmime.geometry.rotations import Array, euler_to_matrix
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers.numbers import MAX_VALUE, check_timing, number
from maskmime.motion.skeleton import MAX_DEPTH, MAX_JOINTS, Skeleton, SourceMotion

MAX_SKELETON_BYTES, MAX_BYTES = MEGABYTE, 512 * MEGABYTE
USUAL_RATE = 120
_FREEDOMS = ("rx", "ry", "rz", "tx", "ty", "tz", "l")


@dataclass
class Bone:
    """One entry of an ASF's bone data."""

    line: int
    vector: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    length: float = 0
    axis: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    axis_order: str = "xyz"
    freedoms: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)


@dataclass
class Rig:
    """The skeleton in an ASF file."""

    bones: dict[str, Bone]
    """Parents first."""
    degrees: bool


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    for line, content in enumerate(text.split("\n"), 1):
        if words := content.partition("#")[0].lower().split():
            yield line, words


def _vector(words: list[str], line: int) -> list[float]:
    if len(words) < 3:
        raise InputError(f"line {line}: expected three numbers")
    return [number(word, line) for word in words[:3]]


def _set(bone: Bone, keyword: str, words: list[str], line: int) -> None:
    if keyword in ("dof", "order"):
        if not set(words) <= set(_FREEDOMS) or len(set(words)) < len(words):
            raise InputError(f"line {line}: {keyword} takes each of {', '.join(_FREEDOMS)} at most once")
        bone.freedoms = words
    elif keyword == "direction":
        bone.vector = _vector(words, line)
    elif keyword == "length":
        bone.length = number(" ".join(words), line)
    elif keyword in ("axis", "orientation"):
        if words and sorted(words[-1]) == list("xyz"):
            bone.axis_order = words.pop()
        bone.axis = _vector(words, line) if words else bone.axis


def parse_asf(text: str) -> Rig:
    root, section, degrees, line = Bone(1), "", True, 0
    bones, bone = {"root": root}, root
    for line, (keyword, *words) in _statements(text):
        if keyword.startswith(":"):
            section = keyword
        elif section == ":units" and keyword == "angle":
            degrees = not "".join(words).startswith("rad")
        elif section == ":bonedata" and keyword == "begin":
            bone = Bone(line)
        elif section == ":bonedata" and keyword == "name":
            if bones.setdefault("".join(words), bone) is not bone or len(bones) > MAX_JOINTS:
                raise InputError(f"line {line}: a name is used twice, or there are over {MAX_JOINTS} bones")
        elif section in (":root", ":bonedata"):
            _set(root if section == ":root" else bone, keyword, words, line)
        elif section == ":hierarchy" and keyword not in ("begin", "end"):
            if unknown := [name for name in (keyword, *words) if name not in bones]:
                raise InputError(f"line {line}: no bone is called {unknown[0][:40]!r}")
            bones[keyword].children += words
    if not root.children:
        raise InputError(
            f"line {line}: no :hierarchy joins bones to the root; it may be cut short" if line else "the file is empty"
        )
    ordered, waiting = {}, [("root", 0)]
    while waiting:
        name, depth = waiting.pop()
        if name in ordered or depth > MAX_DEPTH:
            raise InputError(
                f"line {bones[name].line}: {name[:40]!r} has two parents, or is nested over {MAX_DEPTH} deep"
            )
        ordered[name] = bones[name]
        waiting += [(child, depth + 1) for child in reversed(bones[name].children)]
    return Rig(ordered, degrees)


def _read_frames(text: str, rig: Rig) -> tuple[Array, bool]:
    """A row a frame, with each bone's numbers in the rig's order; and whether angles are in degrees."""
    moving = {name: len(bone.freedoms) for name, bone in rig.bones.items() if bone.freedoms}
    values, degrees, count, line = array("d"), rig.degrees, 0, 0
    frame: dict[str, list[float]] = {}
    names: set[str] | None = None

    def finish() -> None:
        nonlocal names
        names = names or set(frame)
        if not frame or names != set(frame):
            raise InputError(f"line {line}: the frame that ends here lacks bones that others have; it may be cut short")
        for name, size in moving.items():
            values.extend(frame.get(name) or [0.0] * size)
        frame.clear()

    for line, (name, *words) in _statements(text):
        if moving.get(name) == len(words) and count:
            try:
                frame[name] = row = list(map(float, words))
            except ValueError:
                row = [math.nan]
            if not sum(map(abs, row)) < MAX_VALUE:
                frame[name] = [number(word, line) for word in words]
        elif name.startswith(":"):
            degrees = {":degrees": True, ":radians": False}.get(name, degrees)
        elif name.isdecimal() and not words:
            if count:
                finish()
            count += 1
        elif name not in rig.bones or words or not count:
            problem = f"{moving.get(name, 0)} numbers are needed for" if count and name in rig.bones else "unexpected"
            raise InputError(f"line {line}: {problem} {name[:40]!r}; check that the skeleton is this motion's")
    if not count:
        raise InputError("the file holds no frames")
    finish()
    return np.frombuffer(values).reshape(count, -1), degrees


def parse_amc(text: str, rig: Rig, hints: Hints = NO_HINTS) -> SourceMotion:
    rows, degrees = _read_frames(text, rig)
    check_timing(len(rows), fps := hints.source_fps or USUAL_RATE)
    names, bones = list(rig.bones), list(rig.bones.values())
    starts = np.cumsum([0, *(len(bone.freedoms) for bone in bones)])
    # A joint lies at the start of its bone, so the last bone of each chain needs a tip.
    parents = {child: joint for joint, bone in enumerate(bones) for child in bone.children}
    tree = [parents.get(name, -1) for name in names] + [joint for joint, bone in enumerate(bones) if not bone.children]
    offsets = np.array([np.multiply(bones[parent].vector, bones[parent].length * (parent > 0)) for parent in tree])

    def local(joint: int, rows: Array) -> tuple[Array, Array]:
        bone = bones[joint] if joint < len(bones) else Bone(0)
        columns = {freedom: starts[joint] + i for i, freedom in enumerate(bone.freedoms)}
        offset = np.tile(offsets[joint], (len(rows), 1))
        for axis, letter in enumerate("xyz"):
            offset[:, axis] += rows[:, columns[f"t{letter}"]] if f"t{letter}" in columns else 0
        # Rotations are listed in the order in which they apply, about the bone's own fixed axes.
        turns = [freedom for freedom in reversed(bone.freedoms) if freedom[0] == "r"]
        angles = rows[:, [columns[turn] for turn in turns]] * (math.radians(1) if degrees else 1)
        order = ["xyz".index(letter) for letter in reversed(bone.axis_order)]
        frame = euler_to_matrix(order, np.array([bone.axis])[:, order] * (math.radians(1) if rig.degrees else 1))[0]
        return offset, frame @ euler_to_matrix(["xyz".index(turn[1]) for turn in turns], angles) @ frame.T

    skeleton = Skeleton((*names, *[""] * (len(tree) - len(names))), tuple(tree), offsets)
    notes = () if hints.source_fps else ("the rate is a guess, since AMC states none",)
    return SourceMotion(skeleton, rows, fps, local, notes=notes)


def _skeleton_beside(path: Path) -> Path:
    found = {file.stem.lower(): file for file in path.parent.iterdir() if file.suffix.lower() == ".asf"}
    stem = path.stem.lower()
    prefixes = [name for name in found if stem.startswith(name) and not stem[len(name) :][:1].isalnum()]
    if not prefixes and len(found) != 1:
        raise InputError(f"{path}: no .asf beside it is named like it; name its skeleton with --skeleton")
    return found[max(prefixes or found, key=len)]


def read_amc(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    text = read_text(path, MAX_BYTES)
    skeleton_text = read_text(skeleton := hints.skeleton or _skeleton_beside(path), MAX_SKELETON_BYTES)
    with located(f"{path}: its skeleton {skeleton}"):
        rig = parse_asf(skeleton_text)
    with located(path):
        return parse_amc(text, rig, hints)
