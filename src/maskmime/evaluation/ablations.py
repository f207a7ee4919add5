"""MaskAdapt's comparisons, over arms that were trained for equal time. Each arm is a folder of weights."""

from pathlib import Path
from typing import NamedTuple

from maskmime.control.inference.weights import has_stage

STAGES = {
    "unmasked": ("controller",),
    "masked": ("controller", "adapter"),
    "invariant": ("controller", "adapter"),
    "scratch": ("controller", "adapter"),
}
"""What each arm's folder holds."""


class Row(NamedTuple):
    label: str
    arm: str
    protocol: str
    paper: str = ""


TABLES = {
    "Normalised entropy of frame visitation": (
        Row("unmasked prior", "unmasked", "entropy", "0.912"),
        Row("masked, without the loss", "masked", "entropy-masked", "0.745"),
        Row("masked, with the loss", "invariant", "entropy-masked", "0.903"),
    ),
    "Part tracking from text": (
        Row("adapter on the invariant base", "invariant", "adapt-text", "55 mm; pose 47"),
        Row("adapter on a base without the loss", "masked", "adapt-text"),
        Row("trained from scratch", "scratch", "adapt-text"),
        Row("controller, given the hands", "unmasked", "adapt-controller"),
    ),
}


def missing_arms(folder: Path) -> list[str]:
    return [arm for arm, stages in STAGES.items() if not all(has_stage(folder / arm, stage) for stage in stages)]
