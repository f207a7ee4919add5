"""Made-up ways from standing into poses of the clips, as targets for a lone keyframe."""

from collections.abc import Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, heading, norm
from maskmime.motion.clip import Clip
from maskmime.motion.editing import ankles_of, blended, carried, underside, with_ankles

KEY_POSE_FRAMES = 36
"""From standing to the pose."""
_MOST_POSES = 6000
_HELD_FRAMES = 24
_AT_REST = 0.25
"""The mean speed of the joints, in m/s, under which a pose can be held."""
_STEP_HEIGHT = 0.07


def _way_into(body: Body, pose: Array, frames: int, rng: np.random.Generator) -> Array:
    """The foot that is to bear the weight steps first."""
    start = carried(body, body.standing, 0j, rng.normal(0, 0.1), complex(*rng.normal(0, 0.03, 2)))
    times = np.arange(frames)
    qpos = blended(body, start, pose, smoothstep(times, 2, KEY_POSE_FRAMES))
    first, last = np.moveaxis(ankles_of(body, np.array([start, pose])), 1, 0)
    ankles = np.empty((2, frames, 3))
    for side, span in zip(np.argsort(last[:, 2] + 0.2 * norm(last - first)), ((5, 17), (18, 33)), strict=True):
        share = smoothstep(times, *span)[:, None]
        ankles[side] = first[side] + share * (last - first)[side]
        ankles[side, :, 2] += np.sin(np.pi * share[:, 0]) * min(_STEP_HEIGHT, norm((last - first)[side, :2]) / 2)
    qpos = blended(body, with_ankles(body, qpos, ankles), qpos, smoothstep(abs(times - 18), 13, 18))
    qpos[:, 2] -= underside(body, qpos).clip(max=0)
    return qpos


def key_pose_motions(body: Body, clips: Sequence[Clip], rng: np.random.Generator) -> list[Array]:
    """Low poses, wide ones and those on one leg are drawn more often. One that is at rest in its clip is held."""
    pairs = [np.stack([clip.qpos[:-1:10], clip.qpos[1::10]], 1) for clip in clips if clip.kind in ("upright", "floor")]
    if not pairs:
        return []
    poses = np.concatenate(pairs)[:: 1 + sum(map(len, pairs)) // 60_000]
    positions, rotations = body.kinematics(poses)
    speeds = norm(positions[:, 1] - positions[:, 0]).mean(1) * CONTROL_HZ
    left, right = positions[:, 0, body.indices(*body.joint_sets["feet"])].transpose(1, 0, 2)
    height = poses[:, 0, 2] / body.scale
    unusual = 4 * (0.85 - height).clip(0, 0.3) + 4 * abs(left - right)[:, 2].clip(max=0.4)
    unusual += 2 * (norm((left - right)[:, :2]) - 0.5).clip(0, 0.4)
    chance = (0.15 + unusual) * (height > 0.3) * (rotations[:, 0, 0, 2, 2] > 0) + 1e-9
    motions = []
    for index in rng.choice(len(poses), min(_MOST_POSES, len(poses) // 8), p=chance / chance.sum()):
        pose = poses[index, 0]
        pose = carried(body, pose, complex(*pose[:2]), -float(heading(rotations[index, 0, 0])), 0j)
        frames = KEY_POSE_FRAMES + (_HELD_FRAMES if speeds[index] < _AT_REST else 2)
        motions.append(_way_into(body, body.mirrored(pose[None])[0] if rng.random() < 0.5 else pose, frames, rng))
    return motions
