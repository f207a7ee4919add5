"""A clip library: a folder of clip files, each of which carries its own version and labels."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import Body, load_body
from maskmime.errors import InputError, NoMotionError, located
from maskmime.files import read_arrays, write_bytes
from maskmime.motion import robot_csv
from maskmime.motion.clip import SUFFIXES, Clip, check_body, is_own_clip, load_clip, save_clip
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.labels import SPLITS, Labels, find_humanml_index, match_labels, read_index

_IMPORTED, _NOTICE = "imported", "NOTICE.txt"
_BYTES_PER_WORKER = 4_000_000
"""Starting a process takes about as long as importing this much."""


@dataclass(frozen=True)
class ImportJob:
    source: Path
    target: Path
    named: bool
    """Whether the user named the file, as against its folder."""
    labels: Labels | None
    hints: Hints
    body: str
    """As --body names it."""


class Outcome(NamedTuple):
    assumed: str = ""
    problem: str = ""
    """Why the file was skipped, if it was."""
    harmless: bool = False
    """Nothing is wrong with it; it just holds no motion."""


def clip_stem(path: Path) -> str:
    return path.stem[: -len(".smpl")] if path.name.lower().endswith(".smpl.npz") and len(path.stem) > 5 else path.stem


def _is_motion(path: Path, body: Body) -> bool:
    """Tables that are not of numbers may be indexes."""
    if body.is_robot and path.suffix.lower() in robot_csv.SUFFIXES:
        with suppress(InputError):
            return robot_csv.bare_columns(path) > 0
    return path.suffix.lower() in SUFFIXES


def _motion_files(folder: Path, library: Path, body: str) -> list[Path]:
    """Hidden files are left out, and so is the library itself if it lies inside."""
    inside = library.resolve() != folder.resolve() and library.resolve().is_relative_to(folder.resolve())
    figure = load_body(body)
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not path.is_dir()
        and _is_motion(path, figure)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (inside and path.resolve().is_relative_to(library.resolve()))
    ]
    if not files:
        raise InputError(f"{folder}: the folder holds no {', '.join(SUFFIXES)} file, nor a robot's .csv with --body")
    return files


def plan_import(
    paths: Sequence[Path], folder: Path, index_path: Path | None, hints: Hints = NO_HINTS, body: str = "humanoid"
) -> list[ImportJob]:
    load_body(body)
    planned: dict[Path, Path] = {}
    indexes = [index_path] if index_path else [find_humanml_index(path) for path in paths if path.is_dir()]
    for path in paths:
        for source in _motion_files(path, folder, body) if path.is_dir() else [path]:
            target = folder / (source.parent.relative_to(path) if path.is_dir() else "") / f"{clip_stem(source)}.npz"
            if target in planned:
                raise InputError(f"{planned[target]} and {source} would both be written to {target}; rename one")
            if target.resolve() == source.resolve():
                raise InputError(f"{source}: is an input, and would be overwritten; choose another output")
            planned[target] = source
    index = {parts: labels for file in indexes if file for parts, labels in read_index(file).items()}
    named, labels = set(paths), match_labels(list(planned.values()), index)
    return [
        ImportJob(source, target, source in named, own, hints, body)
        for (target, source), own in zip(planned.items(), labels, strict=True)
    ]


def _import_one(job: ImportJob) -> Outcome:
    try:
        body = load_body(job.body)
        clip = load_clip(job.source, body, job.hints)
        save_clip(job.target, replace(clip, **vars(job.labels)) if job.labels else clip, body)
    except InputError as error:
        return Outcome(problem=str(error), harmless=isinstance(error, NoMotionError) and not job.named)
    return Outcome(clip.assumed)


def run_import(jobs: Sequence[ImportJob]) -> Iterator[Outcome]:
    """Yield each job's outcome, in order."""
    size = sum(job.source.stat().st_size for job in jobs if job.source.is_file())
    size *= 20 if jobs and load_body(jobs[0].body).is_robot else 1
    workers = min(os.cpu_count() or 1, len(jobs), size // _BYTES_PER_WORKER)
    if workers < 2:
        yield from map(_import_one, jobs)
        return
    pool = ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(_import_one, jobs, chunksize=1 + len(jobs) // (100 * workers))
    finally:
        pool.shutdown(cancel_futures=True)


def _clip_files(folder: Path) -> dict[str, Path]:
    """By name."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; make a library with 'maskmime import'")
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.npz"))}


def _read_clips(files: Mapping[str, Path], body: Body) -> list[Clip]:
    for path in files.values() if body.is_robot else ():
        check_body(path, body)
    return [replace(load_clip(path, body), name=name, origin=None) for name, path in files.items()]


def _labels_in(path: Path) -> tuple[str, str, str]:
    """The caption, the split and the kind, read without the motion."""
    arrays = read_arrays(path, ("caption", "split", "kind"))
    return str(arrays.get("caption", "")), str(arrays.get("split", Clip.split)), str(arrays.get("kind", Clip.kind))


def read_library(folder: Path, body: Body) -> list[Clip]:
    return _read_clips(_clip_files(folder), body)


def select_clips(clips: Sequence[Clip], split: str, kinds: Sequence[str], *, fall_back: bool = False) -> list[Clip]:
    """Those of one split; with `fall_back`, of the other if that one has none."""
    chosen = [clip for clip in clips if clip.split == split and clip.kind in kinds]
    if not chosen and fall_back:
        return select_clips(clips, SPLITS[split == SPLITS[0]], kinds)
    if not chosen:
        found = sorted({f"{clip.split}/{clip.kind}" for clip in clips})
        held = f"it holds only {', '.join(found)}" if found else "fill it with 'maskmime import'"
        raise InputError(f"no clips of split {split!r} and kind {' or '.join(kinds)}; {held}")
    return chosen


def list_library(folder: Path, *, split: str, kinds: Sequence[str]) -> list[Clip]:
    """The clips' names and labels, without their motion, from the largest file down."""
    files = _clip_files(folder)
    listed = [Clip(np.empty(0), name, *_labels_in(path)) for name, path in files.items()]
    with located(folder):
        return sorted(select_clips(listed, split, kinds), key=lambda clip: -files[clip.name].stat().st_size)


def load_library(
    folder: Path, body: Body, *, split: str, kinds: Sequence[str], share: tuple[int, int] = (0, 1)
) -> list[Clip]:
    """With `share` (i, n), only the i-th of n parts of like size is read. A kind with too few clips repeats some."""
    chosen, (index, count) = list_library(folder, split=split, kinds=kinds), share
    by_kind = ([clip.name for clip in chosen if clip.kind == kind] for kind in kinds)
    own = {name for names in by_kind if names for name in names[index % len(names) :: count]}
    return _read_clips({name: path for name, path in _clip_files(folder).items() if name in own}, body)


def _is_clip(path: Path, body: str = "humanoid") -> bool:
    """One that needs no retargeting."""
    with suppress(InputError):
        return path.suffix == ".npz" and is_own_clip(path, load_body(body))
    return False


def _is_done(job: ImportJob) -> bool:
    if not job.target.is_file() or not job.source.is_file() or job.target.stat().st_mtime < job.source.stat().st_mtime:
        return False
    wanted = _labels_in(job.source) if not job.labels and _is_clip(job.source) else astuple(job.labels or Labels())[:3]
    return _labels_in(job.target) == wanted


def as_library(
    folder: Path, run: Path, index: Path | None, body: str, tell: Callable[[str], None]
) -> tuple[Path, list[str]]:
    """The folder if it is a library; otherwise its import, which is kept up to date in `run`. And any problems."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; name one that holds clips")
    if not index and all(_is_clip(path, body) for path in _motion_files(folder, run, body)):
        return folder, []
    library, beside = run / _IMPORTED, folder / "index.tsv"
    if any(library.glob("*")) and not (library / _NOTICE).exists():
        raise InputError(f"{library}: holds files that training did not put there; train into another folder")
    sources = set(_motion_files(folder, run, body))
    jobs = plan_import([folder], library, index or (beside if beside.is_file() else None), body=body)
    jobs = [job for job in jobs if job.source in sources]
    due = [job for job in jobs if not _is_done(job)]
    write_bytes(library / _NOTICE, b"Training adds and removes the clips here, to match the folder that it is given.\n")
    for stale in {*library.rglob("*.npz")} - {job.target for job in jobs} | {job.target for job in due}:
        stale.unlink(missing_ok=True)
    if due:
        tell(f"Importing {len(due)} files into {library}, {sum(bool(job.labels) for job in due)} of them in an index")
    problems = [outcome.problem for outcome in run_import(due) if outcome.problem and not outcome.harmless]
    for problem in problems:
        tell(f"skipped {problem}")
    return library, problems
