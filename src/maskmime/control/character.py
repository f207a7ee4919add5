"""A character that is stepped live, with goals that may change in every frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, BodySource, load_body
from maskmime.control.goals import Goal, Vector
from maskmime.control.results.report import fallen
from maskmime.control.results.take import Take
from maskmime.control.rollout.runner import ControllerRunner, check_seed, seeded_noise, unstable
from maskmime.control.scene.sources import ClipCache
from maskmime.control.scene.world import read_setting
from maskmime.control.session import CharacterSession
from maskmime.document import from_data
from maskmime.geometry.rotations import Array, matrix_to_quat


class Character:
    """Begins standing at rest.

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
        self._body = load_body(body)
        setting = {"start": {"position": position, "facing": facing}, "terrain": terrain, "objects": objects}
        self._world, seats, start = read_setting(
            from_data(setting, "Character").fields(list(setting)), self._body, Path()
        )
        seed, shelf = check_seed(seed), ClipCache(self._body, Path())
        self._performer = CharacterSession(shelf, self._world, seats, start, seed, weights, record=record)
        directors = [self._performer.director]
        self._cast = ControllerRunner(self._body, start[None], np.zeros(1), directors, seeded_noise(seed), weights)
        self._push = self._cast.simulator.push[0]

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._cast.time / CONTROL_HZ

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._body.names

    @property
    def body_pos(self) -> Array:
        """[B, 3]: the joints in the world, in metres, Z up."""
        return self._body.kinematics(self._performer.qpos)[0]

    @property
    def body_quat(self) -> Array:
        """[B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._body.kinematics(self._performer.qpos)[1])

    @property
    def fallen(self) -> bool:
        """Whether it is on the floor now."""
        return bool(fallen(self._body, self.body_pos[None], self._world.terrain)[0])

    def step(self, *goals: Goal, push: Vector | None = None) -> None:
        """Advance by 1/30 s towards these goals, which replace the last step's. With none, the character idles.

        `push` is a force on the pelvis during this step, in newtons.
        """
        performer, cast = self._performer, self._cast
        if performer.diverged:
            raise unstable(cast.time)
        orders = performer.read(goals, push, cast.time)
        cast.prepare_for(orders.cues)
        performer.obey(orders, self._push)
        (ctrl,), (performer.diverged,) = cast.step()
        if performer.diverged:
            raise unstable(cast.time)
        performer.note(cast.simulator.qpos[0], cast.simulator.qvel[0], ctrl)

    def take(self) -> Take:
        """All the frames so far. Its report tells of any fall, and lists no goals."""
        return self._performer.take("character")
