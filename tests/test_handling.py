from pathlib import Path

import mujoco
import numpy as np
import pytest
from furniture import armchair, export, replay_error

import maskmime
from maskmime import Carry, Character, InputError, LookAt, Steer
from maskmime.control.scene.loader import load_world
from maskmime.geometry.rotations import quat_to_matrix
from maskmime.world.seat_finding import find_seats

CRATE = {"name": "crate", "kind": "box", "position": [0.7, 0], "size": [0.3, 0.3, 0.3], "mass": 4}


@pytest.fixture(scope="module")
def cutscene():
    return maskmime.animate(Path(__file__).parents[1] / "examples" / "12_cutscene.yaml")


def test_the_cutscene_meets_its_goals_and_replays(cutscene):
    assert all(goal.met for goal in cutscene.report.goals) and cutscene.report.fell_at is None
    x, y, z = cutscene.object_pos[-1, 0]
    assert abs(x) < 0.7 and abs(y - 1.2) < 0.3 and z == pytest.approx(0.75 + 0.14, abs=0.01)
    porter, clerk = cutscene.character_pos[14 * 30, :, cutscene.body_names.index("right_hand")]
    assert np.linalg.norm(porter - clerk) < 0.15
    assert replay_error(cutscene) < 1e-6


def test_a_grasp_begins_with_a_touch_and_ties_nothing_to_the_world(cutscene):
    model = mujoco.MjModel.from_xml_string(cutscene.mjcf)
    data = mujoco.MjData(model)
    assert model.neq == cutscene.eq_active.shape[1] >= 2 and not cutscene.eq_active[-1].any()
    for weld, frame in enumerate(cutscene.eq_active.argmax(0)):
        hand, held = model.body(model.eq_obj1id[weld]), model.body(model.eq_obj2id[weld])
        data.qpos = cutscene.qpos[frame]
        mujoco.mj_kinematics(model, data)
        assert hand.name.endswith("_hand") and held.dofnum == 6
        assert mujoco.mj_geomDistance(model, data, hand.geomadr[0], held.geomadr[0], 1, None) < 0.006


def test_a_live_character_holds_a_thing_while_it_is_asked_to():
    character = Character(objects=[CRATE], record=False)
    for _ in range(135):
        character.step(Carry("crate"))
    assert character.object_pos[0, 2] > 0.7
    for _ in range(30):
        character.step()
    assert character.object_pos[0, 2] < 0.35


@pytest.mark.parametrize(("change", "why"), [({"mass": 60}, "too heavy"), ({"size": [0.9, 0.9, 0.5]}, "too large")])
def test_what_cannot_be_carried_is_reported(change, why):
    goal = {"to": 0.2, "carry": {"object": "crate", "position": [2, 2]}}
    (result,) = maskmime.animate({"objects": [CRATE | change], "goals": [goal]}).report.goals
    assert not result.met and why in result.detail


def test_it_sits_in_the_users_armchair_with_its_back_to_the_back(tmp_path):
    chair = {"kind": "mesh", "file": export(armchair(0.55), tmp_path / "a.obj"), "position": [1.3, 0], "facing": 180}
    take = maskmime.animate({"objects": [chair], "goals": [{"to": 5.5, "sit": "mesh"}]})
    x, y, z = take.qpos[-1, :3]
    assert 0.95 < x < 1.5 and abs(y) < 0.15 and 0.6 < z < 0.8 and take.report.goals[0].met
    assert quat_to_matrix(take.body_quat[-1, 0])[0, 0] < -0.7


def test_a_wall_has_seats_along_both_its_sides():
    world = load_world({"objects": [{"kind": "box", "position": [0, 3], "size": [3, 0.2, 0.5]}]})
    seats = find_seats(world.objects[0], world.objects[0].start, world.terrain)
    assert {round(np.degrees(seat.facing)) for seat in seats} == {90, -90} and len(seats) > 10


def test_it_looks_aside_and_walks_straight_on():
    character = Character(record=False)
    for _ in range(60):
        character.step(Steer(), LookAt((2, 30, 1.6)))
    face = quat_to_matrix(character.body_quat[character.body_names.index("head")])[:, 0]
    assert face[1] > 0.9 and character.body_pos[0, 0] > 1.5 and abs(character.body_pos[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"carry": {"object": "crat"}}, "did you mean 'crate'"),
        ({"carry": {"object": "pole"}}, "'pole' is fixed"),
        ({"sit": "pole"}, "'pole' has no level part"),
        ({"lie": "crate"}, "only a sofa"),
        ({"look_at": "moon"}, "unknown object or character 'moon'"),
        ({"look_at": "b.nose"}, "unknown joint 'nose'"),
        ({"reach": {"joint": "right_hand", "position": "a.left_hand"}}, "unknown character 'a'"),
    ],
)
def test_a_wrong_name_is_refused(goal, message):
    objects = [CRATE, {"name": "pole", "kind": "box", "position": [0, 3], "size": [0.1, 0.1, 2]}]
    characters = [{"name": "a", "goals": [goal]}, {"name": "b", "start": {"position": [0, -2]}}]
    with pytest.raises(InputError, match=message):
        maskmime.animate({"seconds": 1, "objects": objects, "characters": characters})
