"""Captions, splits and kinds for files that are being imported: from our index, or from HumanML3D's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text
from maskmime.motion.clip import Segment
from maskmime.motion.readers.numbers import number
from maskmime.motion.readers.table import read_table

SPLITS = ("train", "test")
_MAX_BYTES = 64 * MEGABYTE
_HUMANML_HZ = 20
_HUMANML_TRIMS = {"eyes_japan_dataset": 3, "mpi_hdm05": 3, "totalcapture": 1, "mpi_limits": 1, "transitions_mocap": 0.5}
"""Seconds that HumanML3D cuts from the start of these collections' takes before it counts frames."""

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Labels:
    caption: str = ""
    split: str = "train"
    kind: str = "upright"
    segments: tuple[Segment, ...] = ()


def _parts(path: str) -> Parts:
    # AMASS's SMPL-X release renamed the takes that HumanML3D lists.
    path = path.replace("\\", "/").lower().replace(" ", "_").replace("_stageii.npz", "_poses.npz")
    return tuple(part for part in path.split("/") if part not in ("", "."))


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    text = read_text(path, _MAX_BYTES)
    with located(path):
        wanted = "a 'file' column; the others are split, kind and description"
        header, rows = read_table(
            text, lambda cells: bool({"file", "source_path"} & set(map(str.lower, cells))), wanted
        )
        return [(line, dict(zip(map(str.lower, header), cells, strict=False))) for line, cells in rows]


def read_index(path: Path) -> dict[Parts, Labels]:
    """Each listed file's labels, by the parts of its path."""
    rows, index = _rows(path), {}
    if any("source_path" in row for _, row in rows):
        return _read_humanml(path, rows)
    for line, row in rows:
        if parts := _parts(row.get("file", "")):
            if (split := row.get("split", "").lower() or "train") not in SPLITS:
                raise InputError(f"{path}: line {line}: unknown split {row['split'][:40]!r}; use {' or '.join(SPLITS)}")
            caption = row.get("description") or row.get("caption", "")
            index[parts] = Labels(caption, split, row.get("kind", "").lower() or "upright")
    return index


def _texts_folder(index: Path) -> Path | None:
    return next(
        (folder for folder in (index.parent / "texts", *sorted(index.parent.glob("*/texts"))) if folder.is_dir()), None
    )


def find_humanml_index(folder: Path) -> Path | None:
    """HumanML3D's index, if it lies in this folder or one just inside, with its texts."""
    candidates = (folder / "index.csv", *sorted(folder.glob("*/index.csv")))
    return next((path for path in candidates if path.is_file() and _texts_folder(path)), None)


def _read_captions(path: Path, start: float, end: float) -> list[Segment]:
    segments = []
    for line, content in enumerate(read_text(path, MEGABYTE).split("\n"), 1):
        if content.strip():
            caption, *rest = content.strip().rsplit("#", 3)
            with located(path):
                first, last = (
                    0 if word.lower() == "nan" else number(word, line)
                    for word in (rest[1:] if len(rest) == 3 else "00")
                )
            segments.append(Segment(caption.strip(), start + first, start + last if last else end))
    return segments


def _read_humanml(path: Path, rows: list[tuple[int, dict[str, str]]]) -> dict[Parts, Labels]:
    if not (texts := _texts_folder(path)):
        raise InputError(f"{path}: HumanML3D's folder 'texts' is not beside it")
    lists = (texts.parent / name for name in ("test.txt", "val.txt"))
    held_out = {name for file in lists if file.is_file() for name in read_text(file, _MAX_BYTES).split()}
    captioned = {file.stem: file for file in texts.glob("*.txt")}
    index: dict[Parts, Labels] = {}
    for line, row in rows:
        name, parts = (
            Path(row.get("new_name", "")).stem,
            _parts(row.get("source_path", "").removesuffix(".npy") + ".npz"),
        )
        # Mirrored copies are made when training loads a library.
        if not name or name.startswith("M"):
            continue
        trim = max(_HUMANML_TRIMS.get(part, 0) for part in parts)
        with located(path):
            start, end = (number(row.get(key, ""), line) / _HUMANML_HZ for key in ("start_frame", "end_frame"))
        file = captioned.get(name)
        segments = _read_captions(file, start + trim, end + trim if end > 0 else float("inf")) if file else []
        labels = index.get(parts, Labels())
        labels = replace(
            labels, segments=(*labels.segments, *segments), split="test" if name in held_out else labels.split
        )
        index[parts] = replace(labels, caption=labels.segments[0].caption if labels.segments else "")
    return index


def _common_tail(first: Parts, second: Parts) -> int:
    return sum(first[-length:] == second[-length:] for length in range(1, len(second) + 1))


def match_labels(sources: Sequence[Path], index: dict[Parts, Labels]) -> list[Labels | None]:
    """Files and rows pair up where their paths agree furthest from the end, so that files may have been moved."""
    by_name: dict[str, list[Parts]] = {}
    for row in index:
        by_name.setdefault(row[-1], []).append(row)
    matches, longest = [], Counter[Parts]()
    for source in sources:
        parts = _parts(str(source.absolute()))
        length, row = max((_common_tail(parts, row), row) for row in by_name.get(parts[-1], [()]))
        matches.append((length, row))
        longest[row] = max(longest[row], length)
    return [index.get(row) if length == longest[row] else None for length, row in matches]
