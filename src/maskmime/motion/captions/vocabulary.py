"""A prompt asks for at most one of each: a pace, a manner of walking, and a gesture.

The controller's text token is indexed by the order of `MANNERS` and `GESTURES`, so new ones go at the end.
"""

import math
from typing import Literal, NamedTuple


class Pace(NamedTuple):
    """A velocity and a rate of turn that a prompt can name."""

    name: str
    forward: float = 0
    """m/s."""
    leftward: float = 0
    turn: float = 0
    """rad/s, counter-clockwise."""
    seconds: float = math.inf
    """After this, the character stands."""


class Manner(NamedTuple):
    """A style of walking, learned from the clips that are described so."""

    name: str
    described: str
    """A pattern for the descriptions of takes that show it."""
    speed: float
    """m/s, when nothing else sets one."""
    lopsided: bool = False
    """Its mirror image is not used, since the mean of the two would be no limp at all."""


class Gesture(NamedTuple):
    """An action of a part of the body, or of all of it, that a prompt can name."""

    name: str
    action: str
    """The rule that finds it, always on the right side."""
    part: Literal["right_arm", "left_arm", "arms", "upper", "whole"]
    mirrored: bool = False


PACES = (
    Pace("stand still"),
    Pace("walk", 1.2),
    Pace("walk slowly", 0.6),
    Pace("walk fast", 1.65),
    Pace("run", 2.7),
    Pace("walk backwards", -0.75),
    Pace("step to the left", leftward=0.5),
    Pace("step to the right", leftward=-0.5),
    Pace("turn left", turn=1.1),
    Pace("turn right", turn=-1.1),
    Pace("walk in a circle to the left", 1.0, turn=0.8),
    Pace("walk in a circle to the right", 1.0, turn=-0.8),
    Pace("run in a circle", 2.2, turn=0.9),
    Pace("turn around", turn=math.pi / 1.6, seconds=1.6),
)

MANNERS = (
    Manner("walk like a zombie", r"mummy", 0.55),
    Manner("sneak", r"^sneaking$|stealth|^sneak$|^sneaky$", 0.65),
    Manner("walk crouched", r"^walk crouched", 0.75),
    Manner("march", r"^marching", 0.8),
    Manner("limp", r"^limp$|hobble", 0.6, lopsided=True),
    Manner("walk like an old man", r"old man walk", 0.45),
    Manner("walk like a drunk", r"drunk ?walk", 0.7),
    Manner("walk sadly", r"^(sad|depressed) ?(walk)?$|^mope", 0.6),
    Manner("walk happily", r"jauntily|^elated", 1.1),
    Manner("swagger", r"strong man walk|muscular", 0.8),
    Manner("walk like a chicken", r"chicken walk", 0.7),
    Manner("walk like a dinosaur", r"dinosaur walk", 0.8),
)

GESTURES = (
    Gesture("wave with the right hand", "wave", "right_arm"),
    Gesture("wave with the left hand", "wave", "left_arm", True),
    Gesture("raise the right hand", "raise", "right_arm"),
    Gesture("raise the left hand", "raise", "left_arm", True),
    Gesture("point with the right hand", "point", "right_arm"),
    Gesture("point with the left hand", "point", "left_arm", True),
    Gesture("punch with the right fist", "punch", "upper"),
    Gesture("punch with the left fist", "punch", "upper", True),
    Gesture("kick with the right leg", "kick", "whole"),
    Gesture("kick with the left leg", "kick", "whole", True),
    Gesture("raise both arms", "cheer", "arms"),
    Gesture("hold the arms out", "spread", "arms"),
    Gesture("cross the arms", "fold", "arms"),
    Gesture("put the hands on the hips", "akimbo", "arms"),
    Gesture("drink", "drink", "right_arm"),
    Gesture("jump", "jump", "whole"),
    Gesture("squat", "squat", "whole"),
    Gesture("pick something up", "pick", "whole"),
    Gesture("bow", "bow", "whole"),
    Gesture("dance", "dance", "whole"),
)

MANNER_SLOTS, GESTURE_SLOTS = 16, 24
LOOP_FRAMES = 90
"""A gesture repeats after this many frames."""
