"""The active goals, drawn in the picture."""

import cmath
from collections.abc import Sequence

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.command import Status
from maskmime.geometry.rotations import Array, quat_to_matrix
from maskmime.studio.figures import ROOT, Figure
from maskmime.studio.server import Server
from maskmime.world.terrain import Terrain

_GOAL = 18, 140, 240
_BESIDE = 0.9
_MOST_LABELS = 8


class Marks:
    """Their targets, how far off each is, and a followed clip's ghost."""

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
