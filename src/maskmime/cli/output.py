"""What the commands share: errors, exit statuses and output paths."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from maskmime.errors import InputError, UnstableSimulationError
from maskmime.motion.labels import clip_stem
from maskmime.motion.writers import default_suffix
from maskmime.motion.writers.options import OutputOptions

Output = Annotated[str, tyro.conf.arg(aliases=["-o"], metavar="OUT")]
OutputFlags = Annotated[OutputOptions, tyro.conf.arg(name="")]
BodyFlag = Annotated[str, tyro.conf.arg(metavar="BODY", help="humanoid, g1, h1, or a robot's body file.")]


def exit_status(error: InputError | UnstableSimulationError) -> int:
    """Tell the user of an error: 2 for bad input, 1 for a simulation that diverged."""
    print(f"maskmime: {error}", file=sys.stderr)
    return 2 if isinstance(error, InputError) else 1


def plan_outputs(inputs: Sequence[Path], output: str, options: OutputOptions) -> list[Path]:
    """Where each input's take goes."""
    if not inputs:
        raise InputError("name at least one input file")
    out = Path(output)
    if len(inputs) == 1 and not output.endswith(("/", os.sep)) and not os.path.isdir(out):  # noqa: PTH112 (never raises)
        return [out]
    sources: dict[Path, Path] = {}
    for source in inputs:
        target = out / f"{clip_stem(source)}{default_suffix(options)}"
        if target in sources:
            raise InputError(f"{sources[target]} and {source} would both be written to {target}; rename one")
        sources[target] = source
    return list(sources)
