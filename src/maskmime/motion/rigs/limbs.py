"""Aims bones, and bends a limb of two to reach a point."""

import numpy as np

from maskmime.geometry.kinematics import middle_joint
from maskmime.geometry.rotations import Array, cross, dot, norm, quat_to_matrix, rotate, unit

_POLE_BIAS = 0.02
"""Of a limb's length: which way a straight limb bends is left to its hinge."""


def shortest_arc(start: Array, end: Array) -> Array:
    """The least rotations that take directions onto others."""
    start, end = np.broadcast_arrays(unit(start), unit(end))
    # The small terms settle the axis between opposite directions.
    axis = cross(start, end) + 1e-12 * cross(start, np.array([0.6, 0.48, 0.64]))
    return quat_to_matrix(np.concatenate([1 + dot(start, end)[..., None], axis], -1))


def bend_limb(upper: Array, middle: Array, end: Array, goal: Array, hinge: Array) -> tuple[Array, Array]:
    """The turns in the world [T, 3, 3] of a limb's two bones that bring its end to the goal, or as near as it gets.

    The limb keeps the plane that it bends in, and `hinge` is the axis of that bend.
    """
    lengths = float(norm(middle - upper).mean()), float(norm(end - middle).mean())
    swing = shortest_arc(end - upper, goal - upper)
    first, second, line = rotate(swing, middle - upper), rotate(swing, end - middle), unit(goal - upper)
    pole = first + _POLE_BIAS * sum(lengths) * cross(line, rotate(swing, hinge))
    bent = middle_joint(upper, goal, *lengths, pole)
    return shortest_arc(first, bent - upper) @ swing, shortest_arc(second, goal - bent) @ swing
