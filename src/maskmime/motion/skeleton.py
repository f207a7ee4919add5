"""Motion on a skeleton that is not ours, as a file describes it."""

from dataclasses import dataclass

from maskmime.geometry.rotations import Array


@dataclass(frozen=True)
class SourceMotion:
    """In the file's own unit and axes. The tips of chains count as joints with an empty name."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    offsets: Array
    """[J, 3], in the parent's frame, at rest."""
    positions: Array
    """[T, J, 3], world frame."""
    rotations: Array
    """[T, J, 3, 3], world frame."""
    fps: float

    def lineage(self, joint: int) -> list[int]:
        """The joints from the root down to `joint`."""
        chain = [joint]
        while self.parents[chain[-1]] >= 0:
            chain.append(self.parents[chain[-1]])
        return chain[::-1]

    def children(self, joint: int) -> list[int]:
        return [child for child, parent in enumerate(self.parents) if parent == joint]
