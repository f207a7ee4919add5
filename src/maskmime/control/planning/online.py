"""Goals that come without warning: the character learns of one as it begins, and is not told when it will end."""

import copy
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import AdaptCommand, Command, PathCommand, PoseCommand, TrackCommand
from maskmime.control.planning.goal_buffer import GoalBuffer
from maskmime.control.planning.planner import Planner
from maskmime.control.planning.posture import CharacterState
from maskmime.geometry.rotations import Array
from maskmime.world import World

_BRIEF = CONTROL_HZ
"""A goal that is withdrawn sooner than this had no time to be met."""


@dataclass(eq=False)
class LiveGoal:
    """The cue runs as if for ever, or to the end of its path or clip, and is withdrawn at `end`."""

    cue: Command
    end: int

    def as_played(self) -> Command | None:
        """The cue with its true end, once it has been played, if there is anything to hold it to."""
        cue, end = self.cue, min(self.end, self.cue.end)
        if end == cue.end or isinstance(cue, AdaptCommand):
            return cue
        if end - cue.start < _BRIEF or (isinstance(cue, PoseCommand) and end < cue.arrival):
            return None
        if isinstance(cue, PathCommand):
            times = range(cue.start, end + 1)
            heights = cue.heights and [cue.height(time) or 0 for time in times]
            return PathCommand(cue.start, end, [cue.position(time) for time in times], heights)
        if isinstance(cue, TrackCommand):
            cue, rows = copy.copy(cue), slice(end - cue.start + 1)
            cue.positions, cue.asked_positions = cue.positions[rows], cue.asked_positions[rows]
            return cue
        return replace(cue, end=end)


class OnlinePlanner(Planner):
    """It acts alike whether the live goals were listed beforehand or are added frame by frame."""

    def __init__(
        self, body: Body, cues: Sequence[Command], live: Iterable[LiveGoal], world: World, *, aids: bool = True
    ) -> None:
        super().__init__(body, cues, world, aids=aids)
        self.planned = list(cues)
        self.coming = deque(sorted(live, key=lambda goal: goal.cue.start))
        self.running: list[LiveGoal] = []

    def add(self, live: Iterable[LiveGoal]) -> None:
        """Goals that begin in the coming frame. Any that were withdrawn before they began are forgotten."""
        self.coming = deque([*(goal for goal in self.coming if goal.cue.start < goal.end), *live])

    def direct(self, time: int, bearing: CharacterState, qpos: Array, slate: GoalBuffer) -> None:
        running = self.running.copy()
        while self.coming and self.coming[0].cue.start <= time:
            running.append(self.coming.popleft())
        if (running := [goal for goal in running if time < goal.end]) != self.running:
            self.running = running
            self.recast([*self.planned, *(goal.cue for goal in running)])
        super().direct(time, bearing, qpos, slate)
