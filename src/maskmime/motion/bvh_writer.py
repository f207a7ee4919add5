"""Writes BVH as animation tools expect it: Y up, facing +Z, in centimetres, with a T-pose at zero rotations."""

from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.files import atomic_write
from maskmime.geometry.rotations import Array, wrap_angle

_AXES = [1, 2, 0]
"""Which of our axes the file's X, Y and Z are."""
_ROTATIONS = "Zrotation Xrotation Yrotation"


def _hierarchy(body: Body, link: int, indent: str) -> list[str]:
    def offset(metres: Array) -> str:
        return "OFFSET " + " ".join(f"{100 * value:.4f}" for value in metres[_AXES])

    if link:
        head = [f"JOINT {body.rig_names[link]}", "{", f"\t{offset(body.offsets[link])}", f"\tCHANNELS 3 {_ROTATIONS}"]
    else:
        # Readers differ on whether a root's position channels replace its offset or add to it; zero suits both.
        channels = f"\tCHANNELS 6 Xposition Yposition Zposition {_ROTATIONS}"
        head = [f"ROOT {body.rig_names[link]}", "{", f"\t{offset(np.zeros(3))}", channels]
    children = [child for child, parent in enumerate(body.parents) if parent == link]
    inner = [line for child in children for line in _hierarchy(body, child, "\t")]
    tip = ["\tEnd Site", "\t{", f"\t\t{offset(2 * body.mass_centres[link])}", "\t}"]
    return [indent + line for line in (*head, *(inner or tip), "}")]


def _euler_angles(matrices: Array) -> Array:
    """Z, X and Y angles [T, B, 3] that change smoothly over time, so that tools can interpolate them."""
    m = matrices
    x = np.arctan2(m[..., 2, 1], np.hypot(m[..., 2, 0], m[..., 2, 2]))
    y = np.arctan2(-m[..., 2, 0], m[..., 2, 2])
    # Z is found from what Y leaves, which stays exact where the two turn about one axis.
    cos, sin = np.cos(y), np.sin(y)
    z = np.arctan2(m[..., 1, 0] * cos + m[..., 1, 2] * sin, m[..., 0, 0] * cos + m[..., 0, 2] * sin)
    angles, twins = np.stack([z, x, y], -1), np.stack([z + np.pi, np.pi - x, y + np.pi], -1)
    stay, switch = (np.abs(wrap_angle(later[1:] - angles[:-1])).sum(-1) for later in (angles, twins))
    switched = np.pad(np.cumsum(switch < stay, 0) % 2, ((1, 0), (0, 0)))
    return np.unwrap(np.where(switched[..., None], twins, angles), axis=0)


def write_bvh(path: Path, body: Body, qpos: Array) -> None:
    angles = _euler_angles(body.local_rotations(qpos)[..., _AXES, :][..., _AXES])
    rows = np.concatenate([100 * qpos[:, _AXES], np.degrees(angles).reshape(len(qpos), -1)], 1)
    header = [
        "HIERARCHY",
        *_hierarchy(body, 0, ""),
        "MOTION",
        f"Frames: {len(qpos)}",
        f"Frame Time: {1 / CONTROL_HZ:.8f}",
    ]
    with atomic_write(path) as stream:
        np.savetxt(stream, rows, "%.4f", header="\n".join(header), comments="")
