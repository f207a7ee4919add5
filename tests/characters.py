"""Builds characters in several tools' conventions, and plays glTF files, with none of the package's code."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

SHARED_RIGS = Path(os.environ.get("MASKMIME_SHARED", "absent"), "rigs")
needs_validator = pytest.mark.skipif(
    "GLTF_VALIDATOR" not in os.environ, reason="set GLTF_VALIDATOR to the folder of npm's gltf-validator"
)

ROLES = "root pelvis spine1 spine2 spine3 neck head collar shoulder elbow wrist hip knee ankle foot thumb finger"
# A name for each role; "-" is a bone that is absent.
CONVENTIONS = {
    "mixamo": "- mixamorig:Hips mixamorig:Spine mixamorig:Spine1 mixamorig:Spine2 mixamorig:Neck mixamorig:Head "
    + " ".join(
        f"mixamorig:{{S}}{bone}"
        for bone in "Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase HandThumb{n} Hand{F}{n}".split()  # noqa: SIM905
    ),
    "unreal": "root pelvis spine_01 spine_02 spine_03 neck_01 head clavicle_{l} upperarm_{l} lowerarm_{l} hand_{l} "
    "thigh_{l} calf_{l} foot_{l} ball_{l} thumb_0{n}_{l} {F}_0{n}_{l}",
    "rigify": "root DEF-spine DEF-spine.001 DEF-spine.002 DEF-spine.003 DEF-spine.004 DEF-spine.006 DEF-shoulder.{L} "
    "DEF-upper_arm.{L} DEF-forearm.{L} DEF-hand.{L} DEF-thigh.{L} DEF-shin.{L} DEF-foot.{L} DEF-toe.{L} "
    "DEF-thumb.0{n}.{L} DEF-f_{F}.0{n}.{L}",
    "vroid": "Root J_Bip_C_Hips J_Bip_C_Spine J_Bip_C_Chest J_Bip_C_UpperChest J_Bip_C_Neck J_Bip_C_Head "
    + " ".join(
        f"J_Bip_{{L}}_{bone}"
        for bone in "Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot ToeBase Thumb{n} {F}{n}".split()  # noqa: SIM905
    ),
    "genesis": "- hip abdomenLower abdomenUpper chestUpper neckLower head {l}Collar {l}ShldrBend {l}ForearmBend "
    "{l}Hand {l}ThighBend {l}Shin {l}Foot {l}Toe {l}Thumb{n} {l}{F}{n}",
    "prefixed": "Hero_Reference Hero_COG Hero_Spine Hero_Spine1 Hero_Spine2 Hero_Neck Hero_Head "
    + " ".join(
        f"Hero_{{S}}{bone}"
        for bone in "Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase HandThumb{n} Hand{F}{n}".split()  # noqa: SIM905
    ),
    "plain": "- Hips Abdomen - Torso - Head - UpperArm.{L} LowerArm.{L} Fist.{L} "
    "UpperLeg.{L} LowerLeg.{L} Foot.{L} - - -",
}
VRM_BONES = {"pelvis": "hips", "spine1": "spine", "head": "head"} | {
    f"{side}_{role}": side + bone
    for side in ("left", "right")
    for role, bone in zip(
        ("hip", "knee", "ankle", "foot", "shoulder", "elbow", "wrist"),
        ("UpperLeg", "LowerLeg", "Foot", "Toes", "UpperArm", "LowerArm", "Hand"),
        strict=True,
    )
}
SMALL = np.array([(-0.01,) * 3, (0.01,) * 3])
CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])


@dataclass(frozen=True)
class Shape:
    """In metres."""

    leg: float = 0.86
    ankle: float = 0.09
    foot: float = 0.15
    hips: float = 0.1
    trunk: float = 0.5
    arm: float = 0.55
    thigh: float = 0.08
    head: float = 0.1


TALL = Shape(leg=0.94, trunk=0.55, arm=0.62)
SHORT_ARMS = Shape(leg=0.75, arm=0.44, trunk=0.45)
DWARF = Shape(leg=0.36, ankle=0.1, foot=0.16, hips=0.12, trunk=0.42, arm=0.42, thigh=0.09, head=0.24)


@dataclass
class Bone:
    name: str
    parent: str | None
    at: np.ndarray
    """Y up, facing +Z, with the left on +X."""
    box: np.ndarray | None = None
    """Two corners of its mesh, from `at`."""


def skeleton(convention, shape, *, extras=False):
    """Bones by role, in a T-pose. The extras are twist bones and IK targets."""
    names, bones = dict(zip(ROLES.split(), CONVENTIONS[convention].split(), strict=True)), {}

    def add(key, role, parent, at, box=None, **words):
        if (name := names.get(role, role)) == "-":
            return parent
        bones[key] = Bone(name.format(**words), parent, np.array(at, float), None if box is None else np.array(box))
        return key

    hips = shape.leg + shape.ankle
    root = add("root", "root", None, (0, 0, 0))
    last = add("pelvis", "pelvis", root, (0, hips + 0.05, 0), [(-0.12, -0.08, -0.07), (0.12, 0.05, 0.08)])
    for role, share in (("spine1", 0.25), ("spine2", 0.45), ("spine3", 0.65)):
        last = add(role, role, last, (0, hips + share * shape.trunk, 0), [(-0.12, 0, -0.08), (0.12, 0.1, 0.08)])
    neck = add("neck", "neck", last, (0, hips + 1.08 * shape.trunk, 0), SMALL)
    size = shape.head
    add("head", "head", neck, (0, hips + 1.25 * shape.trunk, 0), [(-size, 0, -size), (size, 2 * size, size)])
    for side, x in (("left", 1), ("right", -1)):

        def limb(role, parent, at, box=SMALL, key=None, side=side, x=x, **words):
            words |= {"S": side.title(), "L": side[0].upper(), "l": side[0]}
            return add(f"{side}_{key or role}", role, parent, np.multiply(at, (x, 1, 1)), box, **words)

        high, half = hips + shape.trunk, shape.thigh
        last = limb("shoulder", limb("collar", "spine3", (0.03, high, 0)), (0.19, high, 0))
        elbow = limb("elbow", last, (0.19 + 0.53 * shape.arm, high, 0))
        wrist = limb("wrist", elbow, (0.19 + shape.arm, high, 0))
        for finger, ahead in (("Thumb", 0.04), ("Index", 0.03), ("Middle", 0.01), ("Ring", -0.01), ("Pinky", -0.03)):
            last, is_thumb = wrist, finger == "Thumb"
            for n in (1, 2, 3):
                at = (0.19 + shape.arm + 0.03 * n + 0.06 * (not is_thumb), high, ahead + 0.01 * n * is_thumb)
                last = limb("thumb" if is_thumb else "finger", last, at, key=f"{finger.lower()}{n}", n=n, F=finger)
        last = limb("hip", "pelvis", (shape.hips, hips, 0), [(-half, -shape.leg / 2, -half), (half, 0, half)])
        last = limb("knee", last, (shape.hips, hips - shape.leg / 2, 0))
        length = shape.foot + 0.06 * (names["foot"] == "-")
        last = limb("ankle", last, (shape.hips, shape.ankle, 0), [(-0.04, -shape.ankle, -0.07), (0.04, 0, length)])
        limb("foot", last, (shape.hips, 0.02, shape.foot), [(-0.04, -0.02, 0), (0.04, 0.01, 0.06)])
        if extras:
            limb("lowerarm_twist_01_{l}", elbow, (0.19 + 0.8 * shape.arm, high, 0), key="twist")
            limb("ik_foot_{l}", root, (shape.hips, shape.ankle, 0), None, key="ik_foot")
            limb("knee_pole_{l}", root, (shape.hips, hips / 2, 0.5), None, key="pole")
    return bones


def segmented(bones):
    """With a twist bone halfway along each upper arm, forearm and thigh, which carries the next joint."""
    longer = {}
    for key, bone in bones.items():
        parent = bone.parent
        if key.endswith(("elbow", "wrist", "knee")):
            above, parent = bones[parent], f"{key}_segment"
            longer[parent] = Bone(f"{above.name}.001", bone.parent, (above.at + bone.at) / 2, SMALL)
        longer[key] = replace(bone, parent=parent)
    return longer


def dressed(bones):
    """With a face, and chains for a tail, a skirt and two long plaits."""
    bones, head, hips = dict(bones), bones["head"].at, bones["pelvis"].at
    bones["forehead"] = Bone("forehead", "head", head + np.array([0, 0.15, 0.1]), SMALL)
    bones["chin"] = Bone("chin", "head", head + np.array([0, -0.03, 0.1]), SMALL)
    chains = [("tail", "pelvis", hips, (0, -0.05, -0.15))]
    for x in (-1, 1):
        chains += [
            (f"skirt{x}", "pelvis", hips, (0.06 * x, -0.12, 0.04)),
            (f"hair{x}", "head", head, (0.05 * x, -0.1, -0.05)),
        ]
    for name, parent, start, step in chains:
        for n in range(1, 5):
            bones[f"{name}.{n}"] = Bone(f"{name}.{n}", parent, start + n * np.array(step), SMALL)
            parent = f"{name}.{n}"
    return bones


def _matrix(rotation, at, scale=1):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation * scale, at
    return matrix


def _posed(bones, turns):
    """Each bone's change from the T-pose, where some are turned by rotation vectors in degrees, the left's mirrored."""
    changes = {None: np.eye(4)}
    for key, bone in bones.items():
        side, _, role = key.rpartition("_")
        rotvec = np.multiply(turns.get(key, turns.get(role, (0, 0, 0))), (1, -1, -1) if side == "right" else 1)
        turn = Rotation.from_rotvec(rotvec, degrees=True).as_matrix()
        changes[key] = changes[bone.parent] @ _matrix(turn, bone.at - turn @ bone.at)
    return changes


def pack(document, binary):
    text = json.dumps(document).encode()
    text, binary = text + b" " * (-len(text) % 4), binary + bytes(-len(binary) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


A_POSE = {"shoulder": (0, 0, -48), "elbow": (0, -38, 0), "hip": (0, 0, 5), "ankle": (0, 0, -5)}
ODD_POSE = {"left_shoulder": (20, 0, 60), "right_elbow": (0, -80, 0), "spine2": (25, 20, 0), "left_hip": (-50, 0, 0),
            "left_knee": (70, 0, 0), "head": (0, 50, 0), "pelvis": (0, 20, 5)}  # fmt: skip


def write(path, bones, *, bind=None, default=None, unit=1.0, z_up=False, vrm=None, named=True, parents=None, mesh=True):
    """A skinned GLB whose bones have axes of their own; return each role's node.

    `bind` and `default` are the poses of the skin and of the nodes. `parents` moves bones to other parents.
    """
    keys, rng = list(bones), np.random.default_rng(0)
    facing = _matrix(np.diag([-1.0, 1, -1]) if vrm == 0 else np.eye(3), 0)
    top = _matrix(Rotation.from_euler("x", -90 * z_up, degrees=True).as_matrix(), 0, unit)
    axes = {key: np.eye(3) if vrm == 0 else Rotation.random(rng=rng).as_matrix() for key in keys}
    bound, shown = (
        {key: facing @ changes[key] @ _matrix(axes[key], bones[key].at, unit) for key in keys}
        for changes in (_posed(bones, bind or {}), _posed(bones, default or bind or {}))
    )
    nodes = [{} for _ in keys] + [{"name": "Armature", "matrix": top.T.ravel().tolist()} if z_up or unit != 1 else {}]
    for node, (key, bone) in zip(nodes, bones.items(), strict=False):
        parent = (parents or {}).get(key, bone.parent)
        local = np.linalg.solve(shown.get(parent, top), shown[key])
        node |= {
            "translation": local[:3, 3].tolist(),
            "rotation": Rotation.from_matrix(local[:3, :3]).as_quat().tolist(),
        }
        node |= {"name": bone.name} if named else {}
        nodes[keys.index(parent) if parent else -1].setdefault("children", []).append(keys.index(key))
    document = {"asset": {"version": "2.0"}, "nodes": nodes, "accessors": [], "bufferViews": [], "extras": {"mine": 1}}
    binary = bytearray()

    def add(rows, kind, dtype="<f4"):
        rows = np.array(rows, dtype).reshape(len(rows), -1)
        view = {"buffer": 0, "byteOffset": len(binary), "byteLength": rows.nbytes}
        document["bufferViews"].append(view | ({} if kind == "MAT4" else {"target": 34962}))
        accessor = {"bufferView": len(document["accessors"]), "count": len(rows), "type": kind}
        limits = {"min": rows.min(0).tolist(), "max": rows.max(0).tolist()}
        document["accessors"].append(accessor | limits | {"componentType": 5126 if dtype == "<f4" else 5123})
        binary.extend(rows.tobytes())
        return len(document["accessors"]) - 1

    unbind = add([np.linalg.inv(bound[key]).T for key in keys], "MAT4")
    document["skins"] = [{"joints": list(range(len(keys))), "inverseBindMatrices": unbind}]
    document |= {"scene": 0, "scenes": [{"nodes": [len(keys)]}]}
    if mesh:
        boxes, changes = {key: bone for key, bone in bones.items() if bone.box is not None}, _posed(bones, bind or {})
        points = [
            (facing @ changes[key] @ [*(bone.at + corner), 1])[:3]
            for key, bone in boxes.items()
            for corner in bone.box[0] + CORNERS * (bone.box[1] - bone.box[0])
        ]
        attributes = {
            "POSITION": add(points, "VEC3"),
            "JOINTS_0": add([(keys.index(key), 0, 0, 0) for key in boxes for _ in CORNERS], "VEC4", "<u2"),
            "WEIGHTS_0": add([(1, 0, 0, 0)] * len(points), "VEC4"),
        }
        morph = {"POSITION": add(np.full((len(points), 3), 0.01), "VEC3")}
        document["meshes"] = [{"primitives": [{"attributes": attributes, "mode": 0, "targets": [morph]}]}]
        nodes.append({"name": "Body", "mesh": 0, "skin": 0})
        document["scenes"][0]["nodes"].append(len(nodes) - 1)
    if vrm is not None:
        declared = {VRM_BONES[key]: {"node": keys.index(key)} for key in keys if key in VRM_BONES}
        humanoid = {"humanBones": declared if vrm else [{"bone": bone} | node for bone, node in declared.items()]}
        document |= {
            "extensionsUsed": [name := "VRMC_vrm" if vrm else "VRM"],
            "extensions": {name: {"humanoid": humanoid}},
        }
    path.write_bytes(pack(document | {"buffers": [{"byteLength": len(binary)}]}, bytes(binary)))
    return {key: index for index, key in enumerate(keys)}


class Glb:
    """Just enough of a glTF player to skin a character."""

    def __init__(self, path):
        content = Path(path).read_bytes()
        magic, _, total, length = struct.unpack("<4sIII", content[:16])
        assert (magic, total) == (b"glTF", len(content))
        self.json, self.binary = json.loads(content[20 : 20 + length]), content[28 + length :]

    def array(self, index):
        accessor = self.json["accessors"][index]
        view = self.json["bufferViews"][accessor["bufferView"]]
        dtype = np.dtype({5121: "u1", 5123: "u2", 5125: "u4", 5126: "f4"}[accessor["componentType"]])
        shape = accessor["count"], {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}[accessor["type"]]
        strides = view.get("byteStride", shape[1] * dtype.itemsize), dtype.itemsize
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        return np.ndarray(shape, dtype, self.binary, start, strides).copy()

    def node(self, name):
        return [node.get("name") for node in self.json["nodes"]].index(name)

    def play(self, animation=-1):
        """Every node's matrices in the world [T, N, 4, 4], at the keys of the densest channel."""
        nodes, animation = [dict(node) for node in self.json["nodes"]], self.json["animations"][animation]
        times = max((self.array(sampler["input"])[:, 0] for sampler in animation["samplers"]), key=len)
        for channel in animation["channels"]:
            sampler, path = animation["samplers"][channel["sampler"]], channel["target"]["path"]
            keys, values = self.array(sampler["input"])[:, 0], self.array(sampler["output"]).astype(float)
            if len(keys) < len(times) and path == "rotation":
                values = Slerp(keys, Rotation.from_quat(values))(times).as_quat()
            elif len(keys) < len(times):
                values = np.stack([np.interp(times, keys, column) for column in values.T], 1)
            nodes[channel["target"]["node"]][path] = values
        world = np.tile(np.eye(4), (len(times), len(nodes), 1, 1))
        children = {child for node in nodes for child in node.get("children", ())}
        waiting = [index for index in range(len(nodes)) if index not in children]
        for index in waiting:
            node, local = nodes[index], np.tile(np.eye(4), (len(times), 1, 1))
            turn = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
            local[:, :3, :3] = turn * np.array(node.get("scale", (1, 1, 1)))[..., None, :]
            local[:, :3, 3] = node.get("translation", 0)
            world[:, index] = world[:, index] @ (np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else local)
            world[:, node.get("children", [])] = world[:, index, None]
            waiting += node.get("children", ())
        return world

    def skinned(self, world, nodes=None):
        """[T, V, 3]: the vertices that these nodes weigh most on, or all."""
        parts = []
        for node in (node for node in self.json["nodes"] if "skin" in node):
            skin = self.json["skins"][node["skin"]]
            unbind = self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
            for primitive in self.json["meshes"][node["mesh"]]["primitives"]:
                points, joints, weights = (
                    self.array(primitive["attributes"][key]) for key in ("POSITION", "JOINTS_0", "WEIGHTS_0")
                )
                heaviest = np.array(skin["joints"])[joints[range(len(joints)), weights.argmax(1)]]
                own = slice(None) if nodes is None else np.isin(heaviest, nodes)
                mix = np.einsum("vk,vkj->vj", weights[own], np.eye(len(unbind))[joints[own]])
                blends = np.einsum("vj,tjab->tvab", mix, world[:, skin["joints"]] @ unbind, optimize=True)
                parts.append(np.einsum("tvij,vj->tvi", blends[..., :3, :3], points[own]) + blends[..., :3, 3])
        return np.concatenate(parts, 1)


def edited(path, change):
    """Write a GLB again, after a function has changed its JSON."""
    glb = Glb(path)
    change(glb.json)
    path.write_bytes(pack(glb.json, glb.binary))
    return path


def validate(*paths):
    """The Khronos validator's messages for each file."""
    script = """Promise.all(process.argv.slice(1).map(path => require(process.env.GLTF_VALIDATOR)
        .validateBytes(new Uint8Array(require("fs").readFileSync(path)), {maxIssues: 0})))
        .then(reports => console.log(JSON.stringify(reports.map(report => report.issues.messages))))"""
    return json.loads(subprocess.run(["node", "-e", script, *paths], capture_output=True, check=True).stdout)
