"""The `maskmime` command."""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version

import mujoco
import tyro

from maskmime.cli.evaluate import evaluate
from maskmime.cli.library import import_clips
from maskmime.cli.output import exit_status
from maskmime.cli.studio import studio
from maskmime.cli.takes import animate, convert, demo, track
from maskmime.cli.train import (
    train_adapter,
    train_all,
    train_controller,
    train_generator,
    train_prior,
    train_text,
    train_tracker,
)
from maskmime.errors import InputError, PromptWarning, UnstableSimulationError

_COMMANDS: dict[str, Callable[..., int]] = {
    "demo": demo,
    "animate": animate,
    "track": track,
    "convert": convert,
    "studio": studio,
    "import": import_clips,
    "train all": train_all,
    "train tracker": train_tracker,
    "train controller": train_controller,
    "train prior": train_prior,
    "train adapter": train_adapter,
    "train text": train_text,
    "train generator": train_generator,
    "eval": evaluate,
}


def _usage() -> str:
    rows = [f"  {name:<18}{(command.__doc__ or '').splitlines()[0]}" for name, command in _COMMANDS.items()]
    return "\n".join(
        ["usage: maskmime COMMAND ...", "", *rows, "", "'maskmime COMMAND --help' lists a command's flags."]
    )


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # MuJoCo would print each warning and leave a log file; divergence is reported by whoever steps the simulation.
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        for name, command in _COMMANDS.items():
            if words[: len(name.split())] == name.split():
                with warnings.catch_warnings():
                    warnings.simplefilter("always", PromptWarning)
                    warnings.showwarning = _show_warning
                    return tyro.cli(command, args=words[len(name.split()) :], prog=f"maskmime {name}")
        if words == ["--version"]:
            print(f"maskmime {version('maskmime')}")
        elif {"-h", "--help"} & set(words):
            print(_usage())
        else:
            asked = " ".join(words[: 2 if words[:1] == ["train"] else 1])
            raise InputError(f"{f'unknown command {asked!r}' if asked else 'name a command'}\n{_usage()}")
    except (InputError, UnstableSimulationError) as error:
        return exit_status(error)
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return 130
    return 0
