"""Where to stand to meet a keyframe or a reach, and what of it a body can meet at all."""

import cmath
import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import PoseCommand
from maskmime.control.planning.navigation import Navigator
from maskmime.control.spec import HEIGHT, PLANAR, ROTATION
from maskmime.control.trajectory import ACCELERATION, RootState, VelocityCommand, limited, turn_between
from maskmime.geometry.rotations import Array, heading, norm, quat_to_matrix
from maskmime.world.obstacles import Footprint, clearance

STROLL, BRISK, _HURRY = 0.7, 1.5, 2.6
STILL = 0.25
"""Speeds in m/s."""
SETTLING, LEAST_SECONDS, WAITING = 0.8, 0.5, 2
"""Seconds: by which a reach's walk ends early; in which any way is spread at least; beyond which it may wait."""
NEAR, NEAR_UNFACED = 0.6, 0.4
"""Metres from its spot within which a character stops facing its way, with and without a facing to take there."""
_NEAREST, _FURTHEST = 0.32, 0.58
"""A hand's comfortable distances from the body's axis, in metres."""
_OUTWARD = 0.45
"""A hand works best this many radians to its own side."""
_HIGHEST_JUMP = 0.5
_STANDING_ROOM = 0.27
_DISTANCES, _BEARINGS = np.linspace(0.4, 0.9, 6), np.linspace(-np.pi, np.pi, 24, endpoint=False)
"""From which a hand's target is reached when something stands on the usual spot."""


@cache
def _standing_reach(body: Body) -> Array:
    """The greatest height of each joint with both feet on the floor."""
    heights = body.kinematics(body.standing)[0][:, 2].copy()
    for link in body.indices(*body.parts["arms"]):
        if body.parents[link] in body.indices(*body.parts["arms"]):
            heights[link] = heights[body.parents[link]] + 0.75 * norm(body.offsets[link])
    heights[body.indices(*body.parts["legs"])] = 1.1 * heights[0]
    return np.asarray(heights)


def feasible_positions(body: Body, pose: PoseCommand) -> Array:
    """Its positions, with any that are under the floor or too high moved to the nearest height that is not."""
    positions = pose.positions.copy()
    tallest = _standing_reach(body)
    slack = _HIGHEST_JUMP if pose.end == pose.arrival else 0
    positions[:, 2] = np.where(positions[:, 2] > tallest + slack, tallest, positions[:, 2]).clip(min=0.02)
    return positions


def merged(body: Body, poses: Sequence[PoseCommand]) -> PoseCommand:
    """Several poses as one, due with the last."""
    result = PoseCommand.empty(body, poses[-1].start, poses[-1].arrival, poses[-1].end)
    for pose in poses:
        result.mask |= pose.mask
        result.positions[pose.mask[PLANAR]] = pose.positions[pose.mask[PLANAR]]
        result.quats[pose.mask[ROTATION]] = pose.quats[pose.mask[ROTATION]]
    return result


class Approach(NamedTuple):
    """The walk to where a pose can be met."""

    spot: complex
    facing: float | None
    """None keeps whichever way the walk there leaves."""
    arrival: int
    by_arms: bool
    """Only arms have goals, so the body is to stand still; otherwise it passes through the spot on time."""

    def velocity_command(self, time: int, root: RootState, navigator: Navigator, now: int) -> VelocityCommand:
        offset, left = navigator.ahead(root.position)
        way = cmath.rect(left, cmath.phase(offset))
        seconds = (self.arrival - time) / CONTROL_HZ
        velocity = limited(
            way / max(seconds - SETTLING * self.by_arms, LEAST_SECONDS), BRISK if self.by_arms else _HURRY
        )
        if seconds > WAITING and abs(velocity) < STROLL and abs(root.velocity) < STILL:
            # Nobody creeps: it waits until the way can be walked.
            return 0j, root.facing, ACCELERATION
        if left > 0.6 and (navigator.surroundings.walkers or not navigator.is_straight):
            return navigator.velocity_command(now, root, abs(velocity), self.facing)
        walking = abs(way) > (NEAR_UNFACED if self.facing is None else NEAR)
        facing = cmath.phase(way) if walking else root.facing if self.facing is None else self.facing
        return velocity, facing, ACCELERATION


class SteadyReach(NamedTuple):
    """One link of an arm that is to be put somewhere and held there, after a straight walk."""

    spot: complex
    point: complex
    height: float
    facing: float
    """As the approach's, or not a number."""
    arrival: int
    link: int

    @classmethod
    def of(cls, pose: PoseCommand, positions: Array, approach: Approach) -> "SteadyReach | None":
        """Given the positions that are shown for the pose."""
        kinds, links = pose.mask.nonzero()
        is_held = pose.velocities is None and not pose.clip and pose.end > pose.arrival
        if not (is_held and approach.by_arms and kinds.tolist() == [PLANAR, HEIGHT] and links[0] == links[1]):
            return None
        x, y, z = positions[links[0]].tolist()
        facing = math.nan if approach.facing is None else approach.facing
        return cls(approach.spot, complex(x, y), z, facing, approach.arrival, int(links[0]))


def _given_facing(body: Body, pose: PoseCommand) -> float | None:
    for link in body.indices("pelvis", "head"):
        if pose.mask[ROTATION, link]:
            return float(heading(quat_to_matrix(pose.quats[link])))
    return None


def plan_approach(body: Body, pose: PoseCommand, root: RootState, prints: Sequence[Footprint] = ()) -> Approach:
    facing = _given_facing(body, pose)
    links = np.flatnonzero(pose.mask[PLANAR])
    planar = pose.positions[:, 0] + 1j * pose.positions[:, 1]
    if len(links) == 1 and body.names[links[0]] in body.parts["legs"]:
        # A raised foot or knee is put out from where the body stands.
        way = complex(planar[links[0]]) - root.position
        stretch = min(0.55, 0.15 + float(pose.positions[links[0], 2]))
        return Approach(root.position + way - limited(way, stretch), facing, pose.arrival, False)
    if trunk := [link for link in links if body.names[link] not in body.parts["arms"]]:
        return Approach(complex(planar[trunk[:1] if trunk[0] == 0 else trunk].mean()), facing, pose.arrival, False)
    if not len(links):
        return Approach(root.position, facing, pose.arrival, True)

    target = complex(planar[links].mean())
    height = float(pose.positions[links, 2].mean()) / body.scale
    side = float(np.sign(body.t_pose[links, 1]).mean())
    way = target - root.position
    bearing = cmath.phase(way) if abs(way) > 0.05 else root.facing + _OUTWARD * side
    furthest = max(_NEAREST, _FURTHEST - 0.7 * max(0, height - 1.55) - 0.3 * max(0, 0.6 - height))
    spot = target - cmath.rect(min(max(abs(way), body.scale * _NEAREST * (side != 0)), body.scale * furthest), bearing)
    if prints and clearance(prints, np.array([spot]), _STANDING_ROOM)[0] < _STANDING_ROOM:
        spots = target - np.outer(body.scale * _DISTANCES, np.exp(1j * (bearing + _BEARINGS))).ravel()
        cramped = _STANDING_ROOM - clearance(prints, spots, _STANDING_ROOM)
        spot = complex(spots[(30 * cramped + 5 * abs(spots - target) + abs(spots - root.position)).argmin()])
        bearing = cmath.phase(target - spot)
    if facing is None:
        facing = bearing - _OUTWARD * side
        if side == 0:
            across = complex((planar[links] * np.sign(body.t_pose[links, 1])).sum())
            facing = cmath.phase(across) - math.pi / 2 if abs(across) > 0.3 else facing
        if abs(spot - root.position) < 0.15 and abs(turn_between(root.facing, facing)) < 0.6:
            facing = root.facing
    return Approach(spot, facing, pose.arrival, True)
