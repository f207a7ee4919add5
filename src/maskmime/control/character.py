"""A character that is stepped live, with goals that may change in every frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import BodySource, load_body
from maskmime.control.goals import Goal, Vector
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import check_seed
from maskmime.control.scene.world import read_world_and_starts
from maskmime.control.session import LiveWorld
from maskmime.document import from_data
from maskmime.geometry.rotations import Array, matrix_to_quat


class Character(LiveWorld):
    """One character that is given its goals a step at a time. It begins standing at rest.

    Args:
        position: x and y in metres.
        facing: Degrees counter-clockwise from +X.
        terrain: As in a scene.
        objects: As in a scene.
        seed: Picks the manner of moving.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
        record: Keep every frame for `take`, at about 2 kB each.
    """

    def __init__(
        self,
        *,
        position: Vector = (0, 0),
        facing: float = 0,
        terrain: str | Mapping[str, Any] = "flat",
        objects: Sequence[Mapping[str, Any]] = (),
        seed: int = 0,
        weights: str | Path | None = None,
        record: bool = True,
        body: BodySource = "humanoid",
    ) -> None:
        figure = load_body(body)
        given = {"start": {"position": position, "facing": facing}, "terrain": terrain, "objects": objects}
        fields = from_data(given, "Character").fields(list(given))
        world, seats, starts = read_world_and_starts(fields, {}, figure, Path())
        super().__init__(figure, world, seats, starts, [check_seed(seed)], weights, record=record)

    @property
    def body_pos(self) -> Array:
        """[B, 3]: the joints in the world, in metres, Z up."""
        return np.asarray(self._kinematics()[0][0])

    @property
    def body_quat(self) -> Array:
        """[B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._kinematics()[1][0])

    @property
    def fallen(self) -> bool:
        """Whether it is on the floor now."""
        return bool(fallen(self._body, self.body_pos[None], self._world.terrain)[0])

    def step(self, *goals: Goal, push: Vector | None = None) -> None:
        """Advance by 1/30 s towards these goals, which replace the last step's. With none, the character idles.

        `push` is a force on the pelvis during this step, in newtons.
        """
        self._step({0: self._sessions[0].read(goals, push, self._runner.time)})
