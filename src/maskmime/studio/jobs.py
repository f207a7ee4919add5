"""Takes what the pages ask for to the thread that simulates, does slow work aside, and reports what fails."""

import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from maskmime.errors import InputError, UnstableSimulationError
from maskmime.studio.session import Notice
from maskmime.studio.wording import for_page

ASIDE = "studio-aside"
"""The name of the threads that do slow work."""
_NOTICEABLE_SECONDS = 0.7

_Result = TypeVar("_Result")


class Jobs:
    """Only what is run here, between two frames, may touch the session."""

    def __init__(self, notify: Callable[[Notice], None], uploads: Path) -> None:
        self.notify = notify
        self._uploads = uploads
        self._queue: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._pending: dict[object, tuple[str, float, str]] = {}
        """What is being done aside: in words, since when, and any sentence that it reads."""

    @contextmanager
    def reported(self, prompt: str = "") -> Iterator[None]:
        try:
            yield
        except (InputError, UnstableSimulationError) as error:
            self.notify(Notice(for_page(str(error), self._uploads), bad=True, prompt=prompt))
        except Exception as error:  # The take outlives a fault in any one action.
            traceback.print_exc()
            self.notify(Notice(f"Something went wrong, and the terminal has more on it: {error!r:.300}", bad=True))

    def soon(self, job: Callable[[], object]) -> None:
        """From any thread."""
        self._queue.put(job)

    def run(self) -> None:
        for _ in range(self._queue.qsize()):
            with self.reported():
                self._queue.get()()

    def aside(
        self, doing: str, work: Callable[[], _Result], then: Callable[[_Result], object], prompt: str = ""
    ) -> None:
        """Do the `work` on a thread of its own while the take plays, and `then` use its result between two frames."""
        future: Future[_Result] = Future()
        self._pending[future] = doing, time.monotonic(), prompt

        def finish() -> None:
            if self._pending.pop(future, None):
                with self.reported(prompt):
                    then(future.result())

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:  # It is raised again where it can be reported.
                future.set_exception(error)
            self.soon(finish)

        # An executor's threads would keep the command from ending while a download stalls.
        threading.Thread(target=run, name=ASIDE, daemon=True).start()

    def forget_prompts(self) -> None:
        """Sentences that are still being read will not be acted on."""
        self._pending = {ticket: pending for ticket, pending in self._pending.items() if not pending[2]}

    @property
    def idle(self) -> bool:
        return not self._pending and self._queue.empty()

    @property
    def busy(self) -> str:
        """What has been taking a while, if anything has."""
        since = time.monotonic() - _NOTICEABLE_SECONDS
        return next((doing for doing, began, _ in reversed(self._pending.values()) if began < since), "")
