"""Motion on a skeleton that is not ours, as a file describes it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskmime.geometry.rotations import Array, rotate

MAX_JOINTS = 1024
MAX_DEPTH = 64
MAX_SECONDS = 3600
RATES = (1, 2000)


@dataclass(frozen=True)
class Skeleton:
    """Parents come before their children. The tips of chains count as joints with an empty name."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    offsets: Array
    """[J, 3], in the parent's frame, at rest."""

    def lineage(self, joint: int) -> list[int]:
        """The joints from the root down to `joint`."""
        chain = [joint]
        while self.parents[chain[-1]] >= 0:
            chain.append(self.parents[chain[-1]])
        return chain[::-1]

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parents]
        for joint, parent in enumerate(self.parents[1:], 1):
            children[parent].append(joint)
        return children

    @cached_property
    def rest(self) -> Array:
        """The joints' positions [J, 3] when every rotation is zero."""
        positions = self.offsets.astype(float)
        for joint, parent in enumerate(self.parents[1:], 1):
            positions[joint] += positions[parent]
        return positions


@dataclass(frozen=True)
class Posed:
    """A skeleton's joints in the world, frame by frame."""

    skeleton: Skeleton
    positions: Array
    """[T, J, 3], world frame."""
    rotations: Array
    """[T, J, 3, 3], world frame."""


@dataclass(frozen=True)
class SourceMotion:
    """In the file's own unit and axes. Joints are posed only on demand, since most of a long take's are fingers."""

    skeleton: Skeleton
    rows: Array
    """The file's numbers, a row a frame."""
    fps: float
    local: Callable[[int, Array], tuple[Array, Array]]
    """A joint's offset [T, 3] or [3], and its rotation [T, 3, 3], in its parent, for some rows."""
    usual_axes: tuple[str, str] | None = None
    """The up and forward axes that the format usually has, if the rest pose does not tell."""
    notes: tuple[str, ...] = ()
    """What the reader had to assume."""

    def only(self, frames: slice | Array) -> "SourceMotion":
        return replace(self, rows=self.rows[frames])

    def trace(self, joints: Collection[int]) -> Iterator[tuple[int, Array, Array]]:
        """These joints and their ancestors, each with its world positions [T, 3] and rotations [T, 3, 3]."""
        parents = self.skeleton.parents
        needed = sorted({ancestor for joint in joints for ancestor in self.skeleton.lineage(joint)})
        last_child = {parents[joint]: joint for joint in needed}
        held: dict[int, tuple[Array, Array]] = {}
        for joint in needed:
            position, rotation = self.local(joint, self.rows)
            if (parent := parents[joint]) >= 0:
                origin, frame = held.pop(parent) if last_child[parent] == joint else held[parent]
                position, rotation = origin + rotate(frame, position), frame @ rotation
            position = np.broadcast_to(position, (len(self.rows), 3))
            if joint in last_child:
                held[joint] = position, rotation
            yield joint, position, rotation

    def posed(self) -> Posed:
        _, positions, rotations = zip(*self.trace(range(len(self.skeleton.names))), strict=True)
        return Posed(self.skeleton, np.stack(positions, 1), np.stack(rotations, 1))
