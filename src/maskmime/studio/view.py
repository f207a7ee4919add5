"""The picture: the character, the ground and the goals.

All of it hangs from one frame, which slides so that the character stays at the origin. The camera then follows without
being moved, and each page orbits as it likes.
"""

import cmath
import threading
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import viser

from maskmime.body import Body
from maskmime.body.mannequin import COLOURS, shells
from maskmime.control.commands.command import Status
from maskmime.geometry.rotations import Array, matrix_to_quat, quat_to_matrix
from maskmime.motion.writers.scenery import props_within
from maskmime.studio.server import Server
from maskmime.world import World
from maskmime.world.terrain import Terrain

Colour = tuple[int, int, int]
ROOT = "/world"
_SKY, _HAZE, _FLOOR = (176, 205, 238), (236, 241, 247), (176, 186, 200)
_GOAL, _GHOST = (18, 140, 240), (70, 150, 235)
_SIGHT = 24.0
"""Metres of terrain that are drawn on each side, unless it is finely sampled."""
_MOST_CELLS = 160
_BESIDE = 0.9
_MOST_LABELS = 8
_REACH = np.linspace(0, 60, 3001)
"""The distances at which a click's ray is tried against the ground."""


def _bytes(colour: Sequence[float]) -> Colour:
    red, green, blue = (round(255 * channel) for channel in colour)
    return red, green, blue


class Figure:
    """A body as the page draws it."""

    def __init__(self, server: Server, name: str, body: Body, ghost: bool = False) -> None:
        self.server = server
        self.parents = list(body.parents[1:])
        scene = server.scene
        self.root = scene.add_frame(f"{name}/{body.names[0]}", show_axes=False, visible=not ghost)
        self.names = [self.root.name]
        self._shown = np.zeros(0)
        for link, parent in enumerate(self.parents, 1):
            self.names.append(f"{self.names[parent]}/{body.names[link]}")
            scene.add_frame(self.names[link], show_axes=False, position=body.offsets[link])
        parts = sorted(shells(body), key=lambda shell: (shell.link, shell.colour))
        for (link, colour), group in groupby(parts, lambda shell: (shell.link, "shell" if ghost else shell.colour)):
            own = list(group)
            firsts = np.cumsum([0, *(len(shell.vertices) for shell in own[:-1])])
            scene.add_mesh_simple(
                f"{self.names[link]}/{colour}",
                np.concatenate([shell.vertices for shell in own]),
                np.concatenate([shell.faces + first for shell, first in zip(own, firsts, strict=True)]),
                color=_GHOST if ghost else _bytes(COLOURS[colour]),
                opacity=0.45 if ghost else None,
                cast_shadow=not ghost,
                receive_shadow=False,
            )

    def pose(self, position: Array, rotations: Array) -> None:
        """From the root's position, and the links' rotations in the world [B, 3, 3]."""
        self.root.position = position
        if not np.array_equal(rotations, self._shown):
            self._shown = rotations
            local = rotations[self.parents].swapaxes(1, 2) @ rotations[1:]
            self.server.turn(self.names, matrix_to_quat(np.concatenate([rotations[:1], local])))


class Scenery:
    """The terrain near the character, and the seats. They are meshed on a thread of their own."""

    def __init__(self, scene: viser.SceneApi, body: Body) -> None:
        self.scene = scene
        self.body = body
        self.floor = scene.add_grid(
            f"{ROOT}/floor",
            width=160,
            height=160,
            cell_size=1,
            cell_color=(150, 161, 177),
            section_size=4,
            section_color=(140, 152, 170),
            fade_distance=45,
            plane_color=_FLOOR,
            plane_opacity=1,
            shadow_opacity=0.35,
        )
        self._props: dict[str, viser.MeshHandle] = {}
        self._drawn: tuple[World | None, complex] = None, 0j
        self._meshing: threading.Thread | None = None

    def keep_up(self, world: World, here: complex) -> None:
        sight = min(_SIGHT, _MOST_CELLS * world.terrain.cell)
        stale = world is not self._drawn[0] or abs(here - self._drawn[1]) > sight / 4
        if stale and not (self._meshing and self._meshing.is_alive()):
            self._drawn = world, here
            self.floor.position = 4 * round(here.real / 4), 4 * round(here.imag / 4), 0
            self._meshing = threading.Thread(target=self._mesh, args=(world, here, sight), daemon=True)
            self._meshing.start()

    def _mesh(self, world: World, here: complex, sight: float) -> None:
        centre = np.array([here.real, here.imag])
        before = self._props
        self._props = {}
        for prop in props_within(world.mjcf(self.body), centre - sight, centre + sight):
            name = f"{ROOT}/{prop.name}"
            vertices = prop.triangles.reshape(-1, 3)
            self._props[name] = self.scene.add_mesh_simple(
                name,
                vertices,
                np.arange(len(vertices)).reshape(-1, 3),
                color=_bytes(prop.colour),
                flat_shading=True,
                cast_shadow=not prop.name.startswith("Terrain"),
            )
        for name in before.keys() - self._props.keys():
            before[name].remove()


class Marks:
    """The active goals."""

    def __init__(self, server: Server, body: Body) -> None:
        scene = server.scene
        self.lines = scene.add_line_segments(
            f"{ROOT}/errors", np.zeros((1, 2, 3)), _GOAL, thickness=2.5, thickness_units="screen", visible=False
        )
        self.targets, self.dots = (
            scene.add_point_cloud(
                f"{ROOT}/{name}", np.zeros((1, 3)), _GOAL, point_size=size, point_shape="circle", precision="float32"
            )
            for name, size in (("targets", 0.04), ("path", 0.024))
        )
        shaft = np.array([[[0.3, 0, 0], [1.0, 0, 0]]])
        self.arrow = scene.add_arrows(f"{ROOT}/steer", shaft, _GOAL, head_radius=0.07, head_length=0.2, visible=False)
        self.labels = [
            scene.add_label(f"{ROOT}/label{number}", "", anchor="bottom-center", font_screen_scale=0.85, visible=False)
            for number in range(_MOST_LABELS)
        ]
        self.ghost = Figure(server, f"{ROOT}/ghost", body, ghost=True)
        self._aside = 0j

    def draw(
        self, statuses: Sequence[Status], pelvis: Array, facing: float, terrain: Terrain, *, relabel: bool
    ) -> None:
        wanted, actual, dots = (
            np.concatenate([np.zeros((0, 3)), *(getattr(status, key) for status in statuses)], dtype=np.float32)
            for key in ("wanted", "actual", "dots")
        )
        for handle, points in ((self.lines, np.stack([wanted, actual], 1)), (self.targets, wanted), (self.dots, dots)):
            handle.visible = bool(len(points))
            if len(points):
                handle.points = points
        labels = [(status.off, status.wanted[0] + (0, 0, 0.3)) for status in statuses if len(status.wanted)]
        steer = next((status for status in reversed(statuses) if status.velocity), None)
        self.arrow.visible = bool(steer)
        if steer and steer.velocity:
            way = steer.velocity / abs(steer.velocity)
            beneath = terrain.height(complex(*pelvis[:2]) + way * np.linspace(0.3, 1, 8))
            height = float(beneath.max()) + 0.08
            half = cmath.sqrt(way)
            self.arrow.position = (pelvis[0], pelvis[1], height)
            self.arrow.wxyz = (half.real, 0, 0, half.imag)
            labels.append((steer.off, np.array([pelvis[0] + way.real, pelvis[1] + way.imag, height + 0.1])))
        for number, label in enumerate(self.labels):
            if number < len(labels):
                label.position = labels[number][1]
                if relabel or not label.visible:
                    label.text = labels[number][0]
            label.visible = number < len(labels)
        self._draw_ghost(next((status.ghost for status in statuses if status.ghost), None), facing, terrain)

    def _draw_ghost(self, pose: tuple[Array, Array] | None, facing: float, terrain: Terrain) -> None:
        if pose and not self.ghost.root.visible:
            self._aside = cmath.rect(_BESIDE, facing) * 1j
        self.ghost.root.visible = bool(pose)
        if pose:
            at = complex(*pose[0][0, :2])
            rise = float(terrain.level(at + self._aside) - terrain.level(at))
            self.ghost.pose(pose[0][0] + (self._aside.real, self._aside.imag, rise), quat_to_matrix(pose[1]))


class View:
    """All that the 3D view shows: the scenery, the character and its goals."""

    def __init__(self, server: Server, body: Body) -> None:
        scene = server.scene
        camera = server.initial_camera
        camera.position = (3.1, -3.4, 1.9)
        camera.look_at = (0, 0, 0.85)
        camera.fov = 0.72
        scene.set_background_image(np.array([[_SKY], [_HAZE], [_HAZE], [_HAZE], [_HAZE]], np.uint8), "png")
        scene.configure_fog(10, _SIGHT, color=(218, 227, 238))
        scene.configure_default_lights(enabled=False)
        scene.configure_environment_map("city", environment_intensity=0.4)
        scene.add_light_ambient("/fill", intensity=0.5)
        scene.add_light_directional(
            "/sun", color=(255, 248, 236), intensity=1.8, cast_shadow=True, position=(4, 1.5, 5)
        )
        self.frame = scene.add_frame(ROOT, show_axes=False)
        self.figure = Figure(server, f"{ROOT}/character", body)
        self.scenery = Scenery(scene, body)
        self.marks = Marks(server, body)
        self.centre = np.zeros(3)
        """The point of the world that is at the origin."""
        self.following = True

    def draw(self, world: World, positions: Array, rotations: Array) -> None:
        here = complex(*positions[0, :2])
        self.figure.pose(positions[0], rotations)
        self.scenery.keep_up(world, here)
        if self.following:
            way = np.array([here.real, here.imag, float(world.terrain.level(here))]) - self.centre
            self.centre = self.centre + way * (1 if np.abs(way).max() > 6 else 0.12)
            self.frame.position = -self.centre

    def ground_at(self, origin: Sequence[float], direction: Sequence[float], terrain: Terrain) -> complex | None:
        """Where a ray from the camera first meets the ground."""
        points = self.centre + origin + _REACH[:, None] * direction
        under = points[:, 2] <= terrain.under(points)
        return complex(*points[under.argmax(), :2]) if under.any() and not under[0] else None
