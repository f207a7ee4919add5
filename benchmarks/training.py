"""Trains the tracker from nothing, and scores it on the test split as it goes, on one core and on two.

    python benchmarks/training.py LIBRARY -o FOLDER [--minutes 18] [--every 3] [--learner ppo]
        [--baseline FOLDER --mocap FOLDER --index TSV]

Core-minutes are processor time in all threads, without loading and scoring. Success is on the first 10 s of each
upright clip, and at the end on whole clips too. It needs Linux, to hold a run to its cores.
"""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import torch
import tyro

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.cli.output import Output, exit_status
from maskmime.errors import InputError
from maskmime.evaluation.clips import score_tracking, summarise_clips
from maskmime.evaluation.evaluator import Evaluator
from maskmime.files import MEGABYTE, read_text, write_bytes
from maskmime.learn.algorithms.base import configure_thread
from maskmime.learn.config import RunSettings, TrackerSettings
from maskmime.learn.runner.resume import new_card
from maskmime.learn.runner.stages import tracker_stage
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.precision import bf16_autocast
from maskmime.motion.library import list_library, load_library

KINDS = ("upright",)
SCORED_FRAMES = 10 * CONTROL_HZ + 1
BASELINE_SCRIPTS = {"model": "train_world.py", "ppo": "train_ppo.py"}
BASELINE_POINT = re.compile(r"([\d.]+) (?:core-)?min .*steps ([\d.]+)M .*test success ([\d.]+) .*mpjpe (\d+)mm")
BASELINE_WHOLE = re.compile(r"whole clips: success ([\d.]+)")


@dataclass(frozen=True)
class Point:
    core_minutes: float
    wall_minutes: float | None
    steps: int
    success: float
    error_mm: float | None
    """Over the clips that succeed."""


@dataclass
class Curve:
    side: str
    cores: int
    points: list[Point] = field(default_factory=list)
    whole_clips: float | None = None
    """Success at the end."""


def train_ours(library: Path, settings: TrackerSettings, options: RunSettings, every: float, cores: int) -> Curve:
    configure_thread()
    torch.manual_seed(options.seed)
    body, stage, curve = humanoid(), tracker_stage(humanoid(), settings), Curve("maskmime", cores)
    clips, whole = (load_library(library, body, split=split, kinds=KINDS) for split in ("train", "test"))
    openings = [replace(clip, qpos=clip.qpos[:SCORED_FRAMES]) for clip in whole]
    with TemporaryDirectory() as folder:
        run = Path(folder)
        learner, card = stage.build(clips, run, options.seed), new_card("tracker", settings, options, run, None)
        used, waited, steps = 0.0, 0.0, 0
        while used < options.minutes:
            due = min(options.minutes, every * (used // every + 1))
            zero, wall_zero = time.process_time() - 60 * used, time.monotonic() - 60 * waited
            with bf16_autocast():
                if not curve.points:
                    learner.prepare()
                while used < due:
                    learner.iterate((time.process_time() - zero) / 60 / options.minutes)
                    steps += learner.steps_per_iteration
                    used, waited = (time.process_time() - zero) / 60, (time.monotonic() - wall_zero) / 60
            checkpoint.save_weights(run, "tracker", learner.networks, card)
            stage.export(run, body)
            result = summarise_clips(score_tracking(Evaluator(body, run), openings, "full", "tracker"))
            curve.points.append(Point(used, waited, steps, result.success, result.figures.get("error_mm")))
            print(row(curve, curve.points[-1]), flush=True)
        curve.whole_clips = summarise_clips(score_tracking(Evaluator(body, run), whole, "full", "tracker")).success
    return curve


def baseline_index(library: Path, index: Path, mocap: Path) -> str:
    """The index's rows for the library's clips, which must have the same splits and kinds in both."""
    header, *lines = read_text(index, 64 * MEGABYTE).splitlines() or [""]
    rows = {line: dict(zip(header.split("\t"), line.split("\t"), strict=False)) for line in lines}
    listed = {(Path(row.get("file", "")).stem, row.get("split"), row.get("kind")): line for line, row in rows.items()}
    chosen = []
    for split in ("train", "test"):
        for clip in list_library(library, split=split, kinds=KINDS):
            if not (line := listed.get((Path(clip.name).name, split, clip.kind))):
                raise InputError(f"{index}: lists no upright {split} clip {clip.name}; name the library's own index")
            if not (source := mocap / rows[line]["file"]).is_file():
                raise InputError(f"{source}: no such file; --mocap names the folder of the files in the index")
            chosen.append(line)
    return "\n".join([header, *sorted(chosen), ""])


def train_baseline(baseline: Path, mocap: Path, index: str, learner: str, minutes: float, every: float) -> Curve:
    """It retargets the same motion files to a body of its own, and scores itself."""
    curve = Curve("baseline", 1)
    with TemporaryDirectory() as folder:
        write_bytes(Path(folder, "index.tsv"), index.encode())
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": "1"}
        for script, *words in (
            ("prepare.py", "index.tsv", mocap.resolve()),
            (BASELINE_SCRIPTS[learner], "--minutes", minutes, "--every", every),
        ):
            command = [sys.executable, baseline.resolve() / script, *map(str, words)]
            with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as child:
                for line in child.stdout or ():
                    if found := BASELINE_POINT.search(line):
                        used, millions, success, error = map(float, found.groups())
                        curve.points.append(Point(used, None, round(1e6 * millions), success, error or None))
                        print(row(curve, curve.points[-1]), flush=True)
                    elif found := BASELINE_WHOLE.match(line):
                        curve.whole_clips = float(found[1])
            if child.returncode:
                raise InputError(f"{baseline / script}: failed, as shown above; its README lists what it needs")
    if not curve.points:
        raise InputError(f"{baseline}: reported no success; give more --minutes than its warm-up takes")
    return curve


HEADING = "| Side | Cores | Core-minutes | Wall minutes | Real steps | Success | Error |\n" + "|---" * 7 + "|"


def row(curve: Curve, point: Point) -> str:
    wall = "" if point.wall_minutes is None else f"{point.wall_minutes:.1f}"
    error = "" if point.error_mm is None else f"{point.error_mm:.0f} mm"
    cells = f"{point.core_minutes:.1f}", wall, f"{point.steps / 1e6:.2f} M", f"{point.success:.0%}", error
    return f"| {' | '.join([curve.side, str(curve.cores), *cells])} |"


def conclusions(curves: list[Curve]) -> list[str]:
    lines = [
        f"- Whole clips, {curve.side} on {curve.cores} of the cores: {curve.whole_clips:.0%}"
        for curve in curves
        if curve.whole_clips is not None
    ]
    ours = {curve.cores: curve.points for curve in curves if curve.side == "maskmime"}
    pace = {cores: points[-1].steps / points[-1].wall_minutes for cores, points in ours.items()}
    if 1 in pace:
        lines += [f"- {n} cores take {pace[n] / pace[1]:.2f} times one's steps a wall minute" for n in pace if n > 1]
    for last in (curve.points[-1] for curve in curves if curve.side == "baseline"):
        for cores, points in ours.items():
            first = next((point for point in points if point.success >= last.success), None)
            verdict = f"had it by {first.core_minutes:.1f}" if first else "did not reach it"
            lines.append(
                f"- The baseline had {last.success:.0%} after {last.core_minutes:.1f} core-minutes; "
                f"maskmime on {cores} of the cores {verdict}"
            )
    return lines


def main(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 18,
    every: float = 3,
    learner: Literal["model", "ppo"] = "model",
    cores: tuple[int, ...] = (1, 2),
    seed: int = 0,
    baseline: Path | None = None,
    mocap: Path | None = None,
    index: Path | None = None,
) -> None:
    """
    Args:
        library: A folder made by 'maskmime import', with a train and a test split.
        output: The folder for table.md and curves.json.
        minutes: Core-minutes for each of our runs. The baseline has twice as many.
        every: Core-minutes between scores.
        learner: For both sides.
        cores: How many each of our runs has. The baseline has one.
        seed: For our runs.
        baseline: The folder of the baseline's scripts.
        mocap: For the baseline: the folder that the library was imported from.
        index: For the baseline: the table that it was imported with.
    """
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("this needs Linux, to hold a run to its cores")
    allowed = sorted(os.sched_getaffinity(0))
    if not 0 < min(minutes, every) <= minutes + every < float("inf"):
        raise InputError(f"--minutes and --every must be above 0 and finite, not {minutes:g} and {every:g}")
    if not cores or not 1 <= min(cores) <= max(cores) <= len(allowed):
        raise InputError(f"--cores must be numbers from 1 to {len(allowed)}")
    if len({path is None for path in (baseline, mocap, index)}) > 1:
        raise InputError("--baseline, --mocap and --index go together")
    if baseline and not (baseline / BASELINE_SCRIPTS[learner]).is_file():
        raise InputError(f"{baseline}: holds no {BASELINE_SCRIPTS[learner]}; name the baseline's folder")
    counts = {split: len(list_library(library, split=split, kinds=KINDS)) for split in ("train", "test")}
    rows = baseline_index(library, index, mocap) if index and mocap else ""
    curves: list[Curve] = []

    def save() -> None:
        content = {"learner": learner, "seed": seed, "clips": counts, "curves": list(map(asdict, curves))}
        table = [HEADING, *(row(curve, point) for curve in curves for point in curve.points), "", *conclusions(curves)]
        write_bytes(Path(output, "curves.json"), json.dumps(content, indent=2).encode() + b"\n")
        write_bytes(Path(output, "table.md"), "\n".join([*table, ""]).encode())

    save()
    print(HEADING, flush=True)
    # A child keeps its parent's cores, and reads these as it starts.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if baseline and mocap:
        os.sched_setaffinity(0, allowed[:1])
        curves.append(train_baseline(baseline, mocap, rows, learner, 2 * minutes, 2 * every))
        save()
    for count in dict.fromkeys(cores):
        os.sched_setaffinity(0, allowed[:count])
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            job = library, TrackerSettings(learner=learner), RunSettings(minutes, seed=seed), every, count
            curves.append(pool.submit(train_ours, *job).result())
        save()
    print("", *conclusions(curves), sep="\n")


if __name__ == "__main__":
    try:
        tyro.cli(main, description=__doc__)
    except InputError as error:
        raise SystemExit(exit_status(error)) from None
