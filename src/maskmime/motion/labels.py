"""Captions, splits and kinds for files that are being imported, and which row of an index belongs to which file."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from maskmime.motion.clip import Segment

SPLITS = ("train", "test")
BROKEN = "broken"
"""The kind of a clip whose motion is known to be wrong."""
_MOST_NAMED = 20
_MOST_PARTS = 32
"""Of a path, counted from its end, that are compared."""

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Labels:
    """What an index says of a file. What it leaves empty stays as the clip has it."""

    caption: str = ""
    split: str = ""
    kind: str = ""
    segments: tuple[Segment, ...] = ()
    humanml_times: bool = False
    """The segments count HumanML3D's frames as twentieths of a second, which they are only at some rates."""


@dataclass(frozen=True)
class Entry:
    """A file that a row of an index names, with or without its suffix."""

    place: str
    """The index and the line."""
    file: str
    labels: Labels
    amass_name: bool = False
    """AMASS's releases spell a take's name in several ways."""


def clip_stem(path: Path) -> str:
    return path.stem[: -len(".smpl")] if path.name.lower().endswith(".smpl.npz") and len(path.stem) > 5 else path.stem


def listed(names: Sequence[object]) -> str:
    """The first few, a line each."""
    rest = [f"and {len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    return "".join(f"\n  {name}" for name in [*names[:_MOST_NAMED], *rest])


def _parts(path: str) -> Parts:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _tails(path: str, amass_name: bool) -> list[Parts]:
    """The ends of a path, from the longest, without regard to case."""
    if amass_name:
        path = path.replace(" ", "_").replace("_stageii", "_poses")
    parts = _parts(path.casefold())[-_MOST_PARTS:]
    return [parts[start:] for start in range(len(parts))]


def _spellings(source: Path) -> list[str]:
    return [str(source.absolute().parent / name) for name in (source.name, clip_stem(source))]


def _claims(sources: Sequence[Path], entries: Sequence[Entry], amass_name: bool) -> list[list[tuple[int, Entry]]]:
    """For each file, the rows that no other file agrees with further, and in how many parts they agree with it."""
    tails = [{tail for path in _spellings(source) for tail in _tails(path, amass_name)} for source in sources]
    known: set[Parts] = set().union(*tails)
    by_tail: dict[Parts, list[Entry]] = {}
    for entry in entries:
        if entry.amass_name == amass_name:
            longest = next((tail for tail in _tails(entry.file, amass_name) if tail in known), ())
            by_tail.setdefault(longest, []).append(entry)
    deepest = ([tail for tail in own if tail in by_tail] for own in tails)
    return [
        [(len(tail), entry) for tail in own if len(tail) == max(map(len, own)) for entry in by_tail[tail]]
        for own in deepest
    ]


def _closest(source: Path, claims: list[tuple[int, Entry]]) -> list[Entry]:
    """Rows that agree furthest; of those, any that agree wholly; and of those, any that agree in case too."""
    own = [_parts(path) for path in _spellings(source)]

    def closeness(depth: int, entry: Entry) -> tuple[int, bool, bool]:
        parts = _parts(entry.file)
        return depth, len(parts) == depth, any(path[-depth:] == parts[-depth:] for path in own)

    best = max((closeness(*claim) for claim in claims), default=None)
    return [entry for depth, entry in claims if closeness(depth, entry) == best]


def _merged(source: Path, entries: list[Entry], warnings: list[str]) -> Labels:
    """Every caption is kept. Where rows disagree, the clip is kept out of training."""
    every = [entry.labels for entry in entries]
    splits = [*dict.fromkeys(labels.split for labels in every if labels.split)]
    kinds = [*dict.fromkeys(labels.kind for labels in every if labels.kind)]
    split = "test" if "test" in splits else next(iter(splits), "")
    kind = BROKEN if BROKEN in kinds else next(iter(kinds), "")
    places = listed([f"{entry.place}: {entry.file}" for entry in entries])
    if len({_parts(entry.file.casefold())[:-1] for entry in entries}) > 1:
        problem = f"{source} fits rows of several folders, so it gets no caption, and the split {split or 'train'}"
        warnings.append(f"{problem}; keep it in the folder that its row names:{places}")
        return Labels(split=split, kind=kind)
    # HumanML3D cuts one take into several clips, and splits those.
    if (len(splits) > 1 and not entries[0].amass_name) or len(kinds) > 1:
        warnings.append(
            f"rows disagree about {source}, which becomes {' and '.join(filter(None, [split, kind]))}:{places}"
        )
    captions = [*dict.fromkeys(labels.caption for labels in every if labels.caption)]
    segments = [
        segment
        for labels in every
        for segment in labels.segments or [Segment(labels.caption, 0, float("inf"))] * (len(captions) > 1)
        if segment.caption
    ]
    caption = next(iter(captions), "")
    return replace(every[0], caption=caption, split=split, kind=kind, segments=tuple(dict.fromkeys(segments)))


def match_labels(sources: Sequence[Path], entries: Sequence[Entry]) -> tuple[list[Labels | None], list[str]]:
    """Each file's labels, and warnings. Paths are compared from the end, so that files may have been moved."""
    if not entries:
        return [None] * len(sources), []
    order = {id(entry): position for position, entry in enumerate(entries)}
    claims = zip(sources, _claims(sources, entries, False), _claims(sources, entries, True), strict=True)
    matches = [
        sorted(_closest(source, plain or amass), key=lambda entry: order[id(entry)]) for source, plain, amass in claims
    ]
    warnings: list[str] = []
    labels = [_merged(source, own, warnings) if own else None for source, own in zip(sources, matches, strict=True)]
    used = {entry.place for own in matches for entry in own}
    unused = {entry.place: entry.file for entry in reversed(entries) if entry.place not in used}
    if unused:
        rows = [f"{place}: {file[:200]}" for place, file in reversed(unused.items())]
        warnings.append(f"no file is matched by {len(rows)} of the index's rows:{listed(rows)}")
    if unlisted := [source for source, own in zip(sources, labels, strict=True) if not own]:
        problem = f"no row names {len(unlisted)} of the files, which are train unless they carry a split"
        warnings.append(f"{problem}:{listed(unlisted)}")
    return labels, warnings
