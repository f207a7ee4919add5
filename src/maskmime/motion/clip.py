"""A motion on our body, and its `.npz` file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.files import read_arrays, write_arrays
from maskmime.geometry.rotations import Array, matrix_to_quat, norm

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Clip:
    qpos: Array
    """[T, nq], at the control rate."""
    name: str = ""
    caption: str = ""
    split: str = "train"
    kind: str = "upright"


def pose_arrays(body: Body, qpos: Array) -> dict[str, Any]:
    """What clips and takes both hold."""
    positions, rotations = body.kinematics(qpos)
    return {
        "format_version": FORMAT_VERSION,
        "fps": CONTROL_HZ,
        "body_names": np.array(body.names),
        "body_pos": positions.astype(qpos.dtype),
        "body_quat": matrix_to_quat(rotations).astype(qpos.dtype),
        "qpos": qpos,
    }


def save_clip(path: Path, clip: Clip, body: Body) -> None:
    labels = {"caption": clip.caption, "split": clip.split, "kind": clip.kind}
    write_arrays(path, pose_arrays(body, clip.qpos.astype(np.float32)) | labels)


def load_clip(path: Path, body: Body) -> Clip:
    """Read a clip, or a take as one. BVH is retargeted on the way."""
    suffix = path.suffix.lower()
    if suffix == ".bvh":
        # Retargeting needs SciPy, which takes a while to import.
        from maskmime.motion.bvh_reader import read_bvh
        from maskmime.motion.retarget import retarget

        source = read_bvh(path)
        try:
            return Clip(retarget(source, body), path.stem)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if suffix != ".npz":
        raise InputError(f"{path}: cannot read motion from {suffix or 'this'!r}; the formats are .bvh and .npz")
    arrays = read_arrays(path)
    labels = {key: str(arrays[key]) for key in ("caption", "split", "kind") if key in arrays}
    return Clip(_checked_qpos(path, arrays, body), path.stem, **labels)


def _checked_qpos(path: Path, arrays: dict[str, Array], body: Body) -> Array:
    if missing := [key for key in ("format_version", "fps", "body_names", "qpos") if key not in arrays]:
        raise InputError(f"{path}: not a maskmime clip or take: it has no {', '.join(missing)}")
    if arrays["format_version"].tolist() != FORMAT_VERSION:
        raise InputError(f"{path}: format version {arrays['format_version']} is unknown here; upgrade maskmime")
    if arrays["body_names"].tolist() != list(body.names) or arrays["fps"].tolist() != CONTROL_HZ:
        raise InputError(f"{path}: made for another body or frame rate; import its source again")
    qpos = arrays["qpos"]
    if qpos.dtype.kind != "f" or qpos.shape[1:] != body.standing.shape or len(qpos) < 2:
        raise InputError(f"{path}: qpos must hold at least two rows of {len(body.standing)} numbers")
    sound = (np.abs(qpos) < 1e6).all(1) & (np.abs(norm(qpos[:, body.quat_address]) - 1) < 0.01).all(1)
    if not sound.all():
        raise InputError(f"{path}: frame {sound.argmin()} of qpos is not finite, or has a quaternion that is not unit")
    return qpos.astype(float)
