"""Splits a sentence into clauses, in the order in which they are to be done, and drops those that are negated."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from maskmime.control.text.quantities import in_figures, split_quantities
from maskmime.control.text.words import APOSTROPHE, CLOSED, plain, stems_of, verb_of, without_subject, words_of
from maskmime.errors import InputError

MAX_CLAUSES = 60
Link = Literal["then", "and", "while"]
"""How a clause follows the one before it. 'And' may mean either of the others."""

_LINKS = {
    "then": r"after (?:that|which|this)|afterwards?|then|next(?! to)|"
    r"finally|lastly|followed by|subsequently|and later|->|→",
    "before": r"before|prior to",
    "after": r"after(?: having)?|once(?= (?:you|he|she|they))",
    "while": r"while|whilst|meanwhile|as(?= (?:you|s?he|they) (?!can|do))",
    "without": r"without|instead of|rather than",
    "and": r"and|but|&|plus",
}
_JOINT = re.compile(
    "(" + "|".join(rf"(?<![\w-])(?:{pattern})(?![\w-])" for pattern in _LINKS.values()) + r"|[.!?;\n](?!\d)|,(?!\d\b))"
)
_TOGETHER = re.compile(r"\b(?:at the same time|simultaneously|at once)\b")
_NEGATED = re.compile(
    r"(?:(?:do|does|did|ca|wo|should|must|is|are) ?n[o']?t|cannot|never|not|no|neither|nor|"
    r"avoid\w*|refrain from|refuses? to)\b"
)
_FILLER = re.compile(
    r"^(?:(?:first(?:ly)?|second(?:ly)?|third(?:ly)?|again|also|immediately|eventually|later|now)\b *)+"
)
_DIRECTION = re.compile(r"\b(?:left|right|forwards?|backwards?|back|ahead|sideways|(?:counter-?|anti-?)?clockwise)\b")
_SPEED = r" ?\b(?:more )?(?:faster|slower|quicker|slowly|quickly|fast)\b"
_ADVERBS = frozenset(
    words_of("""
    far hard well straight twice even still quite slower faster harder higher lower instead
""")
)
_IDIOMS = (
    (r"\b(?:as soon as|when(?= \w+ (?:have|has|are|is|'ve) ))", "after"),
    (r"(?<=\w) (?:(?:have|has|are|is) )?(?:finished|finish(?:es)?|done)(?= \w+ing\b)", ""),
    (r"\b(?:bend|lean|reach|stoop)\w* (?:down|over|forward) (?:and|to) (?=pick|lift|grab|touch)", ""),
    (r",? (?:and |then )*(?:hold|keep)s?(?: it| that| the pose| there)* (?=for )", " "),
    (r"\b((?:turn|rotat|pivot)\w*(?: \w+){0,3}?) (?:a little(?: bit)?|a bit|slightly)\b", r"\1 30 degrees"),
    (r",? (?:with|keeping) (?:both )?(?:\w+ )?(?:arms|hands) (?:down )?(?:by|at) \w+ sides?\b", ""),
    (r"^((?:\w+ ){0,3}?)stand(?:s|ing)(?: in (?:one )?(?:place|spot))? and (?!then)", r"\1"),
    (r"\bcart wheel", "cartwheel"),
    (r"\b(?:with|on|to) each (leg|foot|hand|arm|fist|side)\b", r"with the right \1, then the other"),
    (r"\b(\w+) (?:a?round )?in a square\b", ", ".join([r"\1 2 m, turn left 90 degrees"] * 4)),
    (r"\b(\w+) (?:a?round )?in a triangle\b", ", ".join([r"\1 2 m, turn left 120 degrees"] * 3)),
)
"""Turns of phrase, and plainer words for them."""
_HELD = "\N{NO-BREAK SPACE}"


class Clause(NamedTuple):
    """One thing to do."""

    words: str
    link: Link = "then"


def _kind(joint: str) -> str:
    return next(
        (kind for kind, pattern in _LINKS.items() if re.fullmatch(pattern, joint)),
        "after" if joint == "once" else "while" if joint == "as" else "," if joint == "," else ".",
    )


def _is_clause(piece: str) -> bool:
    """Whether it begins with a verb, or is an act as a noun, such as 'two left kicks'."""
    words = [word for word in words_of(without_subject(piece)) if not word.endswith("ly") and word not in _ADVERBS]
    if not words or re.search(rf"^{_NEGATED.pattern}", without_subject(piece)):
        return bool(words)
    counted, rest = split_quantities(piece)
    named = any(map(verb_of, words[1:4])) and words[0] in ("a", "an", "the", "another", "left", "right", "some")
    return (
        words[0] not in CLOSED
        or named
        or bool(counted.steps or (counted.repeats and stems_of(rest)))
        or words[:2] == ["back", "up"]
    )


def _pieces(sentence: str) -> list[tuple[set[str], str]]:
    """Each clause, with the kinds of link that come before it."""
    parts = _JOINT.split(sentence)
    pieces: list[tuple[set[str], str]] = []
    kinds: set[str] = set()
    between = ""
    for joint, part in zip(["", *parts[1::2]], parts[::2], strict=True):
        kinds |= {_kind(joint)} if joint else set()
        between += joint if joint == "," else f" {joint}"
        if not re.search(r"\w", piece := _FILLER.sub("", part.strip())):
            continue
        if not pieces or kinds & {"then", ".", "without"} or _is_clause(piece):
            pieces.append((kinds, piece))
        else:
            pieces[-1] = pieces[-1][0], f"{pieces[-1][1]}{between} {piece}"
        kinds, between = set(), ""
    return pieces


def _completed(piece: str, previous: str) -> str:
    """'Then the right' takes its verb from the clause before."""
    numbers, rest = split_quantities(piece)
    if previous and re.fullmatch(_SPEED, rest):
        return f"{re.sub(_SPEED, '', previous)} {piece}"
    if stems_of(rest) or not previous:
        return piece
    base = split_quantities(previous)[1] if numbers.given else previous
    if "other" in piece or "opposite" in piece:
        return re.sub(r"left|right", lambda side: "left" if side[0] == "right" else "right", base)
    if (way := _DIRECTION.search(piece)) and _DIRECTION.search(base):
        base = _DIRECTION.sub(way[0], base, 1)
        return f"{base} {piece.replace(way[0], '')}".strip() if numbers.given else base
    return f"{base} {piece}"


def _repeats(piece: str) -> int | None:
    """How often all that came before is to be done again, if that is what it says."""
    numbers, rest = split_quantities(piece)
    if re.fullmatch(
        r"(?:repeat|do (?:it|that|this))(?: (?:it|that|this|all|the \w+))*(?: more)?(?: again)?", plain(rest)
    ):
        return numbers.repeats or 1
    return None


def _wanted(piece: str, kinds: set[str]) -> str:
    """What it asks for: nothing if it is negated, and to stand still if it only ends something."""
    bare = without_subject(piece)
    if again := re.match(r"(?:do ?n[o']?t|never) stop\b ?", bare):
        return bare[again.end() :]
    if "without" in kinds or _NEGATED.match(bare):
        return ""
    return "stand still" if re.match(r"(?:stop|quit)s? \w+ing\b", bare) else piece


class _Ordering:
    """Puts clauses in order as they come. A group is a run of them that 'before' and 'after' move as one."""

    def __init__(self) -> None:
        self.groups: list[list[Clause]] = []
        self.postponed: list[Clause] = []
        self._previous = ""

    def add(self, piece: str, kinds: set[str]) -> None:
        groups = self.groups
        if groups and (again := _repeats(piece)):
            groups += [group.copy() for group in groups * min(again, MAX_CLAUSES + 1)]
            return
        at_once = bool(groups and _TOGETHER.search(piece))
        piece = _completed(_TOGETHER.sub("", piece).strip(), self._previous)
        opens = not groups or bool(kinds & {".", "then"})
        first, earlier = (next(iter(words_of(without_subject(one))), "") for one in (piece, self._previous))
        gerund = kinds == {","} and first.endswith("ing") and not earlier.endswith("ing")
        awaited = bool(groups) and len(groups[-1]) == 1 and groups[-1][0].link == "while"
        self._previous = piece
        if self.postponed and kinds & {".", "then"}:
            groups.append(self.postponed)
            self.postponed = []
        if "before" in kinds and opens:
            self.postponed = [Clause(piece)]
        elif "after" in kinds and not opens:
            groups.insert(len(groups) - 1, [Clause(piece)])
        elif groups and (("while" in kinds and not opens) or gerund or at_once or awaited):
            groups[-1].append(Clause(piece, "while"))
        elif groups and kinds == {"and"}:
            groups[-1].append(Clause(piece, "and"))
        else:
            # A sentence that opens with 'while' marks its first clause, so that the next joins it.
            groups.append([Clause(piece, "while" if "while" in kinds else "then")])


def clauses_of(sentence: str, whole: Iterable[str] = ()) -> list[Clause]:
    """`whole` holds phrases that are never split, such as 'back and forth'. No clause is left if all are negated."""
    text = re.sub(r"[^\S\n]+", " ", sentence.lower().replace(APOSTROPHE, "'"))
    if re.search(r"\w and (?:a half|\w+ty|\w+teen)", text):
        text = in_figures(text)
    for pattern, replacement in _IDIOMS:
        text = re.sub(pattern, replacement, text)
    for phrase in whole:
        text = text.replace(phrase, re.sub(r" (and|without|while|after) ", rf"{_HELD}_\1_{_HELD}", phrase))
    ordering = _Ordering()
    for kinds, piece in _pieces(text):
        if wanted := _wanted(re.sub(rf"{_HELD}_|_{_HELD}", " ", piece), kinds):
            ordering.add(wanted, kinds)
        if sum(map(len, ordering.groups)) > MAX_CLAUSES:
            raise InputError(f"past the limit of {MAX_CLAUSES} steps in a sentence")
    groups = *ordering.groups, ordering.postponed
    return [clause if index else Clause(clause.words) for group in groups for index, clause in enumerate(group)]
