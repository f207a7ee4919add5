"""One closed cycle of a motion, set at the origin, with what a game needs to know of it."""

import cmath
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.frames import quat_heading
from maskmime.geometry.rotations import Array
from maskmime.motion.editing import carried, underside
from maskmime.motion.game_clips.closing import Stride, close_cycle
from maskmime.motion.game_clips.contacts import SIDES, foot_contacts, spans
from maskmime.motion.game_clips.cycles import find_cycle
from maskmime.motion.writers.bundle import MotionBundle

# Less than each of these is drift, which would add up as the loop repeats, and is taken out.
_LEAST_TURN = math.radians(15)
"""A second."""
_LEAST_SPEED = 0.08
_LEAST_RISE = 0.05
"""Metres a cycle."""
_LEAST_SKEW = math.radians(20)
"""Between the way that the body goes and straight ahead, back or sideways."""
_MOST_DRIFT = math.radians(30)
"""A cycle that turns by more than this keeps its turn, however long it takes."""
_ENDS_WEIGHT = 1000
_WAYS = ("forwards", "to the left", "backwards", "to the right")


@dataclass(frozen=True)
class Loop:
    """A cycle that begins at the origin, facing +X, and whose last frame is its first after one stride."""

    motion: MotionBundle
    stride: Stride
    gap: float
    """How far apart its ends were before it was closed, in metres."""

    @property
    def frames(self) -> int:
        """In one period, which is one fewer than it holds."""
        return len(self.motion.qpos) - 1

    @property
    def seconds(self) -> float:
        return self.frames / CONTROL_HZ

    @property
    def span(self) -> str:
        """Where it was found."""
        start = self.motion.first_frame / CONTROL_HZ
        return f"{start:.2f}-{start + self.seconds:.2f} s"

    @property
    def velocity(self) -> complex:
        """Forwards and to the left, in m/s: held steady along with the turn, it makes the stride."""
        return self.stride.shift / complex(_arc(self.stride.turn, np.ones(()))) / self.seconds

    @cached_property
    def contacts(self) -> Array:
        """[N, 2]."""
        return foot_contacts(self.motion.body, self.motion.qpos, loop=True)

    def in_phase(self) -> "Loop":
        """The same cycle from the middle of the left foot's longest stance, so that gaits blend in step."""
        planted = self.contacts[:, 0]
        if planted.all() or not planted.any():
            return self
        frame = int(max(spans(np.tile(planted, 2)), key=np.ptp).mean()) % self.frames
        body, qpos = self.motion.body, self.motion.qpos
        qpos = np.concatenate([qpos[frame:-1], self.stride.apply(body, qpos[: frame + 1])])
        return replace(self, motion=replace(self.motion, qpos=self._back(qpos, frame / self.frames)))

    def _back(self, qpos: Array, share: float) -> Array:
        """Poses moved back along the steady path, by that share of a stride."""
        turn, _, rise = self.stride
        place = self.velocity * self.seconds * complex(_arc(turn, np.array(share)))
        return carried(self.motion.body, qpos, place, -turn * share, 0j, -rise * share)

    def bundle(self, *, in_place: bool) -> MotionBundle:
        """For a writer. In place, it loses its steady travel, turn and rise, and keeps its sway about them."""
        qpos = self.motion.qpos
        if in_place:
            poses = [self._back(pose, frame / self.frames) for frame, pose in enumerate(qpos[:-1])]
            qpos = np.array([*poses, poses[0]])
        return replace(self.motion, qpos=qpos, in_place=in_place, extras=self.description(in_place=in_place))

    def description(self, *, in_place: bool, scale: float = 1) -> dict[str, Any]:
        """As JSON, for a character of that size. Contacts are shares of the clip, which hold at any frame rate."""
        velocity = self.velocity.real, self.velocity.imag, self.stride.rise / self.seconds
        return {
            "loop": True,
            "in_place": in_place,
            "velocity": {
                way: round(scale * speed, 4) + 0.0
                for way, speed in zip(("forward", "left", "up"), velocity, strict=True)
            },
            "turn_rate": round(math.degrees(self.stride.turn) / self.seconds, 2),
            "foot_contacts": {
                side: (spans(planted) / self.frames).round(4).tolist()
                for side, planted in zip(SIDES, self.contacts.T, strict=True)
            },
        }

    def __str__(self) -> str:
        turn, shift, rise = self.stride
        doings = []
        if shift:
            way = _WAYS[round(cmath.phase(self.velocity) / (math.pi / 2))]
            doings.append(f"{abs(self.velocity):.2f} m/s {way}")
        if turn:
            doings.append(
                f"turns {'left' if turn > 0 else 'right'} at {abs(math.degrees(turn)) / self.seconds:.0f} degrees/s"
            )
        if rise:
            doings.append(f"{'climbs' if rise > 0 else 'descends'} {abs(rise):.2f} m")
        steps = int((self.contacts & ~np.roll(self.contacts, 1, 0)).sum())
        doings = [*(doings or ["on the spot"]), f"{steps or 'no'} step{'s' * (steps != 1)}"]
        return f"{self.frames} frames, {', '.join(doings)}; closed a gap of {100 * self.gap:.1f} cm"


def _arc(turn: float, share: Array) -> Array:
    """Where a path of length one that sets off along +X and turns evenly has got to, after that share of it."""
    return np.asarray(share * np.sinc(turn * share / (2 * np.pi)) * np.exp(0.5j * turn * share))


def _steady_path(places: Array, turn: float) -> tuple[complex, complex]:
    """The origin and the travel in  places = origin + travel arc + sway,  with the least sway that repeats."""
    terms = np.column_stack([np.ones(len(places)), _arc(turn, np.linspace(0, 1, len(places))), places])
    ends = _ENDS_WEIGHT * (terms[-1] - cmath.rect(1, turn) * terms[0])
    rows = np.vstack([terms, ends])
    origin, travel = np.linalg.lstsq(rows[:, :2], rows[:, 2])[0].tolist()
    return origin, travel


def _centred(body: Body, qpos: Array) -> tuple[Array, Stride]:
    """The cycle moved so that its steady path sets off from the origin, and its stride from there."""
    share = np.linspace(0, 1, len(qpos))
    seconds = (len(qpos) - 1) / CONTROL_HZ
    headings, places = np.unwrap(quat_heading(qpos[:, 3:7])), qpos[:, :2] @ [1, 1j]
    turn = float(headings[-1] - headings[0])
    facing = float((headings - turn * share).mean())
    # A whole spin leaves the body facing as it did, so it is part of the pose.
    if abs(drift := math.remainder(turn, math.tau)) < min(_LEAST_TURN * seconds, _MOST_DRIFT):
        turn, facing = 0, facing + drift / 2
    origin, travel = _steady_path(places, turn)
    if abs(travel) < _LEAST_SPEED * body.scale * min(seconds, 2):
        origin, travel = complex(places.mean()), 0j
    elif abs(skew := math.remainder(cmath.phase(travel) - facing, math.pi / 2)) < _LEAST_SKEW:
        facing += skew
    lows = underside(body, qpos)
    rise = float(qpos[-1, 2] - qpos[0, 2])
    rise *= min(abs(rise), abs(lows[-1] - lows[0])) >= _LEAST_RISE
    floor = float((lows - rise * share).min())
    floor *= abs(floor) >= _LEAST_RISE
    stride = Stride(turn, travel * cmath.rect(1, -facing) * complex(_arc(turn, np.ones(()))), float(rise))
    return carried(body, qpos, origin, -facing, 0j, -floor), stride


def make_loop(motion: MotionBundle) -> Loop:
    """Close the motion's best cycle. Raises InputError if it has none."""
    body = motion.body
    first, last, gap = find_cycle(body, motion.qpos, motion.first_frame)
    qpos, stride = _centred(body, motion.qpos[first : last + 1])
    closed = close_cycle(body, qpos, stride)
    return Loop(replace(motion, qpos=closed, first_frame=motion.first_frame + first, loop=True), stride, gap)
