"""The `eval` command."""

import json as json_module
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from maskmime.body import load_body
from maskmime.cli.output import BodyFlag
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import has_stage, read_card, weights_folder
from maskmime.errors import InputError, located
from maskmime.evaluation.ablations import TABLES, missing_arms
from maskmime.evaluation.compositions import COMPOSITIONS, find_pairings
from maskmime.evaluation.protocols import ABLATIONS, HARD_KINDS, Protocol, protocols
from maskmime.evaluation.results import Result
from maskmime.files import write_bytes
from maskmime.learn.config import Device
from maskmime.motion.library import read_library, select_clips

FORMAT_VERSION = 1
MAX_EPISODES = 2000
MAX_ARM_MINUTES = 100_000
_DATA_DIFFER = "The data differ: the papers' are from AMASS and LAFAN1, which are broader and harder."
_OTHER_ARMS = "MaskAdapt's other arms need training for equal time: add --arms FOLDER to train and compare them."

_Key = TypeVar("_Key")


def _figure(name: str, value: float) -> str:
    if name.endswith("entropy"):
        return f"{name.replace('_', ' ')} {value:.3f}"
    name, _, unit = name.rpartition("_")
    return f"{name.replace('_', ' ')} {value:.{0 if isinstance(value, int) else 1}f} {unit}"


def _table(first: str, rows: Iterable[tuple[str, Result, str]], title: str | None = None) -> Table:
    """Each row is a label, our result and the paper's."""
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for heading in (first, "runs", "success", "means over successes", "paper"):
        table.add_column(heading, overflow="fold")
    for label, result, paper in rows:
        figures = "\n".join(_figure(*figure) for figure in result.figures.items())
        table.add_row(label, str(result.episodes), f"{result.success:.1%}", figures, paper)
    return table


def _measure(chosen: Mapping[_Key, Protocol]) -> dict[_Key, Result]:
    errors = Console(stderr=True)
    return {
        key: chosen[key].run() for key in track(chosen, "measuring", console=errors, disable=not errors.is_terminal)
    }


def _train_missing_arms(library: Path, folder: Path, minutes: float, origin: str, device: Device) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; --arms names a folder, which may be new")
    if not (missing := missing_arms(folder)):
        return
    try:
        from maskmime.learn.runner.ablations import train_arms
    except ModuleNotFoundError as error:
        raise InputError(
            f"{folder}: lacks the arms {', '.join(missing)}, and training them needs {error.name}; "
            "install maskmime with its extra, as 'maskmime[train]'"
        ) from error
    train_arms(library, folder, minutes, origin, device, Console(markup=False))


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
    arms: Path | None = None,
    arm_minutes: float = 10,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
) -> int:
    """Measure weights on a clip library and on tasks, by the papers' protocols.

    Args:
        library: A folder made by 'maskmime import'.
        weights: A training run to measure in place of the shipped weights.
        json: Write the results to this file too.
        only: Run just these protocols.
        episodes: For each task.
        split: The clips to measure on: by default the test split, or the train split if there is none.
        kinds: The kinds of clip to measure on.
        arms: Compare MaskAdapt's arms in this folder, in place of the other protocols. Missing arms are trained first.
        arm_minutes: The training time, which is the same for each arm.
        device: Where the arms are trained.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}")
    if not 0 < arm_minutes <= MAX_ARM_MINUTES:
        raise InputError(f"--arm-minutes must be above 0 and at most {MAX_ARM_MINUTES}, not {arm_minutes:g}")
    figure = load_body(body)
    folder = weights_folder(weights, figure)
    if arms and figure.is_robot:
        raise InputError("--arms repeats MaskAdapt's comparisons on the humanoid; leave out --body")
    for stage in filter(partial(has_stage, folder), ("tracker", "controller")):
        read_card(folder, stage, figure)
    everything = read_library(library, figure)
    with located(library):
        clips = select_clips(everything, split or "test", kinds, fall_back=not split)
    held = {clip.kind for clip in everything if not split or clip.split == split}
    hard = {
        kind: select_clips(everything, split or "test", [kind], fall_back=True) for kind in HARD_KINDS if kind in held
    }
    pairings = [] if figure.is_robot else find_pairings(figure, everything)
    del everything
    known = protocols(figure, clips, hard, episodes, weights, pairings)

    def able(protocol: Protocol) -> bool:
        stage, needs = protocol.stage, protocol.needs
        return has_stage(folder, stage) and (not needs or OnnxPolicy(weights, stage, figure).takes(needs))

    if unfit := [name for name in only if name in COMPOSITIONS and name not in known and not figure.is_robot]:
        raise InputError(f"{library}: no captions fit {unfit[0]}; import clips of both of its motions, with --index")
    if unknown := [name for name in only if name not in known]:
        raise InputError(f"unknown protocol {unknown[0]!r}; choose from {', '.join(known)}")
    names = list(dict.fromkeys(only))
    if not names and not arms:
        names = [name for name in known if able(known[name])] or ["tracker"]
    for name in names:
        read_card(folder, known[name].stage, figure)
    if arms:
        _train_missing_arms(library, arms, arm_minutes, weights or "pretrained", device)

    console, results = Console(markup=False), _measure({name: known[name] for name in names})
    if results:
        console.print(_table("protocol", ((name, result, known[name].paper) for name, result in results.items())))
    compared = {}
    if arms:
        rows = [row for table in TABLES.values() for row in table]
        compared = _measure({row: protocols(figure, clips, {}, episodes, arms / row.arm)[row.protocol] for row in rows})
        for title, table in TABLES.items():
            console.print(_table("arm", ((row.label, compared[row], row.paper) for row in table), title))
    notes = [f"Clips: the {clips[0].split} split."]
    notes += [
        f"The {kind} clips are from the {own[0].split} split."
        for kind, own in hard.items()
        if own[0].split != clips[0].split
    ]
    notes += [*[_DATA_DIFFER] * (not figure.is_robot), *[ABLATIONS] * ("sit" in results)]
    notes += [
        f"{name} adapts the {part} of {kept.name} to {adapted.name}."
        for name, kept, adapted, part in pairings
        if name in results
    ]
    if not (only or arms or figure.is_robot) and (lacking := [name for name in COMPOSITIONS if name not in known]):
        notes.append(f"No captions in the library fit {', '.join(lacking)}.")
    if not (arms or figure.is_robot) and any(row.protocol in results for table in TABLES.values() for row in table):
        notes.append(_OTHER_ARMS)
    console.print(" ".join(notes))
    if json:
        content = {"format_version": FORMAT_VERSION, "split": clips[0].split, "kinds": kinds}
        content |= {"results": {name: asdict(result) for name, result in results.items()}}
        if compared:
            content["arms"] = {f"{row.arm}/{row.protocol}": asdict(result) for row, result in compared.items()}
        write_bytes(json, json_module.dumps(content, indent=2).encode() + b"\n")
    return 0
