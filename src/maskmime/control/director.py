"""Turns one character's cues into what the controller is shown, a frame at a time.

Steering, paths, idling and the walk to a distant keyframe all become a route: a course that a walker could keep,
which stays on a short leash from the character. Goals for joints are shown as they are, but never out of reach.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.approach import Approach, feasible_positions, merged, plan_approach
from maskmime.control.course import ACCELERATION, Course, limited, turn_between
from maskmime.control.cues import PREVIEW, Command, Cue, Following, Hold, Steering, Walkway
from maskmime.control.graph import GOALS_AHEAD, HEIGHT, KEYFRAME_HORIZON, KEYFRAME_SLOTS, PLANAR, ROUTE_SLOTS, SLOTS
from maskmime.geometry.rotations import Array

_LEASH, _CLIP_LEASH, _FACING_LEASH = 0.3, 0.3, 1.6
_HOPS = (1, 4, 10, 17, 24)
"""The frames ahead at which the route is worked out. They include `GOALS_AHEAD`."""
_FREE_FRAMES = 32
"""Within this many frames of a keyframe that places the trunk or legs, the controller finds its own way."""
_ARM_LENGTH, _ARM_SIGHT = 0.8, 1.15
_RUN = 0.11
"""Metres that a run covers in a frame."""
_HEAD_HEIGHTS = 0.7, 1.57


class Director:
    def __init__(self, body: Body, cues: Iterable[Cue] = ()) -> None:
        self.body, self.head = body, body.index("head")
        self.course: Course | None = None
        self.leader = 0
        self.plan: tuple[tuple[Hold, ...], Approach] | None = None
        self.recast(cues)

    def recast(self, cues: Iterable[Cue]) -> None:
        """Replace the cues. Where two conflict, the later in the list wins."""
        self.cues = list(cues)
        self.sorted_until = -1

    def _sort(self, time: int) -> None:
        """Once a second, set aside the cues that are over or far off, so that a long scene costs no more a frame."""
        self.sorted_until = time + CONTROL_HZ
        self.cues = [cue for cue in self.cues if cue.end > time]
        soon = self.sorted_until + KEYFRAME_HORIZON
        holds = sorted((cue for cue in self.cues if isinstance(cue, Hold)), key=lambda hold: hold.arrival)
        later = [hold for hold in holds if hold.arrival > soon and hold.start <= self.sorted_until][:1]
        self.holds = [hold for hold in holds if hold.arrival <= soon] + later
        self.feasible = {hold: feasible_positions(self.body, hold) for hold in self.holds}
        near = [cue for cue in self.cues if cue.start <= soon]
        self.steerings = [cue for cue in reversed(near) if isinstance(cue, Steering)]
        self.walkways = [cue for cue in reversed(near) if isinstance(cue, Walkway)]
        self.followings = [cue for cue in near if isinstance(cue, Following)]

    def direct(self, time: int, actual: Course, head: complex, row: Mapping[str, Array]) -> None:
        """Fill the character's `row` of the graph's goal inputs, given where its root and its head are."""
        if time > self.sorted_until:
            self._sort(time)
        row["goal_mask"][:] = row["goal_facing"][:] = 0
        walkway, steering = self._walkway(time), self._steering(time)
        steered = bool(walkway or steering)
        followings = [cue for cue in self.followings if cue.start <= time < cue.end]
        holds = [cue for cue in self.holds if cue.start <= time < cue.end]
        if walkway and len(walkway.points) == 1:
            walkway.points.insert(0, head if walkway.heights else actual.position)
            walkway.heights = walkway.heights and walkway.heights * 2
        course = self._leashed(actual, head, self.head if walkway and walkway.heights else 0)

        approach = self._approach(time, holds, course) if holds and not steered else None
        close = approach and not approach.by_arms and approach.arrival - time <= _FREE_FRAMES
        attainable = approach and abs(approach.spot - actual.position) < 1 + _RUN * max(0, approach.arrival - time)
        route = None
        if steered or not (followings or (close and attainable)):
            route = self._route(time, course, approach)
            self._show_route(time, route, row)
        self.course = route[1] if route else None
        for following in followings:
            self._show_following(time, following, actual, head, route, row)
        self._show_holds(time, holds, actual, route, row)

    def _walkway(self, time: int) -> Walkway | None:
        return next((cue for cue in self.walkways if cue.start <= time < cue.end), None) if self.walkways else None

    def _steering(self, time: int) -> Steering | None:
        return next((cue for cue in self.steerings if cue.start <= time < cue.end), None) if self.steerings else None

    def _approach(self, time: int, holds: list[Hold], course: Course) -> Approach:
        """The way to the holds that are due first, planned when they become so."""
        due = tuple(hold for hold in holds if hold.arrival <= max(time, holds[0].arrival))
        if not self.plan or self.plan[0] != due:
            self.plan = due, plan_approach(self.body, merged(self.body, due), course)
        return self.plan[1]

    def _leashed(self, actual: Course, head: complex, leader: int) -> Course:
        here = head if leader else actual.position
        course = self.course or actual
        position = here + limited(course.position - here, _LEASH) if self.course and leader == self.leader else here
        self.leader = leader
        turn = max(-_FACING_LEASH, min(_FACING_LEASH, turn_between(actual.facing, course.facing)))
        return Course(position, course.velocity, actual.facing + turn)

    def _command(self, time: int, course: Course, approach: Approach | None) -> Command:
        walkway, steering = self._walkway(time), self._steering(time)
        if walkway and len(walkway.points) > 1:
            coming = self._walkway(time + PREVIEW)
            velocity, facing, acceleration = (coming if coming and len(coming.points) > 1 else walkway).command(
                time, course
            )
            return velocity, steering.facing if steering and steering.facing is not None else facing, acceleration
        if steering:
            return steering.command()
        return approach.command(time, course) if approach else (0j, course.facing, ACCELERATION)

    def _route(self, time: int, course: Course, approach: Approach | None) -> dict[int, Course]:
        route, done = {}, 0
        for hop in _HOPS:
            course = route[hop] = course.after(hop - done, *self._command(time + done, course, approach))
            done = hop
        return route

    def _show_route(self, time: int, route: dict[int, Course], row: Mapping[str, Array]) -> None:
        for slot in range(SLOTS)[ROUTE_SLOTS]:
            ahead = GOALS_AHEAD[slot]
            course, walkway = route[ahead], self.leader and (self._walkway(time + ahead) or self._walkway(time))
            height = walkway.height(time + ahead) if walkway else None
            level = min(max(height or 0, _HEAD_HEIGHTS[0]), _HEAD_HEIGHTS[1])
            row["goal_pos"][slot, self.leader] = course.position.real, course.position.imag, level
            row["goal_mask"][slot, PLANAR, self.leader] = 1
            row["goal_mask"][slot, HEIGHT, self.leader] = height is not None
            row["goal_facing"][slot] = math.cos(course.facing), math.sin(course.facing)

    def _show_following(
        self,
        time: int,
        cue: Following,
        actual: Course,
        head: complex,
        route: dict[int, Course] | None,
        row: Mapping[str, Array],
    ) -> None:
        now = time - cue.start
        if not route and not cue.placed:
            cue.place(now, actual)
        # A clip that has got far ahead is shown nearer, or the character would dive after it.
        leader, here = (0, actual.position) if cue.mask[PLANAR, 0] else (self.head, head)
        lag = complex(*cue.positions[now, leader, :2]) - here if cue.mask[PLANAR, leader] and not route else 0
        excess = lag - limited(lag, _CLIP_LEASH)
        for slot, ahead in enumerate(GOALS_AHEAD):
            if time + ahead > cue.end:
                break
            frame = now + ahead
            # Under a route, the clip gives the joints' places about the root, and the route says where the root goes.
            pose = cue.moved(frame, frame, route[ahead]) if route else (cue.positions[frame], cue.quats[frame])
            _show(row, slot, cue.mask, pose[0] - (excess.real, excess.imag, 0) if excess else pose[0], pose[1])
            if not slot:
                cue.asked_positions[frame], cue.asked_quats[frame] = pose
        cue.placed = not route

    def _show_holds(
        self, time: int, holds: list[Hold], actual: Course, route: dict[int, Course] | None, row: Mapping[str, Array]
    ) -> None:
        arrivals: list[int] = []
        for hold in holds:
            left = hold.arrival - time
            if 0 < left <= KEYFRAME_HORIZON and (hold.arrival in arrivals or len(arrivals) < KEYFRAME_SLOTS):
                arrivals += [hold.arrival] * (hold.arrival not in arrivals)
                slot = len(GOALS_AHEAD) + arrivals.index(hold.arrival)
                row["goal_time"][slot] = left / CONTROL_HZ
                self._show_hold(hold, slot, left, actual, route, row)
            if hold.end > hold.arrival:
                for slot, ahead in enumerate(GOALS_AHEAD[: None if hold.velocities is None else ROUTE_SLOTS.start]):
                    if hold.arrival <= time + ahead:
                        self._show_hold(hold, slot, ahead, actual, route, row)

    def _show_hold(
        self,
        hold: Hold,
        slot: int,
        ahead: int,
        actual: Course,
        route: dict[int, Course] | None,
        row: Mapping[str, Array],
    ) -> None:
        positions = self.feasible[hold]
        if hold.velocities is not None:
            positions = positions + hold.velocities * (0.85 * (ahead - 1) / CONTROL_HZ)
        if hold.mask[PLANAR].any():
            hop = min(ahead, _HOPS[-1])
            known, origin = (hop, route[hop].position) if route and hop in route else (0, actual.position)
            # Beyond what the route fixes, the body is allowed to get there at a run.
            room = _ARM_LENGTH + (ahead - known) * _RUN + (0 if route else 0.7)
            offsets = positions[:, :2] - (origin.real, origin.imag)
            distances = np.hypot(offsets[:, 0], offsets[:, 1])
            nearest = distances[hold.mask[PLANAR]].min()
            if nearest > room + _ARM_SIGHT - _ARM_LENGTH:
                return
            if nearest > room:
                positions = positions.copy()
                positions[:, :2] -= offsets * ((nearest - room) / np.maximum(distances, nearest))[:, None]
        _show(row, slot, hold.mask, positions, hold.quats)


def _show(row: Mapping[str, Array], slot: int, mask: Array, positions: Array, quats: Array) -> None:
    np.copyto(row["goal_pos"][slot], positions, where=mask[PLANAR, :, None], casting="same_kind")
    np.copyto(row["goal_quat"][slot], quats, where=mask[-1, :, None], casting="same_kind")
    np.copyto(row["goal_mask"][slot], 1, where=mask)
