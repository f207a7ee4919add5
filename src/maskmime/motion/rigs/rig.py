"""A character, measured for retargeting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, cross, norm
from maskmime.motion.rigs.anatomy import CHAINS, LIMBS, SIDES
from maskmime.motion.rigs.armature import Armature
from maskmime.motion.rigs.bones import Bones, match_bones
from maskmime.motion.rigs.calibration import calibrate, figure_axes, nearest_axis
from maskmime.motion.rigs.fingers import Hand, find_hand
from maskmime.motion.rigs.mapping import RigMapping

OUR_LEG_LENGTH = 0.82
_SHORTEST_BONE = 1e-3
"""Of a limb, in legs' lengths."""
_DIRECTIONS = np.array([(x, y, z) for x in range(-2, 3) for y in range(-2, 3) for z in range(-2, 3) if x or y or z])
_FEWEST_VERTICES = 4
_STANDING = 0.7
"""The cosine from the file's up axis past which a character lies down at rest."""


class World(NamedTuple):
    """A file's conventions."""

    up: Array
    facing: Array
    """The way that its characters usually face."""
    unit: float | None = 1.0
    """In metres, if it is known."""
    floor: float = 0.0
    keeps_facing: bool = False
    """The file's own motion shows how its axes lie, so the way that the character faces at rest does not matter."""


@dataclass(frozen=True, eq=False)
class Rig:
    """A biped's armature with its bones matched to our body's. Lengths are in the file's unit."""

    armature: Armature
    bones: Bones
    world: World
    mapping: RigMapping

    @classmethod
    def of(cls, armature: Armature, world: World, mapping: RigMapping) -> "Rig":
        rig = cls(armature, match_bones(armature, mapping.resolve(armature.names), world.facing), world, mapping)
        spans = [norm(np.diff(armature.rest[rig.joints(side, *limb)], axis=0)) for side in SIDES for limb in CHAINS]
        widths = [norm(np.diff(armature.rest[rig.pair(role)], axis=0)) for role in ("hip", "shoulder")]
        if not np.concatenate([*spans, *widths]).min() > _SHORTEST_BONE * np.max(spans) > 0:
            raise InputError(
                "not a biped: its limbs, hips or shoulders have no extent; check its bones and their scales"
            )
        return rig

    def joints(self, side: str, *roles: str) -> list[int]:
        return [self.bones.roles[f"{side}_{role}"] for role in roles]

    def pair(self, role: str) -> list[int]:
        return [self.bones.roles[f"{side}_{role}"] for side in SIDES]

    @cached_property
    def figure(self) -> Array:
        """The rest pose's forward, left and up in the file, as columns."""
        return figure_axes(self.armature.rest, self.bones)

    @cached_property
    def axes(self) -> Array:
        """Where the take's X, Y and Z point in the file, as columns. X is the way that the character faces at rest."""
        up, ahead = self.world.up, nearest_axis(self.figure[:, 0])
        if self.world.keeps_facing or self.figure[:, 2] @ up < _STANDING or ahead @ up:
            ahead = self.world.facing
        return np.stack([ahead, cross(up, ahead), up], 1)

    @cached_property
    def rest(self) -> Array:
        """[J, 3], in our axes."""
        return np.asarray(self.armature.rest @ self.figure)

    @cached_property
    def leg_length(self) -> float:
        legs = self.rest[[self.joints(side, "hip", "knee", "ankle") for side in SIDES]]
        return float(norm(np.diff(legs, axis=1)).sum(1).mean())

    @property
    def metres_per_unit(self) -> float:
        """If the file does not say, its character is taken to be of our size."""
        return self.world.unit or OUR_LEG_LENGTH / self.leg_length

    @cached_property
    def hands(self) -> Mapping[str, Hand]:
        names, parents = self.armature.names, self.bones.parents
        return {side: find_hand(names, parents, self.rest, self.bones.roles[f"{side}_wrist"]) for side in SIDES}

    @cached_property
    def calibration(self) -> Mapping[int, Array]:
        ankles = zip(SIDES, self.pair("ankle"), strict=True)
        feet = {side: self._vertices([ankle, *self.bones.below(ankle)]) for side, ankle in ankles}
        return calibrate(self.rest, self.bones, self.hands, feet)

    def _vertices(self, joints: Sequence[int]) -> Array:
        skin = self.armature.skin
        return np.asarray(skin.points[np.isin(skin.joints, joints)] @ self.figure) if skin else np.zeros((0, 3))

    def in_t_pose(self, joint: int, points: Array) -> Array:
        """Points at rest that move with a joint, as offsets from it in the T-pose."""
        return np.asarray((points - self.rest[joint]) @ self.calibration[joint].T)

    def outline(self, joint: int, others: Sequence[int] = ()) -> Array | None:
        """The outermost vertices of a joint and of others that move with it, as `in_t_pose` gives them."""
        points = self.in_t_pose(joint, self._vertices([joint, *others]))
        if len(points) < _FEWEST_VERTICES:
            return None
        return np.asarray(points[np.unique([(points @ direction).argmax() for direction in _DIRECTIONS])])

    def describe(self) -> str:
        """The bones that were matched, under the roles that a mapping file has."""
        names = [name[:40] if name.isprintable() else ascii(name[:40]) for name in self.armature.names]

        def listed(*roles: str) -> str:
            return ", ".join(f"{role} {names[self.bones.roles[role]]}" for role in roles if role in self.bones.roles)

        back = " > ".join(names[joint] for joint in (*self.bones.spine, *self.bones.neck)) or "none"
        lines = [f"{listed('root', 'pelvis', 'head')}; between them {back}"]
        lines += [listed(*(f"{side}_{role}" for role in limb)) for limb in LIMBS for side in SIDES]
        counts = " and ".join(str(len(hand.fingers) + bool(hand.thumb)) for hand in self.hands.values())
        return "\n".join([*lines, f"fingers {counts}"])
