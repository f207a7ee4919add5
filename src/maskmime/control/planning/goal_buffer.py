"""Writes goals into one character's row of the graph's inputs. None is ever shown out of reach."""

import cmath
import math
from collections.abc import Mapping, Sequence
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import PoseCommand, TextCommand, TrackCommand
from maskmime.control.parts import gesture_parts, links_of
from maskmime.control.planning.balance import Balance
from maskmime.control.spec import (
    GOALS_AHEAD,
    HEIGHT,
    KEYFRAME_HORIZON,
    KEYFRAME_SLOTS,
    PLANAR,
    ROUTE_SLOTS,
    route_mask,
    seat_row,
)
from maskmime.control.trajectory import CharacterState, RootState, RootTrajectory, limited
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import GESTURE_SLOTS, GESTURES, MANNER_SLOTS
from maskmime.world.seats import Seat
from maskmime.world.terrain import Terrain

RUN = 0.11
"""Metres that a run covers in a frame."""
_MAX_LAG = 0.3
"""Metres by which a followed clip may get ahead of the character."""
ARM_LENGTH = 0.8
ARM_SIGHT = 1.15
_HIGHEST_HEAD = 1.57
IDLE_SPREAD = 0.2


def idle_time(frames: Array | int, noise: Array) -> Array:
    """The graph's input, after so many frames of idling. It begins slowly, and its rate differs from seed to seed."""
    rate = np.copysign(1 + IDLE_SPREAD * np.tanh(noise[..., -1]), noise[..., -2])
    return np.asarray(rate * (frames**2 / (frames + CONTROL_HZ) / CONTROL_HZ))


@cache
def _free_links(body: Body, adapted: tuple[bool, ...]) -> Array:
    return ~links_of(body, np.array(adapted))


def _planar(target: PoseCommand, positions: Array) -> list[complex]:
    return [complex(x, y) for x, y, _ in positions.compress(target.mask[PLANAR], 0).tolist()]


def _shortfall(
    points: Sequence[complex], ahead: int, root: complex, route: RootTrajectory | None
) -> tuple[float, float, complex]:
    """How far out of reach the nearest point is so many frames ahead, its distance, and from where."""
    hop = min(ahead, GOALS_AHEAD[-1])
    known, origin = (hop, route[hop].position) if route and hop in route else (0, root)
    # Beyond what the route fixes, the body is allowed to get there at a run.
    room = ARM_LENGTH + (ahead - known) * RUN + (0 if route else 0.7)
    nearest = min([abs(point - origin) for point in points], default=0.0)
    return nearest - room, nearest, origin


class GoalBuffer:
    """One character's goals, as the controller's inputs. `aids` is as for `Planner`.

    A controller with an `expert` for whole bodies comes out of a stumble best if it is still shown every joint.
    """

    def __init__(
        self, body: Body, terrain: Terrain, row: Mapping[str, Array], *, aids: bool = True, expert: bool = False
    ) -> None:
        self.body = body
        self.terrain = terrain
        self.row = row
        self.aids = aids
        self.expert = expert
        self._head = body.index("head")
        self._lowest = body.scale * body.capabilities.lowest_head
        self._highest = body.scale * _HIGHEST_HEAD
        self._balances: WeakKeyDictionary[TrackCommand, Balance] = WeakKeyDictionary()
        self._route_places = row["goal_pos"][ROUTE_SLOTS, 0, :2].view(np.complex64)
        self._route_facings = row["goal_facing"][ROUTE_SLOTS].view(np.complex64)
        self._has_tokens = self._only_route = False
        self.adapted: Array | None = None
        """Which parts are [P], if any. Goals for their joints, and gestures that need them, are withheld."""
        self._free = np.ones(len(body.names), bool)

    def clear(self) -> None:
        row = self.row
        row["goal_mask"].fill(0)
        row["goal_facing"].fill(0)
        row["idle_time"].fill(0)
        self._only_route = False
        self.clear_tokens()

    def clear_tokens(self) -> None:
        """The seat, the text and the hidden parts."""
        row = self.row
        if self._has_tokens:
            row["seat"][:] = row["text"][:] = 0
            self._has_tokens = False
        if self.adapted is not None:
            row["parts"][:] = row["adapted"][...] = 0
            self.adapted = None

    def keep_only_route(self) -> None:
        """Show a route for the pelvis and nothing else, until the next `clear`. Its places are still to be written."""
        if not self._only_route:
            self.clear()
            self.row["goal_mask"][:] = route_mask(self.body)
            self._only_route = True

    def set_route(self, route: Sequence[RootState]) -> None:
        """After `keep_only_route`: the root in each of the `ROUTE_SLOTS`."""
        for slot, root in enumerate(route):
            self._route_places[slot, 0] = root.position
            self._route_facings[slot, 0] = cmath.rect(1, root.facing)

    def hide(self, parts: Array) -> None:
        """Call this before any goal is shown."""
        self.row["parts"][:] = parts
        self.adapted = parts > 0
        self._free = _free_links(self.body, tuple(self.adapted.tolist()))

    def set_reference(self, qpos: Array, qvel: Array) -> None:
        """After `hide`: the motion that the adapter is to track."""
        row = self.row
        row["ref_qpos"][:], row["ref_qvel"][:], row["adapted"][...] = qpos, qvel, True

    def withholds(self, mask: Array) -> bool:
        """Whether nothing of a goal [3, B] would be shown."""
        return self.adapted is not None and not (mask & self._free).any()

    def set_idle(self, frames: int) -> None:
        self.row["idle_time"][0] = idle_time(frames, self.row["noise"]) if frames else 0

    def set_seat(self, seat: Seat, aim: int) -> None:
        self.row["seat"][:] = seat_row(seat, aim)
        self._has_tokens = True

    def set_text(self, time: int, command: TextCommand, *, seated: bool) -> None:
        (_, manner, gesture), clock = command.token(time)
        row = self.row
        self._has_tokens = True
        if manner is not None and not seated:
            row["text"][:MANNER_SLOTS] = np.arange(MANNER_SLOTS) == manner
        if gesture is None or (seated and GESTURES[gesture].part == "whole"):
            return
        if self.adapted is None or not (self.adapted & gesture_parts(self.body, GESTURES[gesture])).any():
            row["text"][MANNER_SLOTS:] = np.arange(GESTURE_SLOTS) == gesture
            self.set_clock(clock)

    def set_clock(self, seconds: float) -> None:
        """That of the gesture that is shown."""
        self.row["text_time"][0] = seconds

    def set_root(self, slot: int, root: RootState, leader: int, height: float | None) -> None:
        row = self.row
        level = min(max(height or 0, self._lowest), self._highest)
        if height is not None and not self.terrain.is_flat:
            level += float(self.terrain.level(root.position))
        row["goal_pos"][slot, leader] = root.position.real, root.position.imag, level
        row["goal_mask"][slot, PLANAR, leader] = 1
        row["goal_mask"][slot, HEIGHT, leader] = height is not None
        row["goal_facing"][slot] = math.cos(root.facing), math.sin(root.facing)

    def set_track(self, time: int, command: TrackCommand, state: CharacterState, route: RootTrajectory | None) -> None:
        now = time - command.start
        if not route and not command.placed:
            command.place(self.body, now, state.root, self.terrain)
            self._balances.pop(command, None)
        # A clip that has got far ahead is shown nearer, or the character would dive after it.
        leader, here = (0, state.root.position) if command.mask[PLANAR, 0] else (self._head, state.head)
        lag = 0j
        if self.aids and not route and command.mask[PLANAR, leader]:
            lag = complex(*command.positions[now, leader, :2]) - here
        by_expert = self.expert and self.adapted is None and command.mask.all()
        balance = None if route or by_expert or not self.aids else self._balance(command)
        if balance and (root := balance.root(now, 0j)):
            lag = root.position - state.root.position
        excess = lag - limited(lag, _MAX_LAG)
        mask = balance.shown(now, state.root) if balance else command.mask
        for slot, ahead in enumerate(GOALS_AHEAD):
            if time + ahead > command.end:
                break
            frame = now + ahead
            # Under a route, the clip gives the joints' places about the root, and the route says where the root goes.
            pose = (
                command.moved(frame, frame, route[ahead]) if route else (command.positions[frame], command.quats[frame])
            )
            if route and not self.terrain.is_flat:
                pose[0][:, 2] += self.terrain.level(route[ahead].position)
            self._set_joints(slot, mask, pose[0] - (excess.real, excess.imag, 0) if excess else pose[0], pose[1])
            if balance and slot >= ROUTE_SLOTS.start and (root := balance.root(frame, -excess)):
                self.set_root(slot, root, 0, None)
            if not slot:
                command.asked_positions[frame], command.asked_quats[frame] = pose
        command.placed = not route

    def _balance(self, track: TrackCommand) -> Balance:
        if track not in self._balances:
            self._balances[track] = Balance(self.body, track.mask, track.positions, track.quats)
        return self._balances[track]

    def set_poses(
        self, time: int, targets: Sequence[tuple[PoseCommand, Array]], root: complex, route: RootTrajectory | None
    ) -> None:
        """Each target comes with the positions in the world that are to be shown for it."""
        arrivals: list[int] = []
        for target, positions in targets:
            left = target.arrival - time
            if 0 < left <= KEYFRAME_HORIZON and (target.arrival in arrivals or len(arrivals) < KEYFRAME_SLOTS):
                arrivals += [target.arrival] * (target.arrival not in arrivals)
                slot = len(GOALS_AHEAD) + arrivals.index(target.arrival)
                self.row["goal_time"][slot] = left / CONTROL_HZ
                self._set_pose(target, positions, {slot: left}, root, route)
            if target.end > target.arrival:
                slots = enumerate(GOALS_AHEAD[: None if target.velocities is None else ROUTE_SLOTS.start])
                self._set_pose(
                    target,
                    positions,
                    {slot: ahead for slot, ahead in slots if left <= ahead},
                    root,
                    route,
                )

    def _set_pose(
        self,
        target: PoseCommand,
        positions: Array,
        slots: Mapping[int, int],
        root: complex,
        route: RootTrajectory | None,
    ) -> None:
        """In slots that are next to each other, given with how many frames ahead each is."""
        if not slots:
            return
        if target.velocities is None:
            points = _planar(target, positions)
            if not self.aids or all(_shortfall(points, ahead, root, route)[0] <= 0 for ahead in slots.values()):
                self._set_joints(slice(min(slots), max(slots) + 1), target.mask, positions, target.quats)
                return
        for slot, ahead in slots.items():
            shown = positions.copy()
            if target.velocities is not None:
                shown += target.velocities * (0.85 * (ahead - 1) / CONTROL_HZ)
            excess, nearest, origin = _shortfall(_planar(target, shown), ahead, root, route)
            if self.aids and excess > ARM_SIGHT - ARM_LENGTH:
                continue
            if self.aids and excess > 0:
                offsets = shown[:, :2] - (origin.real, origin.imag)
                shown[:, :2] -= offsets * (excess / np.maximum(np.hypot(*offsets.T), nearest))[:, None]
            self._set_joints(slot, target.mask, shown, target.quats)

    def _set_joints(self, slot: int | slice, mask: Array, positions: Array, quats: Array) -> None:
        if self.adapted is not None:
            mask = mask & self._free
        np.copyto(self.row["goal_pos"][slot], positions, where=mask[PLANAR, :, None], casting="same_kind")
        np.copyto(self.row["goal_quat"][slot], quats, where=mask[-1, :, None], casting="same_kind")
        np.copyto(self.row["goal_mask"][slot], 1, where=mask)
