"""Finds the stretch of a motion that comes nearest to repeating."""

from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.geometry.frames import quat_heading, to_heading_frame
from maskmime.geometry.rotations import Array, dot, norm
from maskmime.motion.signals import smooth

SHORTEST = round(0.4 * CONTROL_HZ)
LONGEST = 8 * CONTROL_HZ
_VELOCITY_SECONDS = 0.1
"""A difference in velocity counts as the distance that it would make in this time."""

# Distances between two moments are the root mean square over the joints, in metres at the humanoid's size.
_WIDEST_GAP = 0.1
_WIDEST_SHARE = 0.4
"""Of a cycle's range, which is how far it gets from its first moment."""
_SMALL_GAP = 0.01
"""Gaps much under this are as good as none."""
_STILL = 0.035
"""The range under which a body is idle."""

_SAME_RANGE = 0.8
_SAME_COST = 2.0
"""A shorter cycle wins over the best if it has that share of its range, at no more than this multiple of its cost."""
_IDLE_FRAMES = 2 * CONTROL_HZ
_IDLE_SHARE = 0.6
_IDLE_RADIUS = 0.25
"""An idle is still for that share of its time, and its pelvis stays within this many metres of where it began."""


class Cycle(NamedTuple):
    """Two frames that are nearly one pose."""

    first: int
    last: int
    gap: float
    """The distance between them."""


def _features(body: Body, qpos: Array) -> Array:
    """[T, F]: the joints' places about the root, and their velocities, whichever way the body faces."""
    positions = smooth(body.kinematics(qpos)[0], 1) / body.scale
    headings = quat_heading(qpos[:, 3:7])
    ahead = np.gradient(positions, axis=0) * (CONTROL_HZ * _VELOCITY_SECONDS)
    places = to_heading_frame(positions, positions[:, 0], headings)
    moves = to_heading_frame(ahead, np.zeros((len(qpos), 3)), headings)
    return np.asarray(np.concatenate([places, moves], 1).reshape(len(qpos), -1) / np.sqrt(len(body.names)))


def _jolts(body: Body, qpos: Array) -> Array:
    """How much the joints' velocities change at each frame, as a distance [T]. A seam hides where it is low."""
    changes = np.diff(body.kinematics(qpos)[0], 2, 0) * (CONTROL_HZ * _VELOCITY_SECONDS / body.scale)
    return np.pad(np.sqrt(dot(changes, changes).mean(1)), 1, "edge")


class _Candidate(NamedTuple):
    cycle: Cycle
    cost: float
    range: float


def find_cycle(body: Body, qpos: Array, first_frame: int = 0) -> Cycle:
    """The shortest of the cycles that close best for how much they move; or of an idle, the stretch that closes best.

    `first_frame` is added to the times that an error names.
    """
    if len(qpos) <= SHORTEST:
        raise InputError(f"--loop needs at least {SHORTEST / CONTROL_HZ:g} s of motion; give a longer one")
    features, jolts = _features(body, qpos), _jolts(body, qpos)
    ranges = np.zeros(len(qpos))
    moving: list[_Candidate] = []
    idle: list[Cycle] = []
    for length in range(1, min(LONGEST, len(qpos) - 1) + 1):
        gaps = norm(features[length:] - features[:-length])
        ranges = np.maximum(ranges[:-1], gaps)
        closes = (ranges >= _STILL) & (gaps < np.minimum(_WIDEST_GAP, _WIDEST_SHARE * ranges))
        if length >= SHORTEST and closes.any():
            seams = gaps + _SMALL_GAP + (jolts[length:] + jolts[:-length]) / 2
            costs = np.where(closes, seams / np.maximum(ranges, _STILL), np.inf)
            first = int(costs.argmin())
            moving.append(_Candidate(Cycle(first, first + length, float(gaps[first])), costs[first], ranges[first]))
        if (ranges < _STILL).any():
            first = int(np.where(ranges < _STILL, gaps, np.inf).argmin())
            idle.append(Cycle(first, first + length, float(gaps[first])))
    if moving:
        best = min(moving, key=lambda one: one.cost)
        alike = [one for one in moving if one.range >= _SAME_RANGE * best.range and one.cost <= _SAME_COST * best.cost]
        period = [one for one in alike if _length(one.cycle) < 1.5 * _length(alike[0].cycle)]
        return min(period, key=lambda one: one.cost).cycle
    return _idle_cycle(body, qpos, idle, first_frame)


def _length(cycle: Cycle) -> int:
    return cycle.last - cycle.first


def _idle_cycle(body: Body, qpos: Array, idle: list[Cycle], first_frame: int) -> Cycle:
    """`idle` has the best still stretch of each length, from the shortest."""
    longest = _length(idle[-1]) if idle else 0
    stays = norm(qpos[:, :3] - qpos[0, :3]).max() < _IDLE_RADIUS * body.scale
    if stays and longest >= max(SHORTEST, _IDLE_SHARE * min(len(qpos) - 1, LONGEST)):
        return min(idle[min(_IDLE_FRAMES, longest) - 1 : 2 * _IDLE_FRAMES], key=lambda cycle: cycle.gap)
    remedy = "give a longer take of something that repeats, such as a steady walk"
    if longest >= CONTROL_HZ:
        start, end = ((first_frame + frame) / CONTROL_HZ for frame in idle[-1][:2])
        remedy += f", or loop where it holds still with --trim {start:.1f} {np.floor(10 * end) / 10:.1f}"
    seconds = f"{SHORTEST / CONTROL_HZ:g} to {LONGEST / CONTROL_HZ:g} s"
    raise InputError(
        f"--loop found no cycle: the motion never comes back to a pose and speed after {seconds}; {remedy}"
    )
