"""The rigid pieces that a body's state turns, described in its T-pose, where each has the world's axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskmime.geometry.rotations import Array


def ancestry_of(parents: tuple[int, ...]) -> Array:
    """[n, n]: row i has a one for i and for each above it."""
    ancestry = np.eye(len(parents))
    for child, parent in enumerate(parents[1:], 1):
        ancestry[child] += ancestry[parent]
    return ancestry


@dataclass(frozen=True, eq=False)
class Linkage:
    """S segments: the root, and one for each ball joint or hinge. They carry the body's B named links."""

    parents: tuple[int, ...]
    anchors: Array
    """[S, 3]: where each turns, measured from the root."""
    masses: Array
    mass_centres: Array
    """[S, 3], from the root."""
    carriers: list[int]
    """For each link, the segment that it moves with."""
    places: Array
    """[B, 3]: each link's origin, from the root."""

    @cached_property
    def ancestry(self) -> Array:
        return ancestry_of(self.parents)

    def levers(self, segment: int, point: Array) -> Array:
        """[S, 3]. In any pose, this point of the segment is at the root plus the sum of rotation @ lever."""
        levers = np.zeros((len(self.parents), 3))
        for child in np.flatnonzero(self.ancestry[segment])[1:]:
            levers[self.parents[child]] = self.anchors[child] - self.anchors[self.parents[child]]
        levers[segment] = point - self.anchors[segment]
        return levers

    def link_levers(self, link: int, offset: Array | float = 0) -> Array:
        return self.levers(self.carriers[link], self.places[link] + offset)

    @cached_property
    def mass_levers(self) -> Array:
        """Those of the whole body's centre of mass."""
        return np.asarray(np.average([self.levers(*pair) for pair in enumerate(self.mass_centres)], 0, self.masses))
