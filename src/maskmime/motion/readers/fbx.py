"""Reads one take of an FBX file."""

from pathlib import Path

from maskmime.motion.fbx import read_fbx
from maskmime.motion.gltf.document import parsing
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers.gltf import source_motion
from maskmime.motion.skeleton import SourceMotion


def read_fbx_motion(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    gltf = read_fbx(path, whole=False)
    with parsing(path):
        return source_motion(gltf, hints)
