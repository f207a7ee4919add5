"""A hand's hold on an object, which is a weld between the two."""

from dataclasses import dataclass


@dataclass(eq=False)
class Grasp:
    """One hold, from the frame in which the hand touched the object until it let go."""

    character: int
    hand: str
    """The link's name."""
    held: int
    """Which of the world's movable objects."""
    data: tuple[float, ...] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1)
    """MuJoCo's `eq_data`: the anchor on the object, that on the hand, the object's rotation in it, a torque scale."""
    start: int = 0
    end: int | None = None
