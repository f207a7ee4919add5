"""Writes a motion in whichever format a file's suffix names.

Whatever concerns a user's skeleton needs the retargeter, and so SciPy, which takes a while to import. It is imported
where it is used.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import get_args

from maskmime.body import CONTROL_HZ, Body
from maskmime.errors import InputError, located
from maskmime.files import check_output, write_arrays
from maskmime.motion import fbx
from maskmime.motion.clip import pose_arrays
from maskmime.motion.game_clips import check_trim, edit
from maskmime.motion.robot_csv import describe_layout, write_robot_csv
from maskmime.motion.skeleton import RATES
from maskmime.motion.writers import video
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.bvh import write_bvh
from maskmime.motion.writers.glb import mannequin_gltf
from maskmime.motion.writers.group import group_gltf
from maskmime.motion.writers.options import DEFAULT_OPTIONS, Layout, OutputOptions
from maskmime.motion.writers.smpl import write_smpl

MAX_FRAMES = 1_000_000
MAX_RIG_FRAMES = 120_000
_DOCUMENTS = (".glb", ".gltf", ".vrm", ".fbx")
"""The formats that hold meshes, and several animations."""


def _write_npz(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
    if options.rate == CONTROL_HZ:
        write_arrays(path, pose_arrays(motion.body, motion.qpos) | dict(motion.arrays))
    else:
        # Resampled frames are not steps of the simulation, so only the poses are kept.
        write_arrays(path, pose_arrays(motion.body, motion.at_rate(options.rate), options.rate))


def _write_smpl(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
    write_smpl(path, motion.body, motion.at_rate(options.rate), options.rate)


def _write_csv(path: Path, motion: MotionBundle, options: OutputOptions) -> str:
    write_robot_csv(path, motion.body, motion.at_rate(options.rate), options.rate, options.layout)
    return f"wrote {describe_layout(options.layout, options.rate)}"


def _write_video(path: Path, motion: MotionBundle, options: OutputOptions) -> None:
    video.write_video(path, motion, options.fps)


def _write_bvh(path: Path, motion: MotionBundle, options: OutputOptions) -> str | None:
    if options.keep_skeleton:
        from maskmime.motion.writers.own_skeleton import write_on_own_skeleton

        write_on_own_skeleton(path, motion, options.fps, is_edited=options.is_editing)
    elif options.rig:
        from maskmime.motion.writers.character import write_character_bvh

        return write_character_bvh(path, motion, options)
    else:
        write_bvh(path, motion.body, motion.at_rate(options.rate), options.rate)
    return None


def _write_document(path: Path, motions: Mapping[str, MotionBundle], options: OutputOptions) -> str:
    name, motion = next(iter(motions.items()))
    names = [str(own) for own in motion.arrays.get("character_names", ())]
    if len(names) > 1 and _suffix(path) != ".vrm":
        gltf, notes = group_gltf(name, motion, options)
    elif options.rig:
        from maskmime.motion.writers.character import character_gltf

        gltf, notes = character_gltf(motions, options)
    else:
        gltf, notes = mannequin_gltf(motions, options.rate, with_scenery=options.scenery is not False), ""
    if _suffix(path) == ".fbx":
        fbx.write_fbx(path, gltf, options.rate, was_fbx=Path(options.rig or "").suffix.lower() == ".fbx")
    else:
        gltf.save(path)
    return notes


def _write_animation(path: Path, motion: MotionBundle, options: OutputOptions) -> str:
    return _write_document(path, {path.stem: motion}, options)


WRITERS: dict[str, Callable[[Path, MotionBundle, OutputOptions], str | None]] = {
    ".smpl.npz": _write_smpl,
    ".npz": _write_npz,
    ".bvh": _write_bvh,
    **dict.fromkeys(_DOCUMENTS, _write_animation),
    **dict.fromkeys(video.SUFFIXES, _write_video),
    ".csv": _write_csv,
}
"""Each may return notes on what it wrote."""


def default_suffix(options: OutputOptions) -> str:
    """The format of the files in an output folder."""
    if options.rig:
        suffix = Path(options.rig).suffix.lower()
        return suffix if suffix in (".vrm", ".bvh") else ".glb"
    return ".bvh" if options.keep_skeleton else ".npz"


def _suffix(path: Path) -> str:
    if suffix := next((suffix for suffix in WRITERS if path.name.lower().endswith(suffix)), None):
        return suffix
    raise InputError(
        f"{path}: cannot write {path.suffix or 'a file with no suffix'}; the formats are {', '.join(WRITERS)}"
    )


def _check_options(suffix: str, body: Body, options: OutputOptions) -> None:
    has_hinges = bool(body.hinge_links.size)
    if options.fps is not None and not RATES[0] <= options.fps <= RATES[1]:
        raise InputError(f"--fps must be from {RATES[0]} to {RATES[1]}, not {options.fps}")
    if options.keep_skeleton and suffix != ".bvh":
        raise InputError("only a .bvh can keep the source's skeleton")
    if options.keep_skeleton and options.rig:
        raise InputError("--keep-skeleton and --rig each name a skeleton; give one")
    if suffix == ".csv" and not has_hinges:
        raise InputError("a .csv holds a robot's hinges; add --body g1, or write .npz, .bvh or .glb")
    if has_hinges and (options.keep_skeleton or options.rig or suffix == ".smpl.npz"):
        raise InputError("a robot's motion cannot be put on a human skeleton; write .csv, .npz, .glb or .bvh")
    if options.rig and suffix not in (*_DOCUMENTS, ".bvh"):
        raise InputError(f"cannot hold a rig; write {', '.join(_DOCUMENTS)} or .bvh")
    if options.rig_mapping is not None and not options.rig:
        raise InputError("--rig-mapping goes with --rig")
    if suffix == ".vrm" and Path(options.rig or "").suffix.lower() != ".vrm":
        raise InputError("only a VRM character can be written as .vrm; give one with --rig, or write .glb")
    if options.layout not in get_args(Layout):
        raise InputError(f"unknown layout {options.layout!r}; choose from {', '.join(get_args(Layout))}")
    if options.layout != DEFAULT_OPTIONS.layout and suffix != ".csv":
        raise InputError("--layout is for a robot's .csv")


def check_length(path: Path, options: OutputOptions, frames: int) -> None:
    """Refuse an output of a motion with so many frames at the control rate, or with 0 of any motion."""
    with located(path):
        check_trim(options.trim, frames)
    if options.loop:
        frames = 0
    elif options.trim and frames:
        frames = round((options.trim[1] - options.trim[0]) * CONTROL_HZ) + 1
    if frames / CONTROL_HZ * (options.fps or 0) > MAX_FRAMES:
        raise InputError(f"{path}: past the limit of {MAX_FRAMES} frames; lower --fps")
    if options.rig and frames * max(1, options.rate / CONTROL_HZ) > MAX_RIG_FRAMES:
        raise InputError(f"{path}: past the limit of {MAX_RIG_FRAMES} frames on a rig; lower --fps, or --trim it")
    if _suffix(path) in video.SUFFIXES:
        video.check(path, options.fps, frames)


def _check_format(path: Path, body: Body, options: OutputOptions, frames: int) -> None:
    suffix = _suffix(path)
    with located(path):
        _check_options(suffix, body, options)
    check_length(path, options, frames)
    if suffix == ".fbx":
        fbx.check_writer(path)
    check_output(path)


def check_writable(path: Path, body: Body, options: OutputOptions, frames: int = 0) -> None:
    """Refuse all that can be refused before there is a motion, of which at most the count of frames is known."""
    _check_format(path, body, options, frames)
    if options.rig:
        from maskmime.motion.rigs.loading import load_rig

        for rig in options.rig_files:
            load_rig(Path(rig), options.rig_mapping)
        # The rig's files are inputs too.
        check_output(path)


def write_motion(path: Path, motion: MotionBundle, options: OutputOptions = DEFAULT_OPTIONS) -> str:
    """Write the file, and return any notes on it."""
    _check_format(path, motion.body, options, len(motion.qpos))
    names = [str(name) for name in motion.arrays.get("character_names", ())]
    with located(path):
        options.rigs_of(names)
        motion, note = edit(motion, trim=options.trim, loop=options.loop, in_place=options.in_place)
    holds_all = _suffix(path) in (".npz", ".glb", ".gltf", ".fbx", *video.SUFFIXES) and "qpos" in motion.arrays
    if _suffix(path) == ".npz" and options.rate != CONTROL_HZ:
        holds_all = False
    if len(names) > 1 and not holds_all:
        note = f"{note}\nholds only the first character, {names[0]}".lstrip()
    return "\n".join(filter(None, (note, WRITERS[_suffix(path)](path, motion, options))))


def write_animations(path: Path, motions: Mapping[str, MotionBundle], options: OutputOptions = DEFAULT_OPTIONS) -> str:
    """Write motions, just as they are, as the named animations of one file. Return any notes on it."""
    for motion in motions.values():
        _check_format(path, motion.body, options, len(motion.qpos))
    if _suffix(path) not in _DOCUMENTS:
        raise InputError(f"{path}: cannot hold several animations; write {', '.join(_DOCUMENTS)}")
    return _write_document(path, motions, options)
