"""The goals that are active in a live scene: where each is, and how far off."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskmime import LiveScene
from maskmime.body import CONTROL_HZ
from maskmime.control.commands.base import (
    TOP_SPEED,
    AdaptCommand,
    Command,
    PathCommand,
    PoseCommand,
    SitCommand,
    SteerCommand,
    TextCommand,
    TrackCommand,
)
from maskmime.control.results.part_errors import part_gaps
from maskmime.control.results.report import seat_distance
from maskmime.control.spec import KEYFRAME_HORIZON, PLANAR
from maskmime.geometry.rotations import Array, heading, norm
from maskmime.world import World

_NOWHERE = np.zeros((0, 3))
_MOST_MARKED = 6
_MOST_DOTS = 200


class Gap(NamedTuple):
    goal: str
    off: str
    """How far, in words."""
    wanted: Array = _NOWHERE
    """[K, 3]: where some joints are to be."""
    actual: Array = _NOWHERE
    dots: Array = _NOWHERE
    """The rest of a path."""
    velocity: complex | None = None
    ghost: tuple[Array, Array] | None = None
    """A clip's joints and their quaternions."""


def _length(metres: float) -> str:
    return f"{100 * metres:.0f} cm off" if metres < 1 else f"{metres:.1f} m off"


class InspectedScene(LiveScene):
    """Adds what the page draws."""

    @property
    def world(self) -> World:
        return self._scene.world

    @property
    def frames_opened(self) -> int:
        """The length of the scene that it was opened with, until it is given a goal."""
        return self._script.frames

    @cached_property
    def _trail(self) -> deque[complex]:
        return deque(maxlen=CONTROL_HZ + 1)

    def step(self) -> None:
        super().step()
        self._trail.append(complex(*self.qpos[:2]))

    def gaps(self, positions: Array, rotations: Array) -> Iterator[Gap]:
        """From the present pose's kinematics."""
        time = self._cast.time
        for cue in self._director.cues:
            if cue.start < time <= cue.end and (gap := self._gap(cue, time, positions, rotations)):
                yield gap

    def _gap(self, cue: Command, time: int, positions: Array, rotations: Array) -> Gap | None:
        names, terrain = self._body.names, self.world.terrain
        if isinstance(cue, SteerCommand):
            wanted, trail = cue.command()[0], self._trail
            miss = abs((trail[-1] - trail[0]) * CONTROL_HZ / max(1, len(trail) - 1) - wanted)
            goal = f"steer {min(cue.speed, TOP_SPEED):.1f} m/s at {math.degrees(cue.direction):.0f}°"
            return Gap(goal, f"{miss:.1f} m/s off", velocity=wanted)
        if isinstance(cue, PathCommand):
            times = range(cue.end, time, -max(5, (cue.end - cue.start) // _MOST_DOTS))
            points = np.array([cue.position(frame) for frame in (*times, time)])
            dots = np.column_stack([points.real, points.imag, terrain.height(points) + 0.04])
            leader = positions[names.index("head") if cue.heights else 0]
            off = _length(abs(complex(*leader[:2]) - points[-1]))
            return Gap("path", off, dots[-1:], np.array([[*leader[:2], dots[-1, 2]]]), dots[:-1])
        if isinstance(cue, PoseCommand | TrackCommand):
            return self._joint_gap(cue, time, positions)
        if isinstance(cue, SitCommand):
            seat, distance = cue.seat, float(seat_distance(cue.seat, positions[0]))
            perch = np.array([[seat.perch.real, seat.perch.imag, seat.ground + seat.height + 0.03]])
            return Gap(f"{'lie' if cue.lie else 'sit'} on the {seat.kind}", _length(distance), perch, positions[:1])
        if isinstance(cue, TextCommand):
            return Gap(f"“{cue.prompt}”", "" if cue.prompt == str(cue.reading) else f"read as {cue.reading}")
        assert isinstance(cue, AdaptCommand)
        goal = f"{', '.join(cue.parts).replace('_', ' ')}: {f'“{cue.prompt}”' if cue.prompt else 'clip'}"
        if not (adaptation := self._director.adaptation):
            return Gap(goal, "waits")
        pose, facing = adaptation.ref_qpos[:1], heading(rotations[:1])
        with np.errstate(invalid="ignore"):
            return Gap(goal, _length(part_gaps(self._body, positions[None], facing, pose, cue.chosen[None]).tracking))

    def _joint_gap(self, cue: PoseCommand | TrackCommand, time: int, positions: Array) -> Gap | None:
        links, ghost = np.flatnonzero(cue.mask[PLANAR]), None
        if isinstance(cue, TrackCommand):
            goal, wanted = "clip", cue.asked_positions[time - cue.start]
            ghost = None if cue.qpos is None else (wanted, cue.asked_quats[time - cue.start])
        elif len(links) and cue.arrival - time <= KEYFRAME_HORIZON:
            goal = self._body.names[links[0]].replace("_", " ") if len(links) == 1 else f"{len(links)} joints"
            wanted = cue.in_world(self.world.terrain)
        else:
            return None
        off, marked = (
            _length(norm(wanted - positions)[links].mean()),
            links[: len(links) * (len(links) <= _MOST_MARKED)],
        )
        return Gap(goal, off, wanted[marked], positions[marked], ghost=ghost)
