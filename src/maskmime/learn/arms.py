"""The arms of MaskAdapt's comparisons, each trained for the same time."""

from pathlib import Path

from rich.console import Console

from maskmime.learn.settings import AdapterSettings, Device, PriorSettings, RunSettings, for_device
from maskmime.learn.stages import adapter_stage, prior_stage
from maskmime.learn.training import train

_PRIORS = {
    "unmasked": PriorSettings(hidden_share=0, invariance=0),
    "masked": PriorSettings(invariance=0),
    "invariant": PriorSettings(),
}
_ADAPTERS = {"masked": AdapterSettings(), "invariant": AdapterSettings(), "scratch": AdapterSettings(scratch=True)}


def train_arms(library: Path, folder: Path, minutes: float, origin: str, device: Device, console: Console) -> None:
    """Three priors from the controller in `origin`, and then three adapters, for `minutes` each. It resumes."""
    options = RunSettings(minutes, origin, device=device)
    for name, prior in _PRIORS.items():
        console.print(f"The {name} prior")
        stage = prior_stage(for_device(prior, options.device), folder / name, origin)
        train(stage, library, folder / name, options, console)
    for name, adapter in _ADAPTERS.items():
        console.print(f"The {name} adapter")
        # The scratch arm has no prior of its own, and takes its sizes and dynamics model from this one.
        base = str(folder / "invariant")
        stage = adapter_stage(for_device(adapter, options.device), folder / name, base, inherit=False)
        train(stage, library, folder / name, options, console)
