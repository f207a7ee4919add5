"""Where a clause takes the body over the ground, and how closely that was kept to."""

import cmath
import math
import re
from dataclasses import dataclass, replace

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.text.quantities import Quantities
from maskmime.control.text.words import stem_set, stems_of
from maskmime.control.trajectory import ACCELERATION, TOP_SPEED, RootState, VelocityCommand, limited
from maskmime.motion.captions.vocabulary import PACES, Pace

_PACE = {pace.name: pace for pace in PACES}
LIMB = r"(?:hand|arm|fist|finger|leg|foot|knee|elbow|shoulder|ankle|wrist|hip)"
_RUNS = r"\b(?:run|ran|jog|sprint|dash|trot|backpedal)"
_TURNS = r"\b(?:turn|spin|spun|rotat|pivot|revol|swivel|fac(?:e|ing)\b)"
_WALKS = (
    r"\b(?:walk|stroll|step|strid|go(?:es|ing)?\b|went|mov|sidestep|straf|shuffl|back(?:s|ing)? (?:up|away)|pac|head)"
)
_CIRCLES = r"\b(?:circl|circular|laps?\b|loops?\b)"
_SIDEWAYS = r"\b(?:side ?(?:step|ways)|step|straf|shuffl|slid|mov|lateral|to the side)"
SLOW = r"\b(?:slow|leisurely|gently|unhurried)"
FAST = r"\b(?:fast|quick|rapid|brisk|swift|hurried|speedily)"
_PLAIN = stem_set("""
    walk stroll step stride go move sidestep strafe shuffle pace run jog sprint dash turn spin rotate rotation pivot
    revolution swivel face circle circular lap loop back take make do perform complete keep continue start begin
    slowly slower quickly faster rapidly briskly swiftly normal normally casual casually straight line diagonal
    diagonally direction way opposite counter anti anticlockwise leftward rightward leftwards rightwards lateral
    laterally big large long small short steady steadily speed path full spot slightly wise clock whole
""")
"""A clause of only these words is about travel, and needs no encoder."""
_TURN_RATE = 1.9
_BRAKING = 1.8
"""m/s²."""
_HURRY = 1.6
"""At most this many times its usual speed, to get done within its goal."""
_SETTLING = 0.6


def way_of(words: str) -> int:
    """1 for left or counter-clockwise, -1 for right or clockwise, or 0. A limb's side does not count."""
    words = re.sub(rf"\b(?:left|right)[ -]{LIMB}|\bright (?:away|now)", "", words)
    if re.search(r"\b(?:counter|anti)[ -]?clock|\bccw\b|\bwiddershins", words):
        return 1
    if re.search(r"\bclock ?wise|\bcw\b", words):
        return -1
    side = re.search(r"\b(left|right)(?:wards?)?\b", words)
    return 0 if not side else 1 if side[1] == "left" else -1


def plain_pace(words: str) -> Pace | None:
    """The pace of a clause that says nothing but how to travel."""
    if not _PLAIN.issuperset(stems_of(words)) or re.search(
        rf"{LIMB}|\bhead\b|\bfeet|forth|side to side|\band\b", words
    ):
        return None
    runs, walks = re.search(_RUNS, words), re.search(_WALKS, words)
    if re.search(_CIRCLES, words) and (runs or walks or not re.search(_TURNS, words)):
        return _PACE["run in a circle" if runs else "walk in a circle to the left"]
    if re.search(_TURNS, words):
        around = re.search(r"round|opposite|other way|back", words) or not way_of(words)
        return None if runs or walks else _PACE["turn around" if around else "turn left"]
    if "spot" in words or not (runs or walks):
        return None
    return _PACE[
        "run"
        if runs
        else "walk slowly"
        if re.search(SLOW, words)
        else "walk fast"
        if re.search(FAST, words)
        else "walk"
    ]


def stride(steps: int, velocity: complex) -> float:
    """About how far the shipped controller goes in so many steps, in metres. Sideways, a step moves both feet."""
    speed = abs(velocity)
    if abs(velocity.imag) > abs(velocity.real):
        return 0.4 * steps
    if velocity.real < 0:
        return (0.14 + 0.33 * speed) * steps
    # Setting off and stopping take shorter steps.
    return max(0.4, min(0.9, 0.2 + 0.34 * speed) * (steps - 0.7 - 0.8 * max(0, speed - 1.2)))


@dataclass(frozen=True)
class Travel:
    """A velocity in the heading frame and a rate of turn, kept up for ever, or for a distance or an angle."""

    name: str
    velocity: complex = 0j
    turn: float = 0
    """rad/s."""
    bearing: float = 0
    """The character first turns by so many radians."""
    metres: float | None = None
    radians: float | None = None
    """Without its sign."""

    @classmethod
    def of(cls, pace: Pace) -> "Travel":
        radians = None if math.isinf(pace.seconds) else abs(pace.turn) * pace.seconds
        return cls(pace.name, complex(pace.forward, pace.leftward), pace.turn, radians=radians)

    def __str__(self) -> str:
        """Its pace's name, if that still says it all."""
        if self.name in _PACE and self == Travel.of(_PACE[self.name]):
            return self.name
        side = "left" if (self.turn or self.bearing or self.velocity.imag) > 0 else "right"
        angle = f" {math.degrees(self.radians):.0f} degrees" if self.radians else ""
        if not self.velocity:
            return f"turn {side}{angle}"
        way = (
            "backwards"
            if self.velocity.real < -0.01
            else f"sideways to the {side}"
            if self.velocity.imag
            else "forward"
        )
        way = f"{abs(math.degrees(self.bearing)):.0f} degrees to the {side}" if self.bearing else way
        circle = f", circling {side}{angle}" * bool(self.turn)
        distance = f" {self.metres:.3g} m" if self.metres else ""
        speed = abs(self.velocity)
        verb = "run" if speed > (1.75 if self.velocity.real > 0 else 1.1) else "walk"
        return f"{verb}{distance} {way} at {speed:.2g} m/s{circle}"

    def nearest(self, pace: Pace) -> Pace:
        """Of the vocabulary's paces, the one most like it; `pace` if it has not been changed from that."""

        def gap(other: Pace) -> float:
            return abs(complex(other.forward, other.leftward) - self.velocity) + abs(other.turn - self.turn)

        return pace if not gap(pace) else min((other for other in PACES if math.isinf(other.seconds)), key=gap)

    def as_said(self, words: str, numbers: Quantities) -> "Travel":
        """With the directions, speeds and numbers that a clause gives."""
        if not (self.velocity or self.turn):
            return self
        travel = self._directed(words)
        velocity, turn = travel.velocity, travel.turn
        metres, radians = numbers.metres, travel.radians
        if velocity and numbers.speed:
            velocity = limited(velocity * numbers.speed / abs(velocity), TOP_SPEED)
        elif velocity and metres and numbers.seconds:
            velocity = limited(velocity * metres / max(0.3, numbers.seconds - _SETTLING) / abs(velocity), TOP_SPEED)
        elif velocity and (numbers.steps or 9) < 3:
            velocity = limited(velocity, 0.8)
        if velocity and numbers.steps:
            size = (
                1.25
                if re.search(r"\b(?:big|large|long)", words)
                else 0.7
                if re.search(r"small|short|little", words)
                else 1
            )
            metres = size * stride(numbers.steps, velocity)
        if turn and metres and (size_word := re.search(r"radius|diameter|wide|across", words)):
            turn, metres = math.copysign(abs(velocity) / metres * (1 if size_word[0] == "radius" else 2), turn), None
        if numbers.degrees and not turn:
            bearing = math.radians(numbers.degrees) * (way_of(words) or 1)
            return replace(travel, velocity=complex(abs(velocity)), bearing=bearing, metres=metres)
        if numbers.degrees:
            radians, turn = math.radians(abs(numbers.degrees)), turn * math.copysign(1, numbers.degrees)
        if turn and numbers.repeats:
            spins = velocity or re.search(r"spin|spun|round|rotat", words)
            radians = numbers.repeats * (radians if numbers.degrees and radians else math.tau if spins else math.pi / 2)
        if radians and not velocity and numbers.given:
            pace = 0.55 if re.search(SLOW, words) else 1.4 if re.search(FAST, words) else 1
            rate = radians / max(0.3, numbers.seconds - _SETTLING) if numbers.seconds else _TURN_RATE * pace
            turn = math.copysign(min(rate, 3), turn)
        return replace(travel, velocity=velocity, turn=turn, metres=metres if velocity else None, radians=radians)

    def _directed(self, words: str) -> "Travel":
        way, speed = way_of(words), abs(self.velocity)
        runs = speed > 2 or bool(re.search(_RUNS, words))
        if not speed:
            pace = 0.6 if re.search(SLOW, words) else 1.5 if re.search(FAST, words) else 1
            return replace(self, turn=pace * math.copysign(self.turn, way or self.turn))
        backwards = self.velocity.real < 0 or re.search(r"backw|\bback\b(?! and)|reverse|behind", words)
        sideways = self.velocity.imag or re.search(_SIDEWAYS if way else r"side", words)
        diagonal = re.search("diagonal", words) or (way and re.search(r"forward|ahead", words) and sideways)
        usual = (1.5 if runs else 0.75) if backwards else (1.2 if runs else 0.5) if sideways and not diagonal else 0
        if usual:
            speed = usual if runs else min(speed, usual)
        if usual or not re.search("slowly|fast", self.name):
            speed *= 0.7 if re.search(SLOW, words) else (1.15 if runs else 1.35) if re.search(FAST, words) else 1
        if turn := self.turn or 0.8 * speed * bool(re.search(_CIRCLES, words)):
            turn *= 0.5 if re.search(r"\b(?:big|large|wide)", words) else 1.5 if re.search("small|tight", words) else 1
            return replace(
                self, velocity=complex(-speed if backwards else speed), turn=math.copysign(turn, way or turn)
            )
        if backwards:
            return replace(self, velocity=-cmath.rect(speed, -way * math.pi / 4))
        if diagonal:
            return replace(self, velocity=complex(speed), bearing=(way or 1) * math.pi / 4)
        if sideways:
            return replace(self, velocity=1j * math.copysign(speed, way or self.velocity.imag or 1))
        slight = re.search(r"slight|veer|forward|ahead", words)
        return replace(self, velocity=complex(speed), bearing=way * math.pi / (6 if slight else 2))

    @property
    def seconds(self) -> float | None:
        """How long it takes, if it ends."""
        speed = abs(self.velocity)
        if self.metres:
            return self.metres / speed + speed * (0.5 / ACCELERATION + 0.5 / _BRAKING) + _SETTLING
        return self.radians / abs(self.turn) + _SETTLING if self.radians else None

    def within(self, seconds: float, top_speed: float) -> "Travel":
        """No faster than a body can go, but hurried, if need be, to end within so long."""
        hurry = np.clip(((self.seconds or 0) - _SETTLING) / max(0.1, seconds - _SETTLING), 1, _HURRY)
        hurry = min(hurry, top_speed / max(abs(self.velocity), 1e-9), max(1, 3 / max(abs(self.turn), 1e-9)))
        ends = self.seconds is not None
        return replace(self, velocity=self.velocity * hurry, turn=self.turn * hurry) if ends else self

    def velocity_command(self, origin: RootState, elapsed: int, frames: int, root: RootState) -> VelocityCommand:
        """For so many frames, when it began at `origin` so many frames before them."""
        seconds = (elapsed + frames) / CONTROL_HZ
        facing = root.facing + self.turn * frames / CONTROL_HZ
        if self.radians or self.bearing or self.metres:
            most = self.radians or (abs(self.turn * self.metres / self.velocity) if self.metres else math.inf)
            facing = origin.facing + self.bearing + max(-most, min(most, self.turn * seconds))
            if self.turn and abs(self.turn) * elapsed / CONTROL_HZ >= most:
                return 0j, facing, ACCELERATION
        velocity = self.velocity * cmath.rect(1, facing)
        if self.metres and not self.turn:
            left = origin.position + velocity * self.metres / abs(velocity) - root.position
            reach = max(0.0, abs(left) - abs(root.velocity) * frames / CONTROL_HZ / 2)
            velocity = limited(left * 4, min(abs(velocity), math.sqrt(2 * _BRAKING * reach)))
        return velocity, facing, ACCELERATION

    def after(self, root: RootState, seconds: float) -> RootState:
        """About where it ends, or has got to after so long."""
        seconds = (
            self.metres / abs(self.velocity)
            if self.metres
            else self.radians / abs(self.turn)
            if self.radians
            else seconds
        )
        facing = root.facing + self.bearing
        way = (cmath.rect(1, self.turn * seconds) - 1) / (1j * self.turn) if self.turn else seconds
        return RootState(root.position + self.velocity * cmath.rect(1, facing) * way, 0j, facing + self.turn * seconds)
