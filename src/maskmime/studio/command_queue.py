"""Takes what the pages ask for to the thread that simulates, does slow work aside, and reports what fails."""

import queue
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import viser

from maskmime import InputError, LiveScene, UnstableSimulationError
from maskmime.control.scene.recorder import Data
from maskmime.studio.session import Session

Job = Callable[[], object]
TRIAL = "try_goal"
"""The name of the threads that try a goal out."""
_LONGEST_MESSAGE = 600
_DOWNLOAD = "A new wording needs the sentence encoder, which is downloaded once (90 MB)."


def put(control: Any, value: object) -> None:
    """Set a control in every page. mypy takes viser's `value` for read-only."""
    control.value = value


class CommandQueue:
    """Jobs that the pages ask for, run between two steps of the simulation."""

    def __init__(self, server: viser.ViserServer, session: Session) -> None:
        self.server = server
        self.session = session
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        session.announce = self.tell

    def tell(self, title: str, text: str = "", *, bad: bool = False) -> None:
        """Both are shown as plain text."""
        for client in self.server.get_clients().values():
            client.add_notification(
                title, text[:_LONGEST_MESSAGE], auto_close_seconds=12 if bad else 6, color="red" if bad else None
            )

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (InputError, UnstableSimulationError) as error:
            self.tell("That did not work", str(error), bad=True)
        except Exception as error:  # The take outlives any fault in one control.
            traceback.print_exc()
            self.tell("Something went wrong", repr(error), bad=True)

    def soon(self, job: Job) -> None:
        """Before the next step. Only such jobs may touch the session."""
        self._jobs.put(job)

    def aside(self, job: Job, name: str | None = None) -> None:
        """On a thread of its own, while the simulation goes on."""
        threading.Thread(target=self._reported()(job), name=name, daemon=True).start()

    def run_jobs(self) -> None:
        with suppress(queue.Empty):
            for _ in range(self._jobs.qsize()):
                job = self._jobs.get_nowait()
                with self._reported():
                    job()

    def on(self, register: Callable[[Any], object], job: Callable[[Any], object]) -> None:
        """Whenever a page uses a control, queue the job, with the control's value at that moment."""

        async def callback(event: Any) -> None:
            if event.client is not None:
                value = getattr(event.target, "value", None)
                self.soon(lambda: job(value))

        register(callback)

    def buttons(self, label: str, actions: Mapping[str, Job]) -> None:
        self.on(self.server.gui.add_button_group(label, list(actions)).on_click, lambda pressed: actions[pressed]())

    def try_goal(self, name: str, goal: Data) -> None:
        """Give a goal once it has been read aside, since a new wording may need the encoder, or even its download."""

        def read() -> None:
            slow = threading.Timer(2, self.tell, ("Reading the prompt", _DOWNLOAD))
            slow.start()
            try:
                LiveScene(**self.session.model).direct(name.split()[0], goal)
            finally:
                slow.cancel()
            self.soon(lambda: self.session.direct(name, goal))

        self.aside(read, TRIAL)
