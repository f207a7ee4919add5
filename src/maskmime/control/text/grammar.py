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
    r"(?:(?:do|does|did|ca|wo|should|must|is|are) ?n[o']?t|cannot|never|not|no|neither|nor|avoid\w*|refrain from)\b"
)
_FILLER = re.compile(
    r"^(?:(?:first(?:ly)?|second(?:ly)?|third(?:ly)?|again|also|immediately|eventually|later|now)\b *)+"
)
_DIRECTION = re.compile(r"\b(?:left|right|forwards?|backwards?|back|ahead|sideways|(?:counter-?|anti-?)?clockwise)\b")
_ADVERBS = frozenset(
    words_of("""
    far hard well straight twice even still quite slower faster harder higher lower instead
""")
)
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
        or bool(counted.steps or (counted.count and stems_of(rest)))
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
        return numbers.count or 1
    return None


def clauses_of(sentence: str, whole: Iterable[str] = ()) -> list[Clause]:
    """`whole` holds phrases that are never split, such as 'back and forth'. No clause is left if all are negated."""
    text = re.sub(r"[^\S\n]+", " ", sentence.lower().replace(APOSTROPHE, "'"))
    if re.search(r"(?:hundred|\w) and (?:a half|\w+ty|\w+teen)", text):
        text = in_figures(text)
    for phrase in whole:
        text = text.replace(phrase, re.sub(r" (and|without|while|after) ", rf"{_HELD}_\1_{_HELD}", phrase))
    groups: list[list[Clause]] = []
    """Runs of clauses that 'before' and 'after' move as one."""
    postponed: list[Clause] = []
    previous = ""
    for kinds, piece in _pieces(text):
        piece = re.sub(rf"{_HELD}_|_{_HELD}", " ", piece)
        bare = re.sub(r"^(?:do ?n[o']?t|never) stop\b ?", "", without_subject(piece))
        if "without" in kinds or not bare or _NEGATED.match(bare) or re.match(r"(?:stop|quit)s? \w+ing\b", bare):
            groups += [[Clause("stand still")]] * bare.startswith(("stop", "quit")) * ("without" not in kinds)
            continue
        if groups and (again := _repeats(piece)):
            groups += groups * min(again, MAX_CLAUSES + 1)
        else:
            piece = _completed(_TOGETHER.sub("", piece if bare == without_subject(piece) else bare).strip(), previous)
            opens = not groups or bool(kinds & {".", "then"})
            first, earlier = (next(iter(words_of(without_subject(one))), "") for one in (piece, previous))
            gerund = kinds == {","} and first.endswith("ing") and not earlier.endswith("ing")
            together = ("while" in kinds and not opens) or gerund or bool(groups and _TOGETHER.search(bare))
            if opens and postponed and kinds & {".", "then"}:
                groups, postponed = [*groups, postponed], []
            if "before" in kinds and opens:
                postponed = [Clause(piece)]
            elif "after" in kinds and not opens:
                groups.insert(len(groups) - 1, [Clause(piece)])
            elif together or (groups and groups[-1][-1].link == "while" and len(groups[-1]) == 1):
                groups[-1].append(Clause(piece, "while"))
            elif kinds == {"and"} and groups:
                groups[-1].append(Clause(piece, "and"))
            else:
                # A sentence that opens with 'while' marks its first clause, so that the next joins it.
                groups.append([Clause(piece, "while" if "while" in kinds else "then")])
            previous = piece
        if sum(map(len, groups)) > MAX_CLAUSES:
            raise InputError(f"past the limit of {MAX_CLAUSES} steps in a sentence")
    return [
        clause._replace(link="then") if not index else clause
        for group in (*groups, postponed)
        for index, clause in enumerate(group)
    ]
