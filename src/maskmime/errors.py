"""The two ways in which a run can be refused or abandoned."""


class InputError(ValueError):
    """A file, goal or setting cannot be used. The message names the place, the cause and the remedy."""


class UnstableSimulationError(RuntimeError):
    """The physics diverged, so there is no motion worth keeping."""
