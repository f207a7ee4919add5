"""Takes the travel out of a motion that is no loop."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array
from maskmime.motion.game_clips.contacts import foot_contacts
from maskmime.motion.signals import smooth

_LONGEST_SWING = 2 * CONTROL_HZ
_STEP_BLUR = 0.25 * CONTROL_HZ
"""A Gaussian's width that evens out the steps of a walk."""


def without_travel(body: Body, qpos: Array) -> Array:
    """The motion about the origin. It keeps its sway, its turns and its height.

    The travel is the line through the footprints, not the pelvis's, so feet that stay where they are do not slide.
    """
    frames = np.arange(len(qpos))
    ankles = body.kinematics(qpos)[0][:, body.indices("left_ankle", "right_ankle"), :2]
    planted = np.pad(foot_contacts(body, qpos), ((0, 1), (0, 0)))
    known = planted | ~maximum_filter1d(planted, _LONGEST_SWING, 0)
    known[[0, -1]] = True
    lines = [
        [np.interp(frames, frames[at], axis[at]) for axis in ankle.T]
        for ankle, at in zip(ankles.swapaxes(0, 1), known.T, strict=True)
    ]
    path = smooth(np.mean(lines, 0).T, _STEP_BLUR)
    # The pelvis begins and ends over the origin, wherever the feet then are.
    first, last = (qpos[:, :2] - path)[[0, -1]]
    result = qpos.copy()
    result[:, :2] -= path + np.linspace(first, last, len(qpos))
    return result
