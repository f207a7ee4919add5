"""Physically simulated motion for the selected armature. This runs in Blender, with only the modules that it has."""

import bpy

from . import operators, panel

bl_info = {
    "name": "maskmime",
    "description": "Physically simulated motion for humanoid armatures",
    "blender": (3, 4, 0),
    "location": "3D Viewport > Sidebar > maskmime",
    "category": "Animation",
}

_register, _unregister = bpy.utils.register_classes_factory((*operators.CLASSES, *panel.CLASSES))


def register() -> None:
    _register()
    bpy.types.Scene.maskmime = bpy.props.PointerProperty(type=panel.Settings)


def unregister() -> None:
    operators.Simulate.stop()
    del bpy.types.Scene.maskmime
    _unregister()
