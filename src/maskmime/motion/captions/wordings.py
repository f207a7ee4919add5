"""Ways to put each behaviour into words, made from the phrases in `phrases.yaml`."""

import re
from pathlib import Path

import numpy as np
import yaml

from maskmime.motion.captions.vocabulary import GESTURES, MANNERS, PACES

_BOOK = yaml.safe_load(Path(__file__).with_name("phrases.yaml").read_text())
UNTRAINED: list[str] = _BOOK["untrained"]
_OPPOSITES = {"left": "right", "right": "left", "clockwise": "counterclockwise"}
_OWNED = re.compile(r"\bthe (?=(left|right) (hand|arm|fist|leg|foot|finger)|arms|hands|knees|hips|head\b)")
_DOUBLED = re.compile(r"^[^aeiou]*(qu)?[aeiou][bgmnpt]$")
"""Verbs of one short syllable, such as run and squat."""

NAMES = tuple(behaviour.name for behaviour in (*PACES, *MANNERS, *GESTURES))


def swap_sides(text: str) -> str:
    return re.sub(r"\b(left|right|clockwise)\b", lambda word: _OPPOSITES[word[0]], text)


def phrases(name: str) -> list[str]:
    known = _BOOK["behaviours"]
    own = known[name] if name in known else map(swap_sides, known[swap_sides(name)])
    return [name, *own, *_BOOK["either_side"].get(name, [])]


def _third_person(phrase: str) -> str:
    verb, _, rest = phrase.partition(" ")
    verb = (
        "has"
        if verb == "have"
        else re.sub(r"(?<=[^aeiou])y$", "ie", verb) + "e" * verb.endswith(("o", "h", "x", "s")) + "s"
    )
    return f"{verb} {rest}".strip()


def gerund(phrase: str) -> str:
    verb, _, rest = phrase.partition(" ")
    return f"{verb + verb[-1] if _DOUBLED.match(verb) else verb.removesuffix('e')}ing {rest}".strip()


def reworded(phrase: str, rng: np.random.Generator) -> str:
    """As an order, a request, a report or a title."""
    phrase = _OWNED.sub(str(rng.choice(["the ", "the ", "your ", "his ", "her ", "their ", ""])), phrase)
    forms = (
        phrase,
        f"{rng.choice(_BOOK['leads'])} {phrase}",
        f"{rng.choice(_BOOK['subjects'])} {_third_person(phrase)}",
        f"{rng.choice(_BOOK['subjects'])} is {gerund(phrase)}",
        gerund(phrase),
    )
    form = forms[rng.integers(len(forms))]
    return f"{form} {rng.choice(_BOOK['tails'])}" if rng.random() < 0.45 else form
