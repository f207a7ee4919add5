"""Clauses that name something in the scene: going to it, facing it, looking at it, sitting on it and carrying it."""

import cmath
import math
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from maskmime.control.text.meaning import Lexicon
from maskmime.control.text.quantities import split_quantities
from maskmime.control.text.reading import read_clause
from maskmime.control.text.words import plain
from maskmime.control.trajectory import RootState

_CLEARANCE = 0.6
"""Metres from an object at which a character stops."""
_WALKING = 1.1
_SECONDS = {"sit": 4.5, "lie": 7.5, "pick up": 4.5, "set down": 3.7, "face": 1.8, "look": 3.0, "stop": 1.0}
"""What each takes, besides any walk."""
_ALSO_CALLED = {"sofa": "couch|settee|seat", "chair": "seat", "stool": "seat", "bench": "seat"}
_THE = r"(?:the |an? )?(?:\w+ )?"
_FETCHING = r"(?:pick|lift|grab|take|fetch|get|carr|bring|move|hold)"
_PLACING = r"(?:put|place|set|drop|leave|lower)"


class Place(NamedTuple):
    """Something that a sentence may name, by its name or by its kind."""

    name: str
    kind: str
    role: Literal["seat", "fixed", "movable", "character"]
    position: complex = 0j
    size: complex = 0j
    """Its lengths along its facing and across it."""
    facing: float = 0

    def beside(self, start: complex) -> complex:
        """Where someone who walks straight to it stops."""
        way = self.position - start
        angle = cmath.phase(way) - self.facing
        edge = min(self.size.real / max(1e-6, abs(math.cos(angle))), self.size.imag / max(1e-6, abs(math.sin(angle))))
        return start + cmath.rect(max(0.05, abs(way) - edge / 2 - _CLEARANCE), cmath.phase(way))


class Errand(NamedTuple):
    """The goals of such a clause, how long they take, and where they leave the character."""

    goals: list[dict[str, Any]]
    seconds: float
    root: RootState
    seated: bool = False
    fixed: bool = True
    """It needs that long, and no longer."""


def _point(position: complex) -> list[float]:
    return [round(position.real, 2), round(position.imag, 2)]


class Errands:
    """Reads such clauses in turn, and remembers what 'it' is and what is being held."""

    def __init__(self, places: Sequence[Place], lexicon: Lexicon, top_speed: float) -> None:
        self._places = {place.name: place for place in places}
        self._lexicon = lexicon
        self._top_speed = top_speed
        self.last: Place | None = None
        """What was last named."""
        self.held: Place | None = None

    def _named(self, text: str, here: complex) -> list[tuple[Place, re.Match[str]]]:
        """In the order of the words. A name counts before a kind, and of several of a kind, the nearest."""
        nearest = sorted(self._places.values(), key=lambda place: abs(place.position - here))
        patterns = [
            (place, "[ _-]".join(map(re.escape, re.split("[ _-]+", place.name.lower()))))
            for place in sorted(nearest, key=lambda place: -len(place.name))
        ]
        patterns += [
            (place, f"{place.kind}|{_ALSO_CALLED.get(place.kind, place.kind)}")
            for place in nearest
            if place.role != "character"
        ]
        patterns += [(known, "it") for known in (self.held, self.last) if known]
        found: list[tuple[Place, re.Match[str]]] = []
        for place, pattern in patterns:
            match = re.search(rf"(?<=\W)(?:{pattern})(?!\w)", text)
            if match and not any(match.start() < other.end() and other.start() < match.end() for _, other in found):
                found.append((place, match))
        return sorted(found, key=lambda one: one[1].start())

    def read(self, words: str, root: RootState) -> Errand | None:
        numbers, rest = split_quantities(words)
        text = plain(rest if numbers.seconds else words)
        found = self._named(text, root.position)
        errand = self._seat(text, found, root) or self._handle(text, [place for place, _ in found], root)
        if not errand and found:
            errand = self._towards(text, *found[0], root)
            self.last = found[0][0] if errand else self.last
        if errand and numbers.seconds:
            return errand._replace(seconds=numbers.seconds + errand.seconds * errand.seated, fixed=True)
        return errand

    def _seat(self, text: str, found: Sequence[tuple[Place, re.Match[str]]], root: RootState) -> Errand | None:
        verb = re.match(r"(?:go )?(?:(sit|take a seat|have a seat)|lie|recline)\b", text)
        if not verb or re.search("floor|ground|sit[ -]?ups?", text):
            return None
        key = "sit" if verb[1] else "lie"
        seats = [one for one in self._places.values() if one.role == "seat" and (key == "sit" or one.kind == "sofa")]
        nearest = min(seats, key=lambda seat: abs(seat.position - root.position), default=None)
        if not (seat := found[0][0] if found else self.last if self.last in seats else nearest):
            return None
        self.last, self.held = seat, None
        seconds = abs(seat.position - root.position) / _WALKING + _SECONDS[key]
        return Errand([{key: seat.name}], seconds, RootState(seat.position, 0j, seat.facing), seated=True)

    def _handle(self, text: str, named: Sequence[Place], root: RootState) -> Errand | None:
        placing = re.match(_PLACING, text)
        thing = named[0] if named else self.held if placing else None
        if not thing or thing.role != "movable" or not (placing or re.match(_FETCHING, text)):
            return None
        goal: dict[str, Any] = {"object": thing.name}
        seconds, spot = 0.0, root.position
        if thing != self.held:
            spot = thing.beside(spot)
            seconds = abs(spot - root.position) / _WALKING + _SECONDS["pick up"]
            root = RootState(spot, 0j, cmath.phase(thing.position - spot))
        support = named[1] if len(named) > 1 and not re.search(r"\b(?:from|off)\b", text) else None
        support = named[2] if len(named) > 2 else support
        self.last = self.held = thing
        if support or placing:
            position = support.position if support else spot + cmath.rect(_CLEARANCE, root.facing)
            goal["position"] = support.name if support else _point(position)
            there = support.beside(spot) if support else spot
            seconds += abs(there - spot) / _WALKING + _SECONDS["set down"]
            root = RootState(there, 0j, cmath.phase(position - there))
            self.last = self._places[thing.name] = thing._replace(position=position)
            self.held = None
        return Errand([{"carry": goal}], seconds or _SECONDS["look"], root)

    def _towards(self, text: str, place: Place, match: re.Match[str], root: RootState) -> Errand | None:
        before, after = text[: match.start()], text[match.end() :]
        if re.fullmatch(rf"(?:(?:look|star|gaz|glanc)\w*(?: \w+)? (?:at|towards?)|watch\w*) {_THE}", before):
            return Errand([{"look_at": place.name}], _SECONDS["look"], root, fixed=False)
        if place.role == "character":
            return None
        facing = cmath.phase(place.position - root.position)
        aiming = re.fullmatch(rf"(point|wave|bow|aim)\w* (?:at|to|towards?) {_THE}", before)
        if aiming or re.fullmatch(rf"(?:(?:turn (?:\w+ )?to )?face|turn (?:\w+ )?(?:to|towards?)) {_THE}", before):
            goals: list[dict[str, Any]] = [{"steer": {"speed": 0, "facing": round(math.degrees(facing))}}]
            goals += [{"text": aiming[1] + after}] if aiming else []
            return Errand(goals, _SECONDS["look" if aiming else "face"], root._replace(facing=facing), fixed=not aiming)
        going = re.fullmatch(rf"(.*?)(?: (?:over|up|back|straight))* (?:to|towards?) {_THE}|approach {_THE}", before)
        if not going:
            return None
        manner = re.sub(r"^(?:go|come|get|head|move|return)\b", "walk", going[1] or "walk") + after
        reading = read_clause(manner, self._lexicon)
        gait = reading.score.speed if reading.score and reading.score.form == "gait" else 0
        if not (speed := min(self._top_speed, gait or abs(reading.travel.velocity if reading.travel else 0))):
            return None
        spot = place.beside(root.position)
        goals = [{"path": {"points": [_point(spot)]}}]
        goals += [{"text": manner}] * bool(gait or reading.labels.manner is not None or reading.gesture)
        return Errand(goals, abs(spot - root.position) / speed + _SECONDS["stop"], RootState(spot, 0j, facing))
