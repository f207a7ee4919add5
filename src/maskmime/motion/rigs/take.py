"""A take, as retargeting looks at it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskmime.body import Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, inverse, norm
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.signals import bridge, smooth

_UPRIGHT = 0.45, 0.8
"""The cosines from vertical between which a thigh or a shin comes to hold the body up."""
_GROUND_BLUR = 8
_FLAT_GROUND = 0.05
_STILL = 0.003
"""Metres a frame."""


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

    def sole(self, side: str) -> Array:
        """[T, 4, 3]: a foot's heel, both sides of its ball, and its tip."""
        links = f"{side}_ankle", f"{side}_foot"
        return np.concatenate(
            [self.at(link)[:, None] + self.body.soles[link] @ inverse(self.frame(link)) for link in links], 1
        )

    @cached_property
    def lowest(self) -> Array:
        """[T]: the height of the body's lowest point, roughly."""
        soles = np.minimum(self.sole("left"), self.sole("right"))[..., 2].min(1)
        return np.asarray(np.minimum(soles, (self.positions[..., 2] - self.body.radii).min(1)))

    @cached_property
    def ground(self) -> Array:
        """[T]: the height of what the body rests on, which is just zero on a flat floor."""
        resting = np.abs(np.gradient(self.lowest)) < _STILL
        ground = smooth(bridge(self.lowest, resting + 1e-6, 1), _GROUND_BLUR, level_ends=True)
        return np.asarray(ground * (np.abs(ground).max() > _FLAT_GROUND))

    def upright(self, upper: str, lower: str) -> Array:
        """[T]: 1 where either leg's bone between these joints points down, and 0 where both lie level."""
        bones = np.array([self.at(f"{side}_{upper}") - self.at(f"{side}_{lower}") for side in SIDES])
        return smoothstep((bones[..., 2] / norm(bones)).max(0), *_UPRIGHT)

    @cached_property
    def standing(self) -> Array:
        """[T]: 1 where the legs are under the body, and 0 where it sits, kneels or lies."""
        return smooth(np.minimum(self.upright("hip", "knee"), self.upright("knee", "ankle")), 2, level_ends=True)
