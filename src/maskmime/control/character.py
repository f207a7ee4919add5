"""A character that is stepped live, with goals that may change in every frame."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, Body, humanoid
from maskmime.control.adapt_goals import AdaptReader, check_overlaps
from maskmime.control.cast import ControlledCast, Recording, seeded_noise, unstable
from maskmime.control.course import limited
from maskmime.control.cues import FOREVER, TOP_SPEED, Adapting, Cue, Hold, Saying
from maskmime.control.director import Director
from maskmime.control.jobs import finish_take
from maskmime.control.report import fallen
from maskmime.control.scene import MAX_SECONDS, read_joint_goal, read_saying, read_sitting, read_steer
from maskmime.control.setting import read_force, read_setting
from maskmime.control.sources import Shelf
from maskmime.control.take import Take
from maskmime.document import Node, from_data
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, matrix_to_quat

Vector = Sequence[float] | Array


@dataclass(frozen=True, kw_only=True)
class Steer:
    """Walk or run. Angles are degrees counter-clockwise from +X."""

    direction: float = 0
    speed: float = 1.2
    """In m/s; zero turns on the spot."""
    facing: float | None = None
    """None looks along the direction."""


@dataclass(frozen=True, eq=False)
class Target:
    """Put a joint somewhere, turn it some way, or both: in the world frame, but with its height above the ground."""

    joint: str
    position: Vector | None = None
    _: KW_ONLY
    rotation: Vector | float | None = None
    """A quaternion (wxyz); roll, pitch and yaw in degrees; or a facing in degrees."""
    within: float = 0
    """Seconds to get there, walking if need be, counted from the first step given an equal target; it is then held.
    Zero is for a target that moves, such as a headset: it is followed at once, and its velocity is carried forward."""


@dataclass(frozen=True)
class Text:
    """Do what a sentence says. A gesture's clock runs for as long as an equal text is given."""

    prompt: str


@dataclass(frozen=True)
class Sit:
    """Walk to the object of this name and sit on it. The character stays until it is given another goal."""

    name: str
    _: KW_ONLY
    lie: bool = False
    """Lie down on it, if it is a sofa."""


@dataclass(frozen=True)
class Adapt:
    """Move some parts as a sentence says or as a clip does, while the rest carries on. Give one of the two.

    The source plays on for as long as an equal goal is given, and the parts blend in and out over half a second.
    """

    parts: str | Sequence[str]
    """Of left_arm, right_arm, arms, left_leg, right_leg, legs and torso."""
    _: KW_ONLY
    text: str | None = None
    clip: str | Path | None = None
    """A motion file, which repeats. A character reads each file once."""


Goal = Steer | Target | Text | Sit | Adapt


def _node(goal: Goal) -> Node:
    values, name = vars(goal), type(goal).__name__
    # A goal is read in every frame, and plain numbers need no converting.
    if all(value is None or type(value) in (int, float) for value in values.values()):
        return Node({key: Node(value, name, key) for key, value in values.items()}, name, "")
    return from_data(values, name)


class Character:
    """Begins standing at rest.

    Args:
        position: x and y in metres.
        facing: Degrees counter-clockwise from +X.
        terrain: As in a scene.
        objects: As in a scene.
        seed: Picks the manner of moving.
        weights: The folder of a training run, to use in place of the shipped weights.
        record: Keep every frame for `take`, at about 2 kB each.
    """

    def __init__(
        self,
        *,
        position: Vector = (0, 0),
        facing: float = 0,
        terrain: str | Mapping[str, Any] = "flat",
        objects: Sequence[Mapping[str, Any]] = (),
        seed: int = 0,
        weights: str | Path | None = None,
        record: bool = True,
    ) -> None:
        self._body: Body = humanoid()
        setting = {"start": {"position": position, "facing": facing}, "terrain": terrain, "objects": objects}
        self._world, self._seats, start = read_setting(
            from_data(setting, "Character").fields(list(setting)), self._body, Path()
        )
        self._director, self._weights = Director(self._body, (), self._world), weights
        self._cast = ControlledCast(self._body, start[None], np.zeros(1), [self._director], seeded_noise(seed), weights)
        self._holds: dict[int, tuple[int, Hold]] = {}
        self._sayings: dict[str, Saying] = {}
        self._adapt_reader = AdaptReader(self._body, Shelf(self._body, Path()), weights, int(seed))
        self._adaptings: dict[str, Adapting] = {}
        self._pushes: dict[int, Array] = {}
        self._frames = [(start, self._cast.simulator.qvel[0].copy(), np.zeros(0))]
        self._record, self._diverged = record, False

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._cast.time / CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._body.names

    @property
    def body_pos(self) -> Array:
        """[B, 3]: the joints in the world, in metres, Z up."""
        return self._body.kinematics(self._frames[-1][0])[0]

    @property
    def body_quat(self) -> Array:
        """[B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._body.kinematics(self._frames[-1][0])[1])

    @property
    def fallen(self) -> bool:
        """Whether it is on the floor now."""
        return bool(fallen(self._body, self.body_pos[None], self._world.terrain)[0])

    def step(self, *goals: Goal, push: Vector | None = None) -> None:
        """Advance by 1/30 s towards these goals, which replace the last step's. With none, the character idles.

        `push` is a force on the pelvis during this step, in newtons.
        """
        if self._diverged:
            raise unstable(self._cast.time)
        time, holds, sayings = self._cast.time, {}, dict[str, Saying]()
        force = None if push is None else read_force(from_data(push, "push"))
        cues: list[Cue] = []
        adaptings: dict[str, tuple[Adapting, Node]] = {}
        for goal in goals:
            if isinstance(goal, Steer):
                cues.append(read_steer(_node(goal), time, FOREVER))
            elif isinstance(goal, Target):
                link, frames, hold = self._hold(_node(goal), time)
                holds[link] = frames, hold
            elif isinstance(goal, Text):
                node = _node(goal).fields(["prompt"], ["prompt"])["prompt"]
                saying = self._sayings.get(node.text()) or read_saying(node, time, FOREVER, self._body, self._weights)
                cues.append(sayings.setdefault(node.text(), saying))
            elif isinstance(goal, Sit):
                cues.append(read_sitting(from_data(goal.name, "Sit"), time, FOREVER, self._seats, lie=goal.lie))
            elif isinstance(goal, Adapt):
                node = _node(goal)
                key = repr(node)
                adapting = self._adaptings.get(key) or self._adapt_reader.read(node, time, FOREVER)
                adaptings[key] = adapting, node
                cues.append(adapting)
            else:
                raise InputError(
                    f"a goal must be a Steer, a Target, a Text, a Sit or an Adapt, not {type(goal).__name__}"
                )
        if len(adaptings) > 1:
            check_overlaps(list(adaptings.values()))
        self._cast.prepare_for(cues)
        self._holds, self._sayings = holds, sayings
        self._adaptings = {key: adapting for key, (adapting, _) in adaptings.items()}
        if force is not None or self._pushes:
            self._cast.simulator.push[0] = 0 if force is None else force
        self._director.recast([*cues, *(hold for _, hold in holds.values())])
        (ctrl,), (self._diverged,) = self._cast.step()
        if self._diverged:
            raise unstable(self._cast.time)
        if not self._record:
            self._frames.clear()
            self._pushes.clear()
        if force is not None:
            self._pushes[time] = force
        self._frames.append((self._cast.simulator.qpos[0].copy(), self._cast.simulator.qvel[0].copy(), ctrl))

    def _hold(self, node: Node, time: int) -> tuple[int, int, Hold]:
        fields = node.fields(("joint", "position", "rotation", "within"), ["joint", "within"])
        link = self._body.index(fields["joint"].choice("joint", self._body.names))
        frames = round(fields["within"].number(0, MAX_SECONDS) * CONTROL_HZ)
        hold = Hold.empty(self._body, time, time + frames, FOREVER)
        read_joint_goal(node, fields, link, hold)
        frames_before, before = self._holds.get(link, (None, hold))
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

    def take(self) -> Take:
        """All the frames so far. Its report tells of any fall, and lists no goals."""
        if not self._record or len(self._frames) < 2:
            raise InputError("there is no take yet: make the character with record=True, and step it")
        qpos, qvel, ctrl = zip(*self._frames, strict=True)
        recording = Recording(np.array(qpos), np.array(qvel), np.array(ctrl[1:], float), self._diverged)
        pushes = (
            np.array([self._pushes.get(time, np.zeros(3)) for time in range(len(qpos) - 1)]) if self._pushes else None
        )
        return finish_take(self._body, self._world, recording, [], pushes)
