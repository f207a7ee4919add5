"""Motion in from glTF, VRM animation and FBX, and FBX out."""

from importlib.util import find_spec

import characters
import numpy as np
import pytest
from characters import A_POSE, ODD_POSE, SHARED_RIGS, Glb, Shape, edited, skeleton
from scipy.interpolate import CubicHermiteSpline

import maskmime
from maskmime.motion import blender, fbx
from maskmime.motion.clip import load_clip
from maskmime.motion.gltf.animation import Sampler
from maskmime.motion.hints import Hints

needs_blender = pytest.mark.skipif(not blender.find_blender(), reason=f"set {blender.VARIABLE} to Blender")
needs_ufbx = pytest.mark.skipif(not find_spec("ufbx"), reason="needs the extra 'fbx'")


def error(body, take, path, **hints):
    """How far the joints that are read are from the take's: on average about the pelvis, and the last pelvis."""
    at = body.kinematics(load_clip(path, body, Hints(**hints)).qpos)[0]
    poses = at - at[:, :1] - take.body_pos + take.body_pos[:, :1]
    return np.linalg.norm(poses, axis=2).mean(), np.linalg.norm(at[-1, 0] - take.body_pos[-1, 0])


@pytest.mark.parametrize(("name", "fps"), [("a.glb", None), ("a.gltf", 60)])
def test_our_own_gltf_is_read_back(body, walk, tmp_path, name, fps):
    walk.save(tmp_path / name, fps=fps)
    assert max(error(body, walk, tmp_path / name)) < 0.003


@pytest.mark.parametrize(
    ("convention", "style"),
    [("mixamo", {"unit": 0.01, "z_up": True, "default": ODD_POSE}), ("rigify", {"bind": A_POSE})],
)
def test_motion_comes_back_off_a_character(body, walk, tmp_path, convention, style):
    characters.write(tmp_path / "hero.glb", characters.dressed(skeleton(convention, Shape())), **style)
    walk.save(tmp_path / "a.glb", rig=tmp_path / "hero.glb")
    poses, end = error(body, walk, tmp_path / "a.glb")
    assert poses < 0.035 and end < 0.1


def test_a_vrm_animation_has_no_skin_and_no_names(body, walk, tmp_path):
    characters.write(tmp_path / "hero.vrm", skeleton("vroid", Shape()), vrm=1, named=False, mesh=False)
    walk.save(tmp_path / "a.vrm", rig=tmp_path / "hero.vrm")

    def strip(gltf):
        del gltf["skins"]
        gltf["extensions"] = {"VRMC_vrm_animation": gltf["extensions"]["VRMC_vrm"]}

    poses, end = error(body, walk, edited((tmp_path / "a.vrm").rename(tmp_path / "a.vrma"), strip))
    assert poses < 0.035 and end < 0.1


def test_an_animation_is_chosen_by_name_wherever_a_clip_is_taken(cli, walk, tmp_path):
    characters.write(tmp_path / "hero.glb", skeleton("mixamo", Shape()))
    status, printed = cli("convert", tmp_path / "hero.glb", "-o", tmp_path / "a.npz")
    assert status == 2 and "--rig" in printed
    walk.save(tmp_path / "Start.glb", rig=tmp_path / "hero.glb", trim=(0, 0.5))
    walk.save(both := tmp_path / "Stride.glb", rig=tmp_path / "Start.glb", trim=(2, 3))
    status, printed = cli("convert", both, "-o", tmp_path / "a.npz")
    assert status == 2 and "--animation: Start, Stride" in printed
    status, printed = cli("convert", both, "-o", tmp_path / "a.npz", "--animation", "Run")
    assert status == 2 and "no animation 'Run'" in printed
    assert cli("import", both, "-o", tmp_path / "library", "--animation", "stride")[0] == 0
    assert len(np.load(tmp_path / "library/Stride.npz")["qpos"]) == 31
    assert len(maskmime.track(both, animation="Start", model="tracker").qpos) == 16
    assert len(maskmime.animate({"goals": [{"follow": {"clip": str(both), "animation": "Start"}}]}).qpos) == 16


def test_keys_are_interpolated_as_the_format_says():
    keys, times = np.array([0.0, 1, 3]), np.linspace(0, 3, 13)
    values, slopes = np.random.default_rng(0).normal(size=(2, 3, 3))
    cubic = Sampler(keys, np.stack([slopes, values, slopes], 1).reshape(9, 3), "CUBICSPLINE")
    assert np.allclose(cubic.at(times), CubicHermiteSpline(keys, values, slopes)(times))
    assert np.allclose(Sampler(keys, values, "STEP").at(np.array([-1, 0.9, 1, 9])), values[[0, 0, 1, 2]])
    ends = characters.Rotation.from_rotvec([(0, 0, 0), (0, 0, 2)]).as_quat() * [[1], [-1]]
    between = Sampler(keys[:2], ends, "LINEAR").at(np.array([0.25]))
    assert np.allclose(characters.Rotation.from_quat(between).as_rotvec(), (0, 0, 0.5))


def test_without_blender_the_error_says_how_to_get_it(walk, tmp_path, monkeypatch):
    monkeypatch.setattr(fbx, "find_blender", lambda: None)
    with pytest.raises(maskmime.InputError, match=r"needs Blender.*blender\.org.*MASKMIME_BLENDER"):
        walk.save(tmp_path / "a.fbx")
    monkeypatch.setattr(fbx, "find_spec", lambda name: None)
    (tmp_path / "b.fbx").write_bytes(b"Kaydara FBX Binary")
    with pytest.raises(maskmime.InputError, match="pip install ufbx"):
        maskmime.convert(tmp_path / "b.fbx", tmp_path / "b.npz")


@needs_ufbx
def test_a_damaged_fbx_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fbx, "find_blender", lambda: None)
    (tmp_path / "a.fbx").write_bytes(b"Kaydara FBX Binary  \0\x1a\0" + bytes(range(200)))
    with pytest.raises(maskmime.InputError, match=r"a\.fbx: cannot be read as FBX"):
        maskmime.convert(tmp_path / "a.fbx", tmp_path / "a.npz")


@needs_blender
@needs_ufbx
def test_an_fbx_is_written_and_serves_as_motion_and_as_a_rig(body, walk, tmp_path):
    walk.save(tmp_path / "hero.glb", scenery=False, trim=(0, 0.2))
    edited(tmp_path / "hero.glb", lambda gltf: gltf["nodes"][len(body.names)].update(name="root"))
    walk.save(tmp_path / "walk.fbx", rig=tmp_path / "hero.glb", trim=(0, 2))
    at = body.kinematics(load_clip(tmp_path / "walk.fbx", body, Hints(animation="walk")).qpos)[0]
    assert np.linalg.norm(at - walk.body_pos[:61], axis=2).mean() < 0.01

    walk.save(tmp_path / "again.glb", rig=tmp_path / "walk.fbx")
    glb = Glb(tmp_path / "again.glb")
    assert {animation["name"] for animation in glb.json["animations"]} == {"hero", "walk", "again"}
    assert len(glb.json["materials"]) == len(Glb(tmp_path / "hero.glb").json["materials"])
    hand = glb.play()[:, glb.node("LeftHand"), [2, 0, 1], 3]
    assert np.linalg.norm(hand - walk.body_pos[:, body.index("left_wrist")], axis=1).mean() < 0.01


@needs_ufbx
@pytest.mark.parametrize("path", sorted(SHARED_RIGS.glob("*.fbx")), ids=lambda path: path.stem)
def test_a_real_fbx_is_read_without_blender(body, walk, tmp_path, monkeypatch, path):
    monkeypatch.setattr(fbx, "find_blender", lambda: None)
    walk.save(tmp_path / "new.glb", rig=path)
    assert len(Glb(tmp_path / "new.glb").json["animations"]) > 2
    poses, end = error(body, walk, tmp_path / "new.glb", animation="new")
    assert poses < 0.05 and end < 0.1
