"""One character's adapted parts: how far each is blended in, and the reference that the adapter is to track."""

from collections.abc import Sequence

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.adaptation.placement import Placement
from maskmime.control.adaptation.splice import ActiveStream, Splice, Window, placed
from maskmime.control.commands import AdaptCommand
from maskmime.control.parts import LEGS
from maskmime.control.spec import BLEND_FRAMES, GOALS_AHEAD, PARTS, TRACKER_AHEAD
from maskmime.control.trajectory import RootState, RootTrajectory, VelocityCommand
from maskmime.geometry.rotations import Array
from maskmime.world.terrain import Terrain

_SHOWN = np.array(TRACKER_AHEAD)
_ON_THE_SPOT = 0.35
"""Metres within a window."""


class Adaptation:
    """One character's adapted parts, from when the first begins to blend in until the last has blended out."""

    def __init__(self, body: Body, terrain: Terrain) -> None:
        self.terrain = terrain
        self.splice = Splice(body)
        self.blended = [0] * len(PARTS)
        """For each part, from 0 to `BLEND_FRAMES`."""
        self.owners: list[ActiveStream | None] = [None] * len(PARTS)
        self.placement: Placement | None = None
        self.ref_qpos = self.ref_qvel = np.zeros(0)
        self.root_height = np.inf
        """The source's above the ground, while it leads."""
        self.halts = False
        """One leg follows a source that stays on the spot, and the other cannot walk without it."""

    @property
    def parts(self) -> Array:
        return np.array([frames / BLEND_FRAMES for frames in self.blended])

    @property
    def leads(self) -> bool:
        return all(self.blended[leg] for leg in LEGS)

    @property
    def has_leg(self) -> bool:
        return any(self.blended[leg] for leg in LEGS)

    @property
    def is_settled(self) -> bool:
        """Whether one source has all the parts, wholly blended in, and none of them is a leg."""
        return len({*self.owners} - {None}) == 1 and {*self.blended} <= {0, BLEND_FRAMES} and not self.has_leg

    def repeat(self, time: int) -> None:
        """`blend` and `stream`, for as long as the command that it `is_settled` on is the only one."""
        self.ref_qpos, self.ref_qvel = self.splice.frames(time, _SHOWN)
        self._note(time)

    def blend(self, time: int, commands: Sequence[AdaptCommand], qpos: Array, *, seated: bool) -> bool:
        """Move each part one frame in or out; return whether any is adapted."""
        wanted = {part: command for command in commands for part in command.indices if not (seated and part in LEGS)}
        for part in range(len(PARTS)):
            command = wanted.get(part)
            self.blended[part] = (
                min(BLEND_FRAMES, self.blended[part] + 1) if command else max(0, self.blended[part] - 1)
            )
            if command:
                active = next((owner for owner in self.owners if owner and owner.command is command), None)
                self.owners[part] = active or ActiveStream(command, command.start_stream(qpos.copy()), time)
            elif not self.blended[part]:
                self.owners[part] = None
        return any(self.blended)

    def stream(self, time: int, actual: RootState, velocity: VelocityCommand | None) -> RootTrajectory | None:
        """Work out this frame's reference. A source that leads is turned towards the velocity, and gives a route."""
        window = self.splice.window(time, self.owners)
        route = None
        self.ref_qpos, self.ref_qvel = window.qpos[_SHOWN], window.qvel[_SHOWN]
        self.halts = self.has_leg and not self.leads and abs(window.steps.sum()) < _ON_THE_SPOT
        if self.leads:
            self.placement = self.placement or Placement(actual, window)
            self.root_height = float(window.qpos[0, 2])
            route = self._place(window, *self.placement.advance(actual, window, velocity))
        else:
            self.placement = None
            self.root_height = np.inf
        self._note(time)
        return route

    def _note(self, time: int) -> None:
        for command in {owner.command for owner in self.owners if owner}:
            command.note(time, self.blended, self.ref_qpos[0])

    def _place(self, window: Window, places: Array, facings: Array, drifts: Array) -> RootTrajectory:
        turns = (facings - window.facings)[_SHOWN]
        qvel = self.ref_qvel
        self.ref_qpos = placed(self.ref_qpos, places[_SHOWN], turns)
        if not self.terrain.is_flat:
            self.ref_qpos[:, 2] += self.terrain.level(places[_SHOWN])
        planar = (qvel[:, 0] + 1j * qvel[:, 1]) * np.exp(1j * turns) + drifts[_SHOWN]
        qvel[:, 0], qvel[:, 1] = planar.real, planar.imag
        velocities = np.diff(places) * CONTROL_HZ
        return {k: RootState(complex(places[k]), complex(velocities[k - 1]), float(facings[k])) for k in GOALS_AHEAD}
