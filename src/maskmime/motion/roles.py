"""Finds which of a skeleton's joints play which part: the five ends by name, the rest from the tree."""

import re
from dataclasses import dataclass

import numpy as np

from maskmime.errors import InputError
from maskmime.motion.skeleton import SourceMotion

SIDES = ("left", "right")


@dataclass(frozen=True)
class Limb:
    """Hip, knee and ankle, or shoulder, elbow and wrist."""

    upper: int
    middle: int
    end: int


@dataclass(frozen=True)
class Roles:
    pelvis: int
    spine: tuple[int, ...]
    """From above the pelvis up to the chest, which carries the arms."""
    neck: int
    head: int
    legs: dict[str, Limb]
    arms: dict[str, Limb]


def find_roles(source: SourceMotion) -> Roles:
    legs = {side: _limb(source, _named(source, side, ("ankle", "foot"))) for side in SIDES}
    arms = {side: _limb(source, _named(source, side, ("wrist", "hand"))) for side in SIDES}
    head = _named(source, "", ("head",))
    pelvis = _fork(source, legs["left"].upper, legs["right"].upper)
    chest = _fork(source, arms["left"].upper, arms["right"].upper)
    spine = tuple(joint for joint in source.lineage(chest) if joint not in source.lineage(pelvis))
    neck = next((joint for joint in source.lineage(head) if joint not in source.lineage(chest)), head)
    return Roles(pelvis, spine or (chest,), neck, head, legs, arms)


def _named(source: SourceMotion, side: str, kinds: tuple[str, ...]) -> int:
    """The joint nearest to the root whose name has the side and one of the kinds."""
    for joint, name in enumerate(source.names):
        bare = name.rpartition(":")[2]
        words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", bare)]
        flat = "".join(words)
        for kind in kinds:
            if kind in flat and (not side or side in flat or side[0] in words or flat == side[0] + kind):
                return joint
    wanted = " or ".join(f"{side} {kind}".strip() for kind in kinds)
    raise InputError(f"no humanoid found: no joint is named like a {wanted}; rename that joint")


def _limb(source: SourceMotion, end: int) -> Limb:
    chain = [j for j in source.lineage(end) if not re.search("twist|roll", source.names[j], re.IGNORECASE) or j == end]
    if len(chain) < 4:
        raise InputError(f"no humanoid found: {source.names[end]!r} does not end a limb of two bones")
    bones = np.linalg.norm(np.diff(source.positions[0, chain[-3:]], axis=0), axis=1)
    if bones.min() <= 0.2 * bones.max():
        raise InputError(f"no humanoid found: a bone above {source.names[end]!r} has almost no length")
    return Limb(*chain[-3:])


def _fork(source: SourceMotion, first: int, second: int) -> int:
    return max(set(source.lineage(first)) & set(source.lineage(second)))
