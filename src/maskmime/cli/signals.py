"""Turns the signals that end a program into exceptions, so that files that are half written get removed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_USUAL_HANDLERS = (signal.SIG_DFL, signal.default_int_handler)


class StopSignals:
    """Within the block, Ctrl-C raises `KeyboardInterrupt`, and SIGTERM and SIGHUP `SystemExit`.

    A signal that is ignored, as under `nohup`, or that the calling program handles, is left as it is.
    """

    def __init__(self) -> None:
        self.received = 0
        """The number of the last one."""
        self._deferring = False
        self._previous: dict[int, Callable[..., object] | int | None] = {}

    def __enter__(self) -> "StopSignals":
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) in _USUAL_HANDLERS:
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *details: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object = None) -> None:
        self.received = number
        if not self._deferring:
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Raise only once this block is done. An exception inside an import may be swallowed, or crash an extension."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self.received:
            self._handle(self.received)
