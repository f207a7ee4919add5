"""Writes `.mp4` and `.gif`, through ffmpeg."""

import importlib
import shutil
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from maskmime.body import CONTROL_HZ
from maskmime.errors import InputError
from maskmime.files import atomic_path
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


def _ffmpeg() -> str:
    with suppress(ImportError, RuntimeError):
        return str(importlib.import_module("imageio_ffmpeg").get_ffmpeg_exe())
    if found := shutil.which("ffmpeg"):
        return found
    raise InputError("video needs ffmpeg; 'pip install imageio-ffmpeg' (the extra 'video') provides it")


def check(path: Path, fps: float | None) -> None:
    _ffmpeg()
    if fps and fps > (most := _FORMATS[path.name[-4:].lower()].most_fps):
        raise InputError(f"{path}: this format shows at most {most} frames a second; lower --fps")


def write_video(path: Path, footage: MotionBundle, fps: float | None) -> None:
    kind = _FORMATS[path.name[-4:].lower()]
    fps = fps or kind.fps
    if len(footage.qpos) / CONTROL_HZ * fps > kind.most_frames:
        raise InputError(f"{path}: past this format's limit of {kind.most_frames} frames; lower --fps, or write .mp4")
    source = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {kind.width}x{kind.height} -r {fps} -i -"
    with atomic_path(path) as scratch, tempfile.TemporaryFile() as log:
        command = [_ffmpeg(), *source.split(), *kind.options.split(), f"file:{scratch.resolve()}"]
        # If ffmpeg gives up, the pipe breaks; its log then says why.
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as encoder:
            assert encoder.stdin
            with closing(render(footage, fps, kind.width, kind.height)) as pictures:
                for picture in pictures:
                    encoder.stdin.write(picture.tobytes())
        if encoder.wait():
            log.seek(0)
            raise InputError(f"{path}: ffmpeg could not write it: {log.read(400).decode(errors='replace').strip()}")
