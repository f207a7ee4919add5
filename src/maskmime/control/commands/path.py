"""`path`: a line on the floor, or one point to go to, perhaps with a height for the head."""

import cmath
import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.command import FOREVER, Command, Markers, Snapshot, Status, distance_off
from maskmime.control.commands.measuring import Measure, Outcome, SimulatedMotion
from maskmime.control.commands.reading import MAX_METRES, MAX_SPEED, WALKING_SPEED, ReadContext
from maskmime.control.trajectory import TOP_SPEED, RootState, VelocityCommand, limited
from maskmime.document import Node
from maskmime.geometry.rotations import Array
from maskmime.motion.writers.bundle import PATH_MARK
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

PREVIEW = 8
"""A path is kept by heading for where it will be in this many frames."""
_CATCH_UP = 0.9
"""m/s beyond the path's own speed."""
_ACCELERATION = 6.0
_TOLERANCE = 0.3
_END_TOLERANCE = 0.4
_MOST_DOTS = 300
_SLOWEST, _FASTEST = 0.8, 2.5
"""The speeds at which a character finds its own way, in m/s."""
_SPARE = 0.8
"""Seconds that it keeps in hand for stopping."""
NO_WAY = "no way through"


@dataclass(eq=False)
class PathCommand(Command):
    """Follow a line at even speed: with the head if there are heights for it, and otherwise with the root."""

    start: int
    end: int
    points: list[complex]
    heights: list[float] | None = None
    """The head's above the ground, at each point."""

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> "PathCommand":
        fields = node.fields(("points", "head_height", *["speed"] * (end == FOREVER)), ["points"])
        points = [complex(*point.numbers(MAX_METRES, 2)) for point in fields["points"].items()]
        if not points:
            fields["points"].fail("needs at least one point, such as [[2, 0]]")
        height = fields["head_height"].number(0, MAX_METRES) if "head_height" in fields else None
        heights = None if height is None else [height] * len(points)
        speed = fields["speed"].number(0.01, MAX_SPEED) if "speed" in fields else WALKING_SPEED
        if len(points) == 1:
            return GoToCommand(start, end, points, heights, speed if end == FOREVER else None)
        if end == FOREVER:
            end = start + max(1, round(sum(abs(b - a) for a, b in pairwise(points)) / speed * CONTROL_HZ))
        return cls(start, end, points, heights)

    def plan(self, intent: "Intent") -> None:
        intent.paths.append(self)

    def begin_at(self, position: complex) -> None:
        """Make a line of a single point, which means "go there"."""
        if len(self.points) == 1:
            self.points.insert(0, position)
            self.heights = self.heights and self.heights * 2

    @cached_property
    def _distances(self) -> list[float]:
        return list(accumulate((abs(b - a) + 1e-9 for a, b in pairwise(self.points)), initial=0.0))

    def _locate(self, time: int) -> tuple[int, float]:
        distances = self._distances
        along = distances[-1] * min(1.0, max(0.0, (time - self.start) / (self.end - self.start)))
        leg = min(bisect_right(distances, along), len(distances) - 1)
        return leg, (distances[leg] - along) / (distances[leg] - distances[leg - 1])

    def position(self, time: int) -> complex:
        if len(self.points) == 1:
            return self.points[0]
        leg, back = self._locate(time)
        return self.points[leg] + (self.points[leg - 1] - self.points[leg]) * back

    def height(self, time: int) -> float | None:
        if self.heights is None or len(self.points) == 1:
            return self.heights[0] if self.heights else None
        leg, back = self._locate(time)
        return self.heights[leg] + (self.heights[leg - 1] - self.heights[leg]) * back

    def velocity_command(self, time: int, root: RootState) -> VelocityCommand:
        pace = self._distances[-1] / (self.end - self.start) * CONTROL_HZ
        velocity = (self.position(time + PREVIEW) - root.position) * (CONTROL_HZ / PREVIEW)
        velocity = limited(velocity, min(pace + _CATCH_UP, TOP_SPEED))
        moving = abs(velocity) > max(0.05, min(0.5, 0.7 * pace)) and (pace > 0.01 or abs(velocity) > 0.6)
        return velocity, cmath.phase(velocity) if moving else root.facing, _ACCELERATION

    def withdrawn_at(self, end: int) -> Self | None:
        if not super().withdrawn_at(end):
            return None
        times = range(self.start, end + 1)
        heights = self.heights and [self.height(time) or 0 for time in times]
        return replace(self, end=end, points=[self.position(time) for time in times], heights=heights)

    def errors(self, body: Body, positions: Array, terrain: Terrain) -> Array:
        """The head's distance from the path in each of its frames; along the floor, if it gives no heights."""
        times = range(self.start + 1, self.end + 1)
        x, y, z = positions[times, body.index("head")].T
        points = np.array([self.position(time) for time in times])
        planar = np.abs(x + 1j * y - points)
        if not self.heights:
            return np.asarray(planar)
        return np.asarray(np.hypot(planar, z - terrain.height(points) - [self.height(time) for time in times]))

    def measure(self, motion: SimulatedMotion) -> Outcome:
        frames = np.arange(self.start + 1, self.end + 1)
        free = motion.free[frames, 0]
        if not free.any():
            return Outcome(self.label("path"), note="gave way to adapt")
        errors = self.errors(motion.body, motion.positions, motion.world.terrain)
        mean = Measure("head", errors[free].mean(), "m", _TOLERANCE)
        if not mean.met:
            return Outcome(self.label("path"), [mean._replace(detail=motion.obstacle(frames))])
        end = Measure("head at the end", errors[-1], "m", _END_TOLERANCE, motion.obstacle(frames[-CONTROL_HZ:]))
        return Outcome(self.label("path"), [mean], [end] if free[-1] else [])

    @property
    def _dot_spacing(self) -> int:
        return max(5, math.ceil((self.end - self.start) / _MOST_DOTS))

    def markers(self, terrain: Terrain) -> Markers:
        times = range(self.start, self.end + 1, self._dot_spacing)
        dots = ((self.position(time), self.height(time) or 0.01) for time in times)
        return [(PATH_MARK, self.start, self.end, at.real, at.imag, z + float(terrain.height(at))) for at, z in dots]

    def status(self, now: Snapshot) -> Status:
        points = np.array([self.position(time) for time in (*range(self.end, now.time, -self._dot_spacing), now.time)])
        dots = np.column_stack([points.real, points.imag, now.world.terrain.height(points) + 0.04])
        x, y, _ = now.positions[now.body.index("head") if self.heights else 0]
        off = distance_off(abs(complex(x, y) - points[-1]))
        return Status("path", off, dots[-1:], np.array([[x, y, dots[-1, 2]]]), dots[:-1])


@dataclass(eq=False)
class GoToCommand(PathCommand):
    """Go to one point. Where nothing can come in the way, that is a straight path; otherwise the planner navigates."""

    speed: float | None = None
    """By default, what gets there by its end."""
    facing: float | None = None
    """On arrival."""
    navigated: bool = False
    blocked: bool = False
    """The planner found no way through."""

    def pace(self, time: int, metres: float) -> float:
        """With so many left to go."""
        return self.speed or min(_FASTEST, max(_SLOWEST, metres / max(0.5, (self.end - time) / CONTROL_HZ - _SPARE)))

    def withdrawn_at(self, end: int) -> Self | None:
        return Command.withdrawn_at(self, end)

    def measure(self, motion: SimulatedMotion) -> Outcome:
        if not self.navigated:
            return super().measure(motion)
        if not motion.free[self.end, 0]:
            return Outcome(self.label("path"), note="gave way to adapt")
        error = self.errors(motion.body, motion.positions, motion.world.terrain)[-1]
        why = NO_WAY if self.blocked else motion.obstacle(np.arange(max(self.start, self.end - CONTROL_HZ), self.end))
        return Outcome(self.label("path"), [Measure("head at the end", error, "m", _END_TOLERANCE, why)])

    @property
    def _dot_spacing(self) -> int:
        return self.end - self.start + 1 if self.navigated else super()._dot_spacing
