"""Writes motions on a user's character: its own file with more animations, or its skeleton in another format."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from maskmime.geometry.rotations import (
    Array,
    interpolate_quats,
    inverse,
    matrix_to_euler,
    matrix_to_quat,
    quat_to_matrix,
    rotate,
)
from maskmime.motion.gltf.animation import add_animation, targets
from maskmime.motion.gltf.document import AXES, Gltf, Json
from maskmime.motion.gltf.nodes import NodeTree
from maskmime.motion.readers.bvh import Channels
from maskmime.motion.rigs.armature import Armature
from maskmime.motion.rigs.loading import RigFile, load_rig
from maskmime.motion.rigs.pose import RigPose
from maskmime.motion.rigs.retarget import Track, local_tracks, retarget_to, world_scale
from maskmime.motion.rigs.rig import Rig
from maskmime.motion.timing import interpolate
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.bvh import ROTATIONS, set_rotation, write_channels
from maskmime.motion.writers.glb import add_scenery
from maskmime.motion.writers.options import OutputOptions

_XYZW = [1, 2, 3, 0]
_SAME = 1e-5


def _transform(armature: Armature, joint: int) -> dict[str, Array]:
    rotation = matrix_to_quat(armature.rotations[joint])[_XYZW]
    return {"translation": armature.translations[joint], "rotation": rotation, "scale": armature.scales[joint]}


def _as_node(armature: Armature, joint: int) -> Json:
    return {path: value.tolist() for path, value in _transform(armature, joint).items()}


def _bare_skeleton(rig: Rig) -> NodeTree:
    """A BVH's joints as a glTF's nodes, under one that makes them Y up and in metres."""
    gltf, armature = Gltf(), rig.armature
    for joint, (name, children) in enumerate(zip(armature.names, armature.tree.children, strict=True)):
        name = name or (f"{armature.names[armature.parents[joint]]}_end" if joint else "Armature")
        gltf.append("nodes", {"name": name} | _as_node(armature, joint) | ({"children": children} if children else {}))
    rotation = matrix_to_quat(rig.axes.T[AXES])[_XYZW].tolist()
    gltf.json["nodes"][0] |= {"rotation": rotation, "scale": [rig.metres_per_unit] * 3}
    gltf.append("skins", {"name": "Armature", "joints": list(range(1, len(armature.names)))})
    gltf.json["scene"] = gltf.append("scenes", {"nodes": [0]})
    return NodeTree(gltf, list(range(len(armature.names))), armature)


def _held(tree: NodeTree, rig: Rig) -> dict[tuple[int, str], Array]:
    """Bones at rest, wherever a player might have them otherwise: in the nodes' own pose, or from another animation."""
    keyed = {key for animation in tree.gltf.json.get("animations", ()) for key in targets(animation)}
    rest, held = rig.armature, {}
    for joint in sorted(rest.bones.union(rest.tree.lineage(rig.bones.roles["pelvis"])[1:])):
        node, default = tree.nodes[joint], _transform(tree.default, joint)
        for path, value in _transform(rest, joint).items():
            if (node, path) in keyed or not np.allclose(value, default[path], _SAME, _SAME):
                held[node, path] = value[None]
    return held


def _prepare(motion: MotionBundle, options: OutputOptions) -> tuple[RigFile, float, str]:
    """The rig, the scale of its world, and a note of both."""
    assert options.rig
    file = load_rig(Path(options.rig), options.rig_mapping)
    scale = world_scale(file.rig, motion)
    size = f"scale {scale:.4g}: a metre of the take is so many of the rig's units"
    return file, scale, f"rig {Path(options.rig).name}\n{textwrap.indent(file.rig.describe(), '  ')}\n  {size}"


def _extras(motion: MotionBundle, metres: float) -> Json:
    """With any velocity in the character's own world, where a metre of the take is so many metres."""
    velocity = {way: round(speed * metres, 4) for way, speed in motion.extras.get("velocity", {}).items()}
    return dict(motion.extras) | ({"velocity": velocity} if velocity else {})


def character_gltf(motions: Mapping[str, MotionBundle], options: OutputOptions) -> tuple[Gltf, str]:
    """The character's document, with the motions as its last animations, and a note of the bones that were matched."""
    first, fps = next(iter(motions.values())), options.rate
    file, scale, notes = _prepare(first, options)
    rig = file.rig
    tree = file.source if isinstance(file.source, NodeTree) else _bare_skeleton(rig)
    gltf, held = tree.gltf, _held(tree, rig)
    for name, motion in motions.items():
        tracks = dict(held)
        for joint, (translations, quats) in local_tracks(rig, retarget_to(rig, motion, scale), motion, fps).items():
            tracks[tree.nodes[joint], "rotation"] = quats[:, _XYZW]
            tracks |= {} if translations is None else {(tree.nodes[joint], "translation"): translations}
        for node in {node for node, _ in tracks}:
            # A node that has a matrix may not be animated.
            if gltf.json["nodes"][node].pop("matrix", None):
                gltf.json["nodes"][node] |= _as_node(tree.default, tree.joint_of[node])
        add_animation(gltf, name, tracks, fps, _extras(motion, scale * rig.metres_per_unit))
    if options.scenery:
        turn = rig.axes[:, AXES] if tree is file.source else np.eye(3)
        children = add_scenery(gltf, first)
        placed = {"rotation": matrix_to_quat(turn)[_XYZW].tolist(), "scale": [scale * rig.metres_per_unit] * 3}
        node = gltf.append("nodes", {"name": "Scenery", "children": children} | placed)
        for scene in gltf.json.get("scenes", ()):
            scene.setdefault("nodes", []).append(node)
    return gltf, notes


def _own_channels(rig: Rig, channels: Channels, tracks: Mapping[int, Track], frames: int) -> Array:
    rows, armature = np.zeros((frames, channels.starts[-1])), rig.armature
    for joint in range(1, len(armature.names)):
        translations, quats = tracks.get(joint, (None, None))
        axes, columns = channels.columns(joint - 1, "position")
        rows[:, columns] = (armature.translations[joint] if translations is None else translations)[..., axes]
        set_rotation(channels, rows, joint - 1, armature.rotations[[joint]] if quats is None else quat_to_matrix(quats))
    return rows


def _new_channels(rig: Rig, pose: RigPose, times: Array) -> tuple[str, Array]:
    """A hierarchy and its rows, in centimetres, for a glTF's bones. Zero rotations are their rest pose."""
    armature, parents = rig.armature, rig.bones.parents
    # Many readers of BVH allow positions only on its top joint, so a root bone is left out.
    top = rig.bones.roles["pelvis"]
    lines, columns = ["HIERARCHY"], []

    def add(joint: int, origin: Array, above: Array, indent: str) -> None:
        position, turn = pose.world(armature, joint)
        rest = np.zeros(3) if joint == top else armature.rest[joint] - armature.rest[parents[joint]]
        offsets = rotate(inverse(above), position - origin)
        moves = joint == top or np.abs(offsets - rest).max() > _SAME * rig.leg_length
        name = "_".join(armature.names[joint].replace("{", "(").replace("}", ")").split())
        positions = "6 Xposition Yposition Zposition" if moves else "3"
        head = f"{'ROOT' if joint == top else 'JOINT'} {name}", "{", "\tOFFSET {:.4f} {:.4f} {:.4f}".format(*100 * rest)
        lines.extend(indent + line for line in (*head, f"\tCHANNELS {positions} {ROTATIONS}"))
        local = quat_to_matrix(interpolate_quats(matrix_to_quat(inverse(above) @ turn), times))
        columns.extend(
            [100 * interpolate(offsets, times)] * bool(moves) + [np.degrees(matrix_to_euler((2, 0, 1), local))]
        )
        children = [child for child, parent in parents.items() if parent == joint]
        for child in children:
            add(child, position, turn, indent + "\t")
        end = ("\tEnd Site", "\t{", "\t\tOFFSET {:.4f} {:.4f} {:.4f}".format(*50 * rest), "\t}")
        lines.extend(indent + line for line in (*(() if children else end), "}"))

    add(top, np.zeros(3), np.eye(3), "")
    return "\n".join(lines), np.concatenate(columns, 1)


def write_rig_bvh(path: Path, file: RigFile, motion: MotionBundle, scale: float, fps: float) -> None:
    rig, times = file.rig, motion.times(fps)
    pose = retarget_to(rig, motion, scale)
    if isinstance(channels := file.source, Channels):
        hierarchy, rows = (
            channels.hierarchy,
            _own_channels(rig, channels, local_tracks(rig, pose, motion, fps), len(times)),
        )
    else:
        hierarchy, rows = _new_channels(rig, pose, times)
    write_channels(path, hierarchy, rows, fps)


def write_character_bvh(path: Path, motion: MotionBundle, options: OutputOptions) -> str:
    file, scale, notes = _prepare(motion, options)
    write_rig_bvh(path, file, motion, scale, options.rate)
    return notes
