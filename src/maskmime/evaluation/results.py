"""What a protocol gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

Score = Mapping[str, float] | None
"""One episode's figures, or None for a failure."""


@dataclass(frozen=True)
class Result:
    episodes: int
    success: float
    """The share of them that succeeded."""
    figures: dict[str, float]
    """Means over those that succeeded. Each name ends in its unit, or in 'entropy', which has none."""
    failed: list[str]


def summarise(scores: Mapping[str, Score]) -> Result:
    passed = [score for score in scores.values() if score is not None]
    figures = {name: fmean(score[name] for score in passed) for name in (passed[0] if passed else ())}
    return Result(len(scores), len(passed) / len(scores), figures, [name for name in scores if scores[name] is None])
