"""Writes a motion in whichever format a file's suffix names."""

from pathlib import Path

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError
from maskmime.files import write_arrays
from maskmime.motion.clip import pose_arrays
from maskmime.motion.robot_csv import write_robot_csv
from maskmime.motion.skeleton import RATES
from maskmime.motion.smpl import write_smpl
from maskmime.motion.writers import video
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.bvh import write_bvh
from maskmime.motion.writers.glb import write_glb
from maskmime.motion.writers.scenery import scenery

SUFFIXES = (".smpl.npz", ".npz", ".bvh", ".glb", ".mp4", ".gif", ".csv")
MAX_FRAMES = 1_000_000


def output_format(path: Path, body: Body, fps: float | None = None, *, keep_skeleton: bool = False) -> str:
    """The suffix that names the format. Whatever can be refused before there is a motion is refused here."""
    if not (suffix := next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)):
        raise InputError(
            f"{path}: cannot write {path.suffix or 'a file with no suffix'}; the formats are {', '.join(SUFFIXES)}"
        )
    if fps is not None and not RATES[0] <= fps <= RATES[1]:
        raise InputError(f"--fps must be from {RATES[0]} to {RATES[1]}, not {fps}")
    if keep_skeleton and suffix != ".bvh":
        raise InputError(f"{path}: only a .bvh can keep the source's skeleton")
    if suffix == ".csv" and not body.is_robot:
        raise InputError(f"{path}: a .csv holds a robot's hinges; add --body g1, or write {', '.join(SUFFIXES[:-1])}")
    if body.is_robot and (keep_skeleton or suffix == ".smpl.npz"):
        raise InputError(f"{path}: a robot's motion cannot be put on a human skeleton; write .csv, .npz, .glb or .bvh")
    if suffix in video.SUFFIXES:
        video.check(path, fps)
    return suffix


def write_motion(path: Path, footage: MotionBundle, fps: float | None = None, *, keep_skeleton: bool = False) -> None:
    suffix, body = output_format(path, footage.body, fps, keep_skeleton=keep_skeleton), footage.body
    if len(footage.qpos) / CONTROL_HZ * (fps or 0) > MAX_FRAMES:
        raise InputError(f"{path}: past the limit of {MAX_FRAMES} frames; lower --fps")
    if keep_skeleton:
        # This needs the retargeter, and so SciPy, which takes a while to import.
        from maskmime.motion.writers.own_skeleton import write_on_own_skeleton

        write_on_own_skeleton(path, footage, fps)
    elif suffix in video.SUFFIXES:
        video.write_video(path, footage, fps)
    elif suffix == ".npz" and fps in (None, CONTROL_HZ):
        write_arrays(path, pose_arrays(body, footage.qpos) | dict(footage.arrays))
    elif suffix == ".npz" and fps:
        # Resampled frames are not steps of the simulation, so only the poses are kept.
        write_arrays(path, pose_arrays(body, footage.at_rate(fps), fps))
    elif suffix == ".glb":
        write_glb(path, body, footage.at_rate(fps or CONTROL_HZ), fps or CONTROL_HZ, scenery(footage))
    else:
        write = {".bvh": write_bvh, ".smpl.npz": write_smpl, ".csv": write_robot_csv}[suffix]
        write(path, body, footage.at_rate(fps or CONTROL_HZ), fps or CONTROL_HZ)
