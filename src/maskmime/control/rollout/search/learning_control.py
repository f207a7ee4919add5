"""Iterative learning control: trial runs of the tracker show where it strays, and the clip is moved the other way."""

from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.rollout.runner import TrackerRunner
from maskmime.geometry.rotations import Array, norm
from maskmime.world import World

_GAIN = 0.75
_LEAD = 3
"""Frames by which a correction comes before the error that it answers."""
_BLUR = 3
"""The frames of the Gaussian that smooths it."""
_MOST_ERROR = 0.08
_LOST_AT = 0.25
"""Metres at the humanoid's size: the most of an error that one run corrects, and how far the pelvis may stray."""
_FALLING = 25
"""The frames before a loss, from which nothing is learned."""


def corrected_clip(body: Body, clip: Array, weights: str | Path | None, world: World, runs: int) -> Array:
    """The clip as the tracker is to be shown it. The trial runs are thrown away."""
    # This needs SciPy, which takes a while to import.
    from maskmime.motion.signals import smooth

    runner = TrackerRunner(body, [clip], weights, world)
    start = runner.simulator.qpos.copy(), runner.simulator.qvel.copy()
    wanted = body.kinematics(clip)[0]
    later = np.minimum(np.arange(len(clip)) + _LEAD, len(clip) - 1)
    limit = _MOST_ERROR * body.scale
    shown = clip.copy()
    for _ in range(runs):
        runner.simulator.qpos[:], runner.simulator.qvel[:] = start
        runner.ref_qpos[:], runner.ref_qvel[:] = shown, body.velocities(shown)
        qpos, counts = _trial(runner, clip)
        error = (wanted - body.kinematics(qpos)[0]).mean(1).clip(-limit, limit) * counts[:, None]
        shown[:, :3] += _GAIN * smooth(error[later], _BLUR, level_ends=True)
    return shown


def _trial(runner: TrackerRunner, clip: Array) -> tuple[Array, Array]:
    """Its poses, and which of them count. A character that loses the clip is put back on it."""
    body = runner.body
    velocities = body.velocities(clip)
    qpos = clip.copy()
    counts = np.ones(len(clip), bool)
    runner.time = 0
    for frame in range(1, len(clip)):
        _, diverged = runner.step()
        if diverged[0] or norm(runner.qpos[0, :3] - clip[frame, :3]) > _LOST_AT * body.scale:
            counts[max(0, frame - _FALLING) : frame + 1] = False
            runner.qpos[0] = body.clear_of(clip[frame], runner.terrain.under)
            runner.qvel[0] = velocities[frame]
        qpos[frame] = runner.qpos[0]
    return qpos, counts
