"""Puts the studio together, and runs it in real time."""

import ipaddress
import os
import signal
import sys
import tempfile
import threading
import time
import warnings
import webbrowser
from collections.abc import Callable
from pathlib import Path

from maskmime import InputError, LiveScene, PromptWarning, UnstableSimulationError
from maskmime.body import CONTROL_HZ
from maskmime.geometry.rotations import heading
from maskmime.studio import controls
from maskmime.studio.command_queue import TRIAL, CommandQueue
from maskmime.studio.gizmos import JOINTS, Gizmo
from maskmime.studio.panel import Transport, add_downloads
from maskmime.studio.server import Server, listen
from maskmime.studio.session import Model, Session
from maskmime.studio.transfers import Transfers
from maskmime.studio.view import View

_PANEL_EVERY = 5
"""Frames between two changes of the panel's figures."""
_MOST_BEHIND = 0.25
"""Seconds of lost time that are made up. After a longer stall, the clock starts afresh."""


class Studio:
    """A session and the page that directs it."""

    def __init__(self, server: Server, session: Session, folder: Path) -> None:
        self.server = server
        self.session = session
        self.jobs = jobs = CommandQueue(server, session)
        gui = server.gui
        transfers = Transfers(folder, session.model)
        gui.configure_theme(
            control_width="medium", show_logo=False, show_share_button=False, brand_color=(18, 140, 240)
        )
        gui.main_panel.dock_right()
        gui.main_panel.set_width(340)
        self.view = view = View(server, session.body)
        self.transport = Transport(jobs)
        add_downloads(jobs, transfers)
        gui.add_divider()
        controls.add_prompt(jobs)
        tabs = gui.add_tab_group()
        move, joints, parts, world, clip = (tabs.add_tab(name) for name in ("Move", "Joints", "Parts", "World", "Clip"))
        with move:
            self.refreshers: list[Callable[[], None]] = [controls.add_steering(jobs, server)]
            controls.add_seats(jobs, view)
            controls.add_pushes(jobs)
        with joints:
            self.refreshers += [Gizmo(jobs, view, label).refresh for label in JOINTS]
        with world:
            controls.add_world(jobs)
        with clip:
            clips = controls.Clips(jobs, server, transfers)
        with parts:
            controls.add_parts(jobs, clips.source)
        self._count = 0

    def frame(self) -> None:
        """Do what the pages have asked for, step, and draw."""
        session = self.session
        held = dict(self.session.held)
        self.jobs.run_jobs()
        try:
            session.tick()
        except UnstableSimulationError as error:
            session.scrub(max(0, session.live.time - 1))
            self.jobs.tell("The simulation went unstable", f"{error}. Direct it from here, or press Reset.", bad=True)
        positions, rotations = session.body.kinematics(session.pose)
        statuses = list(session.live.statuses(positions, rotations)) if session.cursor is None else []
        world = session.live.world
        relabel = self._count % _PANEL_EVERY == 0 or held != session.held
        self._count += 1
        with self.server.atomic():
            self.view.draw(world, positions, rotations)
            self.view.marks.draw(statuses, positions[0], float(heading(rotations[0])), world.terrain, relabel=relabel)
            if relabel:
                self.transport.refresh(statuses)
            for refresh in self.refreshers if held.keys() != session.held.keys() else ():
                refresh()
        self.server.flush()

    def run(self) -> None:
        due = time.monotonic()
        while True:
            self.frame()
            now = time.monotonic()
            due = max(due + 1 / CONTROL_HZ, now - _MOST_BEHIND)
            time.sleep(max(0, due - now))


def _warm_up(model: Model) -> None:
    """Load the adapter and the generator, so that the first use of them is as quick as the second."""
    try:
        LiveScene(**model).direct("adapt", {"adapt": {"parts": ["arms"], "text": "wave"}})
    except InputError:
        return


def serve(scene: Path | None, host: str, port: int, weights: str | None, body: str, *, open_browser: bool) -> None:
    """Until Ctrl-C or SIGTERM."""
    with listen(host, port) as listener, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        session = Session(scene, weights, body)
        (bound, port) = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        if not address.is_loopback:
            print(
                f"warning: anyone who reaches port {port} of this machine controls the studio: they can direct it, "
                "upload files and download takes, with no password",
                file=sys.stderr,
            )
        name = "localhost" if address.is_unspecified else f"[{bound}]" if address.version == 6 else bound
        server = Server(listener, host)
        # A shell starts its background jobs deaf to Ctrl-C, and a plain SIGTERM would leave the uploads behind.
        usual = {
            number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            studio = Studio(server, session, Path(folder))
            studio.frame()
            print(f"The studio is at http://{name}:{port}  (Ctrl-C stops it)", flush=True)
            # With no display, Python would start a text browser in this terminal.
            if open_browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
                studio.jobs.aside(lambda: webbrowser.open(f"http://{name}:{port}"))
            studio.jobs.aside(lambda: _warm_up(session.model))
            with warnings.catch_warnings():
                warnings.simplefilter("always", PromptWarning)
                warnings.showwarning = lambda message, category, *_, **__: _show(studio.jobs, message, category)
                studio.run()
        except KeyboardInterrupt:
            return
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
            server.stop()


def _show(jobs: CommandQueue, message: Warning | str, category: type[Warning]) -> None:
    if category is not PromptWarning:
        print(f"warning: {message}", file=sys.stderr)
    # A prompt is read again by the simulation and for each download, but only its trial speaks.
    elif threading.current_thread().name == TRIAL:
        jobs.tell("About that prompt", str(message))
