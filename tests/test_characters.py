"""Motion on a user's character, judged by playing the files that are written."""

import base64
import json
from dataclasses import replace

import characters
import numpy as np
import pybvh
import pytest
import rigs
from characters import A_POSE, DWARF, ODD_POSE, SHARED_RIGS, SHORT_ARMS, TALL, Glb, Shape, needs_validator, skeleton

import maskmime
from maskmime.evaluation.quality import foot_slide
from maskmime.motion.clip import load_clip
from maskmime.motion.readers.bvh import read_bvh
from maskmime.motion.rigs.loading import load_rig

SIDES = ("left", "right")
LIMBS = [
    (f"{s}_{a}", f"{s}_{b}")
    for s in SIDES
    for a, b in (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
]
LOOSE = {"left_ankle": None, "right_ankle": None}
ORPHANS = dict.fromkeys((f"{side}_{role}" for side in SIDES for role in ("hip", "collar", "shoulder")), "root")
STYLES = {
    "mixamo in centimetres": ("mixamo", {"unit": 0.01, "z_up": True}),
    "unreal in an A-pose": ("unreal", {"bind": A_POSE}),
    "rigify with loose limbs": ("rigify", {"parents": ORPHANS}),
    "vrm 0": ("vroid", {"vrm": 0}),
    "vrm 1, unnamed and posed": ("vroid", {"vrm": 1, "named": False, "default": ODD_POSE}),
    "unnamed": ("unreal", {"named": False}),
    "arms down": ("mixamo", {"bind": {"shoulder": (0, 0, -80)}}),
    "feet on controls": ("plain", {"parents": LOOSE}),
    "no mesh": ("unreal", {"mesh": False}),
}
GOAL = [0.62, -0.25, 1.15]


@pytest.fixture(scope="module")
def reach_and_sit():
    chair = {"name": "chair", "kind": "chair", "position": [-0.9, 0], "facing": 0}
    goals = [{"to": 2.5, "reach": {"joint": "right_hand", "position": GOAL}}, {"from": 2.5, "sit": "chair"}]
    take = maskmime.animate({"seconds": 7, "objects": [chair], "goals": goals})
    assert np.linalg.norm(take.body_pos[-1, 0, :2] - chair["position"]) < 0.2 and take.body_pos[-1, 0, 2] < 0.65
    return take


def on(take, folder, convention="unreal", shape=None, style=None, **options):
    """The played output, its matrices, the nodes' positions in our axes, and each role's node."""
    bones = skeleton(convention, shape or Shape(), extras=convention == "unreal")
    nodes = characters.write(folder / "hero.glb", bones, **(style or {}))
    take.save(folder / "out.glb", rig=folder / "hero.glb", **options)
    glb = Glb(folder / "out.glb")
    world = glb.play()
    flip = -1 if (style or {}).get("vrm") == 0 else 1
    return glb, world, world[:, :, [2, 0, 1], 3] * [flip, flip, 1], nodes


def degrees(first, second):
    cosines = (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def limb_error(body, take, at, nodes):
    """The mean angle between the worst of the limbs' bones and ours."""
    ours = {name: take.body_pos[:, body.index(name)] for name in body.names}
    return max(degrees(at[:, nodes[b]] - at[:, nodes[a]], ours[b] - ours[a]).mean() for a, b in LIMBS)


def stance(body, qpos, side):
    """The steps between frames through which our foot is on the floor, and its slowest point's speed in them."""
    soles = body.sole_points(qpos)[:, slice(4) if side == "left" else slice(4, 8)]
    down = (soles[1:, :, 2].min(1) < 0.005) & (soles[:-1, :, 2].min(1) < 0.005)
    return down, slowest(soles)[down].mean()


def slowest(points):
    return 30 * np.linalg.norm(np.diff(points, axis=0), axis=2).min(1)


def joint_slide(at, nodes):
    return slowest(at[:, [nodes[f"{side}_{role}"] for side in SIDES for role in ("ankle", "foot")]]).mean()


@pytest.mark.parametrize("name", STYLES)
def test_each_convention_walks_as_the_take_does(body, walk, tmp_path, name):
    convention, style = STYLES[name]
    glb, world, at, nodes = on(walk, tmp_path, convention, style=style)
    assert limb_error(body, walk, at, nodes) < 6
    assert np.abs(at[:, nodes["pelvis"], :2] - walk.body_pos[:, 0, :2] * 0.86 / 0.82).max() < 0.03
    assert abs(np.median(at[:, [nodes["left_ankle"], nodes["right_ankle"]], 2].min(1)) - 0.09) < 0.01
    # The skin, and not only the bones, is turned rightly: the face looks where ours does, and the palms hang inwards.
    unbind = glb.array(glb.json["skins"][0]["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
    _, rotations = body.kinematics(walk.qpos)
    flip = -1 if style.get("vrm") == 0 else 1
    ahead = (world[:, nodes["head"]] @ unbind[nodes["head"]])[:, [2, 0, 1], 2] * [1, 1, flip]
    assert degrees(ahead, rotations[:, body.index("head"), :, 0]).max() < 1
    if "left_index1" in nodes:
        across = at[:, nodes["left_index1"]] - at[:, nodes["left_pinky1"]]
        assert degrees(across, rotations[:, body.index("left_wrist"), :, 0]).mean() < 6


@pytest.mark.parametrize(("convention", "shape"), [("unreal", TALL), ("mixamo", DWARF), ("plain", DWARF)])
def test_planted_feet_stay_planted_and_on_the_floor(body, walk, tmp_path, convention, shape):
    glb, world, at, nodes = on(walk, tmp_path, convention, shape)
    scale = shape.leg / 0.82
    assert "left_foot" not in nodes or joint_slide(at / scale, nodes) < foot_slide(body, walk.body_pos) + 0.01
    for side in SIDES:
        foot = glb.skinned(world, [nodes[key] for key in (f"{side}_ankle", f"{side}_foot") if key in nodes]) / scale
        down, ours = stance(body, walk.qpos, side)
        assert slowest(foot)[down].mean() < ours + 0.01
        assert np.abs(foot[1:, :, 1].min(1)[down]).max() < 0.01


@pytest.mark.parametrize("shape", [TALL, SHORT_ARMS, DWARF])
def test_a_hand_meets_its_goal_and_the_thighs_meet_the_seat(body, reach_and_sit, tmp_path, shape):
    glb, world, at, nodes = on(reach_and_sit, tmp_path, shape=shape)
    # A character of about our size uses the very chair; another has the world scaled to its legs.
    scale = shape.leg / 0.82 if shape is DWARF else 1
    knuckles = at[72, [nodes["right_index1"], nodes["right_pinky1"]]].mean(0) / scale
    assert np.linalg.norm(knuckles - reach_and_sit.body_pos[72, body.index("right_hand")]) < 0.01
    assert np.linalg.norm(knuckles - GOAL) < 0.06
    hips = at[-1, [nodes["left_hip"], nodes["right_hip"]]].mean(0) / scale
    assert abs(hips[2] - shape.thigh / scale - 0.45) < 0.02 and np.linalg.norm(hips[:2] - [-0.9, 0]) < 0.2
    assert glb.skinned(world)[..., 1].min() > -0.01


def test_the_users_file_survives_whole(walk, tmp_path):
    characters.write(tmp_path / "hero.vrm", skeleton("vroid", Shape()), vrm=1, unit=0.01)
    walk.save(tmp_path / "walk.vrm", rig=tmp_path / "hero.vrm")
    (tmp_path / "again").mkdir()
    walk.save(tmp_path / "again/walk.vrm", rig=tmp_path / "walk.vrm", fps=24)
    before, after = Glb(tmp_path / "walk.vrm"), Glb(tmp_path / "again/walk.vrm")
    assert after.binary.startswith(before.binary) and before.binary.startswith(Glb(tmp_path / "hero.vrm").binary)
    for key, value in (Glb(tmp_path / "hero.vrm").json | {"animations": before.json["animations"]}).items():
        assert key == "buffers" or value == (
            after.json[key][: len(value)] if isinstance(value, list) else after.json[key]
        )
    assert [animation["name"] for animation in after.json["animations"]] == ["walk", "walk.001"]
    assert len(after.play()) == 121


def test_the_root_carries_the_travel_and_helpers_follow(walk, tmp_path):
    _, world, at, nodes = on(walk, tmp_path)
    root, pelvis = at[:, nodes["root"]], at[:, nodes["pelvis"]]
    assert np.linalg.norm(root[-1]) > 3 and np.abs(root[:, 2]).max() < 1e-4
    assert np.abs(root - pelvis)[:, :2].max() < 0.12
    turn = world[-1, nodes["root"], :3, :3] @ world[0, nodes["root"], :3, :3].T
    assert abs(np.degrees(np.arctan2(turn[0, 2], turn[2, 2])) - 70) < 12
    assert np.abs(at[:, nodes["left_ik_foot"]] - at[:, nodes["left_ankle"]]).max() < 1e-4


@pytest.mark.parametrize(("in_place", "fps"), [(False, None), (True, 24)])
def test_a_loop_stays_closed_on_a_rig(walk, tmp_path, in_place, fps):
    glb, world, at, nodes = on(walk, tmp_path, shape=DWARF, loop=True, in_place=in_place, fps=fps)
    in_root = np.linalg.inv(world[:, [nodes["root"]]]) @ world[:, list(nodes.values())]
    assert np.abs(in_root[0] - in_root[-1]).max() < 1e-4
    travel = np.linalg.norm(at[-1, nodes["root"]] - at[0, nodes["root"]])
    speed = glb.json["animations"][-1]["extras"]["velocity"]["forward"]
    assert travel == pytest.approx(0 if in_place else speed * (len(at) - 1) / 30, abs=0.02) and 0.3 < speed < 0.6


def test_a_large_head_keeps_the_hand_out(body, walk, tmp_path):
    qpos = np.tile(body.standing, (20, 1))
    for name, rotvec in (("left_shoulder", (1.3, 0, 0)), ("left_elbow", (0.6, 0, 0))):
        qpos[:, body.quat_address[body.index(name)]] = np.roll(characters.Rotation.from_rotvec(rotvec).as_quat(), 1)
    raised = replace(walk, _motion=replace(walk._motion, qpos=qpos, arrays={}))
    _, _, at, nodes = on(raised, tmp_path, shape=DWARF)
    hand = at[10, nodes["left_middle1"]]
    assert np.linalg.norm(hand - at[10, nodes["head"]] - [0, 0, DWARF.head]) > DWARF.head
    assert hand[2] > at[10, nodes["left_shoulder"], 2] + 0.2


def test_long_arms_do_not_bend_into_the_floor(tmp_path):
    lying = maskmime.animate({"seconds": 0.2, "start": {"pose": "lying"}})
    _, _, at, nodes = on(lying, tmp_path, shape=Shape(arm=0.66))
    assert at[:, [nodes["left_elbow"], nodes["right_elbow"]], 2].min() > 0.02


def finger_bend(at, nodes):
    wrist, first, second = (at[:, nodes[f"left_{key}"]] for key in ("wrist", "middle1", "middle2"))
    return degrees(second - first, first - wrist)


def test_fingers_are_relaxed_or_else_the_sources(walk, tmp_path):
    _, _, at, nodes = on(walk, tmp_path, "mixamo")
    assert np.allclose(finger_bend(at, nodes), 20, atol=4)
    # Standing, the palm is towards the thigh, and so the fingers curl that way.
    assert at[0, nodes["left_middle3"], 1] < at[0, nodes["left_middle1"], 1] - 0.01

    source = Glb(tmp_path / "out.glb")
    animation, binary = source.json["animations"][0], bytearray(source.binary)
    channel = next(
        c for c in animation["channels"] if c["target"] == {"node": nodes["left_middle1"], "path": "rotation"}
    )
    accessor = animation["samplers"][channel["sampler"]]["output"]
    wiggle = characters.Rotation.from_rotvec(np.sin(np.arange(151) / 9)[:, None] * [0.5, 0.5, 0.5])
    quats = (characters.Rotation.from_quat(source.array(accessor)) * wiggle).as_quat().astype("<f4").tobytes()
    start = source.json["bufferViews"][source.json["accessors"][accessor]["bufferView"]]["byteOffset"]
    binary[start : start + len(quats)] = quats
    (tmp_path / "wiggle.glb").write_bytes(characters.pack(source.json, bytes(binary)))
    wanted = finger_bend(Glb(tmp_path / "wiggle.glb").play()[..., :3, 3], nodes)

    nodes = characters.write(tmp_path / "other.glb", skeleton("unreal", DWARF), bind=A_POSE)
    maskmime.convert(tmp_path / "wiggle.glb", tmp_path / "copy.glb", rig=tmp_path / "other.glb", trim=(1, 4))
    got = finger_bend(Glb(tmp_path / "copy.glb").play()[..., :3, 3], nodes)
    assert np.ptp(wanted) > 20 and np.abs(got - wanted[30:121]).max() < 1


def test_the_matched_bones_are_printed_and_a_mapping_overrides_them(cli, walk_bvh, tmp_path):
    characters.write(tmp_path / "hero.glb", skeleton("unreal", Shape()))
    words = "convert", walk_bvh, "-o", tmp_path / "out.glb", "--rig", tmp_path / "hero.glb"
    status, printed = cli(*words)
    assert status == 0 and all(text in printed for text in ("root root", "left_knee calf_l", "head head", "5 and 5"))
    (tmp_path / "map.yaml").write_text("joints: {head: neck_01, root: none, left_foot: none}\nscale: 2")
    status, printed = cli(*words, "--rig-mapping", tmp_path / "map.yaml")
    assert status == 0 and "head neck_01" in printed and "root root" not in printed and "ball_l" not in printed
    glb = Glb(tmp_path / "out.glb")
    assert np.linalg.norm(glb.play()[-1, glb.node("pelvis"), [0, 2], 3]) > 7
    (tmp_path / "map.yaml").write_text("joints: {left_knee: shin}")
    status, printed = cli(*words, "--rig-mapping", tmp_path / "map.yaml")
    assert status == 2 and "no such bone" in printed and "calf_l" in printed


@pytest.mark.parametrize(
    ("keep", "pose"),
    [
        (lambda key: True, {"pelvis": (90, 0, 0), "hip": (-90, 0, 0), "shoulder": (0, -90, 0)}),
        (lambda key: "_" not in key, None),
        (lambda key: not key.startswith("left"), None),
    ],
    ids=["four legs", "a snake", "one side"],
)
def test_what_is_no_biped_is_refused(tmp_path, keep, pose):
    bones = {key: bone for key, bone in skeleton("mixamo", Shape()).items() if keep(key)}
    characters.write(tmp_path / "beast.glb", bones, bind=pose)
    with pytest.raises(maskmime.InputError, match=r"beast.glb: not a biped.*--rig-mapping"):
        load_rig(tmp_path / "beast.glb")


@pytest.fixture
def split_gltf(tmp_path):
    """Writes a .gltf whose buffer and image are at these addresses."""
    characters.write(tmp_path / "hero.glb", skeleton("mixamo", Shape()))
    glb = Glb(tmp_path / "hero.glb")
    (tmp_path / "in").mkdir()
    for path in ("in/my mesh.bin", "outside.bin"):
        (tmp_path / path).write_bytes(glb.binary)
    (tmp_path / "in/skin.png").write_bytes(b"\x89PNG-skin")
    (tmp_path / "in/link.bin").symlink_to(tmp_path / "outside.bin")

    def write(buffer, image="skin.png"):
        glb.json["buffers"][0]["uri"], glb.json["images"] = buffer, [{"uri": image}]
        (tmp_path / "in/hero.gltf").write_text(json.dumps(glb.json))
        return tmp_path / "in/hero.gltf"

    return write


def test_a_gltf_and_its_files_become_one(walk, split_gltf, tmp_path):
    walk.save(tmp_path / "out.glb", rig=split_gltf("my%20mesh.bin"))
    glb = Glb(tmp_path / "out.glb")
    assert glb.json["images"][0]["mimeType"] == "image/png" and b"\x89PNG-skin" in glb.binary
    walk.save(tmp_path / "out.gltf", rig=tmp_path / "in/hero.gltf")
    inline = json.loads((tmp_path / "out.gltf").read_text())["buffers"][0]["uri"]
    assert base64.b64decode(inline.partition(",")[2]) == glb.binary


def test_a_gltf_reads_nothing_outside_its_folder(split_gltf, tmp_path):
    for address in ("../outside.bin", "..%2Foutside.bin", "link.bin", str(tmp_path / "outside.bin")):
        with pytest.raises(maskmime.InputError, match="outside its own folder"):
            load_rig(split_gltf(address))
    with pytest.raises(maskmime.InputError, match="no URL is fetched"):
        load_rig(split_gltf("my%20mesh.bin", (tmp_path / "in/skin.png").as_uri()))


@pytest.mark.parametrize(
    ("producer", "habits"),
    [
        ("mixamo", {"fps": 60, "order": "YXZ", "rest": "a"}),
        ("bandai", {"rest": "none", "ground_node": True, "axes": rigs.Z_UP, "six": True, "shift": (0, 0, 0.2)}),
        ("daz", {"unit": 0.03}),
    ],
)
def test_a_take_goes_onto_a_bvhs_own_skeleton(body, walk, tmp_path, producer, habits):
    source = rigs.write(tmp_path / "in.bvh", body, walk, rigs.build(body, producer, twist=True), **habits)
    walk.save(tmp_path / "out.bvh", rig=source, fps=habits.get("fps"))
    assert source.read_text().partition("MOTION")[0] == (tmp_path / "out.bvh").read_text().partition("MOTION")[0]
    before, after = (
        read_bvh(path).posed().positions * habits.get("unit", 0.01) for path in (source, tmp_path / "out.bvh")
    )
    assert np.linalg.norm(after - before, axis=2).mean() < 0.015


def test_skeletons_cross_between_bvh_and_gltf(body, walk, walk_bvh, tmp_path):
    _, _, at, nodes = on(walk, tmp_path, "rigify", style={"parents": ORPHANS, "unit": 0.01})
    walk.save(tmp_path / "out.bvh", rig=tmp_path / "hero.glb")
    bvh = pybvh.read_bvh_file(tmp_path / "out.bvh")
    hand = bvh.node_positions()[:, [node.name for node in bvh.nodes].index("DEF-hand.L")]
    assert np.abs(hand[:, [2, 0, 1]] / 100 - at[:, nodes["left_wrist"]]).max() < 1e-3

    (tmp_path / "bare.bvh").write_text(walk_bvh.read_text().partition("MOTION")[0])
    walk.save(tmp_path / "bare.glb", rig=tmp_path / "bare.bvh")
    assert np.abs(body.kinematics(load_clip(tmp_path / "bare.glb", body).qpos)[0] - walk.body_pos).mean() < 0.005


def test_a_kept_skeleton_can_be_trimmed_and_looped(body, walk, tmp_path):
    source = rigs.write(tmp_path / "in.bvh", body, walk, rigs.build(body, "xsens"), fps=60)
    maskmime.convert(source, tmp_path / "cut.bvh", keep_skeleton=True, trim=(1, 3))
    maskmime.convert(source, tmp_path / "whole.bvh", keep_skeleton=True)
    before, after = (read_bvh(tmp_path / name).posed().positions for name in ("whole.bvh", "cut.bvh"))
    assert np.linalg.norm(after - before[60:181], axis=2).mean() < 2
    maskmime.convert(source, tmp_path / "loop.bvh", keep_skeleton=True, loop=True, in_place=True)
    loop = read_bvh(tmp_path / "loop.bvh").posed().positions
    assert np.abs(loop[0] - loop[-1]).max() < 0.1 < np.abs(loop[0] - loop[len(loop) // 2]).max()


def new_errors(rig, output):
    before, after = (
        {(m["code"], m.get("pointer")) for m in own if m["severity"] == 0} for own in characters.validate(rig, output)
    )
    return after - before


@needs_validator
def test_a_rigs_output_passes_the_khronos_validator(reach_and_sit, tmp_path):
    on(reach_and_sit, tmp_path, style={"default": ODD_POSE, "unit": 0.01}, scenery=True)
    assert not new_errors(tmp_path / "hero.glb", tmp_path / "out.glb")
    scenery = Glb(tmp_path / "out.glb").json["nodes"][-1]
    assert scenery["name"] == "Scenery" and len(scenery["children"]) > 1


@needs_validator
@pytest.mark.parametrize("path", sorted([*SHARED_RIGS.glob("*.glb"), *SHARED_RIGS.glob("*.vrm")]), ids=lambda p: p.stem)
def test_real_characters_walk(body, walk, tmp_path, path):
    rig = load_rig(path).rig
    walk.save(tmp_path / "out.glb", rig=path)
    assert not new_errors(path, tmp_path / "out.glb")
    glb, scale = Glb(tmp_path / "out.glb"), rig.leg_length / 0.82
    nodes = {role: glb.node(rig.armature.names[joint]) for role, joint in rig.bones.roles.items()}
    world = glb.play()
    at = world[:, :, [2, 0, 1], 3] * ([-1, -1, 1] if path.suffix == ".vrm" else 1)
    assert limb_error(body, walk, at, nodes) < 25
    assert joint_slide(at / scale, nodes) < foot_slide(body, walk.body_pos) + 0.01
    for side in SIDES:
        foot = glb.skinned(world, [nodes[f"{side}_ankle"], nodes[f"{side}_foot"]]) / scale
        down, ours = stance(body, walk.qpos, side)
        assert slowest(foot)[down].mean() < ours + 0.01
        assert np.abs(foot[1:, :, 1].min(1)[down]).mean() < 0.01
