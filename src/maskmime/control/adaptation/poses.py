"""A motion without its place in the world, in a form in which the parts of several can be put together."""

from typing import NamedTuple

import numpy as np

from maskmime.body import Body
from maskmime.control.parts import part_links
from maskmime.geometry.rotations import Array, about_axis, heading, inverse, matrix_to_quat, slerp, wrap_angle


def _tops(body: Body) -> list[int]:
    return [0, *(links[0] for links in part_links(body))]


class Poses(NamedTuple):
    rotations: Array
    """[T, B, 3, 3]: the root's and each part's first link's in the heading frame, and the others' in their parents."""
    roots: Array
    """[T, 4]: the root's height; and its step ahead, its step to the left and its turn on the way to the next frame."""
    angles: Array
    """[T, H]: a robot's hinges. Of its rotations, only the root's count."""

    @classmethod
    def of(cls, body: Body, qpos: Array, following: Array) -> "Poses":
        """From poses [T, nq], and the pose that follows each."""
        rotations, tops = body.local_rotations(qpos), _tops(body)
        facings = heading(rotations[:, 0])
        rotations[:, tops] = about_axis(2, -facings)[:, None] @ body.kinematics(qpos)[1][:, tops]
        steps = (following[:, :2] - qpos[:, :2]) @ [1, 1j] * np.exp(-1j * facings)
        turns = wrap_angle(heading(body.local_rotations(following)[:, 0]) - facings)
        return cls(
            rotations,
            np.column_stack([qpos[:, 2], steps.real, steps.imag, turns]),
            qpos[:, 3 + body.quat_address.size :].astype(float),
        )

    def take_from(self, body: Body, other: "Poses", links: list[int], share: Array) -> None:
        """Move these links, frame by frame, that share [T] of the way to the other's. The root brings its travel."""
        own, others = self.rotations[:, links], other.rotations[:, links]
        self.rotations[:, links] = others if share.min() == 1 else slerp(own, others, share[:, None])
        hinges = np.isin(body.hinge_links, links)
        self.angles[:, hinges] += (other.angles - self.angles)[:, hinges] * share[:, None]
        if 0 in links:
            self.roots[:] += (other.roots - self.roots) * share[:, None]

    def qpos(self, body: Body) -> Array:
        """[T, nq], each at the origin and facing 0."""
        if body.is_robot:
            return np.hstack([self.roots[:, :1] * [0, 0, 1], matrix_to_quat(self.rotations[:, 0]), self.angles])
        rotations, tops = self.rotations.copy(), _tops(body)
        for link, parent in enumerate(body.parents):
            if link not in tops:
                rotations[:, link] = rotations[:, parent] @ rotations[:, link]
        return body.qpos_from(self.roots[:, :1] * [0, 0, 1], rotations)

    def shifted(self, start: "Poses", end: "Poses", share: Array) -> "Poses":
        """With that share [T] of the difference from one single pose to another added."""
        gap = slerp(np.eye(3), inverse(start.rotations) @ end.rotations, share[:, None])
        others = (
            own + (to - since) * share[:, None] for own, since, to in zip(self[1:], start[1:], end[1:], strict=True)
        )
        return Poses(self.rotations @ gap, *others)
