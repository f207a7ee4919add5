"""Partial goals in, physically simulated humanoid motion out. The names here are the whole public API."""

from maskmime.control.character import Character, Steer, Target
from maskmime.control.jobs import animate, convert, track
from maskmime.control.report import GoalResult, Report
from maskmime.control.take import Take
from maskmime.errors import InputError, UnstableSimulationError

__all__ = [
    "Character",
    "GoalResult",
    "InputError",
    "Report",
    "Steer",
    "Take",
    "Target",
    "UnstableSimulationError",
    "animate",
    "convert",
    "track",
]
