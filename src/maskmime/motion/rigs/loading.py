"""Reads a character from its file."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.errors import InputError, located
from maskmime.geometry.rotations import cross, quat_to_matrix
from maskmime.motion.fbx import read_fbx
from maskmime.motion.gltf.animation import read_sampler, targets
from maskmime.motion.gltf.document import Gltf, parsing, read_gltf
from maskmime.motion.gltf.nodes import NodeTree
from maskmime.motion.hints import AXES, HintSource
from maskmime.motion.readers import bvh
from maskmime.motion.rigs.armature import signs
from maskmime.motion.rigs.calibration import nearest_axis
from maskmime.motion.rigs.from_bvh import bvh_rig, read_skeleton
from maskmime.motion.rigs.mapping import RigMapping, load_mapping
from maskmime.motion.rigs.rig import Rig, World

SUFFIXES = (".glb", ".gltf", ".vrm", ".fbx", ".bvh")
_SAMPLED_ANIMATIONS = 20


class RigFile(NamedTuple):
    """A rig, with what it takes to write its file again."""

    rig: Rig
    source: NodeTree | bvh.Channels


def _as_animated(rig: Rig, tree: NodeTree) -> Rig:
    """A character that is bound facing aside faces as its own animations start, so that a new one matches them."""
    facing = np.zeros(3)
    for animation in tree.gltf.json["animations"][:_SAMPLED_ANIMATIONS]:
        samplers, turn = targets(animation), np.eye(3)
        for joint in rig.armature.tree.lineage(pelvis := rig.bones.roles["pelvis"])[1:]:
            rotation, sampler = tree.default.rotations[joint], samplers.get((tree.nodes[joint], "rotation"))
            if sampler and not tree.gltf.is_compressed(sampler["output"]):
                key = read_sampler(tree.gltf, sampler, "rotation").at(np.zeros(1))[0]
                rotation = quat_to_matrix(key[[3, 0, 1, 2]])
            turn = turn @ (rotation * signs(tree.default.scales[joint]))
        facing += cross(turn @ rig.armature.frames[pelvis].T @ rig.figure[:, 1], rig.world.up)
    if not facing.any():
        return rig
    return replace(rig, world=rig.world._replace(facing=nearest_axis(facing), keeps_facing=True))


def _from_gltf(gltf: Gltf, mapping: RigMapping) -> RigFile:
    tree = NodeTree.of(gltf)
    # Whatever is wrong with the parts that are added to would otherwise show only as the file is written.
    for animation in gltf.json.setdefault("animations", []):
        {tree.joint_of[node] for node, _ in targets(animation)}
    kinds = "animations", "accessors", "bufferViews", "materials", "meshes", "scenes"
    lists = [gltf.json.get(kind, []) for kind in kinds] + [own.get("nodes", []) for own in gltf.json.get("scenes", ())]
    if not all(isinstance(own, list) for own in lists):
        raise TypeError("a list was expected")
    facing = AXES["-z" if "VRM" in gltf.json.get("extensions", ()) else "+z"]
    rig = Rig.of(tree.armature, World(AXES["+y"], facing), mapping)
    return RigFile(rig if rig.axes[:, 0] @ facing > 0 else _as_animated(rig, tree), tree)


def load_rig(path: Path, mapping: HintSource = None) -> RigFile:
    """Read a biped from a `.glb`, `.gltf`, `.vrm`, `.fbx` or `.bvh` file, with any mapping file for it."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: cannot be a rig; the formats are {', '.join(SUFFIXES)}")
    settings = load_mapping(mapping)
    if suffix == ".bvh":
        source = read_skeleton(path)
        assert isinstance(source.local, bvh.Channels)
        with located(path):
            return RigFile(bvh_rig(source, settings), source.local)
    gltf = read_fbx(path, whole=True) if suffix == ".fbx" else read_gltf(path, with_images=True)
    with parsing(path):
        return _from_gltf(gltf, settings)
