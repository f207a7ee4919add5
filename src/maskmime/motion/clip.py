"""A motion on our body, its `.npz` file, and the way in from every other format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body, Robot, humanoid
from maskmime.body.body_file import EXTRA, ROBOTS
from maskmime.errors import InputError, located
from maskmime.files import read_arrays, write_arrays
from maskmime.geometry.rotations import Array, matrix_to_quat, norm
from maskmime.motion import robot_csv, robot_npz
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers import pickles
from maskmime.motion.readers.acclaim import read_amc
from maskmime.motion.readers.arrays import read_npy, read_npz
from maskmime.motion.readers.bvh import read_bvh
from maskmime.motion.readers.c3d import read_c3d
from maskmime.motion.readers.fbx import read_fbx_motion
from maskmime.motion.readers.gltf import read_gltf_motion
from maskmime.motion.readers.numbers import check_timing
from maskmime.motion.skeleton import SourceMotion
from maskmime.motion.timing import frame_times, poses_at

if TYPE_CHECKING:
    from maskmime.motion.retargeting import Retargeted
    from maskmime.motion.retargeting.hinges import Follower

FORMAT_VERSION = 1
WORLD_VERSION = 2
"""Of a take whose `qpos` goes on, after its first character's, with other characters or with objects."""
READERS: dict[str, Callable[[Path, Hints], SourceMotion]] = {
    ".bvh": read_bvh,
    ".amc": read_amc,
    ".npz": read_npz,
    ".npy": read_npy,
    ".c3d": read_c3d,
    **dict.fromkeys((".glb", ".gltf", ".vrm", ".vrma"), read_gltf_motion),
    ".fbx": read_fbx_motion,
}
"""The reader of a person's motion for each suffix. Its errors name the file, and what it gives is retargeted."""
SUFFIXES = tuple(READERS)
RANGE_KINDS = ("floor", "acrobatic")
"""The kinds of clip that make up the range set."""
_REMEDIES = {
    ".asf": "name the .amc file that goes with it",
    ".csv": "a robot's needs --body, such as --body g1, and a headset's can only be tracked or followed",
}
_NEEDED = ("format_version", "fps", "body_names", "qpos")
_LABELS = ("caption", "split", "kind")


class Segment(NamedTuple):
    """A caption for a part of a clip, in seconds."""

    caption: str
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Clip:
    """A motion on one of our bodies, with its labels."""

    qpos: Array
    """[T, nq], at the control rate."""
    name: str = ""
    caption: str = ""
    split: str = "train"
    kind: str = "upright"
    segments: tuple[Segment, ...] = ()
    origin: "Retargeted | None" = field(default=None, repr=False)
    """How it came onto the humanoid from another skeleton, if it just did."""
    assumed: str = ""
    """What was guessed about its file."""


def pose_arrays(body: Body, qpos: Array, fps: float = CONTROL_HZ) -> dict[str, Any]:
    """What clips and takes both hold."""
    positions, rotations = body.kinematics(qpos)
    return {
        "format_version": FORMAT_VERSION,
        "fps": fps,
        "body_names": np.array(body.names),
        "body_pos": positions.astype(qpos.dtype),
        "body_quat": matrix_to_quat(rotations).astype(qpos.dtype),
        "qpos": qpos,
    } | ({"body": body.name, "hinge_names": np.array(body.hinges.names)} if isinstance(body, Robot) else {})


def label_arrays(clip: Clip) -> dict[str, Any]:
    labels: dict[str, Any] = {"caption": clip.caption, "split": clip.split, "kind": clip.kind}
    if clip.segments:
        seconds = np.clip([segment[1:] for segment in clip.segments], 0, (len(clip.qpos) - 1) / CONTROL_HZ)
        labels |= {
            "segment_captions": np.array([segment.caption for segment in clip.segments]),
            "segment_seconds": seconds,
        }
    return labels


def save_clip(path: Path, clip: Clip, body: Body) -> None:
    write_arrays(path, pose_arrays(body, clip.qpos.astype(np.float32)) | label_arrays(clip))


def follower(robot: Robot) -> "Follower":
    if not find_spec("mink"):
        raise InputError(f"retargeting to a robot needs mink; {EXTRA}")
    from maskmime.motion.retargeting.hinges import Follower

    return Follower(robot)


def is_own_clip(path: Path, body: Body) -> bool:
    """Whether an `.npz` is of this kind of body's motion, and so is not retargeted."""
    return bool(read_arrays(path, ["hinge_names" if body.is_robot else "qpos"]))


def check_body(path: Path, body: Body) -> None:
    """Refuse a clip or a take that is not this body's own."""
    arrays = read_arrays(path, ("body", "hinge_names"))
    made_for, hinges = str(arrays.get("body", humanoid().name))[:40], arrays.get("hinge_names", np.zeros(0))
    if hinges.tolist() != (list(body.hinges.names) if isinstance(body, Robot) else []):
        flag = made_for if made_for in (humanoid().name, *ROBOTS) else "and its body file"
        remedy = f"add --body {flag}" if hinges.size else "bring it across with 'maskmime import --body'"
        raise InputError(f"{path}: was made for the body {made_for!r}, not {body.name!r}; {remedy}")


def load_clip(path: Path, body: Body, hints: Hints = NO_HINTS) -> Clip:
    """Read a clip, or a take as one. Other formats are retargeted on the way; to a robot, by way of the humanoid."""
    suffix = path.suffix.lower()
    if suffix == ".npz" and read_arrays(path, ["hinge_names"]):
        check_body(path, body)
    elif suffix == ".npz" and robot_npz.holds_robot_motion(path, body):
        qpos, assumed = robot_npz.read_robot_npz(path, body, hints)
        return Clip(qpos, path.stem, assumed=assumed)
    elif isinstance(body, Robot):
        if suffix in robot_csv.SUFFIXES:
            qpos, assumed = robot_csv.read_robot_csv(path, body, hints)
            return Clip(qpos, path.stem, assumed=assumed)
        clip = load_clip(path, humanoid(), hints)
        return replace(clip, qpos=follower(body).follow(clip.qpos), origin=None)
    if suffix == ".npz" and read_arrays(path, ["qpos"]):
        arrays = read_arrays(path, (*_NEEDED, *_LABELS, "segment_captions", "segment_seconds"))
        with located(path):
            return _own_clip(path.stem, arrays, body)
    if suffix in pickles.SUFFIXES:
        raise InputError(f"{path}: {pickles.resaving_advice(path)}")
    if suffix not in READERS:
        remedy = _REMEDIES.get(suffix, f"the formats are {', '.join(SUFFIXES)}")
        raise InputError(f"{path}: cannot read a whole body's motion from {suffix or 'this'!r}; {remedy}")
    source = READERS[suffix](path, hints)
    # Retargeting needs SciPy, which takes a while to import.
    from maskmime.motion.retargeting import retarget

    with located(path):
        origin = retarget(source, body, hints)
    return Clip(origin.qpos, path.stem, origin=origin, assumed=origin.assumed)


def _own_clip(name: str, arrays: Mapping[str, Array], body: Body) -> Clip:
    if missing := [key for key in _NEEDED if key not in arrays]:
        raise InputError(f"not a maskmime clip or take: it has no {', '.join(missing)}")
    if arrays["format_version"].shape or arrays["format_version"].tolist() not in (FORMAT_VERSION, WORLD_VERSION):
        raise InputError(f"format version {str(arrays['format_version'])[:40]} is unknown here; upgrade maskmime")
    if arrays["body_names"].shape != (len(body.names),) or arrays["body_names"].tolist() != list(body.names):
        raise InputError("made for another body; import its source again")
    qpos, fps = arrays["qpos"], arrays["fps"]
    if arrays["format_version"] == WORLD_VERSION and qpos.ndim == 2:
        qpos = qpos[:, : len(body.standing)]
    if qpos.dtype.kind != "f" or qpos.shape[1:] != body.standing.shape or fps.shape or fps.dtype.kind not in "fiu":
        raise InputError(f"qpos must be rows of {len(body.standing)} numbers, and fps a number")
    check_timing(len(qpos), float(fps))
    qpos = qpos.astype(float)
    sound = (np.abs(qpos) < 1e6).all(1) & (np.abs(norm(qpos[:, body.quat_address].clip(-2, 2)) - 1) < 0.01).all(1)
    if not sound.all():
        raise InputError(f"frame {sound.argmin()} of qpos is not finite, or has a quaternion that is not unit")
    if fps != CONTROL_HZ:
        qpos = poses_at(body, qpos, frame_times(len(qpos), float(fps), CONTROL_HZ))
    captions, seconds = arrays.get("segment_captions", np.zeros(0)), arrays.get("segment_seconds", np.zeros((0, 2)))
    if captions.ndim != 1 or seconds.shape != (len(captions), 2) or seconds.dtype.kind != "f":
        raise InputError("segment_seconds must hold a start and an end for each of segment_captions")
    segments = tuple(Segment(str(caption), *span) for caption, span in zip(captions, seconds.tolist(), strict=True))
    caption, split, kind = (str(arrays.get(key, getattr(Clip, key))) for key in _LABELS)
    return Clip(qpos, name, caption, split, kind, segments)
