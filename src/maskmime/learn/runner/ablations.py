"""MaskAdapt's ablations, each trained for the same time or the same number of updates."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from maskmime.body import humanoid
from maskmime.errors import InputError
from maskmime.evaluation.ablations import missing_ablations
from maskmime.learn.config import AdapterSettings, Device, PriorSettings, RunSettings, default_settings
from maskmime.learn.runner.loop import train
from maskmime.learn.runner.resume import recorded_origin
from maskmime.learn.runner.stages import adapter_stage, prior_stage
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.lock import holding

_PLAN, _UPDATES = "arms", "updates"
_PRIORS: dict[str, dict[str, Any]] = {
    "unmasked": {"hidden_share": 0, "invariance": 0},
    "masked": {"invariance": 0},
    "invariant": {},
}
_ADAPTERS = ("masked", "invariant", "scratch")


def _train_ablation(name: str, library: Path, run: Path, options: RunSettings, console: Console) -> None:
    body = humanoid()
    if name in _PRIORS:
        console.print(f"The {name} prior")
        prior = replace(default_settings(PriorSettings, body, options.device), **_PRIORS[name])
        train(prior_stage(body, prior, run, options.origin), library, run, options, console)
    if name in _ADAPTERS:
        console.print(f"The {name} adapter")
        adapter = replace(default_settings(AdapterSettings, body, options.device), scratch=name == "scratch")
        # The one from scratch has no prior of its own, and takes its sizes and world model from this one.
        stage = adapter_stage(body, adapter, run, str(run.with_name("invariant")), inherit=False)
        train(stage, library, run, options, console)


def train_ablations(
    library: Path,
    folder: Path,
    minutes: float,
    origin: str,
    device: Device,
    console: Console,
    updates: int | None = None,
) -> None:
    """Those that the folder lacks: a prior from the controller in `origin`, then an adapter, for `minutes` each.

    With `updates`, each ends after so many. An ablation's folder gets its name only once it is finished. Until then,
    the same call resumes it.
    """
    with holding(folder):
        plans: dict[str, checkpoint.Card] = {
            _PLAN: {"from": recorded_origin(folder, origin, None), "minutes": minutes},
            _UPDATES: {"updates": updates},
        }
        first = {name: checkpoint.load_plan(folder, name, plan) for name, plan in plans.items()}
        if first != plans and any(folder.glob("*/*.checkpoint.safetensors")):
            began, count = first[_PLAN], first[_UPDATES]["updates"]
            amount, unit = (count, "updates") if count else (began["minutes"], "minutes")
            raise InputError(
                f"{folder}: its ablations were begun from {began['from']} for {amount:g} {unit} each, "
                f"and must all be alike; repeat that --weights and --ablation-{unit}, or name a new folder"
            )
        for name, plan in plans.items():
            checkpoint.save_card(folder, name, plan)
        options = RunSettings(minutes, origin, device=device, updates=updates)
        for name in missing_ablations(folder):
            finished = folder / name
            unfinished = folder / f"{name}.unfinished"
            if finished.exists():
                checkpoint.rename(finished, unfinished)
            _train_ablation(name, library, unfinished, options, console)
            checkpoint.rename(unfinished, finished)
