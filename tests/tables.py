"""Builds tables for the readers' tests, and damages them."""

import numpy as np

_JUNK = ['"', ",", ";", "\t", "\n", "\0", "nan", "-", "1e308", "0", "#", " ", "é", "test", "9" * 30, "/", "."]


def table_text(titles, rows, separator=","):
    lines = [titles] * bool(titles) + [[f"{value:.6f}" for value in row] for row in rows]
    return "".join(separator.join(line) + "\n" for line in lines)


def mutated(text, rng):
    """With a few stretches cut, repeated or replaced, half of them near the header."""
    for _ in range(rng.integers(1, 5)):
        start = rng.integers(1 + min(len(text), rng.choice([700, len(text)])))
        end = start + rng.choice([0, 1, 3, 8, 40, len(text)], p=[0.25, 0.25, 0.2, 0.15, 0.13, 0.02])
        text = text[:start] + [_JUNK[rng.integers(len(_JUNK))], "", text[start:end] * 2][rng.integers(3)] + text[end:]
    return text


def mutated_arrays(arrays, rng):
    """With one array dropped, reshaped, retyped or spoilt."""
    key = list(arrays)[rng.integers(len(arrays))]
    value = np.atleast_1d(arrays[key])
    changes = [None, value[:0], value[:1], value[None], value.T, value.ravel(), value[..., :-1], value[..., :0]]
    changes += [
        value.astype(str),
        value.astype(object),
        value.astype(bytes),
        value.ravel()[:1].sum() if value.dtype.kind in "fi" else 0,
    ]
    if value.dtype.kind in "fi":
        changes += [value * factor for factor in (0, -1, 1e-9, 100, 1e30, np.nan, 1j)]
    changed = arrays | {key: changes[rng.integers(len(changes))]}
    return {name: array for name, array in changed.items() if array is not None}
