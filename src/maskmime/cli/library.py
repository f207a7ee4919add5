"""The `import` command."""

import re
import sys
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from maskmime.cli.hints import NO_FLAGS, Guesses
from maskmime.cli.output import BodyFlag, Output, exit_status
from maskmime.errors import InputError
from maskmime.motion.importing import ImportJob, Outcome, plan_import, run_import


def _print_assumptions(jobs: list[ImportJob], outcomes: list[Outcome]) -> None:
    """Once for each kind of file, leaving out what differs from take to take."""
    kinds: dict[str, list[tuple[Path, str]]] = {}
    for job, outcome in zip(jobs, outcomes, strict=True):
        if outcome.assumed:
            kinds.setdefault(re.sub(r"\(.*?\)|floor at \S+", "", outcome.assumed), []).append(
                (job.source, outcome.assumed)
            )
    for (source, assumed), *others in kinds.values():
        print(f"{source}{f' and {len(others)} like it' if others else ''}\n  assumed " + assumed.replace("\n", "\n  "))


def import_clips(
    paths: list[Path],
    /,
    *,
    output: Output,
    index: Path | None = None,
    body: BodyFlag = "humanoid",
    fps: float | None = None,
    source: Guesses = NO_FLAGS,
) -> int:
    """Retarget motion files into a clip library, to train or measure on.

    Args:
        paths: Motion files of any format that 'convert' reads, or folders of them.
        output: The library's folder.
        index: A table with the columns file, split, kind and description; or HumanML3D's index.csv.
        fps: The same as --source-fps, since a library's rate is fixed.
    """
    if not paths:
        raise InputError("name at least one file or folder")
    hints = replace(source, source_fps=fps if source.source_fps is None else source.source_fps).hints(None)
    plan, console = plan_import(paths, Path(output), index, hints, body), Console(stderr=True)
    plan.inputs.update(filter(None, [source.mapping]))
    jobs = plan.jobs
    with Progress(console=console, disable=not console.is_terminal) as progress:
        task = progress.add_task("importing", total=len(jobs))
        outcomes = run_import(
            plan, lambda warning: print(f"warning: {warning}", file=sys.stderr), lambda: progress.advance(task)
        )
    _print_assumptions(jobs, outcomes)
    status, skipped = 0, [outcome for outcome in outcomes if outcome.problem]
    for outcome in skipped:
        if outcome.harmless:
            print(f"skipped {outcome.problem}")
        else:
            status = exit_status(InputError(outcome.problem))
    labelled = sum(bool(job.labels and not outcome.problem) for job, outcome in zip(jobs, outcomes, strict=True))
    print(
        f"{output}: {len(jobs) - len(skipped)} clips imported, {labelled} of them in an index; {len(skipped)} skipped"
    )
    return status
