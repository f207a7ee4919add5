"""What the commands share: errors, exit statuses and output paths."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

from maskmime.body import load_body
from maskmime.errors import InputError, UnstableSimulationError
from maskmime.motion.library import clip_stem
from maskmime.motion.writers import output_format

Output = Annotated[str, tyro.conf.arg(aliases=["-o"], metavar="OUT")]
BodyFlag = Annotated[str, tyro.conf.arg(metavar="BODY", help="humanoid, g1, h1, or a robot's body file.")]


def exit_status(error: InputError | UnstableSimulationError) -> int:
    """Tell the user of an error: 2 for bad input, 1 for a simulation that diverged."""
    print(f"maskmime: {error}", file=sys.stderr)
    return 2 if isinstance(error, InputError) else 1


def plan_outputs(inputs: Sequence[Path], output: str, body: str, fps: float | None, keep_skeleton: bool) -> list[Path]:
    """Where each input's take goes."""
    if not inputs:
        raise InputError("name at least one input file")
    out = Path(output)
    if len(inputs) == 1 and not output.endswith(("/", os.sep)) and not out.is_dir():
        targets = [out]
    else:
        targets = [out / f"{clip_stem(source)}{'.bvh' if keep_skeleton else '.npz'}" for source in inputs]
    output_format(targets[0], load_body(body), fps, keep_skeleton=keep_skeleton)
    sources = {source.resolve(): source for source in inputs}
    taken: dict[Path, Path] = {}
    for source, target in zip(inputs, targets, strict=True):
        if target.resolve() in sources:
            raise InputError(f"{target}: is an input, and would be overwritten; choose another output")
        if target in taken:
            raise InputError(f"{taken[target]} and {source} would both be written to {target}; rename one")
        taken[target] = source
    return targets
