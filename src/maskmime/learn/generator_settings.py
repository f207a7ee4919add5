"""The generator's settings. The command line derives its flags from these, so nothing here imports PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GeneratorSettings:
    arm_width: int = 192
    """Of the network for gestures of the arms."""
    body_width: int = 256
    """Of the network for the whole body."""
    rate: float = 2e-3
    """Peak learning rate."""
    batch: int = 448
    arm_examples: int = 6
    """The most captured moments to use for each behaviour of the arms."""
    body_examples: int = 3
    """And for each of the whole body."""
