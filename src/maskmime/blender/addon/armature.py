"""Reads an armature: its bones at rest, the vertices that they move, and its poses."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

_MOST_VERTICES = 20_000
"""Of each mesh. They only show how thick the character is, so a finer one is thinned."""


def is_rigify(armature: Any) -> bool:
    return "rig_id" in armature.data


def _deforming_parent(bone: Any, bones: Any) -> str | None:
    """In Rigify, a deforming bone may hang from the original of another."""
    for above in bone.parent_recursive:
        twin = bones.get("DEF-" + above.name[4:]) if above.name.startswith("ORG-") else above
        if twin and twin != bone and (twin.use_deform or twin.name == "root"):
            return str(twin.name)
    return None


def skeleton(armature: Any) -> dict[str, str | None]:
    """The parent of each bone that deforms or carries one that does. Parents come first."""
    bones = armature.data.bones
    deforming = [bone for bone in bones if bone.use_deform] or list(bones)
    if is_rigify(armature):
        parents = {bone.name: _deforming_parent(bone, bones) for bone in deforming}
        parents |= {"root": None} if "root" in bones else {}
    else:
        parents = {
            own.name: own.parent and own.parent.name for bone in deforming for own in (bone, *bone.parent_recursive)
        }
    children: dict[str | None, list[str]] = {}
    for name, parent in parents.items():
        children.setdefault(parent, []).append(name)
    ordered, waiting = {}, children.get(None, [])[::-1]
    while waiting:
        name = waiting.pop()
        ordered[name] = parents[name]
        waiting += children.get(name, [])[::-1]
    return ordered


def _skin(armature: Any, names: list[str], placement: Any) -> dict[str, Any]:
    points, owners, weighted = [], [], set()
    for item in bpy.data.objects:
        if item.type != "MESH" or not any(one.type == "ARMATURE" and one.object == armature for one in item.modifiers):
            continue
        bone_of = {group.index: names.index(group.name) for group in item.vertex_groups if group.name in names}
        to_world = placement @ armature.matrix_world.inverted_safe() @ item.matrix_world
        vertices = item.data.vertices
        for index in range(0, len(vertices), 1 + len(vertices) // _MOST_VERTICES):
            vertex = vertices[index]
            if weights := [
                (one.weight, bone_of[one.group]) for one in vertex.groups if one.weight and one.group in bone_of
            ]:
                points.append(to_world @ vertex.co)
                owners.append(max(weights)[1])
                weighted |= {bone for _, bone in weights}
    return {
        "skin_points": np.array(points).reshape(-1, 3),
        "skin_bones": np.array(owners, int),
        "weighted": np.array(sorted(weighted), int),
    }


def describe(armature: Any, placement: Any) -> dict[str, Any]:
    """The arrays that maskmime needs of an armature whose object has that matrix in the world."""
    parents = skeleton(armature)
    names = list(parents)
    return _skin(armature, names, placement) | {
        "names": np.array(names),
        "parents": np.array([names.index(parent) if parent else -1 for parent in parents.values()]),
        "rest": np.array([placement @ armature.data.bones[name].head_local for name in names]),
        "placement": np.array(placement),
    }


class StandIn:
    """A copy of an armature in a scene of its own, which is evaluated without its meshes and without being seen."""

    def __init__(self, copy: Any, scene: Any) -> None:
        self.object = copy
        self._scene = scene

    def evaluated(self, frame: float | None = None) -> Any:
        layer = self._scene.view_layers[0]
        if frame is not None:
            self._scene.frame_set(int(frame // 1), subframe=frame % 1)
        layer.update()
        return self.object.evaluated_get(layer.depsgraph)


@contextmanager
def stand_in(armature: Any) -> Iterator[StandIn]:
    scene = bpy.data.scenes.new("maskmime")
    copy = armature.copy()
    try:
        copy.hide_viewport = False
        scene.collection.objects.link(copy)
        yield StandIn(copy, scene)
    finally:
        bpy.data.objects.remove(copy)
        bpy.data.scenes.remove(scene)


def sample(armature: Any, names: list[str], placement: Any, frames: Iterable[float]) -> Iterator[Any]:
    """For each frame, the bones' changes from rest in the world [J, 4, 4]."""
    undo_rest = np.linalg.inv([placement @ armature.data.bones[name].matrix_local for name in names])
    with stand_in(armature) as copy:
        for frame in frames:
            posed = copy.evaluated(frame)
            yield np.array([posed.matrix_world @ posed.pose.bones[name].matrix for name in names]) @ undo_rest
