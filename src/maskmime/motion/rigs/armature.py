"""A character's bones at rest, as its file has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array
from maskmime.motion.skeleton import Skeleton


class Skin(NamedTuple):
    """The vertices that an armature moves."""

    points: Array
    """[V, 3], at rest in the world."""
    joints: Array
    """[V]: the joint that weighs most on each."""
    weighted: frozenset[int]
    """Every joint that moves any."""


def affine(translations: Array, rotations: Array, scales: Array) -> Array:
    """Matrices [..., 4, 4] that scale, then rotate, then translate."""
    linear = rotations * scales[..., None, :]
    matrices = np.zeros((*np.broadcast_shapes(linear.shape[:-2], translations.shape[:-1]), 4, 4))
    matrices[..., :3, :3] = linear
    matrices[..., :3, 3] = translations
    matrices[..., 3, 3] = 1
    return matrices


def signs(scales: Array) -> Array:
    """[..., 1, 3]: multiplies a rotation's columns so that it mirrors as the scale does."""
    return np.where(scales < 0, -1.0, 1.0)[..., None, :]


@dataclass(frozen=True, eq=False)
class Armature:
    """A tree of joints in a file's own unit and axes. Joint 0 is the world, and parents come before their children."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    translations: Array
    """[J, 3], in the parent, as are the rotations [J, 3, 3] and the scales [J, 3]."""
    rotations: Array
    scales: Array
    bones: frozenset[int]
    """The joints that may be animated. The others hold meshes, cameras or the whole armature."""
    skin: Skin | None = None
    roles: Mapping[str, int] = field(default_factory=dict)
    """Those that the file itself declares, by the names of our joints."""
    fixed: frozenset[int] = frozenset()
    """The joints that can turn, but not move in their parents."""

    @cached_property
    def matrices(self) -> Array:
        """[J, 4, 4], in the world."""
        return self._in_world(affine(self.translations, self.rotations, self.scales))

    @cached_property
    def frames(self) -> Array:
        """[J, 3, 3]: each joint's axes in the world, without scale. A mirrored joint's are left-handed."""
        return self._in_world(self.rotations * signs(self.scales))

    @cached_property
    def rest(self) -> Array:
        """[J, 3], in the world."""
        return self.matrices[:, :3, 3]

    @cached_property
    def tree(self) -> Skeleton:
        return Skeleton(self.names, self.parents, self.rest - self.rest[[0, *self.parents[1:]]])

    def _in_world(self, local: Array) -> Array:
        for joint, parent in enumerate(self.parents[1:], 1):
            local[joint] = local[parent] @ local[joint]
        return local
