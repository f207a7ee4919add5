"""What commands measure themselves against, and the measures that several share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.spec import GOALS_AHEAD, PLANAR, ROTATION
from maskmime.geometry.rotations import Array, heading, matrix_to_quat, norm, quat_to_matrix
from maskmime.world import World
from maskmime.world.objects import RigidObject

TOLERANCES = {"m": 0.15, "m/s": 0.2, "degrees": 30.0}
LOST_BEYOND = 0.3
"""Metres from its place at which a joint has lost the motion that it follows."""
_SHORTEST_LOSS = 3
_SHORTEST_RECOVERY = CONTROL_HZ // 2
MOST_LISTED = 3
"""A goal of more joints than this gets one row for their mean."""
_TOUCHING = 0.45
"""Metres from an object at which it stops a walker."""
SAG = 0.2
"""How much lower than was asked a pelvis or a head may be without having fallen, in metres at the humanoid's size."""
_SLACK = CONTROL_HZ // 3
"""Frames by which a character may go down before its reference does, or get up after it."""


class Measure(NamedTuple):
    """One error of one goal."""

    name: str
    error: float
    unit: str
    tolerance: float | None = None
    """By default, the unit's."""
    detail: str = ""

    @property
    def met(self) -> bool:
        return bool(self.error <= (TOLERANCES[self.unit] if self.tolerance is None else self.tolerance))


class Outcome(NamedTuple):
    """How one goal went."""

    label: str
    measures: Sequence[Measure] = ()
    checks: Sequence[Measure] = ()
    """What a mean can hide, such as the worst joint or the end. These are reported only when they are missed."""
    note: str = ""
    lost: Sequence[tuple[int, int]] = ()
    """The first and last frame of each span in which its clip was lost."""
    as_low_as_asked: Array | None = None
    """The frames in which being down is no fall."""


class SimulatedMotion:
    """A finished take, as its goals are measured on it."""

    def __init__(self, body: Body, qpos: Array, world: World, who: int = 0) -> None:
        self.body = body
        self.world = world
        self.qpos = qpos
        """The whole world's."""
        self.positions, self.rotations = body.kinematics(world.character_qpos(body, qpos)[:, who])
        self.facings = heading(self.rotations[:, 0])
        self.places = self.positions[:, 0, :2] @ [1, 1j]
        self.free = np.ones(self.positions.shape[:2], bool)
        """[T, B]: the joints that no goal has claimed."""

    def heights(self, points: Array) -> Array:
        """Above the ground, at the humanoid's size."""
        return np.asarray((points[..., 2] - self.world.terrain.under(points)) / self.body.scale)

    def obstacle(self, frames: Array) -> str:
        """In words, the first seat, fixed object or other character that it was up against in these frames."""
        world = self.world
        places = world.character_qpos(self.body, self.qpos)[..., :2] @ [1, 1j]
        for frame in frames[::3].tolist():
            names = [
                one.owner.name
                for one in world.fixed_footprints
                if isinstance(one.owner, RigidObject) and 0 < one.distance(self.places[frame]) < _TOUCHING
            ]
            gaps = np.abs(places[frame] - self.places[frame])
            names += [name for name, gap in zip(world.characters, gaps, strict=False) if 1e-9 < gap < _TOUCHING + 0.1]
            if names:
                return f"{names[0]!r} was in the way at {frame / CONTROL_HZ:.1f} s"
            for seat in self.world.seats:
                if seat.covers(complex(self.places[frame]), _TOUCHING):
                    return f"the {seat.kind} was in the way at {frame / CONTROL_HZ:.1f} s"
        return ""

    def joint_errors(self, frames: Array, positions: Array, quats: Array) -> tuple[Array, Array]:
        """Each joint's distance in metres and angle in degrees [T, B] from these."""
        alike = np.abs((matrix_to_quat(self.rotations[frames]) * quats).sum(-1))
        return norm(self.positions[frames] - positions), 2 * np.degrees(np.arccos(alike.clip(max=1)))

    def mean_errors(self, frames: Array, mask: Array, distances: Array, angles: Array) -> list[Measure]:
        """Over the frames and joints that are free."""
        measures = []
        for channel, errors, unit in ((PLANAR, distances, "m"), (ROTATION, angles, "degrees")):
            counted = self.free[frames] & mask[channel]
            links = np.flatnonzero(counted.any(0))
            if len(links) > MOST_LISTED:
                measures.append(Measure(f"{len(links)} joints", errors[counted].mean(), unit))
            else:
                measures += [Measure(self.body.names[i], errors[counted[:, i], i].mean(), unit) for i in links]
        return measures

    def worst_joint(self, frames: Array, errors: Array, unit: str, tolerance: float) -> Measure:
        """Of errors [T, B]."""
        row, link = np.unravel_index(errors.argmax(), errors.shape)
        detail = f"{self.body.names[link]} at {frames[row] / CONTROL_HZ:.1f} s"
        return Measure("worst joint", errors[row, link], unit, tolerance, detail)

    def losses(self, frames: Array, distances: Array) -> tuple[list[Measure], list[tuple[int, int]]]:
        """The worst joint, if any lost its motion, and the spans in which one had. Distances are [T, B]."""
        tolerance = LOST_BEYOND * self.body.scale
        off = frames[distances.max(1, initial=0) > tolerance]
        spans = [
            (int(run[0]), int(run[-1]))
            for run in runs(off, _SHORTEST_RECOVERY)
            if len(run) >= _SHORTEST_LOSS or run[-1] == frames[-1]
        ]
        if not spans:
            return [], []
        lost = np.isin(frames, np.concatenate([np.arange(first, last + 1) for first, last in spans]))
        return [self.worst_joint(frames[lost], distances[lost], "m", tolerance)], spans

    def final_speed(self, frames: Array, speeds: Array, wanted: float) -> list[Measure]:
        """In the last second before the character could see the goal end, given a speed for each of the frames."""
        last = slice(-GOALS_AHEAD[-1] - CONTROL_HZ, -GOALS_AHEAD[-1])
        if len(speeds[last]) < CONTROL_HZ:
            return []
        error = abs(speeds[last].mean() - wanted)
        return [Measure("speed at the end", error, "m/s", 2 * TOLERANCES["m/s"], self.obstacle(frames[last]))]

    def keeping_to(self, frames: Array, heights: Array, root_quats: Array | None) -> Array:
        """Those of the frames in which the character has neither sunk below a reference nor rolled over from it.

        The reference gives the heights of its pelvis and head [T, 2], and perhaps its root's rotation.
        """
        own = self.heights(self.positions[frames][:, self.body.indices("pelvis", "head")])
        own_up = self.rotations[frames, 0, 2]
        up = own_up if root_quats is None else quat_to_matrix(root_quats)[:, 2]
        keeping = np.zeros(len(frames), bool)
        for shift in range(-_SLACK, _SLACK + 1):
            rows = (np.arange(len(frames)) + shift).clip(0, len(frames) - 1)
            keeping |= (own > heights[rows] - SAG).all(1) & ((own_up * up[rows]).sum(1) > 0)
        return np.asarray(frames[keeping])


def runs(frames: Array, gap: int = 1) -> list[Array]:
    """Rising frames, split wherever one comes more than `gap` after the last."""
    return np.split(frames, 1 + np.flatnonzero(np.diff(frames) > gap)) if len(frames) else []
