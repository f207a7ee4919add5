"""Reads an action's keys, and writes new actions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import bpy
import numpy as np

REPORT = "maskmime_report"
"""The property of an action that holds its report."""
_OBJECT_PATHS = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
_LINEAR = 1
_CONSTANT = 1e-6


def current_action(armature: Any) -> Any:
    return armature.animation_data and armature.animation_data.action


def _curves(armature: Any) -> Any:
    """Those of the current action that animate this armature. Since Blender 4.4, an action has a slot for each user."""
    if not (action := current_action(armature)):
        return ()
    if not hasattr(action, "slots"):
        return action.fcurves
    slot = armature.animation_data.action_slot
    bags = (strip.channelbag(slot) for layer in action.layers for strip in layer.strips if slot)
    return next((bag.fcurves for bag in bags if bag), ())


def curves_by_bone(armature: Any) -> dict[str, list[Any]]:
    """The current action's curves for each bone, and under "" those that move the whole object."""
    paths = {bone.path_from_id(): bone.name for bone in armature.pose.bones}
    found: dict[str, list[Any]] = {}
    for curve in _curves(armature):
        owner = "" if curve.data_path in _OBJECT_PATHS else paths.get(curve.data_path.partition('"]')[0] + '"]')
        if owner is not None:
            found.setdefault(owner, []).append(curve)
    return found


def key_frames(armature: Any) -> dict[str, set[float]]:
    """The frames on which each bone is keyed, and under "" the object."""
    found: dict[str, set[float]] = {}
    for name, curves in curves_by_bone(armature).items():
        for curve in (curve for curve in curves if not curve.mute):
            points = np.empty(2 * len(curve.keyframe_points), np.float32)
            curve.keyframe_points.foreach_get("co", points)
            found.setdefault(name, set()).update(points[::2].astype(float).round(2).tolist())
    return found


def _channels(owner: Any, bases: Sequence[Any]) -> dict[str, Any]:
    """The values [T, C] of each property, in the owner's own mode of rotation and with no jumps."""
    places, quats, scales = zip(*(basis.decompose() for basis in bases), strict=True)
    for before, quat in zip(quats, quats[1:], strict=False):  # noqa: RUF007
        if quat.dot(before) < 0:
            quat.negate()
    channels = {"location": places, "scale": scales}
    if owner.rotation_mode == "QUATERNION":
        return channels | {"rotation_quaternion": quats}
    if owner.rotation_mode == "AXIS_ANGLE":
        return channels | {
            "rotation_axis_angle": [(angle, *axis) for axis, angle in (q.to_axis_angle() for q in quats)]
        }
    angles = [quats[0].to_euler(owner.rotation_mode)]
    for quat in quats[1:]:
        angles.append(quat.to_euler(owner.rotation_mode, angles[-1]))
    return channels | {"rotation_euler": angles}


def begin_action(armature: Any, name: str, replaced: Iterable[str] | None) -> Any:
    """Make a new action current: an empty one, or a copy of the current one without the curves of these bones."""
    data = armature.animation_data_create()
    if old := data.action:
        # With no user, it would be dropped when the file is saved.
        old.use_fake_user = True
    slot = getattr(data, "action_slot", None)
    action = bpy.data.actions.new(name) if replaced is None else old.copy()
    action.name = name
    action.use_fake_user = True
    data.action = action
    if replaced is not None:
        if slot:
            data.action_slot = action.slots[slot.identifier]
        curves = curves_by_bone(armature)
        for curve in (curve for bone in replaced for curve in curves.get(bone, ())):
            _curves(armature).remove(curve)
    return action


def write_keys(armature: Any, first_frame: float, bases: Mapping[str, Sequence[Any]]) -> None:
    """Key each bone's transforms, one a frame, in the current action. "" is the object. A constant gets one key."""
    columns = {}
    for name, matrices in bases.items():
        owner = armature.pose.bones[name] if name else armature
        for path, values in _channels(owner, matrices).items():
            owner.keyframe_insert(path, frame=first_frame, group=name or "Object Transforms")
            columns[owner.path_from_id(path)] = np.array(values).T
    for curve in _curves(armature):
        if curve.data_path in columns:
            values = columns[curve.data_path][curve.array_index]
            values = values[:1] if np.ptp(values) < _CONSTANT else values
            points = curve.keyframe_points
            points.add(len(values) - len(points))
            points.foreach_set("co", np.column_stack([first_frame + np.arange(len(values)), values]).ravel())
            points.foreach_set("interpolation", [_LINEAR] * len(values))
            curve.update()
