"""Sixty prompts with an order, a count, an angle, a distance or a negation, and a rule for each.

They are model-labelled, and were written before the parser. The rules see only the joints, and share no code with it.
"""

import math
from collections.abc import Callable

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, heading, norm

_LAG = 15
"""Frames over which a speed or a rate of turn is taken."""


def _onsets(on: Array, off: Array) -> list[int]:
    """The frames in which `on` first holds, each since `off` last did."""
    onsets, ready = [], True
    for frame, (begins, ends) in enumerate(zip(on.tolist(), off.tolist(), strict=True)):
        if begins and ready:
            onsets.append(frame)
        ready = ends or (ready and not begins)
    return onsets


class Events:
    """What a take that began at the origin, facing +X, did and when."""

    def __init__(self, body: Body, qpos: Array) -> None:
        world, rotations = body.kinematics(qpos)
        self.facings = np.unwrap(heading(rotations[:, 0]))
        self.places = world[:, 0, :2] @ [1, 1j]
        self.seconds = (len(qpos) - 1) / CONTROL_HZ
        self.turned = math.degrees(self.facings[-1] - self.facings[0])
        self.length = float(np.abs(np.diff(self.places[::_LAG])).sum())
        self.pelvis = float(world[-1, 0, 2])
        at = dict(zip(body.names, to_heading_frame(world, world[:, 0, :2], self.facings).swapaxes(0, 1), strict=True))
        moved = (self.places[_LAG:] - self.places[:-_LAG]) * np.exp(-1j * self.facings[_LAG // 2 :][:-8])
        self.velocity = velocity = np.pad(moved, (7, 8), "edge") * CONTROL_HZ / _LAG
        spin = np.pad(self.facings[_LAG:] - self.facings[:-_LAG], (7, 8), "edge") * CONTROL_HZ / _LAG
        hands, ankles = (np.stack([at[f"{side}_{end}"] for side in ("left", "right")]) for end in ("hand", "ankle"))
        head, pelvis = at["head"][:, 2], at["pelvis"][:, 2]
        feet = world[:, body.indices(*body.soles), 2].min(1)
        gap = norm(hands[0] - hands[1])
        reach = np.where(hands[..., 2] > 1.1, hands[..., 0], 0).max(0)
        signals = {
            "walk": (velocity.real > 0.45, velocity.real < 0.2),
            "run": (velocity.real > 1.9, velocity.real < 1.5),
            "back": (velocity.real < -0.35, velocity.real > -0.1),
            "go left": (velocity.imag > 0.3, velocity.imag < 0.1),
            "go right": (velocity.imag < -0.3, velocity.imag > -0.1),
            "turn left": (spin > 0.7, spin < 0.2),
            "turn right": (spin < -0.7, spin > -0.2),
            "jump": ((feet > 0.08) & (pelvis > 1.08), pelvis < 0.95),
            "squat": (pelvis < 0.68, pelvis > 0.85),
            "bow": ((head < 1.4) & (pelvis > 0.8) & (at["head"][:, 0] > 0.25), head > 1.48),
            "punch": (reach > 0.55, reach < 0.45),
            "clap": ((gap < 0.16) & (hands[0, :, 2] > 1), gap > 0.22),
            "both up": (hands[..., 2].min(0) > 1.7, hands[..., 2].max(0) < 1.4),
        }
        for side, hand, ankle in zip(("left", "right"), hands, ankles, strict=True):
            signals[f"{side} up"] = hand[:, 2] > 1.5, hand[:, 2] < 1.2
            signals[f"{side} kick"] = (ankle[:, 0] > 0.35) & (ankle[:, 2] > 0.4), ankle[:, 2] < 0.2
        self.onsets = {name: _onsets(*pair) for name, pair in signals.items()}
        self.during = {name: pair[0] for name, pair in signals.items()}
        speeds = norm(np.diff(world[:, body.indices("left_ankle", "right_ankle"), :2], axis=0)) * CONTROL_HZ
        self.steps = sum(len(_onsets(speed > 0.8, speed < 0.2)) for speed in speeds.T)

    def count(self, event: str) -> int:
        return len(self.onsets[event])

    def order(self, *events: str) -> bool:
        """Each begins after the one before it, and the last had not begun before the first."""
        frame = -1
        for event in events:
            if (frame := next((onset for onset in self.onsets[event] if onset > frame), -1)) < 0:
                return False
        return self.onsets[events[0]][0] <= self.onsets[events[-1]][0]

    def lasts(self, *events: str) -> float:
        """The seconds for which they all hold at once."""
        return float(np.all([self.during[event] for event in events], 0).sum() / CONTROL_HZ)

    def never(self, *events: str) -> bool:
        return not any(map(self.count, events))

    def turns(self, degrees: float) -> bool:
        return abs(self.turned - degrees) < 20

    def ends(self, x: float, y: float = 0) -> bool:
        """Within 25 cm and a tenth of the distance."""
        return bool(abs(self.places[-1] - complex(x, y)) < 0.25 + 0.1 * math.hypot(x, y))

    def takes(self, steps: int, way: complex) -> bool:
        """So many steps that way, with perhaps one more to bring the feet together."""
        along = (self.places[-1] / way).real
        return bool(steps <= self.steps <= steps + 1 and 0.25 * steps < along < 0.9 * steps)


OBJECTS = (
    {"name": "chair", "kind": "chair", "position": [3, 0], "facing": 180},
    {"name": "bench", "kind": "bench", "position": [0, 4], "facing": -90},
)
"""The scene of the prompts that name one of these."""

SENTENCES: dict[str, Callable[[Events], object]] = {
    "walk forward, then jump": lambda e: e.order("walk", "jump"),
    "jump, then walk forward": lambda e: e.order("jump", "walk"),
    "squat and then raise both arms": lambda e: e.order("squat", "both up"),
    "before you bow, wave with your left hand": lambda e: e.order("left up", "bow"),
    "kick with the left leg after walking backwards": lambda e: e.order("back", "left kick"),
    "after jumping, do a squat": lambda e: e.order("jump", "squat"),
    "turn left before you start running": lambda e: e.order("turn left", "run"),
    "a man runs, stops, and bows": lambda e: e.order("run", "bow"),
    "First crouch down. Next, jump. Finally, wave.": lambda e: e.order("squat", "jump", "right up"),
    "step to the left, then step to the right": lambda e: e.order("go left", "go right"),
    "raise the left hand followed by the right hand": lambda e: e.order("left up", "right up"),
    "walk ahead, turn around and walk back": lambda e: (
        e.length > 3 and abs(e.places[-1]) < 0.3 * e.length and abs(abs(e.turned) - 180) < 30
    ),
    "wave your right hand while walking backwards": lambda e: e.lasts("back", "right up") > 2,
    "jog with both arms raised, then squat": lambda e: e.lasts("walk", "both up") > 1 and e.order("both up", "squat"),
    "jump twice": lambda e: e.count("jump") == 2,
    "jump once": lambda e: e.count("jump") == 1,
    "do three squats": lambda e: e.count("squat") == 3,
    "kick 4 times with the right foot": lambda e: e.count("right kick") == 4 and e.never("left kick"),
    "she bows two times": lambda e: e.count("bow") == 2,
    "throw three punches": lambda e: e.count("punch") == 3,
    "raise your left arm twice": lambda e: e.count("left up") == 2 and e.never("right up"),
    "do five jumping jacks": lambda e: e.count("both up") == 5,
    "take three steps forward": lambda e: e.takes(3, 1),
    "take 6 steps": lambda e: e.takes(6, 1),
    "go back four paces": lambda e: e.takes(4, -1) and e.turns(0),
    "two steps to the right": lambda e: 0.4 < -e.places[-1].imag < 1.4 and e.turns(0),
    "squat twice, then jump three times": lambda e: e.count("jump") == 3 and e.order("squat", "squat", "jump"),
    "a left kick, then two right kicks": lambda e: (
        (e.count("left kick"), e.count("right kick")) == (1, 2) and e.order("left kick", "right kick")
    ),
    "turn 90 degrees to the left": lambda e: e.turns(90),
    "turn right by 45°": lambda e: e.turns(-45),
    "rotate 180 degrees clockwise": lambda e: e.turns(-180),
    "spin 360 degrees anticlockwise": lambda e: e.turns(360),
    "make a quarter turn to the right": lambda e: e.turns(-90),
    "do a full turn counter-clockwise": lambda e: e.turns(360),
    "spin around twice": lambda e: e.turns(720) or e.turns(-720),
    "turn one hundred and twenty degrees left": lambda e: e.turns(120),
    "turn left, then turn right": lambda e: e.order("turn left", "turn right") and e.turns(0),
    "walk one full circle clockwise": lambda e: abs(e.turned + 360) < 30 and e.length > 3 and abs(e.places[-1]) < 0.8,
    "walk 3 metres": lambda e: e.ends(3),
    "walk forward 1.5 m": lambda e: e.ends(1.5),
    "back up two meters": lambda e: e.ends(-2) and e.turns(0),
    "run ten metres and stop": lambda e: e.ends(10) and e.count("run") and abs(e.velocity[-1]) < 0.5,
    "sidestep one metre to your left": lambda e: e.ends(0, 1) and e.turns(0),
    "move half a meter to the right": lambda e: e.ends(0, -0.5),
    "sneak forward six feet": lambda e: e.ends(1.83),
    "walk 2 m, turn left 90 degrees, and walk 2 m": lambda e: e.ends(2, 2) and e.turns(90),
    "turn right, then run for 5 meters": lambda e: e.ends(0, -5),
    "walk for 3 seconds, then run for two seconds": lambda e: (
        abs(e.seconds - 5) < 1 and 2.8 < e.onsets["run"][0] / CONTROL_HZ < 4
    ),
    "wait two seconds before jumping": lambda e: 2 < e.onsets["jump"][0] / CONTROL_HZ < 4,
    "hold your right hand up for 4 s, then bow": lambda e: 3 < e.lasts("right up") < 5 and e.order("right up", "bow"),
    "walk at 0.8 m/s": lambda e: abs(e.velocity[60:].real.mean() - 0.8) < 0.1,
    "run backwards slowly for three seconds": lambda e: abs(e.seconds - 3) < 1 and e.places[-1].real < -2,
    "don't wave": lambda e: e.never("left up", "right up"),
    "do not walk": lambda e: e.length < 0.2,
    "walk forward without waving": lambda e: e.count("walk") and e.never("left up", "right up"),
    "don't run, walk": lambda e: e.count("walk") and e.never("run"),
    "squat instead of jumping": lambda e: e.count("squat") and e.never("jump"),
    "raise the left hand, not the right": lambda e: e.count("left up") and e.never("right up"),
    "walk to the chair and sit down": lambda e: abs(e.places[-1] - 3) < 0.3 and e.pelvis < 0.7,
    "sit on the bench, then wave your left hand": lambda e: (
        abs(e.places[-1].imag - 4) < 0.3 and e.pelvis < 0.7 and e.lasts("left up") + e.lasts("right up") > 0.5
    ),
}
