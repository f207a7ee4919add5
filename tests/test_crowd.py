import mujoco
import numpy as np
import pytest

from maskmime import Adapt, Character, Crowd, InputError, Sit, Steer, Target, Text, UnstableSimulationError
from maskmime.control.crowd import MAX_CHARACTERS
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.spec import controller_inputs
from maskmime.geometry.rotations import norm

CHAIR = [{"kind": "chair", "position": [2, 0], "facing": 180}]


def test_a_crowd_of_one_is_a_character():
    setting = {"terrain": "rough", "objects": CHAIR}
    crowd = Crowd([(0, 1)], facings=[40], seeds=[5], record=True, **setting)
    character = Character(position=(0, 1), facing=40, seed=5, **setting)
    for frame in range(40):
        goals, push = [Steer(direction=frame), Adapt("arms", text="wave")], (60, 0) if frame < 5 else None
        crowd.step([goals], pushes=[push])
        character.step(*goals, push=push)
    assert np.array_equal(crowd.take(0).qpos, character.take().qpos)
    assert np.array_equal(crowd.take(0).push, character.take().push)
    assert np.array_equal(crowd.body_quat[0], character.body_quat) and crowd.time == character.time


def test_each_does_what_it_is_told():
    goals = [
        Steer(direction=90, speed=1),
        Target("left_hand", (-2, 1, 1.3), within=3),
        Sit("chair"),
        Text("raise the right hand"),
        [Steer(direction=-90, speed=1), Adapt("left_arm", text="raise")],
        None,
    ]
    crowd, highest = Crowd(np.zeros((6, 2)), objects=CHAIR), np.zeros((6, 24))
    for _ in range(210):
        crowd.step(goals)
        highest = np.maximum(highest, crowd.body_pos[..., 2])
    left, right = (crowd.body_names.index(f"{side}_hand") for side in ("left", "right"))
    walker, reacher, sitter, _, adapter, idler = crowd.body_pos
    assert len(crowd) == 6 and not crowd.fallen.any() and not crowd.diverged.any()
    assert walker[0, 1] > 5.5 and adapter[0, 1] < -5.5 and norm(idler[0, :2]) < 0.2
    assert norm(reacher[left] - [-2, 1, 1.3]) < 0.1
    assert norm(sitter[0, :2] - [2, 0]) < 0.3 and sitter[0, 2] < 0.7
    assert np.argwhere(highest[:, [left, right]] > 1.6).tolist() == [[3, 1], [4, 0]]


def test_a_character_is_moved_by_its_own_seed_and_pushes_alone():
    crowd = Crowd(np.zeros((4, 2)), seeds=[1, 1, 2, 1], record=True)
    for frame in range(20):
        crowd.step([Steer()] * 4, pushes=[None, None, None, (0, 150) if 3 <= frame < 8 else None])
    first, twin, other, pushed = map(crowd.take, range(4))
    assert np.allclose(first.qpos, twin.qpos, atol=1e-4) and not np.allclose(first.qpos, other.qpos, atol=0.02)
    assert first.push is None and np.flatnonzero(pushed.push[:, 1]).tolist() == [3, 4, 5, 6, 7]
    assert pushed.qpos[-1, 1] > first.qpos[-1, 1] + 0.03
    model = mujoco.MjModel.from_xml_string(pushed.mjcf)
    data = mujoco.MjData(model)
    for frame in range(20):
        data.qpos, data.qvel, data.ctrl = pushed.qpos[frame], pushed.qvel[frame], pushed.ctrl[frame]
        data.xfrc_applied[1, :3] = pushed.push[frame]
        mujoco.mj_step(model, data, 4)
        assert np.allclose(data.qpos, pushed.qpos[frame + 1], atol=1e-9)


def test_one_that_diverges_stops_and_the_rest_go_on(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    crowd, goals = (
        Crowd([(0, 0), (0, 1), (0, 2)], record=True),
        [Steer(), Steer(), [Steer(), Adapt("arms", text="wave")]],
    )
    while not crowd.diverged.any() and crowd.time < 5:
        crowd.step(goals, pushes=[None, (10_000, 0, 10_000), None])
    before = crowd.body_pos
    for _ in range(30):
        crowd.step(goals)
    assert crowd.diverged.tolist() == [False, True, False] and np.array_equal(crowd.body_pos[1], before[1])
    assert (crowd.body_pos - before)[[0, 2], 0, 0].min() > 0.8
    assert len(crowd.take(2).ctrl) == round(crowd.time * 30)
    with pytest.raises(UnstableSimulationError):
        crowd.take(1)


def test_time_goes_on_when_all_have_diverged(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    crowd = Crowd([(0, 0)])
    for _ in range(150):
        crowd.step(pushes=[(10_000, 0, 10_000)])
    assert crowd.diverged.all() and crowd.time == 5 and np.isfinite(crowd.body_pos).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goals": [Steer()]}, "goals: expected a list of 2"),
        ({"goals": Steer()}, "found one Steer"),
        ({"goals": [Text("wave"), "walk"]}, "character 1: a goal must be"),
        ({"goals": [Target("head", (1, 0, 1), within=1), Steer(speed=-1)]}, "character 1: Steer: speed"),
        ({"goals": [None, [Steer()] * 101]}, "character 1: past the limit"),
        ({"pushes": [(500, 0), (np.nan, 0)]}, "character 1: push"),
        ({"pushes": (100, 0)}, "character 0: push"),
    ],
)
def test_a_bad_step_is_refused_and_leaves_no_trace(arguments, message):
    crowd, untouched = Crowd([(0, 0), (0, 1)]), Crowd([(0, 0), (0, 1)])
    with pytest.raises(InputError, match=message):
        crowd.step(**arguments)
    for each in (crowd, untouched):
        each.step([Target("head", (1, 0, 1), within=1), None])
    assert crowd.time == untouched.time and np.array_equal(crowd.body_pos, untouched.body_pos)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"positions": []}, "a list of 1 to"),
        ({"positions": 64}, "a list of 1 to"),
        ({"positions": np.zeros((MAX_CHARACTERS + 1, 2))}, str(MAX_CHARACTERS)),
        ({"positions": [(0, 0), (0, np.inf)]}, "character 1: position"),
        ({"facings": [0]}, "facings: expected a list of 2"),
        ({"facings": [0, "north"]}, "character 1: facing"),
        ({"seeds": [0, -1]}, "character 1: the seed"),
        ({"terrain": "ice"}, "rough"),
        ({"positions": [(0, 0), (2, 0)], "objects": CHAIR}, "character 1: starts where 'chair' is"),
    ],
)
def test_a_bad_crowd_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Crowd(**{"positions": [(0, 0), (0, 1)]} | arguments)


@pytest.mark.parametrize(("index", "message"), [(0, "record=True"), (1, "from 0 to 0"), (0.0, "no character")])
def test_a_take_needs_a_recording_and_a_character(index, message):
    crowd = Crowd([(0, 0)])
    crowd.step()
    with pytest.raises(InputError, match=message):
        crowd.take(index)


def test_a_batch_that_is_shared_among_cores_keeps_its_rows(body):
    inputs, policy = controller_inputs(body, 51), OnnxPolicy(None, "controller", body)
    inputs["noise"][:] = np.random.default_rng(0).standard_normal(inputs["noise"].shape)
    singly = [policy({name: rows[[who]] for name, rows in inputs.items()})[0][0] for who in range(51)]
    assert np.allclose(policy(inputs)[0], singly, atol=1e-4) and np.ptp(singly, axis=0).max() > 0.05
