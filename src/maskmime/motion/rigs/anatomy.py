"""An armature's bones joined as a body's are: without its controls, and with loose limbs put back."""

import re
from collections import Counter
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
CHAINS = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
"""The ends of each limb's two long bones."""
_CONTROL_WORDS = {"ik", "fk", "pole", "target", "ctrl", "control", "org", "mch", "tweak", "socket", "slot", "handslot"}
_PARTS = {
    "hip": "thigh|upleg|upperleg",
    "knee": "shin|calf|lowerleg|lowleg|knee|leg",
    "ankle": "foot|ankle",
    "foot": "toes?|toebase|ball",
    "collar": "clavicle|collar|shoulder",
    "shoulder": "upperarm|uparm|arm|shldr",
    "elbow": "forearm|lowerarm|lowarm|elbow",
    "wrist": "hand|wrist|fist",
    "trunk": "hips?|pelvis|spine|chest|upperchest|torso|abdomen",
    "neck": "neck",
    "head": "head",
}
_FILLERS = {"def", "bip", "j", "c", "cc", "base", "bend", "stretch", "jnt", "bind", "l", "r", *SIDES}
_PREFIXED = 0.8
"""A word in this share of the bones' names is a prefix, such as the character's name."""
_NEAR_TRUNK = 0.6
"""Of the way from the trunk to the feet."""
_FEWEST_WEIGHTED = 10
"""A skin on fewer bones than this does not show which of them matter."""


class Anatomy(NamedTuple):
    """A skeleton whose zero rotations are an armature's rest pose."""

    skeleton: Skeleton
    joints: list[int]
    """Each of its joints' number in the armature."""
    named: dict[str, int]
    """The armature's joints for the three roles in each limb, if their names tell them all."""
    head: int | None
    """The armature's joint for it, if its name tells."""


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2][:200])]


def side_of(name: str) -> str:
    """One of `SIDES`, or nothing."""
    return next((side for side in SIDES if {side, side[0]} & set(words(name))), "")


def is_tip(name: str) -> bool:
    """Whether a joint, by its name, only marks where a bone ends."""
    return not name or bool({"end", "tip", "nub", "leaf"} & set(words(name)))


def _part(name: str, fillers: set[str]) -> str:
    """The role of one of our joints, or "trunk", if the name is a usual one for it."""
    core, side = "".join(word for word in words(name) if word not in fillers), side_of(name)
    sided = {part for limb in LIMBS for part in limb}
    parts = (part for part, names in _PARTS.items() if (part in sided) == bool(side) and re.fullmatch(names, core))
    return next((f"{side}_{part}" if side else part for part in parts), "")


def _named_parts(armature: Armature, bones: set[int]) -> dict[int, str]:
    counts = Counter(word for joint in bones for word in set(words(armature.names[joint])))
    fillers = _FILLERS | {word for word, count in counts.items() if count > _PREFIXED * len(bones)}
    return {joint: part for joint in sorted(bones) if (part := _part(armature.names[joint], fillers))}


def _named_limbs(parents: list[int], part_of: Mapping[int, str]) -> dict[str, int]:
    found = {}
    for side in SIDES:
        for limb in CHAINS:
            above = 0
            for role in (f"{side}_{role}" for role in limb):
                own = (joint for joint, part in part_of.items() if part == role)
                found[role] = above = next((j for j in own if not above or above in _lineage(parents, j)), 0)
                if not above:
                    return {}
    return found


def _named_head(parents: list[int], part_of: Mapping[int, str]) -> int | None:
    if heads := [joint for joint, part in part_of.items() if part == "head"]:
        return heads[0]
    # Rigify's spine goes on past the arms, through a neck, and ends in the head.
    arms = [joint for joint, part in part_of.items() if part == "left_shoulder"]
    if not arms or "neck" in part_of.values():
        return None
    back = _lineage(parents, arms[0])
    spine = {joint: _lineage(parents, joint) for joint, part in part_of.items() if part == "trunk"}
    top = max(spine, key=lambda joint: len(spine[joint]), default=0)
    return top if top and (spine[top] - back) & spine.keys() else None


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


def _rejoined(armature: Armature, bones: set[int], part_of: Mapping[int, str], given: Mapping[str, int]) -> list[int]:
    """Each joint's parent in the body. Rigs made for IK hang feet, or whole limbs, from controls or from the root."""
    parents, rest = list(armature.parents), armature.rest
    parts: dict[str, list[int]] = {}
    for joint, part in part_of.items():
        parts.setdefault(part, []).append(joint)

    def attach(joint: int, candidates: list[int]) -> None:
        free = [other for other in candidates if other != joint and joint not in _lineage(parents, other)]
        if free:
            parents[joint] = free[-1]

    def from_nearest(joints: list[int], origin: int) -> list[int]:
        return sorted(joints, key=lambda joint: float(norm(rest[joint] - rest[origin])))

    legs = parts.get("left_knee") or parts.get("trunk", [0])
    trunk = from_nearest(parts.get("trunk", []), legs[0])
    # A pelvis may lie below the hip bone that carries it.
    trunk[:1] = [joint for joint in sorted(trunk) if joint in _lineage(parents, trunk[0])][:1] or trunk[:1]
    # A hip bone may have any name, and what hangs from it is not loose.
    apart = {joint: float(norm(rest[trunk or [0]] - rest[joint]).min()) for joint in bones}
    leg = max((apart[joint] for joint, part in part_of.items() if part.endswith(LIMBS[0])), default=np.inf)
    body = set(part_of) | {joint for joint in bones if trunk and apart[joint] < _NEAR_TRUNK * leg}
    # Rigify's spine goes on into the neck and head, so the chest is its last bone below the arms.
    arms = [parts[part][0] for part in ("left_collar", "left_shoulder") if part in parts][:1]
    up = rest[trunk[-1]] - rest[trunk[0]] if trunk else np.zeros(3)
    back = [joint for joint in trunk if all((rest[arm] - rest[joint]) @ up >= 0 for arm in arms)]
    for lower, upper in pairwise([*trunk, *parts.get("neck", ()), *parts.get("head", ())[:1]]):
        if not _lineage(parents, upper) & body:
            attach(upper, [lower])
    for side in SIDES:
        for limb, above in zip(LIMBS, (trunk[:1], back), strict=True):
            for part in (f"{side}_{role}" for role in limb):
                own = from_nearest(parts.get(part, []), above[-1] if above else 0)
                for joint, before in zip(own, [above, *([joint] for joint in own)], strict=False):
                    if not _lineage(parents, joint) & body:
                        attach(joint, before)
                above = own or above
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
    if len(bones) > MAX_BONES:
        raise InputError(f"past the limit of {MAX_BONES} bones; export one character, with only its deforming bones")
    part_of = _named_parts(armature, bones)
    parents = _rejoined(armature, bones, part_of, given)
    kept = bones.union(*(_lineage(parents, joint) for joint in bones))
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
    skeleton = Skeleton(names, tuple(index[parents[joint]] for joint in order), offsets)
    return Anatomy(skeleton, order, _named_limbs(parents, part_of), _named_head(parents, part_of))
