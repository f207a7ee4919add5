"""Plays an act's takes as one endless motion, which begins at the present pose: learned motion matching."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, humanoid
from maskmime.control.text.features import (
    AHEAD,
    HEIGHT,
    LEFTWARD,
    TRAVEL,
    TURN,
    features_of,
    lever_arms,
    local_joints,
    mirrored,
    qpos_of,
    route_of,
)
from maskmime.control.text.motion_model import Form
from maskmime.control.text.repetition import one_repetition
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, norm

_ENTRY_SHARE: dict[Form, float] = {"loop": 0.4, "gait": 0.55, "once": 0, "captioned": 0.03}
"""How much of a take may be skipped to begin it near the present pose."""
_FORESIGHT = 4
"""Frames for which a difference in velocity is taken to last, when two moments are compared."""
_CHANCE = 0.5
"""The scale of the seed's say in a choice, beside the distance between poses."""
_TEMPO_SPREAD = 0.04
_BLEND = 10, 24
"""The fewest and the most frames over which the gap between two poses is eased away."""
_ACCELERATION = 3.0
_PLANTED, _ASKEW = 0.35, 0.3
_BEAT = 14
"""The fewest frames of a counted repetition."""
LEAD = 12
"""Frames for getting into the first pose of a counted repetition."""


class Handedness(NamedTuple):
    """What a prompt says of left and right. Each is 1 for the left, -1 for the right, or 0."""

    hand: int = 0
    foot: int = 0
    way: int = 0
    """Of travel or turning."""

    def applied_to(self, take: Array) -> Array:
        """The take or its mirror image, by what it is measured to do."""
        if not any(self):
            return take
        body, joints = humanoid(), local_joints(take[::2])
        away = norm(joints - body.kinematics(body.standing)[0])
        busy = away.mean(0) + away.max(0) + 4 * norm(np.diff(joints, axis=0)).mean(0)
        hand, foot = (busy[body.index(f"left_{end}")] - busy[body.index(f"right_{end}")] for end in ("hand", "ankle"))
        places, facings = route_of(take)
        drift = places.imag + 0.3 * facings + np.append(joints[:, body.index("head"), 1].repeat(2), 0)[: len(places)]
        way = drift[np.abs(drift).argmax()]
        return mirrored(take) if np.dot(self, (hand, foot, way)) < 0 else take


def at_tempo(take: Array, tempo: float) -> Array:
    times = np.arange(0, len(take) - 1, tempo)
    before = times.astype(int)
    rows = take[before] + (take[before + 1] - take[before]) * (times - before)[:, None]
    rows[:, TRAVEL] *= tempo
    return np.asarray(rows)


def _recovered(take: Array) -> Array:
    """One that ends with the feet where they began, such as a golf swing, goes back to its first pose and facing."""
    body = humanoid()
    ankles = body.kinematics(qpos_of(take)[[0, -1]])[0][:, body.indices("left_ankle", "right_ankle")]
    places, facings = route_of(take)
    if norm(ankles[1] - ankles[0]).max() > _PLANTED or not _ASKEW < abs(facings[-1]) < np.pi:
        return take
    share = smoothstep(np.linspace(0, 1, _BLEND[1] + 1))
    rows = take[-1] + (take[0] - take[-1]) * share[1:, None]
    steps = -places[-1] * np.diff(share) * np.exp(-1j * facings[-1] * (1 - share[:-1]))
    rows[:, TRAVEL] = np.column_stack([steps.real, steps.imag, -facings[-1] * np.diff(share)])
    return np.concatenate([take, rows])


def speed_of(take: Array) -> float:
    """Ahead, in m/s."""
    return float(take[:, AHEAD].mean() * CONTROL_HZ)


class Score(NamedTuple):
    """What there is to perform."""

    takes: Sequence[Array]
    form: Form
    repeats: int | None = None
    """If given, each take is one repetition, and the motion ends after so many."""
    leaves_legs: bool = False
    """The feet stay down and the hips up, so that the arms can do it alone."""

    @classmethod
    def of(cls, takes: Sequence[Array], form: Form, sides: Handedness, tempo: float, count: int | None) -> "Score":
        takes = [at_tempo(sides.applied_to(take), tempo) for take in takes]
        for take in takes if form == "gait" else ():
            take[:, TURN] -= take[:, TURN].mean()
        takes = [_recovered(take) for take in takes] if form == "once" else takes
        takes = [one_repetition(take) for take in takes] if count and form != "once" else takes
        takes = [at_tempo(take, len(take) / _BEAT) if count and len(take) < _BEAT else take for take in takes]
        joints = local_joints(takes[0][::4])
        ankles = joints[:, humanoid().indices("left_ankle", "right_ankle"), 2]
        places = route_of(takes[0])[0]
        calm = np.percentile(ankles.max(1), 95) < 0.2 and joints[:, 0, 2].min() > 0.8 and np.abs(places).max() < 1
        return cls(takes, form, count, bool(calm and form != "gait"))

    @property
    def seconds(self) -> float:
        """The longest that its repetitions, or else one take, can last."""
        longest = max(map(len, self.takes)) * (1 + _TEMPO_SPREAD)
        return (longest * (self.repeats or 1) + LEAD) / CONTROL_HZ

    @property
    def speed(self) -> float:
        return float(np.mean([speed_of(take) for take in self.takes]))


class Performance:
    """One seed's way through a score. With `speed`, a gait's tempo is set so that it travels so fast."""

    def __init__(self, score: Score, seed: int, speed: float | None = None, request: str = "") -> None:
        self.request = request
        self.score = score
        self._seed = seed
        self._speed = speed
        self.begin(humanoid().standing)

    def begin(self, qpos: Array, velocity: complex = 0j) -> None:
        """Start again from this pose [nq] on flat ground, moved to the origin. The velocity is in its heading frame."""
        self._rng = np.random.default_rng(self._seed)
        tempo = 1 + _TEMPO_SPREAD * self._rng.uniform(-1, 1)
        self._takes = [
            at_tempo(take, self._speed / speed_of(take) if self._speed else tempo) for take in self.score.takes
        ]
        row = features_of(humanoid(), qpos[None])
        row[:, AHEAD], row[:, LEFTWARD] = velocity.real / CONTROL_HZ, velocity.imag / CONTROL_HZ
        self._rows = row.repeat(2, 0)
        self._first = -1
        self._place, self._facing = -velocity / CONTROL_HZ, 0.0
        self._played = 0
        self.length: int | None = None
        """The frames of a counted motion, after which it holds its last pose."""
        self._extend()
        if self.score.repeats:
            self.length = 1 + LEAD + self.score.repeats * len(self._takes[0])

    def _next_piece(self) -> Array:
        """The rest of whichever take goes on best from the last frames, as the seed would have it."""
        score, weights = self.score, lever_arms()
        if score.repeats and self._played >= score.repeats:
            rest = self._rows[-1:].repeat(CONTROL_HZ, 0)
            rest[:, TRAVEL] = 0
            return rest
        share = (
            0 if score.repeats else _ENTRY_SHARE["loop" if self._played and score.form == "captioned" else score.form]
        )
        last, change = self._rows[-1], self._rows[-1] - self._rows[-2]
        options = []
        for index, take in enumerate(self._takes):
            rows = take[: 2 + int(share * (len(take) - 2))]
            costs = norm((rows[:-1] - last) * weights)
            if self._played:
                costs += _FORESIGHT * norm((np.diff(rows, axis=0) - change) * weights)
            if score.form != "gait" and not self._played:
                costs -= 0.2 * _CHANCE * self._rng.gumbel(size=len(costs))
            options.append(
                (0.3 * costs.min() - _CHANCE * self._rng.gumbel() + 0.25 * index, index, int(costs.argmin()))
            )
        _, index, entry = min(options)
        take = self.take = self._takes[index]
        if score.form != "loop" or score.repeats:
            self._takes = [take]
        if score.repeats and not self._played:
            lead = take[:1].repeat(LEAD, 0)
            lead[:, TRAVEL] = 0
            return np.concatenate([lead, take])
        return take[entry + 1 :] if not score.repeats else take

    def _extend(self) -> None:
        piece = self._next_piece()
        self._played += 1
        gap = self._rows[-1] - piece[0]
        speeding = abs(complex(gap[AHEAD], gap[LEFTWARD])) * CONTROL_HZ**2 / _ACCELERATION
        frames = min(
            len(piece), max(speeding, np.clip(6 + 6 * norm(gap * lever_arms()) + 30 * abs(gap[HEIGHT]), *_BLEND))
        )
        eased = piece + gap * smoothstep(1 - np.arange(1, len(piece) + 1) / frames)[:, None]
        self._rows = np.concatenate([self._rows, eased])

    def features(self, first: int, count: int) -> Array:
        """Frame 0 is the pose begun from. Those well before `first` are let go."""
        if first <= self._first or count < 0:
            raise ValueError(f"cannot give {count} frames from {first}: the motion has reached frame {self._first + 1}")
        while self._first + len(self._rows) < first + max(1, count):
            self._extend()
        spent = first - 1 - self._first
        places, facings = route_of(self._rows[:spent], self._place, self._facing)
        self._place, self._facing = complex(places[-1]), float(facings[-1])
        self._rows, self._first = self._rows[spent:], first - 1
        return self._rows[1 : count + 1]

    def frames(self, first: int, count: int) -> Array:
        """`qpos` [count, nq] at the control rate."""
        self.features(first, count)
        return qpos_of(self._rows[: count + 1], self._place, self._facing)[1:]
