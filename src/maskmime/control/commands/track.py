"""`follow`: some joints of a clip, or a headset's recording."""

import cmath
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.joint_range import within_range
from maskmime.body.posture import LOW_TRUNK, floor_heights
from maskmime.control.commands.command import MOST_MARKED, Command, Markers, Snapshot, Status, distance_off
from maskmime.control.commands.measuring import Outcome, SimulatedMotion
from maskmime.control.commands.reading import CLIP_KEYS, MAX_FOLLOWED_SECONDS, MAX_SECONDS, TIMING_KEYS, ReadContext
from maskmime.control.spec import HEIGHT, PLANAR
from maskmime.control.trajectory import RootState
from maskmime.document import Node
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, heading, matrix_to_quat, norm
from maskmime.motion.writers.bundle import JOINT_MARK
from maskmime.world.terrain import Terrain

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

_JOINING = CONTROL_HZ
"""Frames that a character is given to get from its own pose into a clip's, before it can be said to have lost it."""


def joint_status(goal: str, mask: Array, wanted: Array, now: Snapshot) -> Status:
    links = np.flatnonzero(mask[PLANAR])
    marked = links if len(links) <= MOST_MARKED else links[:0]
    return Status(goal, distance_off(norm(wanted - now.positions)[links].mean()), wanted[marked], now.positions[marked])


def _read_joints(node: Node | None, body: Body) -> Array:
    if node and isinstance(node.value, list) and node.value:
        mask = np.zeros((3, len(body.names)), bool)
        mask[:, body.indices(*(joint.choice("joint", body.names) for joint in node.value))] = True
        return mask
    return body.mask_of(node.choice("joint set", list(body.joint_sets)) if node else "full")


@dataclass(eq=False)
class TrackCommand(Command):
    """Move some joints as a clip's do, one row a frame from `start`. Once it is placed, its heights are from zero."""

    start: int
    end: int = field(init=False)
    mask: Array
    positions: Array
    quats: Array
    places: Array
    """[T, 3]: the root's x, y and heading. When a clip is placed, these say what goes where the character is."""
    placed: bool
    """False until the clip has been moved to where the character is when it begins."""
    qpos: Array | None = None
    """The whole body on flat ground, if the source has one."""
    ends_itself: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.end = self.start + len(self.positions) - 1
        # The planner notes here where the joints were in fact asked to be.
        self.asked_positions, self.asked_quats = self.positions.copy(), self.quats.copy()
        self._flat = self.positions, self.quats
        self._came_placed = self.placed

    @classmethod
    def of(cls, body: Body, qpos: Array, mask: Array, start: int = 0, *, placed: bool = True) -> Self:
        positions, rotations = body.kinematics(qpos)
        places = np.column_stack([qpos[:, :2], heading(rotations[:, 0])])
        return cls(start, mask, positions, matrix_to_quat(rotations), places, placed, qpos)

    @classmethod
    def read(cls, node: Node, start: int, end: int, context: ReadContext) -> "TrackCommand":
        fields = node.fields((*CLIP_KEYS, "joints", *TIMING_KEYS), ["clip"])
        mask = _read_joints(fields.get("joints"), context.body)
        whole = context.read_clip(fields)
        try:
            command = whole.excerpt(mask, start, slice(min(end - start, MAX_SECONDS * CONTROL_HZ) + 1), placed=False)
        except InputError as error:
            fields["clip"].fail(str(error))
        context.followed_frames += len(command.positions)
        if context.followed_frames > MAX_FOLLOWED_SECONDS * CONTROL_HZ:
            node.fail(f"past the limit of {MAX_FOLLOWED_SECONDS} s of followed clips in all")
        if mask.all() and command.qpos is not None:
            return cls.of(context.body, within_range(context.body, command.qpos), mask, start, placed=False)
        return command

    def excerpt(self, mask: Array, start: int, rows: slice, *, placed: bool) -> "TrackCommand":
        """Some of its joints and frames. A mask of every joint asks for all that there is."""
        if not mask.all() and (mask.any(0) & ~self.mask.any(0)).any():
            raise InputError("a headset recording holds only the head and hands; follow vr, head or hands")
        # Of a headset's joints, all that was recorded is used, the hands' rotations included.
        mask = self.mask & (mask.any(0) if self.qpos is None else mask)
        qpos = None if self.qpos is None else self.qpos[rows]
        return TrackCommand(start, mask, self.positions[rows], self.quats[rows], self.places[rows], placed, qpos)

    def plan(self, intent: "Intent") -> None:
        if self.is_active(intent.time):
            intent.tracks.append(self)

    def wants_floor(self, time: int, body: Body, terrain: Terrain) -> bool:
        positions = self.positions[time - self.start]
        heights = positions[:, 2] - terrain.under(positions) * self.placed
        return bool((self.mask[HEIGHT] & (heights < floor_heights(body))).any())

    def place(self, body: Body, anchor: int, to: RootState, terrain: Terrain) -> None:
        """Move the whole clip, as `moved` does, and set it on the ground."""
        self.positions, self.quats = self.moved(slice(None), anchor, to)
        if terrain.is_flat:
            return
        # These need SciPy, which takes a while to import.
        from maskmime.motion.editing import carried
        from maskmime.motion.footing import fit_to_ground
        from maskmime.motion.signals import smooth

        if self.qpos is None:
            ground = terrain.level(self.positions[:, body.index("head"), :2] @ [1, 1j])
            self.positions[..., 2] += smooth(ground, 3)[:, None]
        else:
            x, y, facing = self.places[anchor]
            qpos = carried(body, self.qpos, complex(x, y), to.facing - facing, to.position)
            self.positions, rotations = body.kinematics(fit_to_ground(body, qpos, terrain.height))
            self.quats = matrix_to_quat(rotations)

    def moved(self, rows: int | slice, anchor: int, to: RootState) -> tuple[Array, Array]:
        """These rows on flat ground, moved so that the root in row `anchor` is at `to`."""
        x, y, facing = self.places[anchor]
        half = cmath.rect(1, (to.facing - facing) / 2)
        positions = self._flat[0][rows].copy()
        planar = (positions[..., 0] - x + 1j * (positions[..., 1] - y)) * half**2 + to.position
        positions[..., 0], positions[..., 1] = planar.real, planar.imag
        c, s = half.real, half.imag
        return positions, self._flat[1][rows] @ np.array([[c, 0, 0, s], [0, c, s, 0], [0, -s, c, 0], [-s, 0, 0, c]])

    def measure(self, motion: SimulatedMotion) -> Outcome:
        frames = np.arange(self.start + 1, min(self.end + 1, len(motion.positions)))
        rows = frames - self.start
        distances, angles = motion.joint_errors(frames, self.asked_positions[rows], self.asked_quats[rows])
        measures = motion.mean_errors(frames, self.mask, distances, angles)
        counted = motion.free[frames] & self.mask[PLANAR] & (self._came_placed | (rows > _JOINING))[:, None]
        checks, lost = motion.losses(frames, distances * counted)
        note = "" if measures else "gave way to adapt"
        return Outcome(self.label("follow"), measures, checks, note, lost, self._as_low_as_asked(motion, len(rows) + 1))

    def _as_low_as_asked(self, motion: SimulatedMotion, count: int) -> Array:
        frames = self.start + np.arange(count)
        links = motion.body.indices("pelvis", "head")
        if self._came_placed:
            heights = motion.heights(self.positions[:count, links])
        else:
            heights = self._flat[0][:count, links, 2] / motion.body.scale
        if self.quats[0, 0].any():
            return motion.keeping_to(frames, heights, self.quats[:count, 0])
        # A headset says nothing of the pelvis, which may be on the floor while the head is low.
        heights[:, 0] = np.where(heights[:, 1] < LOW_TRUNK, 0, np.inf)
        return motion.keeping_to(frames, heights, None)

    def markers(self, terrain: Terrain) -> Markers:
        links = np.flatnonzero(self.mask[PLANAR])
        points = self.asked_positions[1 : self.end - self.start + 1, links if len(links) <= MOST_MARKED else []]
        frames = np.repeat(np.arange(self.start + 1, self.end + 1), points.shape[1])
        return np.column_stack([np.full(len(frames), JOINT_MARK), frames, frames, points.reshape(-1, 3)])

    def status(self, now: Snapshot) -> Status:
        wanted, quats = self.asked_positions[now.time - self.start], self.asked_quats[now.time - self.start]
        status = joint_status("clip", self.mask, wanted, now)
        return status if self.qpos is None else status._replace(ghost=(wanted, quats))
