"""The `train` commands. PyTorch is imported only once one of them runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import tyro
from rich.console import Console

from maskmime.body import load_body
from maskmime.cli.output import BodyFlag, Output
from maskmime.cli.presets import filled, open_flags
from maskmime.errors import InputError
from maskmime.learn.config import (
    KINDS,
    PAPER_CONTROLLER,
    PAPER_TRACKER,
    AdapterSettings,
    ControllerSettings,
    Device,
    GeneratorSettings,
    Preset,
    PriorSettings,
    RunSettings,
    StageSettings,
    TextSettings,
    TrackerSettings,
    check_settings,
    for_run,
)

Origin = Annotated[str | None, tyro.conf.arg(name="from", metavar="RUN|pretrained")]
_NEEDED = ("torch", "safetensors", "tensorboard", "onnx", "onnxscript")
_TRACKER, _CONTROLLER, _TEXT = open_flags(PAPER_TRACKER), open_flags(PAPER_CONTROLLER), TextSettings()
_PRIOR, _ADAPTER, _GENERATOR = PriorSettings(), AdapterSettings(), GeneratorSettings()


@contextmanager
def _training(run: Path, *settings: object) -> Iterator[Console]:
    """Check the settings and hold the folder. Of several ranks, only the first has a console that prints."""
    for group in settings:
        check_settings(group)
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise InputError(f"training needs {', '.join(missing)}; install maskmime with its extra, as 'maskmime[train]'")
    from maskmime.learn.utils import distributed
    from maskmime.learn.utils.lock import holding

    try:
        with holding(run):
            yield Console(markup=False, highlight=False, soft_wrap=True, quiet=not distributed.is_main())
    except distributed.LostRankError as error:
        raise SystemExit(f"maskmime: {error}; the same command resumes") from None


def _flags(run: Path, options: RunSettings) -> str:
    return f"--weights {run}" + f" --body {options.body}" * (options.body != RunSettings.body)


def _train(settings: StageSettings, library: Path, run: Path, options: RunSettings) -> int:
    body = load_body(options.body)
    with _training(run, settings, options) as console:
        from maskmime.learn.runner.loop import train
        from maskmime.learn.runner.stages import stage_for

        stage = stage_for(body, for_run(settings, options.device, robot=body.is_robot), run, options.origin)
        train(stage, library, run, options, console)
    model = " --model tracker" * (stage.name == "tracker")
    console.print(f"{run}: the {stage.name} is ready; use it with {_flags(run, options)}{model}")
    return 0


def train_all(
    clips: Path,
    /,
    *,
    output: Output,
    minutes: float | None = None,
    origin: Origin = None,
    index: Path | None = None,
    kinds: tuple[str, ...] = KINDS,
    seed: int = 0,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
    preset: Preset = "default",
) -> int:
    """Train the tracker, the controller and the adapter in turn. The same command again resumes.

    Args:
        clips: A folder of motion files, or one made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        minutes: Wall time in all, counting what the run has had already: by default 240, or 20 with --from.
        origin: Fine-tune these weights, rehearsing what they can do already.
        index: A table of captions, splits and kinds, as for 'maskmime import'. By default, the folder's index.tsv.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
        device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
        preset: With paper, only the tracker and the controller, at MaskedMimic's sizes and by its learners.
    """
    options = RunSettings((20 if origin else 240) if minutes is None else minutes, origin, kinds, seed, device, body)
    with _training(Path(output), options) as console:
        from maskmime.learn.runner.pipeline import train_all as train

        problems = train(clips, Path(output), options, index, console, preset)
    console.print(f"{output}: the weights are ready; use them with {_flags(Path(output), options)}")
    if problems:
        raise InputError(f"{clips}: {len(problems)} of its files could not be trained on; the first is {problems[0]}")
    return 0


def train_tracker(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 40,
    origin: Origin = None,
    kinds: tuple[str, ...] = KINDS,
    seed: int = 0,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
    preset: Preset = "default",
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
        device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
        preset: With paper, MaskedMimic's transformer and PPO. Other flags win over it.
    """
    settings = filled(settings, preset, PAPER_TRACKER)
    return _train(settings, library, Path(output), RunSettings(minutes, origin, kinds, seed, device, body))


def train_controller(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 100,
    origin: Origin = None,
    kinds: tuple[str, ...] = KINDS,
    seed: int = 0,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
    preset: Preset = "default",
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
        device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
        preset: With paper, MaskedMimic's sizes and masks, and DAgger alone. Other flags win over it.
    """
    settings = filled(settings, preset, PAPER_CONTROLLER)
    return _train(settings, library, Path(output), RunSettings(minutes, origin, kinds, seed, device, body))


def train_prior(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 60,
    origin: Origin = None,
    kinds: tuple[str, ...] = KINDS,
    seed: int = 0,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
    settings: Annotated[PriorSettings, tyro.conf.arg(name="")] = _PRIOR,
) -> int:
    """Train the run's controller on, with parts hidden, as a base for the adapter. The same command again resumes.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        minutes: Wall time in all, counting what the run has had already.
        origin: Take the controller and the tracker from here if the run has none.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
        device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
    """
    return _train(settings, library, Path(output), RunSettings(minutes, origin, kinds, seed, device, body))


def train_adapter(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 25,
    origin: Origin = None,
    kinds: tuple[str, ...] = KINDS,
    seed: int = 0,
    device: Device = "cpu",
    body: BodyFlag = "humanoid",
    settings: Annotated[AdapterSettings, tyro.conf.arg(name="")] = _ADAPTER,
) -> int:
    """Train the adapter, which moves chosen parts over the frozen controller. The same command again resumes.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        minutes: Wall time in all, counting what the run has had already.
        origin: Begin from these weights, and take their controller and tracker if the run has none.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
        device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
    """
    return _train(settings, library, Path(output), RunSettings(minutes, origin, kinds, seed, device, body))


def train_generator(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 10,
    origin: Origin = None,
    kinds: tuple[str, ...] = ("upright",),
    seed: int = 0,
    settings: Annotated[GeneratorSettings, tyro.conf.arg(name="")] = _GENERATOR,
) -> int:
    """Train the generator, which turns an adapt goal's text into targets. The same command again resumes.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        minutes: Wall time in all, counting what the run has had already.
        origin: Begin from these weights, and keep those of their behaviours that the library does not show.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
    """
    options = RunSettings(minutes, origin, kinds, seed)
    with _training(Path(output), settings, options) as console:
        from maskmime.learn.text.flow_matching import train_generator as train

        train(library, Path(output), settings, options, console)
    console.print(f"{output}: the generator is ready; use it with --weights {output}")
    return 0


def train_text(
    library: Path,
    /,
    *,
    output: Output,
    seed: int = 0,
    settings: Annotated[TextSettings, tyro.conf.arg(name="")] = _TEXT,
) -> int:
    """Train the reader of prompts, which takes a few minutes. A run without one uses the shipped reader.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        seed: For the wordings and the first weights.
    """
    with _training(Path(output), settings, RunSettings(1, seed=seed)) as console:
        from maskmime.learn.text.classifier import train_reader
        from maskmime.learn.utils import distributed

        distributed.on_main(lambda: train_reader(library, Path(output), settings, seed, console))
    console.print(f"{output}: the reader of text is ready")
    return 0
