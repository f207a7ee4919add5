"""What the rest of the package may know about a body."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import mujoco
import numpy as np

from maskmime.body.capabilities import Capabilities
from maskmime.body.capsules import CapsulePairs
from maskmime.body.linkage import Linkage, ancestry_of
from maskmime.body.specs import from_sections
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, inverse, matrix_to_quat, quat_to_matrix, quat_turns, unit

CONTROL_HZ = 30
PHYSICS_HZ = 120


class Shell(NamedTuple):
    """A rigid piece of a body's looks."""

    link: int
    colour: str
    vertices: Array
    """[V, 3], in the link's frame."""
    normals: Array
    faces: Array

    @classmethod
    def of(cls, link: int, colour: str, vertices: Array, faces: Array) -> "Shell":
        a, b, c = vertices[faces].swapaxes(0, 1)
        # The start keeps a vertex whose faces cancel out from having no normal.
        normals = np.full_like(vertices, 1e-15)
        np.add.at(normals, faces, np.cross(b - a, c - a)[:, None])
        return cls(link, colour, vertices, unit(normals * 1e6), faces)


@dataclass(frozen=True, eq=False)
class Body:
    """An articulated figure with a free root, on ball joints. Each link is named after the joint at its origin."""

    name: str
    links_xml: str
    """The `<body>` tree."""
    drives_xml: str
    """The `<actuator>`, `<tendon>` and `<contact>` sections."""
    joint_sets: Mapping[str, tuple[str, ...]]
    """The sparse sets that can be followed, by name."""
    parts: Mapping[str, tuple[str, ...]]
    """The links of each limb, and of the torso."""
    rig_names: tuple[str, ...]
    """What animation tools call each link."""
    soles: Mapping[str, Array]
    """For each link that is stood on, points of its underside [P, 3] in its own frame."""
    standing: Array
    """The `qpos` of standing at rest at the origin, facing +X."""
    lying: Array
    """The `qpos` of lying on the back."""
    crouch: Array
    """[3 + U]: added to the tilt and the joints' angles, times the root of the metres that the head is to sink."""
    authority: Array
    """For each actuator, the size in radians of a typical correction to its target."""
    damping_time: float | Array
    """kd / kp in seconds, of all actuators or of each."""

    @property
    def is_robot(self) -> bool:
        """Whether it was read from a body file. `capabilities` says what it can do, and `hinge_links` how it bends."""
        return False

    @cached_property
    def capabilities(self) -> Capabilities:
        return Capabilities()

    @cached_property
    def scale(self) -> float:
        """Its height, as a multiple of the humanoid's."""
        return 1.0

    def spec(self) -> mujoco.MjSpec:
        """A new one at each call, to compile or to attach to a scene."""
        return from_sections(self.links_xml, self.drives_xml)

    @cached_property
    def _model(self) -> mujoco.MjModel:
        return self.spec().compile()

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the mechanics do, and so ties weights to the body that they were trained on."""
        model = self._model
        arrays = (model.body_pos, model.body_mass, model.geom_size, model.actuator_biasprm, model.actuator_forcerange)
        return hashlib.sha256(b"".join(np.rint(a * 1e4).astype("<i8").tobytes() for a in arrays)).hexdigest()[:16]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._model.body(i).name for i in range(1, self._model.nbody))

    @cached_property
    def parents(self) -> tuple[int, ...]:
        return tuple(int(parent) - 1 for parent in self._model.body_parentid[1:])

    @cached_property
    def ancestry(self) -> Array:
        """[B, B]: row i has a one for link i and for each link above it."""
        return ancestry_of(self.parents)

    @cached_property
    def _depths(self) -> list[tuple[Array, Array]]:
        """For each depth below the root, its links and their parents."""
        depths = self.ancestry.sum(1)
        levels = (np.flatnonzero(depths == depth) for depth in np.unique(depths)[1:])
        return [(links, np.take(self.parents, links)) for links in levels]

    @cached_property
    def linkage(self) -> Linkage:
        places = self.t_pose - self.t_pose[0]
        masses = np.array(self._model.body_mass[1:])
        return Linkage(self.parents, places, masses, places + self.mass_centres, [*range(len(places))], places)

    @cached_property
    def t_pose(self) -> Array:
        """The links' positions [B, 3] when every rotation is zero."""
        return np.asarray(self.ancestry @ self.offsets)

    @cached_property
    def offsets(self) -> Array:
        """Each link's origin in its parent's frame [B, 3]; for the root, its place in the T-pose."""
        return np.array(self._model.body_pos[1:])

    @cached_property
    def _levers(self) -> Array:
        """[B, 3 F]: how far each link lies from the root along each axis of the linkage's frames."""
        return np.array([self.linkage.link_levers(link).ravel() for link in range(len(self.names))])

    @property
    def masses(self) -> Array:
        return self.linkage.masses

    @cached_property
    def mass_centres(self) -> Array:
        return np.array(self._model.body_ipos[1:])

    @cached_property
    def stiffness(self) -> Array:
        return np.array(self._model.actuator_gainprm[:, 0])

    @cached_property
    def drive_names(self) -> tuple[str, ...]:
        return tuple(self._model.actuator(i).name for i in range(self._model.nu))

    @cached_property
    def drive_links(self) -> Array:
        """The link that each actuator turns."""
        return np.arange(1, len(self.names)).repeat(3)

    @cached_property
    def drive_axes(self) -> Array:
        """[U, 3]: about what, in the T-pose."""
        return np.tile(np.eye(3), (len(self.names) - 1, 1))

    @cached_property
    def hinge_links(self) -> Array:
        """The link that each hinge turns. Their angles end `qpos`."""
        return np.zeros(0, int)

    @property
    def nv(self) -> int:
        return 6 + len(self.authority)

    @cached_property
    def max_torque(self) -> Array:
        return np.array(self._model.actuator_forcerange[:, 1])

    @cached_property
    def radii(self) -> Array:
        """Each link's least half-thickness [B]."""
        sizes = self._model.geom_size[self._model.body_geomadr[1:]]
        return np.asarray(np.where(sizes[:, 2] > 0, sizes.min(1), sizes[:, 0]))

    @cached_property
    def arm_contacts(self) -> CapsulePairs:
        return CapsulePairs.of(self._model)

    @cached_property
    def quat_address(self) -> Array:
        """Where `qpos` holds the rotation of the root, and of each ball joint [*, 4]."""
        return np.arange(3, self._model.nq).reshape(-1, 4)

    @cached_property
    def spin_address(self) -> Array:
        """Where `qvel` holds their angular velocities, in their own frames [*, 3]."""
        return np.arange(3, self._model.nv).reshape(-1, 3)

    @cached_property
    def mirror_map(self) -> list[int]:
        """For each link, its twin on the other side."""
        other = {"left": "right", "right": "left"}
        return [self.index("_".join(other.get(word, word) for word in name.split("_"))) for name in self.names]

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"unknown joint {name!r}; the joints are {', '.join(self.names)}")
        return self.names.index(name)

    def indices(self, *names: str) -> list[int]:
        return [self.index(name) for name in names]

    def mask_of(self, name: str) -> Array:
        """What following a joint set gives [3, B]: each joint's x and y, its z, and its rotation."""
        if name not in self.joint_sets:
            raise InputError(f"unknown joint set {name!r}; the sets are {', '.join(self.joint_sets)}")
        mask = np.zeros((3, len(self.names)), bool)
        mask[:, self.indices(*self.joint_sets[name])] = True
        if name in ("vr", "hands"):
            # Hand trackers disagree on which way a hand points, so only their positions are used.
            mask[2, self.indices(*self.joint_sets["hands"])] = False
        return mask

    def local_rotations(self, qpos: Array) -> Array:
        """Each link's rotation in its parent [..., B, 3, 3]."""
        return quat_to_matrix(qpos[..., self.quat_address])

    def local_poses(self, qpos: Array) -> tuple[Array | None, Array]:
        """In its parent: the origin of each link but the root [..., B - 1, 3], if it varies, and each's quaternion."""
        return None, unit(qpos[..., self.quat_address])

    def kinematics(self, qpos: Array) -> tuple[Array, Array]:
        """World positions [..., B, 3] and rotations [..., B, 3, 3] of the links."""
        local = self.local_rotations(qpos)
        # With the poses last, NumPy's inner loops are long.
        chained = np.ascontiguousarray(local.reshape(-1, *local.shape[-3:]).transpose(1, 2, 3, 0))
        for links, parents in self._depths:
            chained[links] = np.einsum("lijn,ljkn->likn", chained.take(parents, 0), chained.take(links, 0))
        rotations = np.ascontiguousarray(chained.transpose(3, 0, 1, 2)).reshape(local.shape)
        return self.positions_from(qpos[..., :3], rotations), rotations

    def positions_from(self, root_position: Array, rotations: Array) -> Array:
        """The links' world positions [..., B, 3], given the world rotations of the linkage's frames."""
        axes = inverse(rotations).reshape(*rotations.shape[:-3], self._levers.shape[1], 3)
        return np.asarray(self._levers @ axes + root_position[..., None, :])

    def qpos_from(self, root_position: Array, rotations: Array) -> Array:
        """The `qpos` that gives the links these world rotations [..., B, 3, 3]."""
        local = rotations.copy()
        local[..., 1:, :, :] = (
            np.ascontiguousarray(inverse(rotations[..., self.parents[1:], :, :])) @ local[..., 1:, :, :]
        )
        return np.concatenate([root_position, matrix_to_quat(local).reshape(*root_position.shape[:-1], -1)], -1)

    def velocities(self, qpos: Array) -> Array:
        """`qvel` [T, nv] of a motion at the control rate, by central differences."""
        quats = qpos[:, 3 : 3 + self.quat_address.size].reshape(len(qpos), -1, 4)
        turns = quat_turns(quats[:-1], quats[1:]).reshape(len(qpos) - 1, -1)
        moves = np.diff(qpos, axis=0)
        steps = np.concatenate([moves[:, :3], turns, moves[:, 3 + self.quat_address.size :]], 1) * CONTROL_HZ
        return np.asarray((np.concatenate([steps[:1], steps]) + np.concatenate([steps, steps[-1:]])) / 2)

    def sole_points(self, qpos: Array) -> Array:
        """In the world [..., P, 3], in the order of `soles`."""
        positions, rotations = self.kinematics(qpos)
        own = zip(self.indices(*self.soles), self.soles.values(), strict=True)
        return np.concatenate([positions[..., [i], :] + sole @ inverse(rotations[..., i, :, :]) for i, sole in own], -2)

    def clear_of(self, qpos: Array, ground: Callable[[Array], Array]) -> Array:
        """One pose, raised if need be so that no sole or joint is in the ground, whose height is given under points."""
        undersides = self.kinematics(qpos)[0] - 0.8 * self.radii[:, None] * [0, 0, 1]
        points = np.concatenate([self.sole_points(qpos), np.delete(undersides, self.indices(*self.soles), 0)])
        raised = qpos.copy()
        raised[2] += max(0, (ground(points) - points[:, 2]).max())
        return raised

    def mirrored(self, qpos: Array) -> Array:
        """The pose reflected in the XZ plane, with left and right exchanged."""
        result = qpos.copy()
        result[..., 1] *= -1
        result[..., self.quat_address] = qpos[..., self.quat_address[self.mirror_map]] * [1, -1, 1, -1]
        return result

    def placed(self, qpos: Array, turn: Array, shift: Array) -> Array:
        """The pose rotated about the origin by the matrix `turn`, and then moved by `shift`."""
        result = qpos.astype(float)
        root = self.quat_address[0]
        result[..., :3] = qpos[..., :3] @ turn.T + shift
        result[..., root] = matrix_to_quat(turn @ quat_to_matrix(result[..., root]))
        return result
