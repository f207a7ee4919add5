"""What every motion that is made from words offers, and several such motions one after another."""

import copy
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from maskmime.body import humanoid
from maskmime.geometry.rotations import Array, about_axis, heading


class Source(Protocol):
    """An endless motion of the humanoid."""

    @property
    def request(self) -> object:
        """What it does, in words when printed."""

    def begin(self, qpos: Array) -> None:
        """Start again from this pose [nq], moved to the origin and facing 0."""

    def frames(self, first: int, count: int) -> Array:
        """`qpos` [count, nq] at the control rate. Frame 0 is the pose begun from, and `first` never decreases."""


class Chain:
    """Sources in turn, each for so many frames and from the pose in which the last one ended. The final one goes on."""

    def __init__(self, links: Sequence[tuple[Source, int]]) -> None:
        self._links = links
        self.request = ", then ".join(str(source.request) for source, _ in links)
        self.begin(humanoid().standing)

    def begin(self, qpos: Array) -> None:
        self._held = np.zeros((0, len(qpos)))
        self._first = self._next = 0
        self._turn, self._shift = np.eye(3), np.zeros(3)
        self._start(0, qpos)

    def _start(self, link: int, qpos: Array) -> None:
        self._link = link
        self._source = copy.copy(self._links[link][0])
        self._source.begin(qpos)

    def frames(self, first: int, count: int) -> Array:
        body = humanoid()
        while (wanted := first + count - self._first - len(self._held)) > 0:
            left = self._links[self._link][1] - self._next if self._link + 1 < len(self._links) else wanted
            made = body.placed(self._source.frames(self._next, min(wanted, left)), self._turn, self._shift)
            self._held = np.concatenate([self._held, made])
            self._next += len(made)
            if len(made) == left and self._link + 1 < len(self._links):
                self._turn, self._shift = (
                    about_axis(2, heading(body.local_rotations(made[-1])[0])),
                    made[-1, :3] * [1, 1, 0],
                )
                self._start(self._link + 1, made[-1])
                self._next = 1
        self._held, self._first = self._held[first - self._first :], first
        return self._held[:count].copy()
