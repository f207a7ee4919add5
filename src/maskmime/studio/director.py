"""Directions: goals and pushes that begin at the playhead."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands import FOREVER, AdaptCommand, TextCommand
from maskmime.control.planning.posture import PostureStateMachine
from maskmime.control.trajectory import ACCELERATION
from maskmime.studio import edits
from maskmime.studio.document import PUSH, Document, Goal
from maskmime.studio.session import Notice, Session
from maskmime.studio.simulation import read_goal
from maskmime.studio.wording import title
from maskmime.world.obstacles import clearance

_TRAVEL = ("steer", "path", "sit", "lie", "follow", "carry")
"""Each of these ends the others, except that a clip or an object is carried along by a steer or a path."""
_CARRIERS, _CARRIED = ("steer", "path"), ("follow", "carry")
_PACE = 1.2
_TURNING_SECONDS = 1.2
"""To turn about."""
_PUSH_FRAMES = 6
_WITHIN = 0.3
"""Seconds in which a joint is to catch up with its handle."""
_USING_SECONDS = {"sit": 6, "lie": 9, "carry": 8}
"""Besides the walk there."""
_DETOUR_SECONDS = 3
_STRIDE_FRAMES = 6
_BERTH = 0.35
_RISING_FRAMES = 5 * CONTROL_HZ


def _length(points: Sequence[complex]) -> float:
    return float(np.abs(np.diff(points)).sum())


class Director:
    """Gives the chosen character its goals. A new goal ends those that it could not be done beside."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._steering: int | None = None
        """The bar that the stick or the keys are making."""

    def goal(self, kind: str, value: Any, frames: int | None = None) -> Goal:
        session = self.session
        return Goal(session.who, kind, value, session.playhead, frames and session.playhead + frames)

    def active(self, *kinds: str) -> list[Goal]:
        session = self.session
        return [goal for goal in session.document.active(session.who, session.playhead) if goal.kind in kinds]

    def _claims(self, goal: Goal) -> set[object]:
        """What a goal needs to itself."""
        if goal.kind in _TRAVEL:
            return {"travel"}
        if goal.kind not in ("text", "adapt"):
            return set() if goal.kind == PUSH else {(goal.kind, goal.value["joint"] if goal.kind == "reach" else "")}
        simulation = self.session.simulation
        reading = simulation.readings.get((goal.bar, goal.start)) or read_goal(simulation.reader(goal.who), goal)
        (command,) = reading.commands
        if isinstance(command, AdaptCommand):
            return set(command.indices)
        # A gesture goes on top of a sentence that has the legs.
        return {"gesture" if isinstance(command, TextCommand) and command.asks.leaves_legs else "sentence"}

    def _rivals(self, new: Goal, document: Document) -> list[Goal]:
        """Those still to be done that it cannot be done beside."""
        claims, now = self._claims(new), self.session.playhead
        left = (old for old in document.goals if old.who == new.who and (old.end is None or old.end > now))
        carries = new.kind in _CARRIERS
        return [old for old in left if claims & self._claims(old) and not (carries and old.kind in _CARRIED)]

    def _ended(self, document: Document, bars: set[int]) -> Document:
        session = self.session
        return edits.ended(document, lambda goal: goal.bar in bars, session.playhead, session.places())

    def give(self, *goals: Goal, held: bool = False, document: Document | None = None) -> None:
        """One with no end lasts until its next rival. In a recorded take it lasts to the end, unless it is `held`."""
        session = self.session
        document = document or session.document
        rivals = [old for new in goals for old in self._rivals(new, document)]
        # While it records, what lies ahead is only the rest of an earlier plan.
        until = FOREVER if session.at_head else max(session.playhead + 1, edits.last_frame(goals))
        cut = {old.bar: old for old in rivals if old.start < until}
        document = self._ended(document, set(cut))
        for goal in goals:
            if goal.end is None:
                later = [old.start for old in rivals if old.start > goal.start and old.bar not in cut]
                recorded = [] if held or session.at_head else [max(document.frames, goal.start + edits.USUAL_FRAMES)]
                goal = replace(goal, end=min([*later, *recorded], default=None))
            document = edits.added(document, goal)
        session.direct(document, title(goals[0]), gesture=goals[0].bar)
        if not session.at_head and (lost := [title(old) for old in cut.values() if old.bar != goals[0].bar]):
            session.notify(Notice(f"This takes the place of the rest of {' and '.join(lost)}.", undo=True))

    def end(self, *bars: int) -> None:
        """At the playhead."""
        session = self.session
        if known := [bar for bar in bars if bar in session.document.bars]:
            label = f"end {title(session.document.bars[known[0]][0])}"
            gesture = known[0] if known[0] == self._steering else None
            session.direct(self._ended(session.document, set(known)), label, gesture)

    def stop(self) -> None:
        """Ask nothing more of the character from the playhead on."""
        session = self.session
        own = (goal for goal in session.document.goals if goal.who == session.who)
        if bars := {goal.bar for goal in own if goal.end is None or goal.end > session.playhead}:
            session.direct(self._ended(session.document, bars), "Stop all")
            if not session.at_head:
                seconds = session.playhead / CONTROL_HZ
                session.notify(Notice(f"Nothing more is asked after {seconds:.1f} s.", undo=True))

    def steer(self, direction: float, speed: float, held: bool = False) -> None:
        """A `held` stick or key makes the take play, and ends only its own bar when it is let go."""
        active = self.active("steer")
        if not speed:
            self.end(*(goal.bar for goal in active if goal.bar == self._steering or not held))
            self._steering = None
            return
        goal = self.goal("steer", {"direction": direction, "speed": speed})
        if any(old.bar == self._steering for old in active) and self._steering:
            goal = replace(goal, bar=self._steering)
        self.give(goal, held=held)
        self._steering = goal.bar
        self.session.playing |= held

    def _waypoints_ahead(self) -> list[complex]:
        session = self.session
        for goal in self.active("path") if session.at_head else ():
            points = [complex(*point) for point in goal.value["points"]]
            along = np.r_[0, np.abs(np.diff(points)).cumsum()]
            share = (session.playhead + _STRIDE_FRAMES - goal.start) / ((goal.end or FOREVER) - goal.start)
            return [at for at, distance in zip(points, along, strict=True) if distance > share * along[-1]]
        return []

    def _seconds_to_walk(self, points: Sequence[complex]) -> float:
        """With time to stop and turn first. A path that leaves none is ended at a run, and so overshot."""
        session = self.session
        here, facing = session.place
        way = cmath.rect(1, cmath.phase(points[1] - here))
        before = session.places(max(0, session.playhead - _STRIDE_FRAMES))[session.who]
        velocity = (here - before) * CONTROL_HZ / _STRIDE_FRAMES
        stopping = abs(velocity - way * max(0, (velocity / way).real)) / ACCELERATION
        turning = _TURNING_SECONDS * abs(cmath.phase(way / cmath.rect(1, facing))) / math.pi
        return max(0.1, _length(points) / (_PACE * session.body.scale) + stopping + turning)

    def _is_blocked(self, start: complex, target: complex) -> bool:
        session = self.session
        world = session.simulation.world
        line = start + (target - start) * np.linspace(0, 1, 50)
        others = [place for name, place in session.places().items() if name != session.who]
        others += list(
            world.object_qpos(session.body, session.simulation.frames[session.playhead].qpos)[:, :2] @ [1, 1j]
        )
        gaps = [clearance(world.fixed_footprints, line, _BERTH).min(), *(abs(line - at).min() / 2 for at in others)]
        return bool(min(gaps) < _BERTH)

    def walk_to(self, point: complex) -> None:
        """After any waypoints that are still ahead. With none, it goes round whatever is in the way."""
        points = [self.session.place[0], *self._waypoints_ahead(), point]
        seconds = self._seconds_to_walk(points)
        if len(points) == 2 and self._is_blocked(*points):
            frames = round((seconds + _DETOUR_SECONDS) * CONTROL_HZ)
            self.give(self.goal("path", {"points": [edits.rounded(point)]}, frames))
            return
        value = {
            "points": [edits.rounded(at) for at in points],
            "speed": max(0.01, round(_length(points) / seconds, 2)),
        }
        self.give(self._timed_by_itself(self.goal("path", value)))

    def _timed_by_itself(self, goal: Goal) -> Goal:
        session = self.session
        (command,) = read_goal(session.simulation.reader(goal.who), goal).commands
        return replace(goal, end=min(command.end, max(session.last_frame, goal.start + 1)))

    def track(self, clip: str, joints: str) -> None:
        self.give(self._timed_by_itself(self.goal("follow", {"clip": clip, "joints": joints})))

    def use(self, kind: str, name: str, document: Document | None = None) -> None:
        """Sit on, lie on, carry or look at an object of this document, which is by default the session's."""
        session = self.session
        position = complex(*(document or session.document).objects[name]["position"])
        seconds = abs(position - session.place[0]) / _PACE + _USING_SECONDS.get(kind, 0)
        frames = round(seconds * CONTROL_HZ) if kind in _USING_SECONDS else None
        self.give(self.goal(kind, {"object": name} if kind == "carry" else name, frames), document=document)

    def get_up(self) -> None:
        """From a seat, it steps clear. From the floor it gets up by itself, given the time, and gives up any seat."""
        session = self.session
        posture = PostureStateMachine(aids=True)
        joints = session.body.kinematics(session.pose)[0]
        posture.begin(session.simulation.world, *joints[session.body.indices("pelvis", "head")])
        if seat := posture.seat:
            self.give(self.goal("steer", {"direction": round(math.degrees(seat.facing)), "speed": 0.5}, 3 * CONTROL_HZ))
            return
        document = self._ended(session.document, {goal.bar for goal in self.active("sit", "lie")})
        frames = min(session.playhead + _RISING_FRAMES, session.last_frame)
        session.edit(replace(document, frames=max(document.frames, frames)), "Get up")

    def push(self, turn: float, newtons: float) -> None:
        """So many degrees from the way that it faces."""
        force = cmath.rect(newtons, self.session.place[1] + math.radians(turn))
        self.give(self.goal(PUSH, {"force": [round(force.real), round(force.imag)]}, _PUSH_FRAMES))

    def release(self) -> None:
        self.end(*(goal.bar for goal in self.active("adapt")))

    def hold(self, joint: str, on: bool) -> None:
        """Keep a joint where it is, or let it go."""
        session = self.session
        if not on:
            self.end(*(goal.bar for goal in self.active("reach") if goal.value["joint"] == joint))
            return
        x, y, z = session.body.kinematics(session.pose)[0][session.body.index(joint)].tolist()
        height = z - float(session.simulation.world.terrain.height(complex(x, y)))
        position = [*edits.rounded(complex(x, y)), round(height, 2)]
        self.give(self.goal("reach", {"joint": joint, "position": position, "within": _WITHIN}), held=True)
