"""What one run scores, and what a protocol gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Score(NamedTuple):
    """The verdict on one clip or episode. A run that fails still has its figures."""

    success: bool
    figures: Mapping[str, ArrayLike] = {}
    """A figure with several values, or none, counts once for each in a mean."""
    strict: bool | None = None
    """Whether it meets the protocol's further conditions, if there are any."""


@dataclass(frozen=True)
class Result:
    """A protocol's outcome. Each figure's name ends in its unit, unless it is an entropy or a count."""

    episodes: int
    success: float
    """The share of the runs that succeeded."""
    figures: dict[str, float]
    """Means over those that succeeded, and any figures of the protocol as a whole."""
    failed: list[str]
    over_all_runs: dict[str, float]
    """The same means, with the failures included."""
    strict_success: float | None
    """The share that succeeded and met the further conditions too."""
    strict_failed: list[str]

    def adding(self, figures: Mapping[str, float]) -> "Result":
        return replace(self, figures={**self.figures, **figures})


def _means(scores: Iterable[Score]) -> dict[str, float]:
    pooled: dict[str, list[float]] = {}
    for score in scores:
        for name, values in score.figures.items():
            pooled.setdefault(name, []).extend(np.ravel(values))
    return {name: float(np.mean(values)) for name, values in pooled.items() if values}


def summarise(scores: Mapping[str, Score]) -> Result:
    failed = [name for name, score in scores.items() if not score.success]
    has_strict = any(score.strict is not None for score in scores.values())
    strict_failed = [name for name, score in scores.items() if has_strict and not (score.success and score.strict)]
    return Result(
        episodes=len(scores),
        success=(len(scores) - len(failed)) / len(scores),
        figures=_means(score for score in scores.values() if score.success),
        failed=failed,
        over_all_runs=_means(scores.values()),
        strict_success=(len(scores) - len(strict_failed)) / len(scores) if has_strict else None,
        strict_failed=strict_failed,
    )
