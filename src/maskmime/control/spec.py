"""What the exported graphs are given. Training and the runtime both build their inputs to these sizes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, PHYSICS_HZ, Body
from maskmime.geometry.rotations import Array
from maskmime.motion.captions.vocabulary import GESTURE_SLOTS, MANNER_SLOTS
from maskmime.world.seats import SEAT_KINDS, Seat

TRACKER_AHEAD = (0, 1, 5, 11)
"""The reference frames that the tracker sees, counted from the present."""

GOALS_AHEAD = (1, 4, 10, 24)
"""The frames, counted from the present, at which the controller sees goals that last."""
ROUTE_SLOTS = slice(2, 4)
"""Which of those hold a route. It is left out of the near ones, so that the body may sway about it."""
ROUTE_AHEAD = tuple(GOALS_AHEAD[slot] for slot in range(ROUTE_SLOTS.start, ROUTE_SLOTS.stop))
KEYFRAME_SLOTS = 2
"""The next keyframes follow, each with its own time."""
KEYFRAME_HORIZON = 75
"""A keyframe comes into view this many frames ahead."""
SLOTS = len(GOALS_AHEAD) + KEYFRAME_SLOTS

PLANAR, HEIGHT, ROTATION = range(3)
"""A goal's mask says, for each joint, whether its x and y, its z, and its rotation are given."""

HISTORY_LAGS = (8, 16, 24, 32, 40)
"""How many frames ago each remembered pose was."""

PAST_TARGETS = 3
"""The PD targets of so many frames, the latest first, tell the controller of a leg that is hidden from it."""

IDLE_RATES = (1.65, 0.58, 0.37)
"""In rad/s: an idle character breathes, shifts its weight and looks about, by the sines of these times `idle_time`."""

LATENT = 64
STYLES = 4
NOISE = STYLES + LATENT
"""Standard normal numbers, drawn once for a take: the carriage of the upper body, then the latent's noise."""

_MAP_AXIS = 0.1 * (np.arange(16) - 7.5)
MAP_POINTS = _MAP_AXIS[:, None] + 1j * _MAP_AXIS
"""Where the ground's height is given: metres ahead of the root, plus i times metres to its left."""

SEAT_AIMS = SIT, LIE, LEAVE = range(3)
SEAT_NUMBERS = 7 + len(SEAT_KINDS) + len(SEAT_AIMS)
WORDS = MANNER_SLOTS + GESTURE_SLOTS
PARTS = ("left_arm", "right_arm", "left_leg", "right_leg", "torso")
"""The order of the input `parts`, which says how far, from 0 to 1, each is hidden from the controller and adapted."""
BLEND_FRAMES = 15
"""A part goes from 0 to 1, or back, in a straight line over this many frames."""
OPTIONAL_INPUTS = ("ground", "seat", "text", "text_time", "parts", "past_ctrl", "idle_time")
"""Left out, these are zeros: flat ground, no seat, no text, nothing adapted, no targets known, and a still stance."""
STUDENT_INPUTS = ("qpos", "qvel", "past_pos", "goal_pos", "goal_facing", "noise", "idle_time")
"""Those of the controller's that its student is given."""
REFERENCE_INPUTS = ("ref_qpos", "ref_qvel", "adapted")
"""The adapter's source at the frames `TRACKER_AHEAD`, and whether a character has one."""
ARM_STUDENT_INPUTS = (*STUDENT_INPUTS, "goal_mask", "goal_time", "text", "text_time", "parts", "ref_qpos", "ref_qvel")
ARM_SLOTS = slice(len(GOALS_AHEAD) + 1)
"""Those in which the arm student sees places for the `reaching_links`: all but the second keyframe's."""


def reaching_links(body: Body) -> list[int]:
    """The hands, and then the wrists."""
    hands = body.indices(*body.joint_sets["hands"])
    return [*hands, *(body.parents[hand] for hand in hands)]


def route_mask(body: Body) -> Array:
    """The `goal_mask` of a route for the pelvis and nothing else."""
    mask = np.zeros((SLOTS, 3, len(body.names)), np.float32)
    mask[ROUTE_SLOTS, PLANAR, 0] = 1
    return mask


def seat_row(seat: Seat, aim: int) -> list[float]:
    """The graph's input `seat`."""
    pose = (
        seat.position.real,
        seat.position.imag,
        seat.ground + seat.height,
        math.cos(seat.facing),
        math.sin(seat.facing),
    )
    flags = [seat.kind == kind for kind in SEAT_KINDS] + [aim == other for other in SEAT_AIMS]
    return [*pose, seat.depth, seat.width, *flags]


def describe(body: Body, inputs: Mapping[str, list[int]]) -> dict[str, Any]:
    """A graph's metadata, given the shape of each input for one character."""
    return {
        "body": body.name,
        "body_names": body.names,
        "joint_names": body.drive_names,
        "kp": body.stiffness.tolist(),
        "kd": (body.stiffness * body.damping_time).round(6).tolist(),
        "torque_limits": body.max_torque.tolist(),
        "standing_qpos": body.standing.round(6).tolist(),
        "control_hz": CONTROL_HZ,
        "physics_hz": PHYSICS_HZ,
        "inputs": inputs,
    }


def controller_inputs(body: Body, count: int) -> dict[str, Array]:
    """The graph's inputs for characters that stand at the origin with no goals."""
    links = len(body.names)
    times = np.array([*GOALS_AHEAD, *[KEYFRAME_HORIZON] * KEYFRAME_SLOTS]) / CONTROL_HZ
    rows = {
        "qpos": body.standing,
        "qvel": np.zeros(body.nv),
        "past_pos": np.tile(body.kinematics(body.standing)[0], (len(HISTORY_LAGS), 1, 1)),
        "goal_pos": np.zeros((SLOTS, links, 3)),
        "goal_quat": np.zeros((SLOTS, links, 4)),
        "goal_mask": np.zeros((SLOTS, 3, links)),
        "goal_facing": np.zeros((SLOTS, 2)),
        "goal_time": times,
        "noise": np.zeros(NOISE),
        "ground": np.zeros(MAP_POINTS.shape),
        "seat": np.zeros(SEAT_NUMBERS),
        "text": np.zeros(WORDS),
        "text_time": np.zeros(1),
        "parts": np.zeros(len(PARTS)),
        "past_ctrl": np.zeros((PAST_TARGETS, len(body.authority))),
        "idle_time": np.zeros(1),
    }
    return {name: np.repeat(row[None].astype(np.float32), count, 0) for name, row in rows.items()}


def reference_inputs(body: Body, count: int) -> dict[str, Array]:
    """The `REFERENCE_INPUTS` of characters that have no source."""
    ref_qpos = np.tile(body.standing.astype(np.float32), (count, len(TRACKER_AHEAD), 1))
    ref_qvel = np.zeros((count, len(TRACKER_AHEAD), body.nv), np.float32)
    return {"ref_qpos": ref_qpos, "ref_qvel": ref_qvel, "adapted": np.zeros(count, bool)}
