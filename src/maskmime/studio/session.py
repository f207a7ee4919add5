"""What the studio is doing, apart from any page: the document, its history, its simulation and the playhead."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, load_body
from maskmime.control.results.report import fallen
from maskmime.control.scene.loader import open_scene, read_scene
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, heading
from maskmime.studio import edits
from maskmime.studio.document import Document
from maskmime.studio.history import History
from maskmime.studio.simulation import Model, Simulation

TAKE_FRAMES = 300 * CONTROL_HZ
MOST_GOALS = 5000
"""A take grows no longer and gets no more goals than these, unless it was opened with more."""
_SETTLING = CONTROL_HZ, 10 * CONTROL_HZ
"""The least and the most that is recorded after the last goal, for the characters to come to rest."""
_AT_REST = 0.1
_SIMULATING_SECONDS = 0.022
"""Of each tick, so that the page is answered while a long take is simulated again."""

Mode = Literal["Ready", "Recording", "Playing", "Paused", "Simulating"]


class Notice(NamedTuple):
    """Words for the page."""

    text: str
    bad: bool = False
    undo: bool = False
    """It offers to undo the last edit."""
    prompt: str = ""
    """A sentence that was refused."""


class Session:
    """The one document that every action edits, and the take that is simulated from it."""

    def __init__(self, scene: Path | None, weights: str | None, body: str = "humanoid") -> None:
        self.body = load_body(body)
        self.model = Model(weights=weights, body=body)
        self.opened = self.read(scene) if scene else Document()
        """What Reset goes back to."""
        self.simulation = Simulation(self.opened, self.body, weights)
        self.history = History()
        self.playhead = 0
        self.playing = True
        self.notify: Callable[[Notice], None] = lambda notice: None
        self._chosen = ""
        self._recorded = self.opened.frames
        """From this frame on, directions record. Before it, they change what is there."""
        self._directed = False

    def read(self, path: Path) -> Document:
        """This may take a while, and may be called from any thread."""
        root, folder = open_scene(path)
        return Document.read(root, folder, read_scene(root, folder, self.body, self.model["weights"]))

    @property
    def document(self) -> Document:
        return self.simulation.document

    @property
    def who(self) -> str:
        """The character that is directed."""
        names = self.document.names
        return self._chosen if self._chosen in names else names[0]

    def choose(self, name: str) -> None:
        self._chosen = name

    @property
    def at_head(self) -> bool:
        return self.playhead >= self._recorded

    @property
    def caught_up(self) -> bool:
        return self.simulation.time >= self.playhead

    @property
    def last_frame(self) -> int:
        """The furthest that the playhead and the goals may go."""
        return max(TAKE_FRAMES, self.document.frames)

    @property
    def mode(self) -> Mode:
        if not self.caught_up:
            return "Simulating"
        if not self.playing:
            return "Paused"
        if self.playhead >= self.document.frames and not self._goes_on():
            return "Ready"
        return "Recording" if self.at_head else "Playing"

    def poses(self, frame: int | None = None) -> Array:
        """Each character's `qpos`, by default at the playhead. This waits for the simulation."""
        self._simulate(frame := self.playhead if frame is None else frame, np.inf)
        simulation = self.simulation
        return simulation.world.character_qpos(self.body, simulation.frames[min(frame, simulation.time)].qpos)

    @property
    def pose(self) -> Array:
        return np.asarray(self.poses()[self.document.names.index(self.who)])

    @property
    def place(self) -> tuple[complex, float]:
        """Where the character is, and its facing in radians."""
        positions, rotations = self.body.kinematics(self.pose)
        return complex(*positions[0, :2]), float(heading(rotations[0]))

    def places(self, frame: int | None = None) -> dict[str, complex]:
        return {name: complex(*pose[:2]) for name, pose in zip(self.document.names, self.poses(frame), strict=True)}

    def _goes_on(self) -> bool:
        """Whether the take, at whose end the playhead is, is to grow."""
        document = self.document
        if self.playhead >= self.last_frame or self.simulation.diverged:
            return False
        if any(goal.end is None for goal in document.goals):
            return True
        since = self.playhead - edits.last_frame(document.goals)
        if not self._directed or not _SETTLING[0] <= since < _SETTLING[1]:
            return self._directed and since < _SETTLING[0]
        poses = self.poses()
        speeds = np.abs(poses - self.poses(self.playhead - 10))[:, :3] * CONTROL_HZ / 10
        down = fallen(self.body, self.body.kinematics(poses)[0], self.simulation.world.terrain)
        return bool(speeds.max() > _AT_REST or down.any())

    def tick(self) -> None:
        """Play a frame, and simulate as much as there is time for."""
        if self.playing and self.caught_up:
            if self.playhead == self.document.frames and self._goes_on():
                self._show(replace(self.document, frames=self.playhead + 1))
                if self.playhead + 1 == self.last_frame:
                    self._show(edits.closed(self.document))
                    self.notify(Notice("The take is full. Download it, and press New take to go on from here."))
            self.playhead += self.playhead < self.document.frames
        # While it plays, the simulation keeps to the playhead, where the next direction will need it.
        ahead = 0 if self.playing else self.document.frames
        self._simulate(max(self.playhead, ahead), time.monotonic() + _SIMULATING_SECONDS)

    def _simulate(self, frame: int, deadline: float) -> None:
        simulation = self.simulation
        while simulation.time < frame and not simulation.diverged:
            simulation.step()
            if simulation.diverged:
                text = f"The simulation went unstable at {simulation.time / CONTROL_HZ:.1f} s. Change the goals there."
                self.notify(Notice(text, bad=True, undo=bool(self.history.past)))
            if time.monotonic() > deadline:
                break
        if simulation.diverged and self.playhead > simulation.time:
            self.playhead, self.playing = simulation.time, False

    def toggle(self) -> None:
        """Play or pause. At the end of the take, playing begins again at the in point."""
        if self.playhead >= self.document.frames and not self._goes_on():
            self.scrub(self.document.trim[0] or 0)
        self.playing = not self.playing

    def scrub(self, frame: int) -> None:
        """Pause there, even beyond the take's end."""
        self.playing = False
        if (frame := max(0, min(int(frame), self.last_frame))) != self.playhead:
            self._close()
            self.playhead = frame

    def _close(self) -> None:
        self._show(edits.closed(self.document))
        self._recorded = self.document.frames
        self._directed = False

    def _show(self, document: Document, check: Callable[[Simulation], None] = lambda simulation: None) -> None:
        if not self.simulation.revise(document):
            simulation = Simulation(document, self.body, self.model["weights"], self.simulation)
            check(simulation)
            self.simulation = simulation

    def edit(
        self,
        document: Document,
        label: str,
        gesture: object = None,
        check: Callable[[Simulation], None] = lambda simulation: None,
    ) -> None:
        """Put a document in the place of the present one. If it is refused, by `check` too, nothing changes."""
        before = self.document
        if document.frames > self.last_frame or len(document.goals) > max(MOST_GOALS, len(before.goals)):
            limits = f"{TAKE_FRAMES // CONTROL_HZ} s and {MOST_GOALS} goals"
            raise InputError(f"a take holds {limits}; download this one, and press New take")
        first, last = (None if point is None or point >= document.frames else point for point in document.trim)
        self._show(replace(document, trim=(first, last)), check)
        self._recorded = min(self._recorded, document.frames)
        self.history.record(before, label, gesture)

    def direct(self, document: Document, label: str, gesture: object = None) -> None:
        """An edit at the playhead, after which the take goes on until the characters have come to rest."""
        frames = max(self._recorded, self.playhead, edits.last_frame(document.goals))
        self.edit(replace(document, frames=frames), label, gesture)
        self._directed = True

    def begin(self, document: Document, label: str) -> None:
        """Put another take in the place of this one, and play it."""
        simulation = Simulation(replace(document, take=object()), self.body, self.model["weights"])
        self.history.record(edits.closed(self.document), label)
        self.simulation = simulation
        self.playhead, self._recorded = 0, document.frames
        self.playing, self._directed = True, False

    def undo(self) -> None:
        if self.history.past:
            document = self.history.past[-1].document
            # What was being given before the edit went on being recorded after it.
            if any(goal.end is None for goal in document.goals):
                document = replace(document, frames=max(document.frames, min(self.playhead, self.document.frames)))
            self._travel(document, back=True)

    def redo(self) -> None:
        if self.history.future:
            self._travel(self.history.future[-1].document, back=False)

    def _travel(self, document: Document, *, back: bool) -> None:
        present = edits.closed(self.document)
        self._show(edits.closed(document))
        self.history.travel(present, back=back)
        self._close()
        self.playhead, self.playing = min(self.playhead, self.document.frames), False
