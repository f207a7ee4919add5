"""Handles that drag a joint."""

import math
from typing import Any

import viser

from maskmime.studio.command_queue import CommandQueue, put
from maskmime.studio.view import ROOT, View

JOINTS = {
    "Head": "head",
    "Left hand": "left_hand",
    "Right hand": "right_hand",
    "Pelvis": "pelvis",
    "Left foot": "left_ankle",
    "Right foot": "right_ankle",
}
_TURNING = ("head", "pelvis")
_WITHIN = 0.3
"""Seconds in which a joint is to catch up with its handle."""


class Gizmo:
    """A handle that is dragged to give one joint a target."""

    def __init__(self, jobs: CommandQueue, view: View, label: str) -> None:
        self.jobs = jobs
        self.view = view
        self.joint = JOINTS[label]
        self.name = f"reach {self.joint}"
        self.box = jobs.server.gui.add_checkbox(label, False)
        self.handle = jobs.server.scene.add_transform_controls(
            f"{ROOT}/{self.joint}",
            0.28,
            disable_rotations=self.joint not in _TURNING,
            depth_test=False,
            visible=False,
        )
        jobs.on(self.box.on_update, self._switch)

        @self.handle.on_update
        async def _(event: viser.TransformControlsEvent) -> None:
            jobs.soon(lambda: self._drag(event.phase))

        @jobs.server.on_client_disconnect
        async def _(client: viser.ClientHandle) -> None:
            view.following = True

    def _switch(self, on: bool) -> None:
        session = self.jobs.session
        if not on:
            session.drop(self.name)
            return
        half = session.place[1] / 2
        self.handle.position = session.body.kinematics(session.pose)[0][session.body.index(self.joint)]
        self.handle.wxyz = math.cos(half), 0, 0, math.sin(half)
        self._drag("end")

    def _drag(self, phase: str) -> None:
        # If the picture slid while a handle was held, the character would chase the pointer for ever.
        self.view.following = phase == "end"
        session = self.jobs.session
        (x, y, z) = self.handle.position.tolist()
        height = z - float(session.live.world.terrain.height(complex(x, y)))
        reach: dict[str, Any] = {"joint": self.joint, "position": [round(value, 2) for value in (x, y, height)]}
        if self.joint in _TURNING:
            reach["rotation"] = self.handle.wxyz.round(3).tolist()
        session.direct(self.name, {"reach": reach | {"within": _WITHIN}})

    def refresh(self) -> None:
        if self.handle.visible != (on := self.name in self.jobs.session.held):
            self.handle.visible = on
            put(self.box, on)
