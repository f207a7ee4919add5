"""One clause as something to do: its meaning, with its sides, directions, speed and numbers."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from maskmime.body import CONTROL_HZ
from maskmime.control.text.classifier import HEADS, PromptLabels
from maskmime.control.text.grammar import clauses_of
from maskmime.control.text.meaning import Lexicon
from maskmime.control.text.motion_model import Act
from maskmime.control.text.performance import Handedness, Score
from maskmime.control.text.quantities import Quantities, split_quantities
from maskmime.control.text.travel import FAST, SLOW, Travel, way_of
from maskmime.control.text.words import without_subject
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, Gesture
from maskmime.motion.captions.wordings import swap_sides

_PUNCH_FRAMES = 30
HELD_FRAMES = 55
"""A counted gesture that would otherwise be kept up is done for so long in each loop."""
_LEG_WORDS = r"\b(?:foot|feet|footed|leg|knee|ankle|kick)"
_WAYS = r"backw|\bsideways|\bcircl|diagonal|\b(?:left|right)\b(?![ -](?:hand|arm|leg|foot))"
_ACCOUNT = (
    r"(?:(?:an?|the|this) )?(?:\w+ )?"
    r"(?:person|man|woman|figure|human|sim|subject|toon|guy|individual|character|some(?:one|body)|s?he|they)\b|"
    r"\w*[aeiouy]\w*ing [^,]*$"
)
"""It begins with who does it, or is all about what is going on, as in 'walking and talking'."""
_NEGATION = r"n.t\b|\b(?:never|without|instead)\b"
_WALKING = 1.0


class Reading(NamedTuple):
    """What one clause asks for."""

    labels: PromptLabels = PromptLabels()
    travel: Travel | None = None
    act: Act | None = None
    score: Score | None = None
    numbers: Quantities = Quantities()
    tempo: float = 1
    """Of its gesture."""
    doubt: str = ""
    """The end of a warning that begins with the prompt."""
    both_arms: bool = False
    """Its gesture, which is one arm's, is done with the two."""

    @classmethod
    def of(cls, labels: PromptLabels) -> "Reading":
        return cls(labels, Travel.of(labels.travel) if labels.travel else None)

    def __str__(self) -> str:
        if self.act:
            return self.act.name
        travel, name = self.travel, str(self.labels)
        name = name.replace("the right hand", "both hands") if self.both_arms else name
        if not travel or self.labels.pace is None:
            return name
        return name.replace(HEADS[0][self.labels.pace], str(travel), 1)

    @property
    def gesture(self) -> Gesture | None:
        return None if self.labels.gesture is None else GESTURES[self.labels.gesture]

    @property
    def repeats(self) -> int | None:
        """Of its gesture or act."""
        return self.numbers.repeats if self.gesture or self.act else None

    @property
    def period(self) -> float:
        """The frames of one repetition of its gesture."""
        return (_PUNCH_FRAMES if self.gesture and self.gesture.action == "punch" else LOOP_FRAMES) / self.tempo

    @property
    def is_single(self) -> bool:
        """Whether it has a beginning and an end, so that in a sequence it is done once."""
        gesture = self.gesture
        return (
            self.act.form == "once"
            if self.act
            else bool(gesture and gesture.part in ("whole", "upper") and gesture.action != "dance")
        )

    @property
    def leaves_legs(self) -> bool:
        """Whether it can be done while walking or sitting."""
        if self.score:
            return self.score.leaves_legs
        return bool(self.gesture and self.gesture.part != "whole" and not self.travel and self.labels.manner is None)

    @property
    def seconds(self) -> float | None:
        """How long it takes, if its words say."""
        travel = self.travel and self.travel.seconds
        if self.numbers.seconds or not self.repeats:
            return self.numbers.seconds or travel or None
        return max(travel or 0, self.score.seconds if self.score else self.repeats * self.period / CONTROL_HZ + 0.3)


def _handedness(words: str) -> Handedness:
    side = re.search(r"(\bon (?:\w+ )?)?\b(left|right)[ -](?!away|now|side|direction)(?=(\w+))", words)
    limb = side and not re.match(r"and|then|while|to|with|in|of|for|at|by", side[3])
    if not side or not limb:
        return Handedness(way=way_of(words))
    sign = 1 if side[2] == "left" else -1
    if re.search(_LEG_WORDS, side[3]):
        # To stand on one foot is to lift the other.
        return Handedness(foot=-sign if side[1] else sign)
    return Handedness(hand=sign, foot=sign * (not re.match("hand|arm|fist", side[3])))


def _with_side(labels: PromptLabels, words: str) -> PromptLabels:
    """A sentence's embedding hardly tells left from right, so the words settle it."""
    sides = _handedness(words)
    if labels.gesture is None or not (sign := sides.hand or sides.foot or (labels.pace is None and sides.way)):
        return labels
    gesture = GESTURES[labels.gesture]
    return (
        labels._replace(gesture=HEADS[2].index(swap_sides(gesture.name))) if gesture.mirrored != (sign > 0) else labels
    )


@lru_cache(maxsize=256)
def read_description(sentence: str, lexicon: Lexicon) -> Reading | None:
    """A caption of the run's own, or a loose account of what someone does, is played whole and not in pieces."""
    if own := lexicon.own_caption(sentence):
        return Reading(act=own, score=Score.of(own.takes(), own.form, Handedness(), 1, None))
    if not re.match(_ACCOUNT, sentence.lower().strip()) or re.search(_NEGATION, sentence.lower()):
        return None
    clauses = [split_quantities(without_subject(clause.words)) for clause in clauses_of(sentence, lexicon.unsplit)]
    numbered = any(numbers.given for numbers, _ in clauses)
    meaning = lexicon.description(sentence, [words for _, words in clauses if words], numbered=numbered)
    if not meaning or not (act := meaning.act):
        return None
    score = Score.of(act.takes(), act.form, _handedness(sentence.lower()), 1, None)
    return Reading(act=act, score=score, doubt=meaning.doubt and f"{meaning.doubt}; doing the nearest, {act.name!r}")


@lru_cache(maxsize=256)
def read_clause(clause: str, lexicon: Lexicon, sides: Handedness | None = None) -> Reading:
    """`sides` overrides any that the clause names, for an act."""
    if whole_reading := read_description(clause, lexicon):
        return whole_reading
    numbers, words = split_quantities(without_subject(clause))
    meaning = lexicon.meaning(
        words or ("turn" if numbers.degrees else "walk" if numbers.metres else "wait"), named=numbers.given
    )
    tempo = 0.75 if re.search(SLOW, words) else 1.25 if re.search(FAST, words) else 1.0
    score = travel = None
    labels = _with_side(meaning.labels, words)
    # The classifier knows no wave of two arms, and takes it for both being raised.
    both_arms = labels.gesture is not None and bool(re.search(r"\bwav(?:e|ing).*\b(?:both|hands|arms)\b", words))
    labels = labels._replace(gesture=0) if both_arms else labels
    if act := meaning.act:
        # Flight cannot be slowed, and a caption's own take has its speed already.
        tempo = {"once": tempo**0.4, "captioned": 1.0}.get(act.form, tempo)
        score = Score.of(act.takes(), act.form, sides or _handedness(words), tempo, numbers.repeats)
        measured = numbers.metres or numbers.steps or numbers.speed
        if (act.form == "gait" and (measured or re.search(_WAYS, words))) or (measured and score.leaves_legs):
            speed = score.speed / tempo if act.form == "gait" else _WALKING
            travel = Travel(act.name, complex(speed)).as_said(words, numbers._replace(repeats=None))
    elif labels.travel:
        own = numbers if labels.gesture is None else numbers._replace(repeats=None)
        travel = Travel.of(labels.travel).as_said(words, own)
        if labels.gesture is not None and travel.bearing and not own.degrees:
            travel = replace(travel, bearing=0)
    whole = labels.gesture is not None and GESTURES[labels.gesture].part == "whole"
    reading = Reading(labels, travel, act, score, numbers, 1 if whole or travel else tempo, both_arms=both_arms)
    if meaning.doubt:
        return reading._replace(doubt=f"{meaning.doubt}; doing the nearest, {str(reading)!r}")
    moves, turns = bool(travel and travel.velocity), bool(travel and (travel.turn or travel.bearing))
    if ((numbers.metres or numbers.steps or numbers.speed) and not moves) or (numbers.degrees and not turns):
        return reading._replace(doubt=f"gives a distance, a speed or an angle that {str(reading)!r} cannot be held to")
    return reading
