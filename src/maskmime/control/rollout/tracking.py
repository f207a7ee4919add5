"""Clips, followed in simulation from their own first state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.body.joint_range import within_range
from maskmime.control.commands import Command, TrackCommand
from maskmime.control.inference.weights import has_graph
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, Recording, TrackerRunner, clip_starts
from maskmime.control.rollout.search import DEFAULT_EFFORT, Progress, search_clip
from maskmime.control.spec import NOISE
from maskmime.control.trajectory import RootState
from maskmime.errors import InputError
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array
from maskmime.world import EMPTY, World
from maskmime.world.placement import standing_on

_SETTLING = 45
LOST_AT = 0.5
"""A clip is lost once the mean error of the scored joints passes this, in metres."""


def follow_commands(
    body: Body,
    clips: Sequence[Array],
    commands: Sequence[Sequence[Command]],
    weights: str | Path | None,
    world: World = EMPTY,
    *,
    aids: bool = True,
) -> list[Recording]:
    """The prior's mean, from each clip's start, shown nothing of the clip but its commands."""
    planners = [Planner(body, own, world, aids=aids) for own in commands]
    runner = ControllerRunner(body, *clip_starts(body, clips, world), planners, np.zeros(NOISE), weights)
    return runner.run([len(clip) for clip in clips])


def track_clips(
    body: Body,
    clips: Sequence[Array],
    joints: str,
    model: str,
    weights: str | Path | None,
    world: World = EMPTY,
    *,
    aids: bool = True,
    effort: float = DEFAULT_EFFORT,
    progress: Progress | None = None,
) -> list[Recording]:
    """The clips must already lie on the world's ground. `effort` and `progress` are the search's."""
    mask = body.mask_of(joints)
    if joints == "full":
        clips = [within_range(body, clip) for clip in clips]
    if model == "best" and joints == "full" and has_graph(weights, "tracker", body):
        return [search_clip(body, clip, weights, world, effort, progress) for clip in clips]
    if model in ("best", "controller"):
        commands = [[TrackCommand.of(body, clip, mask)] for clip in clips]
        return follow_commands(body, clips, commands, weights, world, aids=aids)
    if model != "tracker":
        raise InputError(f"unknown model {model!r}; the models are best, controller and tracker")
    if joints != "full":
        raise InputError(f"the tracker needs every joint; follow {joints!r} with the controller")
    return TrackerRunner(body, clips, weights, world).run([len(clip) for clip in clips])


def track_headset(body: Body, command: TrackCommand, weights: str | Path | None, world: World) -> Recording:
    """A recording gives no pose to start from, so the character first settles from standing into its first frame."""
    x, y, facing = command.places[0]
    command.place(body, 0, RootState(complex(x, y), 0j, facing), world.terrain)
    command.asked_positions = command.positions
    start = standing_on(body, world.terrain, complex(x, y), facing)
    share = smoothstep(np.linspace(0, 1.5, _SETTLING, endpoint=False))[:, None, None]
    standing = body.kinematics(start)[0]
    positions = np.concatenate([standing + (command.positions[0] - standing) * share, command.positions])
    quats, places = (np.concatenate([rows[[0] * _SETTLING], rows]) for rows in (command.quats, command.places))
    planner = Planner(body, [TrackCommand(0, command.mask, positions, quats, places, placed=True)], world)
    runner = ControllerRunner(body, start[None], np.zeros(1), [planner], np.zeros(NOISE), weights)
    qpos, qvel, ctrl, diverged = runner.run([len(positions)])[0]
    return Recording(qpos[_SETTLING:], qvel[_SETTLING:], ctrl[_SETTLING:], diverged)
