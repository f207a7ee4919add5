"""The `eval` command."""

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from maskmime.body import humanoid
from maskmime.control.policy import Policy
from maskmime.control.weights import has_stage, read_card, weights_folder
from maskmime.errors import InputError, located
from maskmime.evaluation.protocols import ABLATIONS, HARD_KINDS, Protocol, protocols
from maskmime.evaluation.results import Result
from maskmime.files import write_bytes
from maskmime.motion.library import read_library, select_clips

FORMAT_VERSION = 1
MAX_EPISODES = 2000
_DATA_DIFFER = "The data differ: the paper's are from AMASS, which is broader and harder."


def _figures(result: Result) -> str:
    parts = ((name.rpartition("_"), value) for name, value in result.figures.items())
    return "\n".join(f"{name.replace('_', ' ')} {value:.1f} {unit}" for (name, _, unit), value in parts)


def evaluate(
    library: Path,
    /,
    *,
    weights: str | None = None,
    json: Path | None = None,
    only: tuple[str, ...] = (),
    episodes: int = 200,
    split: Literal["test", "train"] | None = None,
    kinds: tuple[str, ...] = ("upright",),
) -> int:
    """Measure weights on a clip library and on tasks, by the paper's protocols.

    Args:
        library: A folder made by 'maskmime import'.
        weights: A training run to measure in place of the shipped weights.
        json: Write the results to this file too.
        only: Run just these protocols.
        episodes: For each task.
        split: The clips to measure on: by default the test split, or the train split if there is none.
        kinds: The kinds of clip to measure on.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}")
    body, folder = humanoid(), weights_folder(weights)
    everything = read_library(library, body)
    with located(library):
        clips = select_clips(everything, split or "test", kinds, fall_back=not split)
    held = {clip.kind for clip in everything if not split or clip.split == split}
    hard = {
        kind: select_clips(everything, split or "test", [kind], fall_back=True) for kind in HARD_KINDS if kind in held
    }
    del everything
    known = protocols(body, clips, hard, episodes, weights)

    def able(protocol: Protocol) -> bool:
        stage, needs = protocol.stage, protocol.needs
        return has_stage(folder, stage) and (not needs or Policy(weights, stage, body).takes(needs))

    if unknown := [name for name in only if name not in known]:
        raise InputError(f"unknown protocol {unknown[0]!r}; choose from {', '.join(known)}")
    names = list(dict.fromkeys(only)) or [name for name in known if able(known[name])] or ["tracker"]
    for name in names:
        read_card(folder, known[name].stage, body)

    errors = Console(stderr=True)
    results = {
        name: known[name].run() for name in track(names, "measuring", console=errors, disable=not errors.is_terminal)
    }
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for title in ("protocol", "runs", "success", "means over successes", "paper"):
        table.add_column(title, overflow="fold")
    for name, result in results.items():
        table.add_row(name, str(result.episodes), f"{result.success:.1%}", _figures(result), known[name].paper)
    splits = "".join(
        f" The {kind} clips are from the {own[0].split} split."
        for kind, own in hard.items()
        if own[0].split != clips[0].split
    )
    notes = f"Clips: the {clips[0].split} split.{splits} {_DATA_DIFFER}"
    Console().print(table, f"{notes} {ABLATIONS * ('sit' in results)}")
    if json:
        content = {"format_version": FORMAT_VERSION, "split": clips[0].split, "kinds": kinds}
        content |= {"results": {name: asdict(result) for name, result in results.items()}}
        write_bytes(json, json_module.dumps(content, indent=2).encode() + b"\n")
    return 0
