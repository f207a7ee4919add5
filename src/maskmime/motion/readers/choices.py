"""Picks one motion out of a file that holds several."""

from collections.abc import Sequence

from maskmime.errors import InputError
from maskmime.motion.hints import Hints

_MOST_LISTED = 20


def choose(names: Sequence[str], hints: Hints, noun: str) -> int:
    """The place of the one that `--animation` names; it is not needed if there is only one."""
    if len(names) == 1:
        return 0
    if hints.animation in names:
        return names.index(hints.animation)
    listed = ", ".join(ascii(name[:40]) for name in names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
    raise InputError(f"it holds {len(names)} {noun}; choose one with --animation: {listed}")


def choose_index(count: int, hints: Hints, noun: str) -> int:
    """As `choose`, along an array's first axis."""
    if count == 1:
        return 0
    wanted = hints.animation or ""
    if wanted.isdecimal() and len(wanted) < 10 and int(wanted) < count:
        return int(wanted)
    raise InputError(f"it holds {count} {noun}; choose one with --animation, from 0 to {count - 1}")
