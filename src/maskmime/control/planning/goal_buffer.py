"""Writes goals into one character's row of the graph's inputs. None is ever shown out of reach."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import ROBOT_LOWEST_HEAD, PoseCommand, TextCommand, TrackCommand
from maskmime.control.parts import gesture_parts, links_of
from maskmime.control.planning.posture import CharacterState
from maskmime.control.spec import GOALS_AHEAD, HEIGHT, KEYFRAME_HORIZON, KEYFRAME_SLOTS, PLANAR, ROUTE_SLOTS, seat_row
from maskmime.control.trajectory import RootState, limited
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import GESTURE_SLOTS, GESTURES, LOOP_FRAMES, MANNER_SLOTS
from maskmime.world.seats import Seat
from maskmime.world.terrain import Terrain

RootTrajectory = Mapping[int, RootState]
"""By frames ahead, which include `GOALS_AHEAD`."""
RUN = 0.11
"""Metres that a run covers in a frame."""
_CLIP_LEASH = 0.3
_ARM_LENGTH, _ARM_SIGHT = 0.8, 1.15
_HEAD_HEIGHTS = 0.7, 1.57


@cache
def _free_links(body: Body, adapted: tuple[bool, ...]) -> Array:
    return ~links_of(body, np.array(adapted))


def _planar(hold: PoseCommand, positions: Array) -> list[complex]:
    return [complex(x, y) for x, y, _ in positions.compress(hold.mask[PLANAR], 0).tolist()]


def _shortfall(
    points: Sequence[complex], ahead: int, root: complex | None, route: RootTrajectory | None
) -> tuple[float, float, complex]:
    """How far out of reach the nearest point is so many frames ahead, its distance, and from where."""
    if root is None:
        return 0, 0, 0
    hop = min(ahead, GOALS_AHEAD[-1])
    known, origin = (hop, route[hop].position) if route and hop in route else (0, root)
    # Beyond what the route fixes, the body is allowed to get there at a run.
    room = _ARM_LENGTH + (ahead - known) * RUN + (0 if route else 0.7)
    nearest = min([abs(point - origin) for point in points], default=0.0)
    return nearest - room, nearest, origin


class GoalBuffer:
    def __init__(self, body: Body, terrain: Terrain, row: Mapping[str, Array]) -> None:
        self.body, self.head, self.terrain, self.row = body, body.index("head"), terrain, row
        self._lowest = body.scale * (ROBOT_LOWEST_HEAD if body.is_robot else _HEAD_HEIGHTS[0])
        self._highest = body.scale * _HEAD_HEIGHTS[1]
        self._has_tokens = False
        self.adapted: Array | None = None
        """Which parts are [P], if any. Goals for their joints, and gestures that need them, are withheld."""
        self._free = np.ones(len(body.names), bool)

    def wipe(self) -> None:
        row = self.row
        row["goal_mask"].fill(0)
        row["goal_facing"].fill(0)
        if self._has_tokens:
            row["seat"][:] = row["text"][:] = 0
            self._has_tokens = False
        if self.adapted is not None:
            row["parts"][:], self.adapted = 0, None

    def hide(self, parts: Array) -> None:
        """Call this before any goal is shown."""
        self.row["parts"][:], self.adapted = parts, parts > 0
        self._free = _free_links(self.body, tuple(self.adapted.tolist()))

    def withholds(self, mask: Array) -> bool:
        """Whether nothing of a goal [3, B] would be shown."""
        return self.adapted is not None and not (mask & self._free).any()

    def show_seat(self, seat: Seat, aim: int) -> None:
        self.row["seat"][:], self._has_tokens = seat_row(seat, aim), True

    def show_text(self, time: int, cue: TextCommand, *, seated: bool) -> None:
        (_, manner, gesture), row, self._has_tokens = cue.reading, self.row, True
        if manner is not None and not seated:
            row["text"][:MANNER_SLOTS] = np.arange(MANNER_SLOTS) == manner
        if gesture is None or (seated and GESTURES[gesture].part == "whole"):
            return
        if self.adapted is None or not (self.adapted & gesture_parts(self.body, GESTURES[gesture])).any():
            row["text"][MANNER_SLOTS:] = np.arange(GESTURE_SLOTS) == gesture
            row["text_time"][0] = (time - cue.start) % LOOP_FRAMES / CONTROL_HZ

    def show_course(self, slot: int, course: RootState, leader: int, height: float | None) -> None:
        row, level = self.row, min(max(height or 0, self._lowest), self._highest)
        if height is not None and not self.terrain.is_flat:
            level += float(self.terrain.level(course.position))
        row["goal_pos"][slot, leader] = course.position.real, course.position.imag, level
        row["goal_mask"][slot, PLANAR, leader] = 1
        row["goal_mask"][slot, HEIGHT, leader] = height is not None
        row["goal_facing"][slot] = math.cos(course.facing), math.sin(course.facing)

    def show_following(
        self, time: int, cue: TrackCommand, bearing: CharacterState, route: RootTrajectory | None, *, aids: bool
    ) -> None:
        now = time - cue.start
        if not route and not cue.placed:
            cue.place(self.body, now, bearing.course, self.terrain)
        # A clip that has got far ahead is shown nearer, or the character would dive after it.
        leader, here = (0, bearing.course.position) if cue.mask[PLANAR, 0] else (self.head, bearing.head)
        lag = complex(*cue.positions[now, leader, :2]) - here if cue.mask[PLANAR, leader] and aids and not route else 0
        balance = None if route or not aids else cue.balance(self.body)
        if balance and (course := balance.course(now, 0j)):
            lag = course.position - bearing.course.position
        excess, mask = lag - limited(lag, _CLIP_LEASH), balance.shown(now, bearing.course) if balance else cue.mask
        for slot, ahead in enumerate(GOALS_AHEAD):
            if time + ahead > cue.end:
                break
            frame = now + ahead
            # Under a route, the clip gives the joints' places about the root, and the route says where the root goes.
            pose = cue.moved(frame, frame, route[ahead]) if route else (cue.positions[frame], cue.quats[frame])
            if route and not self.terrain.is_flat:
                pose[0][:, 2] += self.terrain.level(route[ahead].position)
            self._show(slot, mask, pose[0] - (excess.real, excess.imag, 0) if excess else pose[0], pose[1])
            if balance and slot >= ROUTE_SLOTS.start and (course := balance.course(frame, -excess)):
                self.show_course(slot, course, 0, None)
            if not slot:
                cue.asked_positions[frame], cue.asked_quats[frame] = pose
        cue.placed = not route

    def show_holds(
        self,
        time: int,
        holds: Sequence[tuple[PoseCommand, Array]],
        root: complex,
        route: RootTrajectory | None,
        *,
        aids: bool,
    ) -> None:
        """Each hold comes with the positions in the world that are to be shown for it."""
        arrivals: list[int] = []
        for hold, positions in holds:
            left = hold.arrival - time
            if 0 < left <= KEYFRAME_HORIZON and (hold.arrival in arrivals or len(arrivals) < KEYFRAME_SLOTS):
                arrivals += [hold.arrival] * (hold.arrival not in arrivals)
                slot = len(GOALS_AHEAD) + arrivals.index(hold.arrival)
                self.row["goal_time"][slot] = left / CONTROL_HZ
                self._show_hold(hold, positions, {slot: left}, root if aids else None, route)
            if hold.end > hold.arrival:
                slots = enumerate(GOALS_AHEAD[: None if hold.velocities is None else ROUTE_SLOTS.start])
                self._show_hold(
                    hold,
                    positions,
                    {slot: ahead for slot, ahead in slots if left <= ahead},
                    root if aids else None,
                    route,
                )

    def _show_hold(
        self,
        hold: PoseCommand,
        positions: Array,
        slots: Mapping[int, int],
        root: complex | None,
        route: RootTrajectory | None,
    ) -> None:
        """In slots that are next to each other, given with how many frames ahead each is."""
        if not slots:
            return
        if hold.velocities is None:
            points = _planar(hold, positions)
            if all(_shortfall(points, ahead, root, route)[0] <= 0 for ahead in slots.values()):
                self._show(slice(min(slots), max(slots) + 1), hold.mask, positions, hold.quats)
                return
        for slot, ahead in slots.items():
            shown = positions.copy()
            if hold.velocities is not None:
                shown += hold.velocities * (0.85 * (ahead - 1) / CONTROL_HZ)
            excess, nearest, origin = _shortfall(_planar(hold, shown), ahead, root, route)
            if excess > _ARM_SIGHT - _ARM_LENGTH:
                continue
            if excess > 0:
                offsets = shown[:, :2] - (origin.real, origin.imag)
                shown[:, :2] -= offsets * (excess / np.maximum(np.hypot(*offsets.T), nearest))[:, None]
            self._show(slot, hold.mask, shown, hold.quats)

    def _show(self, slot: int | slice, mask: Array, positions: Array, quats: Array) -> None:
        if self.adapted is not None:
            mask = mask & self._free
        np.copyto(self.row["goal_pos"][slot], positions, where=mask[PLANAR, :, None], casting="same_kind")
        np.copyto(self.row["goal_quat"][slot], quats, where=mask[-1, :, None], casting="same_kind")
        np.copyto(self.row["goal_mask"][slot], 1, where=mask)
