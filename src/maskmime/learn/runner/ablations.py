"""The arms of MaskAdapt's comparisons, each trained for the same time."""

from pathlib import Path

from rich.console import Console

from maskmime.body import humanoid
from maskmime.errors import InputError
from maskmime.evaluation.ablations import missing_arms
from maskmime.learn.config import AdapterSettings, Device, PriorSettings, RunSettings, for_run
from maskmime.learn.runner.loop import train
from maskmime.learn.runner.resume import recorded_origin
from maskmime.learn.runner.stages import adapter_stage, prior_stage
from maskmime.learn.utils import checkpoint
from maskmime.learn.utils.lock import holding

_PLAN = "arms"
_PRIORS = {
    "unmasked": PriorSettings(hidden_share=0, invariance=0),
    "masked": PriorSettings(invariance=0),
    "invariant": PriorSettings(),
}
_ADAPTERS = {"masked": AdapterSettings(), "invariant": AdapterSettings(), "scratch": AdapterSettings(scratch=True)}


def _train_arm(name: str, library: Path, run: Path, options: RunSettings, console: Console) -> None:
    if name in _PRIORS:
        console.print(f"The {name} prior")
        stage = prior_stage(humanoid(), for_run(_PRIORS[name], options.device, robot=False), run, options.origin)
        train(stage, library, run, options, console)
    if name in _ADAPTERS:
        console.print(f"The {name} adapter")
        # The scratch arm has no prior of its own, and takes its sizes and dynamics model from this one.
        stage = adapter_stage(
            humanoid(),
            for_run(_ADAPTERS[name], options.device, robot=False),
            run,
            str(run.with_name("invariant")),
            inherit=False,
        )
        train(stage, library, run, options, console)


def train_arms(library: Path, folder: Path, minutes: float, origin: str, device: Device, console: Console) -> None:
    """Those that the folder lacks: a prior from the controller in `origin`, then an adapter, for `minutes` each.

    An arm's folder gets its name only once it is finished. Until then, the same call resumes it.
    """
    with holding(folder):
        plan = {"from": recorded_origin(folder, origin, None), "minutes": minutes}
        first = checkpoint.load_plan(folder, _PLAN, plan)
        if first != plan and any(folder.glob("*/*.checkpoint.safetensors")):
            raise InputError(
                f"{folder}: its arms were begun from {first['from']} for {first['minutes']:g} minutes each, and must "
                "all be alike; repeat that --weights and --arm-minutes, or name a new folder"
            )
        checkpoint.save_card(folder, _PLAN, plan)
        for name in missing_arms(folder):
            arm, unfinished = folder / name, folder / f"{name}.unfinished"
            if arm.exists():
                checkpoint.rename(arm, unfinished)
            _train_arm(name, library, unfinished, RunSettings(minutes, origin, device=device), console)
            checkpoint.rename(unfinished, arm)
