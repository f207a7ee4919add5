"""One character's planner, with short ways through the frames in which it is steady. They give what `step` would."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from maskmime.body import Body
from maskmime.control.commands import AdaptCommand, Command, SteerCommand, TextCommand
from maskmime.control.planning.full_planner import FullPlanner
from maskmime.control.planning.goal_buffer import GoalBuffer
from maskmime.control.planning.reach import BRISK, SteadyReach
from maskmime.control.planning.routing import LAST_DECISION
from maskmime.control.spec import ROUTE_AHEAD
from maskmime.control.trajectory import CharacterState, RootState, limited
from maskmime.geometry.rotations import Array
from maskmime.world import EMPTY, World


class RouteMemory(NamedTuple):
    """All that a planner keeps from frame to frame while its character only walks or stands."""

    root: RootState
    heading: complex
    idle_since: int


class Planner(FullPlanner):
    """The `CrowdPlanner` chooses among its ways."""

    def __init__(
        self, body: Body, commands: Iterable[Command] = (), world: World = EMPTY, *, aids: bool = True
    ) -> None:
        super().__init__(body, commands, world, aids=aids)
        self._is_free = False
        """Whether it has been found to walk freely, since the last whole `step`."""
        self.beside: list[Command] = []
        """The commands that `steady_command` last found to leave the route alone."""
        self._settled: TextCommand | AdaptCommand | None = None
        """The one command beside the route, once nothing of it changes but its clock."""
        self._planned: list[Command] = []
        """The commands that were near in the last whole `step`."""
        self._reach: SteadyReach | None = None

    def step(self, time: int, state: CharacterState, qpos: Array, goals: GoalBuffer) -> None:
        super().step(time, state, qpos, goals)
        self._is_free = False
        self._settled = self._reach = None
        self._planned = self._near

    def adjust(self, ctrl: Array) -> None:
        if not self._is_free:
            super().adjust(ctrl)

    def steady_command(self, time: int) -> tuple[complex, float] | None:
        """The velocity and the facing, if those alone decide an upright character's route, for as far as it can see.

        Without a steer it stands, and its facing is not a number.
        """
        self._refresh(time)
        steer = None
        self.beside = []
        for command in self._near:
            if type(command) is not SteerCommand:
                if not command.leaves_route:
                    return None
                self.beside.append(command)
            elif command.start <= time + LAST_DECISION and time < command.end:
                steer = command
        # Steady frames change none of this.
        self._is_free = self._is_free or self._walks_freely(time)
        if not self._is_free:
            return None
        if not steer:
            return 0j, math.nan
        velocity, facing, _ = steer.velocity_command()
        lasts = steer.start <= time and time + LAST_DECISION < steer.end
        return (limited(velocity, self._router.top_speed), facing) if lasts else None

    def _walks_freely(self, time: int) -> bool:
        surroundings = self.navigator.surroundings
        shared = surroundings.walkers or surroundings.hands
        blending = (self.adaptation and self.adaptation.has_leg) or self._gaze.is_active or self._arms.is_active
        has_route = bool(self.aids and self._root and not self._leader)
        return has_route and not (shared or blending) and self._router.is_free(time)

    def step_steady(self, time: int, state: CharacterState, command: tuple[complex, float], goals: GoalBuffer) -> None:
        """The route that `step` would write, given the `steady_command` of this frame."""
        root = self._route_start(state, 0)
        velocity, facing = command
        facing = root.facing if math.isnan(facing) else facing
        first, *shown = [root.after(frames, velocity, facing) for frames in (1, *ROUTE_AHEAD)]
        self.resume(RouteMemory(first, shown[0].velocity, self._idle_since))
        goals.set_route(shown)
        if self._heading or self.is_busy:
            self._idle_since = time
        goals.set_idle(time - self._idle_since)

    def step_beside_route(self, time: int, state: CharacterState, qpos: Array, goals: GoalBuffer) -> None:
        """The rest of what `step` would write in a steady frame, for one that `is_busy` or has commands `beside`."""
        intent = self._intent(time, state, qpos)
        goals.clear_tokens()
        self._adapt(intent, qpos, goals)
        for text in intent.texts:
            goals.set_text(time, text, seated=False)
            text.note(intent, self.body, leads=False, down=False, seated=False)
        self.is_busy = bool(intent.texts or self.adaptation)
        self._settled = None
        if len(self.beside) != 1:
            return
        if self.adaptation and self.adaptation.is_settled and intent.adapts == self.beside:
            self._settled = intent.adapts[0]
        elif not self.adaptation and intent.texts and intent.texts[0].only_gestures:
            self._settled = intent.texts[0]

    def repeat_beside_route(self, time: int, goals: GoalBuffer) -> bool:
        """Do what `step_beside_route` would, if that is only to move a clock on; return whether it was."""
        settled = self._settled
        if not settled or self.beside != [settled] or time >= settled.end:
            return False
        if self.adaptation:
            self.adaptation.repeat(time)
            goals.set_reference(self.adaptation.ref_qpos, self.adaptation.ref_qvel)
        elif isinstance(settled, TextCommand):
            goals.set_clock(settled.token(time)[1])
        return True

    def steady_reach(self, time: int) -> SteadyReach | None:
        """After a `steady_command` of None: an upright character's only goal, if it is a reach that is under way."""
        if self._near != self._planned or not self._approach or len(self._near) != 1:
            return None
        (pose, *_), approach = self._approach
        if not self._reach and self._near == [pose] and pose in self._feasible and self._router.top_speed >= BRISK:
            is_open = not (self.world.objects or self.world.seats or self.is_busy) and self._walks_freely(time)
            self._reach = SteadyReach.of(pose, self._feasible[pose], approach) if is_open else None
        return self._reach if time < pose.end else None

    @property
    def memory(self) -> RouteMemory:
        assert self._root
        return RouteMemory(self._root, self._heading, self._idle_since)

    def resume(self, memory: RouteMemory) -> None:
        """After steady frames."""
        self._root, self._heading, self._idle_since = memory
        self.posture.note_upright()
