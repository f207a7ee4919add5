"""The stages of a carry. Each is a generator that yields once a frame, and returns whether it succeeded."""

import cmath
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.grip import Stance, extents, grip_point, pickup_stances, setting_stances, vertices_of
from maskmime.control.commands.holding import UP, Holder, vector
from maskmime.control.commands.path import NO_WAY
from maskmime.control.trajectory import turn_between
from maskmime.geometry.rotations import Array, about_axis, norm
from maskmime.world.objects import RigidObject

_ATTEMPTS = 3
_STANCES_TRIED = 6
_OPEN, _CLOSING = 0.09, 0.007
"""How far from the object the hands wait, and how fast they then close on it, in metres a frame."""
_CLEAR = 0.07
"""Metres by which an object is kept above what it is lifted from or set on."""
_RESTING = 5
"""Frames for which an object stands on its place before the hands let go."""
_HIGHEST = 1.6
"""Above the ground, of what an object is set on."""
_MOVED = 0.15

Stage = Generator[None, None, bool]


class Handling(Holder):
    """One carry's progress."""

    def __init__(self, thing: RigidObject, destination: complex | RigidObject | None, end: int) -> None:
        super().__init__(thing, end)
        self.destination = destination
        self.doing = ""
        """In words, the stage that it is at, or why it gave up."""
        self.landing: Array | None = None
        """The point that the object is to stand on."""
        self.is_lifted = self.is_set_down = False

    @property
    def _here(self) -> Stance:
        root = self.intent.state.root
        return Stance(root.position, cmath.rect(1, root.facing))

    def run(self) -> Iterator[None]:
        """An object that is dropped, or that has been moved, is fetched again."""
        for _ in range(_ATTEMPTS):
            self.is_lifted = False
            if (yield from self._lift(self._here, already=True) if self.is_held else self._take()) and (
                yield from self._bring()
            ):
                return

    def _walk(self, stances: Sequence[Stance], *, bearing: bool) -> Generator[None, None, Stance | None]:
        """To the first of the stances that there is a way to."""
        for stance in stances[:: max(1, len(stances) // _STANCES_TRIED)]:
            near = 0
            while True:
                root = self.intent.state.root
                command = self.stand(stance)
                if bearing:
                    self.bear()
                off = max(abs(root.position - stance.spot) / 0.07, abs(turn_between(root.facing, stance.facing)) / 0.2)
                near += off < 3
                yield
                if bearing and not self.is_held:
                    return None
                if command.blocked:
                    break
                # The longer it dithers there, the less exactly it need stand.
                if max(off, abs(root.velocity) / 0.3) < min(3, 1 + near / CONTROL_HZ):
                    return stance
        self.doing = NO_WAY if stances else "there is no room to stand within reach"
        return None

    def _take(self) -> Stage:
        self.doing = "it was still on its way to the object"
        while True:
            start = self.centre
            prints = [one for one in self.intent.surroundings.footprints() if one.owner is not self.thing]
            stances = pickup_stances(self.parts, start, prints, self.intent.state.root.position)
            if not (stance := (yield from self._walk(stances, bearing=False))):
                return False
            if norm(self.centre - start) < _MOVED:
                break
        self.doing = "the hands did not get hold of it"
        outward = self.outward(stance)
        points = np.array([grip_point(self.parts, self.centre, way) for way in outward])
        self.open_for(points)
        if points[:, 2].max() > self.hands[:, 2].min() - 0.15:
            # The hands come up over a table's edge, not through it.
            raised = self.hands + vector(0.1 * stance.ahead) + outward * [0.08, 0.08, 0]
            raised[:, 2] = points[:, 2] + 0.1
            yield from self.move(raised, stance, holding=False, least=0.4)
        yield from self.move(points + _OPEN * outward, stance, holding=False, least=0.6)
        for frame in range(2 * CONTROL_HZ):
            if self.is_held:
                break
            points = np.array([grip_point(self.parts, self.centre, way) for way in outward])
            self.show(points + max(-0.03, _OPEN - _CLOSING * frame) * outward, stance, points - 0.003 * frame * UP)
            self.hold()
            yield
        else:
            return False
        return (yield from self._lift(stance))

    def _lift(self, stance: Stance, *, already: bool = False) -> Stage:
        """`already` says that an earlier carry took it, and may have brought it up."""
        self.doing = "it was still being lifted"
        self.settle()
        carried = self.about_root(self.carried, stance.facing)
        if norm(carried - self.hands).max() < _MOVED and already:
            return True
        if (rise := (carried - self.hands)[:, 2].mean()) < 0.4:
            yield from self.move(self.hands + max(rise, _CLEAR) * UP, stance, holding=True)
        yield from self.move(carried, stance, holding=True)
        return self.is_held

    def _support(self, points: Array) -> Array:
        """The height of whatever lies at these points."""
        ground = self.intent.world.terrain.height(points)
        tops = np.array([ground, *(part.top(points) for part in self.intent.surroundings.parts(self.thing))])
        return np.asarray(np.where(tops < ground + _HIGHEST, tops, -np.inf).max(0))

    def _place_on(self, other: RigidObject, radius: float) -> complex:
        """The nearest part of its top that is level and free."""
        parts = other.parts(self.intent.surroundings.pose(other))
        low, high = vertices_of(parts).min(0), vertices_of(parts).max(0)
        points = (np.linspace(low[0], high[0], 31)[:, None] + 1j * np.linspace(low[1], high[1], 31)).ravel()
        rings = points[:, None] + radius * np.append(np.exp(0.25j * np.pi * np.arange(8)), 0)
        own = np.max([part.top(rings) for part in parts], 0).clip(min=-1e3)
        taken = (self._support(rings) > own[:, -1:] + 0.04).sum(1)
        costs = 2 * taken + (own < own[:, -1:] - 0.04).sum(1) + 0.1 * abs(points - self.intent.state.root.position)
        costs += 2 * abs(points - complex(*(low + high)[:2]) / 2) * (own.min(1) < -1) + 100 * (own[:, -1] < -1)
        return complex(points[costs.argmin()])

    def _bring(self) -> Stage:
        self.is_lifted = True
        self.doing = "it is held"
        while self.destination is None and self.is_held:
            self.bear()
            yield
        if self.destination is None or not self.is_held:
            return False
        self.doing = "it was still being carried"
        root = self.intent.state.root
        depth = float(extents(self.parts, self.centre, np.array([-cmath.rect(1, root.facing)]))[0])
        there = self.destination
        target = self._place_on(there, depth + 0.1) if isinstance(there, RigidObject) else there
        self.landing = vector(target) + self._support(np.array([target]))[0] * UP
        stances = setting_stances(target, depth, self.intent.surroundings.footprints(), root.position)
        if stance := (yield from self._walk(stances, bearing=True)):
            self.doing = "it was still being set down"
            if not (yield from self._set_down(target, stance)):
                return False
            self.doing = ""
            self.is_set_down = True
        elif self.is_held:
            # With nowhere to bring it, it is put down where the character is.
            stance = self._here
            yield from self._set_down(stance.spot + (depth + 0.3) * stance.ahead, stance)
        else:
            return False
        self.is_lifted = False
        yield from self._withdraw(stance)
        return True

    def _set_down(self, target: complex, stance: Stance) -> Stage:
        level = self._support(np.array([target]))[0]

        def rise_to(height: float) -> float:
            return float(level + height - vertices_of(self.parts)[:, 2].min())

        def along(planar: complex) -> Array:
            return vector((planar / stance.ahead).real * stance.ahead)

        if rise_to(_CLEAR) > 0:
            yield from self.move(self.hands + rise_to(_CLEAR) * UP, stance, holding=True)
        middle = self.actual_hands().mean(0)
        over = vector(target) + along(complex(*(middle - self.centre)[:2])) + (middle[2] + rise_to(_CLEAR)) * UP
        spread = (self.carried - self.carried.mean(0)) @ about_axis(2, stance.facing).T
        yield from self.move(over + spread, stance, holding=True, least=0.7)
        planned = self.hands
        rested = 0
        for _ in range(3 * CONTROL_HZ):
            if not self.is_held or (rested := rested + (rise_to(0.01) > 0)) > _RESTING:
                break
            step = 0.08 * along(target - complex(*self.centre[:2])) + 0.15 * rise_to(-0.02) * UP
            self.show(planned + (self.hands + step - planned).clip(-0.2, 0.2), stance)
            self.hold()
            yield
        return self.is_held

    def _withdraw(self, stance: Stance) -> Iterator[None]:
        self.hands = self.actual_hands()
        yield from self.move(self.hands + _OPEN * self.outward(stance) + 0.03 * UP, stance, holding=False, least=0.4)
        rest = self.about_root(np.array([[0.12, 0.27 * side, 0.9] for side in self.sides]), stance.facing)
        yield from self.move(rest, stance, holding=False)
