"""Builds a glTF of a skinned, animated mannequin and its scenery, in metres, Y up and facing +Z."""

from collections.abc import Mapping

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.mannequin import COLOURS, shells
from maskmime.geometry.rotations import Array
from maskmime.motion.gltf.animation import Tracks, add_animation
from maskmime.motion.gltf.document import AXES, INDICES, VERTICES, Gltf, Json
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.scenery import Prop, moving_scenery, scenery, visited

_GROUND_COLOUR = 0.74, 0.77, 0.81
_GROUND_MARGIN = 3
_XYZW = [*np.add(AXES, 1), 0]
"""Which numbers of our quaternions glTF's are."""


def _add_material(gltf: Gltf, name: str, srgb: tuple[float, float, float], roughness: float) -> int:
    colour = [*(channel**2.2 for channel in srgb), 1]
    surface = {"baseColorFactor": colour, "metallicFactor": 0, "roughnessFactor": roughness}
    return gltf.append("materials", {"name": name, "pbrMetallicRoughness": surface})


def _primitive(gltf: Gltf, vertices: Array, normals: Array, faces: Array, material: int) -> Json:
    attributes = {
        "POSITION": gltf.add_array(vertices[:, AXES], VERTICES),
        "NORMAL": gltf.add_array(normals[:, AXES], VERTICES),
    }
    return {"attributes": attributes, "indices": gltf.add_array(faces.ravel(), INDICES, "<u4"), "material": material}


def _add_mesh(gltf: Gltf, name: str, primitives: list[Json], **node: int) -> int:
    """Return the index of its node."""
    mesh = gltf.append("meshes", {"name": name, "primitives": primitives})
    return gltf.append("nodes", {"name": name, "mesh": mesh} | node)


def _add_mannequin(gltf: Gltf, body: Body) -> list[int]:
    """Add a node for each link, in order, and return the nodes that belong in the scene."""
    links = range(len(body.names))
    for link in links:
        children = [child for child in links if body.parents[child] == link]
        node = {"name": body.rig_names[link], "translation": body.offsets[link, AXES].tolist()}
        gltf.append("nodes", node | ({"children": children} if children else {}))
    primitives, parts = [], shells(body)
    for colour, srgb in COLOURS.items():
        own = [shell for shell in parts if shell.colour == colour]
        if not (counts := [len(shell.vertices) for shell in own]):
            continue
        vertices = np.concatenate([shell.vertices + body.t_pose[shell.link] for shell in own])
        faces = np.concatenate([shell.faces + sum(counts[:index]) for index, shell in enumerate(own)])
        normals = np.concatenate([shell.normals for shell in own])
        primitive = _primitive(gltf, vertices, normals, faces, _add_material(gltf, colour, srgb, 0.45))
        weights = np.tile([1, 0, 0, 0], (len(vertices), 1))
        joints = np.repeat([shell.link for shell in own], counts)[:, None] * weights
        primitive["attributes"] |= {
            "JOINTS_0": gltf.add_array(joints, VERTICES, "u1"),
            "WEIGHTS_0": gltf.add_array(weights, VERTICES),
        }
        primitives.append(primitive)
    unbind = np.tile(np.eye(4), (len(links), 1, 1))
    unbind[:, 3, :3] = -body.t_pose[:, AXES]
    skin = gltf.append(
        "skins", {"name": "Armature", "joints": list(links), "inverseBindMatrices": gltf.add_array(unbind)}
    )
    return [
        gltf.append("nodes", {"name": "Armature", "children": [0]}),
        _add_mesh(gltf, "Mannequin", primitives, skin=skin),
    ]


def _add_prop(gltf: Gltf, prop: Prop) -> int:
    vertices, material = prop.triangles.reshape(-1, 3), _add_material(gltf, prop.name, prop.colour, 0.8)
    return _add_mesh(gltf, prop.name, [_primitive(gltf, vertices, prop.normals, np.arange(len(vertices)), material)])


def _add_movable(gltf: Gltf, motion: MotionBundle) -> list[int]:
    """They are keyed in the last animation, at its own times."""
    animation = gltf.json["animations"][-1]
    keys = max(
        (one["input"] for one in animation["samplers"]), key=lambda index: gltf.json["accessors"][index]["count"]
    )
    times = (gltf.array(keys)[:, 0] * CONTROL_HZ).clip(max=len(motion.qpos) - 1)
    nodes = []
    for prop, positions, quats in moving_scenery(motion, times):
        nodes.append(_add_prop(gltf, prop))
        for path, values in (("translation", positions[:, AXES]), ("rotation", quats[:, _XYZW])):
            gltf.json["nodes"][nodes[-1]][path] = values[0].tolist()
            target = {"node": nodes[-1], "path": path}
            animation["channels"].append({"sampler": len(animation["samplers"]), "target": target})
            animation["samplers"].append({"input": keys, "output": gltf.add_array(values), "interpolation": "LINEAR"})
    return nodes


def add_scenery(gltf: Gltf, motion: MotionBundle) -> list[int]:
    """Add the ground and the props near a motion, which is the document's last animation, and return their nodes."""
    places = visited(motion)
    (x0, y0), (x1, y1) = np.floor(places.min(0)) - _GROUND_MARGIN, np.ceil(places.max(0)) + _GROUND_MARGIN
    corners = np.array([(x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0)])
    material = _add_material(gltf, "ground", _GROUND_COLOUR, 0.9)
    ground = _primitive(gltf, corners, np.tile([0, 0, 1], (4, 1)), np.array([0, 1, 2, 0, 2, 3]), material)
    nodes = [_add_mesh(gltf, "Ground", [ground]), *(_add_prop(gltf, prop) for prop in scenery(motion))]
    return nodes + (_add_movable(gltf, motion) if "object_pos" in motion.arrays else [])


def _tracks(body: Body, qpos: Array) -> Tracks:
    shifts, quats = body.local_poses(qpos)
    tracks = {(0, "translation"): qpos[:, AXES]}
    if shifts is not None:
        tracks |= {(link, "translation"): own[:, AXES] for link, own in enumerate(shifts.swapaxes(0, 1), 1)}
    return tracks | {(link, "rotation"): own[:, _XYZW] for link, own in enumerate(quats.swapaxes(0, 1))}


def mannequin_gltf(motions: Mapping[str, MotionBundle], fps: float, *, with_scenery: bool) -> Gltf:
    """The mannequin with each motion as an animation, among the first one's scenery."""
    gltf, first = Gltf(), next(iter(motions.values()))
    nodes = _add_mannequin(gltf, first.body)
    for name, motion in motions.items():
        add_animation(gltf, name, _tracks(motion.body, motion.at_rate(fps)), fps, motion.extras)
    gltf.json["scene"] = gltf.append("scenes", {"nodes": nodes + (add_scenery(gltf, first) if with_scenery else [])})
    return gltf
