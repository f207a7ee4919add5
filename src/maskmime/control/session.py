"""Live characters: the reading of their goals, frame after frame, and their stepping."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command
from maskmime.control.commands.adapt import check_overlaps
from maskmime.control.commands.reading import ReadContext
from maskmime.control.commands.surroundings import Walkers
from maskmime.control.goals import Goal, Vector
from maskmime.control.inference.student import ROUTES, Scope
from maskmime.control.planning.planner import Planner
from maskmime.control.records import WorldRecords
from maskmime.control.results.take import Take
from maskmime.control.results.world_take import world_take
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise, unstable
from maskmime.control.scene.sources import ClipCache
from maskmime.control.scene.world import read_force
from maskmime.document import from_data
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.seats import Seat

MAX_GOALS = 100
"""For one character in one step."""


class StepCommands(NamedTuple):
    """One step's goals and push, as read. The next step's are compared with them, to keep their clocks running."""

    commands: dict[Hashable, Command]
    force: Array | None
    keys: dict[Hashable, Hashable]
    """The key of each lasting goal's command, by the goal's identity."""


class CharacterSession:
    """One live character's goals."""

    def __init__(self, context: ReadContext) -> None:
        self.planner = Planner(context.body, (), context.world)
        self._context = context
        self._last = StepCommands({}, None, {})

    def read(self, goals: Iterable[Goal], push: Vector | None, time: int) -> StepCommands:
        """This changes nothing, so that a step which is refused leaves no trace."""
        step = StepCommands({}, None if push is None else read_force(from_data(push, "push")), {})
        last = self._last
        for goal in goals:
            if not isinstance(goal, Goal):
                raise InputError(f"a goal must be a Steer, a Target, a Text or the like, not {type(goal).__name__}")
            identity = goal._identity()
            if key := last.keys.get(identity):
                command = last.commands[key]
            else:
                key, command = goal._command(time, self._context, last.commands)
            if step.commands.pop(key, None):
                step.keys.clear()
            step.commands[key] = command
            if identity:
                step.keys[identity] = key
        if len(step.commands) > 1:
            check_overlaps(step.commands.values())
        return step

    def apply(self, step: StepCommands) -> None:
        self._last = step
        self.planner.set_commands(step.commands.values())


def is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def listed(goals: Any) -> Sequence[Goal]:
    """One character's goals for a step, given as a list, a goal or None."""
    own = () if goals is None else (goals,) if isinstance(goals, Goal) or not is_list(goals) else goals
    if len(own) > MAX_GOALS:
        raise InputError(f"past the limit of {MAX_GOALS} goals in a step")
    return own


class LiveCharacters:
    """What a `Character`, a `Group` and a `Crowd` share: sessions that one runner steps together."""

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
        walkers: Walkers | None = None,
        students: tuple[Scope, ...] = (ROUTES,),
    ) -> None:
        self._body = body
        self._world = world
        clips = ClipCache(body, Path())
        shared = ReadContext(body, seats, clips.read, weights, 0, world)
        self._sessions = [
            CharacterSession(replace(shared, seed=seed, who=who % world.character_count, shares_with=shared))
            for who, seed in enumerate(seeds)
        ]
        planners = [session.planner for session in self._sessions]
        noise = np.array([seeded_noise(seed) for seed in seeds])
        self._runner = ControllerRunner(
            body, starts, np.zeros(1), planners, noise, weights, walkers=walkers, students=students
        )
        simulator = self._runner.simulator
        self._records = WorldRecords(simulator.qpos, simulator.qvel, keep=record)
        self._pushed = False

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._runner.time / CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._body.names

    @property
    def object_names(self) -> tuple[str, ...]:
        """Of the objects that move."""
        return tuple(thing.name for thing in self._world.movable)

    def _kinematics(self) -> tuple[Array, Array]:
        """Of each character's last sound pose."""
        qpos = self._world.character_qpos(self._body, self._records.qpos)
        return self._body.kinematics(qpos.reshape(len(self._sessions), -1))

    def _advance(self, steps: Mapping[int, StepCommands]) -> None:
        """Step the characters of these indices, which are all of any world that is stepped."""
        runner = self._runner
        count = self._world.character_count
        runner.prepare_for([command for step in steps.values() for command in step.commands.values()])
        forces = np.zeros((len(self._sessions), 3))
        pushed = set()
        for who, step in steps.items():
            self._sessions[who].apply(step)
            if step.force is not None:
                forces[who] = step.force
                pushed.add(who // count)
        if pushed or self._pushed:
            runner.set_pushes(forces)
        self._pushed = bool(pushed)
        ids = None if len(steps) == len(self._sessions) else np.array(list(steps))
        ctrl, diverged = runner.step(ids)
        for row in pushed:
            self._records.note_push(row, forces if self._world.characters else forces[row])
        self._records.note(runner.simulator.qpos, runner.simulator.qvel, ids, ctrl, diverged)

    def _take(self, row: int) -> Take:
        if not (kept := self._records.recording(row)):
            owner = type(self).__name__.lower()
            raise InputError(f"there is no take yet: make the {owner} with record=True, and step it")
        recording, pushes = kept.sound(), self._records.pushes(row)
        commands = [()] * self._world.character_count
        return world_take(
            self._body, self._world, recording[:3], commands, pushes, self._runner.grasps[row], self._world.assumed
        )


class LiveWorld(LiveCharacters):
    """Live characters that are all in one world."""

    @property
    def object_pos(self) -> Array:
        """[O, 3]: the centres of the objects that move."""
        return self._world.object_qpos(self._body, self._records.qpos[0])[:, :3].copy()

    @property
    def object_quat(self) -> Array:
        """[O, 4], wxyz."""
        return self._world.object_qpos(self._body, self._records.qpos[0])[:, 3:].copy()

    def _step(self, steps: Mapping[int, StepCommands]) -> None:
        if not self._records.diverged[0]:
            self._advance(steps)
        if self._records.diverged[0]:
            raise unstable(self._runner.time)

    def take(self) -> Take:
        """All the frames so far. Its report tells of any fall, and lists no goals."""
        return self._take(0)
