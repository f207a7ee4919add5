"""Restates a robot's model as one that needs no mesh files, with PD servos and a marker for each named link."""

from collections.abc import Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from maskmime.body.model import PHYSICS_HZ, Shell
from maskmime.body.specs import BODY_RGBA, LEG_CONTACT, LINK_CONTACT, add_servo, rounded
from maskmime.geometry.rotations import Array, matrix_to_quat, quat_to_matrix, unit

_MESH = mujoco.mjtGeom.mjGEOM_MESH
_PRIMITIVES = {2: "sphere", 3: "capsule", 4: "ellipsoid", 5: "cylinder", 6: "box"}
_GRAIN = 0.006
"""Metres. For drawing, a mesh's vertices within one such cell become one."""
_SPHERE = unit(np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * 3), -1).reshape(-1, 3))


class Marker(NamedTuple):
    """A named link: the model's body that it is fixed to, and its place in the world in the T-pose."""

    body: int
    place: Array


def _vertices(model: mujoco.MjModel, geom: int) -> Array:
    mesh = model.geom_dataid[geom]
    return np.array(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]], float)


def colliders(model: mujoco.MjModel, body: int) -> list[int]:
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    solid[[*model.pair_geom1, *model.pair_geom2]] = True
    return [int(geom) for geom in np.flatnonzero(solid & (model.geom_bodyid == body))]


def surface(model: mujoco.MjModel, geom: int) -> Array:
    """Points [P, 3] in the geom's own frame whose hull is about its shape."""
    kind = _PRIMITIVES.get(int(model.geom_type[geom]))
    size = model.geom_size[geom]
    if model.geom_type[geom] == _MESH:
        return _vertices(model, geom)
    if kind == "box":
        return np.asarray(np.sign(_SPHERE) * size)
    if kind in ("capsule", "cylinder"):
        rim = _SPHERE if kind == "capsule" else unit(_SPHERE * [1, 1, 0])
        return np.concatenate([rim * size[0] + [0, 0, end * size[1]] for end in (-1, 1)])
    return np.asarray(_SPHERE * (size if kind == "ellipsoid" else size[0]))


def _add_geom(
    body: mujoco.MjsBody, model: mujoco.MjModel, geom: int, contact: Mapping[str, int], *, foot: bool
) -> None:
    """A mesh becomes a capsule along its length, or on a foot a box."""
    position = model.geom_pos[geom]
    turn = quat_to_matrix(model.geom_quat[geom])
    kind = _PRIMITIVES.get(int(model.geom_type[geom]), "")
    size = model.geom_size[geom]
    if model.geom_type[geom] == _MESH:
        points = _vertices(model, geom) @ turn.T + position
        turn = np.eye(3) if foot else turn[:, np.ptp(points @ turn, axis=0).argsort()]
        turn[:, 0] *= np.linalg.det(turn)
        low, high = (points @ turn).min(0), (points @ turn).max(0)
        position = turn @ (low + high) / 2
        size = (high - low) / 2
        kind = "box" if foot else "capsule"
        if not foot:
            size = np.array([size[:2].mean(), max(1e-3, size[2] - size[:2].mean()), 0])
    if kind:
        body.add_geom(
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}"),
            size=rounded(size),
            pos=rounded(position),
            quat=rounded(matrix_to_quat(turn)),
            rgba=BODY_RGBA,
            **contact,
        )


def _add_hinge(spec: mujoco.MjSpec, body: mujoco.MjsBody, model: mujoco.MjModel, joint: int, gains: Array) -> None:
    name = model.joint(joint).name
    dof = model.jnt_dofadr[joint]
    # Adding timestep * kd to the armature makes the PD damping implicit where the contact solver sees it.
    armature = model.dof_armature[dof] + (gains[1] + model.dof_damping[dof]) / PHYSICS_HZ
    armature, damping, friction = rounded([armature, model.dof_damping[dof], model.dof_frictionloss[dof]], 6)
    body.add_joint(
        name=name,
        pos=rounded(model.jnt_pos[joint]),
        axis=rounded(model.jnt_axis[joint]),
        range=rounded(np.degrees(model.jnt_range[joint]) * model.jnt_limited[joint]),
        ref=rounded([np.degrees(model.qpos0[dof + 1])])[0],
        armature=armature,
        damping=damping,
        frictionloss=friction,
    )
    add_servo(spec, name, name, gains.tolist())


def robot_spec(
    model: mujoco.MjModel, posed: mujoco.MjData, markers: Mapping[str, Marker], gains: Array
) -> mujoco.MjSpec:
    """`posed` is in the T-pose, and `gains` [3, U] are kp, kd and the greatest torque.

    As on the humanoid, everything touches the ground, and one lower leg the other.
    """
    spec = mujoco.MjSpec()
    root = markers["pelvis"].body
    feet = markers["left_ankle"].body, markers["right_ankle"].body
    contacts = {}
    for side, contact in LEG_CONTACT.items():
        link = markers[f"{side}_ankle"].body
        while link not in (markers[f"{side}_hip"].body, root):
            contacts[link] = contact
            link = int(model.body_parentid[link])

    def add_link(parent: mujoco.MjsBody, link: int) -> None:
        name = model.body(link).name or f"link{link}"
        body = parent.add_body(
            name="pelvis" if link == root else name + "_itself" * (name in markers),
            pos=rounded(model.body_pos[link]),
            quat=rounded(model.body_quat[link]),
            explicitinertial=True,
            mass=rounded([model.body_mass[link]])[0],
            inertia=rounded(model.body_inertia[link]),
            ipos=rounded(model.body_ipos[link]),
            iquat=rounded(model.body_iquat[link]),
        )
        if link == root:
            body.add_freejoint()
        else:
            for joint in np.flatnonzero(model.jnt_bodyid == link).tolist():
                _add_hinge(spec, body, model, joint, gains[:, joint - 1])
        for geom in colliders(model, link):
            _add_geom(body, model, geom, contacts.get(link, LINK_CONTACT), foot=link in feet)
        for child in np.flatnonzero(model.body_parentid == link).tolist():
            add_link(body, child)
        back = posed.xmat[link].reshape(3, 3).T
        for role, marker in markers.items():
            if marker.body == link and role != "pelvis":
                offset = back @ (marker.place - posed.xpos[link])
                body.add_body(name=role, pos=rounded(offset), quat=rounded(matrix_to_quat(back)))

    add_link(spec.worldbody, root)
    return spec


def stated_torque(model: mujoco.MjModel, joint: int) -> float:
    """The least of the limits that the model sets on a joint's torque, which is infinite if there is none."""
    limits = [np.abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else np.inf]
    for drive in np.flatnonzero((model.actuator_trntype == 0) & (model.actuator_trnid[:, 0] == joint)):
        gear = abs(model.actuator_gear[drive, 0])
        if model.actuator_forcelimited[drive]:
            limits.append(gear * np.abs(model.actuator_forcerange[drive]).min())
        if model.actuator_ctrllimited[drive] and not model.actuator_biastype[drive]:
            limits.append(gear * abs(model.actuator_gainprm[drive, 0]) * np.abs(model.actuator_ctrlrange[drive]).min())
    return float(min(limits))


def _mesh_of(model: mujoco.MjModel, geom: int) -> tuple[Array, Array]:
    """Vertices and faces, in the geom's frame."""
    if model.geom_type[geom] == _MESH:
        mesh = model.geom_dataid[geom]
        return _vertices(model, geom), model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    from scipy.spatial import ConvexHull

    points = surface(model, geom)
    faces = ConvexHull(points).simplices
    inward = np.linalg.det(points[faces]) < 0
    faces[inward] = faces[inward, ::-1]
    return points, faces


def shells(model: mujoco.MjModel, posed: mujoco.MjData, links: Mapping[int, int], places: Array) -> list[Shell]:
    """The model's own looks, coarsened. `links` gives the named link that each of its bodies is drawn with."""
    drawable = np.isin(model.geom_bodyid, list(links)) & np.isin(model.geom_type, [int(_MESH), *_PRIMITIVES])
    shown = drawable & (model.geom_group < 3)
    result = []
    for geom in np.flatnonzero(shown if shown.any() else drawable).tolist():
        link = links[model.geom_bodyid[geom]]
        points, faces = _mesh_of(model, geom)
        points = points @ posed.geom_xmat[geom].reshape(3, 3).T + posed.geom_xpos[geom] - places[link]
        _, cells, counts = np.unique(np.rint(points / _GRAIN), axis=0, return_inverse=True, return_counts=True)
        vertices = np.zeros((len(counts), 3))
        np.add.at(vertices, cells, points / counts[cells, None])
        faces = cells[faces]
        faces = np.unique(faces[(faces != np.roll(faces, 1, 1)).all(1)], axis=0)
        material = model.geom_matid[geom]
        colour = "shell" if (model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom])[0] > 0.4 else "joint"
        if len(faces) > 3:
            result.append(Shell.of(link, colour, vertices, faces))
    return result
