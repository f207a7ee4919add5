"""Writes a motion back onto the BVH skeleton that it came from."""

from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.geometry.kinematics import middle_joint
from maskmime.geometry.rotations import (
    Array,
    cross,
    frame_from,
    interpolate_quats,
    inverse,
    matrix_to_quat,
    norm,
    quat_to_matrix,
    rotate,
    unit,
)
from maskmime.motion.readers.bvh import Channels
from maskmime.motion.retargeting import Retargeted
from maskmime.motion.retargeting.roles import Roles
from maskmime.motion.rigs.from_bvh import bvh_rig, links_of, turn_to
from maskmime.motion.rigs.loading import RigFile
from maskmime.motion.rigs.mapping import RigMapping
from maskmime.motion.rigs.retarget import world_scale
from maskmime.motion.skeleton import SourceMotion
from maskmime.motion.timing import frame_times, interpolate, poses_at
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.bvh import set_rotation, write_channels
from maskmime.motion.writers.character import write_rig_bvh


def _rows_at(source: SourceMotion, channels: Channels, times: Array) -> Array:
    rows = interpolate(source.rows, times)
    for joint in range(len(channels.joints)):
        local = quat_to_matrix(interpolate_quats(matrix_to_quat(channels(joint, source.rows)[1]), times))
        set_rotation(channels, rows, joint, local)
    return rows


def _traced(source: SourceMotion, joints: list[int]) -> tuple[dict[int, Array], dict[int, Array]]:
    traced = list(source.trace(joints))
    return {joint: position for joint, position, _ in traced}, {joint: rotation for joint, _, rotation in traced}


def _place(source: SourceMotion, channels: Channels, roles: Roles, hips: Array) -> None:
    """Move the lowest joint that can carry the whole body, so that the hips' centre is there."""
    uppers = [leg.upper for leg in roles.legs.values()]
    at, turned = _traced(source, uppers)
    for joint in reversed(source.skeleton.lineage(roles.pelvis)):
        axes, columns = channels.columns(joint, "position")
        if axes:
            above = turned.get(source.skeleton.parents[joint], np.eye(3))
            offset = channels(joint, source.rows)[0] + rotate(
                inverse(above), hips - (at[uppers[0]] + at[uppers[1]]) / 2
            )
            source.rows[:, columns] = offset[:, axes]
            return


def _fit_legs(source: SourceMotion, channels: Channels, roles: Roles, ankles: Array, bend_axes: Array) -> None:
    """Legs of other proportions than ours must bend otherwise to put their ankles [2, T, 3] in the same places."""
    at, turned = _traced(source, [leg.end for leg in roles.legs.values()])
    wanted = {}
    for leg, ankle, axis in zip(roles.legs.values(), ankles, bend_axes, strict=True):
        hip, thigh, shin = at[leg.upper], at[leg.middle] - at[leg.upper], at[leg.end] - at[leg.middle]
        knee = middle_joint(hip, ankle, norm(thigh).mean(), norm(shin).mean(), cross(unit(ankle - hip), axis))
        for joint, old, new in ((leg.upper, thigh, knee - hip), (leg.middle, shin, ankle - knee)):
            wanted[joint] = frame_from(new, axis) @ inverse(frame_from(old, axis)) @ turned[joint]
        wanted[leg.end] = turned[leg.end]
    turn_to(source, channels, wanted)


def _posed_source(body: Body, qpos: Array, origin: Retargeted, channels: Channels, fps: float) -> Array:
    source, axes = origin.source, origin.conventions.axes
    times = frame_times(len(source.rows), source.fps, fps)
    rows = source.rows.copy() if fps == source.fps else _rows_at(source, channels, times)
    source, times = SourceMotion(source.skeleton, rows, fps, channels), times * (CONTROL_HZ / source.fps)
    positions, rotations = body.kinematics(poses_at(body, qpos, times))
    positions = (positions + origin.origin) @ axes / origin.conventions.scale
    # Each joint is turned by as much as our link now differs from what was first made of that joint.
    changes = (
        axes.T @ rotations @ inverse(quat_to_matrix(interpolate_quats(matrix_to_quat(origin.aimed), times))) @ axes
    )
    links = links_of(source, origin.roles)
    before = _traced(source, list(links))[1]
    turn_to(source, channels, {joint: changes[:, body.index(name)] @ before[joint] for joint, name in links.items()})
    hips, ankles = body.indices("left_hip", "right_hip"), body.indices("left_ankle", "right_ankle")
    _place(source, channels, origin.roles, positions[:, hips].mean(1))
    _fit_legs(
        source,
        channels,
        origin.roles,
        positions[:, ankles].swapaxes(0, 1),
        rotations[..., 1][:, hips].swapaxes(0, 1) @ axes,
    )
    return rows


def write_on_own_skeleton(path: Path, motion: MotionBundle, fps: float | None, *, is_edited: bool) -> None:
    origin = motion.origin
    if not origin or not isinstance(channels := origin.source.local, Channels):
        raise InputError(f"{path}: the source's skeleton can be kept only for a BVH file; name any other with --rig")
    fps = fps or origin.source.fps
    if is_edited:
        # Its frames are no longer the source's, so the skeleton serves as any other rig does.
        file = RigFile(bvh_rig(origin.source, RigMapping(scale=1 / origin.conventions.scale), origin), channels)
        write_rig_bvh(path, file, motion, world_scale(file.rig, motion), fps)
        return
    write_channels(path, channels.hierarchy, _posed_source(motion.body, motion.qpos, origin, channels, fps), fps)
