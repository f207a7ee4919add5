"""A clip library: a folder of clip files, each of which carries its own version and labels."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from maskmime.body import Body, load_body
from maskmime.errors import InputError, located
from maskmime.files import write_bytes
from maskmime.motion.clip import Clip, check_body, is_own_clip, load_clip
from maskmime.motion.importing import (
    COMPANION_SUFFIXES,
    ImportJob,
    labelled,
    motion_files,
    plan_import,
    run_import,
    stored_labels,
)
from maskmime.motion.labels import SPLITS

_IMPORTED, _NOTICE = "imported", "NOTICE.txt"


def _clip_files(folder: Path) -> dict[str, Path]:
    """By name."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; make a library with 'maskmime import'")
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.npz"))}


def _read_clips(files: Mapping[str, Path], body: Body) -> list[Clip]:
    for path in files.values() if body.is_robot else ():
        check_body(path, body)
    return [replace(load_clip(path, body), name=name, origin=None) for name, path in files.items()]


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
    listed = [replace(stored_labels(path), name=name) for name, path in files.items()]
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


def _is_library(files: Sequence[Path], body: str) -> bool:
    clips = [path for path in files if path.suffix.lower() not in COMPANION_SUFFIXES]
    return bool(clips) and all(_is_clip(path, body) for path in clips)


def _is_done(job: ImportJob) -> bool:
    if not job.target.is_file() or not job.source.is_file() or job.target.stat().st_mtime < job.source.stat().st_mtime:
        return False
    wanted = labelled(stored_labels(job.source) if _is_clip(job.source) else Clip(np.empty(0)), job)
    found = stored_labels(job.target)
    return (found.caption, found.split, found.kind) == (wanted.caption, wanted.split, wanted.kind)


def as_library(
    folder: Path, run: Path, index: Path | None, body: str, tell: Callable[[str], None]
) -> tuple[Path, list[str]]:
    """The folder if it is a library; otherwise its import, which is kept up to date in `run`. And any problems."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; name one that holds clips")
    if not index and _is_library(motion_files(folder, run, body), body):
        return folder, []
    library, beside = run / _IMPORTED, folder / "index.tsv"
    if any(library.glob("*")) and not (library / _NOTICE).exists():
        raise InputError(f"{library}: holds files that training did not put there; train into another folder")
    sources = set(motion_files(folder, run, body))
    plan = plan_import([folder], library, index or (beside if beside.is_file() else None), body=body)
    jobs = [job for job in plan.jobs if job.source in sources]
    due = [job for job in jobs if not _is_done(job)]
    write_bytes(library / _NOTICE, b"Training adds and removes the clips here, to match the folder that it is given.\n")
    for stale in {*library.rglob("*.npz")} - {job.target for job in jobs} | {job.target for job in due}:
        stale.unlink(missing_ok=True)
    if due:
        tell(f"Importing {len(due)} files into {library}, {sum(bool(job.labels) for job in due)} of them in an index")
    outcomes = run_import(replace(plan, jobs=due), lambda warning: tell(f"warning: {warning}"))
    problems = [outcome.problem for outcome in outcomes if outcome.problem and not outcome.harmless]
    for problem in problems:
        tell(f"skipped {problem}")
    return library, problems
