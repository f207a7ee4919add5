"""The named acts of `acts.yaml`, and the stretches of a clip that show each most clearly."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import yaml
from scipy.ndimage import uniform_filter1d

from maskmime.body import CONTROL_HZ
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.captions.moments import LocalMotion
from maskmime.motion.clip import Clip

Form = Literal["loop", "once", "gait"]
_FRAMES = {"loop": 6 * CONTROL_HZ, "gait": 3 * CONTROL_HZ, "once": 5 * CONTROL_HZ // 2}
"""Of a stretch; for an act that is done once, the most on either side of its peak."""
_BRIEF = {"jacks": 90, "treading": 60, "clap": 40, "twist": 100, "hands together": 100, "one leg": 90, "hopping": 60}
"""The frames of a stretch, for cues that pick one exercise out of several."""
_SHORTEST = 40
_LEAST_GAIT_SPEED = 0.15
_IDLE_BELOW = 0.25


class Act(NamedTuple):
    """Something that a body does, and how to find it. The fields are explained in `acts.yaml`."""

    name: str
    also: Sequence[str] = ()
    titled: str = ""
    said: str = ""
    cue: str = "busy"
    form: Form = "loop"


class Stretch(NamedTuple):
    """Some frames of a clip."""

    start: int
    end: int
    merit: float = 0
    """Higher for a clearer example of the same act."""


@cache
def catalogue() -> tuple[list[Act], list[str]]:
    """The acts, and the phrases for what is not shown."""
    book = yaml.safe_load(Path(__file__).with_name("acts.yaml").read_text())
    return [Act(name, **fields) for name, fields in book["acts"].items()], book["unshown"]


def _pair(m: LocalMotion, joint: str) -> Array:
    return np.stack([m[f"left_{joint}"], m[f"right_{joint}"]])


def _speeds(m: LocalMotion, joint: str) -> Array:
    return np.stack([m.speed(f"left_{joint}"), m.speed(f"right_{joint}")])


def _gap(m: LocalMotion) -> Array:
    return norm(m["left_hand"] - m["right_hand"])


def _rate(values: Array) -> Array:
    return np.asarray(np.abs(np.gradient(values)) * CONTROL_HZ)


def _travel(m: LocalMotion) -> Array:
    return np.asarray(uniform_filter1d(_rate(m.place), 15) + 0.2 * _speeds(m, "ankle").mean(0))


def _lifted(m: LocalMotion) -> Array:
    """How far the further hand is from hanging at its side."""
    return np.asarray(np.maximum(m.off("left_hand", 0.05, 0.22, 0.8), m.off("right_hand", 0.05, -0.22, 0.8)))


CUES: dict[str, Callable[[LocalMotion], Array]] = {
    "lively": lambda m: 0.5 * np.sqrt(_speeds(m, "hand").mean(0) + _speeds(m, "ankle").mean(0) + m.speed("head")),
    "busy": lambda m: (
        0.5 * np.sqrt(_speeds(m, "hand").max(0).clip(max=1.5)) + 0.7 * _lifted(m).clip(max=0.5) - _travel(m)
    ),
    "hand high": lambda m: _pair(m, "hand")[..., 2].max(0),
    "hands high": lambda m: _pair(m, "hand")[..., 2].min(0),
    "hands together": lambda m: _speeds(m, "hand").min(0).clip(max=1) * (_gap(m) < 0.2) - _travel(m),
    "face": lambda m: -2 * norm(_pair(m, "hand") - m["head"] - [0.12, 0, 0]).min(0),
    "wrist": lambda m: -2 * m.off("left_hand", 0.3, 0, 1.3),
    "reach": lambda m: 2 * _pair(m, "hand")[..., 0].max(0),
    "wide": lambda m: _gap(m) + 0.3 * _speeds(m, "hand").min(0).clip(max=2),
    "quick hand": lambda m: 0.2 * uniform_filter1d(_speeds(m, "hand").max(0), 5).clip(max=6),
    "throw": lambda m: (
        0.2 * (np.gradient(m["right_hand"][:, 0]) * CONTROL_HZ).clip(max=6) * (m["right_hand"][:, 2] > 1.4)
    ),
    "clap": lambda m: _rate(_gap(m)).clip(max=1.5) * (_gap(m) < 0.35),
    "jacks": lambda m: 0.3 * _rate(_gap(m)) * _rate(m["left_ankle"][:, 1] - m["right_ankle"][:, 1]).clip(max=1),
    "treading": lambda m: (
        _rate(m["left_ankle"][:, 2] - m["right_ankle"][:, 2]) - _rate(m["left_ankle"][:, 1]) + 2 * m["pelvis"][:, 2]
    ),
    "kick": lambda m: _pair(m, "ankle")[..., 2].max(0).clip(max=1.1),
    "one leg": lambda m: 2 * np.abs(m["left_ankle"][:, 2] - m["right_ankle"][:, 2]).clip(max=0.6),
    "hopping": lambda m: CUES["one leg"](m) * (0.3 + _rate(m["pelvis"][:, 2]).clip(max=1)),
    "flight": lambda m: 3 * _pair(m, "foot")[..., 2].min(0).clip(max=0.3),
    "low": lambda m: -m["pelvis"][:, 2],
    "stoop": lambda m: -m["head"][:, 2],
    "fold": lambda m: 4 * m["pelvis"][:, 2].clip(max=0.88) - m["head"][:, 2] - _pair(m, "hand")[..., 2].max(0),
    "side bend": lambda m: (
        2 * np.abs(m["head"][:, 1]) - 2 * np.abs(m["head"][:, 0]) - 2 * _pair(m, "ankle")[..., 2].max(0)
    ),
    "twist": lambda m: _rate(m["left_shoulder"][:, 0] - m["right_shoulder"][:, 0]) - _speeds(m, "ankle").mean(0),
    "glance": lambda m: 0.5 * np.sqrt(_rate(m.gaze)) - _travel(m),
    "spin": lambda m: 0.1 * uniform_filter1d(_rate(m.facing), 21),
}


def title_of(description: str) -> str:
    """As `titled` patterns see it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_,]", " ", description)
    return " ".join(re.sub(r"\d", "", spaced).lower().split())


def _allowed(act: Act, clip: Clip) -> Array:
    """[T]: the frames in which to look."""
    allowed = np.full(len(clip.qpos), not act.said)
    for caption, start, end in clip.segments if act.said else ():
        if re.search(act.said, caption.lower()):
            allowed[round(start * CONTROL_HZ) : round(min(end * CONTROL_HZ, len(allowed)))] = True
    return allowed


def may_show(act: Act, clip: Clip) -> bool:
    return bool(re.search(act.titled, title_of(clip.caption)) and _allowed(act, clip).any())


def _around_peak(motion: LocalMotion, cue: Array, allowed: Array) -> Stretch:
    """From the calmest upright moment before the cue's peak to the calmest after it."""
    middle = np.zeros(len(cue), bool)
    middle[_SHORTEST // 4 : -_SHORTEST // 4] = True
    peak = int(np.where(allowed & middle, cue, -np.inf).argmax())
    away = np.abs(np.arange(len(cue)) - peak)
    upright = (0.92 - motion["pelvis"][:, 2]).clip(min=0) + (1.5 - motion["head"][:, 2]).clip(min=0)
    unrest = uniform_filter1d(CUES["lively"](motion) + 0.3 * _rate(motion.place), 9) + 2 * upright + 0.5 * cue
    cost = np.where((away >= _SHORTEST // 4) & (away <= _FRAMES["once"]), unrest + 0.002 * np.abs(away - 35), np.inf)
    start, end = int(cost[:peak].argmin()), peak + int(cost[peak:].argmin())
    return Stretch(
        start, end + 1, float(cue[peak] - 0.3 * (unrest[start] + unrest[end] - 0.5 * cue[[start, end]].sum()))
    )


def stretches(act: Act, clip: Clip, motion: LocalMotion, most: int) -> list[Stretch]:
    """The clearest, which do not overlap."""
    if len(clip.qpos) < _SHORTEST:
        return []
    cue, allowed = CUES[act.cue](motion), _allowed(act, clip)
    # Many takes begin or end in the pose that calibrates them.
    calibrating = (motion.both_off("hand", 0, 0.8, 1.42) < 0.45) & (_speeds(motion, "hand").max(0) < 0.15)
    cue = cue - 2 * calibrating * (act.cue != "wide" and act.cue != "one leg")
    if act.form == "once":
        return [_around_peak(motion, cue, allowed)]
    frames = min(_BRIEF.get(act.cue, _FRAMES[act.form]), len(cue) - 1)

    def over(values: Array) -> Array:
        return np.convolve(values, np.full(frames, 1 / frames), "valid")

    merit = np.where(over(allowed) > 0.5, over(cue), -np.inf)
    if act.form == "gait":
        ahead = (np.gradient(motion.place) * np.exp(-1j * motion.facing)).real * CONTROL_HZ
        pace = uniform_filter1d(ahead, 25)
        unsteady = np.sqrt((over(pace**2) - over(pace) ** 2).clip(min=0)) / over(pace).clip(min=0.05)
        turning = over(_rate(uniform_filter1d(motion.facing, 35)))
        merit = np.where(over(ahead) > _LEAST_GAIT_SPEED, 0.5 * merit - 2 * unsteady - turning, -np.inf)
    found: list[Stretch] = []
    while len(found) < most and np.isfinite(merit.max()):
        start = int(merit.argmax())
        # A short clip's window takes in the standing before and after the act.
        inside = cue[start : start + frames]
        active = np.flatnonzero(uniform_filter1d(inside, 15) > np.percentile(inside, 70) - _IDLE_BELOW)
        first, last = (active[0], active[-1] + 1) if act.form == "loop" and len(active) > _SHORTEST else (0, frames)
        found.append(Stretch(start + int(first), start + int(last), float(merit[start])))
        merit[max(0, start - frames + 1) : start + frames] = -np.inf
    return found
