"""The points of a moving body that a floor could bear, whichever way is up."""

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array, rotate

SOLES, HANDS, HEAD = slice(4), slice(4, 6), 6
"""Places among the points. The soles are the left heel and ball, then the right."""


class Supports:
    """Points on the soles and spheres on the other links, in the world, at the control rate."""

    def __init__(self, body: Body, root: Array, rotations: Array) -> None:
        """From the root's position [T, 3] and the links' world rotations [T, B, 3, 3]."""
        joints = body.positions_from(root, rotations)
        centres = joints + rotate(rotations, body.mass_centres)
        ankles, ends = body.indices("left_ankle", "right_ankle"), body.indices("left_hand", "right_hand", "head")
        others = [link for link, name in enumerate(body.names) if name not in body.soles and link not in ends]
        soles = []
        for ankle in ankles:
            heel, *ball = body.soles[body.names[ankle]]
            soles += [joints[:, ankle] + rotate(rotations[:, ankle], point) for point in (heel, np.mean(ball, 0))]
        self.points = np.concatenate([np.stack(soles, 1), centres[:, ends], joints[:, others]], 1)
        """[T, P, 3]."""
        self.velocities = np.gradient(self.points, axis=0) * CONTROL_HZ
        self.radii = np.concatenate([np.zeros(len(soles)), body.radii[ends + others]])
        self.root = root
        self.centre_of_mass = np.average(centres, 1, body.masses)
        self.sole_normals = rotations[:, ankles][..., 2]
        """Each foot's own up [T, 2, 3]."""

    def heights(self, up: Array) -> Array:
        """Of each point's underside [T, P]."""
        return np.asarray(self.points @ up - self.radii)
