"""MaskAdapt's comparisons, over ablations that were trained alike. Each is a folder of weights."""

from pathlib import Path
from typing import NamedTuple

from maskmime.control.inference.weights import has_stage
from maskmime.evaluation.papers import ENTROPY_WITHOUT_INVARIANCE, FIGURES

STAGES = {
    "unmasked": ("controller",),
    "masked": ("controller", "adapter"),
    "invariant": ("controller", "adapter"),
    "scratch": ("controller", "adapter"),
}
"""What each ablation's folder holds."""


class Row(NamedTuple):
    """One protocol on one ablation, and the paper's figure for it."""

    label: str
    ablation: str
    protocol: str
    paper: str = ""


TABLES = {
    "Normalised entropy of frame visitation": (
        Row("unmasked prior", "unmasked", "entropy", FIGURES["entropy"]),
        Row("masked, without the loss", "masked", "entropy-masked", ENTROPY_WITHOUT_INVARIANCE),
        Row("masked, with the loss", "invariant", "entropy-masked", FIGURES["entropy-masked"]),
    ),
    "Part tracking from text": (
        Row("adapter on the invariant base", "invariant", "adapt-text", FIGURES["adapt-text"]),
        Row("adapter on a base without the loss", "masked", "adapt-text"),
        Row("trained from scratch", "scratch", "adapt-text"),
        Row("controller, given the hands", "unmasked", "adapt-controller"),
    ),
}


def missing_ablations(folder: Path) -> list[str]:
    return [name for name, stages in STAGES.items() if not all(has_stage(folder / name, stage) for stage in stages)]
