"""The generator's settings. The command line derives its flags from these, so nothing here imports PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GeneratorSettings:
    arm_width: int = 208
    """Of the network for gestures of the arms."""
    body_width: int = 208
    """Of the network for the whole body."""
    rate: float = 2e-3
    """Peak learning rate."""
    batch: int = 384
    examples: int = 6
    """The most captured moments to use for each behaviour."""
