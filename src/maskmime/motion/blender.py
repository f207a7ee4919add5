"""Finds Blender, and runs scripts in it without a window."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from maskmime.errors import InputError

VARIABLE = "MASKMIME_BLENDER"
HOW_TO_GET = (
    f"install it from blender.org, and if it is not then found, set {VARIABLE} to the program, or to a Python with bpy"
)
TIMEOUT = 600
"""Seconds."""
_USUAL_PLACES = (
    ("/Applications", "Blender*.app/Contents/MacOS/Blender"),
    ("~/Applications", "Blender*.app/Contents/MacOS/Blender"),
    (os.environ.get("PROGRAMFILES", "C:/Program Files"), "Blender Foundation/Blender*/blender.exe"),
    (os.environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)"), "Steam/steamapps/common/Blender/blender.exe"),
    ("/snap/bin", "blender"),
    ("/opt", "blender*/blender"),
)


def find_blender() -> str | None:
    """Blender's program, or a Python that has `bpy`."""
    if named := os.environ.get(VARIABLE):
        if not (found := shutil.which(named)):
            raise InputError(f"{VARIABLE} is {named!r}, which is no program; name Blender, or a Python with bpy")
        return found
    places = (sorted(Path(folder).expanduser().glob(pattern), reverse=True) for folder, pattern in _USUAL_PLACES)
    installed = (str(path) for paths in places for path in paths)
    return shutil.which("blender") or next(installed, sys.executable if find_spec("bpy") else None)


def run_child(name: str, command: list[str], timeout: float = TIMEOUT, env: dict[str, str] | None = None) -> str:
    """Run a converter, and return what it printed. If it fails, the error has its last complaint."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout, env=env
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{name} took longer than the limit of {timeout:g} s") from None
    except OSError as error:
        raise InputError(f"{name} cannot be run ({error.strerror})") from error
    if done.returncode:
        lines = [line.strip() for line in done.stderr.splitlines() if "Error" in line]
        raise InputError(f"{name} failed: {lines[-1][:200] if lines else f'exit status {done.returncode}'}")
    return done.stdout


def run_script(script: Path, *arguments: str | Path, timeout: float = TIMEOUT) -> str:
    """Run a Python file in Blender, where the arguments follow "--" in `sys.argv`, and return what it printed."""
    if not (program := find_blender()):
        raise InputError(f"this needs Blender; {HOW_TO_GET}")
    is_python = Path(program).name.lower().startswith("python")
    flags = (
        ["-P"]
        if is_python
        else ["-b", "--factory-startup", "--disable-autoexec", "--python-exit-code", "1", "--python"]
    )
    # Blender has its own Python, which must not pick up our packages.
    env = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME")}
    return run_child("Blender", [program, *flags, str(script), "--", *map(str, arguments)], timeout, env)
