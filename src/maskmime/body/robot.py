"""A body made of hinges. It has the humanoid's named links, each as a frame that is fixed to one of its segments."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskmime.body.capabilities import ROBOT, Capabilities
from maskmime.body.humanoid import humanoid
from maskmime.body.linkage import Linkage
from maskmime.body.model import Body, Shell
from maskmime.geometry.rotations import Array, inverse, matrix_to_quat, quat_to_matrix, rotvec_to_matrix


@dataclass(frozen=True)
class Hinges:
    """In the order of `qpos` and of the actuators."""

    names: tuple[str, ...]
    axes: Array
    """[U, 3], in the T-pose."""
    t_pose: Array
    """Their angles in it."""
    ranges: Array
    """[U, 2]."""
    links: Array
    """The named link that each turns."""
    twins: Array
    signs: Array
    """A mirrored pose has each hinge at its twin's angle, times this."""


@dataclass(frozen=True, eq=False)
class Robot(Body):
    """A body on hinges, read from a body file."""

    frame: Linkage
    hinges: Hinges
    looks: Callable[[], list[Shell]]

    @property
    def is_robot(self) -> bool:
        return True

    @cached_property
    def capabilities(self) -> Capabilities:
        return ROBOT

    @cached_property
    def fingerprint(self) -> str:
        """Of the joints and their gains. Masses and shapes are left out, since training varies or ignores them."""
        hinges = self.hinges
        numbers = 10 * hinges.axes, 20 * self.frame.places, self.stiffness, 1000 * np.asarray(self.damping_time)
        # The offset keeps round figures away from the edges between whole numbers.
        coarse = b"".join(np.floor(values + 0.513).astype("<i8").tobytes() for values in numbers)
        return hashlib.sha256(" ".join(hinges.names).encode() + coarse).hexdigest()[:16]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return humanoid().names

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return humanoid().parents

    @cached_property
    def linkage(self) -> Linkage:
        return self.frame

    @cached_property
    def scale(self) -> float:
        head = self.index("head")
        own, usual = (body.kinematics(body.standing)[0][head, 2] for body in (self, humanoid()))
        return float(own / usual)

    @cached_property
    def offsets(self) -> Array:
        offsets = self.frame.places - self.frame.places[list(self.parents)]
        ankle = self.index("left_ankle")
        offsets[0] = 0, 0, -self.frame.places[ankle, 2] - self.soles["left_ankle"][0, 2]
        return np.asarray(offsets)

    @cached_property
    def mass_centres(self) -> Array:
        return self.scale * humanoid().mass_centres

    @cached_property
    def radii(self) -> Array:
        return self.scale * humanoid().radii

    @cached_property
    def quat_address(self) -> Array:
        return np.arange(3, 7)[None]

    @cached_property
    def spin_address(self) -> Array:
        return np.arange(3, 6)[None]

    @cached_property
    def hinge_links(self) -> Array:
        return self.hinges.links

    @cached_property
    def drive_axes(self) -> Array:
        return self.hinges.axes

    @cached_property
    def drive_links(self) -> Array:
        return self.hinges.links

    def kinematics(self, qpos: Array) -> tuple[Array, Array]:
        turns = rotvec_to_matrix((qpos[..., 7:] - self.hinges.t_pose)[..., None] * self.hinges.axes)
        rotations = [quat_to_matrix(qpos[..., 3:7])]
        for hinge, parent in enumerate(self.frame.parents[1:]):
            rotations.append(rotations[parent] @ turns[..., hinge, :, :])
        stacked = np.stack(rotations, -3)
        return self.positions_from(qpos[..., :3], stacked), stacked[..., self.frame.carriers, :, :]

    def local_rotations(self, qpos: Array) -> Array:
        rotations = self.kinematics(qpos)[1]
        rotations[..., 1:, :, :] = inverse(rotations[..., self.parents[1:], :, :]) @ rotations[..., 1:, :, :]
        return rotations

    def local_poses(self, qpos: Array) -> tuple[Array | None, Array]:
        positions, rotations = self.kinematics(qpos)
        parents = list(self.parents[1:])
        shifts = (positions[..., 1:, None, :] - positions[..., parents, None, :]) @ rotations[..., parents, :, :]
        return shifts[..., 0, :], matrix_to_quat(self.local_rotations(qpos))

    def qpos_from(self, root_position: Array, rotations: Array) -> Array:
        raise TypeError("hinges cannot take every rotation; retarget a motion of the humanoid instead")

    def mirrored(self, qpos: Array) -> Array:
        root = qpos[..., :7] * [1, -1, 1, 1, -1, 1, -1]
        return np.concatenate([root, qpos[..., 7 + self.hinges.twins] * self.hinges.signs], -1).astype(qpos.dtype)
