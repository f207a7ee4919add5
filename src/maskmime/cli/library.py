"""The `import` command."""

from pathlib import Path
from typing import Literal

from rich.console import Console
from rich.progress import track

from maskmime.cli.output import Output, exit_status
from maskmime.errors import InputError
from maskmime.motion.library import plan_import, run_import


def import_clips(
    paths: list[Path], /, *, output: Output, index: Path | None = None, body: Literal["humanoid"] = "humanoid"
) -> int:
    """Retarget BVH files into a clip library, to train or measure on.

    Args:
        paths: BVH files, or folders of them.
        output: The library's folder.
        index: A table with the columns file, split, kind and description.
        body: What to retarget onto.
    """
    if not paths:
        raise InputError("name at least one file or folder")
    jobs, console = plan_import(paths, Path(output), index), Console(stderr=True)
    outcomes = track(run_import(jobs), "importing", len(jobs), console=console, disable=not console.is_terminal)
    problems = [problem for problem in outcomes if problem]
    statuses = [exit_status(InputError(problem)) for problem in problems]
    print(f"{output}: {len(jobs) - len(problems)} clips imported, {len(problems)} skipped")
    return max(statuses, default=0)
