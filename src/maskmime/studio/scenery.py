"""The ground and the objects, as the page draws them."""

import cmath
import threading

import numpy as np
import viser

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.motion.writers.scenery import props_within
from maskmime.studio.figures import ROOT, to_bytes
from maskmime.studio.simulation import Simulation
from maskmime.world import World
from maskmime.world.objects import RigidObject
from maskmime.world.seats import Seat
from maskmime.world.terrain import Terrain

SIGHT = 24.0
"""Metres of terrain that are drawn on each side, unless it is finely sampled."""
_MOST_CELLS = 160
_FLOOR, _WOOD, _SOFA, _FIXED, _MOVABLE = (176, 186, 200), (133, 87, 51), (69, 107, 133), (153, 128, 107), (217, 153, 56)


class Ground:
    """The terrain near the character. It is meshed on a thread of its own."""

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
        self._drawn: tuple[Terrain | None, complex] = None, 0j
        self._meshing: threading.Thread | None = None

    def keep_up(self, terrain: Terrain, here: complex) -> None:
        sight = min(SIGHT, _MOST_CELLS * terrain.cell)
        stale = terrain is not self._drawn[0] or abs(here - self._drawn[1]) > sight / 4
        if stale and not (self._meshing and self._meshing.is_alive()):
            self._drawn = terrain, here
            self.floor.position = 4 * round(here.real / 4), 4 * round(here.imag / 4), 0
            self._meshing = threading.Thread(target=self._mesh, args=(terrain, here, sight), daemon=True)
            self._meshing.start()

    def _mesh(self, terrain: Terrain, here: complex, sight: float) -> None:
        centre = np.array([here.real, here.imag])
        before = self._props
        self._props = {}
        for prop in props_within(World(terrain).mjcf(self.body), centre - sight, centre + sight):
            name = f"{ROOT}/{prop.name}"
            vertices = prop.triangles.reshape(-1, 3)
            self._props[name] = self.scene.add_mesh_simple(
                name,
                vertices,
                np.arange(len(vertices)).reshape(-1, 3),
                color=to_bytes(prop.colour),
                flat_shading=True,
                cast_shadow=not prop.name.startswith("Terrain"),
            )
        for name in before.keys() - self._props.keys():
            before[name].remove()


class Objects:
    """Each is a node of its own, which the simulation or a drag moves."""

    def __init__(self, scene: viser.SceneApi) -> None:
        self.scene = scene
        self._world: World | None = None
        self._nodes: dict[str, viser.FrameHandle] = {}
        self._starts: dict[str, Array] = {}
        """Positions and quaternions."""

    def _add(self, name: str, position: Array, facing: float) -> str:
        half = cmath.rect(1, facing / 2)
        self._starts[name] = np.array([*position, half.real, 0, 0, half.imag])
        self._nodes[name] = self.scene.add_frame(f"{ROOT}/object{len(self._nodes)}", show_axes=False)
        return self._nodes[name].name

    def _add_seat(self, name: str, seat: Seat) -> None:
        node = self._add(name, np.array([seat.position.real, seat.position.imag, seat.ground]), seat.facing)
        for number, box in enumerate(seat.boxes):
            colour = _SOFA if seat.kind == "sofa" else _WOOD
            # The floor would not hide what goes on beneath it.
            box = box._replace(low=(*box.low[:2], max(box.low[2], -seat.ground)))
            self.scene.add_box(f"{node}/{number}", colour, 2 * box.half, position=box.centre)

    def _add_shape(self, thing: RigidObject) -> None:
        node, shape = f"{self._add(thing.name, thing.start.position, thing.facing)}/shape", thing.shape
        colour = _FIXED if thing.mass is None else _MOVABLE
        if shape.vertices is not None and shape.faces is not None:
            self.scene.add_mesh_simple(
                node, shape.vertices, shape.faces, color=colour, flat_shading=True, side="double"
            )
        elif shape.kind == "ball":
            self.scene.add_icosphere(node, float(shape.size[0]) / 2, colour)
        else:
            self.scene.add_box(node, colour, shape.size)

    def draw(self, simulation: Simulation, qpos: Array, preview: tuple[str, complex, float] | None) -> None:
        """`preview` is an object's name, position and facing while it is dragged."""
        if (world := simulation.world) is not self._world:
            for node in self._nodes.values():
                node.remove()
            self._world, self._nodes, self._starts = world, {}, {}
            for name, seat in simulation.stage.reader.context.seats.items():
                self._add_seat(name, seat)
            for thing in world.objects:
                self._add_shape(thing)
        moving = zip(world.movable, world.object_qpos(simulation.body, qpos), strict=True)
        poses = self._starts | {thing.name: row for thing, row in moving}
        if preview and preview[0] in poses:
            name, position, facing = preview
            half = cmath.rect(1, facing / 2)
            poses[name] = np.array([position.real, position.imag, self._starts[name][2], half.real, 0, 0, half.imag])
        for name, pose in poses.items():
            self._nodes[name].position, self._nodes[name].wxyz = pose[:3], pose[3:]
