"""All that a scene holds, as it starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import mujoco

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.world.grasps import Grasp
from maskmime.world.mjcf import scene_mjcf
from maskmime.world.objects import RigidObject, seat_parts
from maskmime.world.obstacles import Footprint, footprints
from maskmime.world.seats import Seat
from maskmime.world.shapes import Convex
from maskmime.world.terrain import FLAT, Terrain

MAX_CHARACTERS = 16
STEP_HEIGHT = 0.35
"""The most that a character steps up, in metres."""


@dataclass(frozen=True, eq=False)
class World:
    """The ground, seats and objects, and who is among them. Its state has the characters, then what is `movable`."""

    terrain: Terrain = FLAT
    seats: tuple[Seat, ...] = ()
    entities: Mapping[str, mujoco.MjSpec] = field(default_factory=dict)
    """Anything else that moves, by name."""
    objects: tuple[RigidObject, ...] = ()
    characters: tuple[str, ...] = ()
    """Their names. With none, there is one character."""
    assumed: str = ""
    """What was guessed about its meshes, or repaired."""
    _written: dict[Body, str] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def movable(self) -> tuple[RigidObject, ...]:
        return tuple(thing for thing in self.objects if thing.mass is not None)

    @cached_property
    def fixed_parts(self) -> list[Convex]:
        """Of the objects that do not move."""
        return [part for thing in self.objects if thing.mass is None for part in thing.parts()]

    @cached_property
    def fixed_footprints(self) -> list[Footprint]:
        """Of those, and of the seats."""
        fixed = [thing for thing in self.objects if thing.mass is None]
        found = [footprints(thing.parts(), thing.facing, self.terrain, thing, fixed=True) for thing in fixed]
        found += [footprints(seat_parts(seat), seat.facing, self.terrain, seat, fixed=False) for seat in self.seats]
        return [one for own in found for one in own]

    @property
    def character_count(self) -> int:
        return len(self.characters) or 1

    def character_qpos(self, body: Body, qpos: Array) -> Array:
        """[..., C, nq of one], from the whole world's."""
        return qpos[..., : self.character_count * len(body.standing)].reshape(
            *qpos.shape[:-1], self.character_count, -1
        )

    def object_qpos(self, body: Body, qpos: Array) -> Array:
        """[..., O, 7]: each movable object's centre and quaternion, from the whole world's."""
        first = self.character_count * len(body.standing)
        return qpos[..., first : first + 7 * len(self.movable)].reshape(*qpos.shape[:-1], len(self.movable), 7)

    def mjcf(self, body: Body, grasps: Sequence[Grasp] = ()) -> str:
        # A large height map takes a second to write, and the simulator, the take and the studio each ask.
        if body in self._written and not grasps:
            return self._written[body]
        text = scene_mjcf(
            body,
            self.terrain,
            self.seats,
            self.entities,
            objects=self.objects,
            characters=self.character_count,
            grasps=grasps,
        )
        return text if grasps else self._written.setdefault(body, text)


EMPTY = World()
