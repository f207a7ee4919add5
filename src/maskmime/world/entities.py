"""The things that move in a scene, and which part of the world's state belongs to each."""

from dataclasses import dataclass

import mujoco
import numpy as np

from maskmime.geometry.rotations import Array

CHARACTER = "character"
"""The first entity. Its numbers come first in the state, and its names in the MJCF have no prefix."""
SEPARATOR = "/"
"""Ends the entity's name, with which the names of any other's bodies, joints and actuators begin."""


def character_prefix(index: int) -> str:
    return f"{CHARACTER}{index}{SEPARATOR}" if index else ""


def object_body(index: int) -> str:
    """The MJCF's name for one of the movable objects."""
    return f"object{index}{SEPARATOR}root"


@dataclass(frozen=True)
class Entity:
    """A character or a movable object, as slices of the world's arrays."""

    bodies: slice
    """MuJoCo's, of which the first is the root."""
    qpos: slice
    qvel: slice
    ctrl: slice


def _span(owned: Array) -> slice:
    indices = np.flatnonzero(owned).tolist()
    return slice(indices[0], indices[-1] + 1) if indices else slice(0, 0)


def find_entities(model: mujoco.MjModel) -> dict[str, Entity]:
    """One for each tree of bodies that has joints, in the order of the state."""
    joint_roots = model.body_rootid[model.jnt_bodyid]
    qpos_roots = joint_roots.repeat(np.diff(model.jnt_qposadr, append=model.nq))
    on_joint = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    drive_roots = np.where(on_joint, joint_roots.take(model.actuator_trnid[:, 0], mode="clip"), 0)
    entities: dict[str, Entity] = {}
    for root in np.unique(joint_roots).tolist():
        name = (model.body(root).name.partition(SEPARATOR)[0] or f"body{root}") if entities else CHARACTER
        entities[name] = Entity(
            bodies=_span(model.body_rootid == root),
            qpos=_span(qpos_roots == root),
            qvel=_span(joint_roots[model.dof_jntid] == root),
            ctrl=_span(drive_roots.repeat(model.actuator_ctrlnum) == root),
        )
    return entities
