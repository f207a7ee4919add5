"""The numbers in a clause: counts, distances, angles, durations and speeds."""

import math
import re
from typing import NamedTuple

from maskmime.control.text.words import verb_of
from maskmime.errors import InputError

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 20 + 10 * index for index, word in enumerate(_TENS.split())
}
_WORD = "(?:" + "|".join([*sorted(_VALUES, key=len, reverse=True), "hundred"]) + r")\b"
_SPELLED = re.compile(rf"\b(?:an? (?=hundred))?{_WORD}(?:(?:[ -]|(?<=hundred) and ){_WORD})*")
_NUMBER = r"(?<![\w.])(-?(?:\d+(?:\.\d+)?|\.\d+))"
_TURNS = r"turns?|circles?|laps?|loops?|spins?|rotations?|revolutions?"
_UNITS = (
    ("speed", r"m/s|mps|met(?:re|er)s? (?:per|a|/) ?s(?:ec(?:ond)?)?", 1),
    ("speed", r"km/h|kph|kilomet(?:re|er)s? (?:per|an) hour", 1 / 3.6),
    ("speed", r"mph|miles? (?:per|an) hour", 0.44704),
    ("metres", r"m|met(?:re|er)s?", 1),
    ("metres", r"cm|centimet(?:re|er)s?", 0.01),
    ("metres", r"km|kilomet(?:re|er)s?", 1000),
    ("metres", r"miles?", 1609.344),
    ("metres", r"ft|feet|foot", 0.3048),
    ("metres", r"inch(?:es)?", 0.0254),
    ("metres", r"yds?|yards?", 0.9144),
    ("degrees", r"°|deg(?:ree)?s?", 1),
    ("degrees", r"rad(?:ian)?s?", 180 / math.pi),
    ("seconds", r"s|secs?|seconds?", 1),
    ("seconds", r"mins?|minutes?", 60),
    ("repeats", r"x|times?|reps?|repetitions?", 1),
)
_ANY_UNIT = "|".join([*(unit for _, unit, _ in _UNITS), _TURNS])
_REWRITES = (
    (r"(?<=\d),(?=\d{1,2}\b)", "."),
    (r"\b(?:a )?single\b|\bone single\b", "1"),
    (r"\bonce\b(?! (?:you|he|she|they|it|more|again))(?<!at once)", "1 time"),
    (r"\btwice\b", "2 times"),
    (r"\bthrice\b", "3 times"),
    (r"\b(?:a )?(?:couple|pair) (?:of )?", "2 "),
    (r"\ba dozen\b", "12"),
    (r"\b(?:a )?few (?=(?:\w+ )?(?:steps|paces)\b)", "4 "),
    (r"\bseveral (?=(?:\w+ )?(?:steps|paces)\b)", "6 "),
    (r"\bx ?(\d+)\b", r"\1 times"),
    (r"\b(\d+) and a half\b", r"\1.5"),
    (r"\b(?:3[ -]quarters?|3/4)(?: of)?(?: an?)?\b", "0.75"),
    (rf"\b(?:(?:an? |1 )?quarter|1/4)(?: of)?(?: an?)?[ -](?=(?:{_ANY_UNIT})\b)", "0.25 "),
    (rf"\b(?:(?:an? |1 )?half|1/2)(?: of)?(?: an?)?[ -](?=(?:{_ANY_UNIT})\b)", "0.5 "),
    (r"\b(?:an? )?semi-?circle", "0.5 circle"),
    (r"\bhalf ?way (?=a?round)", "180 degrees "),
    (r"\b(?:all the way|completely|fully) (?=a?round)", "360 degrees "),
    (rf"(?:\b(?:an?) |(?<![\d.] ))\b(?:full|complete|whole) (?=(?:{_TURNS})\b)", "1 "),
    (r"\b(?:an? )?(?:u-turn|about[ -](?:face|turn))", "turn 180 degrees"),
    (
        r"\ban? (?=(?:(?:big|large|long|small|short|little|quick|slow|side) )?"
        r"(?:met(?:re|er)|yard|step|second|minute)\b)",
        "1 ",
    ),
    (r"\b(?:for )?a (?:moment|beat)\b", "for 1 second"),
)
_BODY = re.compile(r"(?:hand|arm|leg|knee|finger|fist|elbow|shoulder|side|year|eye|toe)(?:s|ed)?|foot|feet|footed")
_ANGLES = r"\b(?:45|90|135|180|270|360|540|720)\b"
"""Beside a turn, these are degrees with or without the word."""
LIMITS = {"repeats": 100, "steps": 1000, "metres": 1000, "degrees": 36_000, "seconds": 3600, "speed": 100}


class Quantities(NamedTuple):
    """What a clause gives a number for."""

    repeats: int | None = None
    steps: int | None = None
    metres: float | None = None
    degrees: float | None = None
    seconds: float | None = None
    speed: float | None = None
    """m/s."""

    @property
    def given(self) -> bool:
        return any(value is not None for value in self)


def _value(spelled: re.Match[str]) -> str:
    total = 0
    for word in re.findall(_WORD, spelled[0]):
        # "One eighty" and "three sixty" leave out their hundred.
        hundreds = word == "hundred" or (0 < total < 10 and _VALUES[word] >= 20)
        total = (max(1, total) * 100 if hundreds else total) + _VALUES.get(word, 0)
    return str(total)


def in_figures(text: str) -> str:
    """Lower-case text with its numbers as figures, and with fractions and words such as 'twice' spelt out."""
    text = _SPELLED.sub(_value, text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def split_quantities(clause: str) -> tuple[Quantities, str]:
    """Its numbers, and the words that are left."""
    text = in_figures(clause)
    found: dict[str, float] = {}

    def take(name: str, pattern: str, factor: float = 1, leaving: str = "") -> None:
        nonlocal text
        if match := re.search(pattern, text):
            found.setdefault(name, float(match[1]) * factor)
            text = text[: match.start()] + match.expand(leaving) + text[match.end() :]

    about = r"(?:\b(?:for|by|at|through|in|of|over) )?(?:\b(?:about|roughly|exactly|approximately|an?) (?=-?[\d.]))?"
    for name, unit, factor in _UNITS:
        # One hops on one foot, and lands with two feet.
        guard = r"(?<!\bon )(?<!with )(?<!using )(?<!lift )(?<!raise )(?<!lifts )(?<!raises )" * (unit.startswith("ft"))
        take(name, rf"{about}{guard}{_NUMBER}[ -]?(?:{unit})(?![\w/])", factor, " ")
    take("steps", rf"(?:\bfor )?{_NUMBER} ((?:\w+ ){{0,2}}?(?:side ?)?)(?:step|pace|stride)s?\b", 1, r"\2step")
    take("degrees", rf"(?!{_ANGLES}){_NUMBER} (?:full |complete |whole )?((?:\w+ )?(?:{_TURNS}))\b", 360, r"\2")
    if re.search(r"\b(?:turn|spin|rotat|pivot)|\ba (?:180|360)\b", text):
        take("degrees", rf"(?:\ba )?({_ANGLES})", 1, "turn")
    for match in re.finditer(rf"(?<!figure )(?<!figure of ){_NUMBER} (?=((?:[a-z-]+ ?){{1,3}}))", text):
        after = match[2].split()
        if not any(map(_BODY.fullmatch, after[:2])) and any(verb_of(word) or word.endswith("s") for word in after):
            take("repeats", rf"(?<![\w.])({re.escape(match[1])}) ")
            break
    for name, value in found.items():
        if not 0 < (abs(value) if name == "degrees" else value) <= LIMITS[name]:
            raise InputError(f"{clause!r}: the {name} must be above 0 and at most {LIMITS[name]}, not {value:g}")
    whole = {name: math.ceil(found[name]) for name in ("repeats", "steps") if name in found}
    # A 1 that is no quantity goes back to being a word, as in 'stand on one leg'.
    left = re.sub(r"\b[128]\b", lambda figure: {"1": "one", "2": "two", "8": "eight"}[figure[0]], text)
    return Quantities(**found | whole), " ".join(left.split())  # type: ignore[arg-type]
