"""Decides which goal says where a character goes, and works out the route that it asks for."""

import cmath

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import GoToCommand, PathCommand, SteerCommand, TextCommand
from maskmime.control.commands.intent import Intent
from maskmime.control.commands.path import PREVIEW
from maskmime.control.planning.navigation import SPEED, Navigator
from maskmime.control.planning.posture import PostureStateMachine
from maskmime.control.planning.reach import Approach
from maskmime.control.trajectory import ACCELERATION, RootState, RootTrajectory, VelocityCommand, limited, turn_between

HOPS = (1, 4, 10, 17, 24)
"""The frames ahead at which the route is worked out. They include `GOALS_AHEAD`."""
LAST_DECISION = HOPS[-2]
"""The furthest frame ahead whose goals a route depends on."""
_GLANCE = 0.7
"""Radians to the side at which a standing character looks without turning."""
_AVOIDING_FRAMES = 4 * CONTROL_HZ
"""For this long after standing up, steering goes round the seats."""


class Router:
    """One character's choice of velocity, now and for the next second."""

    def __init__(self, body: Body, posture: PostureStateMachine, navigator: Navigator) -> None:
        self.posture = posture
        self.navigator = navigator
        self.pacer: TextCommand | None = None
        """The text whose pace the route keeps, if no other goal says where to go."""
        self.top_speed = body.capabilities.top_speed
        self.halts = False
        """An adapted leg keeps the character on the spot."""
        self.beyond: tuple[float, complex] | None = None
        """The direction of a steer that leads away from a seat, and a point past the seats that lies that way."""

    def is_free(self, time: int) -> bool:
        """Whether a steer would be followed just as it is: it is on its feet, and has no seat to go round."""
        posture = self.posture
        return not (posture.rising or posture.seat or posture.approach) and time - posture.left_at >= _AVOIDING_FRAMES

    def find_way(self, intent: Intent, path: PathCommand | None, here: complex, approach: Approach | None) -> None:
        """To wherever the first goal that has a say walks by itself."""
        time = intent.time
        navigator = self.navigator
        if self.posture.approach and intent.sit:
            navigator.head_for(time, here, self.posture.approach.turning_point)
            intent.sit.blocked = not navigator.way.arrives
        elif isinstance(path, GoToCommand) and len(path.points) == 1:
            navigator.head_for(time, here, path.points[0])
            path.blocked = not navigator.way.arrives
            is_alone = not (intent.surroundings.walkers or intent.world.movable)
            path.navigated |= bool(path.speed) or not (is_alone and navigator.is_straight)
            if not path.navigated:
                path.begin_at(here)
        elif path:
            path.begin_at(here)
        elif approach:
            navigator.head_for(time, here, approach.spot)
        elif (steer := intent.steer_at(time)) and time - self.posture.left_at < _AVOIDING_FRAMES:
            if not self.beyond or self.beyond[0] != steer.direction:
                self.beyond = steer.direction, here + cmath.rect(3 * max(1, steer.speed), steer.direction)
            navigator.head_for(time, here, self.beyond[1])

    def velocity(
        self, intent: Intent, time: int, frames: int, root: RootState, approach: Approach | None
    ) -> VelocityCommand:
        """For so many frames from this time, by the first goal that has a say."""
        navigator = self.navigator
        stand = 0j, root.facing, ACCELERATION
        if self.halts:
            return stand
        if self.posture.approach:
            return self.posture.approach.velocity_command(intent.time, root, navigator)
        path, steer = intent.path_at(time), intent.steer_at(time)
        if isinstance(path, GoToCommand) and path.navigated:
            speed = path.pace(time, navigator.ahead(root.position)[1])
            velocity, facing, acceleration = navigator.velocity_command(intent.time, root, speed, path.facing)
            return velocity, steer.facing if steer and steer.facing is not None else facing, acceleration
        if path and len(path.points) > 1:
            coming = intent.path_at(time + PREVIEW)
            path = coming if coming and len(coming.points) > 1 else path
            velocity, facing, acceleration = path.velocity_command(time, root)
            return velocity, steer.facing if steer and steer.facing is not None else facing, acceleration
        if steer:
            return self._steering(intent, steer, time, root)
        if approach:
            return approach.velocity_command(time, root, navigator, intent.time)
        if self.pacer and time < self.pacer.end:
            return self.pacer.velocity_command(time, frames, root) or stand
        if intent.gaze is not None and abs(way := complex(*intent.gaze[:2]) - root.position) > 0.3:
            # With nothing else to do, the body turns far enough for the head to see.
            turn = turn_between(root.facing, cmath.phase(way))
            return 0j, root.facing + turn - max(-_GLANCE, min(_GLANCE, turn)), ACCELERATION
        return stand

    def _steering(self, intent: Intent, steer: SteerCommand, time: int, root: RootState) -> VelocityCommand:
        velocity, facing, acceleration = steer.velocity_command()
        navigator = self.navigator
        is_leaving = (
            time - self.posture.left_at < _AVOIDING_FRAMES and self.beyond and self.beyond[0] == steer.direction
        )
        if velocity and is_leaving and not navigator.is_straight and navigator.ahead(root.position)[1] > 1:
            return navigator.velocity_command(intent.time, root, min(abs(velocity), SPEED), None)
        if (walkers := intent.surroundings.walkers) and walkers.steered_too:
            velocity = navigator.dodged(intent.time, velocity, None)
            facing = cmath.phase(velocity) if steer.facing is None and abs(velocity) > 0.3 else facing
        return velocity, facing, acceleration

    def route(self, intent: Intent, root: RootState, approach: Approach | None) -> RootTrajectory:
        route = {}
        for done, hop in zip((0, *HOPS), HOPS, strict=False):
            velocity, facing, acceleration = self.velocity(intent, intent.time + done, hop - done, root, approach)
            velocity = limited(velocity, self.top_speed)
            root = route[hop] = root.after(hop - done, velocity, facing, acceleration)
        return route
