"""Reads one animation of a `.glb`, `.gltf`, `.vrm` or `.vrma` file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError, NoMotionError
from maskmime.geometry.rotations import Array, inverse, matrix_to_quat, quat_to_matrix, rotate
from maskmime.motion.gltf.animation import Sampler, read_sampler, targets
from maskmime.motion.gltf.document import Gltf, Json, parsing, read_gltf
from maskmime.motion.gltf.nodes import MAX_VALUE, NodeTree
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers.numbers import check_timing
from maskmime.motion.rigs.anatomy import Anatomy, find_anatomy, words
from maskmime.motion.rigs.armature import affine, signs
from maskmime.motion.skeleton import SourceMotion

MAX_POSES = 20_000_000
"""Frames times joints."""
_TOO_LONG = f"past the limit of {MAX_POSES} frames times bones; split the animation"
_POSES_AT_ONCE = 200_000
_SAMPLED_RATES = (15, 240)
"""Keys that come evenly at such a rate are frames. Any others are played at the control rate."""
_LISTED = 100


def choose_animation(names: list[str], wanted: str | None) -> int:
    """Which of the names is meant. Blender's "Armature|Walk" answers to "walk"."""
    if not names:
        raise NoMotionError("holds no animation of a skeleton; to put motion onto this character, give it with --rig")
    listed = ", ".join(ascii(name[:60]) if not name.isprintable() else name[:60] for name in names[:_LISTED])
    if wanted is None:
        if len(names) > 1:
            raise InputError(f"has {len(names)} animations; choose one with --animation: {listed}")
        return 0
    for simplify in (str, str.casefold, lambda name: name.rpartition("|")[2].casefold()):
        if found := [index for index, name in enumerate(names) if simplify(name) == simplify(wanted)]:
            if len(found) > 1 and simplify is not str:
                raise InputError(f"several animations answer to {wanted[:60]!r}; choose from {listed}")
            return found[0]
    raise InputError(f"has no animation {wanted[:60]!r}; choose from {listed}")


def _chosen(tree: NodeTree, joints: set[int], wanted: str | None) -> tuple[str, dict[tuple[int, str], Json]]:
    """An animation that moves some of the joints: its name, or else its number, and its samplers by joint."""
    moving = []
    for number, animation in enumerate(tree.gltf.json.get("animations", ())):
        samplers = {(tree.joint_of[node], path): sampler for (node, path), sampler in targets(animation).items()}
        if samplers := {key: sampler for key, sampler in samplers.items() if key[0] in joints}:
            moving.append((str(animation.get("name") or number), samplers))
    return moving[choose_animation([name for name, _ in moving], wanted)]


def _frame_times(samplers: list[Sampler]) -> tuple[Array, float]:
    keys = max((sampler.times for sampler in samplers), key=len)
    start, end = min(sampler.times[0] for sampler in samplers), max(sampler.times[-1] for sampler in samplers)
    rate = round((len(keys) - 1) / max(float(np.ptp(keys)), 1e-9), 2)
    is_even = _SAMPLED_RATES[0] <= rate <= _SAMPLED_RATES[1] and np.ptp(np.diff(keys)) < 0.1 / rate
    fps = rate if is_even else CONTROL_HZ
    frames = round((end - start) * fps) + 1
    check_timing(max(frames, 2), fps)
    return start + np.arange(max(frames, 2)) / fps, fps


def _play(
    tree: NodeTree, anatomy: Anatomy, joints: list[int], samplers: dict[tuple[int, str], Sampler], times: Array
) -> Array:
    """[T, J, 7]: the anatomy's joints' offsets in their parents, and their turns from rest as quaternions."""
    default = tree.default
    matrices, frames = {0: np.tile(np.eye(4), (len(times), 1, 1))}, {0: np.tile(np.eye(3), (len(times), 1, 1))}
    for joint in joints:
        keyed = {
            path: own.at(times) for path in ("translation", "rotation", "scale") if (own := samplers.get((joint, path)))
        }
        rotation = (
            quat_to_matrix(keyed["rotation"][:, [3, 0, 1, 2]]) if "rotation" in keyed else default.rotations[joint]
        )
        scale, parent = keyed.get("scale", default.scales[joint]), default.parents[joint]
        matrices[joint] = matrices[parent] @ affine(
            keyed.get("translation", default.translations[joint]), rotation, scale
        )
        frames[joint] = frames[parent] @ (rotation * signs(default.scales[joint]))
    positions = np.stack([matrices[joint][:, :3, 3] for joint in anatomy.joints], 1)
    turns = np.stack([frames[joint] @ tree.armature.frames[joint].T for joint in anatomy.joints], 1)
    parents = [0, *anatomy.skeleton.parents[1:]]
    undo = inverse(turns[:, parents])
    return np.concatenate([rotate(undo, positions - positions[:, parents]), matrix_to_quat(undo @ turns)], 2)


def _local(joint: int, rows: Array) -> tuple[Array, Array]:
    return rows[:, joint, :3].astype(float), quat_to_matrix(rows[:, joint, 3:])


def source_motion(gltf: Gltf, hints: Hints) -> SourceMotion:
    tree = NodeTree.of(gltf)
    armature = tree.armature
    anatomy = find_anatomy(armature, armature.roles)
    joints = sorted({above for joint in anatomy.joints for above in armature.tree.lineage(joint)} - {0})
    name, chosen = _chosen(tree, set(joints), hints.animation)
    if sum(max(gltf.json["accessors"][sampler["output"]]["count"], 0) for sampler in chosen.values()) > 3 * MAX_POSES:
        raise InputError(_TOO_LONG)
    samplers = {key: read_sampler(gltf, sampler, key[1]) for key, sampler in chosen.items()}
    times, fps = _frame_times(list(samplers.values()))
    check_timing(len(times), hints.source_fps or fps)
    if len(times) * len(joints) > MAX_POSES:
        raise InputError(_TOO_LONG)
    batches = np.array_split(times, 1 + len(times) * len(joints) // _POSES_AT_ONCE)
    rows = np.concatenate([_play(tree, anatomy, joints, samplers, batch).astype(np.float32) for batch in batches])
    if not (np.abs(rows) < MAX_VALUE).all():
        raise InputError("its animation is out of range; export it again")
    # The retargeter knows our joints' names, so a VRM's declared bones, and Rigify's head, go by those.
    roles = dict(armature.roles)
    if anatomy.head and "head" not in words(armature.names[anatomy.head]):
        roles.setdefault("head", anatomy.head)
    role_of = {joint: role for role, joint in roles.items() if not hints.joints and "foot" not in role}
    skeleton = replace(
        anatomy.skeleton, names=tuple(role_of.get(joint, armature.names[joint]) for joint in anatomy.joints)
    )
    return SourceMotion(skeleton, rows, hints.source_fps or fps, _local, notes=(f"animation {name[:60]!r}",))


def read_gltf_motion(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    gltf = read_gltf(path)
    with parsing(path):
        return source_motion(gltf, hints)
