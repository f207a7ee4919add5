"""What the exported graphs are given. Training and the runtime both build their inputs to these sizes."""

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array

TRACKER_AHEAD = (0, 1, 5, 11)
"""The reference frames that the tracker sees, counted from the present."""

GOALS_AHEAD = (1, 4, 10, 24)
"""The frames, counted from the present, at which the controller sees goals that last."""
ROUTE_SLOTS = slice(2, 4)
"""Which of those hold a route. It is left out of the near ones, so that the body may sway about it."""
KEYFRAME_SLOTS = 2
"""The next keyframes follow, each with its own time."""
KEYFRAME_HORIZON = 75
"""A keyframe comes into view this many frames ahead."""
SLOTS = len(GOALS_AHEAD) + KEYFRAME_SLOTS

PLANAR, HEIGHT, ROTATION = range(3)
"""A goal's mask says, for each joint, whether its x and y, its z, and its rotation are given."""

HISTORY_LAGS = (8, 16, 24, 32, 40)
"""How many frames ago each remembered pose was."""

LATENT = 64
STYLES = 4
NOISE = STYLES + LATENT
"""Standard normal numbers, drawn once for a take: the carriage of the upper body, then the latent's noise."""


def controller_inputs(body: Body, count: int) -> dict[str, Array]:
    """The graph's inputs for characters that stand at the origin with no goals."""
    links = len(body.names)
    times = np.array([*GOALS_AHEAD, *[KEYFRAME_HORIZON] * KEYFRAME_SLOTS]) / CONTROL_HZ
    rows = {
        "qpos": body.standing,
        "qvel": np.zeros(3 + 3 * links),
        "past_pos": np.tile(body.kinematics(body.standing)[0], (len(HISTORY_LAGS), 1, 1)),
        "goal_pos": np.zeros((SLOTS, links, 3)),
        "goal_quat": np.zeros((SLOTS, links, 4)),
        "goal_mask": np.zeros((SLOTS, 3, links)),
        "goal_facing": np.zeros((SLOTS, 2)),
        "goal_time": times,
        "noise": np.zeros(NOISE),
    }
    return {name: np.repeat(row[None].astype(np.float32), count, 0) for name, row in rows.items()}
