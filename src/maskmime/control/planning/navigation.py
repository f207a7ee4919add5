"""The walk to a seat: round whatever seats are in the way, to a spot in front of it, about, and a step back."""

import cmath
import heapq
from collections.abc import Sequence

from maskmime.control.trajectory import ACCELERATION, RootState, VelocityCommand, limited, turn_between
from maskmime.world.seats import Seat

_SPEED = 1.1
_LAST_STEPS = 0.55
_CLEARANCE, _BERTH = 0.3, 0.5
"""Metres from a seat that a walk must keep, and at which it rounds a corner."""
_TURNING_ROOM = 0.2
"""How much further out than where it will stand the character turns about."""
_PASSED = 0.3
_MOST_OBSTACLES = 12


def _outline(seat: Seat, margin: float) -> tuple[complex, complex]:
    """Opposite corners, in the seat's frame."""
    back = (seat.back or seat.surface).low[0]
    return complex(back - margin, -seat.width / 2 - margin), complex(seat.depth / 2 + margin, seat.width / 2 + margin)


def _blocks(seat: Seat, start: complex, end: complex) -> bool:
    """Whether the line enters the room about a seat. One that begins in that room need only miss the seat itself."""
    start, end = seat.to_local(start), seat.to_local(end)
    for margin in (_CLEARANCE, 0.05):
        (low, high) = _outline(seat, margin)
        enters = 0.0
        leaves = 1.0
        for axis in (1, -1j):
            at, step = (start * axis).real, ((end - start) * axis).real or 1e-9
            first, second = sorted(((edge * axis).real - at) / step for edge in (low, high))
            enters, leaves = max(enters, first), min(leaves, second)
        if enters > 0 or enters >= leaves:
            return enters < leaves
    return False


def find_way(start: complex, end: complex, seats: Sequence[Seat]) -> list[complex]:
    """The shortest line by the seats' corners, without its start; or straight to the end if there is none."""
    seats = sorted(seats, key=lambda seat: abs(seat.position - start) + abs(seat.position - end))[:_MOST_OBSTACLES]
    unvisited = [end]
    for seat in seats:
        low, high = _outline(seat, _BERTH)
        unvisited += [seat.to_world(complex(x, y)) for x in (low.real, high.real) for y in (low.imag, high.imag)]
    ways = [[start]]
    queue = [(0.0, 0.0, 0)]
    while queue:
        _, length, number = heapq.heappop(queue)
        way = ways[number]
        if number and way[-1] == end:
            return way[1:]
        if number and way[-1] not in unvisited:
            continue
        unvisited = [point for point in unvisited if not number or point != way[-1]]
        for point in unvisited:
            if not any(_blocks(seat, way[-1], point) for seat in seats):
                ways.append([*way, point])
                further = length + abs(point - way[-1])
                heapq.heappush(queue, (further + abs(end - point), further, len(ways) - 1))
    return [end]


def avoid_obstacles(command: VelocityCommand, root: RootState, goal: complex, seats: Sequence[Seat]) -> VelocityCommand:
    """The command, turned aside if a seat lies between the root and a goal that is not itself on a seat."""
    near = [seat for seat in seats if abs(seat.position - root.position) < 3 and not seat.covers(goal, _CLEARANCE)]
    if not command[0] or not any(_blocks(seat, root.position, goal) for seat in near):
        return command
    way = find_way(root.position, goal, near)
    direction = cmath.phase(next((p for p in way if abs(p - root.position) > _PASSED), goal) - root.position)
    return cmath.rect(min(abs(command[0]), _SPEED), direction), direction, command[2]


class SeatApproach:
    """The walk to one seat, which ends with the character's back to it."""

    def __init__(self, seat: Seat, seats: Sequence[Seat], start: complex) -> None:
        self.seat = seat
        self.stance = seat.in_front()
        self.way = find_way(start, seat.in_front(_TURNING_ROOM), seats)

    def advance(self, root: RootState) -> None:
        while len(self.way) > 1 and abs(self.way[0] - root.position) < _PASSED:
            del self.way[0]

    def velocity_command(self, root: RootState) -> VelocityCommand:
        goal = next((point for point in self.way if abs(point - root.position) > _PASSED), self.way[-1])
        way = goal - root.position
        if goal != self.way[-1] or abs(way) > 0.6:
            # It slows for a sharp turn rather than walking sideways into it.
            pace = _SPEED * max(0.35, 1 - abs(turn_between(root.facing, cmath.phase(way))) / 2.5)
            return cmath.rect(pace, cmath.phase(way)), cmath.phase(way), ACCELERATION
        if abs(turn_between(root.facing, self.seat.facing)) < 0.9:
            way = self.stance - root.position
        return limited(way / 0.4, _LAST_STEPS), self.seat.facing, ACCELERATION

    def is_there(self, root: RootState, slack: float = 1) -> bool:
        facing = abs(turn_between(root.facing, self.seat.facing))
        return max(abs(root.position - self.stance) / 0.08, abs(root.velocity) / 0.25, facing / 0.25) < slack
