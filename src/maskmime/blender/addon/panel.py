# mypy: disable-error-code="misc, valid-type"
"""The settings, and the panel in the 3D viewport's sidebar."""

import textwrap
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

from .actions import REPORT, current_action
from .child import built_with
from .job import MAX_SECONDS
from .operators import TASKS, Simulate, is_warning, selected_armature

_LETTER_WIDTH = 7.5
"""In pixels."""


def _is_curve(settings: Any, item: Any) -> bool:
    return bool(item.type == "CURVE")


class Preferences(bpy.types.AddonPreferences):
    """Kept with Blender's own, so that no .blend file can name the program that is run."""

    bl_idname = __package__
    python: StringProperty(name="Python", description="The Python that has maskmime installed", subtype="FILE_PATH")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "python")
        self.layout.label(text=f"If empty: {built_with()}", translate=False)


class Settings(bpy.types.PropertyGroup):
    """A scene's `maskmime`."""

    text: StringProperty(name="Sentence", description="What to do, in English", default="wave with the left hand")
    seconds: FloatProperty(name="Seconds", default=5, min=0.5, max=MAX_SECONDS, soft_max=30)
    seed: IntProperty(name="Seed", description="Picks the manner of moving", min=0)
    loop: BoolProperty(name="Loop", description="Keep one cycle, whose last frame is its first pose")
    in_place: BoolProperty(name="In Place", description="Take out the travel")
    curve: PointerProperty(name="Curve", type=bpy.types.Object, poll=_is_curve)
    speed: FloatProperty(name="Speed", description="In m/s, at a person's size", default=1.2, min=0.2, max=3.5)
    manner: StringProperty(name="Manner", description='Such as "sneak", or nothing')
    mapping: StringProperty(
        name="Bone Mapping", description="A YAML file that names the bones, if they are misread", subtype="FILE_PATH"
    )


class Panel(bpy.types.Panel):
    """The four tasks, and the report of the current action."""

    bl_idname = "VIEW3D_PT_maskmime"
    bl_label = "maskmime"
    bl_category = "maskmime"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.maskmime
        armature = selected_armature(context)
        if Simulate.steps:
            row = layout.row()
            row.label(text=Simulate.doing, icon="TIME")
            row.operator("maskmime.cancel")
        elif not armature:
            layout.label(text="Select an armature", icon="INFO")
        for task in TASKS:
            column = layout.box().column()
            for name in task.settings:
                if name != "seed":
                    column.prop(settings, name)
            column.operator(task.bl_idname)
        layout.prop(settings, "seed")
        layout.prop(settings, "mapping")
        if armature and (action := current_action(armature)) and REPORT in action:
            width = max(20, int(context.region.width / context.preferences.system.ui_scale / _LETTER_WIDTH))
            column = layout.box().column(align=True)
            for line in str(action[REPORT]).splitlines():
                for part in textwrap.wrap(" ".join(line.split()), width, subsequent_indent="   "):
                    row = column.row()
                    row.alert = is_warning(line)
                    row.label(text=part, translate=False)


CLASSES = (Preferences, Settings, Panel)
