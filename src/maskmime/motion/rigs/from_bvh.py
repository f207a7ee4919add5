"""A BVH file's skeleton as a rig."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.errors import located
from maskmime.files import read_text
from maskmime.geometry.rotations import Array, inverse
from maskmime.motion.hints import AXES, ROLES, Hints
from maskmime.motion.readers import bvh
from maskmime.motion.retargeting import Retargeted, retarget
from maskmime.motion.retargeting.conventions import axes_matrix
from maskmime.motion.retargeting.roles import Roles
from maskmime.motion.rigs.armature import Armature
from maskmime.motion.rigs.bones import find_biped
from maskmime.motion.rigs.mapping import RigMapping
from maskmime.motion.rigs.rig import Rig, World
from maskmime.motion.rigs.soles import measure_sole
from maskmime.motion.skeleton import Posed, SourceMotion
from maskmime.motion.writers.bvh import set_rotation

_OPENING = 10
"""The seconds of a BVH's own motion from which its axes and any T-pose are found."""
_SAMPLED_FRAMES = 200
_STILL = 0.04
"""In legs' lengths: a file whose joints move less than this is only a pose, and its floor is at zero."""


def links_of(source: SourceMotion, roles: Roles) -> dict[int, str]:
    """Which of our links each of the source's joints takes after. The others keep their own angles."""
    links = dict.fromkeys(source.skeleton.lineage(roles.head), "neck") | {roles.head: "head"}
    for step, joint in enumerate(roles.spine, 1):
        links[joint] = f"spine{max(1, round(3 * step / len(roles.spine)))}"
    for side in roles.legs:
        leg, arm = roles.legs[side], roles.arms[side]
        links.setdefault(source.skeleton.parents[arm.upper], f"{side}_collar")
        joints = leg.upper, leg.middle, leg.end, arm.upper, arm.middle, arm.end
        links |= {
            j: f"{side}_{role}"
            for j, role in zip(joints, ("hip", "knee", "ankle", "shoulder", "elbow", "wrist"), strict=True)
        }
    return links | dict.fromkeys(source.skeleton.lineage(roles.pelvis), "pelvis")


def turn_to(source: SourceMotion, channels: bvh.Channels, wanted: dict[int, Array]) -> None:
    """Set the rows so that these joints have these world rotations."""
    world: dict[int, Array] = {-1: np.eye(3)}
    for joint in sorted({ancestor for end in wanted for ancestor in source.skeleton.lineage(end)}):
        above = world[source.skeleton.parents[joint]]
        if joint in wanted:
            set_rotation(channels, source.rows, joint, inverse(above) @ wanted[joint])
        world[joint] = above @ channels(joint, source.rows)[1]


def read_skeleton(path: Path) -> SourceMotion:
    """A BVH file that has less than two frames serves as a rig too."""
    text = read_text(path, bvh.MAX_BYTES)
    with located(path):
        if re.search(r"frames\s*+:\s*+(?![01]\s)", text[: 1 << 21], re.IGNORECASE):
            return bvh.parse_bvh(text)
        hierarchy = re.split(r"^[ \t]*+motion\b", text, maxsplit=1, flags=re.IGNORECASE | re.MULTILINE)[0]
        row = "0 " * len(re.findall(r"\b[xyz](?:position|rotation)\b", hierarchy, re.IGNORECASE))
        return bvh.parse_bvh(f"{hierarchy}\nMOTION\nFrames: 2\nFrame Time: 0.04\n{row}\n{row}\n")


def _armature(source: SourceMotion, channels: bvh.Channels, row: Array | None) -> Armature:
    """In the pose of one row, or else with zero rotations."""
    skeleton, joints = source.skeleton, range(len(channels.joints))
    local = [channels(joint, source.rows[:1] if row is None else row[None]) for joint in joints]
    translations = np.array([np.zeros(3), *(offset.reshape(3) for offset, _ in local)])
    rotations = np.array([np.eye(3), *(rotation[0] if row is not None else np.eye(3) for _, rotation in local)])
    turning = frozenset(joint + 1 for joint in joints if channels.columns(joint, "rotation")[0])
    fixed = frozenset(joint + 1 for joint in joints if len(channels.columns(joint, "position")[0]) < 3)
    if row is None:
        # At rest the joints that carry the body are where the hierarchy has them; other bones keep their true lengths.
        top = next((joint for joint, below in enumerate(skeleton.children) if len(below) > 1), 0)
        translations[1 : top + 2] = skeleton.offsets[: top + 1]
    parents = (-1, *(parent + 1 for parent in skeleton.parents))
    scales = np.ones_like(translations)
    return Armature(("", *skeleton.names), parents, translations, rotations, scales, turning, fixed=fixed)


def _floor(rig: Rig, sample: Posed, origin: Retargeted) -> float:
    """Where the soles are when the ankles are as high as in the file's own motion."""
    ankles = (origin.origin[2] - humanoid().soles["left_ankle"][0, 2]) / origin.conventions.scale
    is_moving = np.ptp(sample.positions, axis=0).max() > _STILL * rig.leg_length
    return float(ankles + measure_sole(rig, "left").bottom) if is_moving else 0


def _t_pose(origin: Retargeted, channels: bvh.Channels) -> Array:
    """For a skeleton whose zero rotations are no pose, the row that would be read as our T-pose."""
    body, conventions, links = humanoid(), origin.conventions, links_of(origin.source, origin.roles)
    frames = np.unique(np.linspace(0, len(origin.aimed) - 1, _SAMPLED_FRAMES).astype(int))
    rows = np.rint(frames * origin.source.fps / CONTROL_HZ).astype(int).clip(max=len(origin.source.rows) - 1)
    sample = origin.source.only(rows)
    rotations, wanted = sample.posed().rotations, {}
    for joint, link in links.items():
        unposed = inverse(origin.aimed[frames, body.index(link)]) @ conventions.axes @ rotations[:, joint]
        left, _, right = np.linalg.svd(unposed.sum(0))
        left[:, 2] *= np.linalg.det(left @ right)
        wanted[joint] = (axes_matrix(conventions.up, conventions.facing).T @ left @ right)[None]
    first = sample.only(np.zeros(1, int))
    turn_to(first, channels, wanted)
    return np.asarray(first.rows[0])


def bvh_rig(source: SourceMotion, mapping: RigMapping, origin: Retargeted | None = None) -> Rig:
    """The file's own motion shows its axes and its floor. `origin` is that motion as it was read, if it has been."""
    channels = source.local
    assert isinstance(channels, bvh.Channels)
    sample = source.only(np.unique(np.linspace(0, len(source.rows) - 1, _SAMPLED_FRAMES).astype(int))).posed()
    if not origin:
        given = {role: joint for role, joint in mapping.resolve(source.skeleton.names).items() if joint is not None}
        find_biped(sample, given)
        hints = Hints(joints={role: name for role, name in mapping.joints if role in ROLES})
        origin = retarget(source.only(slice(round(_OPENING * source.fps))), humanoid(), hints)
    conventions = origin.conventions
    armature = _armature(source, channels, _t_pose(origin, channels) if conventions.rest is None else None)
    unit = None if math.isclose(conventions.unit, conventions.scale) else conventions.unit
    rig = Rig.of(armature, World(AXES[conventions.up], AXES[conventions.facing], unit, keeps_facing=True), mapping)
    return replace(rig, world=rig.world._replace(floor=_floor(rig, sample, origin)))
