"""Reads a prompt: a small network takes its sentence embedding to a pace, a manner and a gesture."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import humanoid
from maskmime.control.inference.weights import folder_or_shipped, read_card
from maskmime.control.text import encoder
from maskmime.errors import InputError
from maskmime.files import read_arrays
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS, PACES, Pace

STAGE = "text"
MAX_CHARACTERS = 500
HEADS = tuple(tuple(behaviour.name for behaviour in group) for group in (PACES, MANNERS, GESTURES))
"""The network scores each name against its head's "none"; and last, whether the prompt is about something else."""
_NEAR = 0.45
"""The least cosine between a prompt and some trained phrase."""
_KEYS = ("names", "first", "first_bias", "last", "last_bias", "phrases", "embeddings", "meanings")


class PromptLabels(NamedTuple):
    """What a prompt asks for: indices in the vocabulary's lists, or None."""

    pace: int | None = None
    manner: int | None = None
    gesture: int | None = None

    @classmethod
    def of(cls, names: Sequence[str]) -> "PromptLabels":
        return cls(*(next((head.index(name) for name in names if name in head), None) for head in HEADS))

    def __str__(self) -> str:
        return " + ".join(head[index] for head, index in zip(HEADS, self, strict=True) if index is not None)

    @property
    def travel(self) -> Pace | None:
        """How the body is to move over the ground, if no other goal says."""
        pace = None if self.pace is None else PACES[self.pace]
        if self.manner is None:
            return pace
        pace = pace or PACES[HEADS[0].index("walk")]
        share = min(1, MANNERS[self.manner].speed / 1.2)
        return pace._replace(forward=pace.forward * (share if pace.forward > 1 else share**0.5))


class Prediction(NamedTuple):
    """What a prompt was read as."""

    labels: PromptLabels
    warning: str = ""
    """A warning, if the prompt is far from all that was trained."""


class PromptClassifier:
    """Takes a prompt to its labels, by the weights in a file."""

    def __init__(self, path: Path) -> None:
        arrays = self.arrays = read_arrays(path, _KEYS)
        try:
            self.names = arrays["names"].tolist()
            self.phrases = arrays["phrases"].tolist()
            self.embeddings = arrays["embeddings"].astype(np.float32)
            self.heads = [[0, *(1 + self.names.index(name) for name in head if name in self.names)] for head in HEADS]
            self._decide(self.embeddings[len(self.phrases) - 1])
        except (KeyError, ValueError, IndexError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a usable reader of text; run 'maskmime train text' again") from error

    def _decide(self, embedding: Array) -> tuple[list[str], bool, int, float]:
        arrays = self.arrays
        hidden = np.maximum(arrays["first"] @ embedding + arrays["first_bias"], 0)
        scores = arrays["last"] @ hidden + arrays["last_bias"]
        odds = np.concatenate([[0], scores[:-1]])
        cosines = self.embeddings @ embedding
        names = [self.names[best - 1] for head in self.heads if (best := head[odds[head].argmax()])]
        return names, bool(scores[-1] > 0), int(arrays["meanings"][cosines.argmax()]), float(cosines.max())

    @lru_cache(maxsize=1024)  # noqa: B019 (classifiers are few, and are themselves kept)
    def read(self, prompt: str) -> Prediction:
        plain = " ".join(prompt.lower().split()).rstrip(".!")
        if plain in self.phrases:
            # The trained phrases ship with their meanings, so they need no encoder.
            return Prediction(PromptLabels.of([self.names[self.arrays["meanings"][self.phrases.index(plain)]]]))
        names, foreign, nearest, cosine = self._decide(encoder.embed([plain])[0])
        if names and not foreign and cosine >= _NEAR:
            return Prediction(PromptLabels.of(names))
        warning = f"{prompt!r} is far from all that was trained; doing the nearest, {self.names[nearest]!r}"
        return Prediction(PromptLabels.of([self.names[nearest]]), warning)


@lru_cache(maxsize=4)
def _classifier(path: Path, modified: int) -> PromptClassifier:
    return PromptClassifier(path)


def load_classifier(weights: str | Path | None) -> PromptClassifier:
    """The run's own, or else the shipped one."""
    folder = folder_or_shipped(weights, STAGE)
    trained_for = read_card(folder, STAGE, humanoid()).get("encoder")
    # The oldest cards give no revision.
    if not isinstance(trained_for, dict) or {"revision": encoder.REVISION} | trained_for != encoder.DESCRIPTION:
        raise InputError(f"{folder}: its reader of text was trained for another sentence encoder; train it again")
    path = folder / f"{STAGE}.npz"
    return _classifier(path.resolve(), path.stat().st_mtime_ns if path.exists() else 0)


def check_prompt(prompt: str) -> str:
    if not any(character.isalnum() for character in prompt):
        raise InputError("a prompt needs words, such as 'wave with the right hand'")
    if len(prompt) > MAX_CHARACTERS:
        raise InputError(f"past the limit of {MAX_CHARACTERS} characters in a prompt")
    return prompt.encode(errors="replace").decode()
