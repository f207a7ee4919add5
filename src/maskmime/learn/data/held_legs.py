"""Made-up sources in which a leg stays lifted. The clips have many kicks, and few such balances."""

from collections.abc import Sequence

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import Clip
from maskmime.motion.editing import ankles_of
from maskmime.motion.timing import poses_at

_MOST_POSES = 400
_HELD_FRAMES = 75
_SPAN = 3
"""Frames of a clip, which are drawn out over those."""


def held_legs(body: Body, clips: Sequence[Clip], rng: np.random.Generator) -> list[Array]:
    """In pairs: with the left leg up, and its mirror image."""
    spans = [clip.qpos[start : start + _SPAN] for clip in clips for start in range(0, len(clip.qpos) - _SPAN, 6)]
    if not spans:
        return []
    poses = np.array([span[0] for span in spans])
    heights = ankles_of(body, poses)[..., 2] / body.scale
    on_one_leg = (heights.min(0) < 0.2) & (poses[:, 2] > 0.8 * body.scale)
    chance = on_one_leg * (heights.max(0) - 0.25).clip(0, 0.4) ** 2
    if not (count := min(_MOST_POSES, int(np.count_nonzero(chance)))):
        return []
    motions = []
    for index in rng.choice(len(poses), count, replace=False, p=chance / chance.sum()):
        qpos = poses_at(body, spans[index], np.linspace(0, _SPAN - 1, _HELD_FRAMES))
        motions += [qpos, body.mirrored(qpos)][:: 1 if heights[0, index] > heights[1, index] else -1]
    return motions
