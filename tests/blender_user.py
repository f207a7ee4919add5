"""Run inside Blender, with `-- FOLDER SOURCE`: uses the add-on as an animator would, and writes what came of it."""

import importlib
import json
import math
import os
import sys
import time
from pathlib import Path

import bpy
from mathutils import Matrix, Vector

FOLDER, SOURCE = sys.argv[sys.argv.index("--") + 1 :]
os.environ["PYTHONPATH"] = SOURCE
ADDON = "bl_ext.user_default.maskmime_addon"


def load(name):
    bpy.ops.import_scene.gltf(filepath=f"{FOLDER}/{name}.glb")
    armature = next(item for item in bpy.context.selected_objects if item.type == "ARMATURE")
    bpy.context.view_layer.objects.active = armature
    return armature


def press(button, **settings):
    """The error, if there is one."""
    for name, value in settings.items():
        setattr(bpy.context.scene.maskmime, name, value)
    bpy.context.view_layer.update()
    try:
        assert getattr(bpy.ops.maskmime, button)("EXEC_DEFAULT", True) == {"FINISHED"}
    except RuntimeError as error:
        return str(error)
    return None


def seen(armature, *bones):
    """The current action, and where it puts these bones in the world."""
    action, places = armature.animation_data.action, []
    first, last = map(round, action.frame_range)
    for frame in range(first, last + 1):
        bpy.context.scene.frame_set(frame)
        places.append([list(armature.matrix_world @ armature.pose.bones[bone].head) for bone in bones])
    return {"name": action.name, "first": first, "report": action.get("maskmime_report"), "at": places}


def sentence():
    """On a Mixamo rig in centimetres that has been moved and turned. It is then undone."""
    armature = load("mixamo")
    armature.matrix_world = Matrix.Translation((2, 3, 1)) @ Matrix.Rotation(0.5, 4, "Z") @ armature.matrix_world
    name = armature.name
    bpy.ops.ed.undo_push()
    assert not press("sentence", text="raise the left hand", seconds=2)
    result = seen(armature, *(f"mixamorig:{bone}" for bone in ("Hips", "LeftHand", "RightHand", "LeftFoot")))
    result["left_over"] = [one.name for one in (*bpy.data.scenes, *bpy.data.objects) if "maskmime" in one.name]
    bpy.ops.ed.undo()
    return result | {"after_undo": [len(bpy.data.actions), bool(bpy.data.objects[name].animation_data)]}


def curve():
    """On a rig that Rigify generates, whose deforming bones only follow its controls."""
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    armature = bpy.data.objects["rig"]
    bpy.ops.curve.primitive_bezier_curve_add(location=(4, 0, 0))
    path = bpy.context.object
    path.data.bevel_depth = 0.1
    bpy.context.view_layer.objects.active = armature
    assert not press("follow_curve", curve=path, speed=1.2)
    return seen(armature, "DEF-spine", "DEF-foot.L", "DEF-foot.R", "foot_ik.L", "foot_fk.L")


def key(armature, frame, name, shift=(0, 0, 0), pitch=0):
    """Move a bone from rest in the world."""
    bone = armature.pose.bones[name]
    axes = (armature.matrix_world @ bone.bone.matrix_local).to_3x3()
    bone.rotation_mode = "XYZ"
    bone.location = axes.inverted() @ Vector(shift)
    bone.rotation_euler = (axes.inverted() @ Matrix.Rotation(pitch, 3, "X") @ axes).to_euler()
    bone.keyframe_insert("location", frame=frame)
    bone.keyframe_insert("rotation_euler", frame=frame)


def inbetweens():
    """On an Unreal rig whose legs have been given IK: a squat, with a finger that is keyed on other frames."""
    armature = load("unreal")
    bpy.ops.object.mode_set(mode="EDIT")
    bones = armature.data.edit_bones
    for side in "lr":
        bones[f"calf_{side}"].head += Vector((0, -0.02, 0))
        bones[f"thigh_{side}"].tail = bones[f"calf_{side}"].head
        bones[f"calf_{side}"].tail = bones[f"foot_{side}"].head
        bones[f"ik_foot_{side}"].use_deform = False
        bones[f"ik_foot_{side}"].matrix = bones[f"foot_{side}"].matrix
    bpy.ops.object.mode_set(mode="POSE")
    for side in "lr":
        constraint = armature.pose.bones[f"calf_{side}"].constraints.new("IK")
        constraint.target, constraint.subtarget, constraint.chain_count = armature, f"ik_foot_{side}", 2
        constraint = armature.pose.bones[f"foot_{side}"].constraints.new("COPY_ROTATION")
        constraint.target, constraint.subtarget = armature, f"ik_foot_{side}"
    for frame, depth in ((10, 0.02), (34, 0.15), (58, 0.02)):
        key(armature, frame, "pelvis", (0, depth / 3, -depth), 2 * depth)
        for side in "lr":
            key(armature, frame, f"calf_{side}", pitch=8 * depth)
    for frame in (20, 45):
        key(armature, frame, "Index_01_l", pitch=frame / 50)
    watched = "pelvis", "head", "foot_l", "hand_r", "calf_l", "ball_l"
    source, before = armature.animation_data.action, seen(armature, *watched)
    assert not press("inbetween")
    result = seen(armature, *watched) | {
        "before": before,
        "finger": list(armature.pose.bones["Index_01_l"].rotation_euler),
    }
    armature.animation_data.action = source
    bpy.context.scene.frame_set(58)
    result["kept"] = source.use_fake_user
    result["source_finger"] = list(armature.pose.bones["Index_01_l"].rotation_euler)
    bpy.ops.object.mode_set(mode="OBJECT")
    return result


def clean_up():
    """On a BVH, whose rest pose is not on the floor: a walk that bobs into the ground."""
    bpy.ops.import_anim.bvh(filepath=f"{FOLDER}/walk.bvh", global_scale=0.01, use_fps_scale=True)
    armature = bpy.context.object
    for frame in range(1, 38, 4):
        armature.location.z = -0.04 * math.sin(frame / 5) ** 2
        armature.keyframe_insert("location", frame=frame)
    watched = "Hips", "LeftToeBase", "RightToeBase", "LeftHand"
    before = seen(armature, *watched)
    refusal = press("inbetween")
    assert not press("clean_up")
    return seen(armature, *watched) | {"before": before, "refusal": refusal}


def refusals():
    bpy.ops.object.armature_add()
    count = len(bpy.data.actions)
    errors = {
        "no action": press("clean_up"),
        "no curve": press("follow_curve", curve=None),
        "no biped": press("sentence"),
    }
    preferences = bpy.context.preferences.addons[ADDON].preferences
    preferences.python = f"{FOLDER}/absent"
    errors["no python"] = press("sentence")
    preferences.python = ""
    return errors | {"new actions": len(bpy.data.actions) - count}


def cancelling():
    """Step a job as Blender's timer does until its child runs, and then stop it."""
    job, child = (importlib.import_module(f"{ADDON}.{name}") for name in ("job", "child"))
    settings = {"task": "sentence", "text": "walk", "seconds": 600, "seed": 0, "mapping": ""}
    steps = job.run(load("mixamo").name, bpy.context.scene, child.built_with(), settings, "walk")
    while next(steps) != child.WAITING:
        pass
    process, folder = (steps.gi_yieldfrom.gi_frame.f_locals[name] for name in ("child", "folder"))
    time.sleep(0.05)
    states = [next(steps), process.poll() is None, folder.exists()]
    steps.close()
    return [*states, process.poll() is None, folder.exists()]


bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.extensions.package_install_files(filepath=f"{FOLDER}/addon.zip", repo="user_default", enable_on_install=True)
results = {use.__name__: use() for use in (sentence, inbetweens, clean_up, refusals, cancelling, curve)}
Path(FOLDER, "results.json").write_text(json.dumps(results))
