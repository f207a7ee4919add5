"""Times importing on one core: the files of a folder if one is named, and takes of growing length up to an hour."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import maskmime
from maskmime.body import humanoid
from maskmime.motion.clip import SUFFIXES, load_clip, save_clip


def measure(label: str, paths: list[Path]) -> None:
    import maskmime.motion.retargeting  # noqa: F401  Loading SciPy is not part of the rate.

    body, frames = humanoid(), 0
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        for path in paths:
            clip = load_clip(path, body)
            save_clip(Path(folder) / "clip.npz", clip, body)
            frames += len(clip.origin.source.rows if clip.origin else clip.qpos)
        seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{label}: {frames} source frames in {seconds:.1f} s, {frames / seconds:.0f} a second, {peak:.0f} MB")


def long_takes() -> None:
    """A minute of walking in a circle at 120 Hz, repeated, and lifted off the floor so that it needs all the work."""
    circle = [[5 * np.sin(angle), 5 - 5 * np.cos(angle)] for angle in np.linspace(0, 4 * np.pi, 80)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "take.bvh"
        maskmime.animate({"goals": [{"to": 60, "path": {"points": circle}}]}).save(path, fps=120)
        header, _, text = path.read_text().partition("Frames:")
        rows = np.loadtxt(text.splitlines()[2:-1])
        rows[:, 1] += 20
        minute = "".join(" ".join(f"{value:.4f}" for value in row) + "\n" for row in rows)
        for minutes in (1, 10, 60):
            with path.open("w") as stream:
                stream.write(f"{header}Frames: {minutes * len(rows)}\nFrame Time: 0.0083333\n")
                stream.writelines([minute] * minutes)
            subprocess.run([sys.executable, __file__, path, f"{minutes} min"], check=True)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        long_takes()
    else:
        given = Path(sys.argv[1])
        files = [path for path in sorted(given.rglob("*")) if path.suffix.lower() in SUFFIXES] or [given]
        measure(sys.argv[-1], files)
