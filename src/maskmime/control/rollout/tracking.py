"""Clips, followed in simulation from their own first state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.base import Command, TrackCommand
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, Recording, TrackerRunner, clip_starts
from maskmime.control.scene.world import standing_on
from maskmime.control.spec import NOISE
from maskmime.control.trajectory import RootState
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world import EMPTY, World

_SETTLING = 45
LOST_AT = 0.5
"""A clip is lost once the mean error of the scored joints passes this, in metres."""


def follow_commands(
    body: Body,
    clips: Sequence[Array],
    cues: Sequence[Sequence[Command]],
    weights: str | Path | None,
    world: World = EMPTY,
) -> list[Recording]:
    """The prior's mean, from each clip's start, shown nothing of the clip but its cues."""
    directors = [Planner(body, own, world) for own in cues]
    cast = ControllerRunner(body, *clip_starts(body, clips, world), directors, np.zeros(NOISE), weights)
    return cast.run([len(clip) for clip in clips])


def track_clips(
    body: Body, clips: Sequence[Array], joints: str, model: str, weights: str | Path | None, world: World = EMPTY
) -> list[Recording]:
    """The clips must already lie on the world's ground."""
    mask = body.mask_of(joints)
    if model == "controller":
        return follow_commands(body, clips, [[TrackCommand.of(body, clip, mask)] for clip in clips], weights, world)
    if model != "tracker":
        raise InputError(f"unknown model {model!r}; the models are controller and tracker")
    if joints != "full":
        raise InputError(f"the tracker needs every joint; follow {joints!r} with the controller")
    return TrackerRunner(body, clips, weights, world).run([len(clip) for clip in clips])


def track_headset(body: Body, cue: TrackCommand, weights: str | Path | None, world: World) -> Recording:
    """A recording gives no pose to start from, so the character first settles from standing into its first frame."""
    x, y, facing = cue.places[0]
    cue.place(body, 0, RootState(complex(x, y), 0j, facing), world.terrain)
    cue.asked_positions = cue.positions
    start = standing_on(body, world.terrain, complex(x, y), facing)
    share = np.clip(np.linspace(0, 1.5, _SETTLING, endpoint=False), 0, 1)[:, None, None]
    standing = body.kinematics(start)[0]
    positions = np.concatenate([standing + (cue.positions[0] - standing) * share**2 * (3 - 2 * share), cue.positions])
    quats, places = (np.concatenate([rows[[0] * _SETTLING], rows]) for rows in (cue.quats, cue.places))
    director = Planner(body, [TrackCommand(0, cue.mask, positions, quats, places, placed=True)], world)
    cast = ControllerRunner(body, start[None], np.zeros(1), [director], np.zeros(NOISE), weights)
    qpos, qvel, ctrl, diverged = cast.run([len(positions)])[0]
    return Recording(qpos[_SETTLING:], qvel[_SETTLING:], ctrl[_SETTLING:], diverged)
