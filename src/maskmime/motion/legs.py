"""Moves the feet and the root of a motion, and bends the legs to suit."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskmime.body import Body
from maskmime.geometry.kinematics import middle_joint
from maskmime.geometry.rotations import Array, cross, dot, frame_from, inverse, norm, unit
from maskmime.motion.signals import smooth

LONGEST_REACH = 0.997
"""Of a straight leg: near full stretch, a millimetre at the ankle is degrees at the knee."""
_LEG_AXES = frame_from(np.array([0, 0, -1.0]), np.array([0, 1.0, 0]))


def leg_links(body: Body) -> list[list[int]]:
    """The hip, knee, ankle and toes of the left leg and of the right."""
    return [body.indices(*body.parts[leg]) for leg in ("left_leg", "right_leg")]


def bend_leg(body: Body, links: list[int], goal: Array, positions: Array, rotations: Array) -> Array:
    """Write the thigh's and the shin's world rotations for an ankle at `goal`; return where the ankle gets to."""
    hip, knee, ankle, _ = links
    thigh, shin = norm(body.offsets[[knee, ankle]])
    start, axis = positions[:, hip], rotations[:, hip, :, 1]
    line = unit(goal - start)
    end = start + line * np.minimum(norm(goal - start), LONGEST_REACH * (thigh + shin))[:, None]
    middle = middle_joint(start, end, thigh, shin, cross(line, axis))
    axis = axis - dot(axis, line)[:, None] * line
    rotations[:, hip] = frame_from(middle - start, axis) @ inverse(_LEG_AXES)
    rotations[:, knee] = frame_from(end - middle, axis) @ inverse(_LEG_AXES)
    return np.asarray(end)


def sinking(body: Body, links: list[int], ankle: Array, positions: Array) -> Array:
    """How far the hip must come down for the leg to reach the ankle."""
    reach = LONGEST_REACH * norm(body.offsets[links[1:3]]).sum()
    span = positions[:, links[0]] - ankle
    return np.asarray(np.maximum(span[:, 2] - np.sqrt(np.maximum(reach**2 - dot(span[:, :2], span[:, :2]), 0.01)), 0))


def move_feet(body: Body, qpos: Array, root: Array, ankles: Array, turns: Array | None = None) -> Array:
    """The motion with its root shifted by [T, 3], its ankles by [2, T, 3], and its feet turned by [2, T, 3, 3]."""
    positions, rotations = body.kinematics(qpos)
    legs = leg_links(body)
    goals = [positions[:, links[2]] + shift for links, shift in zip(legs, ankles, strict=True)]
    positions = positions + root[:, None]
    need = np.max([sinking(body, links, goal, positions) for links, goal in zip(legs, goals, strict=True)], 0)
    positions[..., 2] -= smooth(maximum_filter1d(need.clip(max=0.2), 7), 2, level_ends=True)[:, None]
    for side, links in enumerate(legs):
        bend_leg(body, links, goals[side], positions, rotations)
        if turns is not None:
            rotations[:, links[2:]] = turns[side][:, None] @ rotations[:, links[2:]]
    return body.qpos_from(positions[:, 0], rotations)
