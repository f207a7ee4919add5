"""Simulates a scene that has been read."""

from pathlib import Path
from typing import TypeVar

import numpy as np

from maskmime.body import Body
from maskmime.control.commands import SitCommand
from maskmime.control.planning.online import OnlinePlanner
from maskmime.control.results.take import Take
from maskmime.control.results.world_take import world_take
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise
from maskmime.control.scene.loader import Scene

_Runner = TypeVar("_Runner", bound=ControllerRunner)


def start_scene(
    body: Body,
    scene: Scene,
    weights: str | Path | None,
    runner_class: type[_Runner],
) -> tuple[_Runner, list[OnlinePlanner]]:
    """A runner at the scene's first frame, and each character's planner."""
    characters = scene.characters
    planners = [OnlinePlanner(body, one.commands, one.live, scene.world) for one in characters]
    starts, noise = (
        np.array([one.start for one in characters]),
        np.array([seeded_noise(one.seed) for one in characters]),
    )
    for planner, joints in zip(planners, body.kinematics(starts)[0], strict=True):
        planner.posture.begin(scene.world, *joints[body.indices("pelvis", "head")])
    runner = runner_class(body, starts, np.zeros(1), planners, noise, weights)
    runner.prepare_for([goal.command for one in characters for goal in one.live])
    # One that starts on a seat is shown it, as if by a goal to sit.
    runner.prepare_for([SitCommand(0, 0, planner.posture.seat) for planner in planners if planner.posture.seat])
    return runner, planners


def play_scene(body: Body, scene: Scene, weights: str | Path | None) -> Take:
    runner, _ = start_scene(body, scene, weights, ControllerRunner)
    recording = runner.run([scene.frames + 1], scene.pushes)[0].sound()
    commands = [[*one.commands, *filter(None, (goal.as_played() for goal in one.live))] for one in scene.characters]
    return world_take(body, scene.world, recording[:3], commands, scene.pushes, runner.grasps[0], scene.assumed)
