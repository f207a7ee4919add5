"""Model-labelled captions: each stretch that shows a behaviour, put into words, with sides swapped for its mirror."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.motion.captions.moments import gesture_moments, manner_of, pace_moments
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS, PACES
from maskmime.motion.captions.wordings import NAMES, UNTRAINED, gerund, phrases, reworded, swap_sides
from maskmime.motion.clip import Clip

_DESCRIPTION_WORDS = 4
"""A description longer than this tells of more than one stretch of its take."""
_DIRECTIONS = {
    "walk backwards": ("backwards", "in reverse"),
    "walk slowly": ("slowly",),
    "walk fast": ("quickly", "fast"),
    "walk in a circle to the left": ("in a circle",),
}


class Caption(NamedTuple):
    """A sentence for a clip, with the behaviours that it names."""

    text: str
    behaviours: tuple[str, ...]
    """Names from the vocabulary; none for a take that shows something else."""


def _shown(body: Body, clip: Clip) -> Iterator[str]:
    """The behaviour of each stretch of the clip that has one."""
    for moment in gesture_moments(body, clip):
        yield from (g.name for g in GESTURES if g.action == moment.name and g.mirrored == moment.mirrored)
    if (manner := manner_of(clip)) is not None:
        yield MANNERS[manner].name
    else:
        yield from (moment.name for moment in pace_moments(body, clip))


def _described(description: str, shown: set[str]) -> Caption | None:
    """A take's own description serves if it names the one thing that the motion shows, or none of our behaviours."""
    words = set(description.lower().replace(",", " ").split())
    named = [name for name in shown if {name.split()[0], gerund(name.split()[0])} & words]
    if len(named) == 1 and len(shown) == 1 and len(words) <= _DESCRIPTION_WORDS and not words & {"and", "to", "turn"}:
        return Caption(description, (named[0],))
    verbs = {phrase.split()[0] for name in NAMES for phrase in phrases(name)}
    familiar = any(word.startswith(verb[:4]) for word in words for verb in verbs)
    return Caption(description, ()) if words and shown <= {"stand still"} and not familiar else None


def _together(name: str, rng: np.random.Generator) -> Caption:
    """A behaviour with one of another sort, which takes seldom show but prompts often ask for."""
    phrase = str(rng.choice(phrases(name)))
    manners = [manner.name for manner in MANNERS]
    if name in manners and rng.random() < 0.6:
        pace = str(rng.choice(list(_DIRECTIONS)))
        return Caption(f"{phrase} {rng.choice(_DIRECTIONS[pace])}", (name, pace))
    gestures = [gesture.name for gesture in GESTURES]
    gaits = [*manners, *(pace.name for pace in PACES)]
    others = [*gaits, *["walk"] * 12, *["run"] * 4] if name in gestures else gestures
    # A sentence encoder cannot tell which of two sides belongs to which verb.
    other = str(rng.choice([other for other in others if name == swap_sides(name) or other == swap_sides(other)]))
    first, second = rng.permutation([phrase, rng.choice(phrases(other)[: rng.choice([1, 5, 99])])]).tolist()
    return Caption(f"{first} {rng.choice([f'and {second}', f'while {gerund(second)}'])}", (name, other))


def caption_library(body: Body, clips: Sequence[Clip], wordings: int, rng: np.random.Generator) -> list[Caption]:
    """So many wordings of each behaviour that the clips show, and those of their descriptions that serve."""
    seen: set[str] = set()
    captions = []
    for clip in clips:
        shown = list(_shown(body, clip))
        seen |= {*shown, *map(swap_sides, shown)}
        if caption := _described(clip.caption, set(shown)):
            captions += [caption, Caption(swap_sides(caption.text), tuple(map(swap_sides, caption.behaviours)))]
    for name in NAMES:
        own = phrases(name)
        captions += [Caption(phrase, (name,)) for phrase in own]
        if name in seen:
            captions += [Caption(reworded(own[i % len(own)], rng), (name,)) for i in range(wordings)]
            captions += [_together(name, rng) for _ in range(wordings // 2)]
    others = [caption.text.lower() for caption in captions if not caption.behaviours]
    captions += [Caption(f"{subject} {text}", ()) for text in others for subject in ("a person is", "someone")]
    captions += [Caption(reworded(phrase, rng), ()) for phrase in UNTRAINED for _ in range(1 + wordings // 12)]
    return list(dict.fromkeys(captions))
