"""Worker processes that end with their parent, and whose death costs only the item that they held.

The standard library's pools lose or hang every item when one worker dies, and cannot stop one that is busy.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, TypeVar

MAX_WORKERS = 32
"""Windows can wait on no more than 63 pipes, and one parent cannot keep up with many more than this."""
_SECONDS_TO_STOP = 2

Item = TypeVar("Item")
Result = TypeVar("Result")


class Death(NamedTuple):
    """Stands for the result of an item whose worker died."""

    cause: str
    retried: bool
    """Whether the item gets another worker, and so another result."""


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(function: Callable[[Any], Any], pipe: Connection) -> None:
    # Unwinding stops any program that the function has started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(function(pipe.recv()))


@contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Children inherit this, so that Ctrl-C reaches only the parent, even while they start."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _stop(processes: Sequence[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(_SECONDS_TO_STOP)
        process.kill()
        process.join()


def _cause(process: BaseProcess) -> str:
    code = process.exitcode or 0
    return f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"


def map_unordered(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Generator[tuple[Item, Result | Death], None, None]:
    """Each item with its result, as they finish. An item whose worker dies is tried once more. Close it to stop."""
    context = multiprocessing.get_context("spawn")
    waiting = deque((item, True) for item in items)
    processes: dict[Any, BaseProcess] = {}
    busy: dict[Any, tuple[Item, bool]] = {}

    def start() -> Connection:
        pipe, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(function, far_end))
        with far_end, _ignoring_interrupts():
            process.start()
            processes[pipe] = process
        return pipe

    try:
        while waiting or busy:
            while waiting and len(busy) < min(workers, MAX_WORKERS):
                pipe = next((pipe for pipe in processes if pipe not in busy), None) or start()
                busy[pipe] = waiting.popleft()
                # A death shows when the result is read.
                with suppress(OSError):
                    pipe.send(busy[pipe][0])
            ready: Any = wait(busy)[0]
            item, is_first_try = busy.pop(ready)
            try:
                result = ready.recv()
            except (EOFError, OSError):
                _stop([processes[ready]])
                result = Death(_cause(processes.pop(ready)), is_first_try)
                waiting.extend([(item, False)] * is_first_try)
            yield item, result
    finally:
        _stop([*processes.values()])
