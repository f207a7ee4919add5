"""All that a scene holds besides its character."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import mujoco

from maskmime.body import Body
from maskmime.world.mjcf import scene_mjcf
from maskmime.world.seats import Seat
from maskmime.world.terrain import FLAT, Terrain


@dataclass(frozen=True, eq=False)
class World:
    """The ground and the seats, which stand still, and by name any entities that move."""

    terrain: Terrain = FLAT
    seats: tuple[Seat, ...] = ()
    entities: Mapping[str, mujoco.MjSpec] = field(default_factory=dict)
    _written: dict[Body, str] = field(default_factory=dict, init=False, repr=False)

    def mjcf(self, body: Body) -> str:
        # A large height map takes a second to write, and the simulator, the take and the studio each ask.
        if body not in self._written:
            self._written[body] = scene_mjcf(body, self.terrain, self.seats, self.entities)
        return self._written[body]


EMPTY = World()
