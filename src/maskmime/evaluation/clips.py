"""Protocols on whole clips: tracking from all joints or a few, live VR, and in-betweening."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import PoseCommand, TrackCommand
from maskmime.control.rollout.runner import Recording
from maskmime.control.rollout.tracking import LOST_AT
from maskmime.evaluation import quality
from maskmime.evaluation.episodes import Rollout, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.clip import Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import anywhere
from maskmime.world.terrain import FLAT, Terrain

_WORST_JOINT = 0.4
"""In a strict success, no scored joint is ever this many metres off."""
_PEAKS = "peaks_kept_%"
_LEAST_JERK = 0.1
"""In m/s³. A reference with less is still, and nothing is compared with it."""
_EVERY_FRAME = slice(1, None)
_KEYFRAMES = slice(None, 0, -CONTROL_HZ)
"""A clip that is in-betweened ends on a keyframe, so they are counted back from there. Frame 0 is not one."""


def score_clip(
    body: Body, clip: Array, recording: Recording, joints: str, terrain: Terrain = FLAT, frames: slice = _EVERY_FRAME
) -> Score:
    actual = Rollout.of(body, recording, len(clip), terrain).positions
    wanted = body.kinematics(clip)[0]
    errors = norm(actual - wanted)[frames]
    scored = errors[:, body.indices(*body.joint_sets[joints])]
    figures = {"error_mm": 1000 * scored.mean(), "worst_joint_mm": 1000 * scored.max()}
    if joints != "full":
        figures["whole_body_mm"] = 1000 * errors.mean()
    if joints in ("full", "feet") and frames == _EVERY_FRAME:
        figures[_PEAKS] = 100 * quality.ankle_peaks_kept(body, actual, wanted, terrain)
    if joints == "full" and body.arm_contacts.links.size:
        figures["arm_inside_%"] = 100 * quality.arm_inside(body, recording.qpos)
    if len(clip) > 3 and (jerk := quality.jerk(wanted)) > _LEAST_JERK:
        figures["jerk_of_reference_%"] = 100 * quality.jerk(actual) / jerk
    return Score(not recording.diverged and scored.mean(1).max() <= LOST_AT, figures, scored.max() < _WORST_JOINT)


def summarise_clips(scores: Mapping[str, Score]) -> Result:
    peaks = sum(np.size(score.figures.get(_PEAKS, ())) for score in scores.values())
    return summarise(scores).adding({"ankle_peaks": peaks} if peaks else {})


def _scored(
    body: Body, clips: Sequence[Clip], recordings: Iterable[Recording], joints: str, terrain: Terrain, frames: slice
) -> dict[str, Score]:
    return {
        clip.name: score_clip(body, clip.qpos, recording, joints, terrain, frames)
        for clip, recording in zip(clips, recordings, strict=True)
    }


def _scattered(body: Body, clips: Sequence[Clip], terrain: Terrain) -> list[Clip]:
    """Clip i at a place and heading drawn with seed i, fitted to the ground."""
    # These need SciPy, which takes a while to import.
    from maskmime.motion.editing import carried
    from maskmime.motion.footing import fit_to_ground

    placed = []
    for clip, rng in zip(clips, seeded(len(clips)), strict=True):
        qpos = carried(body, clip.qpos, complex(*clip.qpos[0, :2]), rng.uniform(0, math.tau), anywhere(rng))
        placed.append(Clip(fit_to_ground(body, qpos, terrain.height), clip.name))
    return placed


def score_tracking(
    evaluator: Evaluator, clips: Sequence[Clip], joints: str, model: str, world: World = EMPTY
) -> dict[str, Score]:
    """`model` is any that `track` takes."""
    clips = clips if world.terrain.is_flat else _scattered(evaluator.body, clips, world.terrain)
    recordings = evaluator.track([clip.qpos for clip in clips], joints, model, world)
    return _scored(evaluator.body, clips, recordings, joints, world.terrain, _EVERY_FRAME)


def live_vr(evaluator: Evaluator, clips: Sequence[Clip]) -> Result:
    recordings = (evaluator.follow_live(clip.qpos) for clip in clips)
    return summarise(_scored(evaluator.body, clips, recordings, "vr", FLAT, _EVERY_FRAME))


def in_betweening(evaluator: Evaluator, clips: Sequence[Clip]) -> Result:
    """A clip too short for a keyframe at one second is given its last frame."""
    body = evaluator.body
    mask = evaluator.body.mask_of("full")
    commands, trimmed = [], []
    for clip in clips:
        times = list(range(min(CONTROL_HZ, len(clip.qpos) - 1), len(clip.qpos), CONTROL_HZ))
        keys = TrackCommand.of(body, clip.qpos[times], mask)
        commands.append([PoseCommand(0, at, at, mask, keys.positions[i], keys.quats[i]) for i, at in enumerate(times)])
        trimmed.append(Clip(clip.qpos[: times[-1] + 1], clip.name))
    recordings = evaluator.follow([clip.qpos for clip in trimmed], commands)
    return summarise(_scored(body, trimmed, recordings, "full", FLAT, _KEYFRAMES))
