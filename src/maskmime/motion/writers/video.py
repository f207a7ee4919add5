"""Writes `.mp4` and `.gif`, through ffmpeg."""

import importlib
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, NamedTuple

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError
from maskmime.files import atomic_path
from maskmime.geometry.rotations import Array
from maskmime.motion.writers.bundle import MotionBundle
from maskmime.motion.writers.camera import render


class _Format(NamedTuple):
    width: int
    height: int
    fps: float
    most_fps: float
    most_frames: int
    options: str


# A GIF counts time in hundredths of a second, and all its frames are held in memory to choose its palette.
_PALETTE = "split[a][b];[a]palettegen=max_colors=96[p];[b][p]paletteuse=dither=none"
_FORMATS = {
    ".mp4": _Format(
        960,
        540,
        CONTROL_HZ,
        240,
        1_000_000,
        "-vf vflip -pix_fmt yuv420p -crf 20 -preset veryfast -movflags +faststart -f mp4",
    ),
    ".gif": _Format(480, 320, 25, 50, 3000, f"-vf vflip,{_PALETTE} -f gif"),
}
SUFFIXES = tuple(_FORMATS)
_MOST_LOG_BYTES = 400


def _ffmpeg() -> str:
    with suppress(ImportError, RuntimeError):
        return str(importlib.import_module("imageio_ffmpeg").get_ffmpeg_exe())
    if found := shutil.which("ffmpeg"):
        return found
    raise InputError("video needs ffmpeg; 'pip install imageio-ffmpeg' (the extra 'video') provides it")


def check(path: Path, fps: float | None, frames: int = 0) -> None:
    """Refuse a video that cannot be made, of a motion with so many frames at the control rate."""
    _ffmpeg()
    kind = _FORMATS[path.name[-4:].lower()]
    if fps and fps > kind.most_fps:
        raise InputError(f"{path}: this format shows at most {kind.most_fps} frames a second; lower --fps")
    if frames / CONTROL_HZ * (fps or kind.fps) > kind.most_frames:
        raise InputError(f"{path}: past this format's limit of {kind.most_frames} frames; lower --fps, or write .mp4")


def _encode(command: list[str], pictures: Iterable[Array], log: IO[bytes]) -> int:
    """Feed the pictures to ffmpeg, and return its exit status."""
    try:
        encoder = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
    except OSError as error:
        raise InputError(f"{command[0]}: ffmpeg cannot be run ({error.strerror}); install it again") from error
    assert encoder.stdin
    try:
        for picture in pictures:
            try:
                encoder.stdin.write(picture.tobytes())
            except OSError:  # ffmpeg gave up, and its log says why. A broken pipe is EPIPE, or on Windows EINVAL.
                break
        encoder.communicate()
    finally:
        # Left to itself, it would finish a file that is being abandoned.
        encoder.kill()
        encoder.wait()
        with suppress(OSError):
            encoder.stdin.close()
    return encoder.returncode


def write_video(path: Path, bundle: MotionBundle, fps: float | None) -> None:
    check(path, fps, len(bundle.qpos))
    kind = _FORMATS[path.name[-4:].lower()]
    fps = fps or kind.fps
    source = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {kind.width}x{kind.height} -r {fps} -i -"
    with atomic_path(path) as scratch, tempfile.TemporaryFile() as log:
        command = [_ffmpeg(), *source.split(), *kind.options.split(), f"file:{scratch.resolve()}"]
        with closing(render(bundle, fps, kind.width, kind.height)) as pictures:
            status = _encode(command, pictures, log)
        if status:
            log.seek(0)
            reason = log.read(_MOST_LOG_BYTES).decode(errors="replace").strip()
            ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise InputError(f"{path}: ffmpeg could not write it ({ending}): {reason}".removesuffix(": "))
