"""A glTF's nodes as an armature, in the pose that its skin was bound in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, norm, quat_to_matrix, rotate
from maskmime.motion.gltf.document import Gltf, Json
from maskmime.motion.rigs.armature import Armature, Skin, signs

MAX_NODES = 20_000
MAX_DEPTH = 128
MAX_VALUE = 1e9
_MAX_VERTICES = 3_000_000
"""Past this many, further meshes are not measured."""
_MAX_SKINS = 64
_FEWEST_RIGID_PARTS = 8
"""With rigid meshes on so many bones, a character is built of them, as a robot may be."""
_SAME_ROTATION = 1e-3
_SAME_LENGTH = 0.1
_AGREEING_BONES = 0.7
"""The share of a skin's bones that must be as long in its bind pose as in the nodes, for that pose to be believed."""
_QUARTER_TURNS = np.array(
    [np.eye(3)[list(order)] * flips for order in permutations(range(3)) for flips in product((1, -1), repeat=3)]
)
_VRM_ROLES = {"hips": "pelvis", "head": "head"} | {
    side + bone: f"{side}_{role}"
    for side in ("left", "right")
    for bone, role in (
        ("UpperLeg", "hip"),
        ("LowerLeg", "knee"),
        ("Foot", "ankle"),
        ("Toes", "foot"),
        ("Shoulder", "collar"),
        ("UpperArm", "shoulder"),
        ("LowerArm", "elbow"),
        ("Hand", "wrist"),
    )
}


def _decompose(matrix: Array) -> tuple[Array, Array, Array]:
    """A matrix's translation, rotation and scale."""
    scale = norm(matrix[:3, :3].T) * [-1 if np.linalg.det(matrix[:3, :3]) < 0 else 1, 1, 1]
    left, _, right = np.linalg.svd(matrix[:3, :3] * signs(scale))
    return matrix[:3, 3], left @ right, scale


def _numbers(node: Json, key: str, default: tuple[float, ...]) -> Array:
    values = np.array(node.get(key, default), float).reshape(len(default))
    if not (np.abs(values) < MAX_VALUE).all() or (key == "rotation" and norm(values) < 1e-6):
        raise InputError(f"the {key} of node {str(node.get('name', ''))[:40]!r} is out of range; export it again")
    return values


def _transform(node: Json) -> tuple[Array, Array, Array]:
    if "matrix" in node:
        return _decompose(_numbers(node, "matrix", (0,) * 16).reshape(4, 4).T)
    rotation = quat_to_matrix(_numbers(node, "rotation", (0, 0, 0, 1))[[3, 0, 1, 2]])
    return _numbers(node, "translation", (0, 0, 0)), rotation, _numbers(node, "scale", (1, 1, 1))


def _walk(nodes: list[Json]) -> tuple[list[int], list[int]]:
    """The nodes, depth first after a -1 for the world, and where each one's parent is in that order."""
    if len(nodes) > MAX_NODES:
        raise InputError(f"past the limit of {MAX_NODES} nodes; export the character alone")
    children = [child for node in nodes for child in node.get("children", ())]
    tops = set(range(len(nodes))) - set(children)
    if len(tops) + len(children) != len(nodes):
        raise InputError("its nodes do not form a tree; export it again")
    order, parents = [-1], [-1]
    waiting = [(top, 0, 1) for top in sorted(tops, reverse=True)]
    while waiting:
        node, parent, depth = waiting.pop()
        if depth > MAX_DEPTH:
            raise InputError(f"past the limit of nodes nested {MAX_DEPTH} deep")
        waiting += [(child, len(order), depth + 1) for child in reversed(nodes[node].get("children", ()))]
        order.append(node)
        parents.append(parent)
    if len(order) <= len(nodes):
        raise InputError("its nodes do not form a tree; export it again")
    return order, parents


def _humanoid_bones(document: Json) -> dict[str, int]:
    """The nodes that VRM 0, VRM 1 or a VRM animation names."""
    for key in ("VRMC_vrm_animation", "VRMC_vrm", "VRM"):
        if bones := document.get("extensions", {}).get(key, {}).get("humanoid", {}).get("humanBones"):
            named = bones.items() if isinstance(bones, dict) else ((bone.get("bone"), bone) for bone in bones)
            return {str(name): bone["node"] for name, bone in named if bone and bone.get("node", -1) >= 0}
    return {}


@dataclass(frozen=True, eq=False)
class NodeTree:
    """A document's nodes, numbered as an armature's joints."""

    gltf: Gltf
    nodes: list[int]
    """Each joint's node."""
    default: Armature
    """In the pose that the nodes have when nothing animates them, which may be any."""

    @classmethod
    def of(cls, gltf: Gltf) -> "NodeTree":
        nodes = gltf.json.get("nodes", [])
        order, parents = _walk(nodes)
        joint_of = {node: joint for joint, node in enumerate(order[1:], 1)}
        humanoid = _humanoid_bones(gltf.json)
        called = {node: name for name, node in humanoid.items()}
        names = ("", *(str(nodes[node].get("name") or called.get(node, f"node {node}")) for node in order[1:]))
        transforms = zip(_transform({}), *(_transform(nodes[node]) for node in order[1:]), strict=True)
        translations, rotations, scales = map(np.array, transforms)
        skinned = {joint_of[node] for skin in gltf.json.get("skins", ()) for node in skin["joints"]}
        bones = frozenset((skinned or set(joint_of.values())) | {joint_of[node] for node in called})
        roles = {_VRM_ROLES[name]: joint_of[node] for name, node in humanoid.items() if name in _VRM_ROLES}
        return cls(gltf, order, Armature(names, tuple(parents), translations, rotations, scales, bones, roles=roles))

    @cached_property
    def joint_of(self) -> dict[int, int]:
        return {node: joint for joint, node in enumerate(self.nodes[1:], 1)}

    @cached_property
    def armature(self) -> Armature:
        """In the bind pose, where the file has a believable one, and with its skin."""
        armature, done = self.default, set[int]()
        skins = sorted(self.gltf.json.get("skins", ()), key=lambda skin: -len(skin["joints"]))
        for skin in skins[:_MAX_SKINS]:
            if bound := self._bind_pose(skin):
                armature = _posed_as(armature, bound, done)
                done |= set(bound)
        if not (np.abs(armature.matrices) < MAX_VALUE).all():
            raise InputError("its nodes' scales and translations are out of range; export it again")
        return replace(armature, skin=self._skin(armature))

    def _unbind(self, skin: Json) -> Array | None:
        """The inverse bind matrices [joints, 4, 4], unless they are compressed."""
        if "inverseBindMatrices" not in skin:
            return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
        if self.gltf.is_compressed(skin["inverseBindMatrices"]):
            return None
        return self.gltf.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(skin["joints"])].swapaxes(1, 2)

    def _bind_pose(self, skin: Json) -> dict[int, Array]:
        """Each joint's matrix in the mesh's space, or nothing if those do not describe this skeleton."""
        if (unbind := self._unbind(skin)) is None:
            return {}
        # Some exporters give the identity for a joint that has no weights.
        usable = (np.abs(np.linalg.det(unbind)) > 1e-30) & (unbind != np.eye(4)).any((1, 2))
        usable &= (np.abs(unbind) < MAX_VALUE).all((1, 2))
        joints = [self.joint_of[node] for node, use in zip(skin["joints"], usable, strict=True) if use]
        bound, default = dict(zip(joints, np.linalg.inv(unbind[usable]), strict=True)), self.default
        agreeing = [
            norm(np.linalg.solve(bound[parent], bound[joint])[:3, 3] - default.translations[joint])
            <= _SAME_LENGTH * norm(default.translations[joint]) + 1e-6
            for joint in bound
            if (parent := default.parents[joint]) in bound
        ]
        return bound if agreeing and np.mean(agreeing) >= _AGREEING_BONES else {}

    def _carrier(self, joint: int) -> int:
        """The bone that a rigid mesh moves with."""
        bones, tree = self.default.bones, self.default.tree
        # In a file with no skin every node is a bone, and a leaf that holds a mesh is a part of its parent.
        is_part = not self.gltf.json.get("skins") and not tree.children[joint]
        return next((above for above in reversed(tree.lineage(joint)[: -1 if is_part else None]) if above in bones), 0)

    def _primitives(self) -> Iterator[tuple[int, Json | None, Json]]:
        """The joint, skin and attributes of each mesh that can be read. A few among skins are only accessories."""
        document = self.gltf.json
        nodes = list(enumerate((document["nodes"][index] for index in self.nodes[1:]), 1))
        carriers = {self._carrier(joint) for joint, node in nodes if "mesh" in node and "skin" not in node}
        for joint, node in nodes:
            if "mesh" in node and ("skin" in node or len(carriers) >= _FEWEST_RIGID_PARTS):
                for primitive in document["meshes"][node["mesh"]]["primitives"]:
                    attributes = primitive["attributes"]
                    is_draco = "KHR_draco_mesh_compression" in primitive.get("extensions", ())
                    if "POSITION" in attributes and not (is_draco or self.gltf.is_compressed(attributes["POSITION"])):
                        yield joint, document["skins"][node["skin"]] if "skin" in node else None, attributes

    def _skin(self, armature: Armature) -> Skin | None:
        points, owners, weighted, count = [], [], set[int](), 0
        for joint, skin, attributes in self._primitives():
            vertices = self.gltf.array(attributes["POSITION"])
            if skin is None:
                joints, matrices = np.array([self._carrier(joint)]), armature.matrices[[joint]]
                slots = np.zeros(len(vertices), int)
                weighted |= {self._carrier(joint)} - {0}
            elif "JOINTS_0" in attributes and (unbind := self._unbind(skin)) is not None:
                joints = np.array([self.joint_of[node] for node in skin["joints"]])
                indices, weights = self.gltf.array(attributes["JOINTS_0"]), self.gltf.array(attributes["WEIGHTS_0"])
                matrices, slots = armature.matrices[joints] @ unbind, indices[range(len(indices)), weights.argmax(1)]
                weighted |= set(joints[np.unique(indices[weights > 0])].tolist())
            else:
                continue
            placed = rotate(matrices[slots, :3, :3], vertices) + matrices[slots, :3, 3]
            sound = (np.abs(placed) < MAX_VALUE).all(1)
            points.append(placed[sound])
            owners.append(joints[slots][sound])
            if (count := count + len(vertices)) > _MAX_VERTICES:
                weighted |= armature.bones
                break
        return Skin(np.concatenate(points), np.concatenate(owners), frozenset(weighted)) if points else None


def _posed_as(armature: Armature, bound: dict[int, Array], done: set[int]) -> Armature:
    """With the joints, other than those done, turned as in a bind pose, which may be in a space with other axes."""
    axes = {joint: _decompose(matrix) for joint, matrix in bound.items()}
    wanted = {joint: rotation * signs(scale) for joint, (_, rotation, scale) in axes.items()}
    anchor = min(done & set(bound) or bound)
    space = armature.frames[anchor] @ wanted[anchor].T
    if all(np.abs(space @ wanted[joint] - armature.frames[joint]).max() < _SAME_ROTATION for joint in bound):
        return armature
    if anchor not in done:
        # The top joint may be posed too, so only whole quarter turns are put down to the mesh's axes.
        fits = np.einsum("nij,ij->n", _QUARTER_TURNS, space) + (np.arange(len(_QUARTER_TURNS)) == 0)
        space = _QUARTER_TURNS[np.argmax(fits + 9 * np.linalg.det(_QUARTER_TURNS @ space))]
    translations, rotations, frames = armature.translations.copy(), armature.rotations.copy(), armature.frames.copy()
    for joint, parent in enumerate(armature.parents[1:], 1):
        mirror = signs(armature.scales[joint])
        if joint in bound and joint not in done:
            rotation = frames[parent].T @ space @ wanted[joint] * mirror
            rotations[joint] = rotation if np.linalg.det(rotation) > 0 else rotations[joint]
            if parent in bound:
                translations[joint] = np.linalg.solve(bound[parent], bound[joint])[:3, 3]
        frames[joint] = frames[parent] @ rotations[joint] * mirror
    return replace(armature, translations=translations, rotations=rotations)
