"""Changes to a document's goals. Each function returns another document."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands import COMMANDS
from maskmime.document import plain
from maskmime.studio.document import PUSH, Document, Goal

USUAL_FRAMES = 3 * CONTROL_HZ
"""The length of a goal that was given with no end, and has had no time to get one."""


def rounded(point: complex) -> list[float]:
    return [round(point.real, 2), round(point.imag, 2)]


def last_frame(goals: Iterable[Goal]) -> int:
    return max((goal.start if goal.end is None else goal.end for goal in goals), default=0)


def with_goals(document: Document, goals: Iterable[Goal]) -> Document:
    """Made longer if need be."""
    goals = tuple(goals)
    return replace(document, goals=goals, frames=max(document.frames, last_frame(goals)))


def added(document: Document, *goals: Goal) -> Document:
    return with_goals(document, (*document.goals, *goals))


def without(document: Document, unwanted: Callable[[Goal], bool]) -> Document:
    return with_goals(document, (goal for goal in document.goals if not unwanted(goal)))


def with_bar(document: Document, bar: int, steps: Iterable[Goal]) -> Document:
    """With other goals in the place of a bar's."""
    first = document.bars[bar][0]
    rows = (steps if goal is first else () if goal.bar == bar else (goal,) for goal in document.goals)
    return with_goals(document, (goal for row in rows for goal in row))


def closed(document: Document) -> Document:
    """With an end to each goal that was still being given."""
    if all(goal.end is not None for goal in document.goals):
        return document

    def close(goal: Goal) -> Iterator[Goal]:
        if goal.end is not None:
            yield goal
        elif goal.start < document.frames:
            yield replace(goal, end=document.frames)
        elif len(document.bars[goal.bar]) == 1:
            yield replace(goal, end=goal.start + USUAL_FRAMES)

    return with_goals(document, (done for goal in document.goals for done in close(goal)))


def _walked(path: Goal, frame: int, here: complex) -> list[list[float]]:
    """The points of a planned path up to a frame. It is timed by its span, so to end it sooner would hurry it."""
    points = np.array([complex(*map(float, point)) for point in path.value["points"]])
    if len(points) == 1 or path.end is None:
        return [rounded(here)]
    along = np.r_[0, np.abs(np.diff(points)).cumsum()]
    reached = along[-1] * (frame - path.start) / (path.end - path.start)
    return [rounded(point) for point in (*points[along < reached].tolist(), complex(np.interp(reached, along, points)))]


def ended(document: Document, chosen: Callable[[Goal], bool], frame: int, places: dict[str, complex]) -> Document:
    """With nothing left of these goals after a frame, in which the characters are at these places."""

    def end(goal: Goal) -> Iterator[Goal]:
        if not chosen(goal) or (goal.end is not None and goal.end <= frame):
            yield goal
        elif goal.start < frame and goal.kind == "path" and not goal.live:
            yield replace(goal, end=frame, value=goal.value | {"points": _walked(goal, frame, places[goal.who])})
        elif goal.start < frame:
            yield replace(goal, end=frame)

    return with_goals(document, (kept for goal in document.goals for kept in end(goal)))


def retimed(document: Document, bar: int, start: int, end: int, shown_end: int) -> Document:
    """With a bar moved, or else cut or drawn out at one end. It was shown as lasting until `shown_end`."""
    steps = document.bars[bar]
    first = steps[0]
    if first.instant:
        return with_bar(document, bar, [replace(first, start=start, end=start)])
    if first.kind == "path" and first.live and "speed" in first.value and end - start != shown_end - first.start:
        speed = float(first.value["speed"]) * (shown_end - first.start) / (end - start)
        steps = [replace(first, value=first.value | {"speed": round(speed, 4)})]
    shift = start - first.start if end - start == shown_end - first.start else 0
    edges = [start, *(min(max(step.start + shift, start), end) for step in steps[1:]), end]
    spans = zip(steps, edges, edges[1:], strict=False)
    return with_bar(document, bar, [replace(step, start=a, end=b) for step, a, b in spans if a < b])


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key in value.keys() - {"text", "joint", "joints", "clip"}:
            yield from _words(value[key])
    elif isinstance(value, str):
        yield plain(value).partition(".")[0]


def refers_to(goal: Goal, name: str) -> bool:
    """Whether it names this object or character."""
    return goal.kind in COMMANDS.keys() - {"text", PUSH} and name in _words(goal.value)
