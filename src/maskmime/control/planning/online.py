"""Goals that come without warning: the character learns of one as it begins, and is not told when it will end."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from maskmime.body import Body
from maskmime.control.commands import Command
from maskmime.control.planning.planner import Planner
from maskmime.world import World


@dataclass(eq=False)
class LiveGoal:
    """A command that runs as if for ever, or to the end of its path or clip, and is withdrawn at `end`."""

    command: Command
    end: int

    def as_played(self) -> Command | None:
        """The command with its true end, once it has been played, if there is anything to hold it to."""
        return self.command if self.command.end <= self.end else self.command.withdrawn_at(self.end)


class OnlinePlanner(Planner):
    """A planner with live goals. It acts alike whether they were listed beforehand or are added frame by frame."""

    def __init__(
        self, body: Body, commands: Sequence[Command], live: Iterable[LiveGoal], world: World, *, aids: bool = True
    ) -> None:
        super().__init__(body, commands, world, aids=aids)
        self.planned = list(commands)
        self.coming = deque(sorted(live, key=lambda goal: goal.command.start))
        self.running: list[LiveGoal] = []

    def add(self, live: Iterable[LiveGoal]) -> None:
        """Goals that begin in the coming frame. Any that were withdrawn before they began are forgotten."""
        self.coming = deque([*(goal for goal in self.coming if goal.command.start < goal.end), *live])

    def _refresh(self, time: int) -> None:
        running = self.running.copy()
        while self.coming and self.coming[0].command.start <= time:
            running.append(self.coming.popleft())
        if (running := [goal for goal in running if time < goal.end]) != self.running:
            self.running = running
            self.set_commands([*self.planned, *(goal.command for goal in running)])
        super()._refresh(time)
