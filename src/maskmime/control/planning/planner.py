"""Turns one character's cues into what the controller is shown, a frame at a time.

Steering, paths, idling, the pace that a text asks for and the walk to a seat or a distant keyframe all become a route:
a course that a walker could keep, which stays on a short leash from the character. A character that is down is shown
nothing, which the controller takes as "get up". While both legs are adapted, the route is their source's.
"""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.adaptation.blend import Adaptation
from maskmime.control.commands.base import (
    PREVIEW,
    ROBOT_TOP_SPEED,
    AdaptCommand,
    Command,
    PathCommand,
    PoseCommand,
    SitCommand,
    SteerCommand,
    TextCommand,
    TrackCommand,
    VelocityCommand,
)
from maskmime.control.planning.goal_buffer import RUN, GoalBuffer, RootTrajectory
from maskmime.control.planning.navigation import avoid_obstacles
from maskmime.control.planning.posture import RISEN_HEAD, CharacterState, PostureStateMachine
from maskmime.control.planning.reach import Approach, feasible_positions, merged, plan_approach
from maskmime.control.spec import (
    GOALS_AHEAD,
    HEIGHT,
    KEYFRAME_HORIZON,
    ROUTE_SLOTS,
    SLOTS,
)
from maskmime.control.trajectory import ACCELERATION, RootState, limited, turn_between
from maskmime.geometry.rotations import Array
from maskmime.world import EMPTY, World

_LEASH, _FACING_LEASH = 0.3, 1.6
_HOPS = (1, 4, 10, 17, 24)
"""The frames ahead at which the route is worked out. They include `GOALS_AHEAD`."""
_FREE_FRAMES = 32
"""Within this many frames of a keyframe that places the trunk or legs, the controller finds its own way."""
_LOW_PELVIS, _LOW_TRUNK = 0.55, 0.95
"""A goal that puts the pelvis or another joint of the trunk below these wants the body near the floor."""
_SKIRTING = 4 * CONTROL_HZ
"""For this long after standing up, steering goes round the seats."""

_Kind = TypeVar("_Kind", bound=Command)


def _current(cues: list[_Kind], time: int) -> _Kind | None:
    for cue in cues:
        if cue.start <= time < cue.end:
            return cue
    return None


class Planner:
    """Turns one character's commands into the controller's goals, a frame at a time.

    `aids=False` measures the controller without the planner's help. A followed clip is then shown as it is: its legs
    stay in view in a stumble, feet alone get no route for the pelvis, and it is not brought nearer when it gets ahead.
    A steered route starts afresh from the character in each frame, so no lag is made up. Nothing walks the character
    to a seat or to a joint's target, which is shown at once, however far off.
    """

    def __init__(self, body: Body, cues: Iterable[Command] = (), world: World = EMPTY, *, aids: bool = True) -> None:
        self.aids = aids
        self.body, self.head, self.world, self.terrain = body, body.index("head"), world, world.terrain
        self.repose = PostureStateMachine(world.seats, aids=aids)
        self.lows = np.full(len(body.names), -np.inf)
        self.lows[body.indices(*body.parts["torso"][2:])], self.lows[0] = _LOW_TRUNK, _LOW_PELVIS
        self.lows *= body.scale
        self.pacer: TextCommand | None = None
        self.course: RootState | None = None
        self.leader = 0
        self.plan: tuple[tuple[PoseCommand, ...], Approach] | None = None
        self.adaptation: Adaptation | None = None
        self.recast(cues)

    def recast(self, cues: Iterable[Command]) -> None:
        """Replace the cues. Where two conflict, the later in the list wins."""
        self.cues = list(cues)
        self.sorted_until = -1

    def _sort(self, time: int) -> None:
        """Once a second, set aside the cues that are over or far off, so that a long scene costs no more a frame."""
        self.sorted_until = time + CONTROL_HZ
        self.cues = [cue for cue in self.cues if cue.end > time]
        soon = self.sorted_until + KEYFRAME_HORIZON
        holds = sorted((cue for cue in self.cues if isinstance(cue, PoseCommand)), key=lambda hold: hold.arrival)
        later = [hold for hold in holds if hold.arrival > soon and hold.start <= self.sorted_until][:1]
        self.holds = [hold for hold in holds if hold.arrival <= soon] + later
        self.feasible = {hold: hold.in_world(self.terrain, feasible_positions(self.body, hold)) for hold in self.holds}
        near = [cue for cue in self.cues if cue.start <= soon]
        self.steerings = [cue for cue in reversed(near) if isinstance(cue, SteerCommand)]
        self.walkways = [cue for cue in reversed(near) if isinstance(cue, PathCommand)]
        self.followings = [cue for cue in near if isinstance(cue, TrackCommand)]
        self.sittings = [cue for cue in reversed(near) if isinstance(cue, SitCommand)]
        self.sayings = [cue for cue in near if isinstance(cue, TextCommand)]
        self.adaptings = [cue.arms for cue in self.sayings if cue.arms]
        self.adaptings += [cue for cue in near if isinstance(cue, AdaptCommand)]

    def direct(self, time: int, bearing: CharacterState, qpos: Array, slate: GoalBuffer) -> None:
        if time > self.sorted_until:
            self._sort(time)
        slate.wipe()
        repose, route = self.repose, None
        followings = [cue for cue in self.followings if cue.start <= time < cue.end]
        holds = [cue for cue in self.holds if cue.start <= time < cue.end]
        sayings = [cue for cue in self.sayings if cue.start <= time < cue.end]
        sitting = _current(self.sittings, time)
        posing = bool(followings or holds or sayings or self.leader or (self.adaptation and self.adaptation.leads))
        floored = posing and bearing.head_height < RISEN_HEAD and self._wants_floor(time, followings, holds)
        called = bool(repose.seat and (followings or holds or sayings or self._walkway(time) or self._steering(time)))
        repose.update(time, bearing, sitting, called=called, posing=posing, floored=floored)
        if self.adaptings or self.adaptation:
            route = self._adapt(time, bearing.course, qpos, slate)
            for following in followings:
                # A clip of which nothing is shown goes on, later, from wherever the character is by then.
                following.placed &= not slate.withholds(following.mask)
            followings = [cue for cue in followings if not slate.withholds(cue.mask)]
        if repose.seat:
            slate.show_seat(repose.seat, repose.aim)
            holds = [hold for hold in holds if sitting and hold.arrival <= sitting.end]
        if repose.rising or repose.seat:
            self.course, self.plan, self.leader = None, None, 0
            if repose.rising or not sitting:
                return
        else:
            route = route or self._lead(time, bearing, slate, holds, sayings, following=bool(followings))
            for following in followings:
                slate.show_following(time, following, bearing, route, aids=self.aids)
        for saying in sayings:
            slate.show_text(time, saying, seated=bool(repose.seat))
        if holds:
            slate.show_holds(
                time, [(hold, self.feasible[hold]) for hold in holds], bearing.course.position, route, aids=self.aids
            )

    def _adapt(self, time: int, actual: RootState, qpos: Array, slate: GoalBuffer) -> RootTrajectory | None:
        """Blend the parts and stream their sources. If they have both legs, show their route and return it."""
        cues = [cue for cue in self.adaptings if cue.start <= time < cue.end]
        if self.repose.rising or not (cues or self.adaptation):
            self.adaptation = None
            return None
        adaptation = self.adaptation = self.adaptation or Adaptation(self.body, self.terrain)
        if not adaptation.blend(time, cues, qpos, seated=bool(self.repose.seat)):
            self.adaptation = None
            return None
        slate.hide(adaptation.parts)
        steered = adaptation.leads and (self.repose.arrival or self._steering(time) or self._walkway(time))
        if steered and (walkway := self._walkway(time)):
            walkway.begin_at(actual.position)
        route = adaptation.stream(time, actual, self._command(time, 1, actual, None) if steered else None)
        if not route or self.repose.seat:
            return None
        for slot in range(SLOTS)[ROUTE_SLOTS]:
            slate.show_course(slot, route[GOALS_AHEAD[slot]], 0, None)
        self.course, self.plan, self.leader = None, None, 0
        return route

    def _lead(
        self,
        time: int,
        bearing: CharacterState,
        slate: GoalBuffer,
        holds: list[PoseCommand],
        sayings: list[TextCommand],
        *,
        following: bool,
    ) -> RootTrajectory | None:
        """Work out and show the route, unless goals for joints are better left to find their own."""
        actual, head, repose = bearing.course, bearing.head, self.repose
        walkway = None if repose.arrival else self._walkway(time)
        if walkway:
            walkway.begin_at(head if walkway.heights else actual.position)
        course = self._leashed(actual, head, self.head if walkway and walkway.heights else 0)
        self.pacer = next((cue for cue in reversed(sayings) if cue.reading.travel), None) if sayings else None
        if self.pacer and (following or (holds and holds[0].arrival <= self.pacer.end)):
            self.pacer = None
        steered = bool(walkway or self._steering(time) or repose.arrival or self.pacer)
        approach = self._approach(time, holds, course) if holds and not steered and self.aids else None
        close = approach and not approach.by_arms and approach.arrival - time <= _FREE_FRAMES
        close = close and not slate.withholds(holds[0].mask)
        attainable = approach and abs(approach.spot - actual.position) < 1 + RUN * max(0, approach.arrival - time)
        if not steered and (following or (close and attainable) or (holds and not self.aids)):
            self.course = None
            return None
        route = self._route(time, course, approach)
        for slot in range(SLOTS)[ROUTE_SLOTS]:
            ahead = GOALS_AHEAD[slot]
            ducking = self.leader and (self._walkway(time + ahead) or walkway)
            slate.show_course(slot, route[ahead], self.leader, ducking.height(time + ahead) if ducking else None)
        self.course = route[1]
        return route

    def _wants_floor(self, time: int, followings: list[TrackCommand], holds: list[PoseCommand]) -> bool:
        if self.adaptation and self.adaptation.root_height < self.lows[0]:
            return True
        for cue in followings:
            positions = cue.positions[time - cue.start]
            if (cue.mask[HEIGHT] & (positions[:, 2] - self.terrain.under(positions) * cue.placed < self.lows)).any():
                return True
        near = (hold for hold in holds if hold.arrival - time < _FREE_FRAMES)
        return any((hold.mask[HEIGHT] & (hold.positions[:, 2] < self.lows - 0.15)).any() for hold in near)

    def _walkway(self, time: int) -> PathCommand | None:
        return _current(self.walkways, time)

    def _steering(self, time: int) -> SteerCommand | None:
        return _current(self.steerings, time)

    def _approach(self, time: int, holds: list[PoseCommand], course: RootState) -> Approach:
        """The way to the holds that are due first, planned when they become so."""
        due = tuple(hold for hold in holds if hold.arrival <= max(time, holds[0].arrival))
        if not self.plan or self.plan[0] != due:
            self.plan = due, plan_approach(self.body, merged(self.body, due), course)
        return self.plan[1]

    def _leashed(self, actual: RootState, head: complex, leader: int) -> RootState:
        here = head if leader else actual.position
        course = self.course or actual
        position = (
            here + limited(course.position - here, _LEASH * self.aids)
            if self.course and leader == self.leader
            else here
        )
        self.leader = leader
        turn = max(-_FACING_LEASH, min(_FACING_LEASH, turn_between(actual.facing, course.facing)))
        return RootState(position, course.velocity, actual.facing + turn)

    def _command(self, time: int, frames: int, course: RootState, approach: Approach | None) -> VelocityCommand:
        if self.adaptation and self.adaptation.halts:
            return 0j, course.facing, ACCELERATION
        if self.repose.arrival:
            return self.repose.arrival.command(course)
        walkway, steering = self._walkway(time), self._steering(time)
        if walkway and len(walkway.points) > 1:
            coming = self._walkway(time + PREVIEW)
            velocity, facing, acceleration = (coming if coming and len(coming.points) > 1 else walkway).command(
                time, course
            )
            return velocity, steering.facing if steering and steering.facing is not None else facing, acceleration
        if steering:
            command = steering.command()
            if time - self.repose.left_at < _SKIRTING:
                return avoid_obstacles(command, course, course.position + 3 * command[0], self.world.seats)
            return command
        if approach:
            return avoid_obstacles(approach.command(time, course), course, approach.spot, self.world.seats)
        paced = self.pacer.command(time, frames, course) if self.pacer and time < self.pacer.end else None
        return paced or (0j, course.facing, ACCELERATION)

    def _route(self, time: int, course: RootState, approach: Approach | None) -> RootTrajectory:
        route, done = {}, 0
        for hop in _HOPS:
            velocity, facing, acceleration = self._command(time + done, hop - done, course, approach)
            velocity = limited(velocity, ROBOT_TOP_SPEED) if self.body.is_robot else velocity
            course = route[hop] = course.after(hop - done, velocity, facing, acceleration)
            done = hop
        return route
