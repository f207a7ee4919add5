"""The routes and the reaches of many steady characters at once, as a `Planner` would work them out for each.

Shapes: N characters, S of them that are planned here, K goal slots.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.planning import reach
from maskmime.control.planning.full_planner import MAX_FACING_LAG, MAX_LAG
from maskmime.control.planning.goal_buffer import ARM_LENGTH, ARM_SIGHT, RUN, idle_time
from maskmime.control.planning.planner import RouteMemory
from maskmime.control.planning.reach import SteadyReach
from maskmime.control.planning.routing import HOPS
from maskmime.control.spec import ARM_SLOTS, GOALS_AHEAD, KEYFRAME_HORIZON, ROTATION, ROUTE_AHEAD, ROUTE_SLOTS
from maskmime.control.trajectory import ACCELERATION, TURN_RATE, RootState
from maskmime.geometry.rotations import Array, wrap_angle

Rows = slice | Array
_STEERED = np.array([1, *ROUTE_AHEAD]) / CONTROL_HZ
_SHOWN = np.array([HOPS.index(ahead) for ahead in (1, *ROUTE_AHEAD)])
_BEGUN = np.array([0, *HOPS[:-1]])
_HOP_SECONDS = ((HOPS - _BEGUN) / CONTROL_HZ).tolist()
_HOP_AT = np.array([HOPS.index(ahead) + 1 if ahead in HOPS else 0 for ahead in range(HOPS[-1] + 1)])
_KNOWN = np.array([0, *HOPS])


def _planar(rows: Array) -> Array:
    return np.asarray(rows[..., 0] + 1j * rows[..., 1])


def _limited(vectors: Array, length: Array | float) -> Array:
    return np.asarray(vectors * (length / np.maximum(abs(vectors), length)))


def _turn(start: Array, end: Array, most: Array | float) -> Array:
    return np.asarray(np.maximum(-most, np.minimum(most, wrap_angle(end - start))))


class Roots(NamedTuple):
    """Arrays of `RootState`."""

    position: Array
    velocity: Array
    facing: Array

    def after(self, seconds: Array | float, velocity: Array, facing: Array) -> "Roots":
        change = _limited(velocity - self.velocity, ACCELERATION * seconds)
        position = self.position + self.velocity * seconds + change * (seconds - abs(change) / (2 * ACCELERATION))
        return Roots(position, self.velocity + change, self.facing + _turn(self.facing, facing, TURN_RATE * seconds))


class BatchedPlanner:
    """Writes goals into the graph's `inputs`, and keeps the memory of each planner that it stands in for."""

    def __init__(self, inputs: Mapping[str, Array]) -> None:
        self._inputs = inputs
        count = len(inputs["qpos"])
        self._roots = Roots(np.zeros(count, complex), np.zeros(count, complex), np.zeros(count))
        self._headings = np.zeros(count, complex)
        self.idle_since = np.zeros(count)

    def remember(self, who: int, memory: RouteMemory) -> None:
        root, self._headings[who], self.idle_since[who] = memory
        for values, value in zip(self._roots, root, strict=True):
            values[who] = value

    def memory(self, who: int) -> RouteMemory:
        root = RootState(*(values.item(who) for values in self._roots))
        return RouteMemory(root, self._headings.item(who), int(self.idle_since[who]))

    def _start(self, rows: Rows, qpos: Array) -> Roots:
        here, facing = _planar(qpos), 2 * np.arctan2(qpos[:, 6], qpos[:, 3])
        last = self._roots
        position = here + _limited(last.position[rows] - here, MAX_LAG)
        return Roots(position, last.velocity[rows], facing + _turn(facing, last.facing[rows], MAX_FACING_LAG))

    def _show(self, rows: Rows, route: Roots) -> None:
        """A route [S, 3]: in the next frame, and then at `ROUTE_AHEAD`."""
        self._inputs["goal_pos"][rows, ROUTE_SLOTS, 0, :2] = route.position[:, 1:, None].view(float)
        self._inputs["goal_facing"][rows, ROUTE_SLOTS] = np.exp(1j * route.facing[:, 1:, None]).view(float)
        for kept, values in zip(self._roots, route, strict=True):
            kept[rows] = values[:, 0]
        self._headings[rows] = route.velocity[:, 1]

    def steer(self, time: int, rows: Rows, qpos: Array, commands: Sequence[tuple[complex, float]]) -> None:
        """Given each one's `Planner.steady_command`."""
        velocities, facings = np.array(commands, complex).T[..., None]
        root = Roots(*(values[:, None] for values in self._start(rows, qpos)))
        route = root.after(_STEERED, velocities, np.where(np.isnan(facings), root.facing, facings.real))
        self._show(rows, route)
        self.idle_since[rows] = since = np.where(route.velocity[:, 1] == 0, self.idle_since[rows], time)
        inputs = self._inputs
        inputs["idle_time"][rows, 0] = idle_time(time - since, inputs["noise"][rows]) if since.min() < time else 0

    def reach(self, time: int, rows: Array, qpos: Array, reaches: Sequence[SteadyReach]) -> None:
        """Given each one's `Planner.steady_reach`. The route is `Approach.velocity_command`'s."""
        spots, points, *numbers = np.array(reaches, complex).T
        heights, facings, arrivals, links = (values.real for values in numbers)
        left = (arrivals - time).astype(int)
        seconds = (left - _BEGUN[:, None]) / CONTROL_HZ
        spans, may_wait = np.maximum(seconds - reach.SETTLING, reach.LEAST_SECONDS), seconds > reach.WAITING
        is_free = np.isnan(facings)
        near = np.where(is_free, reach.NEAR_UNFACED, reach.NEAR)
        hops = [root := self._start(rows, qpos)]
        for duration, span, could_wait, any_could in zip(_HOP_SECONDS, spans, may_wait, may_wait.any(1), strict=True):
            way = spots - root.position
            velocity = _limited(way / span, reach.BRISK)
            facing = np.where(abs(way) > near, np.arctan2(way.imag, way.real), np.where(is_free, root.facing, facings))
            if any_could:
                waits = could_wait & (abs(velocity) < reach.STROLL) & (abs(root.velocity) < reach.STILL)
                velocity[waits], facing[waits] = 0, root.facing[waits]
            hops.append(root := root.after(duration, velocity, facing))
        route = Roots(*(np.array(values).T for values in zip(*hops, strict=True)))
        self._show(rows, Roots(*(values.take(_SHOWN + 1, 1) for values in route)))
        self.idle_since[rows] = time
        route.position[:, 0] = _planar(qpos)
        self._show_targets(rows, links.astype(int), points, heights, left, route.position)

    def _show_targets(self, rows: Array, links: Array, points: Array, heights: Array, left: Array, way: Array) -> None:
        """As `GoalBuffer.set_poses`. `way` [S, *] is where each root is, and then its route at the `HOPS`."""
        ahead = np.empty((len(rows), ARM_SLOTS.stop), int)
        ahead[:, :-1], ahead[:, -1] = GOALS_AHEAD, left
        shown = left[:, None] <= ahead
        shown[:, -1] = is_keyframe = (left > 0) & (left <= KEYFRAME_HORIZON)
        hops = _HOP_AT.take(ahead, mode="clip")
        offsets = points[:, None] - way[np.arange(len(rows))[:, None], hops]
        distances = abs(offsets)
        excess = distances - ARM_LENGTH - (ahead - _KNOWN[hops]) * RUN
        shown &= excess <= ARM_SIGHT - ARM_LENGTH
        places = points[:, None] - offsets * (np.maximum(excess, 0) / np.maximum(distances, ARM_LENGTH))
        inputs = self._inputs
        inputs["goal_pos"][rows, ARM_SLOTS, links, :2] = places[..., None].view(float)
        inputs["goal_pos"][rows, ARM_SLOTS, links, 2] = heights[:, None]
        inputs["goal_mask"][rows, ARM_SLOTS, :ROTATION, links] = shown[..., None]
        inputs["goal_time"][rows[is_keyframe], ARM_SLOTS.stop - 1] = left[is_keyframe] / CONTROL_HZ
