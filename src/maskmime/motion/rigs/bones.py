"""Finds which of a character's bones play which part, from its rest pose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, cross, norm, unit
from maskmime.motion.hints import ROLES
from maskmime.motion.retargeting.roles import Roles, find_roles
from maskmime.motion.rigs.anatomy import CHAINS, SIDES, Anatomy, find_anatomy, is_tip, side_of, words
from maskmime.motion.rigs.armature import Armature
from maskmime.motion.skeleton import Posed, Skeleton

_REMEDY = "if it is one, name its bones in a file, and give that with --rig-mapping"
_LEAST_UPRIGHT = 0.45
"""The cosine between trunk and legs below which a figure goes on all fours."""
_FULL_HAND = 3
_LEAST_TOES = 0.04
"""How far the feet must reach forwards, in legs' lengths, to show which way a figure faces."""


@dataclass(frozen=True)
class Bones:
    """A character's bones by their parts in a body. Joints are numbered as in its armature."""

    parents: Mapping[int, int]
    """Of each bone that shapes the character, in the body and not always in the file. Parents come first."""
    roles: Mapping[str, int]
    """By the names of our joints, and "root". The root, the collars and the toes may be missing."""
    spine: tuple[int, ...]
    """From above the pelvis up to the chest, which carries the arms."""
    neck: tuple[int, ...]

    def lineage(self, joint: int) -> list[int]:
        """From the world down to the joint."""
        return [*self.lineage(self.parents[joint]), joint] if joint else [0]

    def between(self, upper: int, lower: int) -> list[int]:
        """The bones above `lower` that are not also at or above `upper`."""
        above = self.lineage(upper)
        return [joint for joint in self.lineage(lower)[:-1] if joint not in above]

    def below(self, joint: int) -> list[int]:
        found = {joint: None}
        for other, parent in self.parents.items():
            if parent in found:
                found[other] = None
        return list(found)[1:]


def find_biped(sample: Posed, given: Mapping[str, int]) -> Roles:
    """The retargeter's roles, where some of the joints are given."""
    # Bones' names may repeat, so those that are given go by their roles.
    role_of = {joint: role for role, joint in given.items() if role in ROLES}
    names = tuple(role_of.get(joint, name) for joint, name in enumerate(sample.skeleton.names))
    try:
        renamed = replace(sample, skeleton=replace(sample.skeleton, names=names))
        return find_roles(renamed, {role: role for role in role_of.values()})
    except InputError as error:
        problem = str(error).removeprefix("no humanoid found: ").partition(";")[0]
        raise InputError(f"not a biped: {problem}; {_REMEDY}") from None


def _sides_are_swapped(skeleton: Skeleton, found: Roles, facing: Array) -> bool:
    """Toes point forwards. With none, names tell left from right, or else the figure faces as its format has it."""
    at, (left, right) = skeleton.rest, found.legs.values()
    across = at[left.upper] - at[right.upper]
    forward = unit(cross(across, at[found.head] - at[left.upper]))
    toes = at[found.tips.get(left.end, left.end)] - at[left.end]
    if abs(ahead := toes @ forward) > _LEAST_TOES * norm(at[left.upper] - at[left.end]):
        return bool(ahead < 0)
    side = side_of(skeleton.names[left.end])
    return side == "right" if side else bool(forward @ facing < 0)


def _palm(skeleton: Skeleton, wrist: int) -> int:
    """Where the fingers fork, if that is one joint past a supposed wrist: a twist bone can pass for one."""
    below = skeleton.children[wrist]
    return below[0] if len(below) == 1 and len(skeleton.children[below[0]]) >= _FULL_HAND else wrist


def _find_limbs(anatomy: Anatomy, given: Mapping[str, int]) -> Roles:
    """By names where those tell every limb, and otherwise by shape."""
    skeleton, joints, named, head = anatomy
    at_rest = Posed(skeleton, skeleton.rest[None], np.tile(np.eye(3), (1, len(joints), 1, 1)))
    if not named.keys() & given.keys() and not set(named.values()) & set(given.values()):
        given = named | dict(given)
    if head and head not in given.values():
        given = {"head": head, **given}
    known = {role: joints.index(joint) for role, joint in given.items()}
    found = find_biped(at_rest, known)
    palms = {f"{side}_wrist": _palm(skeleton, arm.end) for side, arm in found.arms.items()}
    if all(role not in known and palms[role] != arm.end for role, arm in zip(palms, found.arms.values(), strict=True)):
        return find_biped(at_rest, known | palms)
    return found


def _check_upright(rest: Array, roles: Mapping[str, int]) -> None:
    hips, ankles, shoulders = (
        rest[[roles[f"{side}_{role}"] for side in SIDES]].mean(0) for role in ("hip", "ankle", "shoulder")
    )
    if not unit(shoulders - hips) @ unit(hips - ankles) > _LEAST_UPRIGHT:
        raise InputError(f"not a biped: at rest its trunk is not above its legs; {_REMEDY}")


def _toes(armature: Armature, bones: Bones, ankle: int) -> int | None:
    """The first bone on the way from the ankle to the foot's far end, unless it only marks that end."""
    if not (below := bones.below(ankle)):
        return None
    far = max(below, key=lambda joint: float(norm(armature.rest[joint] - armature.rest[ankle])))
    toes = [*bones.between(ankle, far), far][0]
    if toes not in armature.bones or is_tip(armature.names[toes]):
        return None
    return toes if toes != far or not armature.skin or toes in armature.skin.weighted else None


def _root(armature: Armature, bones: Bones) -> int | None:
    """The topmost bone above the pelvis that is nearer to the feet than the knees are.

    Blender makes an Unreal skeleton's root into the armature itself, which is then known by its name.
    """
    rest, roles = armature.rest, bones.roles
    knees, ankles = (rest[[roles[f"{side}_{role}"] for side in SIDES]].mean(0) for role in ("knee", "ankle"))
    up = unit(rest[roles["head"]] - ankles)
    if roles["pelvis"] in armature.fixed:
        return None
    above = [joint for joint in armature.tree.lineage(roles["pelvis"])[:-1] if (rest[joint] - knees) @ up < 0]
    own = [joint for joint in above if joint in armature.bones] or [
        joint for joint in above[-1:] if words(armature.names[joint]) == ["root"]
    ]
    return next((joint for joint in own if joint not in armature.fixed), None)


def match_bones(armature: Armature, mapped: Mapping[str, int | None], facing: Array) -> Bones:
    """`mapped` overrides the guesses. `facing` is the way that characters face in the file's format."""
    overrides = {role: joint for role, joint in mapped.items() if joint is not None}
    given = {role: joint for role, joint in armature.roles.items() if role not in mapped} | overrides
    if len(set(given.values())) < len(given):
        raise InputError("one bone is given two roles; correct the mapping")
    skeleton, joints, *_ = anatomy = find_anatomy(armature, given)
    found = _find_limbs(anatomy, given)
    is_sided = any(role.endswith((*CHAINS[0], *CHAINS[1])) for role in given)
    swapped = not is_sided and _sides_are_swapped(skeleton, found, facing)
    roles = {"head": joints[found.head]}
    for side, own in zip(SIDES, SIDES[::-1] if swapped else SIDES, strict=True):
        for names, limb in zip(CHAINS, (found.legs[own], found.arms[own]), strict=True):
            three = limb.upper, limb.middle, limb.end
            roles |= {f"{side}_{name}": joints[joint] for name, joint in zip(names, three, strict=True)}
    if not overrides:
        _check_upright(armature.rest, roles)

    parents = {joint: joints[parent] for joint, parent in zip(joints[1:], skeleton.parents[1:], strict=True)}
    tree, chest = Bones(parents, roles, (), ()), joints[found.spine[-1]]
    # The pelvis carries both the legs and the chest. If only the ground does, the trunk is hung from the legs' fork.
    hips = joints[found.pelvis]
    fork = [joint for joint in tree.lineage(hips) if joint in tree.lineage(chest)][-1]
    is_near = norm(armature.rest[fork] - armature.rest[hips]) < norm(
        armature.rest[roles["left_knee"]] - armature.rest[hips]
    )
    roles["pelvis"] = pelvis = given.get("pelvis", fork if is_near and fork in armature.bones else hips)
    spine = (*tree.between(pelvis, chest), chest) if chest not in tree.lineage(pelvis) else ()
    if pelvis not in armature.bones or not all(pelvis in tree.lineage(roles[f"{side}_hip"]) for side in SIDES):
        raise InputError(f"not a biped: no one bone carries both legs; {_REMEDY}")
    if spine and pelvis not in tree.lineage(chest):
        parents[spine[0]] = pelvis
    for side in SIDES:
        optional = {
            f"{side}_collar": next(iter(tree.between(chest, roles[f"{side}_shoulder"])), None),
            f"{side}_foot": _toes(armature, tree, roles[f"{side}_ankle"]),
        }
        roles |= {
            role: joint for role, guess in optional.items() if (joint := mapped.get(role, given.get(role, guess)))
        }
    if root := mapped.get("root", _root(armature, tree)):
        if root not in armature.tree.lineage(pelvis)[:-1]:
            raise InputError("the mapping's root must be a bone above the pelvis")
        roles["root"] = root
    return Bones(parents, roles, spine, tuple(tree.between(chest, roles["head"])))
