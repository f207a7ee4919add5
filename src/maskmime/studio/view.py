"""The picture: the characters, the scenery and the goals.

All of it hangs from one frame, which slides so that the chosen character stays at the origin. The camera then follows
without being moved, and each page orbits as it likes.
"""

from collections.abc import Sequence

import numpy as np

from maskmime.body import Body
from maskmime.control.commands.command import Status
from maskmime.geometry.rotations import heading
from maskmime.studio.avatar import Bones
from maskmime.studio.figures import ROOT, Figure, RiggedFigure
from maskmime.studio.handles import Handles
from maskmime.studio.marks import Marks
from maskmime.studio.scenery import SIGHT, Ground, Objects
from maskmime.studio.server import Server
from maskmime.studio.session import Session

_SKY, _HAZE = (176, 205, 238), (236, 241, 247)
_EYE, _LOOK_AT = np.array([3.1, -3.4, 1.9]), np.array([0, 0, 0.85])
_FRAMED_HEIGHT = 2.0
_FOLLOWING = 0.12
"""The share of the way to the character that the picture slides in a frame."""
_RIG_LAG = 4
_LOST = 6
"""Metres beyond which it jumps there."""


class View:
    """All that the 3D view shows: the scenery, the characters and the goals."""

    def __init__(self, server: Server, body: Body) -> None:
        self.server = server
        scene = server.scene
        camera = server.initial_camera
        camera.position, camera.look_at = _EYE, _LOOK_AT
        camera.fov = 0.72
        scene.set_background_image(np.array([[_SKY], [_HAZE], [_HAZE], [_HAZE], [_HAZE]], np.uint8), "png")
        scene.configure_fog(10, SIGHT, color=(218, 227, 238))
        scene.configure_default_lights(enabled=False)
        scene.configure_environment_map("city", environment_intensity=0.4)
        scene.add_light_ambient("/fill", intensity=0.5)
        scene.add_light_directional(
            "/sun", color=(255, 248, 236), intensity=1.8, cast_shadow=True, position=(4, 1.5, 5)
        )
        self.frame = scene.add_frame(ROOT, show_axes=False)
        self.ground = Ground(scene, body)
        self.objects = Objects(scene)
        self.marks = Marks(server, body)
        self.bones: dict[str, Bones] = {}
        """Of the users' characters, by their nodes' names."""
        self._figures: dict[tuple[int, str | None], Figure | RiggedFigure] = {}
        self._shown = 0
        self._zoom = 1.0
        self._centre = np.zeros(3)
        """The point of the world that is at the origin."""

    def _cast(self, session: Session) -> list[Figure | RiggedFigure]:
        document = session.document
        keys = [(who, document.rigs.get(name)) for who, name in enumerate(document.names)]
        for key in self._figures.keys() - keys:
            self._figures.pop(key).root.remove()
        for who, rig in set(keys) - self._figures.keys():
            self._figures[who, rig] = (
                RiggedFigure(self.server, f"{ROOT}/rig{who}", rig)
                if rig
                else Figure(self.server, f"{ROOT}/character{who}", session.body, tint=who)
            )
        heights = [figure.avatar.height for figure in self._figures.values() if isinstance(figure, RiggedFigure)]
        self._frame_height(max([_FRAMED_HEIGHT, *heights]))
        return [self._figures[key] for key in keys]

    def _frame_height(self, height: float) -> None:
        """A character with short legs is tall once they are as long as the body's, so the cameras stand back."""
        if (zoom := height / _FRAMED_HEIGHT) != self._zoom:
            self._zoom = zoom
            eye, look_at = _EYE * zoom, _LOOK_AT * zoom
            self.server.initial_camera.position, self.server.initial_camera.look_at = eye, look_at
            for client in self.server.get_clients().values():
                client.camera.position, client.camera.look_at = eye, look_at

    def _frame_to_show(self, session: Session) -> int:
        """A rig is retargeted for several frames at once, so at the end of what is simulated the picture lags."""
        playhead = session.playhead
        if not session.document.rigs or session.mode not in ("Recording", "Playing"):
            return playhead
        latest = min(playhead, len(session.simulation.frames) - 1 - _RIG_LAG)
        return max(0, latest, min(self._shown, playhead))

    def draw(self, session: Session, statuses: Sequence[Status], handles: Handles, *, relabel: bool) -> None:
        """The playhead's frame must have been simulated."""
        simulation = session.simulation
        terrain = simulation.world.terrain
        frame = self._shown = self._frame_to_show(session)
        positions, rotations = session.body.kinematics(session.poses(frame))
        self.bones = {}
        for who, figure in enumerate(self._cast(session)):
            if isinstance(figure, Figure):
                figure.pose(positions[who, 0], rotations[who])
            else:
                self.bones[figure.root.name] = figure.bones(simulation, who, frame)
        self.objects.draw(simulation, simulation.frames[frame].qpos, handles.preview)
        chosen = session.document.names.index(session.who)
        pelvis, facing = positions[chosen, 0], float(heading(rotations[chosen, 0]))
        self.marks.draw(statuses, pelvis, facing, terrain, relabel=relabel)
        self.ground.keep_up(terrain, complex(*pelvis[:2]))
        # If the picture slid while a handle was held, the character would chase the pointer for ever.
        if not handles.dragging:
            self.follow(session, _FOLLOWING)

    def follow(self, session: Session, share: float) -> None:
        """Slide so much of the way to the chosen character."""
        here = complex(*session.pose[:2])
        way = np.array([here.real, here.imag, float(session.simulation.world.terrain.level(here))]) - self._centre
        if (distance := np.abs(way).max()) > 1e-3:
            self._centre = self._centre + way * (1 if distance > _LOST else share)
            self.frame.position = -self._centre
