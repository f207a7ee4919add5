"""The protocol on a whole pose as a lone keyframe."""

from collections.abc import Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import PoseCommand, TrackCommand
from maskmime.control.trajectory import RootState
from maskmime.evaluation.episodes import Episode, Rollout, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.clip import Clip

_WORST_JOINT = 0.12
_ARRIVAL = 2 * CONTROL_HZ


def _kinds(body: Body, poses: Array) -> dict[str, Array]:
    """Which of these poses are of each kind. None is lying, inverted or in flight."""
    positions, rotations = body.kinematics(poses)
    left, right = positions[:, body.indices(*body.joint_sets["feet"])].transpose(1, 0, 2) / body.scale
    height = positions[:, 0, 2] / body.scale
    fit = (height > 0.35) & (rotations[:, 0, 2, 2] > 0.3) & (np.minimum(left, right)[:, 2] < 0.2)
    return {
        "any": fit,
        "low": fit & (height < 0.65),
        "lunge": fit & (norm((left - right)[:, :2]) > 0.7) & (height < 0.85),
        "one leg": fit & (np.abs(left - right)[:, 2] > 0.25),
    }


def key_poses(evaluator: Evaluator, clips: Sequence[Clip], count: int) -> Result:
    """From standing, at 2 s. Half are any pose of the clips, and a sixth each are low, lunging and on one leg."""
    body = evaluator.body
    poses = np.concatenate([clip.qpos[::5] for clip in clips])
    kinds = _kinds(body, poses)
    order = [kind for kind in ("any", "low", "any", "lunge", "any", "one leg") if kinds[kind].any()]

    def episode(kind: str, pose: Array) -> Episode:
        clip = TrackCommand.of(body, pose[None], body.mask_of("full"), _ARRIVAL, placed=False)
        key = PoseCommand(0, _ARRIVAL, _ARRIVAL, clip.mask, clip.positions[0], clip.quats[0], clip=clip)
        key.place(RootState(0j, 0j, 0))

        def score(rollout: Rollout) -> Score:
            offsets = rollout.positions[_ARRIVAL] - key.positions
            errors = norm(offsets - offsets[0] * [1, 1, 0])
            figures = {"error_mm": 1000 * errors.mean(), "worst_joint_mm": 1000 * errors.max()}
            met = errors.max() <= _WORST_JOINT
            return Score(met, figures, met and not rollout.down.any())

        return Episode(5, [key], score, may_fall=True, name=kind)

    drawn = [
        (kind := order[seed % len(order)], rng.choice(np.flatnonzero(kinds[kind])))
        for seed, rng in enumerate(seeded(count))
    ]
    return evaluator.run([episode(kind, poses[row]) for kind, row in drawn])
