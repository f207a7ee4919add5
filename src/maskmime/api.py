"""Gathers the public names, which `maskmime` hands out."""

from maskmime.control.character import Character
from maskmime.control.crowd import Crowd
from maskmime.control.goals import Adapt, Carry, GoTo, LookAt, Sit, Steer, Target, Text
from maskmime.control.group import Group
from maskmime.control.live_scene import LiveScene
from maskmime.control.locomotion import LocomotionSet, locomotion
from maskmime.control.offline import animate, convert, track
from maskmime.control.results.report import GoalResult, Report
from maskmime.control.results.take import Take
from maskmime.control.sentences import known_acts, plan
from maskmime.control.text.plan import Plan
from maskmime.errors import InputError, PromptWarning, UnstableSimulationError

__all__ = [
    "Adapt",
    "Carry",
    "Character",
    "Crowd",
    "GoTo",
    "GoalResult",
    "Group",
    "InputError",
    "LiveScene",
    "LocomotionSet",
    "LookAt",
    "Plan",
    "PromptWarning",
    "Report",
    "Sit",
    "Steer",
    "Take",
    "Target",
    "Text",
    "UnstableSimulationError",
    "animate",
    "convert",
    "known_acts",
    "locomotion",
    "plan",
    "track",
]
