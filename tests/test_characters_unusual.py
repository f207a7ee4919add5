"""Characters that are built in less usual ways, and damaged files."""

import copy
import json

import characters
import numpy as np
import pytest
from characters import A_POSE, CONVENTIONS, Glb, Shape, dressed, edited, segmented, skeleton
from scipy.spatial.transform import Rotation

import maskmime
from maskmime.motion.gltf import nodes as gltf_nodes
from maskmime.motion.readers.gltf import read_gltf_motion
from maskmime.motion.rigs.loading import load_rig

ROLES = ["pelvis", "head"] + [
    f"{side}_{role}" for side in ("left", "right") for role in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
]


def matched(path):
    """The node that was found for each role."""
    rig, tree = load_rig(path)
    return {role: tree.nodes[joint] for role, joint in rig.bones.roles.items()}


def played(take, path, **options):
    take.save(path.with_name("out.glb"), rig=path, **options)
    glb = Glb(path.with_name("out.glb"))
    return glb, glb.play()


@pytest.mark.parametrize("seed", range(24))
def test_any_proportions_names_and_pose_give_the_right_bones(tmp_path, seed):
    rng = np.random.default_rng(seed)
    convention = list(CONVENTIONS)[seed % len(CONVENTIONS)]
    shape = Shape(**{key: size * rng.uniform(0.75, 1.3) for key, size in vars(Shape()).items()})
    bones = skeleton(convention, shape, extras=convention == "unreal")
    for addition in (segmented, dressed):
        bones = addition(bones) if rng.random() < 0.6 else bones
    bind = {"shoulder": (0, 0, -rng.uniform(0, 80)), "elbow": (0, -rng.uniform(0, 40), 0), "hip": (0, 0, 5)}
    style = {
        "unit": 10.0 ** rng.integers(-3, 3),
        "z_up": rng.random() < 0.5,
        "named": convention == "plain" or seed % 3,
    }
    nodes = characters.write(tmp_path / "hero.glb", bones, bind=bind, **style)
    found = matched(tmp_path / "hero.glb")
    assert {role: found[role] for role in ROLES} == {role: nodes[role] for role in ROLES}


def test_a_skeleton_with_no_hierarchy_holds_together(walk, tmp_path):
    bones = dressed(segmented(skeleton("rigify", Shape())))
    bones = {key: bone for key, bone in bones.items() if not key.startswith(("tail", "skirt", "hair"))}
    nodes = characters.write(tmp_path / "flat.glb", bones, parents=dict.fromkeys(bones), bind=A_POSE)
    at = played(walk, tmp_path / "flat.glb")[1][..., :3, 3]
    assert np.linalg.norm(at[-1, nodes["head"]] - at[0, nodes["head"]]) > 3
    for key, bone in bones.items():
        if bone.parent not in (None, "root"):
            assert np.ptp(np.linalg.norm(at[:, nodes[key]] - at[:, nodes[bone.parent]], axis=1)) < 1e-3, key


def test_the_left_is_the_characters_own_in_a_mirrored_armature(tmp_path):
    nodes = characters.write(tmp_path / "hero.glb", skeleton("mixamo", Shape()))
    edited(tmp_path / "hero.glb", lambda gltf: gltf["nodes"][len(nodes)].update(scale=[-1, 1, 1]))
    assert matched(tmp_path / "hero.glb")["left_wrist"] == nodes["right_wrist"]


def test_an_armature_called_root_carries_the_travel(walk, tmp_path):
    nodes = characters.write(tmp_path / "hero.glb", skeleton("mixamo", Shape()), unit=0.01, z_up=True)
    edited(tmp_path / "hero.glb", lambda gltf: gltf["nodes"][len(nodes)].update(name="root"))
    at = played(walk, tmp_path / "hero.glb")[1][..., :3, 3]
    assert np.abs(at[:, len(nodes)] - at[:, nodes["pelvis"]] * [1, 0, 1]).max() < 0.12
    assert np.abs(at[:, nodes["pelvis"], 1] - 1).max() < 0.1


def test_feet_that_are_bound_on_tiptoe_stand_flat(walk, tmp_path):
    nodes = characters.write(tmp_path / "hero.glb", skeleton("mixamo", Shape()), bind={"ankle": (35, 0, 0)})
    glb, world = played(walk, tmp_path / "hero.glb")
    heights = glb.skinned(world[:1], [nodes["left_ankle"]])[0, :, 1]
    assert np.abs(np.sort(heights)[:4]).max() < 0.01


def test_a_character_bound_facing_aside_faces_as_its_animations_do(walk, tmp_path):
    bones = skeleton("mixamo", Shape())
    nodes = characters.write(tmp_path / "aside.glb", bones, bind={"pelvis": (0, 90, 0)})
    assert played(walk, tmp_path / "aside.glb")[1][60, nodes["pelvis"], 0, 3] > 1
    characters.write(tmp_path / "ahead.glb", bones)
    animated = played(walk, tmp_path / "ahead.glb")[0]
    aside = Glb(tmp_path / "aside.glb")
    binary = aside.binary + animated.binary[len(aside.binary) :]
    (tmp_path / "both.glb").write_bytes(characters.pack(animated.json | {"nodes": aside.json["nodes"]}, binary))
    assert played(walk, tmp_path / "both.glb")[1][60, nodes["pelvis"], 2, 3] > 1


def test_a_robot_of_rigid_parts_stands_on_its_own_soles(walk, tmp_path):
    """Only its fingers are skinned."""
    bones = skeleton("mixamo", Shape(ankle=0.15))
    solid = [key for key in bones if not key[-1].isdigit() or "spine" in key]
    nodes = characters.write(tmp_path / "robot.glb", bones, vrm=0)
    glb = Glb(tmp_path / "robot.glb")
    binary, whole = bytearray(glb.binary), glb.json["meshes"][0]["primitives"][0]
    for key in solid:
        corners = (bones[key].box[0] + characters.CORNERS * np.ptp(bones[key].box, axis=0)).astype("<f4")
        glb.json["bufferViews"].append({"buffer": 0, "byteOffset": len(binary), "byteLength": corners.nbytes})
        binary += corners.tobytes()
        accessor = {"bufferView": len(glb.json["bufferViews"]) - 1, "count": 8, "type": "VEC3", "componentType": 5126}
        glb.json["accessors"].append(accessor)
        glb.json["meshes"].append({"primitives": [{"attributes": {"POSITION": len(glb.json["accessors"]) - 1}}]})
        glb.json["nodes"].append({"mesh": len(glb.json["meshes"]) - 1})
        glb.json["nodes"][nodes[key]].setdefault("children", []).append(len(glb.json["nodes"]) - 1)
    weights = glb.array(whole["attributes"]["WEIGHTS_0"])
    weights[np.isin(glb.array(whole["attributes"]["JOINTS_0"])[:, 0], [nodes[key] for key in solid])] = 0
    start = glb.json["bufferViews"][whole["attributes"]["WEIGHTS_0"]]["byteOffset"]
    binary[start : start + weights.nbytes] = weights.tobytes()
    glb.json["buffers"][0]["byteLength"] = len(binary)
    del glb.json["extensions"]
    (tmp_path / "robot.glb").write_bytes(characters.pack(glb.json, bytes(binary)))
    assert played(walk, tmp_path / "robot.glb")[1][0, nodes["left_ankle"], 1, 3] == pytest.approx(0.15, abs=0.01)


def test_the_left_hand_is_raised_on_every_convention(body, walk, tmp_path):
    qpos = np.tile(body.standing, (3, 1))
    qpos[:, body.quat_address[body.index("left_shoulder")]] = Rotation.from_rotvec((1, 0, 0)).as_quat(scalar_first=True)
    np.savez(tmp_path / "raised.npz", format_version=1, fps=30, body_names=body.names, qpos=qpos)
    for convention, vrm in (*((name, None) for name in CONVENTIONS), ("vroid", 0), ("vroid", 1)):
        nodes = characters.write(tmp_path / "hero.glb", skeleton(convention, Shape()), vrm=vrm, named=vrm is None)
        maskmime.convert(tmp_path / "raised.npz", tmp_path / "out.glb", rig=tmp_path / "hero.glb")
        heights = Glb(tmp_path / "out.glb").play()[0, :, 1, 3]
        assert heights[nodes["left_wrist"]] > heights[nodes["head"]] > heights[nodes["right_wrist"]] + 0.4


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([{}] * (gltf_nodes.MAX_NODES + 1), "limit of 20000 nodes"),
        ([{"children": [n + 1]} for n in range(200)] + [{}], "nested 128 deep"),
        ([{}] * 5000, "limit of 4096 bones"),
        ([{"children": [1]}, {"children": [0]}], "do not form a tree"),
        ([{"scale": [1e30, 1, 1]}], "out of range"),
    ],
    ids=["nodes", "depth", "bones", "cycle", "scale"],
)
def test_limits_are_named(tmp_path, nodes, words):
    (tmp_path / "big.gltf").write_text(json.dumps({"asset": {"version": "2.0"}, "nodes": nodes}))
    with pytest.raises(maskmime.InputError, match=words):
        load_rig(tmp_path / "big.gltf")


def damaged(glb, rng):
    """The file with a few bytes changed, cut short, or with one value of its JSON replaced or removed."""
    if (kind := rng.integers(8)) < 2:
        content = np.frombuffer(characters.pack(glb.json, glb.binary), np.uint8).copy()
        content[-rng.integers(1, len(glb.binary), 12)] = rng.choice([0, 127, 255], 12)
        return content.tobytes()[: rng.integers(len(content)) if kind and rng.random() < 0.3 else None]
    holder = document = copy.deepcopy(glb.json)
    while True:
        key = list(holder)[rng.integers(len(holder))] if isinstance(holder, dict) else rng.integers(len(holder))
        if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85):
            break
        holder = holder[key]
    values = None, -1, 0, 1, 7, 10**12, 0.5, 1e308, float("nan"), True, "", "\ud800", [], {}, [0], [[1]], {"node": 0}
    holder[key] = values[rng.integers(len(values))]
    if kind == 2:
        del holder[key]
    return characters.pack(document, glb.binary)


def test_a_damaged_gltf_gives_a_result_or_an_input_error(walk, tmp_path):
    characters.write(tmp_path / "hero.glb", skeleton("plain", Shape()), vrm=1)
    glb, rng, refused = played(walk, tmp_path / "hero.glb", trim=(1, 1.2))[0], np.random.default_rng(0), 0
    path = tmp_path / "damaged.glb"
    for _ in range(60):
        path.write_bytes(damaged(glb, rng))
        for use in (
            read_gltf_motion,
            lambda rig: walk.save(tmp_path / "out.glb", rig=rig, trim=(1, 1.2), scenery=True),
        ):
            try:
                use(path)
            except maskmime.InputError as error:
                assert "damaged.glb" in str(error)
                refused += 1
    assert 15 < refused < 105
