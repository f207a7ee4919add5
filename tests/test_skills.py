"""The shipped character on terrain, with seats, and after falls."""

import itertools
import json
import struct

import mujoco
import numpy as np
import pytest

import maskmime
from maskmime import Character, InputError, Sit, Steer
from maskmime.evaluation.episodes import seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.falls import get_up


def joint(take, name):
    return take.body_pos[:, take.body_names.index(name)]


def replay_error(take):
    model = mujoco.MjModel.from_xml_string(take.mjcf)
    data, worst = mujoco.MjData(model), 0
    for frame, ctrl in enumerate(take.ctrl):
        data.qpos, data.qvel, data.ctrl = take.qpos[frame], take.qvel[frame], ctrl
        data.xfrc_applied[model.body("pelvis").id, :3] = 0 if take.push is None else take.push[frame]
        mujoco.mj_step(model, data, 4)
        worst = max(worst, np.abs(data.qpos - take.qpos[frame + 1]).max())
    return worst


def mostly(works):
    """A sequential test, for skills that fail about one time in ten, on seeds that differ with the processor.

    A success counts 1 and a failure -3, until the total is 8 or -12. A skill that works 89% of the time passes over
    99 times in 100, in about 15 tries; one that works 60% of the time passes 5 times in 100.
    """
    total, seeds = 0, itertools.count()
    while -12 < total < 8:
        total += 1 if works(next(seeds)) else -3
    return total > 0


@pytest.mark.parametrize(
    ("tries", "passes"), [([0, *[1] * 9], True), ([1, 1, 1, 1, 0, 0, 0], False), ([1, 1, 0], False)]
)
def test_mostly_means_nine_in_ten_and_not_two_in_three(tries, passes):
    assert mostly(lambda seed: tries[seed % len(tries)]) == passes


def seated(kind, goals, seconds, **more):
    objects = [{"name": "It", "kind": kind, "position": [2.5, 0.5], "facing": 20}]
    return maskmime.animate({"seconds": seconds, "objects": objects, "goals": goals} | more)


@pytest.mark.parametrize(("terrain", "top"), [("rough", 0), ("slope", 0.6), ("stairs", 0.85), ("mixed", 0.6)])
def test_it_crosses_each_terrain(terrain, top):
    take = maskmime.animate({"seconds": 9, "terrain": terrain, "goals": [{"steer": {"speed": 1}}]})
    assert take.report.fell_at is None and take.qpos[-1, 0] > 8 and take.qpos[:, 2].max() > 0.9 + top
    assert replay_error(take) < 1e-9


def test_heights_in_goals_are_from_the_ground_beneath():
    goals = [{"reach": {"joint": "right_hand", "position": [3.5, -0.2, 1.2]}}]
    take = maskmime.animate({"seconds": 4, "terrain": "slope", "start": {"position": [3, 0]}, "goals": goals})
    assert joint(take, "right_hand")[-1, 2] == pytest.approx(1.2 + 0.2 * 2.3, abs=0.06) and take.report.goals[0].met


@pytest.mark.parametrize("model", ["controller", "tracker"])
def test_a_flat_clip_is_tracked_up_a_slope(walk_bvh, model):
    take = maskmime.track(walk_bvh, terrain="slope", model=model)
    assert take.ref_body_pos[-1, 0, 2] > 1.2 and np.linalg.norm(take.body_pos - take.ref_body_pos, axis=2).mean() < 0.08


def test_a_followed_clip_is_set_on_the_terrain(walk_bvh):
    take = maskmime.animate({"terrain": "slope", "goals": [{"follow": {"clip": str(walk_bvh), "joints": "vr"}}]})
    assert take.qpos[-1, 2] > 1.2 and all(goal.met for goal in take.report.goals)


@pytest.mark.parametrize(
    ("kind", "terrain"), [("chair", "flat"), ("stool", "rough"), ("bench", "flat"), ("sofa", "rough")]
)
def test_it_walks_round_a_seat_sits_and_stays_past_the_goals_end(kind, terrain):
    take = seated(kind, [{"to": 10, "sit": "it"}], 13, terrain=terrain)
    assert take.report.fell_at is None and take.report.goals[0].met
    assert np.linalg.norm(take.qpos[-90:, :3] - [2.5, 0.5, 0.6], axis=1).max() < 0.27


def test_it_lies_on_a_sofa_and_a_later_goal_makes_it_leave():
    def works(seed):
        goals = [{"to": 13, "lie": "it"}, {"from": 13, "steer": {"direction": 20, "speed": 1}}]
        take = seated("sofa", goals, 23, seed=seed)
        head = joint(take, "head")[:, 2]
        return take.report.fell_at is None and head[13 * 30] < 0.8 and head[-1] > 1.45 and take.qpos[-1, 0] > 5

    assert mostly(works)


def test_it_gets_up_and_goes_on():
    def works(seed):
        scene = {"seconds": 10, "start": {"pose": "lying"}, "goals": [{"steer": {"direction": 90}}]}
        take = maskmime.animate(scene, seed=seed)
        return take.report.fell_at is None and joint(take, "head")[8 * 30 :, 2].min() > 1.4 and take.qpos[-1, 1] > 3

    assert any(map(works, range(5)))


def test_it_is_usually_up_within_eight_seconds_however_it_lies(body):
    assert Evaluator(body).run([get_up(body, rng) for rng in seeded(30)]).success >= 0.7


def test_a_push_floors_it_and_the_take_still_replays(tmp_path):
    pushes = [{"at": 1, "force": [-1500, 0], "seconds": 0.3}, {"from": 1.2, "to": 1.4, "force": [0, 0, -10]}]
    scene = {"seconds": 12, "pushes": pushes}
    take = maskmime.animate(scene)
    assert np.allclose(take.push.sum(0), [-1500 * 9, 0, -60]) and replay_error(take) < 1e-9
    assert 1 < take.report.fell_at < 4
    assert mostly(lambda seed: joint(maskmime.animate(scene, seed=seed), "head")[-1, 2] > 1.45)
    take.save(tmp_path / "a.npz")
    maskmime.convert(tmp_path / "a.npz", tmp_path / "b.npz")
    assert np.array_equal(np.load(tmp_path / "b.npz")["push"], take.push)


def test_a_live_character_sits_is_pushed_and_leaves():
    character = Character(terrain="rough", objects=[{"kind": "chair", "position": [2, 0], "facing": 180}])
    for frame in range(240):
        character.step(Sit("chair"), push=(0, 40, 0) if frame == 10 else None)
    assert character.body_pos[0, 2] < 0.7
    for _ in range(150):
        character.step(Steer(direction=180))
    take = character.take()
    assert take.qpos[-1, 0] < 0 and take.push.sum() == 40 and replay_error(take) < 1e-9


def test_a_glb_holds_the_terrain_and_the_seats(tmp_path):
    seated("chair", [], 0.2, terrain="mixed").save(tmp_path / "take.glb")
    content = (tmp_path / "take.glb").read_bytes()
    document = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    assert {"Chair0", "Stairs", "Terrain0"} <= {node["name"] for node in document["nodes"]}


STOOL = {"kind": "stool", "position": [2, 0]}


@pytest.mark.parametrize(
    ("scene", "problem"),
    [
        ({"terrain": "lava"}, "unknown terrain 'lava'"),
        ({"terrain": {"kind": "rough", "difficulty": 2}}, "from 0 to 1"),
        ({"terrain": {"kind": "rough", "size": 2}}, "takes either"),
        ({"terrain": "absent.png"}, "no such file"),
        ({"objects": [STOOL | {"seat_height": 2}]}, "from 0.35 to 0.6"),
        ({"objects": [STOOL, STOOL]}, "already named 'stool'"),
        ({"objects": [STOOL | {"position": [0, 0]}]}, "where the character starts"),
        ({"goals": [{"sit": "chair"}]}, "nothing to sit"),
        ({"objects": [STOOL], "goals": [{"sit": "stoll"}]}, "did you mean 'stool'"),
        ({"objects": [STOOL], "goals": [{"lie": "stool"}]}, "only a sofa"),
        ({"pushes": [{"at": 9, "force": [1, 0]}]}, "from 0 to"),
        ({"pushes": [{"at": 1, "to": 2, "force": [1, 0]}]}, "a push takes"),
        ({"pushes": [{"at": 1, "force": [1e9, 0]}]}, "10000"),
        ({"goals": [{"text": " "}]}, "needs words"),
        ({"goals": [{"text": "walk " * 200}]}, "limit of 500 characters"),
    ],
)
def test_a_bad_scene_names_its_cause(scene, problem):
    with pytest.raises(InputError, match=problem):
        maskmime.animate({"seconds": 3} | scene)
