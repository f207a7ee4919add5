"""Asks the planner for what a pair of hands does with one object: to be somewhere, to hold it, and to bear it along."""

import cmath
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.grip import Stance, extents, hand_rotation, stoop, vertices_of
from maskmime.control.commands.path import GoToCommand
from maskmime.control.commands.pose import PoseCommand
from maskmime.control.trajectory import turn_between
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, about_axis, norm
from maskmime.world.objects import Pose, RigidObject
from maskmime.world.shapes import Convex

if TYPE_CHECKING:
    from maskmime.control.commands.intent import Intent

UP = np.array([0, 0, 1.0])
_SMALL, _LIGHT = 0.18, 2.0
"""An object within these metres and kilograms is taken in one hand."""
_SPEED, _HAND_SPEED = 1.1, 0.65
_HANDS_HEIGHTS, _LOWEST_CARRIED = (1.0, 1.25), 0.8
"""Of the hands and of the object's underside, in a walk."""
_BODY_GAP = 0.04
_YIELDING = 0.8
"""A load that is held to a point in the world sets the trunk swinging, so sideways it goes this far with the chest."""
_STEADYING = 0.4
"""The share of the pelvis's turn that a carried load makes up in a frame."""


def vector(planar: complex) -> Array:
    return np.array([planar.real, planar.imag, 0])


class Holder:
    """One character's hands, and the object that they are for. `intent` is set before each frame."""

    intent: "Intent"

    def __init__(self, thing: RigidObject, end: int) -> None:
        self.thing = thing
        self.end = end
        is_small = thing.shape.size.max() <= _SMALL and (thing.mass or 0) <= _LIGHT
        self.sides = np.array([-1] if is_small else [1, -1])
        """Of the hands that are used: 1 for the left."""
        self.hands = np.zeros((0, 3))
        """Where those were last to be."""
        self.carried = np.zeros((0, 3))
        """Where they are to be in a walk, about the root."""
        self._rotations = np.zeros((0, 3, 3))
        """How they are to be turned, about the root."""
        self._facing = 0.0

    @property
    def names(self) -> Sequence[str]:
        return self.intent.surroundings.body.joint_sets["hands"][-len(self.sides) :]

    @property
    def centre(self) -> Array:
        return self.intent.surroundings.pose(self.thing).position

    @property
    def parts(self) -> list[Convex]:
        return self.thing.parts(self.intent.surroundings.pose(self.thing))

    @property
    def is_held(self) -> bool:
        active = self.intent.surroundings.hands.active if self.intent.surroundings.hands else {}
        held = self.intent.world.movable.index(self.thing)
        return all(name in active and active[name].held == held for name in self.names)

    def actual_hands(self) -> Array:
        surroundings = self.intent.surroundings
        return surroundings.joints()[surroundings.body.indices(*self.names)]

    def outward(self, stance: Stance) -> Array:
        """The direction from the object to each hand. A lone hand comes from above."""
        return np.outer(self.sides, vector(1j * stance.ahead)) if len(self.sides) > 1 else UP[None]

    def about_root(self, offsets: Array, facing: float) -> Array:
        """With their heights from what the character stands on."""
        return np.asarray(
            offsets @ about_axis(2, facing).T + vector(self.intent.state.root.position) + self._floor * UP
        )

    @property
    def _floor(self) -> float:
        surroundings = self.intent.surroundings
        return float(surroundings.joints()[0, 2] - self.intent.state.pelvis_height * surroundings.body.scale)

    def open_for(self, points: Array) -> None:
        """Begin from where the hands are, and turn them for a grip at these points."""
        self.hands = self.actual_hands()
        own = zip(self.sides.tolist(), points[:, 2] - self._floor, strict=True)
        self._rotations = np.array([hand_rotation(side, height, both=len(points) > 1) for side, height in own])

    def settle(self) -> None:
        """Keep the hands as they are on the object, and find where they bear it clear of the trunk and the thighs."""
        surroundings = self.intent.surroundings
        hands = self.hands = self.actual_hands()
        middle = hands.mean(0)
        across = complex(*(hands[0] - hands[-1])[:2])
        self._facing = cmath.phase(across / 1j) if across else self.intent.state.root.facing
        turn = about_axis(2, -self._facing)
        self._rotations = turn @ surroundings.kinematics()[1][surroundings.body.indices(*self.names)]
        height = np.clip(_LOWEST_CARRIED + middle[2] - vertices_of(self.parts)[:, 2].min(), *_HANDS_HEIGHTS)
        depth = extents(self.parts, middle, np.array([-cmath.rect(1, self._facing)]))[0]
        self.carried = (hands - middle) @ turn.T + [max(0.27, depth + 0.16), 0 if across else -0.2, height]

    def hold(self) -> None:
        self.intent.grasps |= dict.fromkeys(self.names, self.intent.world.movable.index(self.thing))

    def stand(self, stance: Stance) -> GoToCommand:
        command = GoToCommand(self.intent.time, self.end, [stance.spot], None, _SPEED, stance.facing)
        self.intent.paths.append(command)
        return command

    def bear(self) -> None:
        """Hold the object in front, wherever the character goes."""
        root = self.intent.state.root
        self._facing += _STEADYING * turn_between(self._facing, root.facing)
        self.hands = self.about_root(self.carried, self._facing) + vector(root.velocity / CONTROL_HZ)
        self.hold()
        self._place(self.hands, self._facing)

    def show(self, hands: Array, stance: Stance, stoop_for: Array | None = None) -> None:
        """Stand there with the hands at these places, and stoop for them, or for others."""
        intent = self.intent
        body = intent.surroundings.body
        self.stand(stance)
        self.hands = hands
        turn = 0.0
        if self.is_held:
            left, right = intent.surroundings.joints()[body.indices("left_shoulder", "right_shoulder"), :2] @ [1, 1j]
            chest = ((left + right) / 2 - stance.spot) / stance.ahead
            turn = _YIELDING * turn_between(stance.facing, cmath.phase((left - right) / 1j))
            pivot = vector(stance.spot + chest.real * stance.ahead)
            hands = (hands - pivot) @ about_axis(2, turn).T + pivot + vector(_YIELDING * 1j * chest.imag * stance.ahead)
        self._place(hands, stance.facing + turn)
        middle = (self.hands if stoop_for is None else stoop_for).mean(0)
        ahead = ((complex(*middle[:2]) - stance.spot) / stance.ahead).real
        pose = PoseCommand.empty(body, intent.time, intent.time, self.end)
        for link, (forward, up) in zip(
            body.indices("pelvis", "head"), stoop(ahead, middle[2] - self._floor), strict=True
        ):
            point = vector(stance.spot + forward * stance.ahead)
            pose.set_joint(link, point + (self._floor + up - intent.world.terrain.under(point)) * UP, None)
        intent.poses.append(pose)

    def move(self, to: Array, stance: Stance, *, holding: bool, least: float = 0.5) -> Iterator[None]:
        """Bring the hands there, in at least so many seconds, yielding once a frame."""
        first = self.hands
        frames = round(CONTROL_HZ * max(least, norm(to - first).max() / _HAND_SPEED))
        shares = smoothstep(np.arange(frames + 2) / frames)[:, None, None]
        if holding:
            # What rises does so before it comes in, and what sinks goes out first, so that it clears the knees.
            shares = np.where(UP, shares, shares**2.5 if (to - first)[:, 2].mean() > 0 else 1 - (1 - shares) ** 2.5)
        way = first + shares * (to - first)
        for frame in range(1, frames + 1):
            if holding and not self.is_held:
                return
            self.show(way[frame], stance, way[frame + 1])
            if holding:
                self.hold()
            yield

    def _place(self, hands: Array, facing: float) -> None:
        if self.is_held:
            hands = hands + self._crowding(hands, facing) * vector(cmath.rect(1, facing))
        self.intent.hands |= dict(
            zip(self.names, map(Pose, hands, about_axis(2, facing) @ self._rotations), strict=True)
        )

    def _crowding(self, hands: Array, facing: float) -> float:
        """By how many metres the object must be held further out than with the hands there, to clear the body."""
        body = self.intent.surroundings.body
        joints = self.intent.surroundings.joints()
        corners = vertices_of(self.parts) + (hands - self.actual_hands()).mean(0)
        hips, knees = body.indices("left_hip", "right_hip"), body.indices("left_knee", "right_knee")
        links = [*body.indices("pelvis", "spine2", "spine3"), *hips, *knees]
        points = np.vstack([joints[links], (joints[hips] + joints[knees]) / 2])
        radii = body.radii[[*links, *hips]] + _BODY_GAP
        apart = np.maximum(corners[:, 2].min() - points[:, 2], points[:, 2] - corners[:, 2].max())
        ahead = vector(cmath.rect(1, facing))
        fronts = points @ ahead + radii - 2 * (apart - radii).clip(min=0)
        return float(max(0, fronts.max() - (corners @ ahead).min()))
