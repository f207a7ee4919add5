"""A take, as retargeting looks at it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array


@dataclass(frozen=True, eq=False)
class Links:
    """Our body's links over time, by name."""

    body: Body
    positions: Array
    """[T, B, 3]."""
    rotations: Array

    def at(self, name: str) -> Array:
        return self.positions[:, self.body.index(name)]

    def frame(self, name: str) -> Array:
        return self.rotations[:, self.body.index(name)]

    def radius(self, name: str) -> float:
        return float(self.body.radii[self.body.index(name)])

    def sole_height(self, side: str) -> Array:
        """[T]: of a foot's lowest point."""
        links = f"{side}_ankle", f"{side}_foot"
        heights = [self.at(link)[:, 2:] + self.frame(link)[:, 2] @ self.body.soles[link].T for link in links]
        return np.asarray(np.concatenate(heights, 1).min(1))

    @cached_property
    def lowest(self) -> Array:
        """[T]: the height of the body's lowest point, roughly."""
        soles = np.minimum(self.sole_height("left"), self.sole_height("right"))
        return np.asarray(np.minimum(soles, (self.positions[..., 2] - self.body.radii).min(1)))
