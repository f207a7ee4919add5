"""Brings motion files into a clip library."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import Body, load_body
from maskmime.errors import InputError, NoMotionError
from maskmime.files import check_output, protect_inputs, read_arrays
from maskmime.motion import robot_csv
from maskmime.motion.clip import SUFFIXES, Clip, load_clip, save_clip
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.labels import Entry, Labels, clip_stem, listed, match_labels
from maskmime.motion.readers.humanml3d import find_humanml_index, in_true_seconds
from maskmime.motion.readers.index import read_index
from maskmime.motion.workers import Death, map_unordered

INDEX_NAMES = ("index.tsv", "index.csv")
COMPANION_SUFFIXES = (".glb", ".gltf", ".vrm", ".vrma", ".fbx", ".npy", ".c3d")
"""Formats that often lie beside a take or a clip of the same name, as its export or its raw markers."""
_BYTES_PER_WORKER = 4_000_000
"""Starting a process takes about as long as importing this much."""
_INVERSE_KINEMATICS_COST = 20
"""How many times longer a file takes to go onto hinges."""


@dataclass(frozen=True)
class ImportJob:
    """One file to import."""

    source: Path
    target: Path
    named: bool
    """Whether the user named the file, as against its folder."""
    labels: Labels | None
    hints: Hints
    body: str
    """As --body names it."""
    held_out: bool = False
    """The clip that it replaces is a test clip, and no index says otherwise."""


@dataclass(frozen=True)
class ImportPlan:
    """What an import will do."""

    jobs: list[ImportJob]
    inputs: set[Path]
    """No clip may replace one of these."""
    warnings: list[str]


class Outcome(NamedTuple):
    """How a job ended."""

    assumed: str = ""
    problem: str = ""
    """Why the file was skipped, if it was."""
    harmless: bool = False
    """Nothing is wrong with it; it just holds no motion."""


def stored_labels(path: Path) -> Clip:
    """A clip's caption, split and kind, read without its motion."""
    keys = "caption", "split", "kind"
    arrays = read_arrays(path, keys)
    caption, split, kind = (str(arrays.get(key, getattr(Clip, key))) for key in keys)
    return Clip(np.empty(0), path.stem, caption, split, kind)


def labelled(clip: Clip, job: ImportJob) -> Clip:
    labels = job.labels or Labels()
    if labels.caption:
        segments = in_true_seconds(labels.segments, job.source) if labels.humanml_times else labels.segments
        clip = replace(clip, caption=labels.caption, segments=segments)
    return replace(clip, split="test" if job.held_out else labels.split or clip.split, kind=labels.kind or clip.kind)


def _is_motion(path: Path, body: Body) -> bool:
    """Tables that are not of numbers may be indexes. One that cannot be read is left for its reader to explain."""
    if body.hinge_links.size and path.suffix.lower() in robot_csv.SUFFIXES and path.name not in INDEX_NAMES:
        try:
            return robot_csv.bare_columns(path) > 0
        except InputError:
            return True
    return path.suffix.lower() in SUFFIXES


def motion_files(folder: Path, library: Path, body: str) -> list[Path]:
    """Hidden files are left out, and so is the library itself if it lies inside."""
    inside = library.resolve() != folder.resolve() and library.resolve().is_relative_to(folder.resolve())
    figure = load_body(body)
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (inside and path.resolve().is_relative_to(library.resolve()))
        and _is_motion(path, figure)
    ]
    if not files:
        raise InputError(f"{folder}: the folder holds no {', '.join(SUFFIXES)} file, nor a robot's .csv with --body")
    return files


def _companions(files: Sequence[Path]) -> set[Path]:
    takes = {path.parent / clip_stem(path) for path in files if path.suffix.lower() not in COMPANION_SUFFIXES}
    return {path for path in files if path.suffix.lower() in COMPANION_SUFFIXES and path.with_suffix("") in takes}


def _targets(paths: Sequence[Path], library: Path, index: Path | None, body: str) -> tuple[dict[Path, Path], list[str]]:
    """Each clip to write with its source, and warnings."""
    planned: dict[Path, Path] = {}
    passed_over: set[Path] = set()
    for path in paths:
        sources = {path: library}
        if path.is_dir():
            found = motion_files(path, library, body)
            files = [file for file in found if not (index and file.resolve() == index.resolve())]
            companions = _companions(files)
            sources = {file: library / file.parent.relative_to(path) for file in files if file not in companions}
            passed_over |= companions
        for source, folder in sources.items():
            if (target := folder / f"{clip_stem(source)}.npz") in planned:
                raise InputError(f"{planned[target]} and {source} would both be written to {target}; rename one")
            planned[target] = source
    warning = f"these are passed over for the take of the same name beside each:{listed(sorted(passed_over))}"
    return planned, [warning] * bool(passed_over)


def _read_indexes(paths: Sequence[Path], index: Path | None) -> tuple[list[Entry], list[str]]:
    if index:
        return read_index(index)
    entries: list[Entry] = []
    warnings: list[str] = []
    for folder in filter(Path.is_dir, paths):
        if humanml := find_humanml_index(folder):
            own_entries, own_warnings = read_index(humanml)
            entries += own_entries
            warnings += own_warnings
        else:
            unread = [folder / name for name in INDEX_NAMES if (folder / name).is_file()]
            warnings += [f"{path} is not read, so its splits do not count; name it with --index" for path in unread]
    return entries, warnings


def _is_held_out(target: Path) -> bool:
    with suppress(InputError):
        return stored_labels(target).split == "test"
    return False


def plan_import(
    paths: Sequence[Path], library: Path, index: Path | None, hints: Hints = NO_HINTS, body: str = "humanoid"
) -> ImportPlan:
    with protect_inputs() as read:
        load_body(body)
        planned, passed_over = _targets(paths, library, index, body)
        entries, warnings = _read_indexes(paths, index)
    labels, mismatches = match_labels(list(planned.values()), entries)
    named = set(paths)
    jobs = [
        ImportJob(source, target, source in named, own, hints, body, not (own and own.split) and _is_held_out(target))
        for (target, source), own in zip(planned.items(), labels, strict=True)
    ]
    if kept := [job.target for job in jobs if job.held_out]:
        mismatches.append(f"these replace test clips, and stay test until an index says train:{listed(kept)}")
    inputs = {*read, *planned.values(), *filter(None, [hints.skeleton])}
    return ImportPlan(jobs, inputs, passed_over + warnings + mismatches)


def _load(job: ImportJob) -> Clip | InputError:
    try:
        return labelled(replace(load_clip(job.source, load_body(job.body), job.hints), origin=None), job)
    except InputError as error:
        return error


def count_workers(jobs: Sequence[ImportJob]) -> int:
    size = sum(job.source.stat().st_size for job in jobs if job.source.is_file())
    size *= _INVERSE_KINEMATICS_COST if jobs and load_body(jobs[0].body).hinge_links.size else 1
    return min(os.cpu_count() or 1, len(jobs), size // _BYTES_PER_WORKER)


def _load_all(jobs: Sequence[ImportJob]) -> Generator[tuple[ImportJob, Clip | InputError | Death], None, None]:
    writable = []
    for job in jobs:
        try:
            check_output(job.target)
        except InputError as error:
            yield job, error
        else:
            writable.append(job)
    workers = count_workers(writable)
    yield from map_unordered(_load, writable, workers) if workers > 1 else ((job, _load(job)) for job in writable)


def _save(job: ImportJob, loaded: Clip | InputError) -> Outcome:
    if isinstance(loaded, InputError):
        return Outcome(problem=str(loaded), harmless=isinstance(loaded, NoMotionError) and not job.named)
    try:
        save_clip(job.target, loaded, load_body(job.body))
    except InputError as error:
        return Outcome(problem=str(error))
    return Outcome(loaded.assumed)


def run_import(
    plan: ImportPlan, warn: Callable[[str], None], advance: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """Each job's outcome, in order. Only this process writes, so that a worker can die without leaving a part file."""
    for warning in plan.warnings:
        warn(warning)
    outcomes = {}
    with protect_inputs(plan.inputs), closing(_load_all(plan.jobs)) as results:
        for job, loaded in results:
            if isinstance(loaded, Death):
                problem = f"{job.source}: its worker process {loaded.cause}"
                if loaded.retried:
                    warn(f"{problem}; trying it once more")
                    continue
                loaded = InputError(f"{problem} on the second try too; if memory ran out, split the take")
            outcomes[job.target] = _save(job, loaded)
            advance()
    return [outcomes[job.target] for job in plan.jobs]
