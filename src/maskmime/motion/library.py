"""A clip library: a folder of clip files, each of which carries its own version and labels."""

import csv
import io
import multiprocessing
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from maskmime.body import Body, humanoid
from maskmime.errors import InputError
from maskmime.files import MEGABYTE, read_text
from maskmime.motion.clip import Clip, load_clip, save_clip

SPLITS = ("train", "test")
_MAX_INDEX_BYTES = 64 * MEGABYTE
_FILES_PER_WORKER = 16


@dataclass(frozen=True)
class ImportJob:
    source: Path
    target: Path
    labels: dict[str, str]


def read_index(path: Path) -> dict[tuple[str, ...], dict[str, str]]:
    """Each listed file's caption, split and kind, by the parts of its path."""
    text = read_text(path, _MAX_INDEX_BYTES)
    for separator in "\t;,":
        try:
            rows = _rows(text, separator)
        except csv.Error as error:
            raise InputError(f"{path}: not a table: {error}") from error
        header = next((line for line, row in enumerate(rows) if "file" in map(str.lower, row)), None)
        if header is not None:
            break
    else:
        raise InputError(f"{path}: no header row with a 'file' column; the others are split, kind and description")
    index = {}
    for line, cells in enumerate(rows[header + 1 :], header + 2):
        row = dict(zip(map(str.lower, rows[header]), cells, strict=False))
        if row.get("file"):
            split = row.get("split", "").lower() or "train"
            if split not in SPLITS:
                raise InputError(f"{path}: line {line}: unknown split {row['split']!r}; use {' or '.join(SPLITS)}")
            labels = {"caption": row.get("description") or row.get("caption", ""), "split": split}
            index[Path(row["file"].replace("\\", "/").lower()).parts] = labels | {
                "kind": row.get("kind", "").lower() or "upright"
            }
    return index


def _rows(text: str, separator: str) -> list[list[str]]:
    # A line at a time, so that a stray quote in a caption cannot swallow the rows below it.
    return [[cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])] for line in io.StringIO(text)]


def _common_tail(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return sum(first[-length:] == second[-length:] for length in range(1, len(second) + 1))


def _labels(sources: Sequence[Path], index: dict[tuple[str, ...], dict[str, str]]) -> list[dict[str, str]]:
    """Files and rows pair up where their paths agree furthest from the end, so that files may have been moved."""
    by_name: dict[str, list[tuple[str, ...]]] = {}
    for row in index:
        by_name.setdefault(row[-1], []).append(row)
    matches, longest = [], Counter[tuple[str, ...]]()
    for source in sources:
        parts = Path(str(source.absolute()).lower()).parts
        length, row = max((_common_tail(parts, row), row) for row in by_name.get(parts[-1], [()]))
        matches.append((length, row))
        longest[row] = max(longest[row], length)
    return [index.get(row, {}) if length == longest[row] else {} for length, row in matches]


def plan_import(paths: Sequence[Path], folder: Path, index_path: Path | None) -> list[ImportJob]:
    planned: dict[Path, Path] = {}
    for path in paths:
        sources = sorted(p for p in path.rglob("*") if p.suffix.lower() == ".bvh") if path.is_dir() else [path]
        if not sources:
            raise InputError(f"{path}: the folder holds no .bvh file")
        for source in sources:
            target = folder / (source.relative_to(path) if path.is_dir() else Path(source.name)).with_suffix(".npz")
            if target in planned:
                raise InputError(f"{planned[target]} and {source} would both be written to {target}; rename one")
            if target.resolve() == source.resolve():
                raise InputError(f"{source}: is an input, and would be overwritten; choose another output")
            planned[target] = source
    labels = _labels(list(planned.values()), read_index(index_path) if index_path else {})
    return [ImportJob(source, target, own) for (target, source), own in zip(planned.items(), labels, strict=True)]


def _import_one(job: ImportJob) -> str | None:
    try:
        clip = load_clip(job.source, humanoid())
        labels = {"caption": clip.caption, "split": clip.split, "kind": clip.kind} | job.labels
        save_clip(job.target, Clip(clip.qpos, **labels), humanoid())
    except InputError as error:
        return str(error)
    return None


def run_import(jobs: Sequence[ImportJob]) -> Iterator[str | None]:
    """Yield, for each job in order, None or why it was skipped."""
    workers = min(os.cpu_count() or 1, len(jobs) // _FILES_PER_WORKER)
    if workers < 2:
        yield from map(_import_one, jobs)
        return
    pool = ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(_import_one, jobs, chunksize=4)
    finally:
        pool.shutdown(cancel_futures=True)


def load_library(folder: Path, body: Body, *, split: str, kinds: Sequence[str], fall_back: bool = False) -> list[Clip]:
    """The clips of one split; with `fall_back`, of the other if that one has none."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; make a library with 'maskmime import'")
    clips, found = [], set()
    for path in sorted(folder.rglob("*.npz")):
        clip = load_clip(path, body)
        found.add(f"{clip.split}/{clip.kind}")
        if clip.split == split and clip.kind in kinds:
            clips.append(replace(clip, name=path.relative_to(folder).with_suffix("").as_posix()))
    if not clips and fall_back:
        return load_library(folder, body, split=SPLITS[split == SPLITS[0]], kinds=kinds)
    if not clips:
        held = f"it holds only {', '.join(sorted(found))}" if found else "fill it with 'maskmime import'"
        raise InputError(f"{folder}: no clips of split {split!r} and kind {' or '.join(kinds)}; {held}")
    return clips
