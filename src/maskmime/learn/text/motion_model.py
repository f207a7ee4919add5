"""Trains the motion model: codes for the takes that the controller can follow, and the keys that lead to them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from maskmime.control.text import encoder
from maskmime.control.text.features import TURN, lever_arms
from maskmime.control.text.motion_model import BLOCK, STYLE_STEPS, Form, caption_digest, decode, text_features
from maskmime.control.text.words import plain, stem, words_of
from maskmime.geometry.rotations import Array, unit
from maskmime.learn.text.codes import fit_codes
from maskmime.learn.text.examples import Subject
from maskmime.learn.text.screening import CLOSE, PASSABLE

Screen = Callable[[Sequence[tuple[Array, Form]]], list[float]]
"""Says how far the controller strays from each of some takes."""

_WIDTH, _STEP = 96, 0.1
"""Numbers in a code, and their rounding. A decoded joint is about 1 cm from the clip's."""
_TAKES = 3
_KEY_STEPS = 40
_STYLE_WIDTH = 48
_WHITENING = 0.6
"""The power of a style's spread by which it is divided. Left alone, whether it travels would drown all else."""
_RIDGE = 1.5
_LEAST_USES = 8
"""Of a word in the captions, for it to be in the vocabulary."""


def _passing(subjects: Sequence[Subject], takes: Sequence[list[Array]], screen: Screen) -> list[list[int]]:
    """Each subject's clearest takes that are followed closely, or else its best if that is passable.

    An act that is done once is all in its peak, so passable will not do for it. Further takes are tried only while a
    subject has too few.
    """
    kept: list[list[int]] = [[] for _ in subjects]
    offs: list[list[float]] = [[] for _ in subjects]
    while True:
        due = []
        for entry, subject in enumerate(subjects):
            wanted = (1 if subject.form == "captioned" else _TAKES) - len(kept[entry])
            due += [(entry, index) for index in range(len(takes[entry]))[len(offs[entry]) :][:wanted]]
        if not due:
            break
        measured = screen([(takes[entry][index], subjects[entry].form) for entry, index in due])
        for (entry, index), off in zip(due, measured, strict=True):
            offs[entry].append(off)
            kept[entry] += [index] * (off < CLOSE)
    return [
        own or ([int(np.argmin(tried))] if subject.form != "once" and min(tried, default=np.inf) < PASSABLE else [])
        for subject, own, tried in zip(subjects, kept, offs, strict=True)
    ]


def _motion_arrays(subjects: Sequence[Subject], screen: Screen) -> dict[str, Any]:
    flat, decoder = fit_codes([one.features for subject in subjects for one in subject.examples], _WIDTH, _STEP)
    decoder = decoder.astype(np.float16)
    each = iter(flat)
    codes = [[next(each) for _ in subject.examples] for subject in subjects]
    exact = decoder.astype(np.float32)
    takes = [
        [
            decode(code, exact, 0, len(example.features)).astype("f4")
            for code, example in zip(own, subject.examples, strict=True)
        ]
        for subject, own in zip(subjects, codes, strict=True)
    ]
    kept, rows, start = [np.zeros((0, _WIDTH), np.int16)], [], 0
    for entry, passed in enumerate(_passing(subjects, takes, screen)):
        for index in passed:
            kept.append(codes[entry][index])
            rows.append((entry, start, start + len(takes[entry][index])))
            start += BLOCK * len(kept[-1])
    every = np.concatenate(kept)
    changes = np.diff(every, axis=0, prepend=0)
    # The slow components compress better as differences.
    differenced = np.abs(changes).sum(0) < np.abs(every).sum(0)
    packed = np.where(differenced, changes, every).T
    return {
        "codes": np.array([packed, (packed + 128) >> 8], order="C").astype(np.int8),
        "differenced": differenced,
        "decoder": decoder,
        "takes": np.array(rows, np.int32).reshape(-1, 3),
    }


def _styles(examples: Sequence[Array]) -> Array:
    """A short vector for each: the principal components of its features' means, deviations and rates of change."""
    weighted = [features * lever_arms() for features in examples]
    moments = np.array([[rows.mean(0), rows.std(0), np.abs(rows[4:] - rows[:-4]).mean(0)] for rows in weighted])
    spread = moments.std(0)
    squashed = np.tanh((moments - np.median(moments, 0)) / (spread + 0.02)) * np.sqrt(spread / (spread + 0.05))
    squashed[..., : TURN + 1] *= 3
    styles = unit(squashed.reshape(len(examples), -1))
    return np.asarray(styles @ np.linalg.eigh(styles.T @ styles)[1][:, -_STYLE_WIDTH:])


def _text_arrays(subjects: Sequence[Subject]) -> dict[str, Any]:
    worded = [(entry, wording) for entry, subject in enumerate(subjects) for wording in subject.wordings]
    said = [(entry, plain(caption)) for entry, subject in enumerate(subjects) for caption in subject.captions]
    digests = [(caption_digest(text), entry) for entry, subject in enumerate(subjects) for text in subject.captions]
    texts = [text for _, text in worded + said]
    entries = np.array([entry for entry, _ in worded + said])
    embeddings = encoder.embed(texts)
    captioned = [entry for entry, subject in enumerate(subjects) if subject.captions]
    means = [embeddings[entries == entry].mean(0) for entry in captioned]
    uses = Counter(word for _, text in said for word in set(map(stem, words_of(text))))
    vocabulary = sorted(word for word, count in uses.items() if count >= _LEAST_USES)
    shown = [entry for entry, subject in enumerate(subjects) if subject.examples]
    styles = np.zeros((len(subjects), _STYLE_WIDTH))
    styles[shown] = _styles([subjects[entry].examples[0].features for entry in shown])
    rows = np.isin(entries, shown)
    keys = np.rint(_KEY_STEPS * unit(np.array([*embeddings[: len(worded)], *means]))).astype(np.int8)
    inputs = text_features(embeddings, texts, vocabulary, unit(keys[len(worded) :].astype(float)))[rows]
    # What sets a motion apart from the others is what a text is asked to tell.
    telling = (styles - styles[shown].mean(0)) / (styles[shown].std(0) + 0.01) ** _WHITENING
    return {
        "keys": keys,
        "meanings": np.array([*entries[: len(worded)], *captioned], np.int32),
        "digests": np.array(digests, np.int64).reshape(-1, 2),
        "wordings": texts[: len(worded)],
        "vocabulary": np.array(vocabulary, str),
        "to_style": np.linalg.solve(
            inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ telling[entries[rows]]
        ).astype(np.float16),
        "styles": np.rint(STYLE_STEPS * styles).astype(np.int8),
    }


def fit_motion_model(subjects: Sequence[Subject], screen: Screen) -> dict[str, Any]:
    """The arrays that `control.text.motion_model` loads. Some subject must have an example."""
    # What a library lacks is unshown; what it has and the controller fails keeps its form, and has no take.
    forms = [subject.form if subject.examples else "unshown" for subject in subjects]
    names = [subject.name for subject in subjects]
    return {"names": names, "forms": forms} | _text_arrays(subjects) | _motion_arrays(subjects, screen)
