"""Writes a motion in whichever format a file's suffix names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import get_args

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError, located
from maskmime.files import check_output, write_arrays
from maskmime.geometry.rotations import Array
from maskmime.motion.clip import pose_arrays
from maskmime.motion.game_clips import check_trim, edit
from maskmime.motion.robot_csv import write_robot_csv
from maskmime.motion.skeleton import RATES
from maskmime.motion.writers import video
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.bvh import write_bvh
from maskmime.motion.writers.glb import write_glb
from maskmime.motion.writers.options import DEFAULT_OPTIONS, Layout, OutputOptions
from maskmime.motion.writers.smpl import write_smpl

MAX_FRAMES = 1_000_000
Writer = Callable[[Path, MotionBundle, OutputOptions], None]


def _write_npz(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
    fps = options.fps or CONTROL_HZ
    if fps == CONTROL_HZ:
        write_arrays(path, pose_arrays(motion.body, motion.qpos) | dict(motion.arrays))
    else:
        # Resampled frames are not steps of the simulation, so only the poses are kept.
        write_arrays(path, pose_arrays(motion.body, motion.at_rate(fps), fps))


def _write_glb(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
    write_glb(path, {path.stem: motion}, options.fps or CONTROL_HZ, with_scenery=options.scenery is not False)


def _write_video(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
    video.write_video(path, motion, options.fps)


def _poses_writer(write: Callable[[Path, Body, Array, float], None]) -> Writer:
    def write_poses(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
        fps = options.fps or CONTROL_HZ
        write(path, motion.body, motion.at_rate(fps), fps)

    return write_poses


WRITERS: dict[str, Writer] = {
    ".smpl.npz": _poses_writer(write_smpl),
    ".npz": _write_npz,
    ".bvh": _poses_writer(write_bvh),
    ".glb": _write_glb,
    ".mp4": _write_video,
    ".gif": _write_video,
    ".csv": _poses_writer(write_robot_csv),
}


def default_suffix(options: OutputOptions) -> str:
    """The format of the files in an output folder."""
    return ".bvh" if options.keep_skeleton else ".npz"


def _suffix(path: Path) -> str:
    if suffix := next((suffix for suffix in WRITERS if path.name.lower().endswith(suffix)), None):
        return suffix
    raise InputError(
        f"{path}: cannot write {path.suffix or 'a file with no suffix'}; the formats are {', '.join(WRITERS)}"
    )


def check_writable(path: Path, body: Body, options: OutputOptions, frames: int = 0) -> None:
    """Refuse all that can be refused before there is a motion, of which at most the count of frames is known."""
    suffix, fps = _suffix(path), options.fps
    if fps is not None and not RATES[0] <= fps <= RATES[1]:
        raise InputError(f"--fps must be from {RATES[0]} to {RATES[1]}, not {fps}")
    if frames / CONTROL_HZ * (fps or 0) > MAX_FRAMES:
        raise InputError(f"{path}: past the limit of {MAX_FRAMES} frames; lower --fps")
    if options.keep_skeleton and suffix != ".bvh":
        raise InputError(f"{path}: only a .bvh can keep the source's skeleton")
    if suffix == ".csv" and not body.hinge_links.size:
        raise InputError(f"{path}: a .csv holds a robot's hinges; add --body g1, or write .npz, .bvh or .glb")
    if body.hinge_links.size and (options.keep_skeleton or options.rig or suffix == ".smpl.npz"):
        raise InputError(f"{path}: a robot's motion cannot be put on a human skeleton; write .csv, .npz, .glb or .bvh")
    if options.layout not in get_args(Layout):
        raise InputError(f"unknown layout {options.layout!r}; choose from {', '.join(get_args(Layout))}")
    with located(path):
        check_trim(options.trim, frames)
    if suffix in video.SUFFIXES:
        video.check(path, fps)
    check_output(path)


def write_motion(path: Path, motion: MotionBundle, options: OutputOptions = DEFAULT_OPTIONS) -> str:
    """Write the file, and return any notes on it."""
    check_writable(path, motion.body, options, len(motion.qpos))
    with located(path):
        motion, note = edit(motion, trim=options.trim, loop=options.loop, in_place=options.in_place)
    if options.keep_skeleton:
        # This needs the retargeter, and so SciPy, which takes a while to import.
        from maskmime.motion.writers.own_skeleton import write_on_own_skeleton

        write_on_own_skeleton(path, motion, options.fps)
    else:
        WRITERS[_suffix(path)](path, motion, options)
    return note


def write_animations(path: Path, motions: Mapping[str, MotionBundle], options: OutputOptions = DEFAULT_OPTIONS) -> str:
    """Write motions, just as they are, as the named animations of one file. Return any notes on it."""
    for motion in motions.values():
        check_writable(path, motion.body, options, len(motion.qpos))
    if _suffix(path) != ".glb":
        raise InputError(f"{path}: cannot hold several animations; write .glb")
    write_glb(path, motions, options.fps or CONTROL_HZ, with_scenery=options.scenery is not False)
    return ""
