"""Decides where in a clip to search, and how widely: when the character strays, it backs up and uses more copies."""

import math
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.weights import has_graph
from maskmime.control.rollout.runner import Recording, clip_starts, unstable
from maskmime.control.rollout.search.beam import SEGMENT_FRAMES, Beam, Reference, Segment
from maskmime.control.rollout.search.detour import FRAMES_AFTER, FRAMES_BEFORE, Detour, is_caught
from maskmime.control.rollout.search.learning_control import corrected_clip
from maskmime.control.rollout.search.rejoining import rejoin
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world import World

Progress = Callable[[float], None]
"""Is told what share of the clip is done."""

DEFAULT_EFFORT = 1.0
MAX_EFFORT = 16


class _Level(NamedTuple):
    copies: int
    """At an effort of one."""
    spread: float
    tolerance: float
    """The error past which the next level is tried, in metres."""
    back: int
    """The frames before that error from which this level then searches."""


_LEVELS = (
    _Level(1, 0.0, 0.016, 0),
    _Level(12, 0.12, 0.035, 12),
    _Level(32, 0.4, 0.08, 16),
    _Level(96, 0.9, 0.2, 28),
    _Level(320, 1.1, np.inf, 40),
)
_TRIAL_RUNS = 3
"""At an effort of one or more."""
_WORST_SHARE = 0.3
"""The worst joint's error, times this, counts as a mean error."""
_CALM = 0.8
"""The share of a level's tolerance under which the search may drop to that level."""
_DETOUR_FROM = 2
"""The least level at which a caught limb is looked for. A detour has as many copies."""
_DETOUR_TRIES = 3
"""In one place."""
_LOST_AT = 0.45
_RETRIES = (48, 72, 96)
"""The frames to back up, each time that the widest search loses the clip in one place."""
_HANDOVER = 40
"""The frames before a loss at which the controller takes over."""
_COPIES_A_FRAME = 450
"""The budget at an effort of one. It counts simulated frames, so that a take does not depend on a machine's speed."""
_SPARE_FRAMES = 3 * CONTROL_HZ
_RESERVE = 0.2
"""Of each later frame's budget, which an earlier one may not spend."""


def check_effort(effort: float) -> float:
    if isinstance(effort, bool) or not isinstance(effort, Real) or not 0 <= float(effort) <= MAX_EFFORT:
        raise InputError(f"the effort must be a number from 0 to {MAX_EFFORT}, not {effort!r}")
    return float(effort)


class _Step(NamedTuple):
    """The beam at the end of a segment, and the level that found it."""

    kept: list[Segment]
    level: int


class _Search:
    def __init__(self, body: Body, clip: Array, weights: str | Path | None, world: World, effort: float) -> None:
        self.body = body
        self.clip = clip
        self.weights = weights
        self.world = world
        self.effort = effort
        runs = math.ceil(_TRIAL_RUNS * min(effort, 1))
        self.reference = Reference.of(body, clip, corrected_clip(body, clip, weights, world, runs))
        self.policy = OnnxPolicy(weights, "tracker", body)
        self.rng = np.random.default_rng(0)
        self.beams: dict[int, Beam] = {}
        self.detour: Detour | None = None
        self.budget = effort * _COPIES_A_FRAME * (len(clip) + _SPARE_FRAMES)
        self.least_levels = np.zeros(len(clip), int)
        self.losses: list[int] = []
        """The frames at which the widest search has lost the clip."""
        self.catches: list[int] = []
        """Those at which it has looked for a detour."""
        alone = self._beam(0)
        alone.qpos[:], alone.qvel[:] = clip_starts(body, [clip], world)
        simulator = alone.simulator
        ctrl = np.zeros((0, simulator.sizes[2]))
        start = Segment(None, 0, simulator.qpos.copy(), simulator.qvel.copy(), ctrl, np.zeros((3, len(body.names), 3)))
        self.steps = [_Step([start], 0)]
        """The recent ones, to which the search can back up."""

    @property
    def best(self) -> Segment:
        return self.steps[-1].kept[0]

    def _copies(self, level: int) -> int:
        return max(1, round(_LEVELS[level].copies * self.effort)) if level else 1

    def _beam(self, level: int) -> Beam:
        if level not in self.beams:
            copies = self._copies(level)
            spread = _LEVELS[level].spread
            self.beams[level] = Beam(self.body, self.reference, self.policy, self.world, copies, spread, self.rng)
        return self.beams[level]

    def _affords(self, level: int, frames: int) -> bool:
        reserve = _RESERVE * self.effort * _COPIES_A_FRAME * (len(self.clip) - self.best.end)
        spent = sum(beam.simulated for beam in (*self.beams.values(), self.detour) if beam)
        return self._copies(level) > 1 and self._copies(level) * frames <= self.budget - spent - reserve

    def _next_level(self) -> int:
        strayed = _strayed(self.best)
        wanted = next(index for index, level in enumerate(_LEVELS) if strayed <= _CALM * level.tolerance)
        level = max(min(wanted, self.steps[-1].level), int(self.least_levels[self.best.end]))
        while level and not self._affords(level, CONTROL_HZ):
            level -= 1
        return level

    def _back_up(self, frames: int, level: int) -> None:
        """By up to so many frames, but not into what was searched at this level or a wider one."""
        frame = self.best.end - frames
        while len(self.steps) > 1 and self.best.end > frame and self.steps[-1].level < level:
            self.steps.pop()

    def step(self) -> None:
        level = self._next_level()
        if not (kept := self._beam(level).advance(self.steps[-1].kept)):
            raise unstable(self.best.end)
        self.steps.append(_Step(kept, level))
        del self.steps[: -(max(_RETRIES) + _HANDOVER) // SEGMENT_FRAMES]
        end = self.best.end
        wider = level + 1
        if level >= _DETOUR_FROM and is_caught(self.best) and self._take_detour():
            return
        if _strayed(self.best) > _LEVELS[level].tolerance and self._affords(wider, 2 * _LEVELS[wider].back):
            self._back_up(_LEVELS[wider].back, wider)
            span = self.least_levels[self.best.end : end]
            np.maximum(span, wider, out=span)
        elif self.best.error > _LOST_AT:
            self._after_loss(end)

    def _take_detour(self) -> bool:
        """Return whether one was found."""
        caught = self.best
        if sum(abs(frame - caught.end) < FRAMES_AFTER for frame in self.catches) >= _DETOUR_TRIES:
            return False
        self.catches.append(caught.end)
        earlier = [step for step in self.steps if step.kept[0].end <= caught.end - FRAMES_BEFORE] or self.steps[:1]
        if self.detour is None:
            copies = self._copies(_DETOUR_FROM)
            self.detour = Detour(self.body, self.reference, self.policy, self.world, copies, self.rng)
        if not (found := self.detour.find(earlier[-1].kept[0], caught)):
            return False
        self.steps = [*earlier, _Step([found], _DETOUR_FROM + 1)]
        return True

    def _after_loss(self, end: int) -> None:
        widest = len(_LEVELS) - 1
        tries = sum(abs(frame - end) < 2 * CONTROL_HZ for frame in self.losses)
        self.losses.append(end)
        if tries < len(_RETRIES) and self._affords(widest, _RETRIES[tries] + CONTROL_HZ):
            self._back_up(_RETRIES[tries], widest + 1)
            self.least_levels[self.best.end : end] = widest
        elif has_graph(self.weights, "controller", self.body):
            self._back_up(_HANDOVER, widest + 1)
            self.steps = [_Step([rejoin(self.body, self.clip, self.best, end, self.weights, self.world)], widest)]


def _strayed(segment: Segment) -> float:
    return max(segment.error, _WORST_SHARE * segment.worst)


def search_clip(
    body: Body,
    clip: Array,
    weights: str | Path | None,
    world: World,
    effort: float = DEFAULT_EFFORT,
    progress: Progress | None = None,
) -> Recording:
    """One unbroken simulation of the whole clip, which must already lie on the world's ground."""
    search = _Search(body, clip, weights, world, effort)
    furthest = 0
    while search.best.end < len(clip) - 1:
        search.step()
        furthest = max(furthest, search.best.end)
        if progress:
            progress(furthest / (len(clip) - 1))
    return search.best.recording()
