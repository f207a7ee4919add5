"""The commands by name, and the errors that end them."""

import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version

import mujoco
import tyro

from maskmime.cli.blender import blender
from maskmime.cli.evaluate import evaluate
from maskmime.cli.export import export
from maskmime.cli.library import import_clips
from maskmime.cli.locomotion import locomotion
from maskmime.cli.output import exit_status
from maskmime.cli.studio import studio
from maskmime.cli.takes import animate, convert, demo, track
from maskmime.cli.train import train
from maskmime.errors import InputError, PromptWarning, UnstableSimulationError

_COMMANDS: dict[str, Callable[..., int]] = {
    "demo": demo,
    "animate": animate,
    "track": track,
    "convert": convert,
    "locomotion": locomotion,
    "studio": studio,
    "blender": blender,
    "export": export,
    "import": import_clips,
    "train": train,
    "eval": evaluate,
}
_DESCRIPTION = "Partial goals in, physically simulated humanoid motion out. 'maskmime --version' gives the version."


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _dispatch(words: list[str]) -> int:
    if words == ["--version"]:
        print(f"maskmime {version('maskmime')}")
        return 0
    if words[:1] == ["train"]:
        # Its flags' defaults depend on some of its arguments, so it takes them unparsed.
        return train(words[1:])
    return int(tyro.extras.subcommand_cli_from_dict(_COMMANDS, prog="maskmime", description=_DESCRIPTION, args=words))


def run(words: list[str]) -> int:
    """Run a command line, and return its exit status."""
    # MuJoCo would print each warning and leave a log file; divergence is reported by whoever steps the simulation.
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", PromptWarning)
            warnings.showwarning = _show_warning
            return _dispatch(words)
    except SystemExit as stop:
        if stop.code not in (0, 2):
            raise
        return int(stop.code)  # tyro has printed its help, or what is wrong with the arguments.
    except (InputError, UnstableSimulationError) as error:
        return exit_status(error)
    except OSError as error:
        # Even `Path.is_dir` raises, for a folder that cannot be entered or a name that is too long.
        if error.filename is None:
            raise
        return exit_status(InputError(f"{error.filename}: {error.strerror}; check the path and its permissions"))
