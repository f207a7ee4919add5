"""Rules that find, from a clip's motion and its description, the stretches that show each behaviour."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, heading, norm
from maskmime.motion.captions.vocabulary import MANNERS, PACES
from maskmime.motion.clip import Clip

_PACE_FRAMES = 45


class Occurrence(NamedTuple):
    """The frames of a clip that show one behaviour."""

    name: str
    """A pace's or a manner's name, or a gesture's action."""
    start: int
    end: int
    merit: float = 0
    """Higher for a clearer and plainer example."""
    mirrored: bool = False
    """It shows the action on the left side."""


class LocalMotion:
    """A motion's joints [T, 3] about the root: forward, leftward, and the height."""

    def __init__(self, body: Body, qpos: Array) -> None:
        self.body = body
        self.world, rotations = body.kinematics(qpos)
        self.facing = np.unwrap(heading(rotations[:, 0]))
        self.gaze = np.unwrap(heading(rotations[:, body.index("head")]))
        self.place = self.world[:, 0, 0] + 1j * self.world[:, 0, 1]
        self.joints = to_heading_frame(self.world, self.world[:, 0, :2], self.facing)

    def __getitem__(self, name: str) -> Array:
        return self.joints[:, self.body.index(name)]

    def mirror(self) -> None:
        self.joints = self.joints[:, self.body.mirror_map] * [1, -1, 1]
        self.world = self.world[:, self.body.mirror_map]

    def speed(self, name: str) -> Array:
        return np.asarray(norm(np.gradient(self[name], axis=0)) * CONTROL_HZ)

    def off(self, name: str, *point: float) -> Array:
        return norm(self[name] - point)

    def both_off(self, joint: str, x: float, y: float, z: float) -> Array:
        return np.asarray(self.off(f"left_{joint}", x, y, z) + self.off(f"right_{joint}", x, -y, z))

    def stirring(self, frames: int) -> Array:
        """How far the root and the left foot move, and how far the body turns, about each frame."""
        foot = self.world[:, self.body.index("left_ankle")]
        signals = np.column_stack([self.place.real, self.place.imag, foot[:, :2], 0.4 * self.facing])
        return np.asarray((maximum_filter1d(signals, frames, 0) - minimum_filter1d(signals, frames, 0)).sum(1))


def _wave(f: LocalMotion) -> Array:
    sway = np.abs(np.gradient((f["right_hand"] - f["right_elbow"])[:, 1])) * CONTROL_HZ
    return np.asarray(0.5 * uniform_filter1d(sway, 15).clip(max=0.9) - f.off("right_hand", 0.15, -0.42, 1.7))


def _punch(f: LocalMotion) -> Array:
    thrust = maximum_filter1d(np.gradient(f["right_hand"][:, 0]), 13) * CONTROL_HZ
    other = (maximum_filter1d(f["left_hand"][:, 0], 31) - 0.4).clip(min=0)
    return np.asarray(0.15 * thrust.clip(max=3.5) - other - 2 * f.off("right_hand", 0.75, -0.08, 1.4))


def _jump(f: LocalMotion) -> Array:
    flight = np.minimum(f["left_foot"][:, 2], f["right_foot"][:, 2])
    return np.asarray(-6 * np.abs(flight - 0.24) - 3 * np.abs(f["pelvis"][:, 2] - 1.27))


def _dance(f: LocalMotion) -> Array:
    arms = f.speed("left_hand") + f.speed("right_hand")
    hips = np.abs(np.gradient(f.place)) * CONTROL_HZ
    legs = uniform_filter1d(f.speed("left_ankle") + f.speed("right_ankle"), 15)
    return np.asarray(0.3 * arms.clip(max=3) + hips.clip(max=0.35) - np.abs(legs - 0.8) * 0.5)


class Rule(NamedTuple):
    """How a gesture is found in a clip."""

    described: str
    """A pattern for the descriptions of the takes to look in."""
    signal: Callable[[LocalMotion], Array]
    """Highest where the action is clearest."""
    least: float
    """A signal below this is not the action."""
    frames: int
    sustained: bool
    """It goes on throughout, rather than rising from standing to a peak in the middle and returning."""


RULES = {
    "wave": Rule(r"wav(e|ing)", _wave, -0.15, 45, True),
    "raise": Rule("reach|signals|raise", lambda f: -f.off("right_hand", 0.1, -0.25, 2.05), -0.25, 30, True),
    "point": Rule("signals|point|direction", lambda f: -f.off("right_hand", 0.62, -0.17, 1.45), -0.2, 30, True),
    "cheer": Rule("reach|signals|stretch", lambda f: -f.both_off("hand", 0.08, 0.35, 2.0), -0.5, 30, True),
    "spread": Rule("range|arms out", lambda f: -f.both_off("hand", 0, 0.8, 1.4), -0.4, 45, True),
    "fold": Rule("salsa|wait|arms", lambda f: -f.both_off("hand", 0.17, -0.1, 1.22), -0.35, 45, True),
    "akimbo": Rule(
        "teapot|wait|hips",
        lambda f: -f.both_off("hand", 0.06, 0.17, 1.02) - f.both_off("elbow", -0.12, 0.38, 1.2),
        -0.5,
        45,
        True,
    ),
    "drink": Rule("drink", lambda f: -f.off("right_hand", 0.17, -0.03, 1.57), -0.2, 45, True),
    "dance": Rule("danc|charleston", _dance, 0.3, 90, True),
    "punch": Rule(r"punch|boxing", _punch, -0.1, 30, False),
    "kick": Rule("kick", lambda f: -2 * f.off("right_ankle", 0.7, -0.08, 0.75), -0.6, 66, False),
    "jump": Rule("jump", _jump, -0.9, 66, False),
    "squat": Rule(
        "squat|crouch", lambda f: -3 * f.off("pelvis", 0, 0, 0.5) - f.off("head", 0.25, 0, 1), -0.7, 78, False
    ),
    "pick": Rule("pick|placing", lambda f: -3 * f.off("right_hand", 0.45, -0.15, 0.13), -0.6, 84, False),
    "bow": Rule(r"to bow|bow to|bowing", lambda f: -3 * f.off("head", 0.45, 0, 1.25), -1.2, 78, False),
}


def _best(rule: Rule, motion: LocalMotion, at_ease: Array) -> tuple[float, int]:
    """The merit and the first frame of the rule's best window."""
    half = rule.frames // 2
    signal = rule.signal(motion)
    joints = motion.joints
    middle = slice(half, len(signal) - rule.frames + half)
    first, last = joints[: -rule.frames], joints[rule.frames :]
    upright = norm(motion["head"] - at_ease[motion.body.index("head")])
    if rule.sustained:
        signal = uniform_filter1d(signal, rule.frames)
        flaws = 2 * norm(first - last).mean(1) + uniform_filter1d(upright, rule.frames)[middle]
        flaws += 0.15 * motion.stirring(rule.frames)[middle]
    else:
        flaws = (
            1.5 * (norm(first - at_ease) + norm(last - at_ease)).mean(1) + 0.6 * motion.stirring(rule.frames)[middle]
        )
    merit = np.where(signal[middle] > rule.least, signal[middle] - flaws, -np.inf)
    return float(merit.max()), int(merit.argmax())


def gesture_moments(body: Body, clip: Clip) -> Iterator[Occurrence]:
    """The clip's best example of each action that it shows, on each side."""
    rules = {
        action: rule
        for action, rule in RULES.items()
        if len(clip.qpos) > rule.frames and re.search(rule.described, clip.caption, re.IGNORECASE)
    }
    if not rules:
        return
    motion = LocalMotion(body, clip.qpos)
    at_ease = body.kinematics(body.standing)[0]
    for mirrored in (False, True):
        for action, rule in rules.items():
            merit, start = _best(rule, motion, at_ease)
            if np.isfinite(merit):
                yield Occurrence(action, start, start + rule.frames, merit, mirrored)
        motion.mirror()


def manner_of(clip: Clip) -> int | None:
    """Which of `MANNERS` the clip is described as."""
    return next((i for i, manner in enumerate(MANNERS) if re.search(manner.described, clip.caption, re.I)), None)


def pace_moments(body: Body, clip: Clip) -> Iterator[Occurrence]:
    """Stretches in which the body travels and turns at about one of `PACES`."""
    marks = clip.qpos[:: _PACE_FRAMES // 3]
    motion = LocalMotion(body, marks)
    per_second = 3 * CONTROL_HZ / _PACE_FRAMES
    steps = np.diff(motion.place) * np.exp(-0.5j * (motion.facing[1:] + motion.facing[:-1]))
    rates = np.column_stack([steps.real, steps.imag, 0.6 * np.diff(motion.facing)]) * per_second
    known = np.array([(pace.forward, pace.leftward, 0.6 * pace.turn) for pace in PACES])
    for first in range(0, len(rates) - 2, 3):
        misfit = norm(rates[first : first + 3, None] - known).mean(0)
        if misfit.min() < 0.15 + 0.15 * norm(known[misfit.argmin()]):
            start = first * _PACE_FRAMES // 3
            yield Occurrence(PACES[misfit.argmin()].name, start, start + _PACE_FRAMES, -float(misfit.min()))
