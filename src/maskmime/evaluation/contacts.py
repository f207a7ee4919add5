"""Who touched what in a take, as MuJoCo finds it from the recorded poses."""

import mujoco
import numpy as np

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.world import World


def touching_frames(body: Body, world: World, qpos: Array) -> Array:
    """[T]: whether a character touches another, or anything but the ground."""
    model = mujoco.MjModel.from_xml_string(world.mjcf(body))
    data = mujoco.MjData(model)
    owners = model.body_rootid[model.geom_bodyid]
    is_character = (owners > 0) & (owners <= world.character_count * len(body.names))
    is_ground = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
    touching = np.zeros(len(qpos), bool)
    for frame, pose in enumerate(qpos):
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pairs = data.contact.geom
        apart = owners[pairs[:, 0]] != owners[pairs[:, 1]]
        touching[frame] = (apart & is_character[pairs].any(1) & ~is_ground[pairs].any(1)).any()
    return touching
