"""Edits a motion for a game: trims it, closes one cycle into a loop, and takes out its travel."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError

if TYPE_CHECKING:
    from maskmime.motion.writers.bundle import MotionBundle

Trim = tuple[float, float]

_END_MARGIN = 2
"""Frames by which a trim may pass the end: a clip's stated length is often more than the time of its last frame."""
_WORLD_POSES = ("qpos", "object_pos", "object_quat", "character_pos", "character_quat")
_EACH_FRAME = ("qvel", "ref_qpos", "ref_body_pos", *_WORLD_POSES)
_EACH_STEP = ("ctrl", "push", "character_push", "eq_active")
_LABELS = ("caption", "split", "kind")


def check_trim(trim: Trim | None, frames: int = 0) -> None:
    """Refuse times that cut nothing out of a motion of so many frames, or with 0 of any motion."""
    if trim is None:
        return
    if np.shape(trim) != (2,) or np.asarray(trim).dtype.kind not in "iuf":
        raise InputError(f"--trim takes two times in seconds, not {trim!r}")
    start, end = trim
    flag = f"--trim {start:g} {end:g}"
    if not (0 <= start < end and math.isfinite(end * CONTROL_HZ)):
        raise InputError(f"{flag}: give two times in seconds, FROM at 0 or later and TO after it")
    first, last = round(start * CONTROL_HZ), round(end * CONTROL_HZ)
    if first == last:
        raise InputError(f"{flag}: keeps under two frames; set the times at least 1/{CONTROL_HZ} s apart")
    if frames and (first >= frames - 1 or last >= frames + _END_MARGIN):
        raise InputError(f"{flag}: passes the motion's end; its times run from 0 to {(frames - 1) / CONTROL_HZ:.4g} s")


def edit(
    motion: "MotionBundle", *, trim: Trim | None = None, loop: bool = False, in_place: bool = False
) -> tuple["MotionBundle", str]:
    """The motion after these edits, in this order, and a note on its loop."""
    check_trim(trim, len(motion.qpos))
    if trim is not None:
        first, last = (round(time * CONTROL_HZ) for time in trim)
        motion = _trimmed(motion, first, min(last, len(motion.qpos) - 1))
    if not loop and not in_place:
        return motion, ""
    # These need SciPy, which takes a while to import.
    from maskmime.motion.game_clips.loops import make_loop
    from maskmime.motion.game_clips.travel import without_travel

    # It is no longer what was simulated, nor in its scene.
    motion = replace(motion, arrays={key: motion.arrays[key] for key in _LABELS if key in motion.arrays})
    if not loop:
        return replace(motion, qpos=without_travel(motion.body, motion.qpos), in_place=True), ""
    cycle = make_loop(motion)
    return cycle.bundle(in_place=in_place), f"loop of {cycle.span}: {cycle}"


def _trimmed(motion: "MotionBundle", first: int, last: int) -> "MotionBundle":
    """Frames `first` to `last`. Those of a take are still steps of its simulation, and replay."""
    arrays = dict(motion.arrays)
    for keys, end in ((_EACH_FRAME, last + 1), (_EACH_STEP, last)):
        arrays |= {key: np.atleast_1d(arrays[key])[first:end] for key in keys if key in arrays}
    if "goal_marks" in arrays:
        marks = arrays["goal_marks"] - [0, first, first, 0, 0, 0]
        arrays["goal_marks"] = marks[(marks[:, 2] >= 0) & (marks[:, 1] <= last - first)]
    if "segment_seconds" in arrays:
        arrays |= _trimmed_segments(arrays, first / CONTROL_HZ, last / CONTROL_HZ)
    return replace(motion, qpos=motion.qpos[first : last + 1], arrays=arrays, first_frame=motion.first_frame + first)


def _trimmed_segments(arrays: Mapping[str, Any], start: float, end: float) -> dict[str, Any]:
    seconds = arrays["segment_seconds"].clip(start, end) - start
    kept = seconds[:, 0] < seconds[:, 1]
    return {"segment_captions": arrays["segment_captions"][kept], "segment_seconds": seconds[kept]}
