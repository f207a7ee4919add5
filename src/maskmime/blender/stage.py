"""Carries poses between an armature in Blender's world and our body."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import (
    Array,
    about_axis,
    heading,
    interpolate_quats,
    matrix_to_quat,
    norm,
    orthonormalise,
    quat_to_matrix,
    rotate,
    slerp,
    unit,
)
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.armature import Armature, Skin, affine
from maskmime.motion.rigs.calibration import X, Y, Z, nearest_axis
from maskmime.motion.rigs.mapping import RigMapping, load_mapping
from maskmime.motion.rigs.retarget import retarget_to, world_scale
from maskmime.motion.rigs.rig import Rig, World
from maskmime.motion.rigs.soles import measure_sole
from maskmime.motion.timing import interpolate
from maskmime.motion.writers.bundle import MotionBundle

# In legs' lengths.
_NEAR_ORIGIN = 0.25
_SAME_FLOOR = 0.04

_STANDING_HIPS = 0.2, 0.4
"""Metres above the soles, between which a body comes to rest on its feet."""
_STAND_INS = {"foot": "ankle", "hand": "wrist"}


def _moved(matrices: Array, points: Array) -> Array:
    return np.asarray(rotate(matrices[..., :3, :3], points) + matrices[..., :3, 3])


def _rig(arrays: Mapping[str, Array], into: Array, facing: Array, mapping: RigMapping) -> Rig:
    """The armature, moved by a matrix. Only its joints' places matter, so its bones' axes are the world's."""
    rest = np.vstack([np.zeros(3), _moved(into, arrays["rest"])])
    parents = (-1, *(arrays["parents"] + 1).tolist())
    owners = arrays["skin_bones"] + 1
    weighted = frozenset((arrays["weighted"] + 1).tolist())
    armature = Armature(
        ("", *arrays["names"].tolist()),
        parents,
        rest - rest[[0, *parents[1:]]],
        np.tile(np.eye(3), (len(rest), 1, 1)),
        np.ones_like(rest),
        frozenset(range(1, len(rest))),
        Skin(_moved(into, arrays["skin_points"]), owners, weighted) if len(owners) else None,
    )
    return Rig.of(armature, World(Z, facing, keeps_facing=True), mapping)


def _lowest_sole(rig: Rig, poses: Array) -> Array:
    """[T]: its height, in poses [T, J, 4, 4]."""
    heights = []
    for side in SIDES:
        ankle = rig.bones.roles[f"{side}_ankle"]
        frames = (_frame(rig, poses, joint) for joint in (ankle, rig.bones.roles.get(f"{side}_foot", ankle)))
        points = measure_sole(rig, side).posed(*frames)
        heights.append(_moved(poses[:, ankle], rig.armature.rest[ankle])[:, 2] + points[..., 2].min(1))
    return np.asarray(np.minimum(*heights))


def _frame(rig: Rig, poses: Array, joint: int) -> Array:
    """A bone's turns from the T-pose, as our links' rotations are."""
    return np.asarray(orthonormalise(poses[:, joint, :3, :3]) @ rig.figure @ rig.calibration[joint].T)


def _with_world(poses: Array) -> Array:
    """With joint 0, which a rig has before its bones."""
    return np.insert(poses.astype(float), 0, np.eye(4), 1)


@dataclass(frozen=True)
class Stage:
    """An armature in a frame of its own, where it stands on the floor at the origin and faces +X."""

    body: Body
    rig: Rig
    to_world: Array
    """[4, 4]."""

    @classmethod
    def of(cls, body: Body, arrays: Mapping[str, Array], mapping: Path | None) -> "Stage":
        settings = load_mapping(mapping)
        rig = _rig(arrays, np.eye(4), -Y, settings)
        axes = unit(arrays["placement"][:3, :3].T).T
        poses = _with_world(arrays["poses"])
        # It faces along whichever of its object's axes its first pose comes nearest to.
        facing = about_axis(2, heading(_frame(rig, poses, rig.bones.roles["pelvis"])[0]))[:, 0]
        ahead = axes @ nearest_axis(axes.T @ facing)
        origin = arrays["placement"][:3, 3].copy()
        hips = rig.armature.rest[rig.pair("hip")].mean(0)
        if norm(hips[:2] - origin[:2]) > _NEAR_ORIGIN * rig.leg_length:
            origin[:2] = hips[:2]
        # A rig that rests above or below its object's origin stands on whichever level its poses come nearer to.
        resting = _lowest_sole(rig, np.tile(np.eye(4), (1, len(rig.rest), 1, 1)))[0]
        lowest = _lowest_sole(rig, poses).min()
        if abs(lowest - resting) + _SAME_FLOOR * rig.leg_length < abs(lowest - origin[2]):
            origin[2] = resting
        yaw = np.arctan2(ahead[1], ahead[0])
        to_world = affine(origin, about_axis(2, yaw), np.ones(3))
        return cls(body, _rig(arrays, np.linalg.inv(to_world), X, settings), to_world)

    @property
    def scale(self) -> float:
        """Blender's units for each of our metres."""
        return world_scale(self.rig, MotionBundle(self.body, self.body.standing[None]))

    def points(self, points: Array) -> Array:
        """Points of Blender's world, in ours."""
        return _moved(np.linalg.inv(self.to_world), points) / self.scale

    def qpos(self, poses: Array) -> Array:
        """Our body in the armature's poses: the reverse of retargeting, so that a pose comes back as it was."""
        body, rig = self.body, self.rig
        poses = np.linalg.inv(self.to_world) @ _with_world(poses) @ self.to_world
        bones = rig.bones
        frames = {role: _frame(rig, poses, joint) for role, joint in bones.roles.items() if role != "root"}
        trunk = [frames["pelvis"], *(_frame(rig, poses, joint) for joint in bones.spine)]
        for count in (1, 2, 3):
            below, share = divmod(count * len(bones.spine), 3)
            frames[f"spine{count}"] = slerp(trunk[below], trunk[min(below + 1, len(bones.spine))], share / 3)
        frames["neck"] = _frame(rig, poses, bones.neck[0]) if bones.neck else slerp(trunk[-1], frames["head"], 0.5)
        for side in SIDES:
            frames.setdefault(f"{side}_collar", trunk[-1])
            for role, stand_in in _STAND_INS.items():
                frames.setdefault(f"{side}_{role}", frames[f"{side}_{stand_in}"])
        hips = _moved(poses[:, rig.pair("hip")], rig.armature.rest[rig.pair("hip")]).mean(1) / self.scale
        root = hips - frames["pelvis"] @ (body.t_pose[body.indices("left_hip", "right_hip")].mean(0) - body.t_pose[0])
        qpos = body.qpos_from(root, np.stack([frames[name] for name in body.names], 1))
        # Legs and feet differ in their proportions, so it is the soles that are put at the same height.
        soles = _lowest_sole(rig, poses) / self.scale
        qpos[:, 2] += smoothstep(hips[:, 2] - soles, *_STANDING_HIPS) * (soles - body.sole_points(qpos)[..., 2].min(1))
        return qpos

    def poses(self, motion: MotionBundle, fps: float) -> dict[int, Array]:
        """The poses [T, 4, 4] of each bone that a motion drives, at that rate."""
        pose, times = retarget_to(self.rig, motion, self.scale), motion.times(fps)
        poses = {}
        for joint in sorted(pose.rotations):
            turns = quat_to_matrix(interpolate_quats(matrix_to_quat(pose.rotations[joint]), times))
            shifts = interpolate(pose.positions[joint], times) - turns @ self.rig.armature.rest[joint]
            poses[joint] = self.to_world @ affine(shifts, turns, np.ones(3)) @ np.linalg.inv(self.to_world)
        return poses
