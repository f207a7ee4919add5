"""Writes binary glTF 2.0: a skinned, animated mannequin and its scenery, in metres, Y up and facing +Z."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import Body
from maskmime.body.mannequin import COLOURS, shells
from maskmime.files import write_bytes
from maskmime.geometry.rotations import Array, dot
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.scenery import Prop, scenery

_AXES = [1, 2, 0]
"""Which of our axes glTF's X, Y and Z are."""
_GROUND_COLOUR = 0.74, 0.77, 0.81
_GROUND_MARGIN = 3
_VERTICES, _INDICES = 34962, 34963
_COMPONENTS = {"u1": 5121, "<u4": 5125, "<f4": 5126}
_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}

Json = dict[str, Any]


class _Buffer:
    def __init__(self) -> None:
        self.content = bytearray()
        self.views: list[Json] = []
        self.accessors: list[Json] = []

    def add(self, values: Array, target: int | None = None, dtype: str = "<f4") -> int:
        """Store the rows, and return their accessor's index."""
        rows = values.reshape(len(values), -1).astype(dtype)
        view = {"buffer": 0, "byteOffset": len(self.content), "byteLength": rows.nbytes}
        self.views.append(view | ({"target": target} if target else {}))
        self.content += rows.tobytes()
        shape = {"componentType": _COMPONENTS[dtype], "type": _TYPES[rows.shape[1]], "count": len(rows)}
        self.accessors.append(
            {"bufferView": len(self.accessors), "min": rows.min(0).tolist(), "max": rows.max(0).tolist()} | shape
        )
        return len(self.accessors) - 1

    def primitive(self, vertices: Array, normals: Array, faces: Array, material: int) -> Json:
        attributes = {
            "POSITION": self.add(vertices[:, _AXES], _VERTICES),
            "NORMAL": self.add(normals[:, _AXES], _VERTICES),
        }
        return {"attributes": attributes, "indices": self.add(faces.ravel(), _INDICES, "<u4"), "material": material}


def _material(name: str, srgb: tuple[float, float, float], roughness: float) -> Json:
    colour = [*(channel**2.2 for channel in srgb), 1]
    return {
        "name": name,
        "pbrMetallicRoughness": {"baseColorFactor": colour, "metallicFactor": 0, "roughnessFactor": roughness},
    }


def _mannequin(buffer: _Buffer, body: Body) -> Json:
    primitives, parts = [], shells(body)
    for material, colour in enumerate(COLOURS):
        own = [shell for shell in parts if shell.colour == colour]
        if not (counts := [len(shell.vertices) for shell in own]):
            continue
        vertices = np.concatenate([shell.vertices + body.t_pose[shell.link] for shell in own])
        faces = np.concatenate([shell.faces + sum(counts[:index]) for index, shell in enumerate(own)])
        primitive = buffer.primitive(vertices, np.concatenate([shell.normals for shell in own]), faces, material)
        weights = np.tile([1, 0, 0, 0], (len(vertices), 1))
        joints = np.repeat([shell.link for shell in own], counts)[:, None] * weights
        primitive["attributes"] |= {
            "JOINTS_0": buffer.add(joints, _VERTICES, "u1"),
            "WEIGHTS_0": buffer.add(weights, _VERTICES),
        }
        primitives.append(primitive)
    return {"name": "Mannequin", "primitives": primitives}


def _ground(buffer: _Buffer, qpos: Array) -> Json:
    (x0, y0), (x1, y1) = np.floor(qpos[:, :2].min(0)) - _GROUND_MARGIN, np.ceil(qpos[:, :2].max(0)) + _GROUND_MARGIN
    corners = np.array([(x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0)])
    primitive = buffer.primitive(corners, np.tile([0, 0, 1], (4, 1)), np.array([0, 1, 2, 0, 2, 3]), len(COLOURS))
    return {"name": "Ground", "primitives": [primitive]}


def _prop(buffer: _Buffer, index: int, prop: Prop) -> Json:
    vertices = prop.triangles.reshape(-1, 3)
    primitive = buffer.primitive(vertices, prop.normals, np.arange(len(vertices)), len(COLOURS) + 1 + index)
    return {"name": prop.name, "primitives": [primitive]}


def _animation(buffer: _Buffer, name: str, motion: MotionBundle, fps: float) -> Json:
    body, qpos = motion.body, motion.at_rate(fps)
    shifts, quats = body.local_poses(qpos)
    # Keep each quaternion on the side of the one before, so that no player turns the long way round.
    quats[1:] *= np.cumprod(np.where(dot(quats[1:], quats[:-1]) < 0, -1, 1), 0)[..., None]
    tracks = [(0, "translation", qpos[:, _AXES])]
    if shifts is not None:
        tracks += [(link, "translation", own[:, _AXES]) for link, own in enumerate(shifts.swapaxes(0, 1), 1)]
    tracks += [(link, "rotation", quats[:, link][:, [*np.add(_AXES, 1), 0]]) for link in range(len(body.names))]
    times = buffer.add(np.arange(len(qpos)) / fps)
    return {
        "name": name,
        "samplers": [{"input": times, "output": buffer.add(values)} for _, _, values in tracks],
        "channels": [
            {"sampler": i, "target": {"node": link, "path": path}} for i, (link, path, _) in enumerate(tracks)
        ],
    } | ({"extras": dict(motion.extras)} if motion.extras else {})


def write_glb(path: Path, motions: Mapping[str, MotionBundle], fps: float, *, with_scenery: bool) -> None:
    first = next(iter(motions.values()))
    body, qpos, props = first.body, first.qpos, scenery(first) if with_scenery else []
    buffer, links = _Buffer(), range(len(body.names))
    nodes: list[Json] = [
        {"name": body.rig_names[link], "translation": body.offsets[link, _AXES].tolist()} for link in links
    ]
    for link in links[1:]:
        nodes[body.parents[link]].setdefault("children", []).append(link)
    nodes += [
        {"name": "Armature", "children": [0]},
        {"name": "Mannequin", "mesh": 0, "skin": 0},
        *[{"name": "Ground", "mesh": 1}] * with_scenery,
        *({"name": prop.name, "mesh": 2 + index} for index, prop in enumerate(props)),
    ]
    unbind = np.tile(np.eye(4), (len(links), 1, 1))
    unbind[:, 3, :3] = -body.t_pose[:, _AXES]
    document = {
        "asset": {"version": "2.0", "generator": "maskmime"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(links), len(nodes)))}],
        "nodes": nodes,
        "skins": [{"name": "Armature", "joints": list(links), "inverseBindMatrices": buffer.add(unbind)}],
        "meshes": [
            _mannequin(buffer, body),
            *([_ground(buffer, qpos)] if with_scenery else []),
            *(_prop(buffer, *pair) for pair in enumerate(props)),
        ],
        "materials": [
            *(_material(name, colour, 0.45) for name, colour in COLOURS.items()),
            _material("ground", _GROUND_COLOUR, 0.9),
            *(_material(prop.name, prop.colour, 0.8) for prop in props),
        ],
        "animations": [_animation(buffer, name, motion, fps) for name, motion in motions.items()],
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [{"byteLength": len(buffer.content)}],
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", bytes(buffer.content))
    content = b"".join(struct.pack("<I4s", len(chunk), kind) + chunk for kind, chunk in chunks)
    write_bytes(path, struct.pack("<4sII", b"glTF", 2, 12 + len(content)) + content)
