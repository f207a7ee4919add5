"""The top and the foot of the panel: the state of the take, its transport, and the downloads."""

import html
from collections.abc import Sequence
from typing import Any

import viser

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.command import Status
from maskmime.studio.command_queue import CommandQueue, put
from maskmime.studio.transfers import FORMATS, ROBOT_FORMATS, Transfers

_ROWS = 4


def _status(state: str, colour: str, seconds: float, statuses: Sequence[Status]) -> str:
    rows = [(f'<b style="color:{colour}">● {state}</b>', f"{seconds:.1f} s")]
    rows += [(html.escape(status.goal), html.escape(status.off)) for status in statuses] or [("No goals", "")]
    cell = "overflow:hidden;text-overflow:ellipsis;white-space:nowrap"
    cells = "".join(
        f'<div style="{cell}">{left}</div><div style="{cell};opacity:.7;text-align:right">{right}</div>'
        for left, right in rows
    )
    # Its height is fixed, so that no control moves under the pointer.
    return (
        '<div id="status" style="display:grid;grid-template-columns:1fr fit-content(50%);align-content:start;'
        f"gap:0 .8em;font-size:.82em;line-height:1.55;height:{1.55 * (_ROWS + 1):.2f}em;overflow-y:auto;"
        f'margin:.2em .8em .4em">{cells}</div>'
    )


class Transport:
    """The playback controls, and the list of active goals."""

    def __init__(self, jobs: CommandQueue) -> None:
        self.session = session = jobs.session
        gui = jobs.server.gui
        self.status = gui.add_html("")
        self.timeline = gui.add_slider(
            "Time",
            0.0,
            1.0,
            0.1,
            0.0,
            marks=(),
            hint="Drag to look back. A direction given there records over the rest.",
        )
        jobs.on(self.timeline.on_update, session.scrub)
        self.buttons = gui.add_button_group(
            "Take", ("Pause", "Record", "Reset"), hint="Record begins a new take from here"
        )
        actions = {"Pause": session.toggle, "Play": session.toggle, "Record": session.record, "Reset": session.reset}
        jobs.on(self.buttons.on_click, lambda pressed: actions[pressed]())
        jobs.on(gui.add_command("Play or pause", hotkey="space").on_trigger, lambda _: session.toggle())
        jobs.on(gui.add_command("Drop all goals", hotkey="escape").on_trigger, lambda _: session.stop())

    def refresh(self, statuses: Sequence[Status]) -> None:
        session = self.session
        still = session.paused or session.waiting
        last = len(session.frames) - 1
        if still:
            state = ("Paused" if session.paused else "Ready for a direction"), "#5c6672"
        elif session.cursor is not None:
            state = "Playing back", "#128cf0"
        else:
            state = ("Recording", "#e03131") if session.live.recording else ("Take full: not recording", "#e8890c")
        shown = session.now if session.cursor is None else session.cursor
        self.status.content = _status(*state, shown / CONTROL_HZ, statuses)
        self.buttons.options = "Play" if still else "Pause", "Record", "Reset"
        self.timeline.max = max(0.1, round(last / CONTROL_HZ, 1))
        if not session.paused or session.cursor is None:
            put(self.timeline, round(min(shown, last) / CONTROL_HZ, 1))


def add_downloads(jobs: CommandQueue, transfers: Transfers) -> None:
    formats = ROBOT_FORMATS if len(jobs.session.body.hinge_links) else FORMATS
    buttons = jobs.server.gui.add_button_group("Download", formats, hint="GLB opens in Blender and game engines")

    def send(client: viser.ClientHandle, scene: dict[str, Any], kind: str) -> None:
        note = client.add_notification("Writing the take", "", loading=True, with_close_button=False)
        try:
            client.send_file_download(*transfers.export(scene, kind), save_immediately=True)
        finally:
            note.remove()

    def begin(client: viser.ClientHandle, kind: str) -> None:
        scene = jobs.session.live.scene()
        jobs.aside(lambda: send(client, scene, kind))

    @buttons.on_click
    async def _(event: viser.GuiEvent[viser.GuiButtonGroupHandle]) -> None:
        if (client := event.client) and (kind := buttons.value) in formats:
            jobs.soon(lambda: begin(client, kind))
