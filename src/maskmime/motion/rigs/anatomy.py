"""An armature's bones joined as a body's are: without its controls, and with loose limbs put back."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.rigs.armature import Armature
from maskmime.motion.skeleton import Skeleton

MAX_BONES = 4096
SIDES = ("left", "right")
LIMBS = ("hip", "knee", "ankle", "foot"), ("collar", "shoulder", "elbow", "wrist")
_CONTROL_WORDS = {"ik", "fk", "pole", "target", "ctrl", "control", "org", "mch", "tweak", "socket", "slot", "handslot"}
_PARTS = {
    "hip": "thigh|upleg|upperleg",
    "knee": "shin|calf|lowerleg|lowleg|knee|leg",
    "ankle": "foot|ankle",
    "foot": "toes?|toebase|ball",
    "collar": "clavicle|collar|shoulder",
    "shoulder": "upperarm|uparm|arm",
    "elbow": "forearm|lowerarm|lowarm|elbow",
    "wrist": "hand|wrist",
    "trunk": "hips?|pelvis|spine|chest|upperchest|torso|abdomen",
    "neck": "neck",
    "head": "head",
}
_FILLERS = {"def", "bip", "j", "c", "cc", "base", "l", "r", *SIDES}
_FEWEST_WEIGHTED = 10
"""A skin on fewer bones than this does not show which of them matter."""
_NECK_BONES = 3
"""How many of Rigify's numbered spine bones are its neck and head."""
_RIGIFY_SPINE = 7


class Anatomy(NamedTuple):
    """A skeleton whose zero rotations are an armature's rest pose."""

    skeleton: Skeleton
    joints: list[int]
    """Each of its joints' number in the armature."""


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2][:200])]


def side_of(name: str) -> str:
    """One of `SIDES`, or nothing."""
    return next((side for side in SIDES if {side, side[0]} & set(words(name))), "")


def is_tip(name: str) -> bool:
    """Whether a joint, by its name, only marks where a bone ends."""
    return not name or bool({"end", "tip", "nub", "leaf"} & set(words(name)))


def _part(name: str) -> str:
    """The role of one of our joints, or "trunk", if the name is a usual one for it."""
    core, side = "".join(word for word in words(name) if word not in _FILLERS), side_of(name)
    sided = {part for limb in LIMBS for part in limb}
    parts = (part for part, names in _PARTS.items() if (part in sided) == bool(side) and re.fullmatch(names, core))
    return next((f"{side}_{part}" if side else part for part in parts), "")


def _deforming(armature: Armature, given: Mapping[str, int]) -> set[int]:
    """The bones that shape the mesh, and the unweighted tips below them."""
    plain = {joint for joint in armature.bones if not _CONTROL_WORDS & set(words(armature.names[joint]))}
    weighted = armature.skin.weighted if armature.skin else ()
    found = set(weighted if len(weighted) >= _FEWEST_WEIGHTED else plain) | set(given.values())
    parts = found & (plain | set(given.values()))
    for joint, parent in enumerate(armature.parents):
        if parent in parts and (joint in plain or is_tip(armature.names[joint])):
            parts.add(joint)
    return found | parts


def _lineage(parents: list[int], joint: int) -> set[int]:
    above = set()
    while (joint := parents[joint]) > 0:
        above.add(joint)
    return above


def _rejoined(armature: Armature, bones: set[int], given: Mapping[str, int]) -> list[int]:
    """Each joint's parent in the body. Rigs made for IK hang feet, or whole limbs, from controls or from the root."""
    parents, rest = list(armature.parents), armature.rest
    part_of = {joint: part for joint in sorted(bones) if (part := _part(armature.names[joint]))}
    parts: dict[str, list[int]] = {}
    for joint, part in part_of.items():
        parts.setdefault(part, []).append(joint)

    def attach(joint: int, candidates: list[int]) -> None:
        free = [other for other in candidates if other != joint and joint not in _lineage(parents, other)]
        if free:
            parents[joint] = free[-1]

    def loose(part: str) -> list[int]:
        return [joint for joint in parts.get(part, ())[:1] if not _lineage(parents, joint) & set(part_of)]

    trunk = parts.get("trunk", [])
    trunk = sorted(trunk, key=lambda joint: float(norm(rest[joint] - rest[trunk[0]])))
    is_rigify = len(trunk) == _RIGIFY_SPINE and "head" not in parts
    back = trunk[:-_NECK_BONES] if is_rigify else trunk
    for lower, upper in pairwise([*trunk, *parts.get("neck", ()), *parts.get("head", ())[:1]]):
        if not _lineage(parents, upper) & set(part_of):
            attach(upper, [lower])
    for side in SIDES:
        for limb, above in zip(LIMBS, (trunk[:1], back), strict=True):
            for part in (f"{side}_{role}" for role in limb):
                for joint in loose(part):
                    attach(joint, above)
                above = parts.get(part, above)
            named = [given[role] for role in (f"{side}_{role}" for role in limb) if role in given]
            for upper, lower in pairwise(named):
                if upper not in _lineage(parents, lower):
                    attach(lower, [upper])
        # 3ds Max's Biped hangs the collars from the neck.
        for collar in parts.get(f"{side}_collar", ())[:1]:
            if part_of.get(parents[collar]) == "neck":
                parents[collar] = parents[parents[collar]]
    return parents


def find_anatomy(armature: Armature, given: Mapping[str, int]) -> Anatomy:
    """`given` has the joints whose roles are known."""
    bones = _deforming(armature, given)
    parents = _rejoined(armature, bones, given)
    kept = bones.union(*(_lineage(parents, joint) for joint in bones))
    if len(kept) > MAX_BONES:
        raise InputError(f"past the limit of {MAX_BONES} bones; export one character, with only its deforming bones")
    children: dict[int, list[int]] = {}
    for joint in sorted(kept, reverse=True):
        children.setdefault(parents[joint], []).append(joint)
    order, waiting = [], [0]
    while waiting:
        order.append(waiting.pop())
        waiting += children.get(order[-1], ())
    index = {joint: place for place, joint in enumerate(order)} | {-1: -1}
    offsets: Array = armature.rest[order] - armature.rest[np.maximum([parents[joint] for joint in order], 0)]
    names = tuple(armature.names[joint] for joint in order)
    return Anatomy(Skeleton(names, tuple(index[parents[joint]] for joint in order), offsets), order)
