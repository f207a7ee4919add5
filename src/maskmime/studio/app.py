"""Puts the studio together, and runs it in real time."""

import ipaddress
import os
import signal
import sys
import threading
import time
import warnings
import webbrowser
from contextlib import suppress
from pathlib import Path

from maskmime import InputError, LiveScene, PromptWarning
from maskmime.body import CONTROL_HZ
from maskmime.studio.actions import Actions
from maskmime.studio.jobs import ASIDE, Jobs
from maskmime.studio.presenter import Presenter
from maskmime.studio.saves import Saves
from maskmime.studio.server import Server, listen
from maskmime.studio.session import Notice, Session
from maskmime.studio.simulation import Model

_MOST_BEHIND = 0.25
"""Seconds of lost time that are made up. After a longer stall, the clock starts afresh."""


class Studio:
    """A session, the pages that edit it, and the folder in which it is saved."""

    def __init__(self, server: Server, session: Session, folder: Path) -> None:
        self.session = session
        session.notify = lambda notice: server.pages.send(notice=notice._asdict())
        self.saves = Saves(folder, session)
        self.saves.prune()
        self.jobs = Jobs(session.notify, self.saves.uploads)
        self.actions = Actions(session, self.jobs, self.saves)
        self.presenter = Presenter(server, self.actions)
        server.pages.on_action = lambda page, message: self.jobs.soon(lambda: self.actions.do(page, message))

    def frame(self) -> None:
        """Do what the pages have asked for, play a frame, save, and draw."""
        self.jobs.run()
        self.session.tick()
        with self.jobs.reported():
            self.saves.keep_up()
        self.presenter.show()

    def run(self) -> None:
        due = time.monotonic()
        while True:
            self.frame()
            now = time.monotonic()
            due = max(due + 1 / CONTROL_HZ, now - _MOST_BEHIND)
            time.sleep(max(0, due - now))

    def show_warning(self, message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if category is not PromptWarning:
            print(f"warning: {message}", file=sys.stderr)
        # A prompt is read again for each edit, but only its first reading speaks.
        elif threading.current_thread().name == ASIDE:
            self.session.notify(Notice(str(message)))


def _warm_up(model: Model) -> None:
    """Load the adapter and the generator, so that the first use of them is as quick as the second."""
    with suppress(InputError):
        LiveScene(**model).direct("adapt", {"adapt": {"parts": ["arms"], "text": "wave"}})


def serve(
    scene: Path | None, host: str, port: int, weights: str | None, body: str, saves: Path, *, open_browser: bool
) -> None:
    """Until Ctrl-C or SIGTERM."""
    with listen(host, port) as listener:
        session = Session(scene, weights, body)
        (bound, port) = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        if not address.is_loopback:
            print(
                f"warning: anyone who reaches port {port} of this machine controls the studio: they can direct it, "
                "upload files, and open and download its saved takes, with no password",
                file=sys.stderr,
            )
        name = "localhost" if address.is_unspecified else f"[{bound}]" if address.version == 6 else bound
        server = Server(listener, host)
        studio = Studio(server, session, saves)
        # A shell starts its background jobs deaf to Ctrl-C, and a plain SIGTERM would lose the last change.
        usual = {
            number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            studio.frame()
            print(f"The studio is at http://{name}:{port}  (Ctrl-C stops it)", flush=True)
            # With no display, Python would start a text browser in this terminal.
            if open_browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
                threading.Thread(target=webbrowser.open, args=[f"http://{name}:{port}"], daemon=True).start()
            threading.Thread(target=_warm_up, args=[session.model], daemon=True).start()
            with warnings.catch_warnings():
                warnings.simplefilter("always", PromptWarning)
                warnings.showwarning = studio.show_warning
                studio.run()
        except KeyboardInterrupt:
            return
        finally:
            studio.actions.transfers.save_now()
            for number, handler in usual.items():
                signal.signal(number, handler)
            server.stop()
