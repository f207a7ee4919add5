"""What a body, and the weights that are trained for it, can do."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    """The limits that planning, training and evaluation keep to. The defaults are the humanoid's."""

    terrain: bool = True
    """Walks on uneven ground."""
    seats: bool = True
    text: bool = True
    """Its controller has a text token. Without one, a prompt gives only a pace, and gestures of adapted arms."""
    domain_randomization: bool = False
    """Trains under varied masses and gains, with late actions and noisy sensors."""
    top_speed: float = math.inf
    """The fastest that it is steered, in m/s."""
    lowest_head: float = 0.7
    """The lowest that a path takes its head, in metres at the humanoid's size."""
    walking_speeds: tuple[float, float] = (0.6, 1.6)
    """The range in which it is evaluated, in m/s."""
    stumble_limits: tuple[float, float] = (0.16, 0.12)
    """How far the pelvis is about to be from a followed clip's, in metres, when a stumble begins and when it ends. On
    training clips, larger values lose more clips, and smaller ones give up kicks and keep the legs hidden after the
    character is steady again."""


ROBOT = Capabilities(
    terrain=False,
    seats=False,
    text=False,
    domain_randomization=True,
    top_speed=1.5,
    lowest_head=1.2,
    walking_speeds=(0.3, 1.0),
    stumble_limits=(0.1, 0.07),
)
