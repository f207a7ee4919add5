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
_FEWEST_TRIES, _MOST_TRIES = 3, 7
CLOSE, PASSABLE = 0.2, 0.3
"""Departures from a take, in metres."""


def departures(body: Body, weights: str | Path | None, takes: Sequence[tuple[Array, Form]], seed: int) -> list[float]:
    """How far a character that begins by standing strays from each take.

    A named act's take is tried several times, and more if it fails once. Its worst try is forgiven.
    """
    tries: list[list[float]] = [[] for _ in takes]
    due = list(range(len(takes)))
    while due:
        offs = _trial(body, weights, [takes[row] for row in due], seed + len(takes) * len(tries[due[0]]))
        for row, off in zip(due, offs, strict=True):
            tries[row].append(off)
        due = [row for row in due if takes[row][1] != "captioned" and _undecided(tries[row])]
    return [sorted(own)[-min(2, len(own))] for own in tries]


def _undecided(offs: Sequence[float]) -> bool:
    failures = sum(off >= PASSABLE for off in offs)
    return failures < 2 and len(offs) < (_MOST_TRIES if failures else _FEWEST_TRIES)


def _trial(body: Body, weights: str | Path | None, takes: Sequence[tuple[Array, Form]], seed: int) -> list[float]:
    offs = [np.inf] * len(takes)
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
            if not recording.diverged:
                positions = body.kinematics(recording.qpos)[0]
                offs[row] = float(departure(body, positions, track.positions[: len(positions)]).max())
    return offs
