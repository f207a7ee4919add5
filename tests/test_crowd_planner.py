"""The short ways of planning steady characters must show the controller what the whole planner would."""

import numpy as np
import pytest

from maskmime import Adapt, Crowd, Steer, Target, Text
from maskmime.control import session
from maskmime.control.planning import crowd_planner
from maskmime.control.planning.planner import Planner
from maskmime.control.rollout.runner import ControllerRunner, seeded_noise
from maskmime.control.scene.loader import load_scene
from maskmime.control.spec import REFERENCE_INPUTS

GOALS = (
    [{"from": 1, "to": 3, "steer": {"direction": 170, "speed": 2}}, {"from": 3, "to": 5, "steer": {"facing": -100}}],
    [{"steer": {"direction": 90, "speed": 0.6, "facing": 0}}, {"from": 2, "to": 3, "look_at": [3, -2, 1]}],
    [{"to": 2, "reach": {"joint": "left_hand", "position": [0.5, 0.3, 1.4]}}],
    [{"from": 1, "to": 3, "text": "wave with the right hand"}, {"from": 2, "to": 4, "steer": {"speed": 0.8}}],
    [
        {"to": 1.5, "steer": {}},
        {"from": 1, "to": 3, "adapt": {"parts": ["left_arm"], "text": "wave"}},
        {"from": 4.5, "to": 5, "adapt": {"parts": ["left_leg"], "text": "kick"}},
    ],
    [{"from": 0.2, "to": 6, "reach": {"joint": "right_wrist", "position": [-1, 1.5, 0.9], "within": 4}}],
    [{"to": 4, "reach": {"joint": "right_hand", "position": [4, 0, 2.9], "within": 1}}],
    [{"steer": {}}, {"to": 5, "adapt": {"parts": ["arms"], "text": "punch"}}],
    [{"to": 4, "text": "wave twice"}],
    [{"steer": {"speed": 1}}],
)
FRAMES = 210


class NeverSteady(Planner):
    def steady_command(self, time):
        return None

    def steady_reach(self, time):
        return None


def assert_same_goals(runner, other):
    ours, theirs = runner.inputs, other.inputs
    assert np.array_equal(ours["goal_mask"], theirs["goal_mask"])
    given = ours["goal_mask"][:, :, 0] > 0
    np.testing.assert_allclose(ours["goal_pos"][given], theirs["goal_pos"][given], atol=1e-5)
    for name in ("goal_facing", "idle_time", "text", "text_time", "goal_time", "parts"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-5)
    for name in runner.fed.keys() & REFERENCE_INPUTS:
        np.testing.assert_allclose(runner.fed[name], other.fed[name], atol=1e-5)


@pytest.mark.parametrize("on_arrays", [True, False])
def test_the_goals_are_the_same_through_turns_idling_other_goals_and_a_fall(body, monkeypatch, on_arrays):
    def runner(kind):
        planners = [kind(body, load_scene({"seconds": 7, "goals": own}, body).commands) for own in GOALS]
        noise = np.array([seeded_noise(seed) for seed in range(len(GOALS))])
        return ControllerRunner(body, np.tile(body.standing, (len(GOALS), 1)), np.zeros(1), planners, noise, None)

    monkeypatch.setattr(crowd_planner, "_FEWEST_FOR_ARRAYS", len(GOALS) + (not on_arrays))
    alone, step = [], Planner.step
    monkeypatch.setattr(Planner, "step", lambda planner, *given: (alone.append(planner), step(planner, *given)))
    together, each = runner(Planner), runner(NeverSteady)
    idled = fell = False
    for frame in range(FRAMES):
        each.qpos[:], each.qvel[:] = together.qpos, together.qvel
        together.simulator.push[-1, 1] = 2500 * (60 <= frame < 69)
        together.step(), each.step()
        assert_same_goals(together, each)
        idled |= together.inputs["idle_time"].any()
        fell |= together.planners[-1].posture.rising
    assert idled and fell
    assert all(0 < alone.count(planner) < FRAMES - 15 for planner in together.planners)
    assert alone.count(together.planners[3]) < 40, "a gesture leaves a character steady"
    assert all((alone.count(planner) < 80) == on_arrays for planner in together.planners[5:7]), "and so may a reach"


def test_they_are_the_same_as_live_goals_come_and_go(monkeypatch):
    goals = [
        Steer(direction=50, speed=0.7),
        Target("right_hand", (1.5, -0.5, 1.2), within=2.5),
        Target("left_hand", (1.3, 0, 1), within=3),
        Text("wave with the right hand"),
        Text("point with the left hand"),
        Adapt("left_arm", text="punch"),
        Adapt("right_arm", text="raise"),
    ]
    rng = np.random.default_rng(0)
    together = Crowd(np.zeros((14, 2)))
    monkeypatch.setattr(session, "Planner", NeverSteady)
    each = Crowd(np.zeros((14, 2)))
    # Each has one goal throughout, and another now and then.
    others = [None] * len(together)
    for _ in range(240):
        for who in np.flatnonzero(rng.random(len(others)) < 0.06):
            others[who] = None if others[who] else goals[rng.integers(len(goals))]
        given = [[goals[who % len(goals)], *filter(None, [other])] for who, other in enumerate(others)]
        each._runner.qpos[:], each._runner.qvel[:] = together._runner.qpos, together._runner.qvel
        together.step(given), each.step(given)
        assert_same_goals(together._runner, each._runner)
