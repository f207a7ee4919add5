"""What a character knows of its world in the present frame."""

from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array, heading, quat_to_matrix
from maskmime.world import World
from maskmime.world.grasps import Hands
from maskmime.world.objects import Pose, RigidObject, seat_parts
from maskmime.world.obstacles import Footprint, footprints
from maskmime.world.shapes import Convex

_MOVED = 0.03
"""An object's outline is worked out again once a number of its pose has changed by this."""


class Reaching(NamedTuple):
    """One character's reach for another's joint."""

    time: int
    joint: tuple[int, int]
    """The character that reaches, and its link."""
    height: float | None


class Walkers:
    """What characters that give way to each other know of each other. Planar vectors are complex numbers."""

    def __init__(self, count: int, *, steered_too: bool = False) -> None:
        self.positions = np.zeros(count, complex)
        self.velocities = np.zeros(count, complex)
        """What each means to do, which is steadier than what its pelvis does."""
        self.steered_too = steered_too
        """Whether they give way under `steer` as well."""
        self.reaching: dict[tuple[int, int], Reaching] = {}
        """By the character and the link that is reached for."""


class Surroundings:
    """One character's view of the objects and of the others. With no `qpos`, everything is as it starts."""

    def __init__(
        self,
        body: Body,
        world: World,
        qpos: Array | None = None,
        who: int = 0,
        walkers: Walkers | None = None,
        hands: Hands | None = None,
    ) -> None:
        self.body = body
        self.world = world
        self.qpos = qpos
        """The whole world's, live."""
        self.who = who
        """Its place among the `walkers`."""
        self.walkers = walkers
        self.hands = hands
        self.changes = 0
        """Counts the times that `footprints` has found something moved."""
        self._posed = b"", (np.zeros(0), np.zeros(0))
        self._moving: dict[RigidObject, tuple[Array, list[Footprint]]] = {}

    def pose(self, thing: RigidObject) -> Pose:
        if thing.mass is None or self.qpos is None:
            return thing.start
        own = self.world.object_qpos(self.body, self.qpos)[self.world.movable.index(thing)]
        return Pose(own[:3].copy(), quat_to_matrix(own[3:]))

    def kinematics(self, character: int | None = None) -> tuple[Array, Array]:
        """A character's joints [B, 3] and their rotations, by default its own. They are not to be changed."""
        assert self.qpos is not None
        character = self.who % self.world.character_count if character is None else character
        pose = self.world.character_qpos(self.body, self.qpos)[character]
        if self._posed[0] != (key := pose.tobytes()):
            self._posed = key, self.body.kinematics(pose)
        return self._posed[1]

    def joints(self, character: int | None = None) -> Array:
        return self.kinematics(character)[0].copy()

    def parts(self, without: RigidObject | None = None) -> list[Convex]:
        """Of all the seats and objects."""
        objects = (thing.parts(self.pose(thing)) for thing in self.world.objects if thing is not without)
        return [part for own in (*objects, *map(seat_parts, self.world.seats)) for part in own]

    def footprints(self) -> list[Footprint]:
        """Of all the seats and objects, but for what this character holds."""
        found = list(self.world.fixed_footprints)
        if not self.body.capabilities.terrain:
            found = [one._replace(height=np.inf) for one in found]
        for index, thing in enumerate(self.world.movable):
            if self.hands and self.hands.holds(index):
                continue
            state = np.zeros(7) if self.qpos is None else self.world.object_qpos(self.body, self.qpos)[index]
            if thing not in self._moving or np.abs(state - self._moving[thing][0]).max() > _MOVED:
                pose = self.pose(thing)
                own = footprints(
                    thing.parts(pose), float(heading(pose.rotation)), self.world.terrain, thing, fixed=False
                )
                self._moving[thing] = state.copy(), own
                self.changes += 1
            found += self._moving[thing][1]
        return found
