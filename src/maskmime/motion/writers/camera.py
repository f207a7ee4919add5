"""Draws frames with no screen: the mannequin, its ghost, its goals and its scenery, from a following camera."""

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
from maskmime.motion.writers.scenery import Prop, scenery

_MOST_MARKS = 1000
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


def _render_model(body: Body, figures: int, props: list[Prop], width: int, height: int) -> mujoco.MjModel:
    """Each link of each figure is a mocap body. Figures after the first are ghosts."""
    spec = mujoco.MjSpec.from_string(_BACKDROP)
    spec.visual.global_.offwidth, spec.visual.global_.offheight = width, height
    for name, rgb in COLOURS.items():
        spec.add_material(name=name, rgba=(*rgb, 1), specular=0.25)
    for i, prop in enumerate(props):
        _add_mesh(spec, f"prop{i}", prop.triangles, prop.normals, np.arange(prop.triangles.size // 3))
        spec.worldbody.add_geom(meshname=f"prop{i}", rgba=(*prop.colour, 1))
    links = [[spec.worldbody.add_body(mocap=True) for _ in body.names] for _ in range(figures)]
    for i, part in enumerate(shells(body)):
        _add_mesh(spec, f"shell{i}", part.vertices, part.normals, part.faces)
        for figure, own in enumerate(links):
            own[part.link].add_geom(meshname=f"shell{i}", material="ghost" if figure else part.colour)
    return spec.compile()


def _eased(values: Array, frames: float) -> Array:
    kernel = np.hanning(2 * round(frames) + 3)
    return np.convolve(np.pad(values, len(kernel) // 2, "edge"), kernel / kernel.sum(), "valid")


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
    figures = [bundle.qpos, *([bundle.arrays["ref_qpos"]] if "ref_qpos" in bundle.arrays else [])]
    times = frame_times(len(bundle.qpos), CONTROL_HZ, fps)
    # The camera keeps to the front and side of the character, swinging round slowly as it turns.
    facing = np.unwrap(heading(body.local_rotations(bundle.qpos)[:, 0]))
    eased = [_eased(bundle.qpos[:, 0], 20), _eased(bundle.qpos[:, 1], 20), _eased(facing, 120)]
    props = scenery(bundle)
    lowest = body.kinematics(bundle.qpos)[0][..., 2].min(1) - 0.02
    eased.append(_eased(lowest, 25) * any(prop.name.startswith(("Terrain", "Stairs")) for prop in props))
    views = interpolate(np.stack(eased, 1), times)
    with _gl_context(width, height):
        model = _render_model(body, len(figures), props, width, height)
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
        camera.distance, camera.elevation = 4.2, -12
        frame = mujoco.MjrRect(0, 0, width, height)
        try:
            for time, (x, y, facing, ground) in zip(times, views, strict=True):
                positions, rotations = body.kinematics(
                    np.concatenate([poses_at(body, qpos, time[None]) for qpos in figures])
                )
                data.mocap_pos, data.mocap_quat = positions.reshape(-1, 3), matrix_to_quat(rotations).reshape(-1, 4)
                model.light_pos[0] = x + 1.2, y - 1.4, ground + 4.5
                mujoco.mj_kinematics(model, data)
                mujoco.mj_camlight(model, data)
                camera.lookat = (x, y, ground + 0.92)
                camera.azimuth = np.degrees(facing) + 120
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
