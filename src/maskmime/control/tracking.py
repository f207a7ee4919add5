"""Clips, followed in simulation from their own first state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.cast import ControlledCast, Recording, TrackedCast, clip_starts
from maskmime.control.cues import Cue, Following
from maskmime.control.director import Director
from maskmime.control.graph import NOISE
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array

LOST_AT = 0.5
"""A clip is lost once the mean error of the scored joints passes this, in metres."""


def follow_cues(
    body: Body, clips: Sequence[Array], cues: Sequence[Sequence[Cue]], weights: str | Path | None
) -> list[Recording]:
    """The prior's mean, from each clip's start, shown nothing of the clip but its cues."""
    directors = [Director(body, own) for own in cues]
    cast = ControlledCast(body, *clip_starts(body, clips), directors, np.zeros(NOISE), weights)
    return cast.run([len(clip) for clip in clips])


def track_clips(
    body: Body, clips: Sequence[Array], joints: str, model: str, weights: str | Path | None
) -> list[Recording]:
    mask = body.mask_of(joints)
    if model == "controller":
        return follow_cues(body, clips, [[Following.of(body, clip, mask)] for clip in clips], weights)
    if model != "tracker":
        raise InputError(f"unknown model {model!r}; the models are controller and tracker")
    if joints != "full":
        raise InputError(f"the tracker needs every joint; follow {joints!r} with the controller")
    return TrackedCast(body, clips, weights).run([len(clip) for clip in clips])
