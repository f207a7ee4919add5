"""All that stands still in a scene."""

from dataclasses import dataclass

from maskmime.body import Body
from maskmime.world.mjcf import scene_mjcf
from maskmime.world.seats import Seat
from maskmime.world.terrain import FLAT, Terrain


@dataclass(frozen=True, eq=False)
class World:
    terrain: Terrain = FLAT
    seats: tuple[Seat, ...] = ()

    def mjcf(self, body: Body) -> str:
        return scene_mjcf(body, self.terrain, self.seats)


EMPTY = World()
