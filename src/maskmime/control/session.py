"""Live characters: the reading of their goals, frame after frame, their stepping and their records."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command
from maskmime.control.commands.adapt import check_overlaps
from maskmime.control.commands.reading import ReadContext
from maskmime.control.goals import Goal, Vector
from maskmime.control.offline import finish_take
from maskmime.control.planning.planner import Planner
from maskmime.control.results.take import Take
from maskmime.control.rollout.runner import ControllerRunner, Recording, seeded_noise
from maskmime.control.scene.sources import ClipCache
from maskmime.control.scene.world import read_force
from maskmime.document import from_data
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.seats import Seat


class StepCommands(NamedTuple):
    """One step's goals and push, as read. The next step's are compared with them, to keep their clocks running."""

    commands: dict[Hashable, Command]
    force: Array | None


class CharacterSession:
    """One live character's goals and record. It begins at rest in the pose `start`."""

    def __init__(self, context: ReadContext, world: World, start: Array, *, record: bool) -> None:
        self.planner = Planner(context.body, (), world)
        self.diverged = False
        self._context = context
        self._record = record
        self._last = StepCommands({}, None)
        self._pushes: dict[int, Array] = {}
        self._frames = [(start, np.zeros(context.body.nv), np.zeros(0))]

    @property
    def qpos(self) -> Array:
        """The last sound pose."""
        return self._frames[-1][0]

    def read(self, goals: Iterable[Goal], push: Vector | None, time: int) -> StepCommands:
        """This changes nothing, so that a step which is refused leaves no trace."""
        step = StepCommands({}, None if push is None else read_force(from_data(push, "push")))
        for goal in goals:
            if not isinstance(goal, Goal):
                raise InputError(
                    f"a goal must be a Steer, a Target, a Text, a Sit or an Adapt, not {type(goal).__name__}"
                )
            key, command = goal._command(time, self._context, self._last.commands)
            step.commands.pop(key, None)
            step.commands[key] = command
        check_overlaps(step.commands.values())
        return step

    def apply(self, step: StepCommands, push: Array) -> None:
        """`push` is this character's row of the simulator's."""
        if step.force is not None or self._last.force is not None:
            push[:] = 0 if step.force is None else step.force
        self._last = step
        self.planner.set_commands(step.commands.values())

    def note(self, qpos: Array, qvel: Array, ctrl: Array) -> None:
        """Keep the outcome of a sound step."""
        if not self._record:
            self._frames.clear()
        elif self._last.force is not None:
            self._pushes[len(self._frames) - 1] = self._last.force
        self._frames.append((qpos.copy(), qvel.copy(), ctrl))

    def take(self, owner: str) -> Take:
        if not self._record or len(self._frames) < 2:
            raise InputError(f"there is no take yet: make the {owner} with record=True, and step it")
        qpos, qvel, ctrl = zip(*self._frames, strict=True)
        recording = Recording(np.array(qpos), np.array(qvel), np.array(ctrl[1:], float), self.diverged)
        pushes = [self._pushes.get(time, np.zeros(3)) for time in range(len(qpos) - 1)] if self._pushes else None
        return finish_take(self._context.body, self.planner.world, recording, [], np.array(pushes) if pushes else None)


class LiveCharacters:
    """What a `Character` and a `Crowd` share: sessions that one runner steps together."""

    def __init__(
        self,
        body: Body,
        world: World,
        seats: Mapping[str, Seat],
        starts: Array,
        seeds: Sequence[int],
        weights: str | Path | None,
        *,
        record: bool,
    ) -> None:
        self._body = body
        self._world = world
        clips = ClipCache(body, Path())
        self._sessions = [
            CharacterSession(ReadContext(body, seats, clips.read, weights, seed), world, start, record=record)
            for start, seed in zip(starts, seeds, strict=True)
        ]
        planners = [session.planner for session in self._sessions]
        noise = np.array([seeded_noise(seed) for seed in seeds])
        self._runner = ControllerRunner(body, starts, np.zeros(1), planners, noise, weights)

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._runner.time / CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._body.names

    def _advance(self, steps: Mapping[int, StepCommands]) -> None:
        """Step the characters of these indices."""
        runner = self._runner
        sessions = self._sessions
        runner.prepare_for([command for step in steps.values() for command in step.commands.values()])
        for who, step in steps.items():
            sessions[who].apply(step, runner.simulator.push[who])
        ctrl, diverged = runner.step(None if len(steps) == len(sessions) else np.array(list(steps)))
        for who, targets, lost in zip(steps, ctrl, diverged.tolist(), strict=True):
            sessions[who].diverged = lost
            if not lost:
                sessions[who].note(runner.simulator.qpos[who], runner.simulator.qvel[who], targets)
