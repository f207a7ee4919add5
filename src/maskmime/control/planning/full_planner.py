"""Turns one character's commands into what the controller is shown, a frame at a time.

Steering, paths, idling, the pace that a text asks for and the walk to a seat or a distant keyframe all become a route:
a root trajectory that a walker could keep, which stays near the character. A character that is down is shown nothing,
which the controller takes as "get up". While both legs are adapted, the route is their source's.
"""

from collections.abc import Iterable

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import UP_HEAD, floor_heights
from maskmime.control.adaptation.blend import Adaptation
from maskmime.control.commands import FOREVER, Command, PoseCommand
from maskmime.control.commands.intent import Intent
from maskmime.control.commands.surroundings import Surroundings
from maskmime.control.parts import LEGS, TORSO
from maskmime.control.planning.arms import Arms
from maskmime.control.planning.gaze import Gaze
from maskmime.control.planning.goal_buffer import RUN, GoalBuffer
from maskmime.control.planning.navigation import Navigator
from maskmime.control.planning.posture import PostureStateMachine
from maskmime.control.planning.reach import Approach, feasible_positions, merged, plan_approach
from maskmime.control.planning.routing import Router
from maskmime.control.planning.wayfinding import is_clear
from maskmime.control.spec import GOALS_AHEAD, KEYFRAME_HORIZON, LEAVE, ROUTE_SLOTS, SLOTS
from maskmime.control.trajectory import (
    CharacterState,
    RootState,
    RootTrajectory,
    limited,
    turn_between,
)
from maskmime.geometry.rotations import Array
from maskmime.world import EMPTY, World

MAX_LAG = 0.3
"""Metres by which the route may get ahead of the character."""
MAX_FACING_LAG = 1.6
_STRETCH = 0.3
"""Metres short of its spot from which a character may still meet a pose."""
_FREE_FRAMES = 32
"""Within this many frames of a keyframe that places the trunk or legs, the controller finds its own way."""


def _root_after(frames: int, route: RootTrajectory) -> RootState:
    """Between the route's hops, or beyond its last, the root keeps its velocity."""
    hop = max(hop for hop in route if hop <= frames)
    return route[hop]._replace(position=route[hop].position + route[hop].velocity * (frames - hop) / CONTROL_HZ)


class FullPlanner:
    """Resolves what one character's commands want into the controller's goals.

    `aids=False` measures the controller without the planner's help. A followed clip is then shown as it is: its legs
    stay in view in a stumble, feet alone get no route for the pelvis, and it is not brought nearer when it gets ahead.
    A steered route starts afresh from the character in each frame, so no lag is made up. Nothing walks the character
    to a seat or to a joint's target, which is shown at once, however far off.
    """

    def __init__(
        self, body: Body, commands: Iterable[Command] = (), world: World = EMPTY, *, aids: bool = True
    ) -> None:
        self.body = body
        self.world = world
        self.aids = aids
        self.posture = PostureStateMachine(aids=aids)
        self.navigator = Navigator(Surroundings(body, world))
        """A runner gives it surroundings that are live."""
        self._router = Router(body, self.posture, self.navigator)
        self.adaptation: Adaptation | None = None
        self._gaze = Gaze(body)
        self._arms = Arms(body)
        self._head = body.index("head")
        self._root: RootState | None = None
        """Where the last route wanted the character to be by now."""
        self._heading = 0j
        """The velocity that the last route soon came to."""
        self._idle_since = 0
        self.is_busy = False
        """Whether it showed a token or adapted a part in the last frame."""
        self._leader = 0
        """The link that follows the route."""
        self._approach: tuple[tuple[PoseCommand, ...], Approach] | None = None
        self._near: list[Command] = []
        self._feasible: dict[PoseCommand, Array] = {}
        self.set_commands(commands)

    def set_commands(self, commands: Iterable[Command]) -> None:
        """Replace the commands. Where two conflict, the later in the list wins."""
        self.commands = list(commands)
        self._selected_until = -1

    def limit_speed(self, speed: float) -> None:
        self._router.top_speed = min(self._router.top_speed, speed)

    def _select(self, time: int) -> None:
        """Once a second, set aside what is over or far off, so that a long scene costs no more a frame."""
        self._selected_until = time + CONTROL_HZ
        soon = self._selected_until + KEYFRAME_HORIZON
        commands, self.commands, self._near = self.commands, [], []
        later = None
        for command in commands:
            if command.end <= time:
                continue
            self.commands.append(command)
            if command.due <= soon:
                self._near.append(command)
            elif command.start <= self._selected_until and (not later or command.due < later.due):
                later = command
        # The next keyframe is set out for, however late it is due.
        if later:
            self._near.append(later)
        if self._feasible:
            self._feasible = {pose: places for pose, places in self._feasible.items() if pose in self._near}

    def _refresh(self, time: int) -> None:
        if time > self._selected_until:
            self._select(time)

    def step(self, time: int, state: CharacterState, qpos: Array, goals: GoalBuffer) -> None:
        """Write this frame's goals."""
        self._refresh(time)
        intent = self._intent(time, state, qpos)
        posture = self.posture
        goals.clear()
        self._router.pacer = None
        self._update_posture(intent)
        self._set_goals(intent, qpos, goals)
        self._idle(intent, goals)
        self._publish(intent)
        self.is_busy = bool(intent.texts or self.adaptation)
        for text in intent.texts:
            leads = text is self._router.pacer and not (intent.travels or posture.approach)
            text.note(intent, self.body, leads=leads, down=posture.rising, seated=bool(posture.seat))

    def _intent(self, time: int, state: CharacterState, qpos: Array) -> Intent:
        intent = Intent(time, state, self.navigator.surroundings)
        for command in self._near:
            command.plan(intent)
        intent.poses.sort(key=lambda pose: pose.arrival)
        posture = self.posture
        waits = posture.rising or (posture.seat is not None and posture.aim == LEAVE)
        for text in intent.texts:
            text.resolve(intent, self.body, qpos, posture.seat, waits=waits)
        return intent

    def adjust(self, ctrl: Array) -> None:
        """Replace those of this frame's PD targets that turn a looking head, or an arm that holds something."""
        self._gaze.apply(self.navigator.surroundings, ctrl)
        self._arms.apply(self.navigator.surroundings, ctrl)

    def _idle(self, intent: Intent, goals: GoalBuffer) -> None:
        """A character that stands with nothing to do breathes and shifts its weight."""
        busy = intent.tracks or intent.poses or intent.texts or intent.hands or self.adaptation or self._leader
        if busy or self._heading or not self._root or self.posture.approach:
            self._idle_since = intent.time
        else:
            goals.set_idle(intent.time - self._idle_since)

    def _publish(self, intent: Intent) -> None:
        """Take hold or let go, turn the head, and tell the others how it means to move."""
        is_free = not self.posture.rising and not (self.adaptation and self.adaptation.blended[TORSO])
        self._gaze.point = intent.gaze if is_free else None
        surroundings = intent.surroundings
        if surroundings.hands:
            surroundings.hands.update(intent.time, {} if self.posture.rising else intent.grasps)
        if walkers := surroundings.walkers:
            walkers.velocities[surroundings.who] = self._heading if self._root else intent.state.root.velocity

    def _update_posture(self, intent: Intent) -> None:
        busy = bool(intent.tracks or intent.poses or intent.texts or intent.hands)
        posing = busy or bool(self._leader or (self.adaptation and self.adaptation.leads))
        floored = posing and intent.state.head_height < UP_HEAD and self._wants_floor(intent)
        called = bool(self.posture.seat) and (busy or intent.travels)
        self.posture.update(intent.time, intent.state, intent.sit, called=called, posing=posing, floored=floored)

    def _wants_floor(self, intent: Intent) -> bool:
        body = self.body
        time = intent.time
        return (
            (self.adaptation is not None and self.adaptation.root_height < floor_heights(body)[0])
            or any(track.wants_floor(time, body, self.world.terrain) for track in intent.tracks)
            or any(pose.arrival - time < _FREE_FRAMES and pose.wants_floor(body) for pose in intent.poses)
        )

    def _set_goals(self, intent: Intent, qpos: Array, goals: GoalBuffer) -> None:
        time = intent.time
        posture = self.posture
        poses = intent.poses
        route = self._adapt(intent, qpos, goals)
        self._router.halts = bool(self.adaptation and self.adaptation.halts)
        if self._router.halts and (intent.path_at(time) or ((steer := intent.steer_at(time)) and steer.speed)):
            for adapt in intent.adapts:
                adapt.halted += [time] * bool(adapt.chosen[LEGS].any() and adapt.end < FOREVER)
        if (arms := self._arms.update({} if posture.rising else intent.hands)) is not None:
            goals.hide(np.maximum(arms, self.adaptation.parts) if self.adaptation else arms)
        for track in intent.tracks:
            # A clip of which nothing is shown goes on, later, from wherever the character is by then.
            track.placed &= not goals.withholds(track.mask)
        tracks = [track for track in intent.tracks if not goals.withholds(track.mask)]
        if posture.seat:
            goals.set_seat(posture.seat, posture.aim)
            poses = [pose for pose in poses if intent.sit and pose.arrival <= intent.sit.end]
        if posture.rising or posture.seat:
            self._forget_route()
            if posture.rising or not intent.sit:
                return
        else:
            route = route or self._lead(intent, goals, following=bool(tracks))
            for track in tracks:
                goals.set_track(time, track, intent.state, route)
        for text in intent.texts:
            goals.set_text(time, text, seated=bool(posture.seat))
        if poses:
            shown = [(pose, self._positions(pose, intent, route)) for pose in poses]
            goals.set_poses(time, shown, intent.state.root.position, route)

    def _forget_route(self) -> None:
        self._root = self._approach = self._router.beyond = None
        self._leader = 0

    def _positions(self, pose: PoseCommand, intent: Intent, route: RootTrajectory | None) -> Array:
        """Those in the world that are shown for a pose."""
        left = pose.arrival - intent.time
        # A pose with no place of its own stays put only while the character finds its own way into it.
        if pose.clip and (route or intent.tracks or not pose.clip.placed or left >= _FREE_FRAMES):
            pose.place(_root_after(left, route) if route else intent.state.root)
            pose.clip.placed = True
            self._feasible.pop(pose, None)
        if pose not in self._feasible:
            self._feasible[pose] = pose.in_world(self.world.terrain, feasible_positions(self.body, pose))
        return self._feasible[pose]

    def _adapt(self, intent: Intent, qpos: Array, goals: GoalBuffer) -> RootTrajectory | None:
        """Blend the parts and stream their sources. If they have both legs, show their route and return it."""
        time = intent.time
        actual = intent.state.root
        adapts = intent.adapts
        if self.posture.rising or not (adapts or self.adaptation):
            self.adaptation = None
            return None
        adaptation = self.adaptation = self.adaptation or Adaptation(self.body, self.world.terrain)
        if not adaptation.blend(time, adapts, qpos, seated=bool(self.posture.seat)):
            self.adaptation = None
            return None
        goals.hide(adaptation.parts)
        steered = adaptation.leads and (self.posture.approach or intent.travels)
        if steered:
            self._router.halts = False
            self._router.find_way(intent, intent.path_at(time), actual.position, None)
        route = adaptation.stream(
            time, actual, self._router.velocity(intent, time, 1, actual, None) if steered else None
        )
        goals.set_reference(adaptation.ref_qpos, adaptation.ref_qvel)
        if not route or self.posture.seat:
            return None
        for slot in range(SLOTS)[ROUTE_SLOTS]:
            goals.set_root(slot, route[GOALS_AHEAD[slot]], 0, None)
        self._forget_route()
        return route

    def _lead(self, intent: Intent, goals: GoalBuffer, *, following: bool) -> RootTrajectory | None:
        """Work out and show the route, unless goals for joints are better left to find their own."""
        time = intent.time
        state = intent.state
        path = None if self.posture.approach else intent.path_at(time)
        root = self._route_start(state, self._head if path and path.heights else 0)
        placed = [pose for pose in intent.poses if not pose.clip]
        pacer = next((text for text in reversed(intent.texts) if text.travel), None)
        led_by_clip = following and not any(text.rides for text in intent.texts)
        if pacer and not (led_by_clip or (placed and placed[0].arrival <= pacer.end)):
            self._router.pacer = pacer
        steered = intent.travels or self.posture.approach or self._router.pacer
        approach = self._approach_to(time, placed, root) if placed and not steered and self.aids else None
        if not steered and (following or self._finds_own_way(intent, approach, goals)):
            self._root = None
            return None
        self._router.find_way(intent, path, state.head if path and path.heights else state.root.position, approach)
        if approach and self._approach:
            for pose in self._approach[0]:
                pose.blocked = abs(self.navigator.way.points[-1] - approach.spot) > _STRETCH
        route = self._router.route(intent, root, approach)
        for slot in range(SLOTS)[ROUTE_SLOTS]:
            ahead = GOALS_AHEAD[slot]
            ducking = self._leader and (intent.path_at(time + ahead) or path)
            goals.set_root(slot, route[ahead], self._leader, ducking.height(time + ahead) if ducking else None)
        self._root = route[1]
        self._heading = route[GOALS_AHEAD[2]].velocity
        return route

    def _finds_own_way(self, intent: Intent, approach: Approach | None, goals: GoalBuffer) -> bool:
        """Whether the next pose is so near that the controller needs no route to it."""
        if not intent.poses or goals.withholds((pose := intent.poses[0]).mask):
            return False
        if pose.clip:
            return pose.arrival - intent.time <= _FREE_FRAMES
        if not approach:
            return not self.aids
        left = approach.arrival - intent.time
        attainable = abs(approach.spot - intent.state.root.position) < 1 + RUN * max(0, left)
        if approach.by_arms or left > _FREE_FRAMES or not attainable:
            return False
        return is_clear(intent.state.root.position, approach.spot, intent.surroundings.footprints())

    def _approach_to(self, time: int, poses: list[PoseCommand], root: RootState) -> Approach:
        """The way to the poses that are due first, planned when they become so."""
        due = tuple(pose for pose in poses if pose.arrival <= max(time, poses[0].arrival))
        if not self._approach or self._approach[0] != due:
            prints = self.navigator.surroundings.footprints()
            self._approach = due, plan_approach(self.body, merged(self.body, due), root, prints)
        return self._approach[1]

    def _route_start(self, state: CharacterState, leader: int) -> RootState:
        """Where the last route had got to, but no further from the character than the greatest lag."""
        position = state.head if leader else state.root.position
        root = self._root or state.root
        if self._root and leader == self._leader and self.aids:
            position += limited(root.position - position, MAX_LAG)
        self._leader = leader
        turn = max(-MAX_FACING_LAG, min(MAX_FACING_LAG, turn_between(state.root.facing, root.facing)))
        return RootState(position, root.velocity, state.root.facing + turn)
