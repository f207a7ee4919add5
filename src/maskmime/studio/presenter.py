"""Turns the session into the picture, and into the values that the page's scripts draw."""

from pathlib import Path
from typing import get_args

from maskmime.body import Body, Robot
from maskmime.control.commands.command import Status
from maskmime.control.offline import JointSet
from maskmime.control.scene.recorder import Data
from maskmime.control.spec import PARTS
from maskmime.studio.actions import Actions
from maskmime.studio.document import Goal
from maskmime.studio.downloads import formats
from maskmime.studio.handles import HELD_JOINTS
from maskmime.studio.pages import MAX_UPLOAD_BYTES
from maskmime.studio.review import Review, statuses
from maskmime.studio.sentences import suggestions
from maskmime.studio.server import Server
from maskmime.studio.staging import OBJECTS
from maskmime.studio.view import View
from maskmime.studio.wording import spaced, title
from maskmime.world.landscapes import KINDS
from maskmime.world.seats import SEAT_KINDS

_FIGURES_EVERY = 5
"""Frames between two changes of how far off the goals are said to be."""
_TOP_SPEED = 3.0


def _setup(body: Body, weights: str | None) -> Data:
    """What never changes."""
    capabilities, is_robot = body.capabilities, isinstance(body, Robot)
    return {
        "options": suggestions(body, weights)
        | {"seat": SEAT_KINDS, "kind": list(OBJECTS), "joint-set": get_args(JointSet)},
        "abilities": {"seats": capabilities.seats, "terrain": capabilities.terrain, "rigs": not is_robot},
        "terrains": KINDS,
        "holds": [pair for pair in HELD_JOINTS.items() if pair[0] in body.names],
        "parts": [(part, spaced(part).capitalize()) for part in PARTS],
        "topSpeed": min(capabilities.top_speed, _TOP_SPEED),
        "force": 100 if is_robot else 300,
        "maxUploadBytes": MAX_UPLOAD_BYTES,
    }


class Presenter:
    """Keeps every page up to date."""

    def __init__(self, server: Server, actions: Actions) -> None:
        self.server = server
        self.actions = actions
        self.session = actions.session
        self.view = View(server, self.session.body)
        self.review = Review()
        self._first = self.session.document
        self._count = 0
        self._listed: list[int] = []
        self._drawn: object = None
        """All that the bars and the form were last drawn from."""
        server.pages.publish(setup=_setup(self.session.body, self.session.model["weights"]), goals=[], given=[])

    def show(self) -> None:
        session, actions = self.session, self.actions
        document, transfers = session.document, actions.transfers
        mode = session.mode
        unfinished = session.simulation.time < document.frames and not session.simulation.diverged
        self.review.keep_up(session.simulation, busy=unfinished or mode == "Recording")
        clock = {"frame": session.playhead, "frames": document.frames, "simulated": session.simulation.time}
        bars, steps = actions.understood
        with self.server.atomic():
            # Until the playhead is reached again, the last picture stays.
            values = self._draw() if session.caught_up else {}
        self.server.flush()
        self.server.pages.publish(
            clock=clock | {"mode": mode, "playing": session.playing and mode != "Ready"},
            scene=self._scene(),
            falls=self.review.falls,
            handles=actions.handles.listed(),
            understood=steps if bars & document.bars.keys() else [],
            saves=transfers.earlier,
            offer=transfers.earlier[0] if transfers.earlier and document is self._first else None,
            saved=transfers.saves.state,
            busy=actions.jobs.busy,
            **values,
            **self._timeline(),
        )

    def _draw(self) -> Data:
        session = self.session
        active = list(statuses(session.simulation, session.who, session.playhead))
        listed = [goal.bar for goal, _ in active]
        relabel = self._count % _FIGURES_EVERY == 0 or listed != self._listed or not session.playing
        self._count, self._listed = self._count + 1, listed
        self.view.draw(session, [status for _, status in active if status], self.actions.handles, relabel=relabel)
        given = [goal.value["joint"] if goal.kind == "reach" else goal.kind for goal, _ in active]
        return {"bones": self.view.bones, "given": given} | ({"goals": self._goals(active)} if relabel else {})

    def _goals(self, active: list[tuple[Goal, Status | None]]) -> list[Data]:
        rows = {
            goal.bar: {"id": goal.bar, "label": title(goal), "off": status.off if status else ""}
            for goal, status in active
        }
        return list(rows.values())

    def _scene(self) -> Data:
        session = self.session
        document, history, clip = session.document, session.history, self.actions.transfers.clip
        terrain = document.world.get("terrain", "flat")
        rigs = {who: Path(rig).name for who, rig in document.rigs.items()}
        return {
            "characters": [{"name": name, "rig": rigs.get(name)} for name in document.names],
            "character": session.who,
            "objects": list(document.objects),
            "terrain": terrain if terrain in KINDS else None,
            "seed": str(document.world.get("seed", 0)).removesuffix(".0"),
            "trim": document.trim,
            "clip": clip and clip.stem,
            "formats": formats(session.body, document),
            "undo": history.past[-1].label if history.past else None,
            "redo": history.future[-1].label if history.future else None,
        }

    def _timeline(self) -> Data:
        """Nothing, unless it may have changed."""
        selection, review, document = self.actions.selection, self.review, self.session.document
        sources = document.goals, document.world, document.characters, document.rigs, selection.selected, review.missed
        if sources == self._drawn:
            return {}
        self._drawn = sources
        bar = goal.bar if (goal := selection.goal) else 0
        if form := selection.form():
            form |= {"missed": review.missed.get(bar, ""), "note": form["note"] or review.notes.get(bar, "")}
        return {"bars": review.bars(self.session.simulation, bar), "selection": form}
