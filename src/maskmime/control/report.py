"""How closely a take met its goals, and whether the character fell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.cues import Cue, Following, Hold, Steering, Walkway
from maskmime.control.graph import PLANAR, ROTATION
from maskmime.geometry.rotations import Array, heading, matrix_to_quat, norm, wrap_angle

_LOWEST = {"pelvis": 0.3, "head": 0.4}
"""A character with either joint below this height, in metres, is on the floor."""
_TOLERANCES = {"m": 0.15, "m/s": 0.2, "degrees": 30.0}
_PATH_TOLERANCE = 0.3


@dataclass(frozen=True)
class GoalResult:
    """One measure of one goal."""

    goal: str
    """Its kind and time, such as "reach 8-11 s"."""
    measure: str
    error: float
    unit: str
    """"m", "m/s" or "degrees"."""
    met: bool


@dataclass(frozen=True)
class Report:
    goals: tuple[GoalResult, ...]
    fell_at: float | None
    """The time in seconds of the first fall, if there was one."""

    def __str__(self) -> str:
        lines = []
        for result in self.goals:
            size = (
                f"{result.error:.0f} degrees"
                if result.unit == "degrees"
                else f"{100 * result.error:.1f} c{result.unit}"
            )
            lines.append(f"{result.goal:<22} {result.measure:<18} off by {size}{'' if result.met else '  MISSED'}")
        return "\n".join([*lines, "no fall" if self.fell_at is None else f"FELL at {self.fell_at:.1f} s"])


def fallen(body: Body, positions: Array, margin: float = 0) -> Array:
    """In which frames the character is on the floor."""
    return np.asarray((positions[:, body.indices(*_LOWEST), 2] - margin < list(_LOWEST.values())).any(1))


def speed_along(positions: Array, direction: float) -> float:
    x, y, _ = positions[-1, 0] - positions[0, 0]
    return float((x * math.cos(direction) + y * math.sin(direction)) * CONTROL_HZ / (len(positions) - 1))


def path_errors(body: Body, cue: Walkway, positions: Array) -> Array:
    """The head's distance from the path in each of its frames; along the floor, if the path gives no heights."""
    times = range(cue.start + 1, cue.end + 1)
    x, y, z = positions[times, body.index("head")].T
    planar = np.abs(x + 1j * y - [cue.position(time) for time in times])
    return np.asarray(np.hypot(planar, z - [cue.height(time) for time in times]) if cue.heights else planar)


Measure = tuple[str, float, str]


def _joint_measures(body: Body, mask: Array, actual: tuple[Array, Array], wanted: tuple[Array, Array]) -> list[Measure]:
    measures = []
    distances = norm(actual[0] - wanted[0])
    angles = 2 * np.degrees(np.arccos(np.abs((matrix_to_quat(actual[1]) * wanted[1]).sum(-1)).clip(max=1)))
    for channel, errors, unit in ((PLANAR, distances, "m"), (ROTATION, angles, "degrees")):
        links = np.flatnonzero(mask[channel])
        if len(links) > 3:
            measures.append((f"{len(links)} joints", errors[:, links].mean(), unit))
        else:
            measures += [(body.names[link], errors[:, link].mean(), unit) for link in links]
    return measures


def _measure(body: Body, cue: Cue, positions: Array, rotations: Array) -> tuple[str, list[Measure]]:
    end = min(cue.end, len(positions) - 1)
    span = f"{cue.start / CONTROL_HZ:.4g}-{end / CONTROL_HZ:.4g} s"
    if isinstance(cue, Steering):
        # The first part, up to two seconds, is left for turning and getting up to speed.
        settled = slice(cue.start + min(2 * CONTROL_HZ, (end - cue.start) // 2), end + 1)
        off = np.abs(wrap_angle(heading(rotations[settled, 0]) - cue.command()[1])).mean()
        speed = abs(speed_along(positions[settled], cue.direction) - cue.speed)
        return f"steer {span}", [("speed", speed, "m/s"), ("facing", math.degrees(off), "degrees")]
    if isinstance(cue, Walkway):
        return f"path {span}", [("head", path_errors(body, cue, positions).mean(), "m")]
    if isinstance(cue, Hold):
        held = slice(cue.arrival, end + 1)
        label = f"reach {span}" if cue.is_reach else f"keyframe {end / CONTROL_HZ:.4g} s"
        return label, _joint_measures(body, cue.mask, (positions[held], rotations[held]), (cue.positions, cue.quats))
    played, rows = slice(cue.start + 1, end + 1), slice(1, end - cue.start + 1)
    wanted = cue.asked_positions[rows], cue.asked_quats[rows]
    return f"follow {span}", _joint_measures(body, cue.mask, (positions[played], rotations[played]), wanted)


def make_report(body: Body, cues: Sequence[Cue], qpos: Array) -> Report:
    positions, rotations = body.kinematics(qpos)
    down, results = fallen(body, positions), []
    for cue in cues:
        label, measures = _measure(body, cue, positions, rotations)
        for name, error, unit in measures:
            tolerance = _PATH_TOLERANCE if isinstance(cue, Walkway) else _TOLERANCES[unit]
            results.append(GoalResult(label, name, float(error), unit, bool(error <= tolerance)))
        if isinstance(cue, Following) and cue.quats[0, 0].any():
            # Lying down where the clip does is no fall.
            span = down[cue.start : cue.end + 1]
            span &= ~fallen(body, cue.positions[: len(span)], margin=0.15)
    return Report(tuple(results), float(down.argmax() / CONTROL_HZ) if down.any() else None)
