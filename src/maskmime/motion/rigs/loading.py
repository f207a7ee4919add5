"""Reads a character from its file."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import humanoid
from maskmime.errors import InputError, located
from maskmime.files import read_text
from maskmime.geometry.rotations import Array, cross, norm, quat_to_matrix
from maskmime.motion.fbx import read_fbx
from maskmime.motion.gltf.animation import read_sampler, targets
from maskmime.motion.gltf.document import Gltf, parsing, read_gltf
from maskmime.motion.gltf.nodes import NodeTree
from maskmime.motion.hints import AXES, NO_HINTS, ROLES, Hints, HintSource
from maskmime.motion.readers import bvh
from maskmime.motion.retargeting import retarget
from maskmime.motion.retargeting.conventions import find_conventions
from maskmime.motion.rigs.armature import Armature, signs
from maskmime.motion.rigs.bones import find_biped
from maskmime.motion.rigs.calibration import nearest_axis
from maskmime.motion.rigs.mapping import RigMapping, load_mapping
from maskmime.motion.rigs.rig import Rig, World
from maskmime.motion.rigs.soles import measure_sole
from maskmime.motion.skeleton import Posed, SourceMotion

SUFFIXES = (".glb", ".gltf", ".vrm", ".fbx", ".bvh")
_OPENING = 10
"""The seconds of a BVH's own motion from which its up axis is found."""
_SAMPLED_FRAMES = 200
_SAMPLED_ANIMATIONS = 20
_PLANTED_PERCENTILE = 35
_STILL = 0.04
"""In legs' lengths: a file whose joints move less than this is only a pose, and its floor is at zero."""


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


def _read_skeleton(path: Path) -> SourceMotion:
    """A BVH file that has less than two frames serves as a rig too."""
    text = read_text(path, bvh.MAX_BYTES)
    with located(path):
        if re.search(r"frames\s*+:\s*+(?![01]\s)", text[: 1 << 21], re.IGNORECASE):
            return bvh.parse_bvh(text)
        hierarchy = re.split(r"^[ \t]*+motion\b", text, maxsplit=1, flags=re.IGNORECASE | re.MULTILINE)[0]
        row = "0 " * len(re.findall(r"\b[xyz](?:position|rotation)\b", hierarchy, re.IGNORECASE))
        return bvh.parse_bvh(f"{hierarchy}\nMOTION\nFrames: 2\nFrame Time: 0.04\n{row}\n{row}\n")


def _armature(source: SourceMotion, channels: bvh.Channels, row: Array | None) -> Armature:
    """In the pose of one row, or else with zero rotations."""
    skeleton, joints = source.skeleton, range(len(channels.joints))
    local = [channels(joint, source.rows[:1] if row is None else row[None]) for joint in joints]
    translations = np.array([np.zeros(3), *(offset.reshape(3) for offset, _ in local)])
    rotations = np.array([np.eye(3), *(rotation[0] if row is not None else np.eye(3) for _, rotation in local)])
    turning = frozenset(joint + 1 for joint in joints if channels.columns(joint, "rotation")[0])
    fixed = frozenset(joint + 1 for joint in joints if len(channels.columns(joint, "position")[0]) < 3)
    if row is None:
        # At rest the joints that carry the body are where the hierarchy has them; other bones keep their true lengths.
        top = next((joint for joint, below in enumerate(skeleton.children) if len(below) > 1), 0)
        translations[1 : top + 2] = skeleton.offsets[: top + 1]
    parents = (-1, *(parent + 1 for parent in skeleton.parents))
    scales = np.ones_like(translations)
    return Armature(("", *skeleton.names), parents, translations, rotations, scales, turning, fixed=fixed)


def _floor(rig: Rig, sample: Posed) -> float:
    """The height that the soles mostly come down to in the file's own motion."""
    ankles = (sample.positions[:, np.subtract(rig.pair("ankle"), 1)] @ rig.world.up).min(1)
    is_moving = np.ptp(sample.positions, axis=0).max() > _STILL * rig.leg_length
    return float(np.percentile(ankles, _PLANTED_PERCENTILE) + measure_sole(rig, "left").bottom) if is_moving else 0


def bvh_rig(source: SourceMotion, mapping: RigMapping) -> RigFile:
    """A BVH's skeleton. Its motion shows only which way is up and where the floor is."""
    channels = source.local
    assert isinstance(channels, bvh.Channels)
    opening = source.only(slice(round(_OPENING * source.fps)))
    source = source.only(np.unique(np.linspace(0, len(source.rows) - 1, _SAMPLED_FRAMES).astype(int)))
    sample = source.posed()
    given = {role: joint for role, joint in mapping.resolve(source.skeleton.names).items() if joint is not None}
    roles = find_biped(sample, given)
    conventions = find_conventions(humanoid(), sample, roles, None, NO_HINTS)
    if np.ptp(sample.positions, axis=0).max() * conventions.scale > _STILL:
        named = {role: name for role, name in mapping.joints if role in ROLES}
        conventions = retarget(opening, humanoid(), Hints(joints=named)).conventions
    up, row = AXES[conventions.up], None
    if conventions.rest is None:
        # Zero rotations are no pose, so the frame that stands tallest on both feet serves as one.
        ankles = sample.positions[:, [leg.end for leg in roles.legs.values()]]
        stature = sample.positions[:, roles.head] @ up - (ankles @ up).max(1)
        row = source.rows[np.argmax(stature - 0.2 * norm(ankles[:, 0] - ankles[:, 1]))]
    unit = None if math.isclose(conventions.unit, conventions.scale) else conventions.unit
    rig = Rig.of(
        _armature(source, channels, row), World(up, AXES[conventions.facing], unit, keeps_facing=True), mapping
    )
    return RigFile(replace(rig, world=rig.world._replace(floor=_floor(rig, sample))), channels)


def load_rig(path: Path, mapping: HintSource = None) -> RigFile:
    """Read a biped from a `.glb`, `.gltf`, `.vrm`, `.fbx` or `.bvh` file, with any mapping file for it."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: cannot be a rig; the formats are {', '.join(SUFFIXES)}")
    settings = load_mapping(mapping)
    if suffix == ".bvh":
        source = _read_skeleton(path)
        with located(path):
            return bvh_rig(source, settings)
    gltf = read_fbx(path, whole=True) if suffix == ".fbx" else read_gltf(path, with_images=True)
    with parsing(path):
        return _from_gltf(gltf, settings)
