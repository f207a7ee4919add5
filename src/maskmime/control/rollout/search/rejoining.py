"""Where no physical version of a clip is found, the controller takes its own way through, and gets up if it falls."""

from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.commands import TrackCommand
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, unstable
from maskmime.control.rollout.search.beam import Segment
from maskmime.control.spec import NOISE, ROTATION
from maskmime.geometry.rotations import Array, norm
from maskmime.world import World

_REJOINED_AT = 0.2
"""The joints' mean error, in metres at the humanoid's size."""


def rejoin(body: Body, clip: Array, start: Segment, lost: int, weights: str | Path | None, world: World) -> Segment:
    """From the end of `start`, until the character is near the clip at or after the frame `lost`, or the clip ends."""
    mask = body.mask_of("full")
    # A whole body would go to the controller's expert, which is the tracker that has just lost this clip.
    mask[ROTATION, body.indices(*body.joint_sets["hands"])] = False
    command = TrackCommand.of(body, clip[start.end :], mask)
    wanted = command.positions.copy()
    planner = Planner(body, [command], world)
    own = start.qpos[-1:, : len(body.standing)]
    runner = ControllerRunner(body, own, np.zeros(1), [planner], np.zeros(NOISE), weights)
    simulator = runner.simulator
    simulator.qpos[:] = start.qpos[-1]
    simulator.qvel[:] = start.qvel[-1]
    steps = []
    offsets = start.offsets
    for frame in range(start.end + 1, len(clip)):
        ctrl, diverged = runner.step()
        if diverged[0]:
            raise unstable(frame)
        steps.append((simulator.qpos.copy(), simulator.qvel.copy(), ctrl))
        offset = (body.kinematics(runner.qpos)[0] - wanted[frame - start.end]) / body.scale
        offsets = np.concatenate([offsets[1:], offset])
        if frame >= lost and norm(offset).mean() < _REJOINED_AT:
            break
    qpos, qvel, ctrl = map(np.concatenate, zip(*steps, strict=True))
    return Segment(start, start.end + len(steps), qpos, qvel, ctrl, offsets, error=float(norm(offsets[-1]).mean()))
