"""Goals as the director has them: timed in frames, with angles in radians and planar vectors as complex numbers.

Heights are above the ground beneath, except in a `Following`, which is in the world once it is placed.
"""

import cmath
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, pairwise

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.adaptation.streams import StreamFactory, clip_feed, text_feed
from maskmime.control.generator import Generator
from maskmime.control.parts import chosen
from maskmime.control.planning.balance import Balance
from maskmime.control.spec import HEIGHT, PARTS, PLANAR, ROTATION
from maskmime.control.text.classifier import PromptLabels
from maskmime.control.trajectory import ACCELERATION, RootState, limited
from maskmime.geometry.rotations import Array, heading, matrix_to_quat
from maskmime.world.seats import Seat
from maskmime.world.terrain import Terrain

FOREVER = 1 << 40
REACH_FRAMES = 2 * CONTROL_HZ
TOP_SPEED = 3.5
"""The fastest that the character is ever asked to go, in m/s."""
ROBOT_TOP_SPEED = 1.5
ROBOT_LOWEST_HEAD = 1.2
"""The lowest that a robot of the humanoid's size is asked to duck."""

VelocityCommand = tuple[complex, float, float]
"""A velocity, a facing, and the acceleration allowed."""

PREVIEW = 8
"""A path is kept by heading for where it will be in this many frames."""
_CATCH_UP = 0.9


@dataclass(eq=False)
class SteerCommand:
    start: int
    end: int
    direction: float
    speed: float
    facing: float | None = None
    """None looks along the direction."""

    def command(self) -> VelocityCommand:
        facing = self.direction if self.facing is None else self.facing
        return cmath.rect(min(self.speed, TOP_SPEED), self.direction), facing, ACCELERATION


@dataclass(eq=False)
class PathCommand:
    """A line to follow at even speed: with the head if there are heights for it, and otherwise with the root."""

    start: int
    end: int
    points: list[complex]
    heights: list[float] | None = None
    """The head's, at each point."""

    def begin_at(self, position: complex) -> None:
        """Make a line of a single point, which means "go there"."""
        if len(self.points) == 1:
            self.points.insert(0, position)
            self.heights = self.heights and self.heights * 2

    @cached_property
    def _distances(self) -> list[float]:
        return list(accumulate((abs(b - a) + 1e-9 for a, b in pairwise(self.points)), initial=0.0))

    def _locate(self, time: int) -> tuple[int, float]:
        distances = self._distances
        along = distances[-1] * min(1.0, max(0.0, (time - self.start) / (self.end - self.start)))
        leg = min(bisect_right(distances, along), len(distances) - 1)
        return leg, (distances[leg] - along) / (distances[leg] - distances[leg - 1])

    def position(self, time: int) -> complex:
        leg, back = self._locate(time)
        return self.points[leg] + (self.points[leg - 1] - self.points[leg]) * back

    def height(self, time: int) -> float | None:
        if self.heights is None:
            return None
        leg, back = self._locate(time)
        return self.heights[leg] + (self.heights[leg - 1] - self.heights[leg]) * back

    def command(self, time: int, course: RootState) -> VelocityCommand:
        pace = self._distances[-1] / (self.end - self.start) * CONTROL_HZ
        velocity = (self.position(time + PREVIEW) - course.position) * (CONTROL_HZ / PREVIEW)
        velocity = limited(velocity, min(pace + _CATCH_UP, TOP_SPEED))
        moving = abs(velocity) > max(0.05, min(0.5, 0.7 * pace)) and (pace > 0.01 or abs(velocity) > 0.6)
        return velocity, cmath.phase(velocity) if moving else course.facing, 6.0


@dataclass(eq=False)
class PoseCommand:
    """Some joints are to be somewhere at `arrival`, and stay until `end`. A keyframe ends as it arrives."""

    start: int
    arrival: int
    end: int
    mask: Array
    """[3, B]."""
    positions: Array
    quats: Array
    velocities: Array | None = None
    """Given for a live target, of whose future nothing else is known."""
    is_reach: bool = False

    @classmethod
    def empty(cls, body: Body, start: int, arrival: int, end: int) -> "PoseCommand":
        links = len(body.names)
        return cls(start, arrival, end, np.zeros((3, links), bool), np.zeros((links, 3)), np.zeros((links, 4)))

    def in_world(self, terrain: Terrain, positions: Array | None = None) -> Array:
        """Its positions, or others in their place, with their heights from zero."""
        positions = self.positions if positions is None else positions
        return positions if terrain.is_flat else positions + terrain.under(positions)[:, None] * [0, 0, 1]

    def set_joint(self, link: int, position: Array | None, quat: Array | None) -> None:
        if position is not None:
            self.mask[[PLANAR, HEIGHT], link], self.positions[link] = True, position
        if quat is not None:
            self.mask[ROTATION, link], self.quats[link] = True, quat


@dataclass(eq=False)
class TrackCommand:
    """Some joints are to move as a clip's do, one row a frame from `start`."""

    start: int
    mask: Array
    positions: Array
    quats: Array
    places: Array
    """[T, 3]: the root's x, y and heading. When a clip is placed, these say what goes where the character is."""
    placed: bool
    """False until the clip has been moved to where the character is when it begins."""
    qpos: Array | None = None
    """The whole body on flat ground, if the source has one, for fitting to terrain."""

    def __post_init__(self) -> None:
        # The director notes here where the joints were in fact asked to be.
        self.asked_positions, self.asked_quats = self.positions.copy(), self.quats.copy()
        self._flat = self.positions, self.quats
        self._balance: Balance | None = None

    @classmethod
    def of(cls, body: Body, qpos: Array, mask: Array, start: int = 0, *, placed: bool = True) -> "TrackCommand":
        positions, rotations = body.kinematics(qpos)
        places = np.column_stack([qpos[:, :2], heading(rotations[:, 0])])
        return cls(start, mask, positions, matrix_to_quat(rotations), places, placed, qpos)

    @property
    def end(self) -> int:
        return self.start + len(self.positions) - 1

    def balance(self, body: Body) -> Balance:
        self._balance = self._balance or Balance(body, self.mask, self.positions, self.quats)
        return self._balance

    def place(self, body: Body, anchor: int, to: RootState, terrain: Terrain) -> None:
        """Move the whole clip, as `moved` does, and set it on the ground."""
        self.positions, self.quats = self.moved(slice(None), anchor, to)
        self._balance = None
        if terrain.is_flat:
            return
        # These need SciPy, which takes a while to import.
        from maskmime.motion.editing import carried
        from maskmime.motion.footing import fit_to_ground
        from maskmime.motion.signals import smooth

        if self.qpos is None:
            self.positions[..., 2] += smooth(terrain.level(self.positions[:, body.index("head"), :2] @ [1, 1j]), 3)[
                :, None
            ]
        else:
            x, y, facing = self.places[anchor]
            qpos = carried(body, self.qpos, complex(x, y), to.facing - facing, to.position)
            self.positions, rotations = body.kinematics(fit_to_ground(body, qpos, terrain.height))
            self.quats = matrix_to_quat(rotations)

    def moved(self, rows: int | slice, anchor: int, to: RootState) -> tuple[Array, Array]:
        """These rows on flat ground, moved so that the root in row `anchor` stands on the course."""
        x, y, facing = self.places[anchor]
        half = cmath.rect(1, (to.facing - facing) / 2)
        positions, (c, s) = self._flat[0][rows].copy(), (half.real, half.imag)
        planar = (positions[..., 0] - x + 1j * (positions[..., 1] - y)) * half**2 + to.position
        positions[..., 0], positions[..., 1] = planar.real, planar.imag
        return positions, self._flat[1][rows] @ np.array([[c, 0, 0, s], [0, c, s, 0], [0, -s, c, 0], [-s, 0, 0, c]])


@dataclass(eq=False)
class SitCommand:
    start: int
    end: int
    seat: Seat
    lie: bool = False


@dataclass(eq=False)
class TextCommand:
    start: int
    end: int
    prompt: str
    reading: PromptLabels
    arms: "AdaptCommand | None" = None
    """On a robot, this does its gesture."""

    def command(self, time: int, frames: int, course: RootState) -> VelocityCommand | None:
        """For so many frames from this time, if the text asks for a pace."""
        if not (pace := self.reading.travel) or (time - self.start) / CONTROL_HZ >= pace.seconds:
            return None
        facing = course.facing + pace.turn * frames / CONTROL_HZ
        return complex(pace.forward, pace.leftward) * cmath.rect(1, facing), facing, ACCELERATION


class AdaptCommand:
    """Some parts are to move as a source's do. `parts` are their names, as the user gave them."""

    def __init__(self, body: Body, start: int, end: int, parts: Sequence[str], feed: StreamFactory) -> None:
        self.start, self.end, self.parts, self.feed = start, end, parts, feed
        self.prompt = self.reading = ""
        self.chosen = chosen(body, parts)
        self.indices: list[int] = np.flatnonzero(self.chosen).tolist()
        self.streamed: dict[int, tuple[Array, Array]] = {}
        """By frame: which of its parts were wholly blended in [P], and the pose that they were to have."""

    @classmethod
    def of_clip(cls, body: Body, start: int, end: int, parts: Sequence[str], qpos: Array) -> "AdaptCommand":
        return cls(body, start, end, parts, clip_feed(body, qpos, parts))

    @classmethod
    def of_text(
        cls, body: Body, start: int, end: int, parts: Sequence[str], prompt: str, generator: Generator, seed: int
    ) -> "AdaptCommand":
        stream = generator.stream(prompt, list(compress(PARTS, chosen(body, parts))), seed)
        cue = cls(body, start, end, parts, text_feed(body, stream))
        cue.prompt, cue.reading = prompt, str(stream.request)
        return cue

    def note(self, time: int, blended_in: Sequence[bool], qpos: Array) -> None:
        """A live goal keeps nothing, since it may never end."""
        if time < self.end < FOREVER and (own := self.chosen & blended_in).any():
            self.streamed[time] = own, qpos.astype(np.float32)


Command = SteerCommand | PathCommand | PoseCommand | TrackCommand | SitCommand | TextCommand | AdaptCommand
