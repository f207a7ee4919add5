"""Plans a frame for all of a runner's characters: on arrays for the steady ones, and one by one for the rest.

A character is steady while one velocity and one facing decide its route, whatever its arms and its text token do; or
while it has nothing to do but reach one place on open ground.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.body.posture import DOWN_HEAD
from maskmime.control.planning.batched import BatchedPlanner
from maskmime.control.planning.goal_buffer import GoalBuffer
from maskmime.control.planning.planner import Planner
from maskmime.control.planning.posture import KNEELING_PELVIS
from maskmime.control.planning.reach import SteadyReach
from maskmime.control.trajectory import CharacterState, RootState
from maskmime.geometry.rotations import Array

_FEWEST_FOR_ARRAYS = 6
"""Characters. Arrays cost as much for one as for dozens."""


def _state(qpos: Array, qvel: Array, head: Array, heights: tuple[float, float]) -> CharacterState:
    x, y, _, w, _, _, k = qpos[:7].tolist()
    root = RootState(complex(x, y), complex(qvel.item(0), qvel.item(1)), 2 * math.atan2(k, w))
    return CharacterState(root, complex(head.item(0), head.item(1)) + root.velocity / CONTROL_HZ, *heights)


class CrowdPlanner:
    """Writes the goals into the graph's `inputs`."""

    def __init__(self, planners: Sequence[Planner], inputs: Mapping[str, Array], *, expert: bool) -> None:
        self.planners = planners
        self._body = body = planners[0].body
        rows = ({name: values[who, ...] for name, values in inputs.items()} for who in range(len(planners)))
        self._buffers = [
            GoalBuffer(body, one.world.terrain, row, aids=one.aids, expert=expert)
            for row, one in zip(rows, planners, strict=True)
        ]
        self._batched = BatchedPlanner(inputs) if len(planners) >= _FEWEST_FOR_ARRAYS else None
        self._on_arrays: set[int] = set()

    def step(self, time: int, ids: Sequence[int], qpos: Array, qvel: Array, heads: Array, grounds: Array) -> None:
        """For the characters `ids`. Of all N, it takes the last frame's `heads` [N, 3] and the ground's level."""
        scale, batched = self._body.scale, self._batched
        heights = qpos[:, 2].tolist(), heads[:, 2].tolist(), grounds.tolist()
        steers: dict[int, tuple[complex, float]] = {}
        reaches: dict[int, SteadyReach] = {}
        for who in ids:
            planner, goals = self.planners[who], self._buffers[who]
            pelvis, head = (heights[0][who] - heights[2][who]) / scale, (heights[1][who] - heights[2][who]) / scale
            upright = pelvis >= KNEELING_PELVIS and head >= DOWN_HEAD
            if upright and (command := planner.steady_command(time)):
                goals.keep_only_route()
                if (planner.beside or planner.is_busy) and not planner.repeat_beside_route(time, goals):
                    state = _state(qpos[who], qvel[who], heads[who], (head, pelvis))
                    planner.step_beside_route(time, state, qpos[who], goals)
                if batched:
                    steers[who] = command
                else:
                    planner.step_steady(time, _state(qpos[who], qvel[who], heads[who], (head, pelvis)), command, goals)
            elif upright and batched and (reach := planner.steady_reach(time)):
                reaches[who] = reach
            else:
                self._hand_back(who)
                planner.step(time, _state(qpos[who], qvel[who], heads[who], (head, pelvis)), qpos[who], goals)
        if batched:
            self._step_on_arrays(batched, time, qpos, steers, reaches)

    def _step_on_arrays(
        self,
        batched: BatchedPlanner,
        time: int,
        qpos: Array,
        steers: Mapping[int, tuple[complex, float]],
        reaches: Mapping[int, SteadyReach],
    ) -> None:
        planners = self.planners
        for who in {*steers, *reaches} - self._on_arrays:
            self._on_arrays.add(who)
            batched.remember(who, planners[who].memory)
        if steers:
            batched.idle_since[[who for who in steers if planners[who].is_busy]] = time
            rows = slice(None) if len(steers) == len(planners) else np.array(list(steers))
            batched.steer(time, rows, qpos[rows], list(steers.values()))
        if reaches:
            reaching = np.array(list(reaches))
            batched.reach(time, reaching, qpos[reaching], list(reaches.values()))

    def _hand_back(self, who: int) -> None:
        if self._batched and who in self._on_arrays:
            self._on_arrays.remove(who)
            self.planners[who].resume(self._batched.memory(who))

    def adjust(self, ids: Sequence[int], ctrl: Array) -> None:
        """As `Planner.adjust`, on a row of PD targets for each of `ids`."""
        for row, who in enumerate(ids):
            if who not in self._on_arrays:
                self.planners[who].adjust(ctrl[row])
