"""When a body is down, and when it is up. Heights are above the ground, in metres at the humanoid's size."""

from typing import Any

DOWN_PELVIS = 0.3
DOWN_HEAD = 0.4
UP_HEAD = 1.4


def is_down(pelvis_height: Any, head_height: Any) -> Any:
    """Whether it is on the floor. Takes numbers, arrays or tensors."""
    return (pelvis_height < DOWN_PELVIS) | (head_height < DOWN_HEAD)
