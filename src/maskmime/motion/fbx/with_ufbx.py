"""Run as a child process, with `FROM.fbx TO.glb`: nodes, skinned meshes, base colours, morphs and takes."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import ufbx

from maskmime.geometry.rotations import Array, unit
from maskmime.motion.gltf.animation import add_animation
from maskmime.motion.gltf.document import INDICES, VERTICES, Gltf, Json
from maskmime.motion.skeleton import MAX_SECONDS, RATES
from maskmime.motion.timing import interpolate

_INFLUENCES = 4
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_KEPT: list[Any] = []
"""The binding hands out elements without counting the reference, and crashes once one is freed. So none ever is."""


def _elements(collection: Any) -> list[Any]:
    elements = list(collection)
    _KEPT.append(elements)
    return elements


def _array(values: Any) -> Array:
    return np.array(list(values))


def _per_corner(attribute: Any) -> Array:
    return np.asarray(_array(attribute.values)[_array(attribute.indices)])


def _material(gltf: Gltf, material: Any) -> Json:
    colour = material.pbr.base_color
    surface: Json = {"baseColorFactor": [*np.clip(colour.value_vec4[:3], 0, 1).tolist(), 1], "metallicFactor": 0}
    content = bytes(colour.texture.content) if colour.texture else b""
    for magic, kind in _IMAGE_TYPES.items():
        if content.startswith(magic):
            image = gltf.append("images", {"bufferView": gltf.add_view(content), "mimeType": kind})
            surface = {"baseColorTexture": {"index": gltf.append("textures", {"source": image})}, "metallicFactor": 0}
    return {"name": material.name, "pbrMetallicRoughness": surface}


def _skin(gltf: Gltf, deformer: Any, vertices: int) -> tuple[int, Array, Array]:
    """The skin's index, and each vertex's heaviest joints and their weights."""
    clusters = [cluster for cluster in _elements(deformer.clusters) if cluster.bone_node]
    table = np.zeros((vertices, max(len(clusters), _INFLUENCES)), np.float32)
    for column, cluster in enumerate(clusters):
        table[list(cluster.vertices), column] = list(cluster.weights)
    table[table.sum(1) <= 0, 0] = 1
    joints = np.argsort(-table, 1)[:, :_INFLUENCES]
    weights = np.take_along_axis(table, joints, 1).clip(0)
    unbind = [np.column_stack([cluster.geometry_to_bone, (0, 0, 0, 1)]) for cluster in clusters]
    skin = {
        "joints": [cluster.bone_node.typed_id for cluster in clusters],
        "inverseBindMatrices": gltf.add_array(np.array(unbind)),
    }
    return gltf.append("skins", skin), joints * (weights > 0), weights / weights.sum(1, keepdims=True)


def _mesh(gltf: Gltf, node: Any) -> Json:
    """What a node gains for its mesh. Faces are cut into fans."""
    mesh, gained = node.mesh, {}
    corners = _array(mesh.vertex_indices)
    attributes = {
        "POSITION": gltf.add_array(_array(mesh.vertices)[corners], VERTICES),
        "NORMAL": gltf.add_array(unit(_per_corner(mesh.vertex_normal) + 1e-9), VERTICES),
    }
    if mesh.vertex_uv.exists:
        attributes["TEXCOORD_0"] = gltf.add_array(_per_corner(mesh.vertex_uv) * [1, -1] + [0, 1], VERTICES)
    for deformer in [deformer for deformer in _elements(mesh.skin_deformers) if len(deformer.clusters)][:1]:
        gained["skin"], joints, weights = _skin(gltf, deformer, mesh.num_vertices)
        attributes["JOINTS_0"] = gltf.add_array(joints[corners], VERTICES, "<u2")
        attributes["WEIGHTS_0"] = gltf.add_array(weights[corners], VERTICES)
    morphs = {}
    for channel in (
        channel for deformer in _elements(mesh.blend_deformers) for channel in _elements(deformer.channels)
    ):
        if (shape := channel.target_shape) and shape.num_offsets:
            offsets = np.zeros((mesh.num_vertices, 3))
            offsets[list(shape.offset_vertices)] = list(shape.position_offsets)
            morphs[channel.name] = {"POSITION": gltf.add_array(offsets[corners], VERTICES)}
    faces, materials, primitives = list(mesh.faces), _elements(node.materials), []
    for part in mesh.material_parts:
        spans = (faces[index] for index in part.face_indices)
        if fans := [(first, first + i, first + i + 1) for first, count in spans for i in range(1, count - 1)]:
            primitive = {"attributes": attributes, "indices": gltf.add_array(np.ravel(fans), INDICES, "<u4")}
            primitive |= {"material": materials[part.index].typed_id} if part.index < len(materials) else {}
            primitives.append(primitive | ({"targets": list(morphs.values())} if morphs else {}))
    extras = {"extras": {"targetNames": list(morphs)}} if morphs else {}
    return gained | {"mesh": gltf.append("meshes", {"name": mesh.name, "primitives": primitives} | extras)}


def _take(gltf: Gltf, scene: Any, stack: Any, fps: float) -> None:
    if stack.time_end - stack.time_begin > MAX_SECONDS:
        raise ValueError(f"a take is longer than the limit of {MAX_SECONDS} s")
    baked = ufbx.bake_anim(scene, stack.anim, resample_rate=fps, minimum_sample_rate=fps)
    _KEPT.append(baked)
    start, end = (
        (stack.time_begin, stack.time_end)
        if stack.time_end > stack.time_begin
        else (baked.key_time_min, baked.key_time_max)
    )
    times, tracks = start + np.arange(round(min(end - start, MAX_SECONDS) * fps) + 1) / fps, {}
    for node in baked.nodes:
        for path, keys in (
            ("translation", node.translation_keys),
            ("rotation", node.rotation_keys),
            ("scale", node.scale_keys),
        ):
            at, values = map(np.array, zip(*((key.time, key.value) for key in keys), strict=True))
            values = interpolate(values, np.interp(times, at, np.arange(len(at)))) if len(at) > 1 else values
            tracks[node.typed_id, path] = unit(values) if path == "rotation" else values
    if tracks and max(map(len, tracks.values())) > 1:
        add_animation(gltf, stack.name, tracks, fps, {})


def convert(source: str) -> Gltf:
    scene = ufbx.load_file(
        source,
        file_format=ufbx.FileFormat.FBX,
        target_axes=ufbx.axes_right_handed_y_up,
        target_unit_meters=1.0,
        generate_missing_normals=True,
        geometry_transform_handling=ufbx.GeometryTransformHandling.MODIFY_GEOMETRY,
        inherit_mode_handling=ufbx.InheritModeHandling.COMPENSATE,
    )
    _KEPT.append(scene)
    gltf = Gltf()
    for material in _elements(scene.materials):
        gltf.append("materials", _material(gltf, material))
    for node in _elements(scene.nodes):
        translation, rotation, scale = map(list, node.local_transform)
        item = {"name": node.name or "Scene", "translation": translation, "rotation": rotation, "scale": scale}
        item |= {"children": [child.typed_id for child in _elements(node.children)]} if len(node.children) else {}
        gltf.append("nodes", item | (_mesh(gltf, node) if node.mesh and node.mesh.num_triangles else {}))
    # A bone without weights, such as a root, is in no cluster.
    bones = [node.typed_id for node in _elements(scene.nodes) if node.bone]
    if set(bones) - {joint for skin in gltf.json.get("skins", ()) for joint in skin["joints"]}:
        gltf.append("skins", {"joints": bones})
    gltf.json["scene"] = gltf.append("scenes", {"nodes": [scene.root_node.typed_id]})
    for stack in _elements(scene.anim_stacks):
        _take(gltf, scene, stack, float(np.clip(scene.settings.frames_per_second, *RATES)))
    return gltf


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(convert(sys.argv[1]).to_glb())
    os._exit(0)
