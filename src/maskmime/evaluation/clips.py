"""Protocols on whole clips: tracking from all joints or a few, and in-betweening."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.base import PoseCommand, TrackCommand
from maskmime.control.rollout.runner import Recording
from maskmime.control.rollout.tracking import LOST_AT, follow_commands, track_clips
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import norm
from maskmime.motion.clip import Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import anywhere


def _score(
    body: Body,
    clips: Sequence[Clip],
    recordings: Sequence[Recording],
    joints: str,
    frames: slice,
    most_mm: float = math.inf,
) -> Result:
    links = body.indices(*body.joint_sets[joints])
    scores: dict[str, Score] = {}
    for clip, recording in zip(clips, recordings, strict=True):
        scores[clip.name] = None
        if not recording.diverged:
            errors = norm(body.kinematics(recording.qpos[frames])[0] - body.kinematics(clip.qpos[frames])[0])
            if errors[:, links].mean(1).max() <= LOST_AT and 1000 * errors[:, links].mean() <= most_mm:
                whole = {} if joints == "full" else {"whole_body_mm": 1000 * errors.mean()}
                scores[clip.name] = {"error_mm": 1000 * errors[:, links].mean()} | whole
    return summarise(scores)


def _scattered(body: Body, clips: Sequence[Clip], world: World) -> list[Clip]:
    """Clip i at a place and heading drawn with seed i, fitted to the ground."""
    # These need SciPy, which takes a while to import.
    from maskmime.motion.editing import carried
    from maskmime.motion.footing import fit_to_ground

    placed = []
    for seed, clip in enumerate(clips):
        rng = np.random.default_rng([1, seed])
        qpos = carried(body, clip.qpos, complex(*clip.qpos[0, :2]), rng.uniform(0, math.tau), anywhere(rng))
        placed.append(Clip(fit_to_ground(body, qpos, world.terrain.height), clip.name))
    return placed


def tracking(
    body: Body,
    clips: Sequence[Clip],
    joints: str,
    model: str,
    weights: str | Path | None,
    world: World = EMPTY,
    most_mm: float = math.inf,
) -> Result:
    """A clip whose mean error passes `most_mm` fails too."""
    clips = clips if world.terrain.is_flat else _scattered(body, clips, world)
    recordings = track_clips(body, [clip.qpos for clip in clips], joints, model, weights, world)
    return _score(body, clips, recordings, joints, slice(1, None), most_mm)


def in_betweening(body: Body, clips: Sequence[Clip], weights: str | Path | None) -> Result:
    """A clip too short for a keyframe at one second is given its last frame."""
    cues, mask, trimmed = [], body.mask_of("full"), []
    for clip in clips:
        times = list(range(min(CONTROL_HZ, len(clip.qpos) - 1), len(clip.qpos), CONTROL_HZ))
        keys = TrackCommand.of(body, clip.qpos[times], mask)
        cues.append(
            [PoseCommand(0, time, time, mask, keys.positions[i], keys.quats[i]) for i, time in enumerate(times)]
        )
        trimmed.append(Clip(clip.qpos[: times[-1] + 1], clip.name))
    recordings = follow_commands(body, [clip.qpos for clip in trimmed], cues, weights)
    # Every clip now ends on a keyframe, so they are counted back from there; frame 0 is not one.
    return _score(body, trimmed, recordings, "full", slice(None, 0, -CONTROL_HZ))
