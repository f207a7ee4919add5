"""Finds where clips sit down and stand up, and fits that to a seat of any height."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.captions.moments import LocalMotion
from maskmime.motion.editing import ankles_of, blended, carried, with_ankles
from maskmime.motion.signals import smooth
from maskmime.motion.timing import poses_at

_ABOVE_SEAT = 0.135
_STANDING_PELVIS, _SEATED_PELVIS = 0.92, 0.76
_FRAMES, _SETTLING = 42, 18


class Descent(NamedTuple):
    qpos: Array
    """From standing to seated, ending at the origin and facing +X."""
    reversed: bool
    """The clip shows it backwards, as standing up."""
    flaws: float
    """Zero for a plain one: straight down, on still feet, into an even and upright pose."""


def _descents(body: Body, qpos: Array, *, backwards: bool) -> Iterator[Descent]:
    figure = LocalMotion(body, qpos)
    height, speed = qpos[:, 2], norm(np.gradient(smooth(qpos[:, :3], 2), axis=0)) * CONTROL_HZ
    feet_ahead = (figure["left_ankle"] + figure["right_ankle"])[:, 0] / 2
    seated = np.flatnonzero((height < _SEATED_PELVIS) & (speed < 0.08) & (feet_ahead > 0.15))
    for start in np.flatnonzero((height[:-1] > _STANDING_PELVIS) & (height[1:] <= _STANDING_PELVIS)).tolist():
        later = seated[seated > start]
        if len(later) and 10 < later[0] - start < 3 * CONTROL_HZ and start >= 8:
            rows = slice(start - 8, min(later[0] + 8, len(qpos)))
            last, joints = rows.stop - 1, figure.joints[rows]
            lopsided = norm(joints - joints[:, body.mirror_map] * [1, -1, 1]).mean()
            stepping = np.ptp(ankles_of(body, qpos[rows]), axis=1).sum()
            flaws = 4 * lopsided + 0.5 * stepping + np.ptp(figure.facing[rows]) + 2 * abs(figure["head"][last, 0] - 0.1)
            moved = carried(body, qpos[rows], figure.place[last], -figure.facing[last], 0j)
            yield Descent(moved, backwards, float(flaws + 2 * abs(height[last] - 0.6)))


def find_descents(body: Body, qpos: Array) -> list[Descent]:
    if len(qpos) < CONTROL_HZ:
        return []
    return [*_descents(body, qpos, backwards=False), *_descents(body, qpos[::-1], backwards=True)]


def seated_pelvis(seat_height: float) -> float:
    """On a high seat the thighs slope down, and it is they that rest on its edge."""
    return seat_height + _ABOVE_SEAT + 0.35 * max(0, seat_height - 0.45)


def fit_descent(body: Body, descent: Array, seat_height: float, stance: float) -> Array:
    """From standing at ease, `stance` metres in front of the origin, to sitting there on a seat of this height."""
    qpos = poses_at(
        body, descent, np.minimum(np.linspace(0, 1 + _SETTLING / _FRAMES, _FRAMES + _SETTLING), 1) * (len(descent) - 1)
    )
    standing, frames = body.placed(body.standing, np.eye(3), np.array([stance, 0, 0])), np.arange(len(qpos))
    down = ((qpos[0, 2] - qpos[:, 2]) / (qpos[0, 2] - qpos[-1, 2])).clip(0, 1)[:, None]
    qpos[:, :3] += (standing[:3] - qpos[0, :3]) * (1 - down) + [0, 0, seated_pelvis(seat_height) - qpos[-1, 2]] * down
    qpos = blended(body, standing, qpos, smoothstep(frames, -3, 10))
    upright = qpos[-1].copy()
    trunk = body.quat_address[[0, *body.indices(*body.parts["torso"])]]
    upright[trunk] = body.standing[trunk]
    qpos = blended(body, qpos, upright, 0.7 * smoothstep(frames, _FRAMES - 10, len(frames) - 2))
    feet = body.indices(*body.soles)
    rotations = body.kinematics(qpos)[1]
    rotations[:, feet] = body.kinematics(standing)[1][feet]
    return with_ankles(body, body.qpos_from(qpos[:, :3], rotations), ankles_of(body, standing)[:, None])
