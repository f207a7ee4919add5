"""Where an adapted part's motion comes from: a clip that repeats, or the generator."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body, Robot, humanoid
from maskmime.control.adaptation.poses import Poses
from maskmime.control.generator import Stream
from maskmime.control.parts import chosen, links_of
from maskmime.control.spec import BLEND_FRAMES
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import follower

MotionStream = Callable[[int, int], Poses]
"""Gives, from a first frame that never decreases, a number of frames."""
StreamFactory = Callable[[Array], MotionStream]
"""Starts a reel for a character that has this pose."""

_FORESIGHT = 4
"""Frames for which a difference in velocity is taken to last, when two moments of a clip are compared."""


def eased(share: Array) -> Array:
    share = share.clip(0, 1)
    return np.asarray(share * share * (3 - 2 * share))


def _return_frame(body: Body, qpos: Array, links: Array) -> int:
    """The frame of the clip's first second, and first third, in which these links move most as they do at its end."""
    head, tail = qpos[: min(CONTROL_HZ, (len(qpos) - 1) // 3) + 2], qpos[-2:]
    early, late = (body.local_rotations(rows)[:, links] for rows in (head, tail))
    gaps = np.square(early[:-1] - late[1]) + np.square(_FORESIGHT * (np.diff(early, axis=0) - np.diff(late, axis=0)))
    return int(gaps.sum((1, 2, 3)).argmin())


def clip_feed(body: Body, qpos: Array, parts: Sequence[str]) -> StreamFactory:
    """The clip as it is, and then again and again, with the gap at each seam eased away."""
    links, last = links_of(body, chosen(body, parts)), len(qpos) - 1
    links[0] = False
    back = _return_frame(body, qpos, links)
    start, end = Poses.of(body, qpos[[back]], qpos[[back + 1]]), Poses.of(body, qpos[-1:], qpos[-1:])
    end.roots[:, 1:] = Poses.of(body, qpos[-2:-1], qpos[-1:]).roots[:, 1:]

    def reel(first: int, count: int) -> Poses:
        frames = np.arange(first, first + count)
        again, along = frames >= last, (frames - last) % (last - back)
        rows = np.where(again, back + along, frames)
        poses = Poses.of(body, qpos[rows], qpos[rows + 1])
        share = again * eased(1 - along / min(BLEND_FRAMES, last - back))
        return poses.shifted(start, end, share) if share.any() else poses

    return lambda pose: reel


class _Retargeting:
    """A stream of the humanoid's motion, carried onto a robot as it is asked for."""

    def __init__(self, robot: Robot, stream: Stream) -> None:
        self._stream, self._follower = stream, follower(robot)
        self._first, self._held = 0, np.zeros((0, len(robot.standing)))

    def frames(self, first: int, count: int) -> Array:
        done = self._first + len(self._held)
        if first + count > done:
            self._held = np.vstack([self._held, self._follower.follow(self._stream.frames(done, first + count - done))])
        self._first, self._held = first, self._held[first - self._first :]
        return self._held[:count]


def text_feed(body: Body, unbegun: Stream) -> StreamFactory:
    def feed(pose: Array) -> MotionStream:
        stream = copy.copy(unbegun)
        # The generator knows only the humanoid's poses, so for a robot it begins from standing.
        stream.begin(humanoid().standing if body.is_robot else pose)
        source = _Retargeting(body, stream) if isinstance(body, Robot) else stream

        def reel(first: int, count: int) -> Poses:
            qpos = source.frames(first, count + 1)
            return Poses.of(body, qpos[:-1], qpos[1:])

        return reel

    return feed
