"""Goals as points and arrows, for a take to carry and a video to draw."""

import math
from collections.abc import Sequence

import numpy as np

from maskmime.control.commands.base import Command, PathCommand, PoseCommand, SteerCommand, TrackCommand
from maskmime.control.spec import KEYFRAME_HORIZON, PLANAR
from maskmime.geometry.rotations import Array
from maskmime.motion.writers.bundle import JOINT_MARK, PATH_MARK, STEER_MARK
from maskmime.world.terrain import Terrain

_MOST_DOTS = 300
_MOST_FOLLOWED = 6
_LINGER = 8


def _marks(cue: Command, terrain: Terrain) -> Array | list[tuple[float, ...]]:
    if isinstance(cue, SteerCommand):
        velocity = cue.command()[0]
        return [(STEER_MARK, cue.start, cue.end - 1, velocity.real, velocity.imag, 0)]
    if isinstance(cue, PathCommand):
        times = range(cue.start, cue.end + 1, max(5, math.ceil((cue.end - cue.start) / _MOST_DOTS)))
        dots = ((cue.position(time), cue.height(time) or 0.01) for time in times)
        return [(PATH_MARK, cue.start, cue.end, at.real, at.imag, z + float(terrain.height(at))) for at, z in dots]
    if isinstance(cue, PoseCommand):
        first = max(cue.start, cue.arrival - KEYFRAME_HORIZON)
        return [(JOINT_MARK, first, cue.end + _LINGER, *point) for point in cue.in_world(terrain)[cue.mask[PLANAR]]]
    if not isinstance(cue, TrackCommand):
        return []
    links = np.flatnonzero(cue.mask[PLANAR])
    points = cue.asked_positions[1:, links if len(links) <= _MOST_FOLLOWED else []]
    frames = np.repeat(np.arange(cue.start + 1, cue.end + 1), points.shape[1])
    return np.column_stack([np.full(len(frames), JOINT_MARK), frames, frames, points.reshape(-1, 3)])


def goal_marks(cues: Sequence[Command], terrain: Terrain) -> Array:
    return np.concatenate([np.zeros((0, 6)), *(np.reshape(_marks(cue, terrain), (-1, 6)) for cue in cues)])
