"""Runs maskmime in a child process."""

import json
import subprocess
import tempfile
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 1
WAITING = "Simulating"
_REFUSED = 3
"""The exit status of a job that maskmime could not do. Python itself has 1 and 2."""
_REMEDY = "in the add-on's preferences, choose the Python that has maskmime installed"


class JobError(Exception):
    """Why a job cannot be done, in words for the user."""


def built_with() -> str:
    """The Python that built this add-on."""
    note = Path(__file__).with_name("python.txt")
    return note.read_text("utf-8") if note.exists() else ""


def simulate(
    python: str, settings: Mapping[str, Any], arrays: Mapping[str, Any]
) -> Generator[str, None, tuple[dict[str, Any], Any]]:
    """Yield until the child is done, and return its result and its poses. Closing this ends the child."""
    with tempfile.TemporaryDirectory(prefix="maskmime-") as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps({"format_version": FORMAT_VERSION, **settings}))
        np.savez(folder / "job.npz", **arrays)
        try:
            with (folder / "log.txt").open("wb") as log:
                child = subprocess.Popen(
                    [python, "-P", "-X", "utf8", "-m", "maskmime.blender", name],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            raise JobError(f"cannot run {python!r} ({error.strerror}); {_REMEDY}") from None
        try:
            while child.poll() is None:
                yield WAITING
        finally:
            child.kill()
            child.wait()
        if not (folder / "result.json").exists():
            said = (folder / "log.txt").read_text("utf-8", "replace").strip()
            last = said.rpartition("\n")[2] or f"exit status {child.returncode}"
            if child.returncode == _REFUSED:
                raise JobError(last)
            print(said)
            raise JobError(f"{python} did not run maskmime ({last}); {_REMEDY}")
        with np.load(folder / "result.npz") as archive:
            return json.loads((folder / "result.json").read_bytes()), archive["poses"]
