"""The ground as a character's feet meet it: the terrain, and the tops of the fixed objects that it can step on."""

import numpy as np

from maskmime.geometry.rotations import Array
from maskmime.world.shapes import Convex
from maskmime.world.world import STEP_HEIGHT, World

_SIGHT = 1.2
"""Metres from the character within which its height map lies."""
_THIN, _MARGIN = 0.6, 0.08
"""The controller knows only stairs, and trips on what is thinner than this unless that is shown so much wider."""
_AROUND = np.exp(1j * np.linspace(0, np.pi, 36, endpoint=False))


def _widened(part: Convex) -> Convex:
    across = ((part.vertices[:, :2] @ [1, 1j])[:, None] * _AROUND).real
    margin = _MARGIN * (np.ptp(across, axis=0).min() < _THIN)
    return part._replace(planes=part.planes - np.outer(margin * np.hypot(*part.planes.T[:2]), [0, 0, 0, 1]))


class Floor:
    """Adds a world's low objects to a character's height map."""

    def __init__(self, world: World) -> None:
        self.parts = [
            (thing, _widened(part)) for thing in world.objects if thing.mass is None for part in thing.parts()
        ]
        self._lows, self._highs = (
            np.reshape([bound(part.vertices, axis=0) for _, part in self.parts], (-1, 3)) for bound in (np.min, np.max)
        )
        reach = world.terrain.under(self._lows) + STEP_HEIGHT + 0.01
        self.has_steps = bool((self._highs[:, 2] <= reach).any())

    def raise_map(self, heights: Array, points: Array, foot: Array, without: object = None) -> None:
        """The map holds the terrain's heights at the points. `foot` is the position of the lower ankle."""
        near = ((self._lows - _SIGHT < foot) & (self._highs + _SIGHT > foot))[:, :2].all(1)
        for index in np.flatnonzero(near & (self._highs[:, 2] < foot[2] + STEP_HEIGHT)).tolist():
            thing, part = self.parts[index]
            if thing is not without:
                np.maximum(heights, part.top(points), out=heights, casting="same_kind")
