"""The add-on, installed from its .zip in a real Blender. `blender_user.py` presses its buttons."""

import json
from pathlib import Path

import characters
import numpy as np
import pytest

import maskmime
from maskmime.cli import main
from maskmime.motion import blender


@pytest.fixture(scope="module")
def used(walk, tmp_path_factory):
    if not blender.find_blender():
        pytest.skip(f"set {blender.VARIABLE} to Blender")
    folder = tmp_path_factory.mktemp("blender")
    assert main(["blender", "-o", str(folder / "addon.zip")]) == 0
    characters.write(folder / "mixamo.glb", characters.skeleton("mixamo", characters.Shape()), unit=0.01, z_up=True)
    unreal = characters.skeleton("unreal", characters.TALL, extras=True)
    characters.write(folder / "unreal.glb", unreal, bind={"shoulder": (0, 0, -60)})
    walk.save(folder / "walk.bvh", trim=(1, 2.5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLENDER_USER_RESOURCES", str(folder / "user"))
        blender.run_script(Path(__file__).with_name("blender_user.py"), folder, Path(maskmime.__file__).parents[1])
    return json.loads((folder / "results.json").read_text())


def test_a_sentence_is_done_where_the_armature_stands(used):
    result = used["sentence"]
    hips, left, right, ankle = (np.array(result["at"]) - [2, 3, 1]).swapaxes(0, 1)
    assert (result["name"], result["first"], len(hips)) == ("raise the left hand", 1, 49)
    assert "read as: raise the left hand" in result["report"] and "pelvis mixamorig:Hips" in result["report"]
    assert np.abs(hips[:, :2]).max() < 0.15
    assert np.allclose(ankle[:, 2], 0.09, atol=0.01)
    assert left[:, 2].max() > 1.6 > 1.1 > right[:, 2].max()
    assert np.angle((left - right)[0, :2] @ [1, 1j]) == pytest.approx(0.5, abs=0.1)


def test_one_undo_takes_it_all_back(used):
    assert used["sentence"]["left_over"] == []
    assert used["sentence"]["after_undo"] == [0, False]


def test_a_rigify_rig_follows_a_curve_by_its_controls(used):
    hips, left, right, ik, fk = np.array(used["curve"]["at"]).swapaxes(0, 1)
    assert np.allclose(hips[[0, -1], :2], [[3, 0], [5, 0]], atol=0.25)
    assert "no fall" in used["curve"]["report"] and "constraints" not in used["curve"]["report"]
    assert np.abs(left - fk).max() < 0.005 and np.abs(left - ik).max() < 0.005
    slower = np.minimum(*(np.linalg.norm(np.diff(ankle, axis=0), axis=1) for ankle in (left, right)))
    assert np.median(slower) < 0.005


def test_inbetweens_meet_the_bodys_keys_and_keep_the_rest(used):
    result = used["inbetweens"]
    before, after = np.array(result["before"]["at"]), np.array(result["at"])
    assert result["first"] == 10 and after.shape == before.shape
    assert [line.split()[1] for line in result["report"].splitlines() if line.startswith("frame")] == ["10", "34", "58"]
    assert np.linalg.norm(after - before, axis=2)[[0, 24, 48]].mean(1).max() < 0.06
    assert after[0, 0, 2] - after[24, 0, 2] > 0.08
    assert result["finger"] == result["source_finger"] != [0, 0, 0]
    assert result["name"].endswith("in-betweens") and result["kept"]


def test_cleaning_up_keeps_the_motion_and_lifts_the_feet_out_of_the_floor(used):
    result = used["clean_up"]
    before, after = np.array(result["before"]["at"]), np.array(result["at"])
    assert result["name"] == "walk cleaned" and abs(len(after) - len(before)) <= 1
    assert np.linalg.norm(after[:30] - before[:30], axis=2).mean() < 0.08
    assert np.ptp(before[:, 1:3, 2].min(1)) > 0.03 and np.ptp(after[:, 1:3, 2].min(1)) < 0.02
    assert after[:, 1:3, 2].min() > 0


def test_what_cannot_be_done_says_why_and_changes_nothing(used):
    errors = used["refusals"]
    assert "needs a current action" in errors["no action"]
    assert "choose a curve" in errors["no curve"]
    assert "not a biped" in errors["no biped"] and "Bone Mapping" in errors["no biped"]
    assert "absent" in errors["no python"] and "preferences" in errors["no python"]
    assert "use Clean Up" in used["clean_up"]["refusal"]
    assert errors["new actions"] == 0


def test_a_job_does_not_wait_for_its_child_and_ends_it_when_cancelled(used):
    assert used["cancelling"] == ["Simulating", True, True, False, False]


def test_the_addon_is_a_zip(cli, tmp_path):
    status, said = cli("blender", "-o", tmp_path / "addon.py")
    assert status == 2 and ".zip" in said
