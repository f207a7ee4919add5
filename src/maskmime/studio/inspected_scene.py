"""A live scene that also tells how each of its active goals stands."""

from collections import deque
from functools import cached_property

from maskmime import LiveScene
from maskmime.body import CONTROL_HZ
from maskmime.control.commands.command import Snapshot, Status
from maskmime.geometry.rotations import Array
from maskmime.world import World


class InspectedScene(LiveScene):
    """Adds what the page draws."""

    @property
    def world(self) -> World:
        return self._scene.world

    @property
    def frames_opened(self) -> int:
        """The length of the scene that it was opened with, until it is given a goal."""
        return self._recorder.frames

    @cached_property
    def _trail(self) -> deque[complex]:
        return deque(maxlen=CONTROL_HZ + 1)

    def step(self) -> None:
        super().step()
        self._trail.append(complex(*self.qpos[:2]))

    def statuses(self, positions: Array, rotations: Array) -> list[Status]:
        """From the present pose's kinematics."""
        trail = self._trail
        velocity = (trail[-1] - trail[0]) * CONTROL_HZ / (len(trail) - 1) if len(trail) > 1 else 0j
        now = Snapshot(self._body, self.world, self._runner.time, positions, rotations, velocity)
        played = (command for command in self._planner.commands if command.is_active(now.time - 1))
        return [status for command in played if (status := command.status(now))]
