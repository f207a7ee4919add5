"""Builds one glTF of several characters, each the mannequin or its own rig, with one animation for them all."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from maskmime.errors import InputError
from maskmime.geometry.rotations import matrix_to_quat
from maskmime.motion.gltf.document import AXES, Gltf, Json
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.glb import add_scenery, mannequin_gltf
from maskmime.motion.writers.options import OutputOptions
from maskmime.motion.writers.scenery import character_motions

_LISTS = ("bufferViews", "accessors", "samplers", "images", "textures", "materials", "meshes", "skins", "nodes")
_INDICES = {
    "accessors": {"bufferView": "bufferViews"},
    "images": {"bufferView": "bufferViews"},
    "textures": {"source": "images", "sampler": "samplers"},
    "materials": {"index": "textures"},
    "meshes": {"indices": "accessors", "material": "materials", "bufferView": "bufferViews"},
    "skins": {"joints": "nodes", "skeleton": "nodes", "inverseBindMatrices": "accessors"},
    "nodes": {"children": "nodes", "mesh": "meshes", "skin": "skins"},
}
"""For each list, the keys at any depth that hold indices, and into which list."""
_OF_ONE_CHARACTER = ("VRM", "KHR_lights_punctual", "KHR_materials_variants")
"""The beginnings of the names of extensions that describe a whole file, and so cannot be kept."""


def _objects(data: Any) -> Iterator[Json]:
    if isinstance(data, dict):
        yield data
        data = [value for key, value in data.items() if key != "extras"]
    for item in data if isinstance(data, list) else ():
        yield from _objects(item)


def _renumber(part: Json, first: dict[str, int]) -> None:
    for kind in _LISTS:
        for item in _objects(part.get(kind, [])):
            item.pop("camera", None)
            for name in [name for name in item.get("extensions", ()) if name.startswith(_OF_ONE_CHARACTER)]:
                del item["extensions"][name]
            for key, target in _INDICES.get(kind, {}).items():
                if isinstance(value := item.get(key), int | list):
                    item[key] = value + first[target] if isinstance(value, int) else [i + first[target] for i in value]
    for primitive in (primitive for mesh in part.get("meshes", ()) for primitive in mesh["primitives"]):
        for attributes in (primitive["attributes"], *primitive.get("targets", ())):
            attributes |= {name: index + first["accessors"] for name, index in attributes.items()}


def _merge(whole: Gltf, part: Gltf, root: Json) -> list[int]:
    """Move a document's scene under a new root, and its last animation into the whole's. Return the top nodes."""
    if len(part.json.get("buffers", ())) > 1:
        raise InputError("a rig that is compressed with meshopt cannot share a file; export it without compression")
    first = {kind: len(whole.json.get(kind, ())) for kind in _LISTS}
    _renumber(part.json, first)
    start = whole.store(bytes(part.binary))
    for view in part.json["bufferViews"]:
        view["byteOffset"] = view.get("byteOffset", 0) + start
    for kind in _LISTS:
        for item in part.json.get(kind, ()):
            whole.append(kind, item)
    for key in ("extensionsUsed", "extensionsRequired"):
        if names := {name for name in part.json.get(key, ()) if not name.startswith(_OF_ONE_CHARACTER)}:
            whole.json[key] = sorted(names.union(whole.json.get(key, ())))
    shared, own = whole.json["animations"][0], part.json["animations"][-1]
    for channel in own["channels"]:
        sampler = own["samplers"][channel["sampler"]]
        target = channel["target"] | {"node": channel["target"]["node"] + first["nodes"]}
        shared["channels"].append({"sampler": len(shared["samplers"]), "target": target})
        shared["samplers"].append(sampler | {key: sampler[key] + first["accessors"] for key in ("input", "output")})
    nodes = whole.json["nodes"]
    below = {child for node in nodes[first["nodes"] :] for child in node.get("children", ())}
    tops = [node for node in range(first["nodes"], len(nodes)) if node not in below]
    # A skinned mesh goes where its bones do, and belongs at the top.
    skinned = [node for node in tops if "skin" in nodes[node] and "children" not in nodes[node]]
    return [whole.append("nodes", root | {"children": [node for node in tops if node not in skinned]}), *skinned]


def _on_rig(name: str, motion: MotionBundle, options: OutputOptions) -> tuple[Gltf, Json, str]:
    """Its document, the transform that brings that into the take's world, and notes."""
    # These need SciPy, which takes a while to import.
    from maskmime.motion.gltf.nodes import NodeTree
    from maskmime.motion.rigs.loading import load_rig
    from maskmime.motion.rigs.retarget import world_scale
    from maskmime.motion.writers.character import character_gltf

    assert options.rig
    rig, source = load_rig(Path(options.rig), options.rig_mapping)
    gltf, notes = character_gltf({name: motion}, replace(options, scenery=False))
    transform = {"scale": [1 / (world_scale(rig, motion) * rig.metres_per_unit)] * 3}
    if isinstance(source, NodeTree):
        transform["rotation"] = matrix_to_quat(rig.axes[:, AXES].T)[[1, 2, 3, 0]].tolist()
    return gltf, transform, notes


def group_gltf(name: str, motion: MotionBundle, options: OutputOptions) -> tuple[Gltf, str]:
    """The document, with a node for each character by its name, and notes on any rigs."""
    names = list(map(str, motion.arrays["character_names"]))
    whole = Gltf()
    whole.append("animations", {"name": name, "samplers": [], "channels": []})
    nodes: list[int] = []
    notes = []
    for who, qpos, rig in zip(names, character_motions(motion), options.rigs_of(names), strict=True):
        own = replace(motion, qpos=qpos)
        if rig:
            gltf, transform, note = _on_rig(name, own, replace(options, rig=rig, rigs=()))
            notes.append(f"{who}: {note}")
        else:
            gltf, transform = mannequin_gltf({name: own}, options.rate, with_scenery=False), {}
        nodes += _merge(whole, gltf, {"name": who} | transform)
    nodes += add_scenery(whole, motion) if options.scenery is not False else []
    whole.json["scene"] = whole.append("scenes", {"nodes": nodes})
    return whole, "\n".join(notes)
