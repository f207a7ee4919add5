"""How closely a take met its goals, and whether the character fell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.body.posture import DOWN_PELVIS, UP_HEAD, is_down
from maskmime.control.commands import Command
from maskmime.control.commands.measuring import Outcome, SimulatedMotion
from maskmime.control.parts import links_of
from maskmime.control.spec import PARTS
from maskmime.geometry.rotations import Array
from maskmime.world import World
from maskmime.world.terrain import FLAT, Terrain

_LEVEL = 0.2
"""A trunk is flat if the head is no more than this above the pelvis, in metres."""
_MOST_SPANS = 8
"""A report prints no more of the spans in which a clip was lost."""


def _whose(name: str) -> str:
    return name and f"{name}: "


@dataclass(frozen=True)
class GoalResult:
    """One measure of one goal."""

    goal: str
    """Its kind and time, such as "reach 8-11 s"."""
    measure: str
    error: float
    unit: str
    """"m", "m/s" or "degrees"; "times", for a count; or "s", for the time in which a text was not done."""
    met: bool
    detail: str = ""
    """Of a miss: the joint and the time, or the cause, where they are known."""
    character: str = ""
    """Whose goal it was, in a scene with `characters`."""

    def __str__(self) -> str:
        sizes = {"degrees": f"off by {self.error:.0f} degrees", "s": f"not done for {self.error:.1f} s"}
        sizes["times"] = f"off by {self.error:.0f}"
        size = sizes.get(self.unit, f"off by {100 * self.error:.1f} c{self.unit}")
        verdict = "" if self.met else f"  MISSED: {self.detail}" if self.detail else "  MISSED"
        return f"{_whose(self.character)}{self.goal:<22} {self.measure:<18} {size}{verdict}"


@dataclass(frozen=True)
class Report:
    """How a take went. It did all that was asked if every one of `goals` is met and `fell_at` is None."""

    goals: tuple[GoalResult, ...]
    fell_at: float | None
    """The time in seconds of the first fall, if there was one."""
    prompts: tuple[tuple[str, str], ...] = ()
    """Each prompt, and the behaviours that it was taken to ask for."""
    notes: tuple[str, ...] = ()
    """A line for each goal that gave way to another, or that there was no occasion to measure."""
    lost: tuple[tuple[float, float], ...] = ()
    """From when to when, in the take's seconds, a followed clip was lost."""
    falls: tuple[tuple[str, float], ...] = ()
    """In a scene with `characters`, who fell, and when each first did."""

    def __str__(self) -> str:
        lines = [f"text {prompt!r} read as: {read_as}" for prompt, read_as in self.prompts]
        lines += [*map(str, self.goals), *self.notes]
        if self.lost:
            spans = ", ".join(f"{first:.1f}-{last:.1f}" for first, last in self.lost[:_MOST_SPANS])
            more = len(self.lost) - _MOST_SPANS
            lines.append(f"LOST the clip at {spans} s" + f", and {more} more times" * (more > 0))
        falls = self.falls or ([] if self.fell_at is None else [("", self.fell_at)])
        return "\n".join(lines + ([f"{_whose(name)}FELL at {time:.1f} s" for name, time in falls] or ["no fall"]))


def fallen(body: Body, positions: Array, terrain: Terrain = FLAT) -> Array:
    """In which frames the character is on the floor."""
    joints = positions[:, body.indices("pelvis", "head")]
    return np.asarray(is_down(*((joints[..., 2] - terrain.under(joints)) / body.scale).T))


def _lies_on_object(motion: SimulatedMotion) -> Array:
    """[T]: whether the trunk is flat on a fixed object, and so too high above the ground to be down."""
    pelvis, head = motion.positions[:, motion.body.indices("pelvis", "head")].swapaxes(0, 1)
    lying = head[:, 2] - pelvis[:, 2] < _LEVEL * motion.body.scale
    if not lying.any() or not motion.world.fixed_parts:
        return np.zeros(len(pelvis), bool)
    heights = np.array([pelvis[lying, 2] - part.top(motion.places[lying]) for part in motion.world.fixed_parts])
    lying[lying] = ((heights > 0) & (heights < DOWN_PELVIS * motion.body.scale)).any(0)
    return np.asarray(lying)


def first_fall(motion: SimulatedMotion, commands: Sequence[Command], outcomes: Sequence[Outcome]) -> float | None:
    down = fallen(motion.body, motion.positions, motion.world.terrain) | _lies_on_object(motion)
    up = motion.heights(motion.positions[:, motion.body.index("head")]) > UP_HEAD
    falls = down.copy()
    for command, outcome in zip(commands, outcomes, strict=True):
        if (frames := outcome.as_low_as_asked) is not None and len(frames):
            falls[frames] = False
            # A goal that ends on the floor leaves the character to get up.
            if frames[-1] >= command.end - 1 and down[frames[-1]]:
                falls[frames[-1] :] &= np.maximum.accumulate(up[frames[-1] :])
    # Starting on the floor is no fall either, for a character that then gets up.
    if falls[0] and up.any():
        falls[: up.argmax()] = False
    return float(falls.argmax() / CONTROL_HZ) if falls.any() else None


def measure_commands(motion: SimulatedMotion, commands: Sequence[Command]) -> list[Outcome]:
    """Each on the joints that no other has claimed."""
    claimed = np.zeros((len(motion.positions), len(PARTS)), bool)
    for command in commands:
        command.claim(claimed)
    motion.free = ~links_of(motion.body, claimed)
    return [command.measure(motion) for command in commands]


def make_report(body: Body, commands: Sequence[Command], qpos: Array, world: World, who: int = 0) -> Report:
    """Of one character, given the whole world's `qpos`."""
    motion = SimulatedMotion(body, qpos, world, who)
    name = world.characters[who] if world.characters else ""
    outcomes = measure_commands(motion, commands)
    return Report(
        goals=tuple(
            GoalResult(outcome.label, row.name, float(row.error), row.unit, row.met, row.detail, name)
            for outcome in outcomes
            for row in (*outcome.measures, *(check for check in outcome.checks if not check.met))
        ),
        fell_at=first_fall(motion, commands, outcomes),
        prompts=tuple(prompt for command in commands for prompt in command.prompts()),
        notes=tuple(f"{_whose(name)}{outcome.label:<22} {outcome.note}" for outcome in outcomes if outcome.note),
        lost=tuple(sorted((first / CONTROL_HZ, last / CONTROL_HZ) for one in outcomes for first, last in one.lost)),
    )


def world_report(body: Body, commands: Sequence[Sequence[Command]], qpos: Array, world: World) -> Report:
    """Of all its characters, given the commands of each."""
    reports = [make_report(body, own, qpos, world, who) for who, own in enumerate(commands)]
    if not world.characters:
        return reports[0]
    falls = [
        (name, one.fell_at) for name, one in zip(world.characters, reports, strict=True) if one.fell_at is not None
    ]
    return Report(
        goals=tuple(goal for one in reports for goal in one.goals),
        fell_at=min((time for _, time in falls), default=None),
        prompts=tuple(prompt for one in reports for prompt in one.prompts),
        notes=tuple(note for one in reports for note in one.notes),
        lost=tuple(sorted(span for one in reports for span in one.lost)),
        falls=tuple(falls),
    )
