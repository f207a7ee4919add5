"""The `train generator` command. PyTorch is imported only once it runs."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import tyro
from rich.console import Console

from maskmime.cli.output import Output
from maskmime.errors import InputError
from maskmime.learn.generator_settings import GeneratorSettings
from maskmime.learn.settings import RunSettings, check_settings

_NEEDED = ("torch", "safetensors", "onnx", "onnxscript")
_DEFAULTS = GeneratorSettings()


def train_generator(
    library: Path,
    /,
    *,
    output: Output,
    minutes: float = 10,
    origin: Annotated[str | None, tyro.conf.arg(name="from", metavar="RUN|pretrained")] = None,
    kinds: tuple[str, ...] = ("upright",),
    seed: int = 0,
    settings: Annotated[GeneratorSettings, tyro.conf.arg(name="")] = _DEFAULTS,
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
    check_settings(settings)
    check_settings(options)
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise InputError(f"training needs {', '.join(missing)}; install maskmime with its extra, as 'maskmime[train]'")
    from maskmime.learn.generator_training import train_generator as train

    train(library, Path(output), settings, options, Console(markup=False))
    print(f"{output}: the generator is ready; use it with --weights {output}")
    return 0
