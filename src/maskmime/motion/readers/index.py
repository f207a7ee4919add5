"""Reads a table of files with their captions, splits and kinds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text
from maskmime.motion.clip import SUFFIXES, Segment
from maskmime.motion.labels import SPLITS, Entry, Labels, listed
from maskmime.motion.readers import humanml3d
from maskmime.motion.readers.numbers import number
from maskmime.motion.readers.table import Row, read_table

MAX_BYTES = 64 * MEGABYTE
MAX_PATH_LENGTH = 4096
_TITLES = {
    "file": ("file", "filename", "file_name", "path", "filepath", "file_path", "clip"),
    "split": ("split", "subset", "partition"),
    "kind": ("kind",),
    "description": ("description", "caption", "text"),
    "start": ("start",),
    "end": ("end",),
} | {name: (name,) for name in humanml3d.COLUMNS}
"""Each column's spellings, from the one that counts first."""
_WANTED = "a 'file' column; the others are split, kind and description"


def _title(cell: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", cell[:80].lower()))


def _columns(header: list[str]) -> dict[str, int]:
    titles = [_title(cell) for cell in header]
    return {
        name: titles.index(spelling)
        for name, spellings in _TITLES.items()
        for spelling in reversed(spellings)
        if spelling in titles
    }


def _count_known(cells: list[str]) -> int:
    columns = _columns(cells)
    return len(columns) if columns.keys() & {"file", "source_path"} else 0


def _is_row(cells: list[str]) -> bool:
    words = [cell.strip(' "').lower() for cell in cells]
    return len(words) > 1 and any(word in SPLITS or word.endswith((*SUFFIXES, ".csv")) for word in words)


def _records(header: list[str], rows: Iterator[Row]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's cells by column. A row whose cells may have shifted is refused."""
    columns, titles = _columns(header), [_title(cell) for cell in header]
    if repeated := [header[column] for column in columns.values() if titles.count(titles[column]) > 1]:
        raise InputError(f"the header has {repeated[0]!r} twice; keep one")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"line {line}: {len(cells)} cells under {len(header)} titles; put a caption that holds commas in quotes"
            )
        record = {name: cells[column] if column < len(cells) else "" for name, column in columns.items()}
        free_text = [columns.get("file"), columns.get("description") if len(cells) >= len(header) else None]
        strays = [column for column, cell in enumerate(cells) if cell.lower() == "test" and column not in free_text]
        if strays and not record.get("split"):
            title = header[strays[0]][:40]
            raise InputError(f"line {line}: 'test' is under {title!r}; put it in a column titled split")
        yield line, record


def _labels(line: int, record: dict[str, str]) -> Labels:
    if (split := record.get("split", "").lower()) not in ("", *SPLITS):
        raise InputError(f"line {line}: unknown split {record['split'][:40]!r}; use {' or '.join(SPLITS)}")
    caption, segments = record.get("description", ""), []
    with suppress(InputError):
        start, end = (number(record.get(key, ""), line) for key in ("start", "end"))
        segments = [Segment(caption, start, end)] * (end > start)
    return Labels(caption, split, record.get("kind", "").lower(), tuple(segments))


def _is_timed(record: dict[str, str]) -> bool:
    return any(record.get(key, "").strip("0.,") for key in ("start", "end"))


def _warnings(path: Path, entries: list[Entry], records: list[dict[str, str]]) -> list[str]:
    rows = list(zip(entries, records, strict=True))
    suspects = {
        "these rows give no split, so their files are train unless they carry one": [
            entry for entry, record in rows if record.get("split") == ""
        ],
        "in these rows the kind is several words; if it is the end of a caption, put that in quotes": [
            entry for entry in entries if " " in entry.labels.kind
        ],
        "in these rows start and end are no span of seconds, so the caption is of the whole clip": [
            entry for entry, record in rows if _is_timed(record) and not entry.labels.segments
        ],
    }
    return [f"{path}: has no rows, so it labels nothing"] * (not entries) + [
        f"{problem}:{listed([f'{entry.place}: {entry.file}' for entry in named])}"
        for problem, named in suspects.items()
        if named
    ]


def read_index(path: Path) -> tuple[list[Entry], list[str]]:
    """Ours or HumanML3D's: its entries, and warnings."""
    text = read_text(path, MAX_BYTES)
    with located(path):
        header, rows = read_table(text, _count_known, _WANTED, _is_row)
        columns, records = _columns(header), list(_records(header, rows))
        for line, record in records:
            if max(len(record.get(key, "")) for key in ("file", "source_path")) > MAX_PATH_LENGTH:
                raise InputError(f"line {line}: the path is past the limit of {MAX_PATH_LENGTH} characters")
        if "file" in columns:
            entries = [Entry(f"{path}: line {line}", row["file"], _labels(line, row)) for line, row in records]
        elif missing := [name for name in humanml3d.COLUMNS if name not in columns]:
            raise InputError(f"HumanML3D's index also has the columns {', '.join(missing)}")
    if "file" not in columns:
        return humanml3d.read_humanml(path, records)
    return entries, _warnings(path, entries, [record for _, record in records])
