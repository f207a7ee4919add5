"""Spheres that stand for the body's surface where it may meet the floor."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, rotate

_CENTRED = ("pelvis", "spine1", "spine2", "spine3", "head")
_JOINTED = ("hip", "knee", "shoulder", "elbow", "wrist")


@dataclass(frozen=True, eq=False)
class Surface:
    """K spheres, each fixed in a link."""

    links: Array
    offsets: Array
    radii: Array
    is_sole: Array
    is_wrist: Array
    bears: Array
    """Whether each can carry the body. Fingers and toes give way."""

    def centres(self, positions: Array, rotations: Array) -> Array:
        """In the world [T, K, 3], given the links' world poses."""
        return np.asarray(positions[:, self.links] + rotate(rotations[:, self.links], self.offsets))


@cache
def surface_of(body: Body) -> Surface:
    spheres = [(name, body.mass_centres[body.index(name)]) for name in _CENTRED]
    for side in ("left", "right"):
        spheres += [(f"{side}_{role}", np.zeros(3)) for role in _JOINTED]
        spheres.append((f"{side}_hand", 1.7 * body.mass_centres[body.index(f"{side}_hand")]))
    spheres += [(name, point) for name, sole in body.soles.items() for point in sole]
    names = [name for name, _ in spheres]
    links = np.array(body.indices(*names))
    is_sole = np.isin(names, list(body.soles))
    return Surface(
        links=links,
        offsets=np.array([offset for _, offset in spheres]),
        radii=body.radii[links] * ~is_sole,
        is_sole=is_sole,
        is_wrist=np.char.endswith(names, "wrist"),
        bears=~(np.char.endswith(names, "hand") | np.char.endswith(names, "foot")),
    )
