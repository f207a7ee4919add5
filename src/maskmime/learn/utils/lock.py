"""Keeps a run's folder to one run at a time. The system holds the lock, so it ends with its process."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from maskmime.errors import InputError
from maskmime.learn.utils import distributed

_HELD: set[Path] = set()

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        # Unlike flock's, this lock is not inherited by the workers.
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _acquire(path: Path) -> int:
    while True:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise InputError(f"{path.parent}: cannot write here ({error.strerror}); choose another folder") from error
        try:
            _lock(descriptor)
            # A run that ended just now has removed the file that was opened.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return descriptor
        except OSError as error:
            os.close(descriptor)
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise InputError(f"{path.parent}: another run is training here; stop it, or choose another") from error
            raise InputError(f"{path}: cannot be locked ({error.strerror}); train on another file system") from error
        os.close(descriptor)


@contextmanager
def _locked(run: Path) -> Iterator[None]:
    path = run / ".lock"
    made = [folder for folder in (run, *run.parents) if not os.path.lexists(folder)]
    descriptor = _acquire(path)
    try:
        for remnant in run.glob(".*.part"):
            remnant.unlink(missing_ok=True)
        yield
    finally:
        # Windows removes a file only once nobody has it open. Elsewhere it must go while it is still locked.
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)
        with suppress(OSError):
            if sys.platform == "win32":
                path.unlink()
            # A run that was refused leaves no empty folder.
            for folder in made:
                folder.rmdir()


@contextmanager
def holding(run: Path) -> Iterator[None]:
    """Join any other ranks, and lock the folder for them all. Calls may nest."""
    with distributed.process_group(), ExitStack() as stack:
        if (place := run.resolve()) not in _HELD:
            distributed.on_main(lambda: stack.enter_context(_locked(run)))
            _HELD.add(place)
            stack.callback(_HELD.remove, place)
        yield
