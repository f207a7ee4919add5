"""One live character's own part in a cast: the reading of its goals, frame after frame, and its record."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.base import FOREVER, TOP_SPEED, AdaptCommand, Command, PoseCommand, TextCommand
from maskmime.control.goals import Adapt, Goal, Sit, Steer, Target, Text, Vector
from maskmime.control.offline import finish_take
from maskmime.control.planning.planner import Planner
from maskmime.control.results.take import Take
from maskmime.control.rollout.runner import Recording
from maskmime.control.scene.adapt_goals import AdaptReader, check_overlaps
from maskmime.control.scene.loader import MAX_SECONDS, read_joint_goal, read_saying, read_sitting, read_steer
from maskmime.control.scene.sources import ClipCache
from maskmime.control.scene.world import read_force
from maskmime.control.trajectory import limited
from maskmime.document import Node, from_data
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.seats import Seat


class StepCommands(NamedTuple):
    """One step's goals and push, as read. The next step's are compared with them, to keep their clocks running."""

    cues: list[Command]
    holds: dict[int, tuple[int, PoseCommand]]
    """By link, each with the frames allowed for it."""
    sayings: dict[str, TextCommand]
    adaptings: dict[str, tuple[AdaptCommand, Node]]
    force: Array | None


def _node(goal: Goal) -> Node:
    values, name = vars(goal), type(goal).__name__
    # A goal is read in every frame, and plain numbers and words need no converting.
    if all(value is None or type(value) in (int, float, str) for value in values.values()):
        return Node({key: Node(value, name, key) for key, value in values.items()}, name, "")
    return from_data(values, name)


class CharacterSession:
    """Begins at rest in the pose `start`."""

    def __init__(
        self,
        shelf: ClipCache,
        world: World,
        seats: Mapping[str, Seat],
        start: Array,
        seed: int,
        weights: str | Path | None,
        *,
        record: bool,
    ) -> None:
        self._body, self._seats, self._record = shelf.body, seats, record
        self.director = Planner(self._body, (), world)
        self._adapt_reader = AdaptReader(self._body, shelf, weights, seed)
        self._last = StepCommands([], {}, {}, {}, None)
        self._pushes: dict[int, Array] = {}
        self._frames = [(start, np.zeros(self._body.nv), np.zeros(0))]
        self.diverged = False

    @property
    def qpos(self) -> Array:
        """The last sound pose."""
        return self._frames[-1][0]

    def read(self, goals: Iterable[Goal], push: Vector | None, time: int) -> StepCommands:
        """This changes nothing, so that a step which is refused leaves no trace."""
        orders = StepCommands([], {}, {}, {}, None if push is None else read_force(from_data(push, "push")))
        cues, holds, sayings, adaptings, _ = orders
        for goal in goals:
            if isinstance(goal, Steer):
                cues.append(read_steer(_node(goal), time, FOREVER))
            elif isinstance(goal, Target):
                link, frames, hold = self._hold(_node(goal), time)
                holds[link] = frames, hold
            elif isinstance(goal, Text):
                node = _node(goal).fields(["prompt"], ["prompt"])["prompt"]
                saying = self._last.sayings.get(node.text())
                saying = saying or read_saying(node, time, FOREVER, self._adapt_reader)
                cues.append(sayings.setdefault(node.text(), saying))
            elif isinstance(goal, Sit):
                cues.append(read_sitting(from_data(goal.name, "Sit"), time, FOREVER, self._seats, lie=goal.lie))
            elif isinstance(goal, Adapt):
                node = _node(goal)
                known = self._last.adaptings.get(key := repr(node))
                adaptings[key] = known or (self._adapt_reader.read(node, time, FOREVER), node)
                cues.append(adaptings[key][0])
            else:
                raise InputError(
                    f"a goal must be a Steer, a Target, a Text, a Sit or an Adapt, not {type(goal).__name__}"
                )
        if len(adaptings) > 1:
            check_overlaps(list(adaptings.values()))
        return orders

    def _hold(self, node: Node, time: int) -> tuple[int, int, PoseCommand]:
        fields = node.fields(("joint", "position", "rotation", "within"), ["joint", "within"])
        link = self._body.index(fields["joint"].choice("joint", self._body.names))
        frames = round(fields["within"].number(0, MAX_SECONDS) * CONTROL_HZ)
        hold = PoseCommand.empty(self._body, time, time + frames, FOREVER)
        read_joint_goal(node, fields, link, hold)
        frames_before, before = self._last.holds.get(link, (None, hold))
        alike = frames == frames_before and (hold.mask == before.mask).all()
        if not frames:
            hold.velocities = np.zeros_like(hold.positions)
            x, y, z = (hold.positions[link] - before.positions[link]) * CONTROL_HZ
            if alike and before.velocities is not None and abs(z) < 2 * TOP_SPEED:
                planar = limited(complex(x, y), 2 * TOP_SPEED)
                hold.velocities[link] = 0.7 * np.array([planar.real, planar.imag, z]) + 0.3 * before.velocities[link]
        elif alike and (hold.positions == before.positions).all() and (hold.quats == before.quats).all():
            hold = before
        return link, frames, hold

    def obey(self, orders: StepCommands, push: Array) -> None:
        """`push` is this character's row of the simulator's."""
        if orders.force is not None or self._last.force is not None:
            push[:] = 0 if orders.force is None else orders.force
        self._last = orders
        self.director.recast([*orders.cues, *(hold for _, hold in orders.holds.values())])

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
        pushes = (
            np.array([self._pushes.get(time, np.zeros(3)) for time in range(len(qpos) - 1)]) if self._pushes else None
        )
        return finish_take(self._body, self.director.world, recording, [], pushes)
