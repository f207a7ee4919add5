"""Where an adapted part's motion comes from: a clip that repeats, or the generator."""

import copy
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body, Robot, humanoid
from maskmime.control.parts import chosen, links_of, part_links
from maskmime.control.spec import BLEND_FRAMES
from maskmime.control.text.sources import Source
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    heading,
    inverse,
    matrix_to_quat,
    quat_to_matrix,
    slerp,
    wrap_angle,
)
from maskmime.motion.clip import follower


@cache
def _tops(body: Body) -> list[int]:
    """Each part's first link, with parents before children."""
    return sorted(links[0] for links in part_links(body))


def _in_heading_frame(body: Body, rotations: Array, link: int) -> Array:
    """One link's rotations [T, 3, 3], from those of `Poses`."""
    if not link or link in _tops(body):
        return rotations[:, link]
    return np.asarray(_in_heading_frame(body, rotations, body.parents[link]) @ rotations[:, link])


class Poses(NamedTuple):
    """A motion without its place in the world, in a form in which the parts of several can be put together."""

    rotations: Array
    """[T, B, 3, 3]: the root's and each part's first link's in the heading frame, and the others' in their parents."""
    roots: Array
    """[T, 4]: the root's height; and its step ahead, its step to the left and its turn on the way to the next frame."""
    angles: Array
    """[T, H]: a robot's hinges. Of its rotations, only the root's count."""

    @classmethod
    def of(cls, body: Body, qpos: Array, following: Array) -> "Poses":
        """From poses [T, nq], and the pose that follows each."""
        rotations = body.local_rotations(qpos)
        facings = heading(rotations[:, 0])
        rotations[:, 0] = about_axis(2, -facings) @ rotations[:, 0]
        for top in _tops(body):
            rotations[:, top] = _in_heading_frame(body, rotations, body.parents[top]) @ rotations[:, top]
        steps = (following[:, :2] - qpos[:, :2]) @ [1, 1j] * np.exp(-1j * facings)
        turns = wrap_angle(heading(quat_to_matrix(following[:, 3:7])) - facings)
        return cls(
            rotations,
            np.column_stack([qpos[:, 2], steps.real, steps.imag, turns]),
            qpos[:, 3 + body.quat_address.size :].astype(float),
        )

    def take_from(self, body: Body, other: "Poses", links: list[int], share: Array) -> None:
        """Move these links, frame by frame, that share [T] of the way to the other's. The root brings its travel."""
        own, others = self.rotations[:, links], other.rotations[:, links]
        self.rotations[:, links] = others if share.min() == 1 else slerp(own, others, share[:, None])
        hinges = np.isin(body.hinge_links, links)
        self.angles[:, hinges] += (other.angles - self.angles)[:, hinges] * share[:, None]
        if 0 in links:
            self.roots[:] += (other.roots - self.roots) * share[:, None]

    def qpos(self, body: Body) -> Array:
        """[T, nq], each at the origin and facing 0."""
        if len(body.hinge_links):
            return np.hstack([self.roots[:, :1] * [0, 0, 1], matrix_to_quat(self.rotations[:, 0]), self.angles])
        rotations = self.rotations.copy()
        for top in _tops(body):
            rotations[:, top] = inverse(_in_heading_frame(body, self.rotations, body.parents[top])) @ rotations[:, top]
        return np.hstack([self.roots[:, :1] * [0, 0, 1], matrix_to_quat(rotations).reshape(len(rotations), -1)])

    def shifted(self, start: "Poses", end: "Poses", share: Array) -> "Poses":
        """With that share [T] of the difference from one single pose to another added."""
        gap = slerp(np.eye(3), inverse(start.rotations) @ end.rotations, share[:, None])
        others = (
            own + (to - since) * share[:, None] for own, since, to in zip(self[1:], start[1:], end[1:], strict=True)
        )
        return Poses(self.rotations @ gap, *others)


MotionStream = Callable[[int, int], Poses]
"""Gives, from a first frame that never decreases, a number of frames."""
StreamFactory = Callable[[Array], MotionStream]
"""Starts a stream for a character that has this pose."""

_FORESIGHT = 4
"""Frames for which a difference in velocity is taken to last, when two moments of a clip are compared."""


def _return_frame(body: Body, qpos: Array, links: Array) -> int:
    """The frame of the clip's first second, and first third, in which these links move most as they do at its end."""
    head = qpos[: min(CONTROL_HZ, (len(qpos) - 1) // 3) + 2]
    tail = qpos[-2:]
    early, late = (body.local_rotations(rows)[:, links] for rows in (head, tail))
    gaps = np.square(early[:-1] - late[1]) + np.square(_FORESIGHT * (np.diff(early, axis=0) - np.diff(late, axis=0)))
    return int(gaps.sum((1, 2, 3)).argmin())


def clip_stream(body: Body, qpos: Array, parts: Sequence[str]) -> StreamFactory:
    """The clip as it is, and then again and again, with the gap at each seam eased away."""
    links = links_of(body, chosen(body, parts))
    last = len(qpos) - 1
    links[0] = False
    back = _return_frame(body, qpos, links)
    start, end = Poses.of(body, qpos[[back]], qpos[[back + 1]]), Poses.of(body, qpos[-1:], qpos[-1:])
    end.roots[:, 1:] = Poses.of(body, qpos[-2:-1], qpos[-1:]).roots[:, 1:]

    def frames_from(first: int, count: int) -> Poses:
        frames = np.arange(first, first + count)
        again = frames >= last
        along = (frames - last) % (last - back)
        rows = np.where(again, back + along, frames)
        poses = Poses.of(body, qpos[rows], qpos[rows + 1])
        share = again * smoothstep(1 - along / min(BLEND_FRAMES, last - back))
        return poses.shifted(start, end, share) if share.any() else poses

    return lambda pose: frames_from


class _Retargeting:
    """A stream of the humanoid's motion, carried onto a robot as it is asked for."""

    def __init__(self, robot: Robot, stream: Source) -> None:
        self._stream = stream
        self._follower = follower(robot)
        self._first = 0
        self._held = np.zeros((0, len(robot.standing)))

    def frames(self, first: int, count: int) -> Array:
        done = self._first + len(self._held)
        if first + count > done:
            self._held = np.vstack([self._held, self._follower.follow(self._stream.frames(done, first + count - done))])
        self._first, self._held = first, self._held[first - self._first :]
        return self._held[:count]


def text_stream(body: Body, unbegun: Source) -> StreamFactory:
    def start(pose: Array) -> MotionStream:
        stream = copy.copy(unbegun)
        # The generator knows only the humanoid's poses, so for a robot it begins from standing.
        stream.begin(humanoid().standing if isinstance(body, Robot) else pose)
        source = _Retargeting(body, stream) if isinstance(body, Robot) else stream

        def frames_from(first: int, count: int) -> Poses:
            qpos = source.frames(first, count + 1)
            return Poses.of(body, qpos[:-1], qpos[1:])

        return frames_from

    return start
