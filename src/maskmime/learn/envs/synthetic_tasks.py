"""Synthetic tasks like those that scenes give: steer, follow a path, stand, reach. No clip lies behind them."""

import cmath
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands.surroundings import Surroundings
from maskmime.control.planning.navigation import Navigator, SeatApproach
from maskmime.control.spec import HEIGHT, PLANAR
from maskmime.control.trajectory import TOP_SPEED, RootState
from maskmime.geometry.rotations import Array
from maskmime.learn.envs.masking import Masks, blank
from maskmime.world import World
from maskmime.world.seats import Seat
from maskmime.world.terrain import Terrain

Rng = np.random.Generator
Mix = Mapping[str, float]
"""The chance of each kind of task."""
ANY: Mix = {"steer": 0.37, "path": 0.42, "stand": 0.07, "reach": 0.14}
_LOW_HEAD = 1.0
"""A body whose head cannot go this low practises ducking less."""


class SyntheticTask(NamedTuple):
    """A route and any places to reach for, with no clip behind them."""

    masks: Masks
    route: Array
    """[frames, 4]: x, y, the head's height, and the facing."""
    points: Array
    """[3, B]: where the joints that reach should be."""
    frames: int
    """How long it lasts; the arrays go on further, to be looked ahead in."""


def _speed(body: Body, rng: Rng, usual: float | None) -> float:
    if usual:
        return usual * rng.uniform(0.8, 1.45)
    if math.isfinite(top_speed := body.capabilities.top_speed):
        return 0 if rng.random() < 0.07 else rng.triangular(0.1, 0.6, top_speed)
    low, high = ((0, 0), (0.15, 0.6), (0.6, 1.7), (1.7, 3.4))[rng.choice(4, p=[0.07, 0.11, 0.68, 0.14])]
    return rng.uniform(low, high)


def _steer(body: Body, root: RootState, frames: int, rng: Rng, usual: float | None) -> list[RootState]:
    route = [root]
    free_facing = rng.random() < (0.05 if usual else 0.18)
    while len(route) < frames:
        direction = root.facing + rng.uniform(-math.pi, math.pi) * rng.choice([0, 0.3, 1, 1])
        speed = _speed(body, rng, usual)
        facing = direction
        if free_facing:
            speed = min(speed * 0.85, 1.5)
            facing = root.facing + rng.uniform(-math.pi, math.pi) * rng.random()
        route += [root.after(step, cmath.rect(speed, direction), facing) for step in range(1, rng.integers(50, 150))]
        root = route[-1]
    return route


def _strafe(root: RootState, frames: int, rng: Rng) -> list[RootState]:
    """Sideways, backwards or between, while it faces one way. It often begins by going on as it was."""
    route = [root]
    velocity = root.velocity if 0.3 < abs(root.velocity) < 1.8 and rng.random() < 0.7 else None
    while len(route) < frames:
        aside = rng.choice([rng.uniform(0.7, math.pi), math.pi / 2, math.pi], p=[0.45, 0.4, 0.15])
        velocity = velocity or cmath.rect(rng.uniform(0.35, 1.6), root.facing + rng.choice([-1, 1]) * aside)
        route += [root.after(step, velocity, root.facing) for step in range(1, rng.integers(70, 200))]
        root, velocity = route[-1], None
    return route


def _sprint(root: RootState, frames: int, rng: Rng) -> list[RootState]:
    """With gentle bends, and at times a stop or a sharp turn."""
    route = [root]
    direction = root.facing
    while len(route) < frames:
        speed = rng.uniform(3.2, TOP_SPEED + 0.1) if len(route) == 1 or rng.random() < 0.6 else rng.uniform(0, 3)
        direction += rng.normal(0, 1.2 if rng.random() < 0.2 else 0.2) * (len(route) > 1)
        route += [root.after(step, cmath.rect(speed, direction), direction) for step in range(1, rng.integers(50, 140))]
        root = route[-1]
    return route


def _path(body: Body, root: RootState, frames: int, rng: Rng, usual: float | None) -> list[RootState]:
    route = [root]
    direction = root.facing
    while len(route) < frames:
        direction += rng.uniform(-math.pi, math.pi) * rng.choice([0, 0, 0.2, 0.5, 1])
        speed = min(_speed(body, rng, usual) * rng.uniform(0.8, 1), 1.9)
        bend = rng.normal(0, 0.8) * (rng.random() < 0.6)
        for _ in range(rng.integers(20, 80)):
            direction += bend / CONTROL_HZ
            route.append(route[-1].after(1, cmath.rect(speed, direction), direction, acceleration=6))
    return route


def _halt(root: RootState, frames: int, rng: Rng, walk: int) -> list[RootState]:
    """Walk for some frames, and then stand."""
    direction = root.facing + rng.uniform(-math.pi, math.pi) * rng.random() * (walk > 0)
    velocity = cmath.rect(rng.uniform(0, 1.1), direction + rng.normal(0, 0.6))
    route = [root.after(step, velocity, direction) for step in range(walk + 1)]
    return route + [route[-1].after(step, 0j, direction) for step in range(1, frames)]


def _spin(root: RootState, frames: int, rng: Rng) -> list[RootState]:
    rate = rng.choice([-1, 1]) * rng.uniform(0.7, 1.6)
    route = [root]
    while len(route) < frames:
        route.append(route[-1].after(1, 0j, route[-1].facing + rate / CONTROL_HZ))
    return route


def _head_heights(height: float, frames: int, rng: Rng) -> Array:
    times = [0.0]
    heights = [height]
    while times[-1] < frames:
        heights.append(rng.uniform(*((0.95, 1.56), (1.42, 1.56), (0.7, 1.0))[rng.choice(3, p=[0.78, 0.17, 0.05])]))
        times.append(times[-1] + 1 + abs(heights[-1] - heights[-2]) / rng.uniform(0.2, 1.2) * CONTROL_HZ)
        heights.append(heights[-1])
        times.append(times[-1] + rng.uniform(0, 120))
    return np.asarray(np.interp(np.arange(frames), times, heights))


def _reach(body: Body, stand: RootState, arrival: int, masks: Masks, points: Array, rng: Rng) -> None:
    height = rng.uniform(0.2, 1.95)
    for hand in set(rng.choice(body.indices(*body.joint_sets["hands"]), 1 + (rng.random() < 0.3))):
        side = np.sign(body.t_pose[hand, 1])
        length = 0.78 - max(0, height - 1.55) * 0.9 - max(0, 0.6 - height) * 0.4
        spot = stand.position + cmath.rect(
            body.scale * rng.uniform(0.3, length), stand.facing + side * rng.normal(0.45, 0.5)
        )
        points[:, hand] = spot.real, spot.imag, body.scale * (height + rng.normal(0, 0.04))
        masks.keyframes[arrival, [PLANAR, HEIGHT], hand] = True
        masks.lasting[arrival:, [PLANAR, HEIGHT], hand] = True


def _table(route: list[RootState], length: int) -> Array:
    return np.array([(step.position.real, step.position.imag, 0, step.facing) for step in route[:length]])


def arrive(body: Body, root: RootState, seat: Seat, length: int, rng: Rng) -> SyntheticTask:
    """The last steps to a seat, as the planner leads them."""
    masks = blank(body, length)
    arrival = SeatApproach(seat)
    navigator = Navigator(Surroundings(body, World(seats=(seat,))))
    route = [root]
    masks.route[PLANAR, 0] = True
    for time in range(length - 1):
        navigator.head_for(time, route[-1].position, arrival.turning_point)
        route.append(route[-1].after(1, *arrival.velocity_command(time, route[-1], navigator)))
    frames = next((time for time, step in enumerate(route[:150]) if arrival.is_there(step)), 150)
    return SyntheticTask(
        masks, _table(route, length), np.zeros((3, len(body.names))), frames + int(rng.integers(1, 15))
    )


def draw_task(
    body: Body,
    terrain: Terrain,
    root: RootState,
    head_height: float,
    length: int,
    rng: Rng,
    mix: Mix,
    speed: float | None,
) -> SyntheticTask:
    """A task that begins from this root state, at about `speed` if that is given."""
    masks = blank(body, length)
    points = np.zeros((3, len(body.names)))
    heights = np.zeros(length)
    kind = rng.choice(list(mix), p=list(mix.values()))
    lowest_head = body.capabilities.lowest_head
    ducking = kind == "path" and not speed and rng.random() < (0.3 if lowest_head > _LOW_HEAD else 0.78)
    frames = int(rng.integers(70, 200))
    leader = body.index("head" if ducking else "pelvis")
    masks.route[PLANAR, leader] = True
    lag = complex(*rng.normal(0, rng.choice([0.02, 0.08, 0.22], p=[0.55, 0.33, 0.12]), 2))
    root = root._replace(position=root.position + lag * (0.3 if kind == "stay" else 1))
    if kind == "steer":
        route = (
            _spin(root, length, rng) if not speed and rng.random() < 0.05 else _steer(body, root, length, rng, speed)
        )
    elif kind == "run on":
        velocity = (
            root.velocity
            / abs(root.velocity)
            * min(4.6, abs(root.velocity) + rng.uniform(0, 1.5) * (rng.random() < 0.5))
        )
        route = [root.after(step, velocity, cmath.phase(velocity)) for step in range(length)]
    elif kind == "walk on":
        velocity = cmath.rect(_speed(body, rng, speed), root.facing)
        route = [root.after(step, velocity, root.facing) for step in range(length)]
    elif kind == "walk off":
        # From a seat, which is behind it.
        direction = root.facing + rng.uniform(-1.5, 1.5)
        velocity = cmath.rect(rng.uniform(0.5, 1.3), direction)
        route = [root.after(step, velocity, direction) for step in range(length)]
        frames = int(rng.integers(35, 55))
    elif kind in ("strafe", "sprint"):
        route = (_strafe if kind == "strafe" else _sprint)(root, length, rng)
    elif kind == "path":
        route = _path(body, root, length, rng, speed)
        if ducking:
            masks.route[HEIGHT, leader] = True
            first = head_height / body.scale if rng.random() < 0.6 else rng.uniform(1.0, 1.55)
            heights = body.scale * _head_heights(first, length, rng).clip(min=lowest_head)
    else:
        walk = int(rng.integers(10, 45)) * (rng.random() < {"reach": 0.6, "stand": 0.3, "stay": 0}[kind])
        route = _halt(root, length, rng, walk)
        if kind == "reach":
            arrival = walk + int(rng.integers(15, 45)) + 12 * (walk == 0)
            frames = arrival + int(rng.integers(15, 70))
            _reach(body, route[-1], arrival, masks, points, rng)
    table = _table(route, length)
    table[:, 2] = heights + terrain.level(table[:, :2] @ [1, 1j])
    points[2] += terrain.under(points.T)
    return SyntheticTask(masks, table, points, frames)
