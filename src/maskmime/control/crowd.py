"""Many live characters, stepped together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import BodySource, load_body
from maskmime.control.commands.reading import MAX_METRES, read_angle
from maskmime.control.commands.surroundings import Walkers
from maskmime.control.goals import Goal, Vector
from maskmime.control.inference.student import ARMS, ROUTES
from maskmime.control.results.report import fallen
from maskmime.control.results.take import Take
from maskmime.control.rollout.runner import check_seed
from maskmime.control.scene.objects import object_at
from maskmime.control.scene.world import middle_of, read_world
from maskmime.control.session import LiveCharacters, StepCommands, is_list, listed
from maskmime.document import from_data
from maskmime.errors import InputError, located
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.world.placement import start_in

MAX_CHARACTERS = 4096
_FEWEST_FOR_ARM_STUDENT = 16
"""A smaller crowd is well within real time on the full networks."""


def _each(name: str, values: Any, default: Sequence[Any]) -> Sequence[Any]:
    if values is None:
        return default
    if not is_list(values) or len(values) != len(default):
        found = len(values) if is_list(values) else f"one {type(values).__name__}"
        raise InputError(f"{name}: expected a list of {len(default)}, one for each character, but found {found}")
    return list(values)


class Crowd(LiveCharacters):
    """Characters that share a terrain and its objects, and pass through each other. They begin standing at rest.

    Args:
        positions: Each character's x and y, in metres.
        facings: Each one's, in degrees counter-clockwise from +X; by default 0.
        seeds: Each one's manner of moving; by default 0, 1, 2 and so on.
        terrain: As in a scene. A named one is laid around the middle of the positions.
        objects: As in a scene. Each character has its own copy of any that moves.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
        record: Keep every frame for `take`, at about 2 kB for each character.
        avoid: Have them give way to each other when they are steered or walk somewhere. They still do not collide.
    """

    def __init__(
        self,
        positions: Sequence[Vector] | Array,
        *,
        facings: Vector | None = None,
        seeds: Sequence[int] | Array | None = None,
        terrain: str | Mapping[str, Any] = "flat",
        objects: Sequence[Mapping[str, Any]] = (),
        weights: str | Path | None = None,
        record: bool = False,
        avoid: bool = False,
        body: BodySource = "humanoid",
    ) -> None:
        if not is_list(positions) or not 0 < (count := len(positions)) <= MAX_CHARACTERS:
            raise InputError(f"positions: expected a list of 1 to {MAX_CHARACTERS}, such as [(0, 0), (0, 1)]")
        figure = load_body(body)
        points, angles, own_seeds = [], [], []
        given = positions, _each("facings", facings, [0] * count), _each("seeds", seeds, range(count))
        for who, (position, facing, seed) in enumerate(zip(*given, strict=True)):
            with located(f"character {who}"):
                points.append(complex(*from_data(position, "position").numbers(MAX_METRES, 2)))
                angles.append(read_angle(from_data(facing, "facing")))
                own_seeds.append(check_seed(seed))
        fields = from_data({"terrain": terrain, "objects": objects}, "Crowd").fields(("terrain", "objects"))
        world, seats = read_world(fields, Path(), middle_of(points))
        starts = np.array([start_in(world, figure, *at) for at in zip(points, angles, strict=True)])
        if found := object_at(figure.kinematics(starts)[0], world, seats):
            raise InputError(f"character {found[0]}: starts where {found[1]!r} is; move one of them")
        walkers = Walkers(count, steered_too=True) if avoid else None
        students = (ROUTES, ARMS) if count >= _FEWEST_FOR_ARM_STUDENT else (ROUTES,)
        super().__init__(
            figure, world, seats, starts, own_seeds, weights, record=record, walkers=walkers, students=students
        )

    def __len__(self) -> int:
        return len(self._sessions)

    @property
    def body_pos(self) -> Array:
        """[N, B, 3]: the joints in the world, in metres, Z up."""
        return self._kinematics()[0]

    @property
    def body_quat(self) -> Array:
        """[N, B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._kinematics()[1])

    @property
    def fallen(self) -> Array:
        """[N]: who is on the floor now."""
        return fallen(self._body, self.body_pos, self._world.terrain)

    @property
    def diverged(self) -> Array:
        """[N]: whose physics went unstable. Such a character keeps its last sound pose, and the rest go on."""
        return self._records.diverged.copy()

    def step(
        self,
        goals: Sequence[Goal | Sequence[Goal] | None] | None = None,
        *,
        pushes: Sequence[Vector | None] | Array | None = None,
    ) -> None:
        """Advance everyone by 1/30 s. A step that is refused changes nothing.

        Args:
            goals: For each character a goal, a list of goals, or None to idle. They replace the last step's.
            pushes: For each character a force on the pelvis during this step, in newtons, or None.
        """
        nothing = [None] * len(self)
        steps: dict[int, StepCommands] = {}
        given = self._sessions, _each("goals", goals, nothing), _each("pushes", pushes, nothing)
        for who, (session, own, push, diverged) in enumerate(zip(*given, self._records.diverged.tolist(), strict=True)):
            try:
                if not diverged:
                    steps[who] = session.read(listed(own), push, self._runner.time)
            except InputError:
                # Entering it for everyone would cost as much as reading their goals.
                with located(f"character {who}"):
                    raise
        if steps:
            self._advance(steps)
        else:
            self._runner.time += 1

    def take(self, index: int) -> Take:
        """All of one character's frames so far, as `Character.take` gives them."""
        if isinstance(index, bool) or not isinstance(index, int | np.integer) or not 0 <= index < len(self):
            raise InputError(f"there is no character {index!r}; they are numbered from 0 to {len(self) - 1}")
        return self._take(int(index))
