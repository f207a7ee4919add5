"""Draws frames with no screen: the mannequins, a ghost, the goals and the scenery, from a following camera."""

import importlib
import os
import sys
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.mannequin import COLOURS, shells
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, heading, matrix_to_quat
from maskmime.motion.timing import frame_times, interpolate, poses_at
from maskmime.motion.writers.bundle import JOINT_MARK, PATH_MARK, MotionBundle
from maskmime.motion.writers.scenery import Prop, character_motions, moving_scenery, scenery

_MOST_MARKS = 1000
_NEAREST, _FURTHEST = 4.2, 40
"""The camera's distance, in metres."""
_NO_DRIVER = (
    "video needs an OpenGL driver, and none works here; "
    "on Debian or Ubuntu, 'apt install libegl1 libgl1-mesa-dri libopengl0' gives one that needs no screen or GPU"
)
_BACKDROP = """<mujoco>
<statistic extent="4" center="0 0 1"/>
<visual>
<global fovy="32"/>
<quality shadowsize="2048" offsamples="4" numslices="14" numstacks="8"/>
<headlight ambient="0.42 0.42 0.44" diffuse="0.28 0.28 0.28" specular="0 0 0"/>
<map shadowclip="0.7" znear="0.1" zfar="12" fogstart="2" fogend="6"/><rgba fog="0.89 0.92 0.96 1"/>
</visual>
<default><geom type="mesh" contype="0" conaffinity="0" mass="0"/></default>
<asset>
<texture type="skybox" builtin="flat" width="8" height="8" rgb1="0.89 0.92 0.96" rgb2="0.89 0.92 0.96"/>
<texture name="ground" type="2d" builtin="checker" width="256" height="256" rgb1="0.9 0.92 0.95" rgb2="0.83 0.86 0.9"/>
<material name="ground" texture="ground" texuniform="true" specular="0"/>
<material name="ghost" rgba="0.25 0.55 0.95 0.17" specular="0"/>
</asset>
<worldbody>
<light type="directional" dir="-0.3 0.35 -1" diffuse="0.48 0.47 0.45" specular="0.2 0.2 0.2"/>
<geom type="plane" size="0 0 1" material="ground"/>
</worldbody>
</mujoco>"""


@contextmanager
def _gl_context(width: int, height: int) -> Iterator[None]:
    usual = {"linux": ("egl", "osmesa", "glfw"), "darwin": ("cgl", "glfw")}.get(sys.platform, ("glfw",))
    asked = os.environ.get("MUJOCO_GL", "").strip().lower()
    for backend in [asked] if asked in usual or asked in ("disable", "off", "0") else usual:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                context = importlib.import_module(f"mujoco.{backend}").GLContext(width, height)
                context.make_current()
        except Exception:  # Each back end fails in its own way when its library is missing.
            continue
        try:
            yield
        finally:
            context.free()
        return
    raise InputError(_NO_DRIVER)


def _add_mesh(spec: mujoco.MjSpec, name: str, vertices: Array, normals: Array, faces: Array) -> None:
    spec.add_mesh(
        name=name,
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        uservert=vertices.ravel().tolist(),
        usernormal=normals.ravel().tolist(),
        userface=faces.ravel().tolist(),
    )


def _render_model(
    body: Body, figures: int, ghosts: int, props: list[Prop], movable: list[Prop], width: int, height: int
) -> mujoco.MjModel:
    """Each link of each figure, then of each ghost, and then each movable prop, is a mocap body."""
    spec = mujoco.MjSpec.from_string(_BACKDROP)
    spec.visual.global_.offwidth, spec.visual.global_.offheight = width, height
    for name, rgb in COLOURS.items():
        spec.add_material(name=name, rgba=(*rgb, 1), specular=0.25)
    links = [[spec.worldbody.add_body(mocap=True) for _ in body.names] for _ in range(figures + ghosts)]
    for i, prop in enumerate(props + movable):
        _add_mesh(spec, f"prop{i}", prop.triangles, prop.normals, np.arange(prop.triangles.size // 3))
        owner = spec.worldbody if i < len(props) else spec.worldbody.add_body(mocap=True)
        owner.add_geom(meshname=f"prop{i}", rgba=(*prop.colour, 1))
    for i, part in enumerate(shells(body)):
        _add_mesh(spec, f"shell{i}", part.vertices, part.normals, part.faces)
        for figure, own in enumerate(links):
            own[part.link].add_geom(meshname=f"shell{i}", material="ghost" if figure >= figures else part.colour)
    return spec.compile()


def _eased(values: Array, frames: float) -> Array:
    kernel = np.hanning(2 * round(frames) + 3)
    return np.convolve(np.pad(values, len(kernel) // 2, "edge"), kernel / kernel.sum(), "valid")


def _camera_path(body: Body, characters: list[Array]) -> list[Array]:
    """For each frame: the x and y that it looks at, its azimuth in radians, and its distance."""
    places = np.array([qpos[:, :2] @ [1, 1j] for qpos in characters])
    middle = (places.real.min(0) + places.real.max(0) + 1j * (places.imag.min(0) + places.imag.max(0))) / 2
    spread = np.abs(places - middle).max(0)
    if len(characters) == 1:
        # It keeps to the front and side of a lone character, swinging round slowly as that turns.
        azimuth = _eased(np.unwrap(heading(body.local_rotations(characters[0])[:, 0])), 120) + np.radians(120)
    else:
        # It sees several from the side of the line along which they mostly stand.
        azimuth = np.full(len(middle), np.angle(np.square(places - middle).sum()) / 2 + np.radians(105))
    distance = (_NEAREST + 1.6 * _eased(spread, 45)).clip(max=_FURTHEST)
    return [_eased(middle.real, 20), _eased(middle.imag, 20), azimuth, distance]


def _draw_marks(scene: mujoco.MjvScene, marks: Array, time: float, root: Array) -> None:
    shown = marks[(marks[:, 1] - 0.5 <= time) & (time < marks[:, 2] + 0.5)]
    for kind, _, _, *point in shown[: scene.maxgeom - scene.ngeom].tolist():
        geom = scene.geoms[scene.ngeom]
        size, colour = (0.055, (0.9, 0.15, 0.25, 0.65)) if kind == JOINT_MARK else (0.025, (0.1, 0.6, 0.5, 1))
        mujoco.mjv_initGeom(
            geom, mujoco.mjtGeom.mjGEOM_SPHERE, np.full(3, size), point, np.eye(3).ravel(), np.array(colour, np.float32)
        )
        if kind not in (JOINT_MARK, PATH_MARK):
            tail = np.array([*root[:2], root[2] + 0.02])
            mujoco.mjv_connector(geom, mujoco.mjtGeom.mjGEOM_ARROW, 0.02, tail, tail + 1.2 * np.array(point) + 1e-6)
        geom.category = mujoco.mjtCatBit.mjCAT_DECOR
        scene.ngeom += 1


def render(bundle: MotionBundle, fps: float, width: int, height: int) -> Generator[Array, None, None]:
    """Pictures [height, width, 3], bottom row first."""
    body = bundle.body
    marks = np.asarray(bundle.arrays.get("goal_marks", np.zeros((0, 6))))
    characters = character_motions(bundle)
    ghosts = [bundle.arrays["ref_qpos"]] if "ref_qpos" in bundle.arrays else []
    figures = characters + ghosts
    times = frame_times(len(bundle.qpos), CONTROL_HZ, fps)
    eased = _camera_path(body, characters)
    moving = moving_scenery(bundle, times)
    props = scenery(bundle)
    lowest = body.kinematics(bundle.qpos)[0][..., 2].min(1) - 0.02
    eased.append(_eased(lowest, 25) * any(prop.name.startswith(("Terrain", "Stairs")) for prop in props))
    views = interpolate(np.stack(eased, 1), times)
    with _gl_context(width, height):
        model = _render_model(body, len(characters), len(ghosts), props, [one[0] for one in moving], width, height)
        # The fog and the shadows are measured in this.
        model.stat.extent *= views[:, 3].max() / _NEAREST
        data = mujoco.MjData(model)
        scene = mujoco.MjvScene(model, model.ngeom + _MOST_MARKS)
        try:
            context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except mujoco.FatalError as error:
            raise InputError(_NO_DRIVER) from error
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = 1
        scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = 0
        camera = mujoco.MjvCamera()
        camera.elevation = -12 if len(characters) == 1 else -18
        frame = mujoco.MjrRect(0, 0, width, height)
        try:
            for row, (time, (x, y, azimuth, distance, ground)) in enumerate(zip(times, views, strict=True)):
                positions, rotations = body.kinematics(
                    np.concatenate([poses_at(body, qpos, time[None]) for qpos in figures])
                )
                data.mocap_pos = np.vstack([*positions, *(places[row] for _, places, _ in moving)])
                data.mocap_quat = np.vstack([*matrix_to_quat(rotations), *(quats[row] for _, _, quats in moving)])
                model.light_pos[0] = x + 1.2, y - 1.4, ground + 4.5
                mujoco.mj_kinematics(model, data)
                mujoco.mj_camlight(model, data)
                camera.lookat = (x, y, ground + 0.92)
                camera.azimuth, camera.distance = np.degrees(azimuth), distance
                mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene)
                # As decoration, the ground casts no speckled shadow on itself.
                for index in [0, *(1 + i for i, prop in enumerate(props) if prop.name.startswith("Terrain"))]:
                    scene.geoms[index].category = mujoco.mjtCatBit.mjCAT_DECOR
                _draw_marks(scene, marks, time, np.append(positions[0, 0, :2], ground))
                mujoco.mjr_render(frame, scene, context)
                picture = np.empty((height, width, 3), np.uint8)
                mujoco.mjr_readPixels(picture, None, frame, context)
                yield picture
        finally:
            context.free()
