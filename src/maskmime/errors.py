"""The ways in which a run can be refused or abandoned."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, goal or setting cannot be used. The message names the place, the cause and the remedy."""


class NoMotionError(InputError):
    """A file that belongs among motion files but holds none, so that a folder's import may pass over it."""


class UnstableSimulationError(RuntimeError):
    """The physics diverged, so there is no motion worth keeping."""


class PromptWarning(UserWarning):
    """A prompt is far from all that was trained. The message names the nearest behaviour, which is done instead."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in front of any input error's message."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
