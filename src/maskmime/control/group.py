"""Several live characters in one physical world."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from maskmime.body import BodySource, load_body
from maskmime.control.goals import Goal, Vector
from maskmime.control.results.report import fallen
from maskmime.control.rollout.runner import check_seed
from maskmime.control.scene.loader import read_characters, read_seeds
from maskmime.control.scene.world import read_world_and_starts
from maskmime.control.session import LiveWorld, listed
from maskmime.document import from_data
from maskmime.errors import InputError, located
from maskmime.geometry.rotations import Array, matrix_to_quat


class Group(LiveWorld):
    """Up to 16 characters that collide with each other and with the same objects, given their goals a step at a time.

    Args:
        characters: As in a scene, each with its `name`, its `start` and perhaps its `seed`.
        terrain: As in a scene.
        objects: As in a scene.
        seed: The first character's; the next has the next, and so on.
        weights: The folder of a training run, to use in place of the shipped weights.
        body: "humanoid", "g1", "h1", or a robot's body file.
        record: Keep every frame for `take`, at about 2 kB for each character.
    """

    def __init__(
        self,
        characters: Sequence[Mapping[str, Any]],
        *,
        terrain: str | Mapping[str, Any] = "flat",
        objects: Sequence[Mapping[str, Any]] = (),
        seed: int = 0,
        weights: str | Path | None = None,
        record: bool = True,
        body: BodySource = "humanoid",
    ) -> None:
        figure = load_body(body)
        given = {"characters": characters, "terrain": terrain, "objects": objects}
        fields = from_data(given, "Group").fields(list(given), ["characters"])
        named = read_characters(fields, ("start",))
        world, seats, starts = read_world_and_starts(fields, named, figure, Path())
        super().__init__(figure, world, seats, starts, read_seeds(named, check_seed(seed)), weights, record=record)

    @property
    def character_names(self) -> tuple[str, ...]:
        return self._world.characters

    @property
    def body_pos(self) -> Array:
        """[C, B, 3]: the joints in the world, in metres, Z up."""
        return self._kinematics()[0]

    @property
    def body_quat(self) -> Array:
        """[C, B, 4]: the links' rotations in the world, wxyz."""
        return matrix_to_quat(self._kinematics()[1])

    @property
    def fallen(self) -> Array:
        """[C]: who is on the floor now."""
        return fallen(self._body, self.body_pos, self._world.terrain)

    def _by_name(self, argument: str, values: object) -> dict[str, Any]:
        if values is None:
            return {}
        if not isinstance(values, Mapping):
            raise InputError(f"{argument}: expected a mapping from characters' names, not {type(values).__name__}")
        return {from_data(name, argument).choice("character", self.character_names): values[name] for name in values}

    def step(
        self,
        goals: Mapping[str, Goal | Sequence[Goal] | None] | None = None,
        *,
        pushes: Mapping[str, Vector | None] | None = None,
    ) -> None:
        """Advance everyone by 1/30 s. A step that is refused changes nothing.

        Args:
            goals: By a character's name, a goal or a list of goals. They replace the last step's; with none, it idles.
            pushes: By name, a force on the pelvis during this step, in newtons.
        """
        given, forces = self._by_name("goals", goals), self._by_name("pushes", pushes)
        steps = {}
        for who, name in enumerate(self.character_names):
            with located(name):
                steps[who] = self._sessions[who].read(listed(given.get(name)), forces.get(name), self._runner.time)
        self._step(steps)
