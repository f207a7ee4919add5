"""FBX, by way of glTF. Blender or ufbx converts it, always in a child process."""

import sys
import tempfile
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from maskmime.errors import InputError, located
from maskmime.files import require_file, write_bytes
from maskmime.motion.blender import HOW_TO_GET, find_blender, run_child, run_script
from maskmime.motion.gltf.document import MAX_BYTES, Gltf, parse_gltf, parsing

_SCRIPT = Path(__file__).with_name("in_blender.py")


def _with_blender(source: Path, target: Path) -> None:
    run_script(_SCRIPT, source, target)


def _with_ufbx(source: Path, target: Path) -> None:
    run_child("ufbx", [sys.executable, "-P", "-m", f"{__name__}.with_ufbx", str(source), str(target)])


@lru_cache(maxsize=1)
def _converted(path: Path, _changed: tuple[int, int], converters: tuple[Callable[[Path, Path], None], ...]) -> bytes:
    """A `.glb` from the first converter that can read the file. A rig is read to check it, and again to write it."""
    problems = []
    with tempfile.TemporaryDirectory() as folder:
        for convert in converters:
            try:
                convert(path, Path(folder, "converted.glb"))
                return Path(folder, "converted.glb").read_bytes()
            except InputError as error:
                problems.append(str(error))
    raise InputError(f"cannot be read as FBX ({'; '.join(problems)}); export it again, as binary FBX or as .glb")


def read_fbx(path: Path, *, whole: bool) -> Gltf:
    """Blender keeps more of a `whole` character's materials. For motion alone, ufbx is quicker."""
    require_file(path, MAX_BYTES)
    with parsing(path):
        converters = [_with_blender] * bool(find_blender()) + [_with_ufbx] * bool(find_spec("ufbx"))
        if not converters:
            raise InputError(f"reading FBX needs 'pip install ufbx' (the extra 'fbx'), or Blender: {HOW_TO_GET}")
        changed = path.stat().st_mtime_ns, path.stat().st_size
        content = _converted(path.absolute(), changed, tuple(converters if whole else converters[::-1]))
        return parse_gltf(content, path.parent)


def check_writer(path: Path) -> None:
    if not find_blender():
        raise InputError(f"{path}: writing FBX needs Blender; {HOW_TO_GET}. Or write .glb, which the engines read too")


def write_fbx(path: Path, gltf: Gltf, fps: float, *, was_fbx: bool) -> None:
    """In metres, so that no engine finds a scale of 100; but in centimetres, as is usual, for what `was_fbx`."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "motion.glb"), Path(folder, "motion.fbx")
        source.write_bytes(gltf.to_glb())
        with located(path):
            run_script(_SCRIPT, source, target, str(fps), "FBX_SCALE_NONE" if was_fbx else "FBX_SCALE_ALL")
        write_bytes(path, target.read_bytes())
