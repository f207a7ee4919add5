"""Writes BVH as animation tools expect it: Y up, facing +Z, in centimetres, with a T-pose at zero rotations."""

from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.files import atomic_write
from maskmime.geometry.rotations import Array, matrix_to_euler
from maskmime.motion.readers.bvh import Channels

_AXES = [1, 2, 0]
"""Which of our axes the file's X, Y and Z are."""
ROTATIONS = "Zrotation Xrotation Yrotation"


def _hierarchy(body: Body, link: int, indent: str) -> list[str]:
    def offset(metres: Array) -> str:
        return "OFFSET " + " ".join(f"{100 * value:.4f}" for value in metres[_AXES])

    channels = f"\tCHANNELS 6 Xposition Yposition Zposition {ROTATIONS}"
    if link:
        # A robot's hinges do not meet in points, so its bones vary in length.
        channels = channels if body.is_robot else f"\tCHANNELS 3 {ROTATIONS}"
        head = [f"JOINT {body.rig_names[link]}", "{", f"\t{offset(body.offsets[link])}", channels]
    else:
        # Readers differ on whether a root's position channels replace its offset or add to it; zero suits both.
        head = [f"ROOT {body.rig_names[link]}", "{", f"\t{offset(np.zeros(3))}", channels]
    children = [child for child, parent in enumerate(body.parents) if parent == link]
    inner = [line for child in children for line in _hierarchy(body, child, "\t")]
    tip = ["\tEnd Site", "\t{", f"\t\t{offset(2 * body.mass_centres[link])}", "\t}"]
    return [indent + line for line in (*head, *(inner or tip), "}")]


def set_rotation(channels: Channels, rows: Array, joint: int, local: Array) -> None:
    """Write a joint's rotations [T, 3, 3] into its columns of the rows."""
    axes, columns = channels.columns(joint, "rotation")
    angles = matrix_to_euler([*axes, *(axis for axis in range(3) if axis not in axes)], local)
    rows[:, columns] = np.degrees(angles[:, : len(axes)])


def write_channels(path: Path, hierarchy: str, rows: Array, fps: float) -> None:
    with atomic_write(path) as stream:
        stream.write(f"{hierarchy.strip()}\nMOTION\nFrames: {len(rows)}\nFrame Time: {1 / fps:.10f}\n".encode())
        np.savetxt(stream, rows, "%.5f")


def write_bvh(path: Path, body: Body, qpos: Array, fps: float = CONTROL_HZ) -> None:
    angles = matrix_to_euler((2, 0, 1), body.local_rotations(qpos)[..., _AXES, :][..., _AXES])
    joints = np.degrees(angles[:, 1:])
    if (shifts := body.local_poses(qpos)[0]) is not None:
        joints = np.concatenate([100 * shifts[..., _AXES], joints], 2)
    rows = np.concatenate([100 * qpos[:, _AXES], np.degrees(angles[:, 0]), joints.reshape(len(qpos), -1)], 1)
    write_channels(path, "\n".join(["HIERARCHY", *_hierarchy(body, 0, "")]), rows, fps)
