"""A hand's hold on an object, which is a weld between the two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maskmime.world.entities import character_prefix, object_body
from maskmime.world.simulator import Simulator


@dataclass(eq=False)
class Grasp:
    """One hold, from the frame in which the hand touched the object until it let go."""

    character: int
    hand: str
    """The link's name."""
    held: int
    """Which of the world's movable objects."""
    data: tuple[float, ...] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1)
    """MuJoCo's `eq_data`: the anchor on the object, that on the hand, the object's rotation in it, a torque scale."""
    start: int = 0
    end: int | None = None


class Hands:
    """One character's grasps in a running simulation. Each hand has one weld there, which is aimed as it takes hold."""

    def __init__(self, simulator: Simulator, row: int, character: int, names: Sequence[str], log: list[Grasp]) -> None:
        self._simulator = simulator
        self._row = row
        self._character = character
        self.names = names
        self._log = log
        """All the grasps of its world, in the order in which they began."""
        self.active: dict[str, Grasp] = {}

    def holds(self, held: int) -> bool:
        return any(grasp.held == held for grasp in self.active.values())

    def update(self, time: int, wanted: Mapping[str, int]) -> None:
        """Let go of what is no longer wanted, and take hold of what is with any hand that touches it."""
        for number, hand in enumerate(self.names):
            weld = len(self.names) * self._character + number
            if hand in self.active and self.active[hand].held != wanted.get(hand):
                self.active.pop(hand).end = time
                self._simulator.release(self._row, weld)
            if hand in wanted and hand not in self.active:
                names = character_prefix(self._character) + hand, object_body(wanted[hand])
                if data := self._simulator.weld(self._row, weld, *names):
                    self.active[hand] = Grasp(self._character, hand, wanted[hand], data, time)
                    self._log.append(self.active[hand])
