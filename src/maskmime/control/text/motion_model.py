"""The motion model's weights: compact codes of motion, their decoder, and the keys by which a sentence finds them.

A *take* is a run of codes. An *entry* is something that can be asked for, with the takes that the controller was seen
to follow. A *key* is an embedding that leads to an entry: a wording's, or the mean of some captions'.
"""

import zlib
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from maskmime.body import humanoid
from maskmime.control.inference.weights import PRETRAINED, has_stage, read_card, weights_folder
from maskmime.control.text import encoder
from maskmime.control.text.features import lever_arms
from maskmime.control.text.words import plain, stem, words_of
from maskmime.errors import InputError
from maskmime.files import read_arrays
from maskmime.geometry.rotations import Array, unit

STAGE = "acts"
BLOCK = 8
"""The frames of one code."""
KEYS = (
    *("codes", "differenced", "decoder", "takes", "names", "forms"),
    *("keys", "meanings", "wordings", "vocabulary", "to_style", "styles", "digests"),
)
Form = Literal["loop", "once", "gait", "captioned", "unshown"]
"""As in `acts.yaml`; or a stretch that is known by its captions alone; or something that no clip showed."""
STYLE_STEPS = 100
_BAG_WEIGHT = 0.8
_KERNEL_SHARPNESS = 3.0


def with_neighbours(codes: Array) -> Array:
    """The decoder's input for each code but the first and the last."""
    return np.hstack([codes[:-2], codes[1:-1], codes[2:], np.ones((len(codes) - 2, 1))]).astype(np.float32)


def decode(codes: Array, decoder: Array, start: int, end: int) -> Array:
    """Features of these frames, counted from the second code's first."""
    first = start // BLOCK
    inputs = with_neighbours(codes[first : (end - 1) // BLOCK + 3])
    rows = (inputs @ decoder).reshape(len(inputs) * BLOCK, -1) / lever_arms()
    rows = np.pad(rows, ((1, 1), (0, 0)), "edge")
    return np.asarray((rows[:-2] + 2 * rows[1:-1] + rows[2:])[start - first * BLOCK :][: end - start] / 4)


def caption_digest(caption: str) -> int:
    """By this a caption is known again, in any person or tense, though it is not kept."""
    return zlib.crc32(plain(caption).encode(errors="replace"))


def text_features(embeddings: Array, texts: Sequence[str], vocabulary: Sequence[str], keys: Array) -> Array:
    """Each embedding; a bag of stems, which tells apart the directions that it blurs; and its nearness to each key."""
    columns = {word: column for column, word in enumerate(vocabulary)}
    bags = np.zeros((len(texts), len(columns)), np.float32)
    for bag, text in zip(bags, texts, strict=True):
        bag[[columns[word] for word in map(stem, words_of(text)) if word in columns]] = 1
    bags *= _BAG_WEIGHT / np.sqrt(bags.sum(1, keepdims=True)).clip(min=1)
    return np.hstack([embeddings, bags, np.exp(_KERNEL_SHARPNESS * (embeddings @ keys.T - 1))])


class MotionModel:
    """The weights in one file."""

    def __init__(self, path: Path) -> None:
        arrays = read_arrays(path, KEYS)
        try:
            # Nearly every number fits its low byte, so the high ones compress to nothing.
            low, high = arrays["codes"].astype(np.int16)
            packed = (low + 256 * high).T
            self._codes = np.where(arrays["differenced"], packed.cumsum(0, np.int16), packed)
            self._decoder = arrays["decoder"].astype(np.float32)
            self._takes = arrays["takes"]
            self.names: list[str] = arrays["names"].tolist()
            self.forms: list[Form] = arrays["forms"].tolist()
            self.keys = unit(arrays["keys"].astype(np.float32))
            self.meanings = arrays["meanings"]
            """Each key's entry."""
            self.wordings: list[str] = arrays["wordings"].tolist()
            """Of the first keys. The others are of captions, which are not kept."""
            self.vocabulary: list[str] = arrays["vocabulary"].tolist()
            self._to_style = arrays["to_style"].astype(np.float32)
            self._styles = arrays["styles"].astype(np.float32)[self.meanings] / STYLE_STEPS
            self.able = np.isin(np.arange(len(self.names)), self._takes[:, 0])
            """Which entries have a take."""
            digests = arrays.get("digests", np.zeros((0, 2))).tolist()
            self.captioned: dict[int, int] = {digest: entry for digest, entry in digests if self.able[entry]}
            """The entry that has a take for each caption's digest. An older model knows of none."""
            self.likeness("", self.keys[0] * np.ones(encoder.WIDTH))
            self.takes(int(self._takes[self._takes[:, 2].argmax(), 0]))
        except (KeyError, ValueError, IndexError, TypeError) as error:
            raise InputError(f"{path}: not a usable motion model; run 'maskmime train text' again") from error

    @cached_property
    def acts(self) -> list[str]:
        """The named acts that it can do."""
        return [
            name
            for name, form, able in zip(self.names, self.forms, self.able, strict=True)
            if able and form != "captioned"
        ]

    def takes(self, entry: int) -> list[Array]:
        """The features of each, from the clearest."""
        return [
            decode(self._codes, self._decoder, *row[1:]) for row in self._takes[self._takes[:, 0] == entry].tolist()
        ]

    def likeness(self, text: str, embedding: Array) -> Array:
        """For each key, how like its entry's motion is to the motion that such a text is usually said of."""
        features = text_features(embedding[None], [text], self.vocabulary, self.keys[len(self.wordings) :])[0]
        # An older model has no weights for the nearness.
        return np.asarray(self._styles @ unit(features[: len(self._to_style)] @ self._to_style))


class Act(NamedTuple):
    """What a prompt found in a motion model: one entry, or for a caption the few that fit best."""

    model: MotionModel
    entries: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.model.names[self.entries[0]]

    @property
    def form(self) -> Form:
        return self.model.forms[self.entries[0]]

    def takes(self) -> list[Array]:
        return [take for entry in self.entries for take in self.model.takes(entry)]


@lru_cache(maxsize=4)
def _model(folder: Path, modified: int) -> MotionModel:
    trained_for = read_card(folder, STAGE, humanoid()).get("encoder")
    if trained_for != encoder.DESCRIPTION:
        raise InputError(f"{folder}: its motion model was trained for another sentence encoder; train it again")
    return MotionModel(folder / f"{STAGE}.npz")


def load_models(weights: str | Path | None) -> tuple[MotionModel, ...]:
    """The run's own, if it has one, and then the shipped one, to which the run's clips are thus added."""
    folders = dict.fromkeys(folder.resolve() for folder in (weights_folder(weights, humanoid()), PRETRAINED))
    present = (folder for folder in folders if has_stage(folder, STAGE))
    return tuple(_model(folder, (folder / f"{STAGE}.json").stat().st_mtime_ns) for folder in present)
