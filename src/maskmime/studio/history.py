"""Undo and redo."""

from collections import deque
from typing import NamedTuple

from maskmime.studio.document import Document

MOST_STEPS = 1000


class Step(NamedTuple):
    """A document on the other side of an edit, and what the edit is called."""

    document: Document
    label: str


class History:
    """The documents before and after the present one."""

    def __init__(self) -> None:
        self.past: deque[Step] = deque(maxlen=MOST_STEPS)
        self.future: deque[Step] = deque()
        self._gesture: object = None

    def record(self, before: Document, label: str, gesture: object = None) -> None:
        """Edits in a row that belong to one gesture, such as a drag, are undone together."""
        if gesture is None or gesture != self._gesture:
            self.past.append(Step(before, label))
        self._gesture = gesture
        self.future.clear()

    def travel(self, present: Document, *, back: bool) -> None:
        """Once the last step of the past, or of the future, has taken the place of the present."""
        source, target = (self.past, self.future) if back else (self.future, self.past)
        target.append(Step(present, source.pop().label))
        self.end_gesture()

    def end_gesture(self) -> None:
        self._gesture = None
