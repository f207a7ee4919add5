"""Protocols among objects and other characters. Each episode is a scene, scored from its take's states alone."""

import cmath
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.results.report import fallen
from maskmime.control.scene.loader import load_scene
from maskmime.evaluation.contacts import touching_frames
from maskmime.evaluation.episodes import Rng, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array
from maskmime.world import World

ARRIVED = 0.3
"""Metres from its goal within which a pelvis must end."""
_GAP = 0.7
"""The least between a room's boxes and its start or its goal."""

Data = dict[str, Any]


class Played(NamedTuple):
    """A scene's states."""

    body: Body
    world: World
    qpos: Array

    @property
    def places(self) -> Array:
        """[T, C]: each pelvis on the floor, as a complex number."""
        return np.asarray(self.world.character_qpos(self.body, self.qpos)[..., :2] @ [1, 1j])

    @property
    def touching(self) -> Array:
        return touching_frames(*self)


Trial = tuple[Data, Callable[[Played], Score]]
"""A scene, and how it is scored."""


def run_scenes(evaluator: Evaluator, draw: Callable[[Rng], Trial], count: int) -> Result:
    """Episode i has seed i. Anyone's fall, or an unstable simulation, fails it."""
    body = evaluator.body
    scores = {}
    for seed, rng in enumerate(seeded(count)):
        data, score = draw(rng)
        scene = load_scene(data, body, evaluator.weights, seed)
        recording = evaluator.play(scene)
        joints = body.kinematics(scene.world.character_qpos(body, recording.qpos))[0]
        failed = recording.diverged or fallen(body, joints.reshape(-1, len(body.names), 3)).any()
        result = score(Played(body, scene.world, recording.qpos))
        scores[str(seed)] = result._replace(success=bool(result.success and not failed))
    return summarise(scores)


def point(at: complex) -> list[float]:
    return [at.real, at.imag]


def box(name: str, at: complex, size: Any, facing: float = 0, **more: Any) -> Data:
    return {"name": name, "kind": "box", "position": point(at), "size": size, "facing": facing} | more


def _go_to(at: complex) -> list[Data]:
    return [{"path": {"points": [point(at)]}}]


def _arrivals(goals: Array, *, touching_none: bool) -> Callable[[Played], Score]:
    def score(played: Played) -> Score:
        errors = abs(played.places[-1] - goals)
        touches = played.touching.sum()
        figures = {"error_cm": 100 * errors, "touching_s": touches / CONTROL_HZ}
        return Score(errors.max() <= ARRIVED and not (touching_none and touches), figures)

    return score


def cross_room(rng: Rng) -> Trial:
    """8 m, among ten boxes in a room 6 m wide. Their sides are 0.3 to 1.2 m, and their heights 0.2 to 1.8 m."""
    goal = complex(8, rng.uniform(-2, 2))
    boxes: list[Data] = []
    while len(boxes) < 10:
        at = complex(rng.uniform(1, 7), rng.uniform(-3, 3))
        size = [*rng.uniform(0.3, 1.2, 2), rng.uniform(0.2, 1.8)]
        if min(abs(at), abs(at - goal)) > math.hypot(*size[:2]) / 2 + _GAP:
            boxes.append(box(f"box{len(boxes)}", at, size, rng.uniform(0, 180)))
    scene = {"seconds": 11, "start": {"facing": rng.uniform(0, 360)}, "objects": boxes, "goals": _go_to(goal)}
    return scene, _arrivals(np.array([goal]), touching_none=True)


def cross_step(rng: Rng, depths: tuple[float, float]) -> Trial:
    """4.5 m, over a box 10 to 35 cm high that is too wide to go round."""
    size = [rng.uniform(*depths), 30, rng.uniform(0.1, 0.35)]
    wall = box("wall", complex(rng.uniform(1.8, 2.6)), size, rng.uniform(-20, 20))
    return {"seconds": 6, "objects": [wall], "goals": _go_to(4.5 + 0j)}, _arrivals(np.array([4.5]), touching_none=False)


def swap_places(rng: Rng, count: int) -> Trial:
    """Each goes to the opposite point of a circle with a radius of 2.5 to 4 m, on which they start evenly spaced."""
    starts = cmath.rect(rng.uniform(2.5, 4), rng.uniform(0, math.tau)) * np.exp(2j * np.pi * np.arange(count) / count)
    characters = [
        {"start": {"position": point(at), "facing": math.degrees(cmath.phase(-at))}, "goals": _go_to(-at)}
        for at in starts.tolist()
    ]
    return {"seconds": 9, "characters": characters}, _arrivals(-starts, touching_none=True)


def bump_shoulders(rng: Rng) -> Trial:
    """Two are steered past each other at 1 to 1.4 m/s, on lines 25 to 40 cm apart. They must touch, and walk on."""
    aside = rng.uniform(0.25, 0.4) * rng.choice([-1, 1])
    starts = (0j, 0), (complex(rng.uniform(3.5, 4.5), aside), 180)
    characters = [
        {"start": {"position": point(at), "facing": way}, "goals": [{"steer": {"direction": way, "speed": speed}}]}
        for (at, way), speed in zip(starts, rng.uniform(1, 1.4, 2), strict=True)
    ]

    def score(played: Played) -> Score:
        touches = played.touching.sum()
        first, second = played.places[-1].real
        return Score(touches > 0 and first > second + 1, {"touching_s": touches / CONTROL_HZ})

    return {"seconds": 5, "characters": characters}, score
