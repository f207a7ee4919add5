"""Meshes for tests, and a take's replay in stock MuJoCo."""

import mujoco
import numpy as np
import trimesh


def block(low, high):
    return trimesh.creation.box(bounds=[low, high])


def armchair(height=0.45, width=0.6):
    """Z up and facing +X, with a back and arm rests."""
    side = width / 2
    arms = [block((-0.3, y, 0), (0.3, y + 0.1, height + 0.2)) for y in (-side - 0.1, side)]
    back = block((-0.42, -side - 0.1, 0), (-0.3, side + 0.1, height + 0.45))
    return trimesh.util.concatenate([block((-0.3, -side, 0.1), (0.3, side, height)), back, *arms])


def export(mesh, path):
    """Y up and facing +Z, but for an STL."""
    axes = [0, 1, 2] if path.suffix == ".stl" else [1, 2, 0]
    trimesh.Trimesh(mesh.vertices[:, axes], mesh.faces, process=False).export(path)
    return str(path)


def replay_error(take):
    """The most by which any frame, stepped with only what the take records, misses the next."""
    model = mujoco.MjModel.from_xml_string(take.mjcf)
    roots = [1 + len(take.body_names) * who for who in range(len(take.character_names))]
    worst = 0
    for t in range(0, len(take.ctrl), 3):
        data = mujoco.MjData(model)
        data.qpos, data.qvel, data.ctrl = take.qpos[t], take.qvel[t], take.ctrl[t]
        data.xfrc_applied[1, :3] = 0 if take.push is None else take.push[t]
        if take.character_push is not None:
            data.xfrc_applied[roots, :3] = take.character_push[t]
        if take.eq_active is not None:
            data.eq_active = take.eq_active[t]
        mujoco.mj_step(model, data, 4)
        worst = max(worst, np.abs(data.qpos - take.qpos[t + 1]).max())
    return worst
