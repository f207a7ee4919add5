"""Plans a frame for all of a runner's characters: on arrays for the steady ones, and one by one for the rest.

A character is steady while one velocity and one facing decide its route, whatever its arms and its text token do.

Shapes: N characters, S of them that are steady.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.body.posture import DOWN_HEAD
from maskmime.control.planning.goal_buffer import GoalBuffer, idle_time
from maskmime.control.planning.planner import MAX_FACING_LAG, MAX_LAG, Planner, RouteMemory
from maskmime.control.planning.posture import KNEELING_PELVIS
from maskmime.control.spec import ROUTE_AHEAD, ROUTE_SLOTS
from maskmime.control.trajectory import ACCELERATION, TURN_RATE, CharacterState, RootState
from maskmime.geometry.rotations import Array, wrap_angle

_FEWEST_FOR_ARRAYS = 6
"""Characters. Arrays cost as much for one as for dozens."""
_SECONDS = np.array([1, *ROUTE_AHEAD]) / CONTROL_HZ
_MOST_CHANGE, _MOST_TURN = ACCELERATION * _SECONDS, TURN_RATE * _SECONDS


def _planar(rows: Array) -> Array:
    return np.asarray(rows[..., 0] + 1j * rows[..., 1])


def _limited(vectors: Array, length: Array | float) -> Array:
    return np.asarray(vectors * (length / np.maximum(abs(vectors), length)))


def _turn(start: Array, end: Array, most: Array | float) -> Array:
    return np.asarray(np.maximum(-most, np.minimum(most, wrap_angle(end - start))))


class CrowdPlanner:
    """Writes the goals into the graph's `inputs`. While a character is steady, this keeps its planner's memory."""

    def __init__(self, planners: Sequence[Planner], inputs: Mapping[str, Array], *, expert: bool) -> None:
        self.planners = planners
        self._inputs = inputs
        self._body = body = planners[0].body
        rows = ({name: values[who, ...] for name, values in inputs.items()} for who in range(len(planners)))
        self._buffers = [
            GoalBuffer(body, one.world.terrain, row, aids=one.aids, expert=expert)
            for row, one in zip(rows, planners, strict=True)
        ]
        self._steady: set[int] = set()
        self._positions, self._velocities, self._headings = np.zeros((3, len(planners)), complex)
        self._facings, self._idle_since = np.zeros((2, len(planners)))

    def step(self, time: int, ids: Sequence[int], qpos: Array, qvel: Array, heads: Array, grounds: Array) -> None:
        """For the characters `ids`. Of all N, it takes the last frame's `heads` [N, 3] and the ground's level."""
        scale = self._body.scale
        on_arrays = len(self.planners) >= _FEWEST_FOR_ARRAYS
        roots, head_points, levels = qpos[:, :7].tolist(), heads.tolist(), grounds.tolist()
        steady, commands, busy = [], [], []
        for who in ids:
            planner, goals = self.planners[who], self._buffers[who]
            (x, y, z, w, _, _, k), (head_x, head_y, head_z) = roots[who], head_points[who]
            pelvis_height, head_height = (z - levels[who]) / scale, (head_z - levels[who]) / scale
            upright = pelvis_height >= KNEELING_PELVIS and head_height >= DOWN_HEAD
            command = planner.steady_command(time) if upright else None
            if command:
                goals.keep_only_route()
            if command and on_arrays:
                if who not in self._steady:
                    self._take_over(who)
                steady.append(who)
                commands.append(command)
                if not planner.may_be_busy:
                    continue
            elif who in self._steady:
                self._hand_back(who)
            root = RootState(complex(x, y), complex(qvel.item(who, 0), qvel.item(who, 1)), 2 * math.atan2(k, w))
            head = complex(head_x, head_y) + root.velocity / CONTROL_HZ
            state = CharacterState(root, head, head_height, pelvis_height)
            if not command:
                planner.step(time, state, qpos[who], goals)
                continue
            if planner.may_be_busy:
                planner.step_beside_route(time, state, qpos[who], goals)
            if not on_arrays:
                planner.step_steady(time, state, command, goals)
            elif planner.may_be_busy:
                busy.append(who)
        if steady:
            self._idle_since[busy] = time
            rows = slice(None) if len(steady) == len(self.planners) else np.array(steady)
            velocities, facings = np.array(commands, complex).T
            self._steer(time, rows, qpos[rows], velocities, facings.real)

    def adjust(self, ids: Sequence[int], ctrl: Array) -> None:
        """As `Planner.adjust`, on a row of PD targets for each of `ids`."""
        for row, who in enumerate(ids):
            if who not in self._steady:
                self.planners[who].adjust(ctrl[row])

    def _take_over(self, who: int) -> None:
        self._steady.add(who)
        root, self._headings[who], self._idle_since[who] = self.planners[who].memory
        self._positions[who], self._velocities[who], self._facings[who] = root

    def _hand_back(self, who: int) -> None:
        self._steady.remove(who)
        root = RootState(self._positions[who].item(), self._velocities[who].item(), self._facings[who].item())
        self.planners[who].resume(RouteMemory(root, self._headings[who].item(), int(self._idle_since[who])))

    def _steer(self, time: int, rows: slice | Array, qpos: Array, velocities: Array, facings: Array) -> None:
        """What a `Planner` would show each of S. A facing that is not a number is the one that the route has."""
        here, facing = _planar(qpos), 2 * np.arctan2(qpos[:, 6], qpos[:, 3])
        position = (here + _limited(self._positions[rows] - here, MAX_LAG))[:, None]
        facing += _turn(facing, self._facings[rows], MAX_FACING_LAG)
        velocity = self._velocities[rows, None]

        changes = _limited(velocities[:, None] - velocity, _MOST_CHANGE)
        positions = position + velocity * _SECONDS + changes * (_SECONDS - abs(changes) / (2 * ACCELERATION))
        wanted = np.where(np.isnan(facings), facing, facings)
        facings = facing[:, None] + _turn(facing[:, None], wanted[:, None], _MOST_TURN)
        velocities = velocity + changes

        inputs = self._inputs
        inputs["goal_pos"][rows, ROUTE_SLOTS, 0, :2] = positions[:, 1:, None].view(float)
        inputs["goal_facing"][rows, ROUTE_SLOTS] = np.exp(1j * facings[:, 1:, None]).view(float)
        self._positions[rows], self._facings[rows] = positions[:, 0], facings[:, 0]
        self._velocities[rows], self._headings[rows] = velocities[:, 0], velocities[:, 1]
        self._idle_since[rows] = since = np.where(velocities[:, 1] == 0, self._idle_since[rows], time)
        inputs["idle_time"][rows, 0] = idle_time(time - since, inputs["noise"][rows]) if since.min() < time else 0
