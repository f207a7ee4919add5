"""For each gesture, the clips' clearest example, made into a loop at the origin."""

from collections.abc import Sequence

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.moments import RULES, Occurrence, gesture_moments
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES
from maskmime.motion.clip import Clip
from maskmime.motion.editing import from_standing, looped


def clearest_moments(body: Body, clips: Sequence[Clip]) -> dict[str, tuple[Clip, Occurrence]]:
    best: dict[str, tuple[Clip, Occurrence]] = {}
    for clip in clips:
        for moment in gesture_moments(body, clip):
            if moment.name not in best or moment.merit > best[moment.name][1].merit:
                best[moment.name] = clip, moment
    return best


def gesture_loops(body: Body, clips: Sequence[Clip]) -> dict[int, Array]:
    """`LOOP_FRAMES` of `qpos`, by index in `GESTURES`, for those that the clips show."""
    loops = {}
    best = clearest_moments(body, clips)
    for index, gesture in enumerate(GESTURES):
        if gesture.action in best:
            clip, moment = best[gesture.action]
            qpos = clip.qpos[moment.start : moment.end + 1]
            qpos = body.mirrored(qpos) if moment.mirrored != gesture.mirrored else qpos
            if RULES[gesture.action].sustained or gesture.part != "whole":
                loops[index] = np.resize(looped(body, qpos), (LOOP_FRAMES, qpos.shape[1]))
            else:
                rest = np.tile(body.standing, (LOOP_FRAMES - len(qpos), 1))
                loops[index] = np.concatenate([rest[:6], from_standing(body, qpos, (len(qpos) - 40) // 3), rest[6:]])
    return loops
