"""All that a page can ask for. Each action is a function of the keys in its message."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from maskmime.body import CONTROL_HZ
from maskmime.control.rollout.runner import MAX_SEED
from maskmime.control.scene.recorder import Data
from maskmime.document import from_data
from maskmime.errors import InputError
from maskmime.studio import edits
from maskmime.studio.director import Director
from maskmime.studio.document import Goal
from maskmime.studio.handles import Handles
from maskmime.studio.jobs import Jobs
from maskmime.studio.pages import Message, Page
from maskmime.studio.picking import pick
from maskmime.studio.saves import Saves
from maskmime.studio.selection import Selected, Selection, frame_at
from maskmime.studio.sentences import Understood, understand
from maskmime.studio.session import Notice, Session
from maskmime.studio.simulation import read_goal
from maskmime.studio.staging import OBJECTS, Staging
from maskmime.studio.transfers import Transfers
from maskmime.world.landscapes import KINDS

_READING = "Reading the sentence. A new wording needs the sentence encoder, which is downloaded once (90 MB)."
_ON_TOP = 0.05
"""A click this near to an object's top puts the next one on it."""


class Actions:
    """Does what the pages ask, on the thread that simulates."""

    def __init__(self, session: Session, jobs: Jobs, saves: Saves) -> None:
        self.session = session
        self.jobs = jobs
        self.director = director = Director(session)
        self.staging = staging = Staging(session, director)
        self.selection = selection = Selection(session, staging)
        self.handles = handles = Handles(session, director, selection)
        self.transfers = transfers = Transfers(session, jobs, saves, selection)
        self.understood: tuple[set[int], list[str]] = set(), []
        """The last sentence's bars, and its plan in words."""
        self._steerer: Page | None = None
        methods: list[Callable[..., object]] = [
            *(session.toggle, session.scrub, session.choose, session.undo, session.redo),
            *(director.steer, director.get_up, director.push, director.release, director.hold),
            *(staging.sit, staging.new_take, staging.reset, selection.delete, selection.retime),
            *(handles.pose, handles.drag),
            *(transfers.upload, transfers.restore, transfers.open_empty, transfers.list_saves, transfers.track),
            *(self.say, self.adapt, self.stop, self.click, self.place, self.set_field, self.set_length),
        ]
        self._table: dict[str, Callable[..., object]] = {
            **{method.__name__: method for method in methods},
            "step": lambda frames: session.scrub(session.playhead + frames),
            "end": lambda bar: director.end(bar),
            "select_bar": lambda bar: selection.select(Selected("bar", bar)),
            "select_object": lambda name: selection.select(Selected("object", name)),
            "select_character": lambda name: selection.select(Selected("character", name)),
            "deselect": lambda: selection.select(None),
            **{f"{kind}_it": partial(self._use, kind) for kind in ("sit", "carry", "look_at")},
            "clear_rig": lambda: staging.set_rig(None),
            "adapt_to_clip": lambda parts: self._give_once_read(
                "adapt", {"parts": parts, "clip": transfers.clip_path()}
            ),
            "set_terrain": lambda kind: staging.set_world(terrain=from_data(kind, "scene").choice("terrain", KINDS)),
            "set_seed": lambda text: staging.set_world(seed=from_data(text.strip(), "Seed").whole(0, MAX_SEED)),
            "mark_in": partial(self.mark, 0),
            "mark_out": partial(self.mark, 1),
        }

    def do(self, page: Page, message: Message) -> None:
        name = message.pop("action")
        if name == "steer":
            self._steerer = page if message.get("held") else None
        # These replace the document, whose last change may not have been saved yet.
        if name in ("new_take", "reset", "undo", "redo", "list_saves"):
            self.transfers.save_now()
        if name == "leave":
            self._leave(page)
        elif name == "download":
            self.transfers.download(page, **message)
        else:
            self._table[name](**message)

    def _leave(self, page: Page) -> None:
        """A tab that closes lets go of what it held."""
        self.handles.dragging, self.handles.preview = False, None
        if page is self._steerer:
            self.director.steer(0, 0, held=True)

    def say(self, text: str) -> None:
        """It begins once it has been read, which may need a download."""
        session = self.session
        if not (text := text.strip()):
            return

        def give(plan: Understood) -> None:
            now = session.playhead
            goals = [replace(goal, start=goal.start + now, end=goal.end and goal.end + now) for goal in plan.goals]
            self.director.give(*goals)
            self.understood = {goal.bar for goal in goals}, plan.steps

        self.jobs.forget_prompts()
        work = partial(understand, text, session.simulation.reader(session.who), session.who, *session.place)
        self.jobs.aside(_READING, work, give, prompt=text)

    def _once_read(self, goal: Goal, then: Callable[[], object]) -> None:
        reader = self.session.simulation.reader(goal.who)
        self.jobs.aside(_READING, lambda: read_goal(reader, goal), lambda _: then())

    def _give_once_read(self, kind: str, value: Data) -> None:
        if not value["parts"]:
            raise InputError("tick the parts that are to do it")
        director = self.director
        self._once_read(director.goal(kind, value), lambda: director.give(director.goal(kind, value)))

    def adapt(self, parts: list[str], text: str) -> None:
        self._give_once_read("adapt", {"parts": parts, "text": text})

    def _use(self, kind: str) -> None:
        if selected := self.selection.selected:
            self.director.use(kind, selected.id)

    def stop(self) -> None:
        self.jobs.forget_prompts()
        self.director.stop()

    def click(self, **ray: Any) -> None:
        """Selects what it lands on. On the ground, it ends a selection, or else is a waypoint."""
        hit = pick(self.session, **ray)
        if self.selection.selected or self.selection.posing or (hit and hit.target):
            self.selection.select(hit and hit.target)
        elif hit:
            self.director.walk_to(complex(*hit.point[:2].tolist()))

    def place(self, kind: str, **ray: Any) -> None:
        if not (hit := pick(self.session, **ray)):
            raise InputError(f"that is the sky; click the ground where the {kind} goes")
        position = complex(*hit.point[:2].tolist())
        if kind == "character":
            self.session.choose(self.staging.add_character(position))
            return
        world = self.session.simulation.world
        tops = [float(part.top(hit.point[:2] @ [1, 1j])) for part in world.fixed_parts]
        top = next((top for top in tops if abs(top - hit.point[2]) < _ON_TOP), None)
        elevation = 0 if top is None else max(0, top - float(world.terrain.height(position)))
        self.selection.select(Selected("object", self.staging.add_object(kind, OBJECTS[kind], position, elevation)))

    def set_field(self, key: str, text: str) -> None:
        if goal := self.selection.changed_goal(key, text):
            self._once_read(goal, lambda: self.selection.set_goal(goal))
        else:
            self.selection.set_field(key, text)

    def set_length(self, text: str) -> None:
        """What lies beyond a shorter length is cut."""
        session = self.session
        frames = frame_at(text, "length", session.last_frame)
        whole = edits.closed(session.document)
        places = session.places(min(frames, whole.frames))
        session.edit(replace(edits.ended(whole, lambda goal: True, frames, places), frames=frames), "change the length")
        session.scrub(min(session.playhead, frames))
        if frames < edits.last_frame(whole.goals):
            session.notify(Notice(f"The goals now end at {frames / CONTROL_HZ:.1f} s.", undo=True))

    def mark(self, which: int, frame: int | None = None) -> None:
        """Set the in point (0) or the out point (1). The other is cleared if they would cross."""
        session = self.session
        first, last = session.document.trim
        frame = max(0, session.playhead if frame is None else int(frame))
        if which:
            trim = (first if first and first < frame else None, frame or None)
        else:
            trim = (frame or None, last if last and frame < last else None)
        session.edit(replace(session.document, trim=trim), f"set the {('in', 'out')[which]} point")
