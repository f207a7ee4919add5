"""How closely a take met its goals, and whether the character fell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import (
    AdaptCommand,
    Command,
    PathCommand,
    PoseCommand,
    SitCommand,
    SteerCommand,
    TextCommand,
    TrackCommand,
)
from maskmime.control.parts import LEGS
from maskmime.control.results.part_errors import free_of_adapting, streamed_gaps
from maskmime.control.spec import PLANAR, ROTATION
from maskmime.geometry.rotations import Array, heading, matrix_to_quat, norm, wrap_angle
from maskmime.world.seats import Seat
from maskmime.world.terrain import FLAT, Terrain

_LOWEST = {"pelvis": 0.3, "head": 0.4}
"""A character with either joint below this height, in metres, is on the floor."""
_UP = 0.8
_TOLERANCES = {"m": 0.15, "m/s": 0.2, "degrees": 30.0}
_PATH_TOLERANCE = 0.3
SEATED_WITHIN = 0.2
_RESTING = 0.12
"""How far above a seat the pelvis of someone on it is."""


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
    prompts: tuple[tuple[str, str], ...] = ()
    """Each prompt, and the behaviours that it was taken to ask for."""
    notes: tuple[str, ...] = ()
    """A line for each goal that there was no occasion to measure."""

    def __str__(self) -> str:
        lines = [f"text {prompt!r} read as: {reading}" for prompt, reading in self.prompts]
        for result in self.goals:
            size = (
                f"{result.error:.0f} degrees"
                if result.unit == "degrees"
                else f"{100 * result.error:.1f} c{result.unit}"
            )
            lines.append(f"{result.goal:<22} {result.measure:<18} off by {size}{'' if result.met else '  MISSED'}")
        return "\n".join([*lines, *self.notes, "no fall" if self.fell_at is None else f"FELL at {self.fell_at:.1f} s"])


def fallen(body: Body, positions: Array, terrain: Terrain = FLAT, margin: float = 0) -> Array:
    """In which frames the character is on the floor."""
    joints = positions[:, body.indices(*_LOWEST)]
    return np.asarray((joints[..., 2] - terrain.under(joints) - margin < list(_LOWEST.values())).any(1))


def seat_distance(seat: Seat, points: Array, above: float = _RESTING) -> Array:
    """How far points [..., 3] are from the nearest place on the seat: so high above it, and clear of its edges."""
    local = (points[..., 0] + 1j * points[..., 1] - seat.position) * np.exp(-1j * seat.facing)
    beyond = np.stack([np.abs(local.real) - seat.depth / 2 + 0.15, np.abs(local.imag) - seat.width / 2 + 0.15], -1)
    return np.asarray(np.hypot(norm(beyond.clip(min=0)), points[..., 2] - seat.ground - seat.height - above))


def speed_along(positions: Array, direction: float) -> float:
    x, y, _ = positions[-1, 0] - positions[0, 0]
    return float((x * math.cos(direction) + y * math.sin(direction)) * CONTROL_HZ / (len(positions) - 1))


def path_errors(body: Body, cue: PathCommand, positions: Array, terrain: Terrain) -> Array:
    """The head's distance from the path in each of its frames; along the floor, if the path gives no heights."""
    times = range(cue.start + 1, cue.end + 1)
    x, y, z = positions[times, body.index("head")].T
    points = np.array([cue.position(time) for time in times])
    planar, z = np.abs(x + 1j * y - points), z - terrain.height(points)
    return np.asarray(np.hypot(planar, z - [cue.height(time) for time in times]) if cue.heights else planar)


Measure = tuple[str, float, str]


def _joint_measures(
    body: Body, mask: Array, actual: tuple[Array, Array], wanted: tuple[Array, Array], free: Array
) -> list[Measure]:
    """Over the frames and joints [T, B] that are free of `adapt`."""
    measures = []
    distances = norm(actual[0] - wanted[0])
    angles = 2 * np.degrees(np.arccos(np.abs((matrix_to_quat(actual[1]) * wanted[1]).sum(-1)).clip(max=1)))
    for channel, errors, unit in ((PLANAR, distances, "m"), (ROTATION, angles, "degrees")):
        counted = free & mask[channel]
        links = np.flatnonzero(counted.any(0))
        if len(links) > 3:
            measures.append((f"{len(links)} joints", errors[counted].mean(), unit))
        else:
            measures += [(body.names[link], errors[counted[:, link], link].mean(), unit) for link in links]
    return measures


def _steer_measures(cue: SteerCommand, end: int, positions: Array, facings: Array, free: Array) -> list[Measure]:
    # The first part, up to two seconds, is left for turning and getting up to speed.
    frames = np.arange(cue.start + min(2 * CONTROL_HZ, (end - cue.start) // 2), end + 1)
    if len(frames := frames[free[frames, 0]]) < 2:
        return []
    off = np.abs(wrap_angle(facings[frames] - cue.command()[1])).mean()
    runs = [run for run in np.split(frames, 1 + np.flatnonzero(np.diff(frames) > 1)) if len(run) > 1]
    covered = sum(speed_along(positions[run], cue.direction) * (len(run) - 1) for run in runs)
    speed = covered / max(1, sum(len(run) - 1 for run in runs))
    return [("speed", abs(speed - cue.speed), "m/s"), ("facing", math.degrees(off), "degrees")]


def _measure(
    body: Body, cue: Command, positions: Array, rotations: Array, facings: Array, terrain: Terrain, free: Array
) -> tuple[str, list[Measure]]:
    end = min(cue.end, len(positions) - 1)
    span, played = f"{cue.start / CONTROL_HZ:.4g}-{end / CONTROL_HZ:.4g} s", slice(cue.start + 1, end + 1)
    if isinstance(cue, SteerCommand):
        return f"steer {span}", _steer_measures(cue, end, positions, facings, free)
    if isinstance(cue, PathCommand):
        errors = path_errors(body, cue, positions, terrain)[free[played, 0]]
        return f"path {span}", [("head", errors.mean(), "m")] if len(errors) else []
    if isinstance(cue, PoseCommand):
        held = slice(cue.arrival, end + 1)
        label = f"reach {span}" if cue.is_reach else f"keyframe {end / CONTROL_HZ:.4g} s"
        return label, _joint_measures(
            body, cue.mask, (positions[held], rotations[held]), (cue.in_world(terrain), cue.quats), free[held]
        )
    if isinstance(cue, SitCommand):
        joints = ("pelvis", "head") if cue.lie else ("pelvis",)
        distances = seat_distance(cue.seat, positions[end, body.indices(*joints)]).tolist()
        return f"{'lie' if cue.lie else 'sit'} {span}", [(*pair, "m") for pair in zip(joints, distances, strict=True)]
    if isinstance(cue, TextCommand):
        return "", []
    if isinstance(cue, AdaptCommand):
        gaps = streamed_gaps(body, cue, positions, facings)
        return f"adapt {span}", [(", ".join(cue.parts), gaps.tracking, "m")] if gaps else []
    rows = slice(1, end - cue.start + 1)
    actual, wanted = (positions[played], rotations[played]), (cue.asked_positions[rows], cue.asked_quats[rows])
    return f"follow {span}", _joint_measures(body, cue.mask, actual, wanted, free[played])


def _lying_on_purpose(body: Body, cue: Command, terrain: Terrain) -> Array:
    """The frames in which a clip that leads the whole body is itself on the floor."""
    if isinstance(cue, TrackCommand) and cue.quats[0, 0].any():
        return cue.start + np.flatnonzero(fallen(body, cue.positions, terrain, margin=0.15))
    if isinstance(cue, AdaptCommand) and cue.streamed and cue.chosen[LEGS].all():
        positions = body.kinematics(np.array([qpos for _, qpos in cue.streamed.values()]))[0]
        return np.asarray(np.array(list(cue.streamed))[fallen(body, positions, terrain, margin=0.15)])
    return np.zeros(0, int)


def make_report(body: Body, cues: Sequence[Command], qpos: Array, terrain: Terrain) -> Report:
    positions, rotations = body.kinematics(qpos)
    facings = heading(rotations[:, 0])
    down, results, notes = fallen(body, positions, terrain), [], []
    free = free_of_adapting(body, [cue for cue in cues if isinstance(cue, AdaptCommand)], len(qpos))
    for cue in cues:
        label, measures = _measure(body, cue, positions, rotations, facings, terrain, free)
        for name, error, unit in measures:
            tolerance = {PathCommand: _PATH_TOLERANCE, SitCommand: SEATED_WITHIN}.get(type(cue), _TOLERANCES[unit])
            results.append(GoalResult(label, name, float(error), unit, bool(error <= tolerance)))
        if label and not measures:
            notes.append(f"{label:<22} {'never blended in' if isinstance(cue, AdaptCommand) else 'gave way to adapt'}")
        # Lying down where a clip does is no fall.
        lying = _lying_on_purpose(body, cue, terrain)
        down[lying[lying < len(down)]] = False
    # Nor is starting on the floor, for a character that then gets up.
    up = np.maximum.accumulate(positions[:, 0, 2] - terrain.under(positions[:, 0]) > _UP)
    down &= up | ~down[0] | ~up[-1]
    prompts = tuple(
        (cue.prompt, str(cue.reading)) for cue in cues if isinstance(cue, TextCommand | AdaptCommand) and cue.prompt
    )
    return Report(tuple(results), float(down.argmax() / CONTROL_HZ) if down.any() else None, prompts, tuple(notes))
