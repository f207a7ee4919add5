"""How the take stands against its goals: the bars of the timeline, which of them were missed, and any fall."""

from collections.abc import Iterator

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.command import Snapshot, Status
from maskmime.control.commands.measuring import SimulatedMotion
from maskmime.control.results.report import first_fall, measure_commands
from maskmime.control.scene.recorder import Data
from maskmime.studio.document import PUSH, Goal
from maskmime.studio.simulation import Simulation
from maskmime.studio.wording import misses, title

_LANES = {
    "text": "Text",
    **dict.fromkeys(("steer", "path", "sit", "lie", "carry"), "Move"),
    "keyframe": "Keys",
    PUSH: "Keys",
}
"""All other goals are in "Body"."""


def shown_end(simulation: Simulation, bar: int) -> int | None:
    """A path or a clip may be over before it is withdrawn."""
    last = simulation.document.bars[bar][-1]
    if last.end is None or last.kind == PUSH:
        return last.end
    return min(last.end, max(command.end for command in simulation.readings[bar, last.start].commands))


def statuses(simulation: Simulation, who: str, frame: int) -> Iterator[tuple[Goal, Status | None]]:
    """Each goal that is active in a frame that has been simulated, and how it stands. A key is active as it nears."""
    body, world = simulation.body, simulation.world
    index = simulation.document.names.index(who)
    since = max(0, frame - CONTROL_HZ)
    before, pose = (world.character_qpos(body, simulation.frames[at].qpos)[index] for at in (since, frame))
    velocity = complex(*(pose - before)[:2]) * CONTROL_HZ / max(1, frame - since)
    now = Snapshot(body, world, frame, *body.kinematics(pose), velocity)
    for reading in simulation.readings_of(who):
        goal = reading.goal
        if goal.is_active(frame) or (goal.instant and 0 <= goal.start - frame <= CONTROL_HZ):
            # An adapted part keeps only its latest target.
            known = (goal.instant or goal.start < frame) and (goal.kind != "adapt" or frame == simulation.time)
            for command in reading.commands:
                if frame < command.end + goal.instant:
                    yield goal, command.status(now) if known else None


class Review:
    """The verdicts on the goals that have been simulated to their ends."""

    def __init__(self) -> None:
        self.missed: dict[int, str] = {}
        """Why, by bar."""
        self.notes: dict[int, str] = {}
        self.falls: list[int] = []
        """Each character's first."""
        self._of: tuple[Simulation, tuple[Goal, ...], int] | None = None

    def keep_up(self, simulation: Simulation, *, busy: bool) -> None:
        """While the simulation is `busy`, a long take is measured less often."""
        time = min(simulation.time, simulation.document.frames)
        if self._of and self._of[0] is simulation:
            fresh = self._of[1] is simulation.document.goals and self._of[2] == time
            if fresh or (busy and time - self._of[2] < max(CONTROL_HZ, time // 10)):
                return
        self._of = simulation, simulation.document.goals, time
        self.missed, self.notes, self.falls = {}, {}, []
        qpos = simulation.qpos(0, time)
        for index, who in enumerate(simulation.document.names):
            played = [
                (reading.goal.bar, command)
                for reading in simulation.readings_of(who)
                for command in (*reading.planned, *(live.as_played() for live in reading.live))
                if command and command.end <= time
            ]
            commands = [command for _, command in played]
            motion = SimulatedMotion(simulation.body, qpos, simulation.world, index)
            outcomes = measure_commands(motion, commands)
            for (bar, _), outcome in zip(played, outcomes, strict=True):
                if reasons := misses(outcome):
                    self.missed.setdefault(bar, "; ".join(reasons))
                if outcome.note:
                    self.notes.setdefault(bar, outcome.note)
            if (seconds := first_fall(motion, commands, outcomes)) is not None:
                self.falls.append(round(seconds * CONTROL_HZ))

    def bars(self, simulation: Simulation, selected: int | None) -> list[Data]:
        """For the page."""
        return [
            {
                "id": bar,
                "who": first.who,
                "kind": first.kind,
                "lane": _LANES.get(first.kind, "Body"),
                "label": "steer" if rest and first.kind == "steer" else title(first),
                "start": first.start,
                "end": shown_end(simulation, bar),
                "instant": first.instant or first.kind == PUSH,
                "missed": self.missed.get(bar, ""),
                "selected": bar == selected,
            }
            for bar, (first, *rest) in simulation.document.bars.items()
        ]
