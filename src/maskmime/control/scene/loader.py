"""Reads a scene, from a file or from the same keys as plain data."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import (
    FOREVER,
    REACH_FRAMES,
    AdaptCommand,
    Command,
    PathCommand,
    PoseCommand,
    SitCommand,
    SteerCommand,
    TextCommand,
    TrackCommand,
)
from maskmime.control.planning.online import LiveGoal
from maskmime.control.rollout.runner import MAX_SEED
from maskmime.control.scene.adapt_goals import AdaptReader, check_overlaps
from maskmime.control.scene.sources import ClipCache
from maskmime.control.scene.world import MAX_DEGREES, MAX_METRES, read_angle, read_pushes, read_setting
from maskmime.control.text.classifier import check_prompt, load_reader
from maskmime.document import Node, from_data, read_document
from maskmime.errors import InputError, PromptWarning
from maskmime.geometry.rotations import Array, about_axis, matrix_to_quat, norm
from maskmime.world import World
from maskmime.world.seats import Seat

FORMAT_VERSION = 1
MAX_SECONDS = 3600
MAX_FOLLOWED_SECONDS = 3 * MAX_SECONDS
MAX_SPEED = 100
MAX_GOALS = 10_000
MAX_PROMPTS = 500
_DEFAULT_SECONDS = 5
_WALK = 1.2
SPANS = ("steer", "path", "reach", "follow", "sit", "lie", "text", "adapt")
"""The kinds of goal that last for a while."""
_KINDS = (*SPANS, "keyframe")

SceneSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Scene:
    frames: int
    """Steps to simulate."""
    seed: int
    start: Array
    """The first `qpos`."""
    world: World
    cues: list[Command]
    live: list[LiveGoal]
    pushes: Array | None
    """[frames, 3]."""
    assumed: str
    """What was assumed of the files that it follows."""
    reader: "GoalReader"
    """For further goals."""


def read_rotation(node: Node) -> Array:
    """A quaternion, from a facing, from roll, pitch and yaw in degrees, or from w, x, y and z."""
    values = node.numbers(MAX_DEGREES, 3, 4) if isinstance(node.value, list) else [0, 0, math.degrees(read_angle(node))]
    if len(values) == 3:
        roll, pitch, yaw = (about_axis(axis, math.radians(angle)) for axis, angle in enumerate(values))
        return matrix_to_quat(yaw @ pitch @ roll)
    if (size := norm(np.array(values))) < 1e-6:
        node.fail("a quaternion cannot be zero; no rotation is [1, 0, 0, 0]")
    return np.asarray(np.array(values) / size)


def read_steer(node: Node, start: int, end: int) -> SteerCommand:
    fields = node.fields(("direction", "speed", "facing"))
    facing = read_angle(fields["facing"]) if "facing" in fields else None
    direction = read_angle(fields["direction"]) if "direction" in fields else facing or 0
    speed = fields["speed"].number(0, MAX_SPEED) if "speed" in fields else _WALK
    return SteerCommand(start, end, direction, speed, facing)


def read_joint_goal(node: Node, fields: Mapping[str, Node], link: int, hold: PoseCommand) -> None:
    if "position" not in fields and "rotation" not in fields:
        node.fail("needs a position, a rotation or both")
    position = np.array(fields["position"].numbers(MAX_METRES, 3)) if "position" in fields else None
    hold.set_joint(link, position, read_rotation(fields["rotation"]) if "rotation" in fields else None)


def read_sitting(node: Node, start: int, end: int, seats: Mapping[str, Seat], *, lie: bool) -> SitCommand:
    if not seats:
        node.fail("there is nothing to sit or lie on; add a seat to 'objects'")
    seat = seats[node.choice("object", list(seats))]
    if lie and seat.kind != "sofa":
        node.fail(f"only a sofa can be lain on, and this is a {seat.kind}")
    return SitCommand(start, end, seat, lie)


def read_saying(node: Node, start: int, end: int, adapt_reader: AdaptReader) -> TextCommand:
    prompt = node.text()
    try:
        reading, doubt = load_reader(adapt_reader.weights).read(check_prompt(prompt))
    except InputError as error:
        node.fail(str(error))
    if doubt:
        warnings.warn(doubt, PromptWarning, stacklevel=2)
    arms = adapt_reader.for_robot(node, reading, start, end) if adapt_reader.body.is_robot else None
    return TextCommand(start, end, prompt, reading, arms)


def _path(node: Node, start: int, end: int) -> PathCommand:
    fields = node.fields(("points", "head_height", *["speed"] * (end == FOREVER)), ["points"])
    points = [complex(*point.numbers(MAX_METRES, 2)) for point in fields["points"].items()]
    if not points:
        fields["points"].fail("needs at least one point, such as [[2, 0]]")
    height = fields["head_height"].number(0, MAX_METRES) if "head_height" in fields else None
    if end == FOREVER:
        if len(points) < 2:
            fields["points"].fail("a live path needs at least two points, since their distance sets its time")
        speed = fields["speed"].number(0.01, MAX_SPEED) if "speed" in fields else _WALK
        end = start + max(1, round(sum(abs(b - a) for a, b in pairwise(points)) / speed * CONTROL_HZ))
    return PathCommand(start, end, points, None if height is None else [height] * len(points))


def _reach(node: Node, start: int, end: int, body: Body) -> PoseCommand:
    fields = node.fields(("joint", "position", "rotation", "within"), ["joint"])
    frames = round(fields["within"].number(0.03, MAX_SECONDS) * CONTROL_HZ) if "within" in fields else REACH_FRAMES
    hold = PoseCommand.empty(body, start, min(start + frames, end), end)
    hold.is_reach = True
    read_joint_goal(node, fields, body.index(fields["joint"].choice("joint", body.names)), hold)
    return hold


def _keyframe(node: Node, time: int, body: Body) -> PoseCommand:
    hold, joints = PoseCommand.empty(body, 0, time, time), node.fields(body.names, noun="joint")
    if not joints:
        node.fail("needs a joint, such as {head: {position: [0, 0, 1.5]}}")
    for name, goal in joints.items():
        read_joint_goal(goal, goal.fields(("position", "rotation")), body.index(name), hold)
    return hold


class GoalReader:
    def __init__(
        self, shelf: ClipCache, frames: int | None, seats: Mapping[str, Seat], weights: str | Path | None, seed: int
    ) -> None:
        self.body, self.shelf, self.frames, self.seats = shelf.body, shelf, frames, seats
        self.prompts: set[str] = set()
        self.adapt_reader = AdaptReader(self.body, shelf, weights, seed)
        self.adaptings: list[tuple[AdaptCommand, Node]] = []
        self.followed = 0

    def _time(self, node: Node) -> int:
        seconds = node.number(0, MAX_SECONDS)
        if self.frames is not None and round(seconds * CONTROL_HZ) > self.frames:
            node.fail(f"{seconds:g} s is after the scene's end; times run from 0 to {self.frames / CONTROL_HZ:g}")
        return round(seconds * CONTROL_HZ)

    def _follow(self, node: Node, start: int, end: int | None) -> TrackCommand:
        fields = node.fields(("clip", "joints", "mapping"), ["clip"])
        joints = fields.get("joints", Node("full", "", ""))
        if isinstance(joints.value, list) and joints.value:
            mask = np.zeros((3, len(self.body.names)), bool)
            mask[:, self.body.indices(*(joint.choice("joint", self.body.names) for joint in joints.value))] = True
        else:
            mask = self.body.mask_of(joints.choice("joint set", list(self.body.joint_sets)))
        source = self.shelf.read(fields)
        try:
            cue = source.following(mask, start, (end or MAX_SECONDS * CONTROL_HZ) - start + 1, placed=False)
        except InputError as error:
            fields["clip"].fail(str(error))
        self.followed += len(cue.positions)
        if self.followed > MAX_FOLLOWED_SECONDS * CONTROL_HZ:
            node.fail(f"past the limit of {MAX_FOLLOWED_SECONDS} s of followed clips in all")
        return cue

    def _count_prompt(self, node: Node, prompt: str) -> None:
        self.prompts.add(prompt)
        if len(self.prompts) > MAX_PROMPTS:
            node.fail(f"past the limit of {MAX_PROMPTS} different prompts")

    def _adapt(self, node: Node, start: int, end: int) -> AdaptCommand:
        cue = self.adapt_reader.read(node, start, end)
        if cue.prompt:
            self._count_prompt(node, cue.prompt)
        self.adaptings.append((cue, node))
        return cue

    def read(self, node: Node) -> Sequence[Command | LiveGoal]:
        fields = node.fields(("from", "to", "at", "live", *_KINDS))
        if not (kinds := [kind for kind in _KINDS if kind in fields]):
            node.fail(f"needs one of {', '.join(_KINDS)}")
        if "keyframe" in fields or "at" in fields:
            if set(fields) != {"at", "keyframe"}:
                node.fail("a keyframe takes 'at' and nothing else; the other goals take 'from' and 'to'")
            if not (time := self._time(fields["at"])):
                fields["at"].fail("a keyframe must come after 0 s; 'start' says where the character begins")
            return [_keyframe(fields["keyframe"], time, self.body)]
        start = self._time(fields["from"]) if "from" in fields else 0
        end = self._time(fields["to"]) if "to" in fields else self.frames
        if (end or MAX_SECONDS * CONTROL_HZ) <= start or end == 0:
            node.fail(f"must end at least one frame (1/{CONTROL_HZ} s) after it begins at {start / CONTROL_HZ:g} s")
        live = "live" in fields and fields["live"].flag()
        if end is None:
            if kinds != ["follow"] or live:
                node.fail("needs 'to', or the scene needs 'seconds'")
            return [self._follow(fields["follow"], start, None)]
        return [(self.live if live else self._span)(kind, fields[kind], start, end) for kind in kinds]

    def live(self, kind: str, node: Node, start: int, end: int) -> LiveGoal:
        # Nothing looks ahead to the end of an adapt goal, which needs it to be checked and measured.
        return LiveGoal(self._span(kind, node, start, end if kind == "adapt" else FOREVER), end)

    def _span(self, kind: str, node: Node, start: int, end: int) -> Command:
        if kind == "follow":
            return self._follow(node, start, end)
        if kind == "reach":
            return _reach(node, start, end, self.body)
        if kind in ("sit", "lie"):
            return read_sitting(node, start, end, self.seats, lie=kind == "lie")
        if kind == "adapt":
            return self._adapt(node, start, end)
        if kind == "text":
            self._count_prompt(node, node.text())
            return read_saying(node, start, end, self.adapt_reader)
        return (read_steer if kind == "steer" else _path)(node, start, end)


def open_scene(source: SceneSource) -> tuple[Node, Path]:
    """The document, and the folder from which its paths are taken: the file's, or for plain data the working one."""
    if isinstance(source, str | Path):
        return read_document(Path(source)), Path(source).parent
    return from_data(source, "scene"), Path()


def load_scene(source: SceneSource, body: Body, weights: str | Path | None = None, seed: int | None = None) -> Scene:
    return read_scene(*open_scene(source), body, weights, seed)


def read_scene(root: Node, folder: Path, body: Body, weights: str | Path | None, seed: int | None = None) -> Scene:
    root.check_version(FORMAT_VERSION)
    fields = root.fields(("seconds", "seed", "start", "goals", "terrain", "objects", "pushes", "format_version"))
    world, seats, start = read_setting(fields, body, folder)
    seconds = fields["seconds"].number(0.03, MAX_SECONDS) if "seconds" in fields else None
    own_seed = fields["seed"].whole(0, MAX_SEED) if "seed" in fields else 0
    seed, shelf = own_seed if seed is None else seed, ClipCache(body, folder)
    reader = GoalReader(shelf, round(seconds * CONTROL_HZ) if seconds else None, seats, weights, seed)
    goals = fields["goals"].items() if "goals" in fields else []
    if len(goals) > MAX_GOALS:
        fields["goals"].fail(f"past the limit of {MAX_GOALS} goals")
    read = [cue for goal in goals if goal.value is not None for cue in reader.read(goal)]
    cues, live = (
        [cue for cue in read if not isinstance(cue, LiveGoal)],
        [cue for cue in read if isinstance(cue, LiveGoal)],
    )
    check_overlaps(reader.adaptings)
    frames = reader.frames or max((cue.end for cue in read), default=_DEFAULT_SECONDS * CONTROL_HZ)
    pushes = read_pushes(fields["pushes"], frames) if "pushes" in fields else None
    return Scene(frames, seed, start, world, cues, live, pushes, "\n".join(shelf.assumed), reader)
