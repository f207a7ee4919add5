"""What a user can say about a motion file, in place of a guess."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.document import Node, from_data, read_document
from maskmime.geometry.rotations import Array
from maskmime.motion.skeleton import RATES

FORMAT_VERSION = 1
AXES: dict[str, Array] = {
    sign + letter: axis * (1 if sign == "+" else -1)
    for letter, axis in zip("xyz", np.eye(3), strict=True)
    for sign in "+-"
}
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "dm": 0.1, "in": 0.0254, "ft": 0.3048, "cmu": 0.0254 / 0.45}
ROLES = (
    "head",
    *(
        f"{side}_{role}"
        for side in ("left", "right")
        for role in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
    ),
)

HintSource = str | Path | Mapping[str, Any] | None


@dataclass(frozen=True)
class Hints:
    """What is known about a motion file. Whatever is None is guessed."""

    up: str | None = None
    facing: str | None = None
    unit: float | None = None
    """In metres."""
    floor: float | None = None
    """In the file's unit, along its up axis."""
    rest: str | None = None
    first_frame: str | None = None
    source_fps: float | None = None
    skeleton: Path | None = None
    joints: Mapping[str, str] = field(default_factory=dict)
    fallback_fps: float | None = None
    """For a file that should state its rate and does not."""
    quaternion: str | None = None
    """The order of a robot CSV's."""
    animation: str | None = None
    """The name of one among a file's several."""
    tilt: str | None = None
    root_motion: str | None = None
    joint_order: str | None = None
    """Of a robot's hinges, in a file that does not name them."""
    head_point: str | None = None
    """What a headset recording's head position is of."""
    hand_pose: str | None = None
    """What a headset recording's hand rotations are of."""


NO_HINTS = Hints()


def _axis(node: Node) -> str:
    word = node.text().strip().lower()
    if (signed := word if word[:1] in "+-" else f"+{word}") not in AXES:
        node.fail(f"unknown axis {word[:40]!r}; choose from {', '.join(AXES)}")
    return signed


def _unit(node: Node) -> float:
    if isinstance(node.value, str) and node.value.strip()[:1].isalpha():
        return UNITS[node.choice("unit", list(UNITS))]
    return node.number(1e-6, 1e3)


def parse_hints(node: Node, folder: Path, base: Hints = NO_HINTS) -> Hints:
    """What the node gives replaces what `base` has."""
    node.check_version(FORMAT_VERSION)
    readers: dict[str, Callable[[Node], object]] = {
        "up": _axis,
        "facing": _axis,
        "unit": _unit,
        "floor": lambda node: node.number(-1e9, 1e9),
        "rest": lambda node: node.choice("rest pose", ("t", "a", "none")),
        "first_frame": lambda node: node.choice("choice", ("keep", "drop")),
        "source_fps": lambda node: node.number(*RATES),
        "skeleton": lambda node: folder / node.text(),
        "quaternion": lambda node: node.choice("order", ("wxyz", "xyzw")),
        "animation": Node.text,
        "tilt": lambda node: node.choice("choice", ("keep", "level")),
        "root_motion": lambda node: node.choice("choice", ("keep", "rebuild")),
        "joint_order": lambda node: node.choice("order", ("mujoco", "isaaclab")),
        "head_point": lambda node: node.choice("point", ("eyes", "joint")),
        "hand_pose": lambda node: node.choice("pose", ("grip", "aim", "palm", "skeleton", "none")),
        "joints": lambda node: {role: name.text() for role, name in node.fields(ROLES, noun="role").items()},
    }
    fields = node.fields((*readers, "format_version"))
    given: dict[str, Any] = {key: read(fields[key]) for key, read in readers.items() if key in fields}
    return replace(base, **given)


def load_hints(source: HintSource | Hints) -> Hints:
    """From a mapping file, or the same keys as plain data."""
    if source is None or isinstance(source, Hints):
        return source or NO_HINTS
    if isinstance(source, str | Path):
        return parse_hints(read_document(Path(source)), Path(source).parent)
    return parse_hints(from_data(source, "mapping"), Path())
