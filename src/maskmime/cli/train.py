"""The `train` commands. PyTorch is imported only once one of them runs."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import tyro
from rich.console import Console

from maskmime.body import load_body
from maskmime.cli.output import BodyFlag, Output
from maskmime.control.inference.student import ARMS, ROUTES
from maskmime.errors import InputError
from maskmime.learn.config import (
    KINDS,
    PAPER,
    AdapterSettings,
    ControllerSettings,
    Device,
    GeneratorSettings,
    Preset,
    PriorSettings,
    RunSettings,
    StageSettings,
    StudentSettings,
    TextSettings,
    TrackerSettings,
    check_settings,
    default_settings,
)

Origin = Annotated[str | None, tyro.conf.arg(name="from", metavar="RUN|pretrained")]
_NEEDED = ("torch", "safetensors", "tensorboard", "onnx", "onnxscript")
_TEXT = TextSettings()
_GENERATOR = GeneratorSettings()
_STUDENT = StudentSettings()
_STAGES: dict[str, tuple[type[StageSettings], float, str]] = {
    "tracker": (TrackerSettings, 40, "Train the tracker, which sees whole clips."),
    "controller": (ControllerSettings, 100, "Train the controller, which follows partial goals, from the tracker."),
    "prior": (PriorSettings, 60, "Train the controller on, with parts hidden, as a base for the adapter."),
    "adapter": (AdapterSettings, 25, "Train the adapter, which moves chosen parts over the frozen controller."),
}
"""Each one's settings, its usual minutes, and its line of help."""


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
    with _training(run, settings, options) as console:
        from maskmime.learn.runner import loop
        from maskmime.learn.runner.stages import stage_for

        stage = stage_for(load_body(options.body), settings, run, options.origin)
        loop.train(stage, library, run, options, console)
    model = " --model tracker" * (stage.name == "tracker")
    console.print(f"{run}: the {stage.name} is ready; use it with {_flags(run, options)}{model}")
    return 0


def _all(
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
        origin: Fine-tune these weights. With an expert, as the shipped humanoid's have, under 80 minutes all go to it.
        index: A table of captions, splits and kinds, as for 'maskmime import'. By default, the folder's index.tsv.
        kinds: The kinds of clip to train on.
        seed: For the first weights and the sampling.
        device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
        preset: With paper, only the tracker and the controller, at MaskedMimic's sizes and by its learners.
    """
    options = RunSettings((20 if origin else 240) if minutes is None else minutes, origin, kinds, seed, device, body)
    with _training(Path(output), options) as console:
        from maskmime.learn.runner.pipeline import train_all

        problems = train_all(clips, Path(output), options, index, console, preset)
    console.print(f"{output}: the weights are ready; use them with {_flags(Path(output), options)}")
    if problems:
        raise InputError(f"{clips}: {len(problems)} of its files could not be trained on; the first is {problems[0]}")
    return 0


def _stage_command(defaults: StageSettings, usual_minutes: float, summary: str) -> Callable[..., int]:
    def command(
        library: Path,
        /,
        *,
        output: Output,
        minutes: float = usual_minutes,
        updates: int | None = None,
        origin: Origin = None,
        kinds: tuple[str, ...] = KINDS,
        seed: int = 0,
        device: Device = "cpu",
        body: BodyFlag = "humanoid",
        preset: Preset = "default",
        settings: Any = defaults,
    ) -> int:
        """The same command again resumes.

        Args:
            library: A folder made by 'maskmime import'. Only its train split is used.
            output: The run's folder.
            minutes: Wall time in all, counting what the run has had already.
            updates: End after so many, if there are minutes enough, so that any machine trains as far.
            origin: Begin from these weights, and take from them any earlier stage that the run lacks.
            kinds: The kinds of clip to train on.
            seed: For the first weights and the sampling.
            device: Where the networks learn. With cuda, batches grow and all but three cores simulate.
            preset: With paper, the defaults are MaskedMimic's sizes, masks and learner.
        """
        options = RunSettings(minutes, origin, kinds, seed, device, body, updates)
        return _train(settings, library, Path(output), options)

    command.__doc__ = f"{summary} {command.__doc__}"
    command.__annotations__["settings"] = Annotated[type(defaults), tyro.conf.arg(name="")]
    if type(defaults) not in PAPER:
        command.__annotations__["preset"] = Annotated[Preset, tyro.conf.Suppress]
    return command


def _student(
    library: Path,
    /,
    *,
    output: Output,
    arms: bool = False,
    minutes: float = 40,
    updates: int | None = None,
    origin: Origin = None,
    kinds: tuple[str, ...] = ("upright",),
    seed: int = 0,
    settings: Annotated[StudentSettings, tyro.conf.arg(name="")] = _STUDENT,
) -> int:
    """Train the student, which does the humanoid controller's plain walking faster. The same command again resumes.

    Args:
        library: A folder made by 'maskmime import'. Its train split gives the poses from which episodes begin.
        output: The run's folder.
        arms: Train the arm student instead, which does a crowd's reaches, gestures and adapted arms faster.
        minutes: Wall time in all, counting what the run has had already.
        updates: End after so many, if there are minutes enough, so that any machine trains as far.
        origin: Take from these weights the controller, adapter and tracker, if the run lacks the controller.
        kinds: The kinds of clip to begin from.
        seed: For the first weights and the sampling.
    """
    options = RunSettings(minutes, origin, kinds, seed, updates=updates)
    with _training(Path(output), settings, options) as console:
        from maskmime.learn.runner import loop
        from maskmime.learn.runner.stages import student_stage

        stage = student_stage(ARMS if arms else ROUTES, load_body(options.body), settings, Path(output), origin)
        loop.train(stage, library, Path(output), options, console)
    console.print(f"{output}: the student is ready; use it with --weights {output}")
    return 0


def _generator(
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
        from maskmime.learn.runner.text import train_generator

        train_generator(library, Path(output), settings, options, console)
    console.print(f"{output}: the generator is ready; use it with --weights {output}")
    return 0


def _text(
    library: Path,
    /,
    *,
    output: Output,
    captions: Path | None = None,
    origin: Origin = None,
    seed: int = 0,
    settings: Annotated[TextSettings, tyro.conf.arg(name="")] = _TEXT,
) -> int:
    """Teach prompts your captioned clips, in minutes. The run's acts are added to the shipped ones.

    Args:
        library: A folder made by 'maskmime import'. Only its train split is used.
        output: The run's folder.
        captions: A table of further captions, with the columns file, caption, and perhaps start and end.
        origin: Take from these weights the controller, adapter and tracker, if the run lacks them.
        seed: For the wordings and the first weights.
    """
    options = RunSettings(1, origin, seed=seed)
    with _training(Path(output), settings, options) as console:
        from maskmime.learn.runner.text import train_text
        from maskmime.learn.utils import distributed

        distributed.on_main(lambda: train_text(library, Path(output), settings, captions, options, console))
    console.print(f"{output}: the models of text are ready")
    return 0


def train(arguments: Sequence[str]) -> int:
    """Train weights on your own clips: every stage in turn, or one."""
    # These three choose the other flags' defaults, so they are read first. tyro checks them with the rest.
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for flag, usual in (("--preset", "default"), ("--device", "cpu"), ("--body", "humanoid")):
        parser.add_argument(flag, nargs="?", default=usual, const=usual)
    chosen = parser.parse_known_args(arguments)[0]
    body = load_body(chosen.body)
    stages = {
        name: _stage_command(default_settings(kind, body, chosen.device, chosen.preset), minutes, summary)
        for name, (kind, minutes, summary) in _STAGES.items()
    }
    commands: dict[str, Callable[..., int]] = {
        "all": _all,
        **stages,
        "student": _student,
        "text": _text,
        "generator": _generator,
    }
    return int(tyro.extras.subcommand_cli_from_dict(commands, args=arguments, prog="maskmime train"))
