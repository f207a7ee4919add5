"""A motion on our body, its `.npz` file, and the way in from every other format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError, located
from maskmime.files import read_arrays, write_arrays
from maskmime.geometry.rotations import Array, matrix_to_quat, norm
from maskmime.motion import smpl
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers.acclaim import read_amc
from maskmime.motion.readers.bvh import read_bvh
from maskmime.motion.readers.numbers import check_timing
from maskmime.motion.timing import frame_times, poses_at

if TYPE_CHECKING:
    from maskmime.motion.retargeting import Retargeted

FORMAT_VERSION = 1
SUFFIXES = (".bvh", ".amc", ".npz")
_NEEDED = ("format_version", "fps", "body_names", "qpos")
_LABELS = ("caption", "split", "kind")


class Segment(NamedTuple):
    """A caption for a part of a clip, in seconds."""

    caption: str
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Clip:
    qpos: Array
    """[T, nq], at the control rate."""
    name: str = ""
    caption: str = ""
    split: str = "train"
    kind: str = "upright"
    segments: tuple[Segment, ...] = ()
    origin: "Retargeted | None" = field(default=None, repr=False)
    """How it came from another skeleton, if it just did."""

    @property
    def assumed(self) -> str:
        return self.origin.assumed if self.origin else ""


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
    }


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


def load_clip(path: Path, body: Body, hints: Hints = NO_HINTS) -> Clip:
    """Read a clip, or a take as one. Other formats are retargeted on the way."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        arrays = read_arrays(path, (*_NEEDED, *_LABELS, "segment_captions", "segment_seconds", *smpl.KEYS))
        with located(path):
            if "qpos" in arrays:
                return _own_clip(path.stem, arrays, body)
            source = smpl.parse_smpl(arrays, body, hints)
    elif suffix in SUFFIXES:
        source = (read_bvh if suffix == ".bvh" else read_amc)(path, hints)
    else:
        remedies = {
            ".asf": "name the .amc file that goes with it",
            ".csv": "a headset recording can only be tracked or followed",
        }
        remedy = remedies.get(suffix, f"the formats are {', '.join(SUFFIXES)}")
        raise InputError(f"{path}: cannot read a whole body's motion from {suffix or 'this'!r}; {remedy}")
    # Retargeting needs SciPy, which takes a while to import.
    from maskmime.motion.retargeting import retarget

    with located(path):
        origin = retarget(source, body, hints)
    return Clip(origin.qpos, path.stem, origin=origin)


def _own_clip(name: str, arrays: Mapping[str, Array], body: Body) -> Clip:
    if missing := [key for key in _NEEDED if key not in arrays]:
        raise InputError(f"not a maskmime clip or take: it has no {', '.join(missing)}")
    if arrays["format_version"].shape or arrays["format_version"].tolist() != FORMAT_VERSION:
        raise InputError(f"format version {str(arrays['format_version'])[:40]} is unknown here; upgrade maskmime")
    if arrays["body_names"].shape != (len(body.names),) or arrays["body_names"].tolist() != list(body.names):
        raise InputError("made for another body; import its source again")
    qpos, fps = arrays["qpos"], arrays["fps"]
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
