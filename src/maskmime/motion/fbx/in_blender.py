"""Run inside Blender, with `-- FROM.fbx TO.glb` or `-- FROM.glb TO.fbx FPS SCALING`."""

import sys

import bpy


def fbx_to_glb(source: str, target: str) -> None:
    bpy.ops.import_scene.fbx(filepath=source, use_image_search=False)
    # The importer calls an action "object|take|layer"; the take's own name is what the user knows.
    for action in list(bpy.data.actions):
        owner, _, take = action.name.partition("|")
        if take and owner in bpy.data.objects and bpy.data.objects[owner].type == "ARMATURE":
            action.name = take.removesuffix("|Layer0").removesuffix("|BaseLayer").removesuffix("|Base Layer")
    bpy.ops.export_scene.gltf(filepath=target, export_format="GLB")


def glb_to_fbx(source: str, target: str, fps: str, scaling: str) -> None:
    scene = bpy.context.scene
    scene.render.fps = round(float(fps))
    scene.render.fps_base = scene.render.fps / float(fps)
    bpy.ops.import_scene.gltf(filepath=source, bone_heuristic="BLENDER")
    for shape in {bone.custom_shape for item in scene.objects if item.pose for bone in item.pose.bones} - {None}:
        bpy.data.objects.remove(shape)
    # Each strip becomes a take of that name. The file's own pose is that of a frame before them all, where bones
    # are at rest, and objects are held in their places by a key.
    for item in scene.objects:
        if item.animation_data:
            item.animation_data.action = None
            for path in ("location", "rotation_quaternion", "scale"):
                item.keyframe_insert(path)
            for track in item.animation_data.nla_tracks:
                track.mute = False
                for strip in track.strips:
                    strip.name = track.name
                    strip.extrapolation = "NOTHING"
        for bone in item.pose.bones if item.pose else ():
            bone.matrix_basis.identity()
    scene.frame_set(-10)
    bpy.ops.export_scene.fbx(
        filepath=target,
        apply_scale_options=scaling,
        add_leaf_bones=False,
        path_mode="COPY",
        embed_textures=True,
        use_mesh_modifiers=False,
        bake_anim_use_all_actions=False,
        bake_anim_simplify_factor=0,
    )


if __name__ == "__main__":
    arguments = sys.argv[sys.argv.index("--") + 1 :]
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if arguments[1].endswith(".fbx"):
        glb_to_fbx(*arguments)
    else:
        fbx_to_glb(*arguments)
