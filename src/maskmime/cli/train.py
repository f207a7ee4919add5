"""The `train` commands. PyTorch is imported only once one of them runs."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import tyro
from rich.console import Console

from maskmime.cli.output import Output
from maskmime.errors import InputError
from maskmime.learn.settings import ControllerSettings, RunSettings, StageSettings, TrackerSettings, check_settings

Origin = Annotated[str | None, tyro.conf.arg(name="from", metavar="RUN|pretrained")]
_NEEDED = ("torch", "safetensors", "tensorboard", "onnx", "onnxscript")
_TRACKER, _CONTROLLER = TrackerSettings(), ControllerSettings()


def _train(settings: StageSettings, library: Path, run: Path, options: RunSettings) -> int:
    check_settings(settings)
    check_settings(options)
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise InputError(f"training needs {', '.join(missing)}; install maskmime with its extra, as 'maskmime[train]'")
    from maskmime.learn.stages import controller_stage, tracker_stage
    from maskmime.learn.training import train

    is_tracker = isinstance(settings, TrackerSettings)
    stage = (
        tracker_stage(settings)
        if isinstance(settings, TrackerSettings)
        else controller_stage(settings, run, options.origin)
    )
    train(stage, library, run, options, Console(markup=False))
    print(f"{run}: the {stage.name} is ready; use it with --weights {run}{' --model tracker' * is_tracker}")
    return 0


def train_tracker(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 40,
    origin: Origin = None,
    kinds: tuple[str, ...] = ("upright",),
    seed: int = 0,
    settings: Annotated[TrackerSettings, tyro.conf.arg(name="")] = _TRACKER,
) -> int:
    """Train the tracker, which sees whole clips. The same command again resumes.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        minutes: Wall time in all, counting what the run has had already.
        origin: Begin from these weights.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
    """
    return _train(settings, library, Path(output), RunSettings(minutes, origin, kinds, seed))


def train_controller(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 100,
    origin: Origin = None,
    kinds: tuple[str, ...] = ("upright",),
    seed: int = 0,
    settings: Annotated[ControllerSettings, tyro.conf.arg(name="")] = _CONTROLLER,
) -> int:
    """Train the controller, which follows partial goals, from the run's tracker. The same command again resumes.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        minutes: Wall time in all, counting what the run has had already.
        origin: Begin from these weights, and take their tracker if the run has none.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
    """
    return _train(settings, library, Path(output), RunSettings(minutes, origin, kinds, seed))
