"""Finds which bones to key, and how, so that an armature's own constraints put its deforming bones in place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from mathutils import Matrix  # type: ignore[import-not-found]

from .armature import StandIn, is_rigify, stand_in

_COPYING = ("COPY_TRANSFORMS", "COPY_ROTATION", "COPY_LOCATION")
_RIGIFY_TRUNK = {"root": "root", "torso": "pelvis", "neck": "neck", "head": "head"}
_MOST_PASSES = 12
_SETTLED = 3e-4
"""In radians, and in the armature's heights."""


def _constraints(armature: Any, name: str) -> list[Any]:
    return [one for one in armature.pose.bones[name].constraints if not one.mute]


def _target(armature: Any, constraint: Any, prefix: str = "") -> list[str]:
    """The bone of this armature that a constraint aims at, if any."""
    name = getattr(constraint, f"{prefix}subtarget", "")
    return [name] if name in armature.pose.bones and getattr(constraint, f"{prefix}target") == armature else []


def influences(armature: Any, names: Iterable[str]) -> set[str]:
    """These bones, and all that move them as parents or through constraints."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        found.add(name)
        waiting += [parent.name] if (parent := armature.pose.bones[name].parent) else []
        for constraint in _constraints(armature, name):
            for one in (constraint, *getattr(constraint, "targets", ())):
                waiting += _target(armature, one) + _target(armature, one, "pole_")
    return found


def _rigify_controls(driven: Sequence[str], roles: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Both the IK and the FK controls are posed, so each limb's switch may stand anywhere."""
    yield from ((control, roles[role]) for control, role in _RIGIFY_TRUNK.items() if role in roles)
    for name in driven:
        if name.startswith("DEF-"):
            stem, dot, suffix = name[4:].partition(".")
            yield from ((f"{stem}{kind}{dot}{suffix}", name) for kind in ("", "_fk", "_ik", "_ik_target"))


def _constrained_controls(armature: Any, driven: Sequence[str]) -> dict[str, str]:
    carriers = {name: name for name in driven}
    waiting = list(driven)
    for name in waiting:
        bone = armature.pose.bones[name]
        for constraint in _constraints(armature, name):
            found = {}
            if constraint.type == "IK":
                # The target goes with the hand or the foot, and the pole with the top of the chain.
                ends = (carriers[child.name] for child in bone.children if child.name in carriers)
                chain = [bone, *bone.parent_recursive][: constraint.chain_count or None]
                found = dict.fromkeys(_target(armature, constraint), next(ends, carriers[name]))
                found |= dict.fromkeys(
                    _target(armature, constraint, "pole_"), carriers.get(chain[-1].name, carriers[name])
                )
            elif constraint.type in _COPYING and constraint.target_space in ("WORLD", "POSE"):
                found = dict.fromkeys(_target(armature, constraint), carriers[name])
            for control in found.keys() - carriers.keys():
                carriers[control] = found[control]
                waiting.append(control)
    return carriers


def find_controls(armature: Any, driven: Sequence[str], roles: Mapping[str, str]) -> dict[str, str]:
    """Each bone to key, with the driven bone that it is to move rigidly with."""
    if not is_rigify(armature):
        return _constrained_controls(armature, driven)
    return {control: name for control, name in _rigify_controls(driven, roles) if control in armature.pose.bones}


def _basis(bone: Any, matrix: Any, parent: Any) -> Any:
    above = {"parent_matrix": parent, "parent_matrix_local": bone.parent.matrix_local} if bone.parent else {}
    basis = bone.convert_local_to_pose(matrix, bone.matrix_local, invert=True, **above)
    return Matrix.LocRotScale(None if bone.use_connect else basis.translation, basis.to_quaternion(), None)


class Solver:
    """Turns the matrices that bones should have in the armature into their own transforms, a frame at a time.

    A control's parent may be moved by constraints, which only Blender can work out. So each pose is set and evaluated
    until such parents stay put. The first guess carries each with the keyed bone that it has best kept to so far.
    """

    def __init__(self, armature: Any, wanted: Mapping[str, Any], held: Iterable[str], watched: Sequence[str]) -> None:
        bones = armature.data.bones
        self._wanted = wanted
        self._held = held
        self._watched = watched
        self._loose = sorted({bones[name].parent.name for name in wanted if bones[name].parent} - wanted.keys())
        self._tolerance = np.array([1, 1, 1, np.ptp([bone.head_local for bone in bones], axis=0).max()]) * _SETTLED
        self._offsets = self._relative([bones[name].matrix_local for name in wanted], bones, "matrix_local")
        self._strays = np.zeros(self._offsets.shape[:2])

    def _relative(self, keyed: Any, bones: Any, matrix: str) -> Any:
        """[L, K, 4, 4]: each parent that is not keyed, as each keyed bone sees it."""
        parents = np.array([getattr(bones[name], matrix) for name in self._loose]).reshape(-1, 1, 4, 4)
        return np.linalg.inv(keyed) @ parents

    def _pose(self, copy: StandIn, keyed: Any) -> tuple[dict[str, Any], Any]:
        bones, anchors = copy.object.data.bones, self._strays.argmin(1)
        guesses = keyed[anchors] @ self._offsets[range(len(anchors)), anchors]
        known = dict(zip([*self._wanted, *self._loose], map(Matrix, [*keyed, *guesses]), strict=True))
        bases, stale = {}, list(self._wanted)
        for _ in range(_MOST_PASSES):
            for name in stale:
                bases[name] = _basis(bones[name], known[name], bones[name].parent and known[bones[name].parent.name])
                copy.object.pose.bones[name].matrix_basis = bases[name]
            posed = copy.evaluated().pose.bones
            moved = {name for name in self._loose if (np.abs(posed[name].matrix - known[name]) > self._tolerance).any()}
            known |= {name: posed[name].matrix.copy() for name in moved}
            if not (stale := [name for name in self._wanted if getattr(bones[name].parent, "name", None) in moved]):
                break
        offsets = self._relative(keyed, posed, "matrix")
        self._strays += (np.abs(offsets - self._offsets) / self._tolerance).sum((2, 3))
        self._offsets = offsets
        return bases, np.array([posed[name].head for name in self._watched])

    def solve(self, armature: Any, first: int) -> Iterator[tuple[dict[str, Any], Any]]:
        """For each frame from that one: the keyed bones' own transforms, and where the watched ones then are."""
        with stand_in(armature) as copy:
            if data := copy.object.animation_data:
                data.action, data.use_nla = None, False
            for name in self._held:
                copy.object.pose.bones[name].matrix_basis = Matrix()
            for keyed in zip(*(own[first:] for own in self._wanted.values()), strict=True):
                yield self._pose(copy, np.array(keyed))
