"""Tries takes on the controller, so that the motion model keeps only what the character can do."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.acting import departure, track_of
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise
from maskmime.control.text.motion_model import Form
from maskmime.control.text.performance import Performance, Score
from maskmime.geometry.rotations import Array

_BATCH = 128
_SEAM = 30
"""Frames of a named act's second round that are tried too."""
_MOST_OFF = {"captioned": 0.3}
_USUAL_MOST_OFF = 0.2


def followed(body: Body, weights: str | Path | None, takes: Sequence[tuple[Array, Form]], seed: int) -> list[bool]:
    """Whether a character that begins by standing keeps to each take. That of a named act must pass twice."""
    passed = _trial(body, weights, takes, seed)
    again = [row for row, (_, form) in enumerate(takes) if passed[row] and form != "captioned"]
    for row, verdict in zip(
        again, _trial(body, weights, [takes[row] for row in again], seed + len(takes)), strict=True
    ):
        passed[row] = verdict
    return passed


def _trial(body: Body, weights: str | Path | None, takes: Sequence[tuple[Array, Form]], seed: int) -> list[bool]:
    passed = [False] * len(takes)
    order = sorted(range(len(takes)), key=lambda index: len(takes[index][0]))
    for first in range(0, len(order), _BATCH):
        rows = order[first : first + _BATCH]
        lengths = [len(takes[row][0]) + _SEAM * (takes[row][1] != "captioned") for row in rows]
        tracks = [
            track_of(body, Performance(Score([takes[row][0]], takes[row][1]), seed + row), 0, 0, frames)
            for row, frames in zip(rows, lengths, strict=True)
        ]
        planners = [Planner(body, [track]) for track in tracks]
        noise = np.array([seeded_noise(seed + row) for row in rows])
        runner = ControllerRunner(body, np.tile(body.standing, (len(rows), 1)), np.zeros(1), planners, noise, weights)
        for row, track, recording in zip(rows, tracks, runner.run(lengths), strict=True):
            positions = body.kinematics(recording.qpos)[0]
            off = departure(body, positions, track.positions[: len(positions)]).max()
            passed[row] = not recording.diverged and bool(off < _MOST_OFF.get(takes[row][1], _USUAL_MOST_OFF))
    return passed
