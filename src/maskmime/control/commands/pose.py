"""`reach` and `keyframe`: where some joints are to be, and when."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import floor_heights
from maskmime.control.commands.command import Command, Markers, Snapshot, Status
from maskmime.control.commands.measuring import MOST_LISTED, SAG, TOLERANCES, Outcome, SimulatedMotion
from maskmime.control.commands.path import NO_WAY
from maskmime.control.commands.reading import CLIP_KEYS, MAX_METRES, MAX_SECONDS, ReadContext, read_rotation
from maskmime.control.commands.track import TrackCommand, joint_status
from maskmime.control.spec import HEIGHT, KEYFRAME_HORIZON, PLANAR, ROTATION
from maskmime.control.trajectory import RootState
from maskmime.document import Node
from maskmime.geometry.rotations import Array
from maskmime.motion.writers.bundle import JOINT_MARK
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

REACH_FRAMES = 2 * CONTROL_HZ
_FLOOR_MARGIN = 0.15
"""A pose wants the floor only when it is this many metres lower than a clip would have to be."""
_WORST_ANGLE = 2 * TOLERANCES["degrees"]
_LINGER = 8
"""Frames for which its markers stay after its end."""


@dataclass(eq=False)
class PoseCommand(Command):
    """Have some joints somewhere at `arrival`, and keep them there until `end`. Heights are above the ground."""

    start: int
    arrival: int
    end: int
    mask: Array
    """[3, B]."""
    positions: Array
    quats: Array
    velocities: Array | None = None
    """Given for a live target, of whose future nothing else is known."""
    clip: TrackCommand | None = None
    """Given for a pose that has no place of its own, and goes wherever the character is: the one frame that it is."""
    blocked: bool = False
    """The planner found no way to where it can be met."""

    @classmethod
    def empty(cls, body: Body, start: int, arrival: int, end: int) -> Self:
        links = len(body.names)
        return cls(start, arrival, end, np.zeros((3, links), bool), np.zeros((links, 3)), np.zeros((links, 4)))

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        fields = node.fields(("joint", "position", "rotation", "within"), ["joint"])
        frames = round(fields["within"].number(0.03, MAX_SECONDS) * CONTROL_HZ) if "within" in fields else REACH_FRAMES
        pose = cls.empty(context.body, start, min(start + frames, end), end)
        pose.read_joint(node, fields, context.body.index(fields["joint"].choice("joint", context.body.names)))
        return pose

    def read_joint(self, node: Node, fields: Mapping[str, Node], link: int) -> None:
        if "position" not in fields and "rotation" not in fields:
            node.fail("needs a position, a rotation or both")
        position = np.array(fields["position"].numbers(MAX_METRES, 3)) if "position" in fields else None
        self.set_joint(link, position, read_rotation(fields["rotation"]) if "rotation" in fields else None)

    def set_joint(self, link: int, position: Array | None, quat: Array | None) -> None:
        if position is not None:
            self.mask[[PLANAR, HEIGHT], link] = True
            self.positions[link] = position
        if quat is not None:
            self.mask[ROTATION, link] = True
            self.quats[link] = quat

    @property
    def due(self) -> int:
        return self.arrival

    def plan(self, intent: "Intent") -> None:
        if self.is_active(intent.time):
            intent.poses.append(self)

    def place(self, root: RootState) -> None:
        """Move it there, if it has no place of its own."""
        if self.clip:
            self.positions, self.quats = self.clip.moved(0, 0, root)

    def in_world(self, terrain: Terrain, positions: Array | None = None) -> Array:
        """Its positions, or others in their place, with their heights from zero."""
        positions = self.positions if positions is None else positions
        return positions if terrain.is_flat else positions + terrain.under(positions)[:, None] * [0, 0, 1]

    def wants_floor(self, body: Body) -> bool:
        return bool((self.mask[HEIGHT] & (self.positions[:, 2] < floor_heights(body) - _FLOOR_MARGIN)).any())

    @property
    def _label(self) -> str:
        return self.label("reach")

    def measure(self, motion: SimulatedMotion) -> Outcome:
        positions = self.positions
        if self.clip:
            # It is judged wherever the character got to.
            anchor = self.mask[PLANAR].argmax()
            positions = positions + (motion.positions[self.end, anchor] - positions[anchor]) * [1, 1, 0]
        frames = np.arange(self.arrival, self.end + 1)
        distances, angles = motion.joint_errors(frames, self.in_world(motion.world.terrain, positions), self.quats)
        measures = motion.mean_errors(frames, self.mask, distances, angles)
        measures = [one._replace(detail=NO_WAY) for one in measures] if self.blocked else measures
        checks = []
        counted = motion.free[self.end] & self.mask
        if counted.any(0).sum() > MOST_LISTED or all(measure.met for measure in measures):
            checks = [
                motion.worst_joint(frames[-1:], distances[-1:] * counted[PLANAR], "m", TOLERANCES["m"]),
                motion.worst_joint(frames[-1:], angles[-1:] * counted[ROTATION], "degrees", _WORST_ANGLE),
            ]
        note = "" if measures else "gave way to adapt"
        return Outcome(self._label, measures, checks, note, as_low_as_asked=self._as_low_as_asked(motion))

    def _as_low_as_asked(self, motion: SimulatedMotion) -> Array | None:
        body = motion.body
        if not self.wants_floor(body):
            return None
        asked = self.mask[HEIGHT] & np.isfinite(floor_heights(body))
        frames = np.arange(max(self.start, self.arrival - KEYFRAME_HORIZON), self.end + 1)
        heights = motion.heights(motion.positions[frames][:, asked])
        return np.asarray(frames[(heights > self.positions[asked, 2] / body.scale - SAG).all(1)])

    def markers(self, terrain: Terrain) -> Markers:
        first = max(self.start, self.arrival - KEYFRAME_HORIZON)
        return [(JOINT_MARK, first, self.end + _LINGER, *at) for at in self.in_world(terrain)[self.mask[PLANAR]]]

    def status(self, now: Snapshot) -> Status | None:
        links = np.flatnonzero(self.mask[PLANAR])
        if not len(links) or self.arrival - now.time > KEYFRAME_HORIZON:
            return None
        goal = now.body.names[links[0]].replace("_", " ") if len(links) == 1 else f"{len(links)} joints"
        return joint_status(goal, self.mask, self.in_world(now.world.terrain), now)


class KeyframeCommand(PoseCommand):
    """A pose that ends as it arrives: some joints' places, or the whole of one moment of a clip."""

    instant: ClassVar[bool] = True

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> Self:
        body = context.body
        pose = cls.empty(body, start, end, end)
        if not (joints := node.fields((*body.names, "pose"), noun="joint")):
            node.fail("needs a joint, such as {head: {position: [0, 0, 1.5]}}, or a pose: {clip: FILE, time: 1.2}")
        if "pose" not in joints:
            for name, goal in joints.items():
                pose.read_joint(goal, goal.fields(("position", "rotation")), body.index(name))
            return pose
        if len(joints) > 1:
            node.fail("a 'pose' gives every joint; remove the others, or give them a keyframe of their own")
        fields = joints["pose"].fields((*CLIP_KEYS, "time"), ["clip"])
        whole = context.read_clip(fields)
        row = read_clip_frame(fields["time"], whole) if "time" in fields else 0
        pose.clip = whole.excerpt(whole.mask, end, slice(row, row + 1), placed=False)
        pose.mask = whole.mask
        pose.place(RootState(0j, 0j, 0))
        return pose

    @property
    def _label(self) -> str:
        return f"keyframe {self.end / CONTROL_HZ:.4g} s"


def read_clip_frame(node: Node, clip: TrackCommand) -> int:
    """The frame of a clip that is nearest to a time in seconds."""
    last = len(clip.positions) - 1
    seconds = node.number(0, MAX_SECONDS)
    # A clip's stated length is often a frame or so more than the time of its last frame.
    if seconds * CONTROL_HZ > last + 2:
        node.fail(f"{seconds:g} s is after the clip's end; its times run from 0 to {last / CONTROL_HZ:.4g}")
    return min(round(seconds * CONTROL_HZ), last)
