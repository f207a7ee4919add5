import numpy as np
import pytest
from furniture import replay_error

import maskmime
from maskmime import Group, InputError, Steer
from maskmime.motion.gltf.animation import targets
from maskmime.motion.gltf.document import AXES, read_gltf

GUARD = {"name": "guard"}
VISITOR = {"name": "visitor", "start": {"position": [1.5, 0], "facing": 180}}


@pytest.fixture(scope="module")
def meeting():
    visitor = VISITOR | {"goals": [{"steer": {"direction": 180}}], "pushes": [{"at": 0.2, "force": [-50, 0]}]}
    return maskmime.animate({"seconds": 2.5, "characters": [GUARD, visitor]})


def test_characters_collide_and_their_take_replays(meeting):
    guard, visitor = meeting.character_pos[:, :, 0, :2].swapaxes(0, 1)
    assert np.linalg.norm(guard - visitor, axis=1).min() > 0.15 and np.linalg.norm(guard[-1]) > 0.1
    assert np.array_equal(meeting.body_pos, meeting.character_pos[:, 0]) and not meeting.push.any()
    assert {goal.character for goal in meeting.report.goals} == {"visitor"} and "visitor: steer" in str(meeting.report)
    assert replay_error(meeting) < 1e-9


def test_one_glb_holds_everyone_each_on_its_own_rig(meeting, walk_bvh, tmp_path, cli):
    meeting.save(tmp_path / "both.npz")
    assert cli("convert", tmp_path / "both.npz", "-o", tmp_path / "both.glb", "--rig", f"guard={walk_bvh}")[0] == 0
    gltf = read_gltf(tmp_path / "both.glb")
    names = [node["name"] for node in gltf.json["nodes"]]
    (animation,) = gltf.json["animations"]
    assert {"guard", "visitor"} < set(names) and names.count("Mannequin") == 1 and len(gltf.json["skins"]) == 2
    hips = gltf.array(targets(animation)[gltf.json["skins"][1]["joints"][0], "translation"]["output"])
    assert np.allclose(hips, meeting.character_pos[:, 1, 0][:, AXES], atol=1e-4)
    assert "only the first character" in meeting.save(tmp_path / "one.bvh")
    with pytest.raises(InputError, match="unknown character 'gard'"):
        meeting.save(tmp_path / "both.glb", rig={"gard": walk_bvh})


def test_a_group_is_the_same_world_live():
    group = Group([GUARD, VISITOR], objects=[{"kind": "ball", "position": [0, 2], "radius": 0.1, "mass": 1}])
    with pytest.raises(InputError, match="unknown character 'ghost'"):
        group.step({"ghost": Steer()})
    for frame in range(30):
        group.step({"visitor": Steer(direction=90)}, pushes={"visitor": (0, 40)} if frame < 5 else None)
    assert group.body_pos[1, 0, 1] > 0.3 > abs(group.body_pos[0, 0, 1]) and group.object_pos.shape == (1, 3)
    assert replay_error(group.take()) < 1e-9


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"characters": [GUARD, {"name": "twin"}]}, "'guard' and 'twin' start inside each other"),
        ({"characters": [GUARD, VISITOR | GUARD]}, "already named 'guard'"),
        ({"characters": [GUARD], "goals": []}, "move it into a character"),
        ({"characters": [{"start": {"position": [i, 0]}} for i in range(17)]}, "from 1 to 16"),
    ],
)
def test_bad_characters_are_named(scene, message):
    with pytest.raises(InputError, match=message):
        maskmime.animate(scene)
