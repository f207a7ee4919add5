"""The way from one point to another among obstacles: the cheapest over a grid, pulled straight.

A step costs its length, and more the nearer it comes to an edge, so a way keeps to the middle of a gap. An edge that is
higher than a step cannot be crossed, and a lower one costs as much as a few metres of going round.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array
from maskmime.world.obstacles import Footprint, clearance, overlapping
from maskmime.world.world import STEP_HEIGHT

BERTH = 0.65
"""Metres from an edge beyond which a walker pays no heed to it."""
SPACING = 0.05
"""Of a way's points."""
_NARROWEST = 0.2
"""The least that the body's axis can be from a wall, on a grid that takes each wall to be a little thicker."""
_NEARNESS_COST, _LOW_SHARE = 8.0, 0.5
_ENDS = 0.4
"""Within so many metres of its start and its end, a way may be as near to a wall as those are."""
_FLAT = 0.02
_FINEST = 0.06
_MOST_CELLS = 20_000, 250_000
"""At the first try, and if that finds no way."""
_MOVES = ((1, 0), (0, 1), (1, 1), (1, -1))


class Way(NamedTuple):
    """A line on the floor."""

    points: Array
    """Evenly spaced."""
    arrives: bool = True
    """Otherwise there is no way through, and it ends as near as can be got."""


def line(*corners: complex) -> Array:
    lengths = np.cumsum([0, *np.abs(np.diff(corners))])
    return np.asarray(np.interp(np.linspace(0, lengths[-1], 2 + int(lengths[-1] / SPACING)), lengths, corners))


def is_clear(start: complex, end: complex, prints: Sequence[Footprint]) -> bool:
    """Whether the straight line keeps its berth, or at least comes no nearer to anything than its ends are."""
    near = overlapping(prints, np.array([start, end]), BERTH)
    points = line(start, end) if near else np.zeros(0)
    for one in near:
        distances = one.distance(points)
        if distances.min() < max(0.1, min(BERTH - 0.1, distances[0] - 0.03, distances[-1] - 0.03)):
            return False
    return True


class _Grid:
    """The cost of a metre at each point of the region that matters to one way."""

    def __init__(self, start: complex, end: complex, prints: Sequence[Footprint], most_cells: int) -> None:
        # These take a while to import.
        from scipy import ndimage

        corners = np.array([start, end])
        near: list[Footprint] = []
        while len(found := overlapping(prints, corners, 2 * BERTH)) > len(near):
            near = found
            corners = np.array([start, end, *(at for one in near for at in (one.low, one.high))])
        self.origin = complex(corners.real.min(), corners.imag.min()) - 1.5 * BERTH * (1 + 1j)
        size = complex(np.ptp(corners.real), np.ptp(corners.imag)) + 3 * BERTH * (1 + 1j)
        cell = self.cell = max(_FINEST, (size.real * size.imag / most_cells) ** 0.5)
        self.origin -= 2 * cell * (1 + 1j)
        x, y = (np.arange(0, length + 5 * cell, cell) for length in (size.real, size.imag))
        self.points = self.origin + x[:, None] + 1j * y
        heights = np.zeros(self.points.shape)
        for one in near:
            (i, j), (k, m) = self.index(one.low), self.index(one.high)
            window = slice(i - 1, k + 2), slice(j - 1, m + 2)
            inside = one.distance(self.points[window]) <= cell / 2
            heights[window] = np.maximum(heights[window], inside * min(one.height, 1e3))
        drops = heights - ndimage.minimum_filter(heights, 3)
        self.walls = drops > STEP_HEIGHT + 0.01
        self.costs = np.ones(heights.shape)
        self.open = ~self.walls
        for edges, share in ((self.walls, 1), (~self.walls & (drops > _FLAT), _LOW_SHARE)):
            if edges.any():
                room = ndimage.distance_transform_edt(~edges) * cell
                nearness = (1 - (room - _NARROWEST) / (BERTH - _NARROWEST)).clip(0, 1 + (share == 1))
                self.costs += share * _NEARNESS_COST * nearness**2
                if share == 1:
                    self.open &= (room >= _NARROWEST) | (
                        np.minimum(abs(self.points - start), abs(self.points - end)) < _ENDS
                    )
                    self.roomy = room >= 1.5 * _NARROWEST
        if not self.walls.any():
            self.roomy = self.open

    def index(self, points: Array | complex) -> tuple[Array, Array]:
        scaled = (np.asarray(points) - self.origin) / self.cell
        return np.rint(scaled.real).astype(int), np.rint(scaled.imag).astype(int)

    def cheapest(self, start: complex, end: complex) -> Way:
        """By the grid's points."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import dijkstra

        numbers = np.arange(self.points.size).reshape(self.points.shape)
        costs, points = np.where(self.open, self.costs, np.inf).ravel(), self.points.ravel()
        inner = numbers[1:-1, 1:-1].ravel()
        sources = np.tile(inner, len(_MOVES))
        targets = np.concatenate([inner + i * len(numbers.T) + j for i, j in _MOVES])
        weights = abs(points[sources] - points[targets]) * (costs[sources] + costs[targets]) / 2
        usable = np.isfinite(weights)
        graph = coo_array((weights[usable], (sources[usable], targets[usable])), (numbers.size,) * 2).tocsr()
        first = int(np.where(self.open.ravel(), abs(points - start), np.inf).argmin())
        totals, before, _ = dijkstra(graph, directed=False, indices=[first], return_predecessors=True, min_only=True)
        misses = np.where(np.isfinite(totals), abs(points - end), np.inf)
        if not (arrives := bool(misses.min() < max(0.15, self.cell))):
            misses += ~self.roomy.ravel() + 0.02 * totals
        steps = [int(misses.argmin())]
        while steps[-1] != first:
            steps.append(int(before[steps[-1]]))
        return Way(np.array([start, *points[steps[-2:0:-1]], end if arrives else points[steps[0]]]), arrives)

    def cost(self, points: Array) -> Array:
        """Of a line, up to each of its points."""
        costs = np.where(self.open, self.costs, 1e3)[self.index(points)]
        return np.cumsum([0, *(abs(np.diff(points)) * (costs[1:] + costs[:-1]) / 2)])

    def straightened(self, points: Array) -> Array:
        """With a straight line wherever that costs no more."""
        points = line(*points)
        costs = self.cost(points)
        corners = [0]
        while (here := corners[-1]) < len(points) - 1:
            there = min(here + 4, len(points) - 1)
            while there < len(points) - 1:
                further = min(there + max(3, (there - here) // 4), len(points) - 1)
                if self.cost(line(points[here], points[further]))[-1] > 1.01 * (costs[further] - costs[here]):
                    break
                there = further
            corners.append(there)
        return line(*points[corners])


def find_way(start: complex, end: complex, prints: Sequence[Footprint]) -> Way:
    if is_clear(start, end, prints):
        return Way(np.array([start, end]))
    for most_cells in _MOST_CELLS:
        grid = _Grid(start, end, prints, most_cells)
        way = grid.cheapest(start, end)
        if way.arrives or grid.cell < 1.5 * _FINEST or clearance(prints, np.array([end]), 1)[0] < 0:
            break
    return Way(grid.straightened(way.points), way.arrives)
