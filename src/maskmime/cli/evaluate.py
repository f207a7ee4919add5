"""The `eval` command."""

import json as json_module
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import tyro
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from maskmime.body import load_body
from maskmime.cli.output import BodyFlag
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import has_stage, read_card, weights_folder
from maskmime.errors import InputError, located
from maskmime.evaluation import papers
from maskmime.evaluation.ablations import STAGES, TABLES, missing_ablations
from maskmime.evaluation.compositions import COMPOSITIONS, Pairing, find_pairings
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.protocols import HARD_KINDS, Protocol, follows_papers, protocols
from maskmime.evaluation.results import Result
from maskmime.files import protect_inputs, write_bytes
from maskmime.learn.config import Device
from maskmime.motion.clip import RANGE_KINDS
from maskmime.motion.library import read_library, select_clips

FORMAT_VERSION = 1
MAX_EPISODES = 2000
MAX_ABLATION_MINUTES = 100_000
_OTHER_ABLATIONS = "MaskAdapt's ablations need equal training: --ablations FOLDER trains and compares them."

_Key = TypeVar("_Key")


def _figure(name: str, result: Result) -> str:
    """Its mean over the successes, and then over all runs if that differs."""
    value = result.figures.get(name)
    over_all = result.over_all_runs.get(name)
    if isinstance(value, int):
        return f"{value} {name.replace('_', ' ')}"
    label, _, unit = (name, "", "") if name.endswith("entropy") else name.rpartition("_")
    form = ".1f" if unit else ".3f"
    numbers = "-" if value is None else format(value, form)
    if over_all not in (None, value):
        numbers += f" ({over_all:{form}})"
    return f"{label.replace('_', ' ')} {numbers} {unit}".strip()


def _table(first: str, rows: Iterable[tuple[str, Result, str]], title: str | None = None) -> Table:
    """Each row is a label, our result and the paper's."""
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    table.add_column(first, no_wrap=first == "protocol")
    for heading in ("runs", "success", "strict", "means over successes (over all runs)", "paper"):
        table.add_column(heading, overflow="fold", no_wrap=heading in ("runs", "success", "strict"))
    for label, result, paper in rows:
        strict = "" if result.strict_success is None else f"{result.strict_success:.1%}"
        figures = "\n".join(_figure(name, result) for name in result.over_all_runs | result.figures)
        table.add_row(label, str(result.episodes), f"{result.success:.1%}", strict, figures, paper)
    return table


def _measure(chosen: Mapping[_Key, Protocol]) -> dict[_Key, Result]:
    errors = Console(stderr=True)
    return {
        key: chosen[key].run() for key in track(chosen, "measuring", console=errors, disable=not errors.is_terminal)
    }


def _train_missing_ablations(
    library: Path, folder: Path, minutes: float, updates: int | None, origin: str, device: Device
) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; --ablations names a folder, which may be new")
    if not (missing := missing_ablations(folder)):
        return
    try:
        from maskmime.learn.runner.ablations import train_ablations
    except ModuleNotFoundError as error:
        raise InputError(
            f"{folder}: lacks the ablations {', '.join(missing)}, and training them needs {error.name}; "
            "install maskmime with its extra, as 'maskmime[train]'"
        ) from error
    minutes = MAX_ABLATION_MINUTES if updates else minutes
    train_ablations(library, folder, minutes, origin, device, Console(markup=False), updates)


def _runnable(evaluator: Evaluator, known: Mapping[str, Protocol]) -> list[str]:
    """The protocols that are not slow, and that the weights have the stages and the inputs for."""
    weights = evaluator.weights
    body = evaluator.body
    return [
        name
        for name, protocol in known.items()
        if not protocol.slow
        and has_stage(weights_folder(weights, body), protocol.stage)
        and (not protocol.needs or OnnxPolicy(weights, protocol.stage, body).takes(protocol.needs))
    ]


def _paper_notes(names: Collection[str], pairings: Sequence[Pairing], *, ablations: bool, all_run: bool) -> list[str]:
    notes = [papers.DIFFERENCES, *[papers.SITTING_ABLATIONS] * ("sit" in names)]
    notes += [
        f"{name} adapts the {part} of {kept.name} to {adapted.name}."
        for name, kept, adapted, part in pairings
        if name in names
    ]
    if all_run and (lacking := [name for name in COMPOSITIONS if name not in {one.name for one in pairings}]):
        notes.append(f"No captions in the library fit {', '.join(lacking)}.")
    if not ablations and any(row.protocol in names for table in TABLES.values() for row in table):
        notes.append(_OTHER_ABLATIONS)
    return notes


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
    alone: bool = False,
    crowd: bool = False,
    ablations: Annotated[Path | None, tyro.conf.arg(aliases=["--arms"])] = None,
    ablation_minutes: Annotated[float, tyro.conf.arg(aliases=["--arm-minutes"])] = 10,
    ablation_updates: int | None = None,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
) -> int:
    """Measure weights on a clip library and on tasks, by the papers' protocols and by stricter ones.

    Args:
        library: A folder made by 'maskmime import'.
        weights: A training run to measure in place of the shipped weights.
        json: Write the results to this file too.
        only: Run just these protocols. best, range-best, text-*, get-up-falls and adapt-kick run only when named.
        episodes: For each task.
        split: The clips to measure on: by default the test split, or the train split if there is none.
        kinds: The kinds of clip to measure on.
        alone: Run one character at a time, on the 8-bit graphs that 'animate' and 'track' use. This is slower.
        crowd: Leave reaches, gestures and adapted arms to the arm student, as a large Crowd does.
        ablations: Compare MaskAdapt's ablations in this folder, in place of the other protocols. Any that are missing
            are trained first.
        ablation_minutes: The training time, which is the same for each ablation.
        ablation_updates: Train each for so many updates instead, however long that takes.
        device: Where the ablations are trained.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}")
    if ablation_updates is not None and ablation_updates < 1:
        raise InputError(f"--ablation-updates must be 1 or more, not {ablation_updates}")
    if not 0 < ablation_minutes <= MAX_ABLATION_MINUTES:
        raise InputError(
            f"--ablation-minutes must be above 0 and at most {MAX_ABLATION_MINUTES}, not {ablation_minutes:g}"
        )
    evaluator = Evaluator(load_body(body), weights, alone, crowd=crowd)
    folder = weights_folder(weights, evaluator.body)
    comparable = follows_papers(evaluator.body)
    if ablations and not comparable:
        raise InputError("--ablations repeats MaskAdapt's comparisons on the humanoid; leave out --body")
    with protect_inputs(outputs=[json] if json else []):
        for stage in filter(partial(has_stage, folder), ("tracker", "controller")):
            read_card(folder, stage, evaluator.body)
        everything = read_library(library, evaluator.body)
    with located(library):
        clips = select_clips(everything, split or "test", kinds, fall_back=not split)
    held = {clip.kind for clip in everything if comparable and (not split or clip.split == split)}
    hard = {
        kind: select_clips(everything, split or "test", [kind], fall_back=True) for kind in HARD_KINDS if kind in held
    }
    pairings = find_pairings(evaluator.body, everything) if comparable else []
    del everything
    known = protocols(evaluator, clips, hard, episodes, pairings)

    for name in (name for name in only if name not in known):
        if comparable and name in COMPOSITIONS:
            raise InputError(f"{library}: no captions fit {name}; import clips of both of its motions, with --index")
        if comparable and name.startswith("range-") and not set(RANGE_KINDS) & held:
            raise InputError(f"{library}: {name} needs clips of kind {' or '.join(RANGE_KINDS)}; label some in --index")
        raise InputError(f"unknown protocol {name!r}; choose from {', '.join(known)}")
    names = list(dict.fromkeys(only)) if only or ablations else _runnable(evaluator, known) or ["tracker"]
    for name in names:
        read_card(folder, known[name].stage, evaluator.body)
    if ablations:
        _train_missing_ablations(
            library, ablations, ablation_minutes, ablation_updates, weights or "pretrained", device
        )

    console = Console(markup=False)
    results = _measure({name: known[name] for name in names})
    if results:
        reported = papers.FIGURES if comparable else {}
        console.print(_table("protocol", ((name, result, reported.get(name, "")) for name, result in results.items())))
    compared = {}
    if ablations:
        rows = [row for table in TABLES.values() for row in table]
        runs = {name: protocols(replace(evaluator, weights=ablations / name), clips, {}, episodes) for name in STAGES}
        compared = _measure({row: runs[row.ablation][row.protocol] for row in rows})
        for title, table in TABLES.items():
            console.print(_table("ablation", ((row.label, compared[row], row.paper) for row in table), title))
    notes = [f"Clips: the {clips[0].split} split."]
    notes += [
        f"The {kind} clips are from the {own[0].split} split."
        for kind, own in hard.items()
        if own[0].split != clips[0].split
    ]
    if comparable:
        notes += _paper_notes(names, pairings, ablations=bool(ablations), all_run=not (only or ablations))
    console.print(" ".join(notes))
    if json:
        content = {"format_version": FORMAT_VERSION, "split": clips[0].split, "kinds": kinds, "alone": alone}
        content |= {"crowd": crowd, "results": {name: asdict(result) for name, result in results.items()}}
        if compared:
            content["arms"] = {f"{row.ablation}/{row.protocol}": asdict(result) for row, result in compared.items()}
        write_bytes(json, json_module.dumps(content, indent=2).encode() + b"\n")
    return 0
